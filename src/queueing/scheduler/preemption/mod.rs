//! Finds the Workloads to evict so that a queue's head fits. Only the head's own queue sets the policy.
//! `VictimOrder` in `../reservation.rs` says which of a queue's Workloads goes first.

mod by_place;
mod classic;
mod fair;

use std::sync::Arc;

use self::by_place::Choice;
pub use self::by_place::find_victims_by_place;
use super::Scheduler;
use super::reservation::Reservation;
use super::round::Head;

use crate::api::PreemptionReason;
use crate::api::{Key, ReclaimWithinCohortPolicy, WithinClusterQueuePolicy};
use crate::quota::{Charge, CopyUsage, FlavorResource, NodeId, NodeKind, TreeView, WorkerRoom};
use crate::topology::ReportedRoom;

#[derive(Clone)]
pub struct Victim {
    pub reservation: Arc<Reservation>,
    pub reason: PreemptionReason,
}

impl Victim {
    /// Whether choosing it takes a new eviction.
    pub fn is_staying(&self) -> bool {
        self.reservation.order.is_unevicted
    }

    pub fn key(&self) -> &Key {
        &self.reservation.order.workload.key
    }
}

pub fn without<'a>(mut view: TreeView<'a>, victims: &[Victim]) -> TreeView<'a> {
    victims.iter().for_each(|victim| view.release(victim.reservation.queue, &victim.reservation.charge));
    view
}

/// What the victims on a manager have to do for the worker that the head is to run on.
pub struct Scope<'a> {
    pub room: WorkerRoom<'a>,
    /// What has to fit there once they have gone.
    pub needed: Option<&'a CopyUsage>,
    /// None of them may run on another worker.
    pub is_confined: bool,
    /// Their runs are over, so their quota counts as free whatever the policy says. In the order of their keys.
    pub ended: &'a [Victim],
}

/// Empty if the policy allows no set that makes `charge` fit. No member is redundant, but a
/// smaller set may exist.
pub fn find_victims(
    scheduler: &Scheduler,
    head: &Head,
    charge: &Charge,
    contested: &[FlavorResource],
) -> Vec<Victim> {
    find_victims_within(scheduler, head, charge, contested, None)
}

pub fn find_victims_within(
    scheduler: &Scheduler,
    head: &Head,
    charge: &Charge,
    contested: &[FlavorResource],
    scope: Option<&Scope>,
) -> Vec<Victim> {
    Search { scheduler, head, charge, contested, scope, choice: None }.run()
}

/// Whether there is anyone whom the head could preempt, whatever it asked for.
pub fn has_candidates(scheduler: &Scheduler, head: &Head) -> bool {
    let flavors = head.policy.groups.iter().flat_map(|group| &group.flavors);
    let contested: Vec<FlavorResource> =
        flavors.flat_map(|flavor| flavor.flavor_resources.iter().copied()).collect();
    let search = Search {
        scheduler,
        head,
        charge: &Charge::default(),
        contested: &contested,
        scope: None,
        choice: None,
    };
    let view = scheduler.tree.view();
    let others = search.borrowers(&view, |cohort| view.borrows(cohort)).into_iter().map(|(queue, _)| queue);
    others.chain([head.queue]).any(|queue| search.candidates(queue).next().is_some())
}

struct Search<'a> {
    scheduler: &'a Scheduler,
    head: &'a Head<'a>,
    charge: &'a Charge,
    /// The flavors' resources in which `charge` does not fit as things are.
    contested: &'a [FlavorResource],
    scope: Option<&'a Scope<'a>>,
    choice: Option<&'a Choice<'a>>,
}

impl Search<'_> {
    fn run(&self) -> Vec<Victim> {
        let policy = self.head.policy;
        if !policy.reclaims() && policy.preemption.within_cluster_queue == WithinClusterQueuePolicy::Never {
            return Vec::new();
        }
        let victims = match &self.scheduler.fair_sharing {
            Some(sharing) => {
                fair::find(self, &sharing.strategies).or_else(|| classic::find_within_nominal(self))
            }
            None => classic::find(self),
        };
        victims.unwrap_or_default()
    }

    /// The queue's Workloads that the policy lets the head preempt and that hold something
    /// contested, in `VictimOrder`. It is lazy, since most searches need only the first few.
    fn candidates(&self, queue: NodeId) -> impl Iterator<Item = &Arc<Reservation>> {
        self.preemptible(queue).filter(|reservation| {
            let verdict = self.choice.and_then(|choice| choice.verdict(&reservation.order.workload.key));
            verdict.unwrap_or_else(|| self.holds_contested(reservation))
        })
    }

    fn holds_contested(&self, reservation: &Reservation) -> bool {
        self.contested.iter().any(|&flavor_resource| reservation.charge.get(flavor_resource) > 0)
    }

    /// Whatever they hold.
    fn preemptible(&self, queue: NodeId) -> impl Iterator<Item = &Arc<Reservation>> {
        let highest = self.highest_victim_priority(queue);
        let queue = self.scheduler.queues.get(&queue).filter(|queue| queue.active_policy().is_some());
        let reservations = queue.into_iter().flat_map(|queue| queue.reservations.values());
        let low_enough =
            move |reservation: &&Arc<Reservation>| i64::from(reservation.order.priority) <= highest;
        reservations
            .take_while(move |reservation| !reservation.order.is_unevicted || low_enough(reservation))
            .filter(low_enough)
            .filter(|reservation| self.is_candidate(reservation))
    }

    fn highest_victim_priority(&self, queue: NodeId) -> i64 {
        let (policy, own) = (&self.head.policy.preemption, i64::from(self.head.pending_id.rank.priority.0));
        if queue == self.head.queue {
            match policy.within_cluster_queue {
                WithinClusterQueuePolicy::Never => i64::MIN,
                WithinClusterQueuePolicy::LowerPriority => own - 1,
                WithinClusterQueuePolicy::LowerOrNewerEqualPriority => own,
            }
        } else {
            match policy.reclaim_within_cohort {
                ReclaimWithinCohortPolicy::Never => i64::MIN,
                ReclaimWithinCohortPolicy::LowerPriority => own - 1,
                ReclaimWithinCohortPolicy::Any => i64::MAX,
            }
        }
    }

    fn is_candidate(&self, reservation: &Reservation) -> bool {
        let rank = &self.head.pending_id.rank;
        let is_peer = reservation.queue == self.head.queue && reservation.order.priority == rank.priority.0;
        let is_in_scope = |scope: &Scope| {
            let key = &reservation.order.workload.key;
            (!scope.is_confined || !reservation.is_placed || scope.room.has(key))
                && scope.ended.binary_search_by_key(&key, Victim::key).is_err()
        };
        (!is_peer || reservation.timestamp > rank.timestamp)
            && self.scope.is_none_or(is_in_scope)
            && self.scheduler.history.allows(self.head.root, &rank.workload, &reservation.order.workload)
    }

    /// The other queues that borrow something contested, each with the position, on the path from
    /// the head's queue to the root, of their common ancestor. It looks only into cohorts that are `open`.
    fn borrowers(&self, view: &TreeView, open: impl Fn(NodeId) -> bool) -> Vec<(NodeId, usize)> {
        let (tree, mut borrowers) = (&self.scheduler.tree, Vec::new());
        if !self.head.policy.reclaims() {
            return borrowers;
        }
        let path = || tree.path(self.head.queue);
        for (own_side, (level, ancestor)) in path().zip(path().enumerate().skip(1)) {
            let mut unvisited: Vec<NodeId> =
                tree.children(ancestor).filter(|&child| child != own_side).collect();
            while let Some(node) = unvisited.pop() {
                match tree.kind(node) {
                    NodeKind::Cohort if open(node) => unvisited.extend(tree.children(node)),
                    NodeKind::Queue if view.borrows_any(node, self.contested) => {
                        borrowers.push((node, level))
                    }
                    _ => {}
                }
            }
        }
        borrowers
    }
}

/// Victims picked so far, and the tree without them.
struct VictimSelection<'a> {
    search: &'a Search<'a>,
    may_borrow: bool,
    view: TreeView<'a>,
    /// The worker without them, and what has to fit there.
    worker: Option<(WorkerRoom<'a>, ReportedRoom<'a>, &'a CopyUsage)>,
    /// How many of those that were chosen for their place are not among them.
    in_the_way: usize,
    victims: Vec<Victim>,
}

impl<'a> VictimSelection<'a> {
    fn new(search: &'a Search<'a>, may_borrow: bool) -> Self {
        let worker = search.scope.and_then(|Scope { room, needed, .. }| {
            Some((room.clone(), ReportedRoom::of(room, search.head.key(), (*needed)?), (*needed)?))
        });
        let in_the_way = search.choice.map_or(0, |choice| choice.victims.len());
        let view = without(search.scheduler.tree.view(), search.scope.map_or(&[], |scope| scope.ended));
        VictimSelection { search, may_borrow, view, worker, in_the_way, victims: Vec::new() }
    }

    fn evict(&mut self, reservation: &Arc<Reservation>, reason: PreemptionReason) {
        self.release(reservation);
        self.victims.push(Victim { reservation: reservation.clone(), reason });
    }

    fn release(&mut self, reservation: &Reservation) {
        self.view.release(reservation.queue, &reservation.charge);
        let key = &reservation.order.workload.key;
        if let Some((room, domains, _)) = &mut self.worker {
            room.release(key);
            domains.count(key, -1);
        }
        self.in_the_way -= usize::from(self.search.choice.is_some_and(|it| it.victims.contains(key)));
    }

    fn restore(&mut self, reservation: &Reservation) {
        self.view.charge(reservation.queue, &reservation.charge);
        let key = &reservation.order.workload.key;
        if let Some((room, domains, _)) = &mut self.worker {
            room.restore(key);
            domains.count(key, 1);
        }
        self.in_the_way += usize::from(self.search.choice.is_some_and(|it| it.victims.contains(key)));
    }

    fn suffices(&self) -> bool {
        let (queue, charge) = (self.search.head.queue, self.search.charge);
        let within_nominal = |(flavor_resource, amount)| {
            let node_quota = self.view.node_quota(queue, flavor_resource);
            node_quota.used + amount <= node_quota.total()
        };
        self.in_the_way == 0
            && self.view.fits(queue, charge)
            && (self.may_borrow || charge.iter().all(within_nominal))
            && self.worker.as_ref().is_none_or(|(room, domains, needed)| room.fits(needed) && domains.fits())
    }

    /// Goes backwards through the victims, and spares each one that the head can do without.
    fn spare_the_needless(mut self) -> Vec<Victim> {
        let mut needed = Vec::new();
        while let Some(victim) = self.victims.pop() {
            self.restore(&victim.reservation);
            if !self.suffices() {
                self.release(&victim.reservation);
                needed.push(victim);
            }
        }
        needed.reverse();
        needed
    }
}
