//! Runs rounds until they decide nothing more, and turns their decisions into verdicts.

use std::cmp::Reverse;
use std::sync::Arc;

use super::fleet::FleetView;
use super::nomination::Nomination;
use super::pending_queue::{PendingId, PendingQueue, WorkerWait};
use super::preemption::Victim;
use super::reservation::{Reservation, VictimOrder, WorkloadId};
use super::round::{self, Decision, Head, HeadOutcome};
use super::{Scheduler, Verdict};
use crate::api::{ChoiceReason, Obstacle, PendingReason, Shortage, Time, WorkerChoice};
use crate::quota::{NodeId, Opening};
use crate::topology::ReportedRoom;

/// What one call of [`Scheduler::schedule`] was given.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    fleet: &'a dyn FleetView,
    now: Time,
}

impl Scheduler {
    /// Decides all that can be decided, but makes at most `max_reservations` reservations; the rest
    /// follows on the next call. It does no work when nothing has changed. A limit of zero stands for
    /// `blockAdmission`, which holds up only the Workloads that fit: the others still preempt, or learn why not.
    pub fn schedule(
        &mut self,
        now: Time,
        max_reservations: usize,
        fleet: &mut dyn FleetView,
    ) -> Vec<Verdict> {
        let is_blocked = max_reservations == 0;
        if !is_blocked {
            self.unblock();
        }
        let (mut verdicts, mut reservations_left) = (Vec::new(), max_reservations);
        self.follow_nodes(now, fleet, &mut verdicts);
        self.wake_changed_trees();
        while (reservations_left > 0 || is_blocked)
            && let Some((root, queues)) = self.planner.next_round()
        {
            let call = Call { fleet, now };
            queues.iter().for_each(|&queue| self.park_if_saturated(call, root, queue, queues.len()));
            let heads = queues.iter().filter_map(|&queue| self.head(call, root, queue)).collect();
            let decisions = round::run(self, root, heads, reservations_left);
            if decisions.iter().any(Decision::changes_anything) {
                let mut claimed = Vec::new();
                for decision in decisions {
                    if decision.claim_room(fleet, &mut claimed) {
                        self.note_trial(&decision, &mut verdicts);
                        reservations_left -= usize::from(matches!(decision.outcome, HeadOutcome::Reserve(_)));
                        self.apply(decision, now, &mut verdicts);
                    }
                }
                self.planner.call_round(root);
            } else {
                for decision in decisions {
                    decision.claim_room(fleet, &mut Vec::new());
                    self.note_trial(&decision, &mut verdicts);
                    self.settle(decision, now, &mut verdicts);
                }
            }
            self.withdraw_headless(Call { fleet, now }, root, &queues);
            if self.follow_nodes(now, fleet, &mut verdicts) {
                self.wake_changed_trees();
            }
        }
        self.tell_the_rest(is_blocked, &mut verdicts);
        verdicts
    }

    /// Only one Workload may get quota, so the tree with the most deserving head goes first.
    fn unblock(&mut self) {
        let blocked = std::mem::take(&mut self.planner.blocked).into_iter();
        let mut heads =
            Vec::from_iter(blocked.filter_map(|id| Some((self.queues.get(&id)?.pending_queue.head(), id))));
        heads.sort();
        for (_, id) in heads {
            self.planner.call_round(self.tree.root(id));
            self.planner.unexplained.insert(id);
        }
    }

    fn wake_changed_trees(&mut self) {
        let mut woken = Vec::new();
        for (id, change) in self.planner.take_changed() {
            let Some(queue) = self.queues.get_mut(&id).filter(|queue| !queue.pending_queue.is_empty()) else {
                continue;
            };
            queue.pending_queue.wake(change);
            let is_federated = queue.policy.as_ref().is_some_and(|policy| policy.mode.federated);
            woken.push((queue.pending_queue.head().filter(|_| is_federated).cloned(), id));
        }
        self.contend_in_order(woken);
    }

    /// Queues of different trees may share a worker, so the one with the most deserving head goes first.
    pub(super) fn contend_in_order(&mut self, mut queues: Vec<(Option<PendingId>, NodeId)>) {
        queues.sort_by(|(one, _), (other, _)| one.cmp(other));
        for (_, id) in queues {
            self.planner.contend(self.tree.root(id), id);
            self.planner.unexplained.insert(id);
        }
    }

    fn head<'a>(&'a self, call: Call<'a>, root: NodeId, id: NodeId) -> Option<Head<'a>> {
        self.as_head(call, root, id, self.queues.get(&id)?.pending_queue.head()?)
    }

    /// Nothing if the queue may not admit.
    pub(super) fn as_head<'a>(
        &'a self,
        Call { fleet, now }: Call<'a>,
        root: NodeId,
        id: NodeId,
        pending_id: &'a PendingId,
    ) -> Option<Head<'a>> {
        let queue = self.queues.get(&id).filter(|_| !self.tree.is_under_cycle(root))?;
        let preemptor = queue.pending_queue.preemptor(pending_id);
        Some(Head {
            root,
            queue: id,
            policy: queue.active_policy()?,
            pending_id,
            demand: queue.pending_queue.demand(pending_id)?,
            awaited: preemptor.and_then(|preemptor| preemptor.nomination.as_ref()),
            preempted_at: preemptor.map(|preemptor| preemptor.since),
            fleet,
            now,
        })
    }

    fn withdraw_headless(&mut self, call: Call, root: NodeId, queues: &[NodeId]) {
        for &id in queues {
            if self.head(call, root, id).is_none() {
                self.planner.withdraw(
                    root,
                    id,
                    self.queues.get(&id).is_some_and(|queue| !queue.pending_queue.is_empty()),
                );
            }
        }
    }

    /// A head that keeps its place is told nothing yet, since the next round may admit it.
    fn apply(&mut self, decision: Decision, now: Time, verdicts: &mut Vec<Verdict>) {
        let Decision { queue, pending_id, outcome } = decision;
        match outcome {
            HeadOutcome::Reserve(nomination) => {
                verdicts.push(self.reserve(queue, &pending_id, nomination, now))
            }
            HeadOutcome::Preempt(nomination) => self.preempt(queue, &pending_id, nomination, now, verdicts),
            HeadOutcome::Park(obstacles) => self.park(queue, &pending_id, obstacles, false, verdicts),
            HeadOutcome::Gate(obstacles) => self.park(queue, &pending_id, obstacles, true, verdicts),
            HeadOutcome::AwaitWorker { wait, stays: false } => {
                let has_no_worker = wait.has_no_worker;
                let reason = self.await_worker(queue, &pending_id, wait);
                let pending_queue = self.pending_queue(queue);
                match has_no_worker {
                    true => pending_queue.set_aside(&pending_id),
                    false => pending_queue.park(&pending_id),
                }
                pending_queue.tell_parked(&pending_id, &reason, verdicts);
            }
            HeadOutcome::Trial(_)
            | HeadOutcome::Block(_)
            | HeadOutcome::Skip(_)
            | HeadOutcome::AwaitWorker { stays: true, .. } => {}
        }
    }

    fn await_worker(&mut self, queue: NodeId, head: &PendingId, wait: WorkerWait) -> Arc<PendingReason> {
        self.planner.awaiting_workers.insert(queue);
        self.planner.unexplained.insert(queue);
        self.pending_queue(queue).await_worker(head, wait)
    }

    fn park(
        &mut self,
        queue: NodeId,
        pending_id: &PendingId,
        obstacles: Vec<Obstacle>,
        is_gated: bool,
        verdicts: &mut Vec<Verdict>,
    ) {
        // The victims that its gate keeps it from may be on a worker that comes to have room.
        self.planner.awaiting_workers.extend(is_gated.then_some(queue));
        self.planner.unexplained.insert(queue);
        let pending_queue = self.pending_queue(queue);
        let reason = pending_queue.explain(pending_id, obstacles, is_gated);
        pending_queue.park(pending_id);
        pending_queue.tell_parked(pending_id, &reason, verdicts);
    }

    /// Tells a head why it waits, after a round that changed nothing.
    fn settle(
        &mut self,
        Decision { queue, pending_id, outcome }: Decision,
        now: Time,
        verdicts: &mut Vec<Verdict>,
    ) {
        let reason = match outcome {
            HeadOutcome::Preempt(nomination) => {
                let no_fit = self.pending_queue(queue).explain(
                    &pending_id,
                    nomination.assignment.obstacles.clone(),
                    false,
                );
                self.preempt(queue, &pending_id, nomination, now, verdicts);
                PendingReason::Preempting(no_fit.shortage().cloned().unwrap_or_default()).into()
            }
            HeadOutcome::Trial(nomination) => {
                PendingReason::Preempting(Shortage::new(&nomination.assignment.obstacles)).into()
            }
            HeadOutcome::Block(obstacles) => self.pending_queue(queue).explain(&pending_id, obstacles, false),
            HeadOutcome::AwaitWorker { wait, .. } => self.await_worker(queue, &pending_id, wait),
            HeadOutcome::Skip(reason) => reason.into(),
            HeadOutcome::Reserve(_) | HeadOutcome::Park(_) | HeadOutcome::Gate(_) => return,
        };
        self.pending_queue(queue).tell_blocker(&pending_id, &reason, verdicts);
        self.planner.unexplained.insert(queue);
    }

    fn reserve(
        &mut self,
        queue: NodeId,
        pending_id: &PendingId,
        nomination: Nomination,
        now: Time,
    ) -> Verdict {
        let choice = nomination.opening().map(|opening| self.describe_choice(queue, pending_id, opening));
        let assignment = nomination.assignment;
        let admission = assignment.to_admission(self.tree.name(queue));
        let rank = &pending_id.rank;
        let order = VictimOrder {
            is_unevicted: true,
            priority: rank.priority.0,
            // As it will read once it is stored, so that a restart does not change who is preempted.
            reserved_at: Reverse(now.whole_seconds()),
            workload: rank.workload.clone(),
        };
        self.pending_queue(queue).remove(pending_id);
        self.planner.unexplained.insert(queue);
        self.places.set(&rank.workload.key, assignment.footprint, Vec::new());
        self.add_reservation(Reservation {
            order,
            queue,
            timestamp: rank.timestamp,
            charge: assignment.charge,
            is_placed: false,
            preempted_by: None,
        });
        Verdict::Reserve { key: rank.workload.key.clone(), admission, choice }
    }

    fn describe_choice(&mut self, queue: NodeId, head: &PendingId, opening: &Opening) -> WorkerChoice {
        let preemptor = self.pending_queue(queue).preemptor(head);
        let awaited = preemptor.and_then(|preemptor| preemptor.nomination.as_ref()?.opening());
        let has_made_room = awaited.is_some_and(|awaited| awaited.worker == opening.worker);
        WorkerChoice {
            worker: opening.worker.to_string(),
            reason: if has_made_room { ChoiceReason::ManagerPreemption } else { opening.reason },
            preference: opening.is_preferred.then_some(opening.tier + 1),
        }
    }

    fn preempt(
        &mut self,
        queue: NodeId,
        pending_id: &PendingId,
        nomination: Nomination,
        now: Time,
        verdicts: &mut Vec<Verdict>,
    ) {
        self.evict(&pending_id.rank.workload, &nomination.victims, verdicts);
        self.places.promise(&pending_id.rank.workload.key, nomination.assignment.footprint.clone());
        self.planner.awaiting_workers.extend(nomination.opening().map(|_| queue));
        self.planner.unexplained.insert(queue);
        self.pending_queue(queue).await_victims(pending_id, nomination, now);
    }

    pub(super) fn evict(
        &mut self,
        preemptor: &Arc<WorkloadId>,
        victims: &[Victim],
        verdicts: &mut Vec<Verdict>,
    ) {
        for victim in victims.iter().filter(|victim| victim.is_staying()) {
            let (key, reason) = (victim.key().clone(), victim.reason);
            verdicts.push(Verdict::Preempt { victim: key, preemptor: preemptor.key.clone(), reason });
            self.drop_reservation(&victim.reservation);
            let mut reservation = Reservation::clone(&victim.reservation);
            reservation.order.is_unevicted = false;
            reservation.preempted_by = Some(preemptor.clone());
            self.add_reservation(reservation);
        }
    }

    fn tell_the_rest(&mut self, is_blocked: bool, verdicts: &mut Vec<Verdict>) {
        for id in std::mem::take(&mut self.planner.unexplained) {
            if self.planner.is_due(self.tree.root(id)) {
                self.planner.unexplained.insert(id);
            } else if let Some(queue) = self.queues.get_mut(&id)
                && queue.active_policy().is_some()
                && !self.tree.is_under_cycle(id)
            {
                queue.pending_queue.tell_the_rest(is_blocked, verdicts);
                queue.pending_queue.tell_offers(verdicts);
                self.planner.blocked.extend(is_blocked.then_some(id));
            }
        }
    }

    pub(super) fn pending_queue(&mut self, queue: NodeId) -> &mut PendingQueue {
        &mut self.queues.entry(queue).or_default().pending_queue
    }
}

impl Decision {
    fn changes_anything(&self) -> bool {
        match &self.outcome {
            HeadOutcome::Reserve(_) | HeadOutcome::Park(_) | HeadOutcome::Gate(_) => true,
            HeadOutcome::Preempt(nomination) => nomination.victims.iter().any(Victim::is_staying),
            HeadOutcome::AwaitWorker { stays, .. } => !stays,
            HeadOutcome::Trial(_) | HeadOutcome::Block(_) | HeadOutcome::Skip(_) => false,
        }
    }

    /// False if an earlier head of the round, which has `claimed` the same worker, may have taken the room.
    fn claim_room(&self, fleet: &mut dyn FleetView, claimed: &mut Vec<Arc<str>>) -> bool {
        let (HeadOutcome::Reserve(nomination)
        | HeadOutcome::Preempt(nomination)
        | HeadOutcome::Trial(nomination)) = &self.outcome
        else {
            return true;
        };
        let (Some(opening), key) = (nomination.opening(), &self.pending_id.rank.workload.key) else {
            return true;
        };
        if claimed.contains(&opening.worker) {
            let room =
                fleet.room(key, self.pending_id.rank.priority.0, &opening.worker).zip(opening.share.as_ref());
            let fits = |(room, share)| ReportedRoom::of(&room, key, share).fits() && room.fits(share);
            if !(nomination.fits() && room.is_some_and(fits)) {
                return false;
            }
        } else if self.changes_anything() {
            claimed.push(opening.worker.clone());
        }
        fleet.claim(key, opening);
        true
    }
}
