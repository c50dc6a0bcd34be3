//! A knockout among the queues of one cohort tree: each cohort sends up the queue of its best child.

use std::collections::{BTreeSet, HashMap};

use crate::quota::{NodeId, Tree};

/// The least key wins. A change at one queue replays only the matches on its way to the root.
pub struct Tournament<K> {
    /// The queue that each node sends up, and the key under which it competes with its siblings.
    champions: HashMap<NodeId, (K, NodeId)>,
    matches: HashMap<NodeId, BTreeSet<(K, NodeId)>>,
}

impl<K: Ord + Clone> Tournament<K> {
    pub fn new() -> Self {
        Tournament { champions: HashMap::new(), matches: HashMap::new() }
    }

    pub fn winner(&self, root: NodeId) -> Option<NodeId> {
        self.champions.get(&root).map(|&(_, queue)| queue)
    }

    /// Enters, updates or withdraws a queue. `key` is given a node and the queue that it sends up;
    /// a node without a key is out.
    pub fn replay(&mut self, tree: &Tree, queue: NodeId, mut key: impl FnMut(NodeId, NodeId) -> Option<K>) {
        let mut champion = Some(queue);
        for node in tree.path(queue) {
            let new = champion.and_then(|queue| Some((key(node, queue)?, queue)));
            let old = match new.clone() {
                Some(new) => self.champions.insert(node, new),
                None => self.champions.remove(&node),
            };
            let Some(parent) = tree.parent(node) else { break };
            let siblings = self.matches.entry(parent).or_default();
            if let Some(old) = old {
                siblings.remove(&old);
            }
            siblings.extend(new);
            champion = siblings.first().map(|&(_, queue)| queue);
        }
    }
}
