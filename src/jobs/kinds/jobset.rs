//! JobSets. Their status counts Jobs, not pods.

use serde_json::Value;

use super::batch;
use crate::api::patch::{JsonPath, items_mut};
use crate::api::{ReclaimablePod, Resource, Time};
use crate::jobs::status::{ensure_condition, result_of, with_result};
use crate::jobs::{JobKind, JobResult, PodSetSource, Progress};

const JOBS: &str = "/replicatedJobsStatus";

pub struct JobSet;

impl JobKind for JobSet {
    fn framework(&self) -> &'static str {
        "jobset.x-k8s.io/jobset"
    }

    fn resource(&self) -> Resource {
        Resource::new("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets")
    }

    fn native_controller(&self) -> &'static str {
        "jobset.sigs.k8s.io/jobset-controller"
    }

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        let source = |(index, replicated): (usize, &Value)| {
            let replicas = replicas(replicated);
            let count = replicas.saturating_mul(batch::pod_count(replicated.at("/template")));
            let path = format!("/spec/replicatedJobs/{index}/template/spec/template");
            let source = PodSetSource::at(job, replicated.text("/name").unwrap_or_default(), path, count);
            PodSetSource {
                sub_groups: Some(("jobset.sigs.k8s.io/job-index", replicas)),
                ..source.indexed_by(batch::INDEX_LABEL)
            }
        };
        job.items("/spec/replicatedJobs").iter().enumerate().map(source).collect()
    }

    fn progress(&self, job: &Value) -> Progress {
        let status = job.at("/status");
        let wanted = job.items("/spec/replicatedJobs").iter().map(replicas).fold(0, i32::saturating_add);
        let ready = status.items(JOBS).iter().map(ready_jobs).fold(0, i32::saturating_add);
        Progress { has_all_pods_ready: ready >= wanted, ..progress(status, JOBS, "Completed") }
    }

    fn clean_copy(&self, copy: &mut Value) {
        copy.put("/spec/ttlSecondsAfterFinished", Value::Null);
    }

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = without_pods(job, JOBS);
        ensure_condition(&mut status, "Suspended", "SuspendedJobs", "jobset is suspended", now);
        status
    }

    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value {
        let mut status = with_result(without_pods(job, JOBS), "Completed", result, now);
        status.put("/terminalState", if result.succeeded { "Completed" } else { "Failed" });
        status
    }
}

/// What a status says whose list at `jobs` has an entry for each replicated Job.
pub(super) fn progress(status: &Value, jobs: &str, success: &str) -> Progress {
    let idle = |entry: &Value| {
        let count = entry.count("/succeeded").filter(|count| *count > 0)?;
        Some(ReclaimablePod { name: entry.text("/name")?.to_lowercase(), count })
    };
    Progress {
        decided_outcome: None,
        result: result_of(status, success),
        has_active_pods: status.items(jobs).iter().any(|entry| entry.count("/active") > Some(0)),
        has_all_pods_ready: false,
        reclaimable: status.items(jobs).iter().filter_map(idle).collect(),
        reclaims_replicas: true,
    }
}

pub(super) fn ready_jobs(entry: &Value) -> i32 {
    entry.count("/ready").unwrap_or(0).saturating_add(entry.count("/succeeded").unwrap_or(0))
}

pub(super) fn without_pods(job: &Value, jobs: &str) -> Value {
    let mut status = job.at("/status").clone();
    for entry in items_mut(&mut status, jobs) {
        entry.put("/active", 0);
        entry.put("/ready", 0);
    }
    status
}

fn replicas(replicated: &Value) -> i32 {
    replicated.count("/replicas").unwrap_or(1)
}
