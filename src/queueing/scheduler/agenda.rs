//! Which trees need a round, and which of their queues take part.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::quota::NodeId;

/// A reason to try a tree's parked Workloads again. The greater includes the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Freed,
    Reconfigured,
}

/// The queues of one tree that have pending Workloads.
#[derive(Default)]
struct Roster {
    /// Those with a head to serve in each round.
    contending: BTreeSet<NodeId>,
    resting: BTreeSet<NodeId>,
    due: bool,
}

/// Rosters are filed by root. Moving a node changes its old tree, whose queues are then all filed
/// afresh, so no round sees a queue under the wrong root.
#[derive(Default)]
pub struct Agenda {
    rosters: BTreeMap<NodeId, Roster>,
    /// Trees take turns, so that a busy one cannot use up every call's reservations.
    due: VecDeque<NodeId>,
    changes: BTreeMap<NodeId, Change>,
    changed_everywhere: bool,
    /// Queues that may have Workloads which were not yet told why they wait.
    pub unexplained: BTreeSet<NodeId>,
}

impl Agenda {
    pub fn note(&mut self, root: NodeId, change: Change) {
        let noted = self.changes.entry(root).or_insert(change);
        *noted = change.max(*noted);
    }

    pub fn note_everywhere(&mut self) {
        self.changed_everywhere = true;
    }

    /// Takes the queues of every changed tree off its roster, for the caller to file again.
    pub fn take_changed(&mut self) -> Vec<(NodeId, Change)> {
        if std::mem::take(&mut self.changed_everywhere) {
            self.changes.extend(self.rosters.keys().map(|&root| (root, Change::Reconfigured)));
        }
        let mut queues = Vec::new();
        for (root, change) in std::mem::take(&mut self.changes) {
            let roster = self.rosters.remove(&root).unwrap_or_default();
            queues.extend(roster.contending.into_iter().chain(roster.resting).map(|queue| (queue, change)));
        }
        queues
    }

    pub fn contend(&mut self, root: NodeId, queue: NodeId) {
        let roster = self.rosters.entry(root).or_default();
        roster.resting.remove(&queue);
        roster.contending.insert(queue);
        self.call_round(root);
    }

    /// Leaves the queue out of rounds. If it still has Workloads, the tree's next change recalls it.
    pub fn withdraw(&mut self, root: NodeId, queue: NodeId, has_workloads: bool) {
        let Some(roster) = self.rosters.get_mut(&root) else { return };
        roster.contending.remove(&queue);
        if has_workloads {
            roster.resting.insert(queue);
        }
    }

    pub fn call_round(&mut self, root: NodeId) {
        if let Some(roster) = self.rosters.get_mut(&root).filter(|roster| !roster.due) {
            roster.due = true;
            self.due.push_back(root);
        }
    }

    pub fn is_due(&self, root: NodeId) -> bool {
        self.rosters.get(&root).is_some_and(|roster| roster.due)
    }

    /// The next tree to run a round in, and its contending queues.
    pub fn next_round(&mut self) -> Option<(NodeId, Vec<NodeId>)> {
        loop {
            let root = self.due.pop_front()?;
            if let Some(roster) = self.rosters.get_mut(&root).filter(|roster| roster.due) {
                roster.due = false;
                return Some((root, roster.contending.iter().copied().collect()));
            }
        }
    }
}
