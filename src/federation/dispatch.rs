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

use super::garbage::remove;
use super::memory::Memory;
use super::placement::{Placement, State};
use super::view::{Held, Standing, View};
use crate::api::{CheckState, Note, Plan, Resource, WorkloadStatus, keys, quoted};
use crate::jobs::{Job, Shape};
use crate::store::Owner;

enum Phase {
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
    /// A larger slice of the same elastic job has taken over.
    Replaced,
    /// The manager holds the result, or has no job any more.
    Done,
}

/// One decision about one Workload.
pub(super) struct Step<'a> {
    pub view: &'a View<'a>,
    pub memory: &'a mut Memory,
    /// The Workload's next status.
    pub status: &'a mut WorkloadStatus,
    pub plan: &'a mut Plan,
    /// Events that go with the next status.
    pub notes: Vec<Note>,
}

pub fn dispatch(view: &View, memory: &mut Memory, status: &mut WorkloadStatus, plan: &mut Plan) -> Vec<Note> {
    (memory.has_seen_workload, memory.orphaned_at) = (true, None);
    let mut step = Step { view, memory, status, plan, notes: Vec::new() };
    let phase = step.phase();
    if !matches!(phase, Some(Phase::Offering)) {
        step.memory.offers = Default::default();
    }
    match phase {
        None => {}
        Some(Phase::Waiting) => step.wait(),
        Some(Phase::Offering) => step.offer(),
        Some(Phase::Running(placement)) => step.run(&placement),
        Some(Phase::Stopping(placement)) => step.stop(&placement),
        Some(Phase::Reporting(copies)) => copies.iter().for_each(|copy| step.mirror(copy)),
        Some(Phase::Replaced) => step.hand_over(),
        Some(Phase::Done) => step.finish(),
    }
    step.notes
}

impl View<'_> {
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

    pub(super) fn is_offering(&self, status: &WorkloadStatus) -> bool {
        let own = self.check(status).map(|check| &check.name);
        self.is_entitled(status)
            && status.cluster_name.is_none()
            && !Placement::of(status).is_some_and(|placement| placement.is_live())
            && status
                .admission_checks
                .iter()
                .all(|check| check.state == CheckState::Ready || Some(&check.name) == own)
    }
}

impl Step<'_> {
    /// `None` while it is not known whether the job exists.
    fn phase(&mut self) -> Option<Phase> {
        let (view, stored) = (self.view, &self.view.workload.status);
        let is_over = match view.owner {
            Owner::Unseen => return None,
            // Only its Workload can tell that an external job has ended.
            Owner::Job(job) if job.shape() == Shape::External && stored.is_finished() => true,
            Owner::Job(job) => job.is_finished() || job.metadata.is_deleting(),
            Owner::Gone => true,
            Owner::Nobody | Owner::Foreign(_) => false,
        };
        if is_over {
            return Some(Phase::Done);
        }
        if stored.is_replaced() {
            return Some(Phase::Replaced);
        }
        if let Some(copies) = Some(self.unreported()).filter(|copies| !copies.is_empty()) {
            return Some(Phase::Reporting(copies));
        }
        Some(match view.placement.clone().filter(Placement::is_live) {
            Some(placement) if stored.cluster_name.is_some() && view.is_entitled(stored) => {
                Phase::Running(placement)
            }
            Some(placement) => Phase::Stopping(placement),
            None if view.is_offering(stored) => Phase::Offering,
            None => Phase::Waiting,
        })
    }

    fn wait(&mut self) {
        let stored = &self.view.workload.status;
        // Between a loss and the next reservation there is still hope of taking the copy back.
        let is_requeuing = stored.has_quota()
            && self.view.workload.spec.active
            && !self.view.workload.metadata.is_deleting()
            && !stored.is_finished()
            && !stored.conditions.is_true(keys::PREEMPTED);
        if let Some((placement, _)) = self.returned().filter(|_| !is_requeuing) {
            placement.record(State::Assigned, self.status, self.view.scene.now);
        }
        self.memory.forget_absence();
        self.memory.forget_rejections();
        self.memory.dependencies = Default::default();
        self.remove_all_but(&[Standing::Placed, Standing::Aliased]);
        self.show_stopped();
        self.warn_if_bypassed();
    }

    /// mkhub's own queueing never admits a federated job without the check. Stock Kueue's can.
    fn warn_if_bypassed(&mut self) {
        let (view, stored) = (self.view, &self.view.workload.status);
        let is_bypassed = !view.scene.config.is_queueing
            && stored.is_admitted()
            && view.check(stored).is_none()
            && view.job().is_some_and(|job| job.is_federated);
        if is_bypassed && !self.memory.is_bypassed {
            let why = "Kueue admitted this job without a MultiKueue admission check, so it runs nowhere. \
                       It must request a resource from a flavor that the check covers";
            let meta = &view.workload.metadata;
            self.plan.notes.push(Note::warning(Resource::WORKLOAD, meta, "NoMultiKueueCheck", why));
        }
        self.memory.is_bypassed = is_bypassed;
    }

    fn finish(&mut self) {
        *self.memory = Memory::of_seen_workload();
        let (view, now) = (self.view, self.view.scene.now);
        let period = view.scene.config.multi_kueue.keep_finished_copies;
        let end = view.workload.status.holding(keys::FINISHED).map_or(now, |end| end.last_transition_time);
        let is_keeping = !view.copies.is_empty()
            && view.job().is_some_and(|job| !job.metadata.is_deleting())
            && period.is_some_and(|period| !self.plan.has_elapsed(end, period, now));
        // Without its Workload copy it holds no quota.
        let is_kept = |copy: &&Held| {
            is_keeping
                && matches!(copy.standing, Standing::Placed | Standing::Aliased)
                && copy.job().is_some_and(Job::is_finished)
        };
        let unwanted = view.copies.iter().filter(|copy| !is_kept(copy));
        remove(
            &Vec::from_iter(unwanted.map(|copy| Held { standing: Standing::Superseded, ..*copy })),
            |_| true,
            self.plan,
        );
    }

    /// The placement on a worker that was given up and now answers again.
    pub(super) fn returned(&self) -> Option<(Placement, Arc<str>)> {
        let placement = self.view.placement.clone().filter(|placement| placement.state == State::Lost)?;
        Some((placement, self.view.host.filter(|host| self.view.is_up(host))?.clone()))
    }

    pub(super) fn remove_all_but(&mut self, kept: &[Standing]) {
        remove(&self.view.copies, |copy| !kept.contains(&copy.standing), self.plan);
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
        check.set(state, &message, self.view.scene.now);
        self.notes.push(Note::warning(
            Resource::WORKLOAD,
            &self.view.workload.metadata,
            "MultiKueue",
            message,
        ));
    }
}
