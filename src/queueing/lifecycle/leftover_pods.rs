//! The pods that outlast a job's stop, end or deletion. The Workload stays charged until they are gone.
//!
//! A job's status cannot tell: operators stop counting a pod as soon as they delete it, and some leave
//! pods running after the job's end.

use serde_json::json;

use super::{StatusDraft, UnstoredVerdict, WorkloadFacts};
use crate::api::{OwnerReference, Plan, Request, Resource, Site, Workload, keys};
use crate::jobs::Job;
use crate::store::{Context, OVERDUE, Owner, PodSearch, Pods};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum LeftoverPods {
    /// There are none, or the job is meant to run.
    #[default]
    None,
    /// The job has yet to stop, or the list to arrive.
    Unknown,
    Terminating,
    Running,
}

impl LeftoverPods {
    /// For a job whose worker may still have pods of it. If it is only stopped, its check says so.
    pub fn on_worker(owner: Owner) -> Self {
        if owner.job().is_none_or(Job::is_over) { Self::Terminating } else { Self::Unknown }
    }
}

/// For a job that runs in this cluster. `search` is kept for only as long as each decision needs it.
pub fn leftover_pods(
    context: Context,
    workload: &Workload,
    owner: Owner,
    search: &mut Option<PodSearch>,
    plan: &mut Plan,
) -> LeftoverPods {
    let (meta, status, earlier) = (&workload.metadata, &workload.status, search.take());
    let must_stop = status.is_evicted() || status.is_finished() || meta.is_deleting();
    let has_stopped = |job| context.running_part(job, workload).is_none_or(Job::is_stopped);
    match owner.for_queueing(workload) {
        _ if !status.is_charged() || !status.is_admitted() || context.is_dispatched(workload) => {
            return LeftoverPods::None;
        }
        Owner::Job(job) if job.has_moved_on_from(workload) => return LeftoverPods::None,
        Owner::Job(job) if job.is_finished() && job.kind.ends_with_its_pods() => return LeftoverPods::None,
        Owner::Job(job) if job.is_finished() => {}
        Owner::Job(_) if !must_stop => return LeftoverPods::None,
        Owner::Job(job) if !job.metadata.is_deleting() && !has_stopped(job) => return LeftoverPods::Unknown,
        Owner::Job(_) | Owner::Gone => {}
        Owner::Nobody | Owner::Foreign(_) | Owner::Unseen
            if !status.is_finished() && !status.conditions.is_true(keys::PODS_LEFT) =>
        {
            return LeftoverPods::None;
        }
        Owner::Nobody | Owner::Foreign(_) | Owner::Unseen => {}
    }
    let search = search.insert(earlier.unwrap_or_else(|| PodSearch::of_workload(meta, context.now)));
    match search.ask(Site::Local, &meta.namespace, context.now, plan) {
        None => LeftoverPods::Unknown,
        Some(Pods::Alive) => LeftoverPods::Running,
        Some(Pods::Ending(deadline)) if !plan.has_elapsed(deadline, OVERDUE, context.now) => {
            LeftoverPods::Terminating
        }
        Some(Pods::Ending(_) | Pods::Gone | Pods::Unknown) => LeftoverPods::None,
    }
}

impl StatusDraft<'_> {
    pub(super) fn show_leftover_pods(&mut self) {
        let (reason, message) = match self.facts.leftover_pods {
            LeftoverPods::None => return self.status.conditions.remove(keys::PODS_LEFT),
            LeftoverPods::Unknown => return,
            LeftoverPods::Terminating => {
                (keys::TERMINATING, "Its quota is held until its pods have terminated")
            }
            LeftoverPods::Running => (keys::RUNNING, "Its quota is held for as long as pods of its job run"),
        };
        self.set(keys::PODS_LEFT, true, reason, message);
    }
}

/// Has the operator remove the pods of a finished job that nobody asked to keep, or that are preempted.
pub(super) fn end_leftover_pods(facts: &WorkloadFacts, plan: &mut Plan) {
    let is_due = |job: &&Job| job.is_finished() && facts.leftover_pods == LeftoverPods::Running;
    let Some(job) = facts.owner.job().filter(is_due).filter(|job| !job.is_federated) else { return };
    let old = job.to_value();
    let mut new = old.clone();
    job.kind.end_leftover_pods(&mut new, matches!(facts.verdict, Some(UnstoredVerdict::Preempt { .. })));
    if new != old {
        let event = job.event("Stopped", "Removing the pods that outlive the job, to free their quota");
        plan.send(job.edit(&old, &new).with_events([event]));
    }
}

/// For a Workload that is being deleted. The garbage collector deletes a pod that is made during its job's
/// foreground deletion only once something stops blocking that, and the Workload waits for that very pod.
pub(super) fn unblock_deletion(facts: &WorkloadFacts) -> Option<Request> {
    let meta = &facts.workload.metadata;
    let is_stuck = facts.leftover_pods == LeftoverPods::Running
        && facts.owner.job().is_some_and(|job| job.metadata.is_deleting())
        && meta.owner_references.iter().any(|owner| owner.block_owner_deletion);
    is_stuck.then(|| {
        let unblocked =
            |owner: &OwnerReference| OwnerReference { block_owner_deletion: false, ..owner.clone() };
        let owners = Vec::from_iter(meta.owner_references.iter().map(unblocked));
        Request::patch(Resource::WORKLOAD, meta, json!({"metadata": {"ownerReferences": owners}}))
    })
}
