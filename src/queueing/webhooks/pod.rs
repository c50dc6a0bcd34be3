//! A new pod of a started job, as every other webhook has left it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;

use super::require;
use crate::api::new_pods::{self, NewPod};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{AddedRequests, ClusterQueue, PodSet, Request, Time, Workload, keys};
use crate::config::Config;
use crate::jobs::{self, Job, KINDS};
use crate::quota;
use crate::store::Pods;

/// A pod that was allowed so long ago, and is not listed, was refused by something else or has ended.
const LONGEST_CREATION: Duration = Duration::from_secs(15);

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

pub struct Place {
    /// Pods are created side by side, and of the writes for one version of the Workload only the first is stored.
    pub write: Option<Request>,
    /// Holds once `write` is stored.
    pub verdict: Result<(), String>,
}

/// For a pod whose controller may replace one that terminates, or be scaled, as a wrapped Deployment's may.
/// `others` lists the pods of its pod set's name that have not ended, and was read after the Workload.
///
/// A refusal too forgets the new pods that are listed, so that their places are free as soon as they end.
pub fn take_place(pod: &Job, workload: &Workload, others: &Value, now: Time) -> Result<Place, String> {
    let (meta, pod_set) = (&workload.metadata, pod_set(pod, workload)?);
    let is_its = |other: &&Value| other.at(&annotation_path(keys::POD_WORKLOAD)) == meta.name.as_str();
    let listed = Vec::from_iter(others.items("/items").iter().filter(is_its));
    let uids = BTreeSet::from_iter(listed.iter().filter_map(|it| it.text("/metadata/uid")));
    let is_unseen = |it: &NewPod| !uids.contains(it.uid) && now.since(it.allowed_at) < LONGEST_CREATION;
    let mut unseen = Vec::from_iter(new_pods::of(meta).filter(is_unseen));
    let taken = listed.iter().filter(|it| Pods::of(it).are_left(now)).count()
        + unseen.iter().filter(|it| it.pod_set == pod_set.name).count();
    let count = if workload.status.is_charged() { pod_set.count } else { 0 };
    let verdict = require(taken < usize::try_from(count).unwrap_or(0), || {
        format!(
            "its Workload {} is charged for {count} such pods, and as many run or still terminate",
            meta.name
        )
    });
    if verdict.is_ok() {
        unseen.push(NewPod {
            pod_set: &pod_set.name,
            uid: &pod.metadata.uid,
            allowed_at: now.whole_seconds(),
        });
    }
    let text = (!unseen.is_empty()).then(|| new_pods::text(&unseen));
    let is_changed = text.as_deref() != meta.annotation(keys::NEW_PODS);
    let write = is_changed.then(|| Request::annotate_workload(meta, keys::NEW_PODS, text.as_deref()));
    Ok(Place { write, verdict })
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
    use crate::api::Operation;
    use crate::jobs::Pod;

    /// For the pod `new`, of a pod set of two that has one running pod besides `other`.
    fn place(other: (&str, Option<&str>), new_pods: Option<&str>) -> Place {
        let pod = json!({"metadata": {"uid": "new", "labels": {keys::POD_SET: "web"}}});
        let annotations = new_pods.map(|it| json!({keys::NEW_PODS: it}));
        let workload = json!({"metadata": {"name": "own", "annotations": annotations},
            "spec": {"podSets": [{"name": "web", "count": 2, "template": {}}]},
            "status": {"admission": {"podSetAssignments": []},
                "conditions": [{"type": "QuotaReserved", "status": "True"}]}});
        let items = [("own", None), other].map(|(name, deadline)| {
            let annotations = json!({keys::POD_WORKLOAD: name});
            json!({"metadata": {"uid": "seen", "annotations": annotations, "deletionTimestamp": deadline}})
        });
        let (pod, workload) = (Job::decode(&Pod, &pod).unwrap(), serde_json::from_value(workload).unwrap());
        take_place(&pod, &workload, &json!({"items": items}), "2026-01-01T00:01:00Z".parse().unwrap())
            .unwrap()
    }

    #[test]
    fn a_pod_is_counted_against_those_that_run_terminate_or_were_just_allowed() {
        let (ending, overdue) = (Some("2026-01-01T00:00:01Z"), Some("2026-01-01T00:00:00Z"));
        for (other, new_pods, is_allowed) in [
            (("other", None), "", true),
            (("own", None), "", false),
            (("own", ending), "", false),
            (("own", overdue), "", true),
            (("other", None), "web/unseen/2026-01-01T00:00:46Z", false),
            (("other", None), "web/unseen/2026-01-01T00:00:45Z", true),
            (("other", None), "web/seen/2026-01-01T00:00:59Z,db/unseen/2026-01-01T00:00:59Z", true),
        ] {
            assert_eq!(place(other, Some(new_pods)).verdict.is_ok(), is_allowed, "{other:?} {new_pods}");
        }
    }

    #[test]
    fn a_new_pod_is_forgotten_once_it_is_listed() {
        let (seen, unseen) = ("web/seen/2026-01-01T00:00:59Z", "web/unseen/2026-01-01T00:00:59Z");
        for (other, new_pods, written) in [
            ("other", Some(seen), Some(json!("web/new/2026-01-01T00:01:00Z"))),
            ("own", Some(seen), Some(Value::Null)),
            ("own", Some(&format!("{seen},{unseen}")), Some(json!(unseen))),
            ("own", Some(unseen), None),
            ("own", None, None),
        ] {
            let stored = place((other, None), new_pods).write.map(|write| match write.operation {
                Operation::Patch(body) => body.at(&annotation_path(keys::NEW_PODS)).clone(),
                _ => panic!("it is no patch"),
            });
            assert_eq!(stored, written, "{other} {new_pods:?}");
        }
    }
}
