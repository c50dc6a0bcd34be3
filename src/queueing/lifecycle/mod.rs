//! A Workload's way through reservation, admission, eviction and its end.

mod admission;
mod events;
mod eviction;
mod gates;
mod housekeeping;
mod leftover_pods;
mod places;
mod readiness;
mod recharge;
mod reclaim;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use super::InadmissibleReason;
use crate::api::{
    AddedRequests, Admission, FinishReason, PendingReason, Plan, PreemptionReason, Shortage, WorkerChoice,
    Workload, WorkloadStatus, keys,
};
use crate::jobs::{Job, Progress};
use crate::quota::Usage;
use crate::store::{Context, Owner};
use crate::topology::Nodes;

pub use events::events;
pub use housekeeping::housekeep;
pub use leftover_pods::{LeftoverPods, leftover_pods};
pub use places::NewPlaces;

/// What the scheduler has decided about a Workload and is not stored yet.
#[derive(Clone, Debug, PartialEq)]
pub enum UnstoredVerdict {
    Reserve(Admission, Option<WorkerChoice>),
    Preempt { reason: PreemptionReason, message: String },
    Wait(Arc<PendingReason>),
}

/// Everything that a decision about one Workload's status reads.
pub struct WorkloadFacts<'a> {
    pub context: Context<'a>,
    pub workload: &'a Workload,
    pub owner: Owner<'a>,
    /// No write to the job is under way, so what the store holds of it is current.
    pub is_job_settled: bool,
    /// The job may have ended on a worker without the manager knowing.
    pub is_end_in_doubt: bool,
    /// The job's pods may have become ready on a worker without the manager knowing.
    pub is_readiness_in_doubt: bool,
    pub leftover_pods: LeftoverPods,
    /// Of the job's copy, while that is followed on its worker.
    pub remote_progress: Option<&'a Progress>,
    /// A larger slice of the same elastic job, which holds quota and so takes over.
    pub successor: Option<&'a Workload>,
    pub verdict: Option<&'a UnstoredVerdict>,
    pub inadmissible: Option<&'a InadmissibleReason>,
    /// This process has seen its reclaimable pods agree with the run.
    pub has_followed_run: bool,
    /// What was added to the pods of an earlier copy of it.
    pub recalled: &'a AddedRequests,
    /// Whether the quota is free that it lacks for such a charge.
    pub has_room: &'a dyn Fn(&Usage) -> bool,
    pub nodes: &'a Nodes,
    /// What it has been given on nodes, and is not stored yet.
    pub places: Option<&'a NewPlaces>,
    /// Why its delayed placement fails.
    pub why_unplaced: Option<&'a Shortage>,
}

/// What a decision has taken beyond what the scheduler gave it.
#[derive(Default)]
pub struct Taken {
    /// The whole charge, if it has grown.
    pub usage: Option<Usage>,
    pub places: Option<NewPlaces>,
}

impl<'a> WorkloadFacts<'a> {
    fn has_stopped(&self, job: &'a Job) -> bool {
        self.is_job_settled
            && self.leftover_pods == LeftoverPods::None
            && self.context.running_part(job, self.workload).is_none_or(Job::is_stopped)
    }

    /// What the pods of the current run are doing. The status of a manager's job cannot tell: it keeps
    /// the counts of earlier runs, and is measured against a size that the worker may have lowered.
    fn progress(&self, job: &'a Job) -> Option<&'a Progress> {
        // A new Workload has yet to be given the check that shows it as dispatched.
        let is_remote = job.is_federated || self.context.is_dispatched(self.workload);
        match is_remote && !job.shape().keeps_progress_on_a_move() {
            true => self.remote_progress,
            false => Some(&self.context.running_part(job, self.workload)?.progress),
        }
    }

    /// Whether the stored reclaimable pods agree with the run. `next` is the status that [`advance`] has made.
    pub fn follows_run(&self, next: &WorkloadStatus) -> bool {
        next.reclaimable_pods == self.workload.status.reclaimable_pods
            && self.owner.job().is_some_and(|job| self.progress(job).is_some())
    }

    fn is_decided(&self) -> bool {
        self.owner.job().is_some_and(|job| job.progress.decided_outcome.is_some())
    }
}

/// A status being edited, to go out as one write.
struct StatusDraft<'a> {
    facts: &'a WorkloadFacts<'a>,
    status: &'a mut WorkloadStatus,
    plan: &'a mut Plan,
}

/// Takes `status` as far as it can go without another object changing first.
pub fn advance(facts: &WorkloadFacts, status: &mut WorkloadStatus, plan: &mut Plan) -> Taken {
    let mut draft = StatusDraft { facts, status, plan };
    let meta = &facts.workload.metadata;
    draft.show_leftover_pods();
    // A Workload that is about to vanish needs no `Finished` condition. One that is kept for a worker's
    // result does, to free its quota.
    let is_leaving = meta.is_deleting() && !meta.has_finalizer(keys::KEEP_RESULT);
    if draft.status.is_finished() || is_leaving || draft.finish() || meta.is_deleting() {
        return Taken::default();
    }
    draft.reserve();
    draft.mark_for_deactivation();
    draft.evict_if_due();
    let places = draft.place();
    draft.release();
    draft.requeue();
    let pending = draft.explain_waiting();
    draft.track_gates(pending);
    draft.list_checks();
    let needs_pods_again = draft.reclaim();
    let usage = draft.recharge(needs_pods_again);
    draft.admit();
    draft.show_places();
    draft.track_pods();
    draft.plan.events.extend(events::check_updates(facts));
    Taken { usage, places }
}

/// Puts a Workload that has not started back in line, where it was, because no worker will take it as it is
/// charged. That is no eviction, so its offers stay valid.
pub fn give_back(facts: &WorkloadFacts, status: &mut WorkloadStatus, plan: &mut Plan) {
    StatusDraft { facts, status, plan }.give_back();
}

impl StatusDraft<'_> {
    fn set(&mut self, type_: &str, status: bool, reason: &str, message: &str) {
        // Only a change of substance is worth a write, not a new generation alone.
        let held = self.status.conditions.get(type_);
        if !held.is_some_and(|held| {
            held.status == status.into() && held.reason == reason && held.message == message
        }) {
            let generation = self.facts.workload.metadata.generation;
            self.status.conditions.set(type_, status, reason, message, generation, self.facts.context.now);
        }
    }

    /// Returns whether it is finished, or about to be.
    fn finish(&mut self) -> bool {
        if let Some(successor) = self.facts.successor.map(|successor| &successor.metadata) {
            let (uid, job) = (&successor.uid, successor.label(keys::JOB_UID).unwrap_or_default());
            let message = format!(
                "Replaced to accommodate a workload (UID: {uid}, JobUID: {job}) due to workload slice aggregation"
            );
            self.set(keys::FINISHED, true, FinishReason::SliceReplaced.as_str(), &message);
        }
        match self.facts.owner {
            // Finishing frees the quota, unless the same write says that pods are left.
            Owner::Job(job) if job.is_finished() && self.facts.leftover_pods == LeftoverPods::Unknown => {
                return true;
            }
            Owner::Gone if self.facts.leftover_pods == LeftoverPods::Unknown => return true,
            Owner::Gone => {
                self.set(keys::FINISHED, true, FinishReason::OwnerNotFound.as_str(), FinishReason::OWNER_GONE)
            }
            Owner::Job(job) => {
                if let Some(result) = job.own_result() {
                    self.set(
                        keys::FINISHED,
                        true,
                        FinishReason::of_result(result.succeeded).as_str(),
                        &result.message,
                    );
                }
            }
            _ => {}
        }
        self.status.is_finished()
    }
}
