//! Runs rounds until they decide nothing more, and turns their decisions into verdicts.

use std::cmp::Reverse;

use super::assignment::Assignment;
use super::holder::{Holder, VictimOrder};
use super::line::{Line, Ticket};
use super::nomination::Nomination;
use super::obstacle::Obstacle;
use super::preemption::Victim;
use super::round::{self, Decision, Head, Outcome};
use super::{Scheduler, Verdict};
use crate::api::Time;
use crate::api::keys::AWAITS_VICTIMS;
use crate::quota::NodeId;

impl Scheduler {
    /// Decides all that can be decided, but makes at most `max_reservations` reservations; the rest
    /// follows on the next call. It does no work when nothing has changed.
    pub fn schedule(&mut self, now: Time, max_reservations: usize) -> Vec<Verdict> {
        self.wake_changed_trees();
        let (mut verdicts, mut reservations_left) = (Vec::new(), max_reservations);
        while reservations_left > 0
            && let Some((root, queues)) = self.agenda.next_round()
        {
            queues.iter().for_each(|&queue| self.park_if_saturated(root, queue, queues.len()));
            let heads = queues.iter().filter_map(|&queue| self.head(root, queue)).collect();
            let decisions = round::run(self, root, heads, reservations_left);
            if decisions.iter().any(Decision::changes_anything) {
                for decision in decisions {
                    reservations_left -= usize::from(matches!(decision.outcome, Outcome::Reserve(_)));
                    self.apply(decision, now, &mut verdicts);
                }
                self.agenda.call_round(root);
            } else {
                decisions.into_iter().for_each(|decision| self.settle(decision, &mut verdicts));
            }
            self.withdraw_headless(root, &queues);
        }
        self.tell_the_rest(&mut verdicts);
        verdicts
    }

    fn wake_changed_trees(&mut self) {
        for (id, change) in self.agenda.take_changed() {
            let Some(queue) = self.queues.get_mut(&id).filter(|queue| !queue.line.is_empty()) else {
                continue;
            };
            queue.line.wake(change);
            self.agenda.contend(self.tree.root(id), id);
            self.agenda.unexplained.insert(id);
        }
    }

    fn head(&self, root: NodeId, id: NodeId) -> Option<Head<'_>> {
        self.as_head(root, id, self.queues.get(&id)?.line.head()?)
    }

    /// Nothing if the queue may not admit.
    pub(super) fn as_head<'a>(&'a self, root: NodeId, id: NodeId, ticket: &'a Ticket) -> Option<Head<'a>> {
        let queue = self.queues.get(&id).filter(|_| !self.tree.is_under_cycle(root))?;
        let preemptor = queue.line.preemptor(ticket);
        Some(Head {
            root,
            queue: id,
            policy: queue.active_policy()?,
            ticket,
            demand: queue.line.demand(ticket)?,
            awaited: preemptor.and_then(|preemptor| preemptor.nomination.as_ref()),
            has_preempted: preemptor.is_some(),
        })
    }

    fn withdraw_headless(&mut self, root: NodeId, queues: &[NodeId]) {
        for &id in queues {
            if self.head(root, id).is_none() {
                self.agenda.withdraw(
                    root,
                    id,
                    self.queues.get(&id).is_some_and(|queue| !queue.line.is_empty()),
                );
            }
        }
    }

    /// A head that keeps its place is told nothing yet, since the next round may admit it.
    fn apply(&mut self, decision: Decision, now: Time, verdicts: &mut Vec<Verdict>) {
        let Decision { queue, ticket, outcome } = decision;
        match outcome {
            Outcome::Reserve(assignment) => verdicts.push(self.reserve(queue, &ticket, assignment, now)),
            Outcome::Preempt(nomination) => self.preempt(queue, &ticket, nomination, verdicts),
            Outcome::Park(obstacles) => self.park(queue, &ticket, obstacles, false, verdicts),
            Outcome::Gate(obstacles) => self.park(queue, &ticket, obstacles, true, verdicts),
            Outcome::Block(_) | Outcome::Skip(_) => {}
        }
    }

    fn park(
        &mut self,
        queue: NodeId,
        ticket: &Ticket,
        obstacles: Vec<Obstacle>,
        is_gated: bool,
        verdicts: &mut Vec<Verdict>,
    ) {
        let line = self.line(queue);
        let message = line.explain(ticket, obstacles, is_gated);
        line.park(ticket);
        line.tell_parked(ticket, &message, verdicts);
    }

    /// Tells a head why it waits, after a round that changed nothing.
    fn settle(&mut self, Decision { queue, ticket, outcome }: Decision, verdicts: &mut Vec<Verdict>) {
        let message = match outcome {
            Outcome::Preempt(nomination) => {
                let shortage =
                    self.line(queue).explain(&ticket, nomination.assignment.obstacles.clone(), false);
                self.preempt(queue, &ticket, nomination, verdicts);
                format!("{shortage}. {AWAITS_VICTIMS} of other workload(s)").into()
            }
            Outcome::Block(obstacles) => self.line(queue).explain(&ticket, obstacles, false),
            Outcome::Skip(message) => message.into(),
            Outcome::Reserve(_) | Outcome::Park(_) | Outcome::Gate(_) => return,
        };
        self.line(queue).tell_blocker(&ticket, &message, verdicts);
        self.agenda.unexplained.insert(queue);
    }

    fn reserve(&mut self, queue: NodeId, ticket: &Ticket, assignment: Assignment, now: Time) -> Verdict {
        let admission = assignment.to_admission(self.tree.name(queue));
        let rank = &ticket.rank;
        let order = VictimOrder {
            staying: true,
            priority: rank.priority.0,
            // As it will read once it is stored, so that a restart does not change who is preempted.
            reserved_at: Reverse(now.whole_seconds()),
            who: rank.who.clone(),
        };
        self.line(queue).remove(ticket);
        self.add_holder(Holder {
            order,
            queue,
            timestamp: rank.timestamp,
            charge: assignment.charge,
            preempted_by: None,
        });
        Verdict::Reserve { key: rank.who.key.clone(), admission }
    }

    fn preempt(
        &mut self,
        queue: NodeId,
        ticket: &Ticket,
        nomination: Nomination,
        verdicts: &mut Vec<Verdict>,
    ) {
        let preemptor = &ticket.rank.who;
        for victim in nomination.victims.iter().filter(|victim| victim.is_staying()) {
            let (key, reason) = (victim.key().clone(), victim.reason);
            verdicts.push(Verdict::Preempt { victim: key, preemptor: preemptor.key.clone(), reason });
            self.drop_holder(&victim.holder);
            let mut holder = Holder::clone(&victim.holder);
            holder.order.staying = false;
            holder.preempted_by = Some(preemptor.clone());
            self.add_holder(holder);
        }
        self.line(queue).await_victims(ticket, nomination);
    }

    fn tell_the_rest(&mut self, verdicts: &mut Vec<Verdict>) {
        for id in std::mem::take(&mut self.agenda.unexplained) {
            if self.agenda.is_due(self.tree.root(id)) {
                self.agenda.unexplained.insert(id);
            } else if let Some(queue) = self.queues.get_mut(&id)
                && queue.active_policy().is_some()
                && !self.tree.is_under_cycle(id)
            {
                queue.line.tell_the_rest(verdicts);
            }
        }
    }

    pub(super) fn line(&mut self, queue: NodeId) -> &mut Line {
        &mut self.queues.entry(queue).or_default().line
    }
}

impl Decision {
    fn changes_anything(&self) -> bool {
        match &self.outcome {
            Outcome::Reserve(_) | Outcome::Park(_) | Outcome::Gate(_) => true,
            Outcome::Preempt(nomination) => nomination.victims.iter().any(Victim::is_staying),
            Outcome::Block(_) | Outcome::Skip(_) => false,
        }
    }
}
