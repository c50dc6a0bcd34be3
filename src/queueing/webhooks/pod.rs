//! A new pod of a started job, as every other webhook has left it.

use serde_json::Value;

use super::require;
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{AddedRequests, ClusterQueue, PodSet, Time, Workload, keys};
use crate::config::Config;
use crate::jobs::{self, Job, KINDS};
use crate::quota;
use crate::store::Pods;

/// Whether its controller is a job that is suspended as a whole, and so keeps to the count that is charged.
pub fn is_of_a_job(pod: &Job) -> bool {
    let kind = pod.metadata.controller().and_then(|owner| jobs::kind_of(KINDS, owner));
    kind.is_some_and(|kind| kind.shape().is_suspended_by_mkhub())
}

/// What the Workload must be charged before the pod may be created, here or on its manager. `None` if there
/// is nothing to wait for. Without `queue`, every resource counts.
pub fn awaited_charge(
    config: &Config,
    pod: &Job,
    workload: &Workload,
    queue: Option<&ClusterQueue>,
) -> Result<Option<AddedRequests>, String> {
    let (meta, status, place) = (&workload.metadata, &workload.status, (workload, pod_set(pod, workload)?));
    let added = quota::added_to_pod(&(&pod.to_value()).into(), place, queue, config);
    let awaited = Some(added).filter(|added| !added.is_empty() || AddedRequests::await_manager(meta));
    let can_grow =
        status.is_admitted() && !status.is_evicted() && !status.is_finished() && !meta.is_deleting();
    require(awaited.is_none() || can_grow || queue.is_none(), || {
        format!("it requests more than its Workload {} is charged, which is no longer admitted", meta.name)
    })?;
    Ok(awaited)
}

/// For a pod whose controller may replace one that terminates, or be scaled, as a wrapped Deployment's may.
/// `others` lists the pods of its pod set's name that have not ended.
pub fn validate_count(pod: &Job, workload: &Workload, others: &Value, now: Time) -> Result<(), String> {
    let (name, pod_set) = (&workload.metadata.name, pod_set(pod, workload)?);
    let is_its = |other: &&Value| other.at(&annotation_path(keys::POD_WORKLOAD)) == name.as_str();
    let left = others.items("/items").iter().filter(is_its).map(Pods::of).filter(|it| it.are_left(now));
    let (alive, terminating): (Vec<_>, Vec<_>) = left.partition(|it| *it == Pods::Alive);
    // Pods are created side by side, so a count alone could give two of them the same place.
    require(terminating.is_empty(), || {
        format!("the quota of its Workload {name} is in use until its terminating pods have ended")
    })?;
    let count = if workload.status.is_charged() { pod_set.count } else { 0 };
    require(alive.len() < usize::try_from(count).unwrap_or(0), || {
        format!("its Workload {name} is charged for only {count} such pods")
    })
}

fn pod_set<'a>(pod: &Job, workload: &'a Workload) -> Result<&'a PodSet, String> {
    let name = pod.metadata.label(keys::POD_SET).unwrap_or_default();
    let found = workload.spec.pod_sets.iter().find(|it| it.name == name);
    found.ok_or_else(|| format!("its Workload {} has no pod set {name:?}", workload.metadata.name))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::Pod;

    #[test]
    fn a_pod_is_counted_against_those_of_its_workload_that_are_not_overdue() {
        let pod = Job::decode(&Pod, &json!({"metadata": {"labels": {keys::POD_SET: "web"}}})).unwrap();
        let workload = json!({"metadata": {"name": "own"},
            "spec": {"podSets": [{"name": "web", "count": 2, "template": {}}]},
            "status": {"admission": {"podSetAssignments": []},
                "conditions": [{"type": "QuotaReserved", "status": "True"}]}});
        let workload = serde_json::from_value(workload).unwrap();
        let (ending, overdue) = (Some("2026-01-01T00:00:01Z"), Some("2026-01-01T00:00:00Z"));
        for (others, is_allowed) in [
            ([("own", None), ("other", None)], true),
            ([("own", None), ("own", None)], false),
            ([("own", ending), ("other", None)], false),
            ([("own", None), ("own", overdue)], true),
        ] {
            let items = others.map(|(name, deadline)| {
                json!({"metadata": {"annotations": {keys::POD_WORKLOAD: name}, "deletionTimestamp": deadline}})
            });
            let now = "2026-01-01T00:01:00Z".parse().unwrap();
            let verdict = validate_count(&pod, &workload, &json!({"items": items}), now);
            assert_eq!(verdict.is_ok(), is_allowed, "{others:?}");
        }
    }
}
