//! Fair sharing's measure of how much a node borrows.

use std::cmp::Ordering;

use super::{NodeId, TreeView};
use crate::quota::{Amount, FlavorResource};

/// A node's dominant resource share, in thousandths of what its parent can reach.
#[derive(Clone, Copy, Debug)]
pub struct Share {
    /// A borrower of weight zero. It ranks above all others, and among its like by `value`.
    infinite: bool,
    value: f64,
}

impl Share {
    /// NaN for a borrower of weight zero, as in Kueue's metrics.
    pub fn exact(self) -> f64 {
        if self.infinite { f64::NAN } else { self.value }
    }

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

impl TreeView<'_> {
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
        self.flavor_resources(id).any(|flavor_resource| self.node_quota(id, flavor_resource).borrowed() > 0)
    }

    fn dominant_ratio(&self, id: NodeId, parent: NodeId) -> f64 {
        let mut dominant = 0.0_f64;
        let mut flavor_resources = self.flavor_resources(id).peekable();
        while let Some(first) = flavor_resources.next() {
            let mut borrowed = self.node_quota(id, first).borrowed();
            while let Some(flavor_resource) =
                flavor_resources.next_if(|flavor_resource| flavor_resource.same_resource(first))
            {
                borrowed += self.node_quota(id, flavor_resource).borrowed();
            }
            if borrowed == 0 {
                continue;
            }
            let flavors = self
                .flavor_resources(self.tree.root(parent))
                .filter(|flavor_resource| flavor_resource.same_resource(first));
            let reachable: Amount =
                flavors.map(|flavor_resource| self.ceiling(parent, flavor_resource)).sum();
            if reachable > 0 {
                dominant = dominant.max(borrowed as f64 * 1000.0 / reachable as f64);
            }
        }
        dominant
    }

    fn flavor_resources(&self, id: NodeId) -> impl Iterator<Item = FlavorResource> {
        self.tree.node(id).node_quotas.keys().copied()
    }
}
