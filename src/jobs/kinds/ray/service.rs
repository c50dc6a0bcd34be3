//! RayServices, which are suspended through their cluster's spec.

use serde_json::Value;

use super::{OPERATOR, cluster_pod_sets, validate_cluster};
use crate::api::patch::JsonPath;
use crate::api::{Resource, Time};
use crate::jobs::status::{holding, revoke_condition};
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

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = job.at("/status").clone();
        revoke_condition(&mut status, "Ready", "ZeroServeEndpoints", now);
        status.put("/serviceStatus", Value::Null);
        status.put("/numServeEndpoints", Value::Null);
        status
    }
}
