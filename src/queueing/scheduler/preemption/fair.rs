//! Preemption under fair sharing: from the branch with the highest share, for as long as that
//! brings the shares closer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::{Search, Victim, VictimSelection};
use crate::api::PreemptionReason;
use crate::config::PreemptionStrategy;
use crate::queueing::scheduler::reservation::{Reservation, VictimOrder};
use crate::queueing::scheduler::tournament::Tournament;
use crate::quota::{NodeId, NodeKind, Share, Tree, TreeView};

/// The best remaining candidate of each queue.
type NextVictims<'a> = BTreeMap<NodeId, &'a Arc<Reservation>>;

/// Of sibling nodes, the one with the least rank gives up a Workload next.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct VictimRank<'a> {
    share: Reverse<Share>,
    is_queue: bool,
    is_unevicted: bool,
    is_own_queue: bool,
    front: &'a VictimOrder,
}

struct TreeWalk<'a> {
    search: &'a Search<'a>,
    tree: &'a Tree,
    selection: VictimSelection<'a>,
    /// The tree without the victims so far and with the preemptor admitted, where shares are compared.
    view: TreeView<'a>,
    /// From the head's queue to the root.
    own_path: Vec<NodeId>,
    next_victims: NextVictims<'a>,
    tournament: Tournament<VictimRank<'a>>,
}

pub fn find<'a>(search: &'a Search<'a>, strategies: &[PreemptionStrategy]) -> Option<Vec<Victim>> {
    let (tree, own_queue) = (&search.scheduler.tree, search.head.queue);
    let mut view = tree.view();
    view.charge(own_queue, search.charge);
    let mut walk = TreeWalk {
        search,
        tree,
        selection: VictimSelection::new(search, true),
        view,
        own_path: tree.path(own_queue).collect(),
        next_victims: NextVictims::new(),
        tournament: Tournament::new(),
    };
    let passed_over = walk.first_pass(*strategies.first()?);
    if let Some(&strategy) = strategies.get(1) {
        walk.second_pass(strategy, passed_over);
    }
    walk.selection.suffices().then(|| walk.selection.spare_the_needless())
}

impl<'a> TreeWalk<'a> {
    /// Returns the first candidate of each queue that the strategy refused.
    fn first_pass(&mut self, strategy: PreemptionStrategy) -> NextVictims<'a> {
        let (search, own_queue) = (self.search, self.search.head.queue);
        let within_nominal = !self.view.borrows_any(own_queue, search.contested);
        let others = search.borrowers(&self.view, |cohort| self.view.borrows(cohort));
        let mut remaining = HashMap::new();
        for queue in others.into_iter().map(|(queue, _)| queue).chain([own_queue]) {
            let mut candidates = search.candidates(queue);
            if let Some(first) = candidates.next() {
                self.set_front(queue, Some(first));
                remaining.insert(queue, candidates);
            }
        }

        let mut passed_over = NextVictims::new();
        while let Some((queue, front)) = self.next_target() {
            let Some(rest) = remaining.get_mut(&queue) else { break };
            if queue == own_queue {
                self.evict(front, PreemptionReason::InClusterQueue);
            } else if within_nominal {
                self.evict(front, PreemptionReason::InCohortReclamation);
            } else {
                let victim = self.first_allowed(strategy, queue, std::iter::once(front).chain(&mut *rest));
                if victim.is_none_or(|victim| !Arc::ptr_eq(victim, front)) {
                    passed_over.entry(queue).or_insert(front);
                }
                let Some(victim) = victim else {
                    self.set_front(queue, None);
                    continue;
                };
                self.evict(victim, PreemptionReason::InCohortFairSharing);
            }
            self.set_front(queue, rest.next());
        }
        passed_over
    }

    /// Takes at most one more Workload from each queue.
    fn second_pass(&mut self, strategy: PreemptionStrategy, passed_over: NextVictims<'a>) {
        for (queue, front) in passed_over {
            self.set_front(queue, Some(front));
        }
        while let Some((queue, front)) = self.next_target() {
            if let Some(victim) = self.first_allowed(strategy, queue, std::iter::once(front)) {
                self.evict(victim, PreemptionReason::InCohortFairSharing);
            }
            self.set_front(queue, None);
        }
    }

    fn next_target(&self) -> Option<(NodeId, &'a Arc<Reservation>)> {
        let queue = self.tournament.winner(self.search.head.root).filter(|_| !self.selection.suffices())?;
        Some((queue, self.next_victims.get(&queue)?))
    }

    fn first_allowed(
        &mut self,
        strategy: PreemptionStrategy,
        queue: NodeId,
        mut candidates: impl Iterator<Item = &'a Arc<Reservation>>,
    ) -> Option<&'a Arc<Reservation>> {
        let (own_side, other_side) = self.sides(queue)?;
        let (own_share, initial_share) = (self.view.share(own_side), self.view.share(other_side));
        match strategy {
            PreemptionStrategy::LessThanInitialShare => {
                candidates.next().filter(|_| own_share < initial_share)
            }
            // No removal raises a share, so there is no need to try each.
            PreemptionStrategy::LessThanOrEqualToFinalShare if own_share > initial_share => None,
            PreemptionStrategy::LessThanOrEqualToFinalShare => candidates.find(|reservation| {
                self.view.release(queue, &reservation.charge);
                let final_share = self.view.share(other_side);
                self.view.charge(queue, &reservation.charge);
                own_share <= final_share
            }),
        }
    }

    /// The children of the common ancestor that lead to the head's queue and to `queue`.
    fn sides(&self, queue: NodeId) -> Option<(NodeId, NodeId)> {
        let other_side = self.tree.path(queue).take_while(|node| !self.own_path.contains(node)).last()?;
        let ancestor = self.tree.parent(other_side);
        let own_side = self.own_path.iter().find(|&&node| self.tree.parent(node) == ancestor)?;
        Some((*own_side, other_side))
    }

    fn evict(&mut self, reservation: &Arc<Reservation>, reason: PreemptionReason) {
        self.view.release(reservation.queue, &reservation.charge);
        self.selection.evict(reservation, reason);
    }

    fn set_front(&mut self, changed: NodeId, front: Option<&'a Arc<Reservation>>) {
        match front {
            Some(front) => self.next_victims.insert(changed, front),
            None => self.next_victims.remove(&changed),
        };
        self.tournament.replay(self.tree, changed, |node, queue| {
            let front = &self.next_victims.get(&queue).copied()?.order;
            // A cohort above the head may be within its quota and still be shared unfairly inside.
            (self.own_path.contains(&node) || self.view.borrows(node)).then(|| VictimRank {
                share: Reverse(self.view.share(node)),
                is_queue: self.tree.kind(node) == NodeKind::Queue,
                is_unevicted: front.is_unevicted,
                is_own_queue: queue == self.search.head.queue,
                front,
            })
        });
    }
}
