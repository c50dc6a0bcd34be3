//! A made-up kind to copy when you add one. It is compiled only for tests, which keep it right.
//!
//! ```yaml
//! spec:
//!   suspend: false
//!   managedBy: example.com/operator
//!   leader: {template: …}
//!   workers: {count: 3, template: …}
//! status: {phase: Running, message: …, activePods: 4, readyPods: 4}
//! ```
//!
//! For a status that has conditions and no phase, use the helpers in `src/jobs/status.rs`. `jobset.rs` shows
//! them in `progress`, `stopped_status` and `finished_status`.

use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{Resource, Time};
use crate::jobs::{JobKind, JobResult, PodSetSource, Progress};

pub struct ExampleJob;

impl JobKind for ExampleJob {
    fn framework(&self) -> &'static str {
        "example.com/examplejob"
    }

    fn resource(&self) -> Resource {
        Resource::new("example.com/v1", "ExampleJob", "examplejobs")
    }

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        vec![
            PodSetSource::at(job, "leader", "/spec/leader/template".into(), 1),
            PodSetSource::at(job, "workers", "/spec/workers/template".into(), workers(job)),
        ]
    }

    fn progress(&self, job: &Value) -> Progress {
        let succeeded = match job.text("/status/phase") {
            Some("Succeeded") => Some(true),
            Some("Failed") => Some(false),
            _ => None,
        };
        let message = job.text("/status/message").unwrap_or_default();
        Progress {
            result: succeeded.map(|succeeded| JobResult { succeeded, message: message.to_owned() }),
            has_active_pods: job.count("/status/activePods") > Some(0),
            has_all_pods_ready: job.count("/status/readyPods") >= Some(workers(job).saturating_add(1)),
            ..Progress::default()
        }
    }

    fn native_controller(&self) -> &'static str {
        "example.com/operator"
    }

    fn stopped_status(&self, job: &Value, _now: Time) -> Value {
        without_pods(job, "Suspended", "It runs on no worker cluster")
    }

    fn finished_status(&self, job: &Value, result: &JobResult, _now: Time) -> Value {
        without_pods(job, if result.succeeded { "Succeeded" } else { "Failed" }, &result.message)
    }
}

/// Quota is charged for this many, so the default must be the operator's own.
fn workers(job: &Value) -> i32 {
    job.count("/spec/workers/count").unwrap_or(1)
}

fn without_pods(job: &Value, phase: &str, message: &str) -> Value {
    let mut status = job.at("/status").clone();
    status.put("/phase", phase);
    status.put("/message", message);
    status.put("/activePods", 0);
    status.put("/readyPods", 0);
    status
}
