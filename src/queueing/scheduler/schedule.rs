//! Runs rounds until they decide nothing more, and turns their decisions into verdicts.

use std::cmp::Reverse;

use super::assignment::Assignment;
use super::nomination::Nomination;
use super::pending_queue::{PendingId, PendingQueue};
use super::preemption::Victim;
use super::reservation::{Reservation, VictimOrder};
use super::round::{self, Decision, Head, HeadOutcome};
use super::{Scheduler, Verdict};
use crate::api::Obstacle;
use crate::api::PendingReason;
use crate::api::Time;
use crate::quota::NodeId;

impl Scheduler {
    /// Decides all that can be decided, but makes at most `max_reservations` reservations; the rest
    /// follows on the next call. It does no work when nothing has changed. A limit of zero stands for
    /// `blockAdmission`, which holds up only the Workloads that fit: the others still preempt, or learn why not.
    pub fn schedule(&mut self, now: Time, max_reservations: usize) -> Vec<Verdict> {
        let is_blocked = max_reservations == 0;
        if !is_blocked {
            self.unblock();
        }
        self.wake_changed_trees();
        let (mut verdicts, mut reservations_left) = (Vec::new(), max_reservations);
        while (reservations_left > 0 || is_blocked)
            && let Some((root, queues)) = self.planner.next_round()
        {
            queues.iter().for_each(|&queue| self.park_if_saturated(root, queue, queues.len()));
            let heads = queues.iter().filter_map(|&queue| self.head(root, queue)).collect();
            let decisions = round::run(self, root, heads, reservations_left);
            if decisions.iter().any(Decision::changes_anything) {
                for decision in decisions {
                    reservations_left -= usize::from(matches!(decision.outcome, HeadOutcome::Reserve(_)));
                    self.apply(decision, now, &mut verdicts);
                }
                self.planner.call_round(root);
            } else {
                decisions.into_iter().for_each(|decision| self.settle(decision, &mut verdicts));
            }
            self.withdraw_headless(root, &queues);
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
        for (id, change) in self.planner.take_changed() {
            let Some(queue) = self.queues.get_mut(&id).filter(|queue| !queue.pending_queue.is_empty()) else {
                continue;
            };
            queue.pending_queue.wake(change);
            self.planner.contend(self.tree.root(id), id);
            self.planner.unexplained.insert(id);
        }
    }

    fn head(&self, root: NodeId, id: NodeId) -> Option<Head<'_>> {
        self.as_head(root, id, self.queues.get(&id)?.pending_queue.head()?)
    }

    /// Nothing if the queue may not admit.
    pub(super) fn as_head<'a>(
        &'a self,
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
            has_preempted: preemptor.is_some(),
        })
    }

    fn withdraw_headless(&mut self, root: NodeId, queues: &[NodeId]) {
        for &id in queues {
            if self.head(root, id).is_none() {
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
            HeadOutcome::Reserve(assignment) => {
                verdicts.push(self.reserve(queue, &pending_id, assignment, now))
            }
            HeadOutcome::Preempt(nomination) => self.preempt(queue, &pending_id, nomination, verdicts),
            HeadOutcome::Park(obstacles) => self.park(queue, &pending_id, obstacles, false, verdicts),
            HeadOutcome::Gate(obstacles) => self.park(queue, &pending_id, obstacles, true, verdicts),
            HeadOutcome::Block(_) | HeadOutcome::Skip(_) => {}
        }
    }

    fn park(
        &mut self,
        queue: NodeId,
        pending_id: &PendingId,
        obstacles: Vec<Obstacle>,
        is_gated: bool,
        verdicts: &mut Vec<Verdict>,
    ) {
        let pending_queue = self.pending_queue(queue);
        let reason = pending_queue.explain(pending_id, obstacles, is_gated);
        pending_queue.park(pending_id);
        pending_queue.tell_parked(pending_id, &reason, verdicts);
    }

    /// Tells a head why it waits, after a round that changed nothing.
    fn settle(&mut self, Decision { queue, pending_id, outcome }: Decision, verdicts: &mut Vec<Verdict>) {
        let reason = match outcome {
            HeadOutcome::Preempt(nomination) => {
                let no_fit = self.pending_queue(queue).explain(
                    &pending_id,
                    nomination.assignment.obstacles.clone(),
                    false,
                );
                self.preempt(queue, &pending_id, nomination, verdicts);
                PendingReason::Preempting(no_fit.shortage().cloned().unwrap_or_default()).into()
            }
            HeadOutcome::Block(obstacles) => self.pending_queue(queue).explain(&pending_id, obstacles, false),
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
        assignment: Assignment,
        now: Time,
    ) -> Verdict {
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
        self.add_reservation(Reservation {
            order,
            queue,
            timestamp: rank.timestamp,
            charge: assignment.charge,
            preempted_by: None,
        });
        Verdict::Reserve { key: rank.workload.key.clone(), admission }
    }

    fn preempt(
        &mut self,
        queue: NodeId,
        pending_id: &PendingId,
        nomination: Nomination,
        verdicts: &mut Vec<Verdict>,
    ) {
        let preemptor = &pending_id.rank.workload;
        for victim in nomination.victims.iter().filter(|victim| victim.is_staying()) {
            let (key, reason) = (victim.key().clone(), victim.reason);
            verdicts.push(Verdict::Preempt { victim: key, preemptor: preemptor.key.clone(), reason });
            self.drop_reservation(&victim.reservation);
            let mut reservation = Reservation::clone(&victim.reservation);
            reservation.order.is_unevicted = false;
            reservation.preempted_by = Some(preemptor.clone());
            self.add_reservation(reservation);
        }
        self.pending_queue(queue).await_victims(pending_id, nomination);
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
            HeadOutcome::Block(_) | HeadOutcome::Skip(_) => false,
        }
    }
}
