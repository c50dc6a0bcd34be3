//! Every state of a dispatched job, and what is done in each.
//!
//! ```text
//! Waiting ──► Offering ──► Running ──► Reporting ──► Done
//!    ▲          ▲  │          │            ▲
//!    │          │  └─(taken   ▼            │ (a result counts until
//!    └──────────┴──── back) Stopping ──────┘  a newer winner is stored)
//! ```
//!
//! The phase follows from the stored Workload alone, so nothing happens on a worker before the
//! manager holds the reason for it, and a hub may be killed between any two writes.

use std::sync::Arc;
use std::time::Duration;

use super::garbage::remove;
use super::held::RemoteCopy;
use super::kin::runs_on;
use super::memory::DispatchState;
use super::placement::{Placement, PlacementState};
use super::view::{CopyRole, WorkloadView};
use super::{given_up, identity, unaccounted};
use crate::api::{CheckState, Event, Plan, Resource, Time, UnaccountedCopy, WorkloadStatus, keys, quoted};
use crate::jobs::Job;
use crate::store::Owner;

/// How long the watch of a deleted job may be behind that of its Workload.
const WATCH_LAG: Duration = Duration::from_secs(10);

enum Phase<'a> {
    /// No quota yet, or another check is not ready.
    Waiting,
    /// Workload copies are on the nominated workers, and none has won.
    Offering,
    /// A winner is stored, and the job is created there and followed.
    Running(Placement),
    /// Evicted, while the old copy may still have pods.
    Stopping(Placement),
    /// The copy, or some Pods of a group, have a result that the manager does not hold yet.
    Reporting(Vec<Job>),
    /// Only a Workload copy of this standing, on this worker, has the result.
    Concluding(Arc<str>, CopyRole),
    /// Whether it succeeds is decided, and its last pods are ending.
    Ending(&'a Job, bool),
    /// It runs without the manager's quota, which a restore has undone.
    Found(Placement),
    /// A new slice has its worker, but not yet its check.
    Unchecked(Placement),
    /// A larger slice of the same elastic job has taken over.
    Replaced,
    /// It may be running, and its kind has been turned off.
    Unwatched,
    /// The job has vanished, which the Workload has yet to confirm.
    Ownerless,
    /// The manager holds the result, or has no job any more.
    Done,
}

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
    pub leftovers: LeftoverCopies,
}

/// The copies that stay although no job is placed there, each with its worker.
#[derive(Default, PartialEq)]
pub struct LeftoverCopies {
    /// With the time at which the job ended.
    pub kept: Vec<(Arc<str>, Time)>,
    pub unaccounted: Vec<(Arc<str>, UnaccountedCopy)>,
}

/// One decision about one Workload.
pub(super) struct Dispatch<'a> {
    pub view: &'a WorkloadView<'a>,
    pub memory: &'a mut DispatchState,
    /// The Workload's next status.
    pub status: &'a mut WorkloadStatus,
    pub plan: &'a mut Plan,
    pub events: Vec<Event>,
    pub leftovers: LeftoverCopies,
    /// The run is being followed on its worker.
    pub is_followed: bool,
    /// A direct read has just shown that its pods are not ready.
    pub is_unready: bool,
    /// The job is over, and its copy cannot be told.
    pub is_out_of_reach: bool,
}

pub fn dispatch(
    view: &WorkloadView,
    memory: &mut DispatchState,
    status: &mut WorkloadStatus,
    plan: &mut Plan,
) -> DispatchOutcome {
    let meta = &view.workload.metadata;
    (memory.has_seen_workload, memory.orphaned_at) = (true, None);
    memory.deleted_uid = meta.is_deleting().then(|| meta.uid.clone());
    identity::forget_if_outdated(status);
    let leftovers = LeftoverCopies { unaccounted: unaccounted::listing(&view.copies), kept: Vec::new() };
    let (is_followed, is_unready, is_out_of_reach) = (false, false, false);
    let events = Vec::new();
    let mut step =
        Dispatch { view, memory, status, plan, events, leftovers, is_followed, is_unready, is_out_of_reach };
    let is_loss_unrecorded = step.record_loss();
    let may_run = step.advance(is_loss_unrecorded);
    if !step.is_followed {
        step.memory.forget_readiness();
    }
    step.reconcile_given_up();
    let needs_record = may_run
        || is_loss_unrecorded
        || step.may_run_where_given_up()
        || view.may_have_earlier_pods(step.status);
    if needs_record && meta.is_deleting() && view.is_over() && (step.is_out_of_reach || !may_run) {
        step.finish_ownerless();
    }
    DispatchOutcome {
        needs_record,
        is_end_in_doubt: view.may_run_elsewhere() && !step.is_followed,
        is_readiness_in_doubt: view.may_run_elsewhere() && !step.is_unready,
        events: step.events,
        leftovers: step.leftovers,
    }
}

impl WorkloadView<'_> {
    /// Whether `status` lets the job run, here or anywhere.
    fn is_entitled(&self, status: &WorkloadStatus) -> bool {
        status.has_quota()
            && !status.is_evicted()
            && !status.is_finished()
            && !status.conditions.is_true(keys::DEACTIVATION_TARGET)
            && self.workload.spec.active
            && !self.workload.metadata.is_deleting()
            && self
                .check(status)
                .is_some_and(|check| matches!(check.state, CheckState::Pending | CheckState::Ready))
    }

    /// Stock Kueue can give a new slice quota, and the old slice's worker, before it adds the check.
    fn is_slice_without_check(&self) -> bool {
        let (workload, stored) = (self.workload, &self.workload.status);
        workload.metadata.annotation(keys::REPLACEMENT_FOR).is_some()
            && runs_on(workload).is_some()
            && !stored.is_admitted()
            && self.check(stored).is_none()
    }

    pub(super) fn is_offering(&self, status: &WorkloadStatus) -> bool {
        self.awaits_winner(status) && !Placement::of(status).is_some_and(|placement| placement.is_live())
    }

    pub(super) fn awaits_winner(&self, status: &WorkloadStatus) -> bool {
        let own = self.check(status).map(|check| &check.name);
        self.is_entitled(status)
            && status.cluster_name.is_none()
            && status
                .admission_checks
                .iter()
                .all(|check| check.state == CheckState::Ready || Some(&check.name) == own)
    }

    /// The placement on a worker that was given up and now answers again.
    pub(super) fn returned(&self, memory: &DispatchState) -> Option<(Placement, Arc<str>)> {
        let placement = self.placement.clone().filter(Placement::is_lost)?;
        let host = self.host.filter(|host| self.is_up(host) && !self.is_host_out_of_service())?;
        self.is_same_cluster(memory).then(|| (placement, host.clone()))
    }
}

impl<'a> Dispatch<'a> {
    /// Returns whether the placed copy may be running.
    fn advance(&mut self, is_loss_unrecorded: bool) -> bool {
        let view = self.view;
        let phase = self.phase();
        if !matches!(phase, Some(Phase::Offering)) {
            self.memory.offers = Default::default();
        }
        self.memory.is_closed &= matches!(phase, Some(Phase::Done));
        // The copy that would be removed next may be all that leads to its run's pods.
        if self.reconcile_earlier_runs() && matches!(phase, Some(Phase::Waiting | Phase::Offering)) {
            return false;
        }
        if matches!(phase, Some(Phase::Waiting | Phase::Offering)) && view.is_host_out_of_service() {
            remove(&view.copies, |copy| copy.role == CopyRole::Placed, self.plan);
        }
        match phase {
            None => {}
            Some(Phase::Waiting) => self.wait(),
            Some(Phase::Offering) => self.offer(!is_loss_unrecorded),
            Some(Phase::Running(placement)) => self.run(&placement),
            Some(Phase::Stopping(placement)) => self.stop(&placement),
            Some(Phase::Reporting(copies)) => copies.iter().for_each(|copy| self.mirror(copy)),
            Some(Phase::Concluding(worker, role)) => drop(self.awaits_result(&worker, role)),
            Some(Phase::Ending(job, succeeded)) => self.see_out(job, succeeded),
            Some(Phase::Found(placement)) => self.take_up(&placement),
            Some(Phase::Unchecked(placement)) => drop(self.contact(&placement)),
            Some(Phase::Unwatched) => self.follow_unwatched(),
            Some(Phase::Ownerless) => self.finish_ownerless(),
            Some(Phase::Replaced) => {
                self.hand_over();
                return false;
            }
            Some(Phase::Done) => return self.close(),
        }
        view.may_run_elsewhere()
    }

    /// `None` while it is not known whether the job exists.
    fn phase(&mut self) -> Option<Phase<'a>> {
        let (view, stored) = (self.view, &self.view.workload.status);
        match view.owner {
            _ if view.is_over() => return Some(Phase::Done),
            Owner::Unseen => return None,
            Owner::Gone => {
                return (view.placement.is_some() || !view.copies.is_empty()).then_some(Phase::Ownerless);
            }
            _ if stored.is_replaced() => return Some(Phase::Replaced),
            Owner::Foreign(_) if view.may_run_elsewhere() => return Some(Phase::Unwatched),
            _ => {}
        }
        if let Some(copies) = Some(self.unreported()).filter(|copies| !copies.is_empty()) {
            return Some(Phase::Reporting(copies));
        }
        if let Some((job, verdict)) = view.job().and_then(|job| Some((job, job.progress.decided_outcome?))) {
            return Some(Phase::Ending(job, verdict));
        }
        if let Some(copy) = self.late_result_holder() {
            return Some(Phase::Concluding(copy.worker.clone(), copy.role));
        }
        Some(match view.placement.clone().filter(Placement::is_live).or_else(|| view.found()) {
            Some(placement) if placement.is_found() => Phase::Found(placement),
            Some(placement) if stored.cluster_name.is_some() && view.is_entitled(stored) => {
                Phase::Running(placement)
            }
            Some(placement) if view.is_slice_without_check() => Phase::Unchecked(placement),
            Some(placement) => Phase::Stopping(placement),
            None if view.is_offering(stored) => Phase::Offering,
            None => Phase::Waiting,
        })
    }

    /// A job that still exists needs the name for its next Workload, and has chosen to fail over.
    fn may_run_where_given_up(&mut self) -> bool {
        let (view, deleted_at) = (self.view, self.view.workload.metadata.deletion_timestamp);
        given_up::workers(self.status).next().is_some()
            && (view.is_over()
                || !deleted_at.is_some_and(|at| self.plan.has_elapsed(at, WATCH_LAG, view.context.now)))
    }

    fn wait(&mut self) {
        let stored = &self.view.workload.status;
        // Between a loss and the next reservation there is still hope of taking the copy back.
        let is_requeuing = stored.has_quota()
            && self.view.workload.spec.active
            && !self.view.workload.metadata.is_deleting()
            && !stored.is_finished()
            && !stored.conditions.is_true(keys::PREEMPTED);
        match self.view.returned(self.memory) {
            Some((placement, _)) if !is_requeuing => {
                placement.record(PlacementState::Assigned, self.status, self.view.context.now)
            }
            Some(_) => {}
            None => self.memory.forget_placement(),
        }
        self.memory.forget_absence();
        self.memory.forget_rejections();
        self.memory.dependencies = Default::default();
        // A Workload without a job has no use for the name of a finished one, whose logs may be wanted.
        let (copies, has_no_job) = (&self.view.copies, matches!(self.view.owner, Owner::Nobody));
        let stays = |copy: &RemoteCopy| {
            matches!(copy.role, CopyRole::Placed | CopyRole::Aliased)
                || (has_no_job && copy.is_job() && copy.is_finished(copies))
        };
        remove(copies, |copy| !stays(copy), self.plan);
        self.show_stopped();
        self.warn_if_bypassed();
    }

    /// mkhub's own queueing never admits a federated job without the check. Stock Kueue's can.
    fn warn_if_bypassed(&mut self) {
        let (view, stored) = (self.view, &self.view.workload.status);
        let is_bypassed = !view.context.config.is_queueing
            && stored.is_admitted()
            && view.check(stored).is_none()
            && view.job().is_some_and(|job| job.is_federated);
        if is_bypassed && !self.memory.is_bypassed {
            let why = "Kueue admitted this job without a MultiKueue admission check, so it runs nowhere. \
                       It must request a resource from a flavor that the check covers";
            let meta = &view.workload.metadata;
            self.plan.events.push(Event::warning(Resource::WORKLOAD, meta, "NoMultiKueueCheck", why));
        }
        self.memory.is_bypassed = is_bypassed;
    }

    pub(super) fn remove_all_but(&mut self, kept: &[CopyRole]) {
        remove(&self.view.copies, |copy| !kept.contains(&copy.role), self.plan);
    }

    /// Says what a Pending check waits for.
    pub(super) fn explain(&mut self, message: String) {
        self.view.explain(self.status, message);
    }

    /// Turns the check to Retry or Rejected, which the queueing side answers with an eviction.
    pub(super) fn fail_check(&mut self, state: CheckState, why: &str) {
        let Some(check) = self.view.check_mut(self.status) else { return };
        let joint = if why.ends_with('.') { " " } else { ", " };
        let message = format!("{}{joint}Previously: \"{:?}\"", quoted(why), check.state);
        check.set(state, &message, self.view.context.now);
        self.events.push(Event::warning(
            Resource::WORKLOAD,
            &self.view.workload.metadata,
            "MultiKueue",
            message,
        ));
    }
}
