//! RayJobs: a cluster, and usually a pod that submits the work to it.

use serde_json::{Value, json};

use super::{CONTAINERS, OPERATOR, cluster_pod_sets, validate_cluster, with_bounded_replicas};
use crate::api::patch::{JsonPath, is_equivalent};
use crate::api::{Resource, Time};
use crate::jobs::{JobKind, JobResult, PodSetSource, Progress};

const CLUSTER: &str = "/spec/rayClusterSpec";
const SUBMITTER: &str = "/spec/submitterPodTemplate";
const TTL: &str = "/spec/ttlSecondsAfterFinished";
const ON_SUCCESS: &str = "/spec/deletionStrategy/onSuccess/policy";
const ON_FAILURE: &str = "/spec/deletionStrategy/onFailure/policy";
const STATE: &str = "/jobDeploymentStatus";

pub struct RayJob;

impl JobKind for RayJob {
    fn framework(&self) -> &'static str {
        "ray.io/rayjob"
    }

    fn resource(&self) -> Resource {
        Resource::new("ray.io/v1", "RayJob", "rayjobs")
    }

    fn native_controller(&self) -> &'static str {
        OPERATOR
    }

    /// None for a job that runs on an existing cluster, which holds the quota.
    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        if !job.at(CLUSTER).is_object() {
            return Vec::new();
        }
        let mut sources = cluster_pod_sets(job, CLUSTER);
        match (job.text("/spec/submissionMode").unwrap_or("K8sJobMode"), sources.first_mut()) {
            ("SidecarMode", Some(head)) => head.template.push(CONTAINERS, submitter(None)),
            ("K8sJobMode", _) => {
                let template = job.pointer(SUBMITTER).cloned().unwrap_or_else(|| usual_submitter(job));
                sources.push(PodSetSource {
                    template,
                    ..PodSetSource::at(job, "submitter", SUBMITTER.into(), 1)
                });
            }
            _ => {}
        }
        sources
    }

    fn makes(&self, kind: &str) -> bool {
        matches!(kind, "RayCluster" | "Job")
    }

    /// A retry deletes the cluster in the background, and makes the next one at once.
    fn pods_of_replaced_part(&self, kind: &str) -> Option<&'static str> {
        (kind == "RayCluster").then_some("ray.io/is-ray-node=yes")
    }

    fn spelled_out(&self, job: &Value) -> Option<Value> {
        with_bounded_replicas(job, CLUSTER)
    }

    fn progress(&self, job: &Value) -> Progress {
        let status = job.at("/status");
        let state = status.text(STATE).unwrap_or_default();
        let result = JobResult {
            succeeded: status.at("/jobStatus") == "SUCCEEDED",
            message: status.text("/message").unwrap_or_default().to_owned(),
        };
        // Unless its strategy is to delete the job itself, the time to live is only its cluster's.
        let policy = job.at(if result.succeeded { ON_SUCCESS } else { ON_FAILURE });
        Progress {
            time_to_live: (policy == "DeleteSelf").then(|| job.count(TTL).unwrap_or(0)),
            result: matches!(state, "Complete" | "Failed" | "ValidationFailed").then_some(result),
            // A failure may yet be retried.
            decided_outcome: (state == "Running" && status.at("/jobStatus") == "SUCCEEDED").then_some(true),
            has_active_pods: !matches!(state, "" | "Suspended"),
            has_all_pods_ready: status.at("/rayClusterStatus/state") == "ready",
            ..Progress::default()
        }
    }

    fn lingers(&self, job: &Value) -> bool {
        job.count(TTL).is_some_and(|seconds| seconds > 0)
            || !is_equivalent(job.at("/spec/deletionStrategy"), &Value::Null)
    }

    fn end_leftover_pods(&self, job: &mut Value, is_preempted: bool) {
        if is_preempted && self.lingers(job) {
            job.put(TTL, 0);
            job.put("/spec/deletionStrategy", Value::Null);
        }
    }

    fn validate(&self, job: &Value) -> Result<(), String> {
        if !is_equivalent(job.at("/spec/clusterSelector"), &Value::Null) {
            Err("spec.clusterSelector: a queued job must not use an existing cluster".into())
        } else if job.at("/spec/shutdownAfterJobFinishes") != true {
            Err("spec.shutdownAfterJobFinishes: a queued job must delete its cluster when it ends".into())
        } else {
            validate_cluster(job, CLUSTER)
        }
    }

    fn clean_copy(&self, copy: &mut Value) {
        copy.put("/spec/rayClusterSpec/managedBy", Value::Null);
        // Starting the job wrote this template out, to have somewhere to put what admission adds.
        if is_equivalent(copy.at(SUBMITTER), &usual_submitter(copy)) {
            copy.put(SUBMITTER, Value::Null);
        }
        for path in [ON_SUCCESS, ON_FAILURE] {
            if copy.at(path) == "DeleteSelf" {
                copy.put(path, "DeleteCluster");
            }
        }
    }

    fn stopped_status(&self, job: &Value, _now: Time) -> Value {
        let mut status = json!({"jobDeploymentStatus": "Suspended"});
        // The CRD fills these in.
        for path in ["/succeeded", "/failed"] {
            status.put(path, job.at("/status").count(path).map(|_| 0));
        }
        status
    }

    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value {
        let mut status = job.at("/status").clone();
        let (state, outcome) =
            if result.succeeded { ("Complete", "SUCCEEDED") } else { ("Failed", "FAILED") };
        for (path, text) in [
            (STATE, state),
            ("/jobStatus", outcome),
            ("/message", &result.message),
            ("/endTime", &now.to_string()),
        ] {
            status.put(path, text);
        }
        status
    }
}

/// The template that KubeRay uses if the job has none.
fn usual_submitter(job: &Value) -> Value {
    let image = job.at(CLUSTER).text("/headGroupSpec/template/spec/containers/0/image");
    json!({"spec": {"restartPolicy": "Never", "containers": [submitter(image)]}})
}

fn submitter(image: Option<&str>) -> Value {
    let resources =
        json!({"requests": {"cpu": "500m", "memory": "200Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}});
    let mut container = json!({"name": "ray-job-submitter", "resources": resources});
    container.put("/image", image);
    container
}
