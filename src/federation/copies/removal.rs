//! Removing copies.

use std::time::Duration;

use serde_json::json;

use super::remote_copy::{CopyRole, RemoteCopy};
use crate::api::{Operation, Plan, Request, Resource, Stamp, Time, keys};

/// How long a worker may take to say whether a deleted Workload has pods left.
const ANSWERING_PERIOD: Duration = Duration::from_secs(10);

pub fn remove(copies: &[RemoteCopy], is_unwanted: impl Fn(&RemoteCopy) -> bool, now: Time, plan: &mut Plan) {
    let may_go = |copy: &&RemoteCopy| {
        copy.is_reachable && !matches!(copy.role, CopyRole::Shared | CopyRole::Unaccounted)
    };
    for copy in copies.iter().filter(may_go).filter(|copy| is_unwanted(copy)) {
        let removal =
            if copy.is_job() { job_removal(copy) } else { workload_removal(copy, copies, now, plan) };
        plan.requests.extend(removal.map(|request| request.on_worker(copy.worker)));
    }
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
