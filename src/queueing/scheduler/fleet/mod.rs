//! On a manager, flavors, worker and victims are one decision. [`choice`] makes it, from what a
//! [`FleetView`] says of the workers.

pub(super) mod choice;

use super::nomination::Nomination;
use super::planner::RequeueCause;
use super::preemption::Victim;
use super::reservation::Reservation;
use super::round::{Decision, Head, HeadOutcome};
use super::workloads::WorkloadLocation;
use super::{Scheduler, Verdict};
use crate::api::{Key, PreemptionReason};
use crate::quota::{Applicant, Bound, Opening, PlaceInLine, WorkerRoom};

/// Where jobs can run. It is asked only about Workloads whose demand has a reach.
pub trait FleetView {
    /// Every way in which an eligible worker could run the Workload, in the order of the workers' list. If
    /// `is_one_enough`, it may end at one that no other could better.
    fn openings(&self, applicant: &Applicant, is_one_enough: bool) -> Vec<Opening>;

    /// Without what the Workload itself holds or has claimed there.
    fn room(&self, workload: &Key, priority: i32, worker: &str) -> Option<WorkerRoom<'_>>;

    /// The Workloads whose room on a worker is free already, and whose quota here is about to be. In order.
    fn ended(&self) -> Vec<&Key>;

    /// Whether the worker has just shown that it would take the Workload's job, given room.
    fn has_passed_trial(&self, workload: &Key, worker: &str) -> bool;

    /// Keeps the room from all Workloads that are decided about later.
    fn claim(&mut self, workload: &Key, opening: &Opening);
}

/// The view of a cluster that is no manager.
#[cfg(test)]
pub struct NoWorkers;

#[cfg(test)]
impl FleetView for NoWorkers {
    fn openings(&self, _: &Applicant, _: bool) -> Vec<Opening> {
        Vec::new()
    }

    fn room(&self, _: &Key, _: i32, _: &str) -> Option<WorkerRoom<'_>> {
        None
    }

    fn ended(&self) -> Vec<&Key> {
        Vec::new()
    }

    fn has_passed_trial(&self, _: &Key, _: &str) -> bool {
        false
    }

    fn claim(&mut self, _: &Key, _: &Opening) {}
}

impl<'a> Head<'a> {
    pub fn room_on(&self, worker: &str) -> Option<WorkerRoom<'a>> {
        let rank = &self.pending_id.rank;
        self.fleet.room(&rank.workload.key, rank.priority.0, worker)
    }

    /// Whether the chosen worker has yet to show that evicting for this Workload would be of use.
    pub(super) fn needs_trial(&self, nomination: &Nomination) -> bool {
        // A worker that has part of the job has taken it already.
        let is_new = self.demand.reach.as_ref().is_some_and(|reach| reach.bound == Bound::No);
        let is_untried =
            |it: &Opening| !self.fleet.has_passed_trial(&self.pending_id.rank.workload.key, &it.worker);
        is_new
            && nomination.victims.iter().any(Victim::is_staying)
            && nomination.opening().is_some_and(is_untried)
    }
}

impl Scheduler {
    /// Those of [`FleetView::ended`] in the head's tree, as victims that need no eviction.
    fn ended_for(&self, head: &Head) -> Vec<Victim> {
        let as_victim = |key| {
            let WorkloadLocation::Holding(held) = self.locations.get(key)? else { return None };
            (self.tree.root(held.queue) == head.root).then(|| {
                let mut reservation = Reservation::clone(held);
                reservation.order.is_unevicted = false;
                Victim { reservation: reservation.into(), reason: PreemptionReason::InClusterQueue }
            })
        };
        head.fleet.ended().into_iter().filter_map(as_victim).collect()
    }

    /// Only a queue's head can await a trial, so each decision replaces the last one's.
    pub(super) fn note_trial(&mut self, decision: &Decision, verdicts: &mut Vec<Verdict>) {
        let opening = match &decision.outcome {
            HeadOutcome::Trial(nomination) => nomination.opening(),
            _ => None,
        };
        self.planner.awaiting_workers.extend(opening.map(|_| decision.queue));
        if self.pending_queue(decision.queue).await_trial(&decision.pending_id, opening) {
            verdicts.push(Verdict::Offer { key: decision.pending_id.rank.workload.key.clone() });
        }
    }

    pub fn place_in_line(&self, key: &Key) -> Option<PlaceInLine<'_>> {
        let WorkloadLocation::Waiting(queue, pending_id) = self.locations.get(key)? else { return None };
        let pending_queue = &self.queues.get(queue)?.pending_queue;
        let awaited = pending_queue.preemptor(pending_id).and_then(|it| it.nomination.as_ref());
        let trial = pending_queue.trial_of(pending_id);
        Some(PlaceInLine {
            demand: pending_queue.demand(pending_id)?,
            offers: pending_queue.window.offers_of(key),
            kept: trial.or_else(|| awaited?.opening()),
            trial: trial.map(|opening| &opening.worker),
        })
    }

    /// Whether others wait in the queue in which this Workload holds quota.
    pub fn has_rivals(&self, key: &Key) -> bool {
        let Some(WorkloadLocation::Holding(reservation)) = self.locations.get(key) else { return false };
        self.queues.get(&reservation.queue).is_some_and(|queue| !queue.pending_queue.is_empty())
    }

    /// Lets a Workload that awaits its victims, or its trial, look at the other workers again.
    pub fn retry_preemptor(&mut self, key: &Key) {
        if self.place_in_line(key).is_some_and(|line| line.kept.is_some())
            && let Some(WorkloadLocation::Waiting(queue, _)) = self.locations.get(key)
        {
            self.planner.contend(self.tree.root(*queue), *queue);
        }
    }

    /// Retries the Workloads that wait for a worker, in the ClusterQueues that a change `concerns`.
    pub fn note_workers(&mut self, concerns: impl Fn(&str) -> bool) {
        let concerned = self.planner.awaiting_workers.extract_if(.., |id| concerns(self.tree.name(*id)));
        let mut woken = Vec::new();
        for id in concerned {
            if let Some(queue) = self.queues.get_mut(&id).filter(|queue| !queue.pending_queue.is_empty()) {
                queue.pending_queue.wake(RequeueCause::Freed);
                woken.push((queue.pending_queue.head().cloned(), id));
            }
        }
        self.contend_in_order(woken);
    }
}
