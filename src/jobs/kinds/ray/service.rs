//! RayServices, which are suspended through their cluster's spec.

use serde_json::{Value, json};

use super::{OPERATOR, bounded_replicas, cluster_pod_sets, validate_cluster};
use crate::api::patch::{JsonPath, is_equivalent};
use crate::api::{Resource, Time};
use crate::jobs::status::holding;
use crate::jobs::{JobKind, PodSetSource, Progress};

const CLUSTER: &str = "/spec/rayClusterConfig";

pub struct RayService;

impl JobKind for RayService {
    fn framework(&self) -> &'static str {
        "ray.io/rayservice"
    }

    fn resource(&self) -> Resource {
        Resource::new("ray.io/v1", "RayService", "rayservices")
    }

    fn native_controller(&self) -> &'static str {
        OPERATOR
    }

    fn suspend_path(&self) -> &'static str {
        "/spec/rayClusterConfig/suspend"
    }

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        cluster_pod_sets(job, CLUSTER)
    }

    fn makes(&self, kind: &str) -> bool {
        matches!(kind, "RayCluster" | "Job")
    }

    fn implied_fields(&self, job: &Value) -> Vec<(String, Value)> {
        bounded_replicas(job, CLUSTER)
    }

    /// An upgrade runs a second cluster beside the first. A suspended cluster is edited in place.
    fn needs_restart(&self, old: &Value, new: &Value) -> bool {
        new.at("/spec/upgradeStrategy/type") != "None" && !is_equivalent(old.at(CLUSTER), new.at(CLUSTER))
    }

    fn progress(&self, job: &Value) -> Progress {
        let is_ready = holding(job.at("/status"), "Ready").is_some();
        Progress { has_active_pods: is_ready, has_all_pods_ready: is_ready, ..Progress::default() }
    }

    fn validate(&self, job: &Value) -> Result<(), String> {
        validate_cluster(job, CLUSTER)
    }

    fn clean_copy(&self, copy: &mut Value) {
        copy.put("/spec/rayClusterConfig/managedBy", Value::Null);
    }

    fn stopped_status(&self, _job: &Value, _now: Time) -> Value {
        json!({})
    }
}
