//! Finds the Workloads to evict so that a head fits. Only the head's own queue sets the policy.

mod classic;
mod fair;

use std::sync::Arc;

use super::Scheduler;
use super::holder::Holder;
use super::round::Head;

use crate::api::{Key, ReclaimWithinCohortPolicy, WithinClusterQueuePolicy};
use crate::quota::{Charge, NodeId, NodeKind, Slot, View};

const IN_QUEUE: &str = "InClusterQueue";
const RECLAMATION: &str = "InCohortReclamation";
const RECLAIM_WHILE_BORROWING: &str = "InCohortReclaimWhileBorrowing";
const FAIR_SHARING: &str = "InCohortFairSharing";

#[derive(Clone)]
pub struct Victim {
    pub holder: Arc<Holder>,
    pub reason: &'static str,
}

impl Victim {
    /// Whether choosing it takes a new eviction.
    pub fn is_staying(&self) -> bool {
        self.holder.order.staying
    }

    pub fn key(&self) -> &Key {
        &self.holder.order.who.key
    }
}

/// Empty if the policy allows no set that makes `charge` fit. No member is redundant, but a
/// smaller set may exist.
pub fn find_victims(scheduler: &Scheduler, head: &Head, charge: &Charge, contested: &[Slot]) -> Vec<Victim> {
    if !head.policy.reclaims()
        && head.policy.preemption.within_cluster_queue == WithinClusterQueuePolicy::Never
    {
        return Vec::new();
    }
    let search = Search { scheduler, head, charge, contested };
    let victims = match &scheduler.fair_sharing {
        Some(fair_sharing) => fair::find(&search, &fair_sharing.strategies),
        None => classic::find(&search),
    };
    victims.unwrap_or_default()
}

/// Whether there is anyone whom the head could preempt, whatever it asked for.
pub fn has_candidates(scheduler: &Scheduler, head: &Head) -> bool {
    let flavors = head.policy.groups.iter().flat_map(|group| &group.flavors);
    let contested: Vec<Slot> = flavors.flat_map(|flavor| flavor.slots.iter().copied()).collect();
    let search = Search { scheduler, head, charge: &Charge::default(), contested: &contested };
    let view = scheduler.tree.view();
    let others = search.borrowers(&view, |cohort| view.borrows(cohort)).into_iter().map(|(queue, _)| queue);
    others.chain([head.queue]).any(|queue| search.candidates(queue).next().is_some())
}

struct Search<'a> {
    scheduler: &'a Scheduler,
    head: &'a Head<'a>,
    charge: &'a Charge,
    contested: &'a [Slot],
}

impl Search<'_> {
    /// The queue's Workloads that the policy lets the head preempt and that hold something
    /// contested, best victim first. It is lazy, since most searches need only the first few.
    fn candidates(&self, queue: NodeId) -> impl Iterator<Item = &Arc<Holder>> {
        let highest = self.highest_victim_priority(queue);
        let queue = self.scheduler.queues.get(&queue).filter(|queue| queue.active_policy().is_some());
        let holders = queue.into_iter().flat_map(|queue| queue.holders.values());
        let low_enough = move |holder: &&Arc<Holder>| i64::from(holder.order.priority) <= highest;
        holders
            .take_while(move |holder| !holder.order.staying || low_enough(holder))
            .filter(low_enough)
            .filter(|holder| self.is_candidate(holder))
    }

    fn highest_victim_priority(&self, queue: NodeId) -> i64 {
        let (policy, own) = (&self.head.policy.preemption, i64::from(self.head.ticket.rank.priority.0));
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

    fn is_candidate(&self, holder: &Holder) -> bool {
        let rank = &self.head.ticket.rank;
        let is_peer = holder.queue == self.head.queue && holder.order.priority == rank.priority.0;
        (!is_peer || holder.timestamp > rank.timestamp)
            && self.contested.iter().any(|&slot| holder.charge.get(slot) > 0)
            && self.scheduler.history.allows(self.head.root, &rank.who, &holder.order.who)
    }

    /// The other queues that borrow something contested, each with the position, on the path from
    /// the head's queue to the root, of their common ancestor. It looks only into cohorts that are `open`.
    fn borrowers(&self, view: &View, open: impl Fn(NodeId) -> bool) -> Vec<(NodeId, usize)> {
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
struct Plan<'a> {
    search: &'a Search<'a>,
    may_borrow: bool,
    view: View<'a>,
    victims: Vec<Victim>,
}

impl<'a> Plan<'a> {
    fn new(search: &'a Search<'a>, may_borrow: bool) -> Self {
        Plan { search, may_borrow, view: search.scheduler.tree.view(), victims: Vec::new() }
    }

    fn evict(&mut self, holder: &Arc<Holder>, reason: &'static str) {
        self.view.release(holder.queue, &holder.charge);
        self.victims.push(Victim { holder: holder.clone(), reason });
    }

    fn suffices(&self) -> bool {
        let (queue, charge) = (self.search.head.queue, self.search.charge);
        let within_nominal = |(slot, amount)| {
            let account = self.view.account(queue, slot);
            account.used + amount <= account.total()
        };
        self.view.fits(queue, charge) && (self.may_borrow || charge.iter().all(within_nominal))
    }

    /// Goes backwards through the victims, and spares each one that the head can do without.
    fn spare_the_needless(mut self) -> Vec<Victim> {
        let mut needed = Vec::new();
        while let Some(victim) = self.victims.pop() {
            self.view.charge(victim.holder.queue, &victim.holder.charge);
            if !self.suffices() {
                self.view.release(victim.holder.queue, &victim.holder.charge);
                needed.push(victim);
            }
        }
        needed.reverse();
        needed
    }
}
