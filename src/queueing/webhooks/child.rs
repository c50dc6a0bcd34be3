//! What names a queued job as its owner, and so would run on that job's quota.

use serde_json::Value;

use super::edit::asks_for_more;
use super::pod::is_of_a_job;
use super::require;
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{OwnerReference, Resource, Time, keys};
use crate::jobs::{self, Job, JobKind, template};
use crate::store::PodList;

/// Whether an operator would make `child` beneath `owner`, which is of `kind` if that is queued here. `below`
/// is the kind of the owner between them, if any.
pub fn may_be_part(
    child: &Job,
    below: Option<&str>,
    owner: &OwnerReference,
    kind: Option<&dyn JobKind>,
) -> bool {
    match kind.filter(|kind| kind.shape().is_suspended_by_mkhub()) {
        Some(kind) => below.is_none_or(|below| kind.makes(below)),
        // No operator makes such a job by way of a Pod or a set.
        None if child.shape().is_suspended_by_mkhub() => false,
        None if Resource::POD.is_named_by(&owner.api_version, &owner.kind) => {
            jobs::Pod.makes(below.unwrap_or(child.resource().kind))
        }
        None => true,
    }
}

/// `json`, which is that of `child`, as it is to be stored. `None` if it must be queued by itself.
pub fn default_child(owner: &Job, child: &Job, mut json: Value) -> Result<Option<Value>, String> {
    // Trainer makes the JobSet of a TrainJob anew for as long as that is being deleted.
    let has_no_quota = owner.is_suspended || owner.is_federated || owner.is_over();
    // No operator vouches for a pod that comes by way of a ReplicaSet or the like. One with the mark is counted.
    let is_unmarked = child.pod.is_some()
        && !is_of_a_job(child)
        && owner.has_charge_mark()
        && child.metadata.annotation(keys::CHARGED_REQUESTS).is_none();
    if !owner.makes(child) || is_unmarked {
        return Ok(None);
    } else if owner.metadata.is_deleting() && owner.kind.cleans_up_with_a_job() {
        // It is made from a template of its owner, whose Workload no longer lets pods through or grows.
        for source in child.kind.pod_set_sources(&json, &Value::Null) {
            let pod = json.pointer_mut(&source.path).filter(|_| child.pod.is_none());
            pod.into_iter().for_each(|pod| {
                template::set_gate(pod, keys::ELASTIC_JOB, false);
                pod.put(&annotation_path(keys::CHARGED_REQUESTS), Value::Null);
            });
        }
    } else if has_no_quota && owner.shape().is_suspended_by_mkhub() && !child.is_suspended {
        let (kind, name) = (owner.resource().kind, &owner.metadata.name);
        return Err(format!(
            "it would run on the quota of its owner, {kind} {name}, which is not running in this cluster"
        ));
    }
    if child.progress.replacement.is_none() {
        child.kind.delay_replacement(&mut json, Some(true));
    }
    Ok(Some(json))
}

/// For a part of a queued job that someone other than the job's operator creates, or edits from `old`.
pub fn validate_part(old: Option<&Job>, new: &Job) -> Result<(), String> {
    let is_within_charge = old.is_some_and(|old| {
        (new.is_suspended || !old.is_suspended)
            && !asks_for_more(new.kind, &old.to_value(), &new.to_value(), false)
    });
    require(is_within_charge, || {
        let owner =
            new.metadata.controller().map(|it| format!("{} {}", it.kind, it.name)).unwrap_or_default();
        format!(
            "it runs on the quota of its owner, so only the operator of {owner} may create, resume or enlarge it; \
             edit the owner instead"
        )
    })
}

/// For a new part that takes another's place. `earlier` are the pods that [`JobKind::pods_of_replaced_part`]
/// selects. The operator tries again until they are gone.
pub fn validate_replacement(owner: &Job, child: &Job, earlier: &PodList, now: Time) -> Result<(), String> {
    let sources = child.kind.pod_set_sources(&child.to_value(), &Value::Null);
    require(
        !jobs::workload_of_pods(&sources).is_some_and(|name| earlier.of_workload(name).are_left(now)),
        || {
            let (kind, name) = (owner.resource().kind, &owner.metadata.name);
            format!(
                "the quota of its owner, {kind} {name}, is in use until the pods of its last attempt have ended"
            )
        },
    )
}

/// For a Job that has succeeded, and whose `owner` [would run it again](JobKind::reruns_deleted_jobs).
pub fn validate_deletion(owner: &Job) -> Result<(), String> {
    require(owner.is_over() || owner.kind.may_rerun_pods(&owner.to_value(), &Value::Null), || {
        let (kind, name) = (owner.resource().kind, &owner.metadata.name);
        format!(
            "its quota has come back, and {kind} {name} would run it again; it can be deleted once that has ended"
        )
    })
}

/// For a child whose owner, of the kind `maker`, no longer exists. An operator may act on a job for a
/// moment after it has gone, and pods would start before the garbage collector deletes what it has made.
pub fn validate_orphan(maker: &dyn JobKind, owner: &OwnerReference, child: &Job) -> Result<(), String> {
    let is_late_part = maker.makes(child.resource().kind) && child.queue_name().is_none();
    require(!is_late_part || child.is_suspended, || {
        format!(
            "it would run on the quota of its owner, {} {}, which no longer exists",
            owner.kind, owner.name
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::KINDS;

    fn job(kind: &str, metadata: Value, spec: Value) -> Job {
        let kind = *KINDS.iter().find(|it| it.resource().kind == kind).unwrap();
        Job::decode(kind, &json!({"metadata": metadata, "spec": spec})).unwrap()
    }

    #[test]
    fn a_part_runs_only_while_an_owner_that_makes_its_kind_does() {
        for (owner, spec, is_suspended, is_part) in [
            ("JobSet", json!({}), false, Some(true)),
            ("JobSet", json!({"suspend": true}), true, Some(true)),
            ("JobSet", json!({"suspend": true}), false, None),
            ("JobSet", json!({"managedBy": keys::MULTIKUEUE}), false, None),
            ("PyTorchJob", json!({}), false, Some(false)),
            ("StatefulSet", json!({}), false, Some(false)),
        ] {
            let child = job("Job", json!({}), json!({"suspend": is_suspended}));
            let verdict = default_child(&job(owner, json!({}), spec), &child, child.to_value());
            assert_eq!(verdict.ok().map(|json| json.is_some()), is_part, "{owner}");
        }
    }

    #[test]
    fn a_pod_of_a_replica_set_is_a_part_only_if_it_is_marked_as_its_owner_is() {
        let mark = json!({keys::CHARGED_REQUESTS: "cpu=1"});
        let controller = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a", "uid": "a", "controller": true});
        for (of_owner, of_pod, is_part) in
            [(&mark, &mark, true), (&mark, &json!({}), false), (&json!({}), &json!({}), true)]
        {
            let owner = job(
                "AppWrapper",
                json!({}),
                json!({"components": [{"podSetInfos": [{"annotations": of_owner}]}]}),
            );
            let pod = job("Pod", json!({"annotations": of_pod, "ownerReferences": [controller]}), json!({}));
            assert_eq!(default_child(&owner, &pod, pod.to_value()).unwrap().is_some(), is_part);
        }
    }

    #[test]
    fn a_job_that_is_part_of_another_waits_for_its_terminating_pods() {
        let child = job("Job", json!({}), json!({"podReplacementPolicy": "TerminatingOrFailed"}));
        let stored = default_child(&job("JobSet", json!({}), json!({})), &child, child.to_value());
        assert_eq!(stored.unwrap().unwrap()["spec"]["podReplacementPolicy"], "Failed");
    }

    #[test]
    fn a_retry_waits_for_its_own_earlier_pods_until_they_are_overdue() {
        let marks = |workload| json!({"annotations": {keys::POD_WORKLOAD: workload}});
        let cluster = json!({"headGroupSpec": {"template": {"metadata": marks("own")}}});
        let (owner, child) = (job("RayJob", json!({}), json!({})), job("RayCluster", json!({}), cluster));
        for (workload, deadline, is_allowed) in [
            ("other", None, true),
            ("own", None, false),
            ("own", Some("2026-01-01T00:00:01Z"), false),
            ("own", Some("2026-01-01T00:00:00Z"), true),
        ] {
            let mut metadata = marks(workload);
            metadata["deletionTimestamp"] = json!(deadline);
            let pods = PodList::of(&json!({"items": [{"metadata": metadata}]}));
            let verdict =
                validate_replacement(&owner, &child, &pods, "2026-01-01T00:01:00Z".parse().unwrap());
            assert_eq!(verdict.is_ok(), is_allowed, "{workload} {deadline:?}");
        }
    }

    #[test]
    fn nothing_else_starts_for_an_owner_that_is_being_deleted() {
        let owner = job("TrainJob", json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), json!({}));
        let child = job("JobSet", json!({}), json!({}));
        assert!(default_child(&owner, &child, child.to_value()).is_err());
    }

    #[test]
    fn nothing_starts_unqueued_for_an_owner_that_has_gone() {
        let owner = job("TrainJob", json!({}), json!({}));
        for (labels, is_suspended, is_allowed) in [
            (json!({}), false, false),
            (json!({}), true, true),
            (json!({keys::QUEUE_NAME: "a"}), false, true),
        ] {
            let child = job("JobSet", json!({"labels": labels}), json!({"suspend": is_suspended}));
            assert_eq!(validate_orphan(owner.kind, &owner.reference(true), &child).is_ok(), is_allowed);
        }
    }

    #[test]
    fn only_the_clean_up_of_a_deleted_cluster_loses_its_gate() {
        let child = job(
            "Job",
            json!({}),
            json!({"template": {"spec": {"schedulingGates": [{"name": keys::ELASTIC_JOB}]}}}),
        );
        for (deleted_at, is_gated) in [(None, true), (Some("2026-01-01T00:00:00Z"), false)] {
            let owner = job("RayCluster", json!({"deletionTimestamp": deleted_at}), json!({}));
            let stored = default_child(&owner, &child, child.to_value()).unwrap().unwrap();
            assert_eq!(template::has_gate(&stored["spec"]["template"], keys::ELASTIC_JOB), is_gated);
        }
    }
}
