//! RayServices, which are suspended through their cluster's spec.

use serde_json::{Value, json};

use super::{OPERATOR, cluster_pod_sets, validate_cluster, with_bounded_replicas};
use crate::api::patch::{JsonPath, is_equivalent, items_mut};
use crate::api::{Resource, Time};
use crate::jobs::status::holding;
use crate::jobs::{JobKind, PodSetSource, Progress};

const CLUSTER: &str = "/spec/rayClusterConfig";

pub struct RayService;

/// Whether KubeRay would make a second cluster for this edit.
fn is_upgrade(old: &Value, new: &Value) -> bool {
    let without_sizes = |job: &Value| {
        let mut cluster = job.at(CLUSTER).clone();
        for group in items_mut(&mut cluster, "/workerGroupSpecs") {
            for size in ["/replicas", "/minReplicas", "/maxReplicas", "/scaleStrategy"] {
                group.put(size, Value::Null);
            }
        }
        cluster
    };
    new.at("/spec/upgradeStrategy/type") != "None" && !is_equivalent(&without_sizes(old), &without_sizes(new))
}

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

    fn spelled_out(&self, job: &Value) -> Option<Value> {
        with_bounded_replicas(job, CLUSTER)
    }

    /// An upgrade runs a second cluster beside the first.
    fn needs_restart(&self, old: &Value, new: &Value) -> bool {
        is_upgrade(old, new)
    }

    /// KubeRay edits the cluster in place only if `suspend` changes too. Otherwise it starts an upgrade.
    fn is_restored_on_suspending(&self) -> bool {
        true
    }

    /// KubeRay never ends an upgrade from a cluster that is suspended.
    fn validate_edit(&self, old: &Value, new: &Value) -> Result<(), String> {
        let has_run = old.text("/status/activeServiceStatus/rayClusterName").is_some_and(|it| !it.is_empty());
        let is_stopped = has_run && self.is_suspended(old) && self.is_suspended(new);
        match is_stopped && !self.is_federated(old) && is_upgrade(old, new) {
            true => Err("spec.rayClusterConfig: only the replicas can change while the service is stopped, \
                unless upgradeStrategy.type is None"
                .into()),
            false => Ok(()),
        }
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
