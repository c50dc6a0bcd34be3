//! The decisions that the hub asks for. Those about a Workload edit its next status, so that all that
//! one step decides is one write.

use super::next::{Interruption, Next};
use super::phase::Phase;
use super::state::DispatchState;
use super::step::Dispatch;
use crate::api::{Event, Placement, Plan, Target, WorkerReason, WorkloadStatus};
use crate::federation::copies::keep::{KeptCopy, LeftoverCopies};
use crate::federation::copies::orphans::{Orphans, remove_orphans};
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::removal::remove;
use crate::federation::copies::view::WorkloadView;
use crate::federation::placement::claims::{QuotaClaims, quota_claims};
use crate::federation::placement::line::{Letdown, letdown, wait_in_line};
use crate::federation::placement::nominate::nominate;
use crate::federation::placement::stranded::is_stranded;
use crate::federation::workers::fleet::Fleet;
use crate::jobs::Progress;
use crate::quota::Reach;
use crate::store::Context;

/// What a decision has found, besides the Workload's next status.
#[derive(Default)]
pub struct DispatchOutcome {
    /// Events that go with the next status.
    pub events: Vec<Event>,
    /// A copy may be running that only this Workload leads to.
    pub needs_record: bool,
    /// The job may have ended on a worker that is not being followed.
    pub is_end_in_doubt: bool,
    /// Its pods may have become ready there.
    pub is_readiness_in_doubt: bool,
    /// The job is stopped or over, and a worker that can be seen may still have pods of it.
    pub has_pods_left: bool,
    /// Of the run that is being followed.
    pub progress: Option<Progress>,
    pub leftovers: LeftoverCopies,
}

/// Does what the Workload's phase calls for. It runs before the queueing side edits the status.
pub fn dispatch(
    view: &WorkloadView,
    state: &mut DispatchState,
    status: &mut WorkloadStatus,
    plan: &mut Plan,
) -> DispatchOutcome {
    let mut step = Dispatch::new(view, state, status, plan);
    let is_loss_unrecorded = step.record_loss();
    let may_run = match step.next() {
        Next::Phase(phase) => step.run_phase(phase, is_loss_unrecorded),
        Next::Interruption(interruption) => step.interrupt(interruption),
    };
    step.reconcile_given_up();
    let needs_record = may_run
        || is_loss_unrecorded
        || step.may_run_where_given_up()
        || view.may_have_earlier_pods(step.status);
    let has_pods_left =
        step.is_awaiting_pods || view.is_charged_after_its_end(step.plan) || step.finds_pods_after_its_end();
    if needs_record
        && !has_pods_left
        && view.workload.metadata.is_deleting()
        && view.is_over()
        && (step.is_out_of_reach || !may_run)
    {
        step.finish_ownerless();
    }
    DispatchOutcome {
        needs_record,
        is_end_in_doubt: view.may_run_elsewhere() && !step.is_followed,
        is_readiness_in_doubt: view.may_run_elsewhere() && !step.is_unready,
        has_pods_left,
        progress: step.progress,
        events: step.events,
        leftovers: step.leftovers,
    }
}

/// What is to become of the quota that a Workload holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Prospect {
    Keep,
    /// Every worker turns it away.
    Stranded,
    /// No worker will take it as it is charged, and the scheduler can do better.
    GiveBack,
}

/// Chooses the workers to offer the Workload to. It runs after the queueing side, which may just have
/// reserved quota.
pub fn choose_workers(
    view: &WorkloadView,
    state: &mut DispatchState,
    status: &mut WorkloadStatus,
    plan: &mut Plan,
) -> Prospect {
    let (history, now) = (state.offer_history(status), view.context.now);
    if !status.has_quota() {
        if view.context.config.is_queueing && !view.workload.status.has_quota() {
            wait_in_line(view, history, status, plan);
        }
        return Prospect::Keep;
    }
    // A lost worker that answers again is given its run back instead.
    let is_returned = view.returned(state.verified_host.as_ref()).is_some();
    if !is_returned {
        nominate(view, history, status, plan);
    }
    let Some(letdown) = letdown(view, history, status, plan).filter(|_| !is_returned) else {
        return if is_stranded(view, history.backoffs, status) { Prospect::Stranded } else { Prospect::Keep };
    };
    if matches!(letdown, Letdown::Rivals) {
        return Prospect::GiveBack;
    }
    let job = &mut state.job;
    let Some(earlier) = job.letdowns.begin(&view.workload.metadata.resource_version, now, plan) else {
        return Prospect::Keep;
    };
    match letdown {
        Letdown::NoRoom(disputed) => disputed
            .iter()
            .for_each(|worker| job.letdowns.dispute(worker.clone(), view.lacks_room_on(worker), now)),
        Letdown::Rivals => {}
        // At first the copy stays, as the manager may have quota for its flavors.
        Letdown::OtherFlavors(_) if earlier == 0 => {}
        Letdown::OtherFlavors(workers) => {
            workers.iter().for_each(|worker| job.backoffs.start(worker, WorkerReason::OtherFlavor, now))
        }
    }
    Prospect::GiveBack
}

/// What the Workload's offers are about to take on each worker.
pub fn claimed_quota(view: &WorkloadView, state: &DispatchState, status: &WorkloadStatus) -> QuotaClaims {
    quota_claims(view, state.offer_history(status), status)
}

/// What the scheduler has to know of a Workload without quota, if that is to run on a worker.
pub fn reach(view: &WorkloadView, state: &DispatchState) -> Option<Reach> {
    let is_found = view.placement.as_ref().is_some_and(Placement::is_found);
    let run_on = view.host.filter(|_| is_found || view.returned(state.verified_host.as_ref()).is_some());
    view.reach(state.offer_history(&view.workload.status), run_on)
}

/// For the copies at `targets`, whose Workload the manager does not have.
pub fn collect_orphans(
    context: Context,
    fleet: &Fleet,
    targets: &[Target],
    state: &mut DispatchState,
    plan: &mut Plan,
) -> LeftoverCopies {
    let mut orphans = match std::mem::take(&mut state.phase) {
        Phase::Orphaned(orphans) if !targets.is_empty() => orphans,
        _ => Orphans { since: context.now, kept: KeptCopy::default() },
    };
    state.start_over();
    let leftovers = remove_orphans(context, fleet, targets, &state.history, &mut orphans, plan);
    state.phase = Phase::Orphaned(orphans);
    leftovers
}

impl Dispatch<'_> {
    /// Returns whether the placed copy may be running.
    fn run_phase(&mut self, phase: Phase, is_loss_unrecorded: bool) -> bool {
        let (view, is_unplaced) = (self.view, matches!(phase, Phase::Waiting(_) | Phase::Offering(_)));
        self.state.enter(phase);
        // The copy that would be removed next may be all that leads to its run's pods.
        if self.reconcile_earlier_runs() && is_unplaced {
            return false;
        }
        if is_unplaced && view.is_host_out_of_service() {
            remove(&view.copies, |copy| copy.role == CopyRole::Placed, self.view.context.now, self.plan);
        }
        self.run_trials();
        let (mut phase, mut may_run) = (std::mem::take(&mut self.state.phase), view.may_run_elsewhere());
        match &mut phase {
            Phase::Waiting(waiting) => self.wait(waiting),
            Phase::Offering(offering) => self.offer(offering, !is_loss_unrecorded),
            Phase::Running(placement, running) => self.run(placement, running),
            Phase::Stopping(placement, stopping) => self.stop(placement, stopping),
            Phase::Found(placement) => self.take_up(placement),
            Phase::Unchecked(placement) => drop(self.check_visibility(placement)),
            Phase::Replaced => {
                self.hand_over();
                may_run = false;
            }
            Phase::Done(done) => may_run = self.close(done),
            Phase::Unknown | Phase::Orphaned(_) => {}
        }
        self.state.phase = phase;
        may_run
    }

    /// Returns whether the placed copy may be running.
    fn interrupt(&mut self, interruption: Interruption) -> bool {
        self.reconcile_earlier_runs();
        match interruption {
            Interruption::OwnerUnseen => {}
            Interruption::OwnerGone => self.finish_ownerless(),
            Interruption::KindTurnedOff => self.follow_unwatched(),
            Interruption::Reporting(copies) => {
                for copy in &copies {
                    self.view.mirror(copy, &mut self.state.job.status_writes, self.plan);
                }
            }
            Interruption::Concluding(worker, role) => drop(self.awaits_result(&worker, role)),
            Interruption::Ending(job, succeeds) => self.see_out(job, succeeds),
        }
        self.view.may_run_elsewhere()
    }
}
