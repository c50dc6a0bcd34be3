//! Fair sharing's measure of how much a node borrows.

use std::cmp::Ordering;

use super::{NodeId, View};
use crate::quota::{Amount, Slot};

/// A node's dominant resource share, in thousandths of what its parent can reach.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// A borrower of weight zero. It ranks above all others, and among its like by `value`.
    infinite: bool,
    value: f64,
}

impl Share {
    /// The number shown as `weightedShare`.
    pub fn rounded(self) -> i64 {
        if self.infinite { i64::MAX } else { self.value.ceil() as i64 }
    }
}

impl Ord for Share {
    fn cmp(&self, other: &Self) -> Ordering {
        self.infinite.cmp(&other.infinite).then(self.value.total_cmp(&other.value))
    }
}

impl PartialOrd for Share {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Share {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Share {}

impl View<'_> {
    pub fn share(&self, id: NodeId) -> Share {
        let ratio = self.tree.parent(id).map_or(0.0, |parent| self.dominant_ratio(id, parent));
        let weight = self.tree.node(id).spec.weight;
        if weight > 0.0 {
            Share { infinite: false, value: ratio / weight }
        } else {
            Share { infinite: ratio > 0.0, value: ratio }
        }
    }

    pub fn borrows(&self, id: NodeId) -> bool {
        self.slots(id).any(|slot| self.account(id, slot).borrowed() > 0)
    }

    fn dominant_ratio(&self, id: NodeId, parent: NodeId) -> f64 {
        let mut dominant = 0.0_f64;
        let mut slots = self.slots(id).peekable();
        while let Some(first) = slots.next() {
            let mut borrowed = self.account(id, first).borrowed();
            while let Some(slot) = slots.next_if(|slot| slot.same_resource(first)) {
                borrowed += self.account(id, slot).borrowed();
            }
            if borrowed == 0 {
                continue;
            }
            let flavors = self.slots(self.tree.root(parent)).filter(|slot| slot.same_resource(first));
            let reachable: Amount = flavors.map(|slot| self.ceiling(parent, slot)).sum();
            if reachable > 0 {
                dominant = dominant.max(borrowed as f64 * 1000.0 / reachable as f64);
            }
        }
        dominant
    }

    fn slots(&self, id: NodeId) -> impl Iterator<Item = Slot> {
        self.tree.node(id).accounts.keys().copied()
    }
}
