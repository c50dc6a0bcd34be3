//! RayClusters, which run until they are deleted.

use serde_json::{Value, json};

use super::{OPERATOR, cluster_pod_sets, validate_cluster};
use crate::api::patch::JsonPath;
use crate::api::{Resource, Time};
use crate::jobs::status::ensure_condition;
use crate::jobs::{JobKind, PodSetSource, Progress};

pub struct RayCluster;

impl JobKind for RayCluster {
    fn framework(&self) -> &'static str {
        "ray.io/raycluster"
    }

    fn resource(&self) -> Resource {
        Resource::new("ray.io/v1", "RayCluster", "rayclusters")
    }

    fn native_controller(&self) -> &'static str {
        OPERATOR
    }

    fn can_be_elastic(&self) -> bool {
        true
    }

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        cluster_pod_sets(job, "/spec")
    }

    fn progress(&self, job: &Value) -> Progress {
        let is_ready = job.at("/status/state") == "ready";
        Progress { has_active_pods: is_ready, has_all_pods_ready: is_ready, ..Progress::default() }
    }

    fn validate(&self, job: &Value) -> Result<(), String> {
        validate_cluster(job, "/spec")
    }

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        if !self.progress(job).has_active_pods {
            return job.at("/status").clone();
        }
        let mut status = json!({"state": "suspended"});
        ensure_condition(&mut status, "RayClusterSuspended", "RayClusterSuspended", "", now);
        status
    }
}
