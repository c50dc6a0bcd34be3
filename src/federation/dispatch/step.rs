//! One decision about one Workload, and what all its phases share.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::state::DispatchState;
use crate::api::{
    CheckMessage, Event, Plan, Resource, RetryReason, Target, WorkerIdentity, WorkerReason, WorkloadStatus,
    keys,
};
use crate::federation::copies::keep::LeftoverCopies;
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::removal::remove;
use crate::federation::copies::replies::{FreshReads, ReadPurpose};
use crate::federation::copies::unaccounted::listing;
use crate::federation::copies::view::WorkloadView;
use crate::jobs::Progress;

pub struct Dispatch<'a> {
    pub view: &'a WorkloadView<'a>,
    pub state: &'a mut DispatchState,
    /// The Workload's next status.
    pub status: &'a mut WorkloadStatus,
    pub plan: &'a mut Plan,
    /// Those that go with the next status.
    pub events: Vec<Event>,
    pub leftovers: LeftoverCopies,
    /// The run is being followed on its worker.
    pub is_followed: bool,
    /// What the pods of that run are doing.
    pub progress: Option<Progress>,
    /// A direct read has just shown that its pods are not ready.
    pub is_unready: bool,
    /// The run is being stopped on a worker that can be seen.
    pub is_awaiting_pods: bool,
    /// The job is over, and its copy cannot be told.
    pub is_out_of_reach: bool,
    /// Ends with this decision, unless [`Self::are_fresh`] asks for it again.
    earlier_reads: Option<FreshReads>,
}

impl<'a> Dispatch<'a> {
    pub fn new(
        view: &'a WorkloadView<'a>,
        state: &'a mut DispatchState,
        status: &'a mut WorkloadStatus,
        plan: &'a mut Plan,
    ) -> Self {
        state.resume(view);
        WorkerIdentity::forget_if_outdated(status);
        Self {
            earlier_reads: state.fresh_reads.take(),
            view,
            state,
            status,
            plan,
            events: Vec::new(),
            leftovers: LeftoverCopies { unaccounted: listing(&view.copies), kept: Vec::new() },
            is_followed: false,
            progress: None,
            is_unready: false,
            is_awaiting_pods: false,
            is_out_of_reach: false,
        }
    }

    pub fn remove_all_but(&mut self, kept: &[CopyRole]) {
        remove(&self.view.copies, |copy| !kept.contains(&copy.role), self.view.context.now, self.plan);
    }

    pub fn show_stopped(&mut self) {
        self.view.show_stopped(&mut self.state.job.status_writes, self.plan);
    }

    /// Says what a Pending check waits for.
    pub fn explain(&mut self, why: &CheckMessage) {
        self.view.explain(self.status, why);
    }

    /// Turns the check to Retry or Rejected, which the queueing side answers with an eviction.
    pub fn fail_check(&mut self, why: &RetryReason) {
        let Some(check) = self.view.check_mut(self.status) else { return };
        let message = why.message(check.state);
        check.set(why.state(), &message, self.view.context.now);
        let event =
            Event::warning(Resource::WORKLOAD, &self.view.workload.metadata, keys::DISPATCH_EVENT, message);
        self.events.push(Event { is_warning: !matches!(why, RetryReason::EvictedOn(_)), ..event });
    }

    /// Passes the worker over for a while.
    pub fn back_off(&mut self, worker: &Arc<str>, why: WorkerReason) {
        self.state.job.backoffs.start(worker, why, self.view.context.now);
    }

    /// Whether a read has confirmed each absence. If not, asks for those that are missing.
    pub fn are_all_read(&mut self, targets: &[Target]) -> bool {
        let unseen = targets.iter().filter(|target| !self.view.holds(target));
        unseen.filter(|target| !self.state.replies.is_absent(target, self.plan)).count() == 0
    }

    /// Whether each of `targets` has been read since decisions began to ask this. If not, asks for reads.
    pub fn are_fresh(&mut self, purpose: ReadPurpose, targets: impl Iterator<Item = Target>) -> bool {
        let earlier =
            self.state.fresh_reads.take().or(self.earlier_reads.take()).filter(|it| it.purpose == purpose);
        let fresh = earlier.unwrap_or(FreshReads { purpose, read: BTreeSet::new() });
        self.state.fresh_reads.insert(fresh).cover(targets, self.plan)
    }

    pub fn finish_workload(&mut self, reason: &str, message: &str) {
        let (generation, now) = (self.view.workload.metadata.generation, self.view.context.now);
        self.status.conditions.set(keys::FINISHED, true, reason, message, generation, now);
    }
}
