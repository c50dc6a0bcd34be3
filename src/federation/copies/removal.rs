//! Removing copies.

use std::time::Duration;

use serde_json::json;

use super::remote_copy::{CopyRole, RemoteCopy};
use crate::api::{Meta, Operation, Plan, Request, Resource, Stamp, Time, keys};

/// How long a worker may take to stop the job of a deleted Workload, or to say whether it has pods left.
const ANSWERING_PERIOD: Duration = Duration::from_secs(10);

pub fn remove(copies: &[RemoteCopy], is_unwanted: impl Fn(&RemoteCopy) -> bool, now: Time, plan: &mut Plan) {
    let may_go = |copy: &&RemoteCopy| {
        copy.is_reachable && !matches!(copy.role, CopyRole::Shared | CopyRole::Unaccounted)
    };
    let unwanted = Vec::from_iter(copies.iter().filter(may_go).filter(|copy| is_unwanted(copy)));
    let mut braking = Vec::new();
    for job in &unwanted {
        let Some(workload) = brake_of(job, &unwanted) else { continue };
        match workload.deletion_timestamp {
            None => plan.send(Request::delete(Resource::WORKLOAD, workload).on_worker(job.worker)),
            Some(time) if plan.has_elapsed(time, ANSWERING_PERIOD, now) => continue,
            Some(_) => {}
        }
        // On a stock worker only the hub's finalizer keeps the Workload there for Kueue to see.
        braking.extend([&job.meta().uid, &workload.uid]);
    }
    for copy in unwanted.iter().filter(|copy| !braking.contains(&&copy.meta().uid)) {
        let removal =
            if copy.is_job() { job_removal(copy) } else { workload_removal(copy, copies, now, plan) };
        plan.requests.extend(removal.map(|request| request.on_worker(copy.worker)));
    }
}

/// The Workload that is deleted before a job, so that the worker suspends the job first. Trainer makes a
/// JobSet anew for as long as its TrainJob is being deleted, and that one must start no pods. Suspending
/// the job directly would take a permission that Kueue's guide does not grant.
fn brake_of<'a>(copy: &RemoteCopy, unwanted: &[&RemoteCopy<'a>]) -> Option<&'a Meta> {
    let job =
        copy.job().filter(|job| job.kind.delegate().is_some() && !job.is_suspended && !job.is_over())?;
    let mut workloads = unwanted.iter().filter(|it| it.worker == copy.worker).filter_map(|it| it.workload());
    let workload =
        workloads.find(|it| it.metadata.is_owned_by(&job.metadata.uid) && !it.status.is_finished());
    workload.filter(|_| copy.is_watched).map(|it| &it.metadata)
}

fn job_removal(copy: &RemoteCopy) -> Option<Request> {
    let (meta, is_running) = (copy.meta(), copy.job().is_none_or(|job| !job.is_finished()));
    // In the foreground the job stays until its pods are gone. The version keeps a result, or a
    // start, from being deleted before it has been seen.
    let version = (is_running && copy.is_watched).then(|| meta.resource_version.clone());
    let foreground = is_running && copy.resource != Resource::POD;
    let deletion = Operation::Delete { uid: meta.uid.clone(), version, foreground };
    (!meta.is_deleting()).then(|| Request::new(copy.resource, meta.key(), deletion))
}

fn workload_removal(copy: &RemoteCopy, copies: &[RemoteCopy], now: Time, plan: &mut Plan) -> Option<Request> {
    let meta = copy.meta();
    // The worker's quota stays held for as long as the job may have pods.
    let is_its_job = |other: &&RemoteCopy| other.worker == copy.worker && other.role != CopyRole::Shared;
    let is_in_use = copies.iter().filter(is_its_job).any(RemoteCopy::may_have_pods);
    if let Some(deleted_at) = meta.deletion_timestamp {
        let is_draining = meta.has_finalizer(keys::IN_USE)
            && copy.is_charged_for_pods(copies)
            && (copy.says_pods_are_left() || !plan.has_elapsed(deleted_at, ANSWERING_PERIOD, now));
        // A job that is deleted in the foreground waits for its Workload, so mkhub's own must go first.
        let stays = |name: &&String| {
            *name != keys::KEEP_RESULT && (is_in_use || is_draining || *name != keys::IN_USE)
        };
        let left = Vec::from_iter(meta.finalizers.iter().filter(stays));
        return (left.len() < meta.finalizers.len())
            .then(|| Request::patch(Resource::WORKLOAD, meta, json!({"metadata": {"finalizers": left}})));
    }
    let has_run = |other: &RemoteCopy| {
        other.job().is_some_and(|job| job.is_finished() && job.pod.is_none())
            && Stamp::of(other.meta()).is_some_and(|stamp| Some(stamp) == Stamp::of(meta))
    };
    // A job that the hub has not seen yet may be starting under it, or it may win, or replace the
    // slice that the job runs under, before this lands.
    let may_be_starting = meta.owner_references.is_empty()
        && !copies.iter().filter(is_its_job).any(has_run)
        && (copy.role == CopyRole::Candidate
            || copy.workload().is_some_and(|it| it.status.is_admitted() || it.replaces().is_some()));
    let delete = if may_be_starting { Request::delete_unchanged } else { Request::delete };
    (!is_in_use).then(|| delete(Resource::WORKLOAD, meta))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::Value;

    use super::*;
    use crate::api::patch::JsonPath;
    use crate::jobs::KINDS;
    use crate::store;

    /// The kinds that are deleted or lose a finalizer, `seconds` after the Workload was if it `is_deleted`.
    fn removals(kind: &str, is_suspended: bool, is_deleted: bool, seconds: u64) -> Vec<&'static str> {
        let resource = KINDS.iter().map(|it| it.resource()).find(|it| it.kind == kind).unwrap();
        let job = json!({"metadata": {"name": "train", "uid": "job"}, "spec": {"suspend": is_suspended}});
        let owner = json!({"apiVersion": resource.api_version, "kind": kind, "name": "train", "uid": "job"});
        let mut workload =
            json!({"metadata": {"name": "train", "ownerReferences": [owner]}, "spec": {"podSets": []}});
        workload.put("/metadata/finalizers", json!([keys::KEEP_RESULT]));
        workload.put("/metadata/deletionTimestamp", is_deleted.then(|| Time::default().to_string()));
        let decode =
            |(resource, mut json): (_, Value)| (resource, store::decode(resource, &mut json).unwrap().object);
        let (objects, worker) =
            ([(resource, job), (Resource::WORKLOAD, workload)].map(decode), Arc::from("a"));
        let copies = objects.each_ref().map(|(resource, object)| RemoteCopy {
            worker: &worker,
            resource: *resource,
            object,
            role: CopyRole::Placed,
            is_reachable: true,
            is_watched: true,
        });
        let mut plan = Plan::default();
        remove(&copies, |_| true, Time::default() + Duration::from_secs(seconds), &mut plan);
        plan.requests.iter().map(|it| it.target.resource.kind).collect()
    }

    #[test]
    fn a_train_job_is_deleted_once_its_worker_has_stopped_it_or_had_the_time_to() {
        assert_eq!(removals("JobSet", false, false, 0), ["JobSet"]);
        assert_eq!(removals("TrainJob", false, false, 0), ["Workload"]);
        assert_eq!(removals("TrainJob", false, true, 9), [""; 0]);
        assert_eq!(removals("TrainJob", true, true, 0), ["TrainJob", "Workload"]);
        assert_eq!(removals("TrainJob", false, true, 11), ["TrainJob", "Workload"]);
    }
}
