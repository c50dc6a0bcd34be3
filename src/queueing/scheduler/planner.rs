//! Which cohort trees need a scheduling round, and which of their queues take part.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::quota::NodeId;

/// A reason to retry a tree's Workloads that did not fit. `Reconfigured` implies `Freed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RequeueCause {
    Freed,
    Reconfigured,
}

/// The queues of one tree that have pending Workloads.
#[derive(Default)]
struct TreeQueues {
    /// Those with a head to serve in each round.
    contending: BTreeSet<NodeId>,
    /// Those with nothing worth trying until the tree changes.
    resting: BTreeSet<NodeId>,
    due: bool,
}

/// Queues are filed by their tree's root. Moving a node changes its old tree, whose queues are then all filed
/// afresh, so no round sees a queue under the wrong root.
#[derive(Default)]
pub struct RoundPlanner {
    trees: BTreeMap<NodeId, TreeQueues>,
    /// Trees take turns, so that a busy one cannot use up every call's reservations.
    due: VecDeque<NodeId>,
    changes: BTreeMap<NodeId, RequeueCause>,
    changed_everywhere: bool,
    /// Queues that may have Workloads which were not yet told why they wait.
    pub unexplained: BTreeSet<NodeId>,
    /// Queues that were dealt with while admission was blocked, and are due again when it no longer is.
    pub blocked: BTreeSet<NodeId>,
    /// Queues with a Workload that a change on a worker may let in.
    pub awaiting_workers: BTreeSet<NodeId>,
}

impl RoundPlanner {
    pub fn note(&mut self, root: NodeId, change: RequeueCause) {
        let noted = self.changes.entry(root).or_insert(change);
        *noted = change.max(*noted);
    }

    pub fn note_everywhere(&mut self) {
        self.changed_everywhere = true;
    }

    /// Removes and returns the queues of every changed tree, for the caller to file again.
    pub fn take_changed(&mut self) -> Vec<(NodeId, RequeueCause)> {
        if std::mem::take(&mut self.changed_everywhere) {
            self.changes.extend(self.trees.keys().map(|&root| (root, RequeueCause::Reconfigured)));
        }
        let mut queues = Vec::new();
        for (root, change) in std::mem::take(&mut self.changes) {
            let tree_queues = self.trees.remove(&root).unwrap_or_default();
            queues.extend(
                tree_queues.contending.into_iter().chain(tree_queues.resting).map(|queue| (queue, change)),
            );
        }
        queues
    }

    pub fn contend(&mut self, root: NodeId, queue: NodeId) {
        let tree_queues = self.trees.entry(root).or_default();
        tree_queues.resting.remove(&queue);
        tree_queues.contending.insert(queue);
        self.call_round(root);
    }

    /// Leaves the queue out of rounds. If it still has Workloads, the tree's next change recalls it.
    pub fn withdraw(&mut self, root: NodeId, queue: NodeId, has_workloads: bool) {
        let Some(tree_queues) = self.trees.get_mut(&root) else { return };
        tree_queues.contending.remove(&queue);
        if has_workloads {
            tree_queues.resting.insert(queue);
        }
    }

    pub fn call_round(&mut self, root: NodeId) {
        if let Some(tree_queues) = self.trees.get_mut(&root).filter(|tree_queues| !tree_queues.due) {
            tree_queues.due = true;
            self.due.push_back(root);
        }
    }

    pub fn is_due(&self, root: NodeId) -> bool {
        self.trees.get(&root).is_some_and(|tree_queues| tree_queues.due)
    }

    /// The next tree to run a round in, and its contending queues.
    pub fn next_round(&mut self) -> Option<(NodeId, Vec<NodeId>)> {
        loop {
            let root = self.due.pop_front()?;
            if let Some(tree_queues) = self.trees.get_mut(&root).filter(|tree_queues| tree_queues.due) {
                tree_queues.due = false;
                return Some((root, tree_queues.contending.iter().copied().collect()));
            }
        }
    }
}
