//! The updates that Kubernetes and stock Kueue refuse. A hub that is ever refused one fails the run.

use serde_json::Value;

use super::objects::JOB;
use super::server::Stored;
use crate::api::patch::JsonPath;
use crate::api::{Resource, Workload, keys};

pub fn check(resource: Resource, old: &Stored, new: &Stored) -> Result<(), &'static str> {
    let rules = match resource {
        JOB => job(&old.json, &new.json),
        Resource::WORKLOAD => workload(old.typed(), new.typed()),
        _ => return Ok(()),
    };
    rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule))
}

pub fn holds(job: &Value, condition: &str) -> bool {
    job.items("/status/conditions")
        .iter()
        .any(|entry| entry["type"] == condition && entry["status"] == "True")
}

pub fn is_finished(job: &Value) -> bool {
    holds(job, "Complete") || holds(job, "Failed")
}

/// Whether the job succeeds, once that is certain.
pub fn decision(job: &Value) -> Option<bool> {
    holds(job, "SuccessCriteriaMet").then_some(true).or(holds(job, "FailureTarget").then_some(false))
}

fn job(old: &Value, new: &Value) -> Vec<(bool, &'static str)> {
    let count = |job: &Value, path| job.count(path).unwrap_or(0);
    let (start, end) = (new.text("/status/startTime"), new.text("/status/completionTime"));
    let endings = ["Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"];
    let [is_complete, is_failed, will_complete, will_fail] = endings.map(|ending| holds(new, ending));
    let was_started = old.text("/status/startTime");
    vec![
        (
            ["/status/succeeded", "/status/failed"].iter().all(|path| count(new, path) >= count(old, path)),
            "counters cannot fall",
        ),
        (count(new, "/status/ready") <= count(new, "/status/active"), "more pods are ready than active"),
        (
            was_started.is_none() || was_started == start || new["spec"]["suspend"] == true,
            "startTime is fixed while unsuspended",
        ),
        (endings.iter().all(|ending| !holds(old, ending) || holds(new, ending)), "an ending is permanent"),
        (!(will_complete && will_fail), "each ending forbids the other"),
        ((!is_complete || will_complete) && (!is_failed || will_fail), "an ending needs its foreboding"),
        (is_complete == end.is_some() && end.is_none_or(|end| Some(end) >= start), "completionTime must fit"),
        (
            !(is_complete || is_failed)
                || (start.is_some() && count(new, "/status/active") + count(new, "/status/terminating") == 0),
            "a finished job is idle",
        ),
        (
            old["spec"]["template"] == new["spec"]["template"]
                || (old["spec"]["suspend"] == true && was_started.is_none()),
            "the template is fixed once started",
        ),
    ]
}

fn workload(old: &Workload, new: &Workload) -> Vec<(bool, &'static str)> {
    let (before, after) = (&old.status, &new.status);
    let is_kept = before.has_quota() && after.has_quota();
    // Only a hub that does the queueing sets this, so stock Kueue's webhook is not there to refuse it.
    let may_grow = new.metadata.annotation(keys::ADDED_REQUESTS).is_some();
    let cluster_is_allowed = match (&before.cluster_name, &after.cluster_name) {
        (None, Some(name)) => before.nominated_cluster_names.contains(name) || new.replaces().is_some(),
        (Some(old), Some(new)) => old == new,
        (_, None) => true,
    };
    let mut pod_sets = old.spec.pod_sets.clone();
    for (was, is) in
        pod_sets.iter_mut().zip(&new.spec.pod_sets).filter(|_| new.metadata.is_marked(keys::ELASTIC_JOB))
    {
        was.count = was.count.min(is.count);
    }
    vec![
        (cluster_is_allowed, "clusterName must have been nominated, and cannot change"),
        (
            after.cluster_name.is_none() || after.nominated_cluster_names.is_empty(),
            "clusterName excludes nominations",
        ),
        (
            after.conditions.is_true("QuotaReserved") == after.admission.is_some(),
            "a reservation needs an admission",
        ),
        (!is_kept || before.admission == after.admission || may_grow, "admission is fixed"),
        (
            !is_kept || (pod_sets == new.spec.pod_sets && old.spec.queue_name == new.spec.queue_name),
            "the spec is fixed",
        ),
    ]
}
