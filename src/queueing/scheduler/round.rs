//! One round in one tree: every contending queue's head is nominated, then they are served in turn.
//! It only reads; the decisions are applied afterwards.

use std::collections::HashSet;
use std::sync::Arc;

use super::Scheduler;
use super::assignment::{Assigner, Assignment};
use super::fleet::FleetView;
use super::nomination::{Nomination, WorkerOutcome, attempt, nominate};
use super::order::HeadOrder;
use super::pending_queue::{PendingId, WorkerWait};
use super::policy::QueuePolicy;
use super::preemption::Victim;
use crate::api::Obstacle;
use crate::api::{Key, PendingReason, ReclaimWithinCohortPolicy, Time};
use crate::quota::{Amount, Charge, Demand, NodeId, TreeView};
use crate::topology::Footprint;

/// The Workload whose turn it is in one queue.
pub struct Head<'a> {
    pub root: NodeId,
    pub queue: NodeId,
    pub policy: &'a QueuePolicy,
    pub pending_id: &'a PendingId,
    pub demand: &'a Demand,
    /// The preemption that it is already waiting for.
    pub awaited: Option<&'a Nomination>,
    /// When it first evicted others. It is then served first, as their quota was freed for it.
    pub preempted_at: Option<Time>,
    pub fleet: &'a dyn FleetView,
    pub now: Time,
}

impl Head<'_> {
    pub fn key(&self) -> &Key {
        &self.pending_id.rank.workload.key
    }
}

pub struct NominatedHead<'a> {
    pub head: Head<'a>,
    pub nomination: Nomination,
}

pub struct Decision {
    pub queue: NodeId,
    pub pending_id: PendingId,
    pub outcome: HeadOutcome,
}

pub enum HeadOutcome {
    Reserve(Nomination),
    /// Fits once the victims have gone. Some or all may be leaving already.
    Preempt(Nomination),
    /// As `Preempt`, but nobody is evicted until the chosen worker has shown that it would take the job.
    Trial(Nomination),
    /// Cannot get in until quota is freed or the configuration changes.
    Park(Vec<Obstacle>),
    /// As `Park`, but it has victims, and only its closed preemption gates keep it from evicting them.
    Gate(Vec<Obstacle>),
    /// As `Park`, for a StrictFIFO head that has to stay in the rounds: it holds quota back, or
    /// another queue's next admission may give it a victim.
    Block(Vec<Obstacle>),
    /// As `Park`, or as `Block` if it `stays`, until a worker has room.
    AwaitWorker {
        wait: WorkerWait,
        stays: bool,
    },
    /// An earlier head took or held back what this one counted on, or admission is blocked.
    Skip(PendingReason),
}

struct Round<'a> {
    scheduler: &'a Scheduler,
    /// The tree with this round's reservations. Victims still hold their quota here, so checking
    /// against it is what keeps every limit true at every moment.
    actual: TreeView<'a>,
    /// The same once victims have left, preemptors are in, and held-back quota is taken.
    promised: TreeView<'a>,
    victims: HashSet<Key>,
    /// The room on nodes that this round has given, promised or held back.
    taken: Vec<Arc<Footprint>>,
    reservations_left: usize,
    is_blocked: bool,
    decisions: Vec<Decision>,
}

/// Stops early after `max_reservations`; the heads that were not served get no decision. If none are allowed,
/// every head is served, and those that fit are skipped.
pub fn run<'a>(
    scheduler: &'a Scheduler,
    root: NodeId,
    heads: Vec<Head<'a>>,
    max_reservations: usize,
) -> Vec<Decision> {
    let mut round = Round {
        scheduler,
        actual: scheduler.tree.view(),
        promised: scheduler.tree.view(),
        victims: HashSet::new(),
        taken: Vec::new(),
        reservations_left: max_reservations.max(1),
        is_blocked: max_reservations == 0,
        decisions: Vec::with_capacity(heads.len()),
    };
    let entries =
        heads.into_iter().map(|head| NominatedHead { nomination: nominate(scheduler, &head), head });
    let mut order = HeadOrder::new(scheduler, root, entries.collect());
    let mut held_back = Vec::new();
    while round.reservations_left > 0
        && let Some(NominatedHead { head, nomination }) = order.pop()
    {
        if round.is_held_back(&head, &nomination) {
            order.served(head.queue, &Charge::default());
            held_back.push(head);
        } else {
            order.served(head.queue, &round.serve(&head, nomination));
        }
    }
    for head in held_back {
        if round.reservations_left > 0 {
            round.serve_from_leftovers(&head);
        }
    }
    round.decisions
}

impl Round<'_> {
    fn is_held_back(&self, head: &Head, nomination: &Nomination) -> bool {
        let charge = &nomination.assignment.charge;
        nomination.fits() && !self.promised.fits(head.queue, charge) && self.actual.fits(head.queue, charge)
    }

    /// Returns the quota that the head took or held back.
    fn serve(&mut self, head: &Head, nomination: Nomination) -> Charge {
        if nomination.fits() {
            self.reserve(head, nomination)
        } else if let WorkerOutcome::Awaited(wait) = nomination.worker {
            self.await_worker(head, &nomination.assignment, wait)
        } else if nomination.victims.is_empty() {
            self.refuse(head, nomination.assignment)
        } else if head.demand.is_gated && nomination.victims.iter().any(Victim::is_staying) {
            self.decide(head, HeadOutcome::Gate(nomination.assignment.obstacles));
            Charge::default()
        } else {
            self.preempt(head, nomination)
        }
    }

    /// Quota can be held back for any length of time, so a head that wanted it looks at its other flavors.
    fn serve_from_leftovers(&mut self, head: &Head) {
        let assigner = Assigner {
            scheduler: self.scheduler,
            head,
            view: &self.promised,
            may_preempt: false,
            flavors: None,
            passed_over: &[],
        };
        let nomination = attempt(&assigner, &|pod_set| pod_set.count);
        self.reserve(head, nomination);
    }

    fn reserve(&mut self, head: &Head, mut nomination: Nomination) -> Charge {
        if self.is_blocked {
            return self.skip(head, PendingReason::OthersStarting);
        }
        let charge = nomination.assignment.charge.clone();
        if !(nomination.fits()
            && self.actual.fits(head.queue, &charge)
            && self.promised.fits(head.queue, &charge)
            && self.scheduler.places.place_around(head.key(), &mut nomination.assignment, &self.taken))
        {
            return self.skip(head, PendingReason::NoLongerFits);
        }
        self.actual.charge(head.queue, &charge);
        self.promised.charge(head.queue, &charge);
        self.taken.extend(nomination.assignment.footprint.clone());
        self.reservations_left -= 1;
        self.decide(head, HeadOutcome::Reserve(nomination));
        charge
    }

    fn preempt(&mut self, head: &Head, nomination: Nomination) -> Charge {
        let Nomination { assignment, victims, .. } = &nomination;
        if victims.iter().any(|victim| self.victims.contains(victim.key())) {
            return self.skip(head, PendingReason::OverlappingVictims);
        }
        let places = &self.scheduler.places;
        if !self.taken.is_empty() && !places.still_fits(head.key(), assignment, victims, &self.taken) {
            return self.skip(head, PendingReason::NoLongerFits);
        }
        let reservations = || victims.iter().map(|victim| &victim.reservation);
        reservations().for_each(|reservation| self.promised.release(reservation.queue, &reservation.charge));
        if !self.promised.fits(head.queue, &assignment.charge) {
            reservations()
                .for_each(|reservation| self.promised.charge(reservation.queue, &reservation.charge));
            return self.skip(head, PendingReason::NoLongerFits);
        }
        self.promised.charge(head.queue, &assignment.charge);
        self.taken.extend(assignment.footprint.clone().filter(|it| !places.is_promised(head.key(), it)));
        self.victims.extend(victims.iter().map(|victim| victim.key().clone()));
        let charge = assignment.charge.clone();
        let outcome = if head.needs_trial(&nomination) { HeadOutcome::Trial } else { HeadOutcome::Preempt };
        self.decide(head, outcome(nomination));
        charge
    }

    /// Only under StrictFIFO does the head keep its place, and with it the quota that it is entitled to.
    fn await_worker(&mut self, head: &Head, assignment: &Assignment, wait: WorkerWait) -> Charge {
        let is_first = head.policy.strict && !wait.has_no_worker;
        let hold = if is_first { self.hold(head, assignment) } else { Charge::default() };
        self.promised.charge(head.queue, &hold);
        self.decide(head, HeadOutcome::AwaitWorker { wait, stays: !hold.is_zero() });
        hold
    }

    fn refuse(&mut self, head: &Head, assignment: Assignment) -> Charge {
        let hold = self.hold(head, &assignment);
        self.promised.charge(head.queue, &hold);
        self.taken.extend(assignment.footprint.clone().filter(|_| !hold.is_zero()));
        let stays = head.policy.strict && assignment.complete && (!hold.is_zero() || head.policy.reclaims());
        let obstacles = assignment.obstacles;
        self.decide(head, if stays { HeadOutcome::Block(obstacles) } else { HeadOutcome::Park(obstacles) });
        hold
    }

    /// A head that is entitled to quota but finds no victims keeps later heads from borrowing what
    /// is still free of it, unless it could take that back from anyone.
    fn hold(&self, head: &Head, assignment: &Assignment) -> Charge {
        if !assignment.complete
            || head.policy.preemption.reclaim_within_cohort == ReclaimWithinCohortPolicy::Any
        {
            return Charge::default();
        }
        let held = |(flavor_resource, amount): (_, Amount)| {
            let node_quota = self.actual.node_quota(head.queue, flavor_resource);
            let bound =
                if assignment.borrowing_height == 0 { Some(node_quota.total()) } else { node_quota.cap() };
            (flavor_resource, bound.map_or(amount, |bound| amount.min(bound - node_quota.used)))
        };
        assignment.charge.iter().map(held).collect()
    }

    fn skip(&mut self, head: &Head, reason: PendingReason) -> Charge {
        self.decide(head, HeadOutcome::Skip(reason));
        Charge::default()
    }

    fn decide(&mut self, head: &Head, outcome: HeadOutcome) {
        self.decisions.push(Decision { queue: head.queue, pending_id: head.pending_id.clone(), outcome });
    }
}
