//! JobSets. Their status counts Jobs, not pods.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::batch;
use crate::api::patch::{JsonPath, items_mut};
use crate::api::{Resource, Time};
use crate::jobs::status::{ensure_condition, result_of, retain_conditions, with_result};
use crate::jobs::{IdlePods, JobKind, JobResult, Leeway, PodSetSource, Progress};

const JOBS: &str = "/replicatedJobsStatus";
const TTL: &str = "/spec/ttlSecondsAfterFinished";
pub(super) const RESOURCE: Resource = Resource::new("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets");

pub struct JobSet;

impl JobKind for JobSet {
    fn framework(&self) -> &'static str {
        "jobset.x-k8s.io/jobset"
    }

    fn resource(&self) -> Resource {
        RESOURCE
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
                sub_groups: Some(("jobset.sigs.k8s.io/job-index".into(), replicas)),
                ..source.indexed_by(batch::INDEX_LABEL)
            }
        };
        job.items("/spec/replicatedJobs").iter().enumerate().map(source).collect()
    }

    fn makes(&self, kind: &str) -> bool {
        kind == "Job"
    }

    fn reruns_deleted_jobs(&self) -> bool {
        true
    }

    fn progress(&self, job: &Value) -> Progress {
        let unready = unready_stages(job);
        let all_have = |path| unready.iter().all(|stage| !stage.at(path).is_null());
        let leeway = if all_have("/template/spec/backoffLimitPerIndex") {
            Leeway::FailedIndexes
        } else if all_have("/dependsOn") {
            Leeway::NewStage
        } else {
            Leeway::None
        };
        Progress {
            has_all_pods_ready: unready.is_empty(),
            leeway,
            time_to_live: job.count(TTL),
            ..progress(job.at("/status"), JOBS, "Completed")
        }
    }

    /// A restart of the whole set makes every Job anew. The count rises as the last restart begins, when
    /// the status may still show the Jobs before it, so it does not matter how many are left.
    fn may_rerun_pods(&self, job: &Value, _runtime: &Value) -> bool {
        let policy = job.at("/spec/failurePolicy");
        policy.count("/maxRestarts") > Some(0)
            || policy
                .items("/rules")
                .iter()
                .any(|rule| rule.at("/action") == "RestartJobSetAndIgnoreMaxRestarts")
    }

    fn clean_copy(&self, copy: &mut Value) {
        copy.put(TTL, Value::Null);
    }

    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = before_any_run(job, JOBS);
        for path in ["/restarts", "/restartsCountTowardsMax"] {
            status.put(path, status.count(path).map(|_| 0));
        }
        ensure_condition(&mut status, "Suspended", "SuspendedJobs", "jobset is suspended", now);
        status
    }

    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value {
        let mut status = with_result(without_pods(job, JOBS), "Completed", result, now);
        status.put("/terminalState", if result.succeeded { "Completed" } else { "Failed" });
        status
    }
}

/// The replicated Jobs that are due to run and not ready. A stage depends only on those before it.
fn unready_stages(job: &Value) -> Vec<&Value> {
    let entries = job.at("/status").items(JOBS).iter().map(|entry| (entry.text("/name"), entry));
    let (entries, mut unready) = (BTreeMap::from_iter(entries), Vec::new());
    let (mut complete, mut ready) = (BTreeSet::new(), BTreeSet::new());
    for stage in job.items("/spec/replicatedJobs") {
        let name = stage.text("/name");
        let count = |path| entries.get(&name).and_then(|entry| entry.count(path)).unwrap_or(0);
        let is_met = |on: &Value| {
            if on.at("/status") == "Complete" { &complete } else { &ready }.contains(&on.text("/name"))
        };
        let is_due = stage.items("/dependsOn").iter().all(is_met);
        if count("/succeeded") >= replicas(stage) {
            complete.insert(name);
        }
        if count("/ready").saturating_add(count("/succeeded")) >= replicas(stage) {
            ready.insert(name);
        } else if is_due {
            unready.push(stage);
        }
    }
    unready
}

/// What a status says whose list at `jobs` has an entry for each replicated Job.
pub(super) fn progress(status: &Value, jobs: &str, success: &str) -> Progress {
    let idle = |entry: &Value| {
        let count = entry.count("/succeeded").filter(|count| *count > 0)?;
        Some((entry.text("/name")?.to_lowercase(), IdlePods::OfReplicas(count)))
    };
    Progress {
        result: result_of(status, success),
        has_active_pods: status.items(jobs).iter().any(|entry| entry.count("/active") > Some(0)),
        reclaimable: status.items(jobs).iter().filter_map(idle).collect(),
        ..Progress::default()
    }
}

pub(super) fn before_any_run(job: &Value, jobs: &str) -> Value {
    let mut status = without_pods(job, jobs);
    for entry in items_mut(&mut status, jobs) {
        ["/succeeded", "/failed"].into_iter().for_each(|path| entry.put(path, 0));
    }
    retain_conditions(&mut status, |type_| type_ == "Suspended");
    status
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
