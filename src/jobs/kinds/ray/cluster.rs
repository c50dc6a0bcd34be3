//! RayClusters, which run until they are deleted.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{OPERATOR, cluster_pod_sets, validate_cluster, with_bounded_replicas};
use crate::api::patch::JsonPath;
use crate::api::{Resource, Time};
use crate::jobs::status::{ensure_condition, holding, retain_conditions};
use crate::jobs::{JobKind, PodCounts, PodSetSource, Progress};

const SUSPENDED: &str = "RayClusterSuspended";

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

    fn makes(&self, kind: &str) -> bool {
        kind == "Job"
    }

    fn cleans_up_with_a_job(&self) -> bool {
        true
    }

    fn spelled_out(&self, job: &Value) -> Option<Value> {
        with_bounded_replicas(job, "/spec")
    }

    /// KubeRay replaces a worker that is named for deletion while it terminates.
    fn needs_restart(&self, old: &Value, new: &Value) -> bool {
        !workers_to_delete(new).is_subset(&workers_to_delete(old))
    }

    /// `state` is `suspended` once all pods are gone, and stays so until a resumed cluster is ready.
    fn progress(&self, job: &Value) -> Progress {
        let status = job.at("/status");
        let count = |path| status.count(path).unwrap_or(0);
        let is_ready = status.at("/state") == "ready";
        let is_resumed = |it: &Value| it.at("/type") == SUSPENDED && it.at("/status") == "False";
        let is_seen = status.as_object().is_some_and(|fields| !fields.is_empty());
        let head = i32::from(holding(status, "HeadPodReady").is_some());
        Progress {
            has_active_pods: is_seen
                && (status.at("/state") != "suspended" || status.items("/conditions").iter().any(is_resumed)),
            has_all_pods_ready: is_ready,
            pod_counts: Some(PodCounts {
                present: count("/availableWorkerReplicas").saturating_add(1),
                ready: count("/readyWorkerReplicas").saturating_add(1).saturating_mul(head),
            }),
            ..Progress::default()
        }
    }

    fn validate(&self, job: &Value) -> Result<(), String> {
        validate_cluster(job, "/spec")
    }

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = json!({"state": "suspended", "conditions": job.items("/status/conditions")});
        retain_conditions(&mut status, |type_| type_ == SUSPENDED);
        ensure_condition(&mut status, SUSPENDED, SUSPENDED, "", now);
        status
    }
}

fn workers_to_delete(cluster: &Value) -> BTreeSet<&str> {
    let groups = cluster.items("/spec/workerGroupSpecs").iter();
    groups.flat_map(|group| group.items("/scaleStrategy/workersToDelete")).filter_map(Value::as_str).collect()
}
