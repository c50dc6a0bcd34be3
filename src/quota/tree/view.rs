//! Questions about quota, asked of the tree as it is or as it would be.

use std::collections::HashMap;

use super::{NodeId, NodeQuota, Tree};
use crate::quota::{Amount, Charge, FlavorResource};

/// The tree with tentative charges and releases laid over it. Dropping the view undoes them.
#[derive(Clone, Debug)]
pub struct TreeView<'a> {
    pub(super) tree: &'a Tree,
    used: HashMap<(NodeId, FlavorResource), Amount>,
}

impl<'a> TreeView<'a> {
    pub(super) fn new(tree: &'a Tree) -> Self {
        TreeView { tree, used: HashMap::new() }
    }

    pub fn charge(&mut self, queue: NodeId, charge: &Charge) {
        charge.iter().for_each(|(flavor_resource, amount)| self.add(queue, flavor_resource, amount));
    }

    pub fn release(&mut self, queue: NodeId, charge: &Charge) {
        charge.iter().for_each(|(flavor_resource, amount)| self.add(queue, flavor_resource, -amount));
    }

    fn add(&mut self, queue: NodeId, flavor_resource: FlavorResource, mut change: Amount) {
        for id in self.tree.path(queue) {
            if change == 0 {
                break;
            }
            let before = self.node_quota(id, flavor_resource);
            let after = NodeQuota { used: before.used + change, ..before };
            self.used.insert((id, flavor_resource), after.used);
            change = after.used_in_parent() - before.used_in_parent();
        }
    }

    pub fn node_quota(&self, id: NodeId, flavor_resource: FlavorResource) -> NodeQuota {
        let node_quota = self.tree.node(id).node_quotas.get(&flavor_resource).copied().unwrap_or_default();
        self.used.get(&(id, flavor_resource)).map_or(node_quota, |&used| NodeQuota { used, ..node_quota })
    }

    /// How much more the node can take.
    pub fn free(&self, id: NodeId, flavor_resource: FlavorResource) -> Amount {
        self.balance(id, flavor_resource).max(0)
    }

    /// The same, and negative if more is in use than there is.
    pub fn balance(&self, id: NodeId, flavor_resource: FlavorResource) -> Amount {
        self.reach(id, |id| self.node_quota(id, flavor_resource))
    }

    /// How much the node could take if nothing were in use.
    pub fn ceiling(&self, id: NodeId, flavor_resource: FlavorResource) -> Amount {
        self.reach(id, |id| NodeQuota { used: 0, ..self.node_quota(id, flavor_resource) }).max(0)
    }

    /// The least, over the root and every borrowing limit on the way to it, of the room under
    /// that bound plus the unused quota that the nodes below it keep for themselves.
    fn reach(&self, id: NodeId, node_quota: impl Fn(NodeId) -> NodeQuota) -> Amount {
        let (mut least, mut kept_below) = (Amount::MAX, 0);
        for id in self.tree.path(id) {
            let node_quota = node_quota(id);
            let bound =
                if self.tree.parent(id).is_some() { node_quota.cap() } else { Some(node_quota.total()) };
            if let Some(bound) = bound {
                least = least.min(kept_below + bound - node_quota.used);
            }
            kept_below += node_quota.kept_unused();
        }
        least
    }

    pub fn fits(&self, queue: NodeId, charge: &Charge) -> bool {
        charge.iter().all(|(flavor_resource, amount)| amount <= self.free(queue, flavor_resource))
    }

    pub fn borrows_any(&self, id: NodeId, flavor_resources: &[FlavorResource]) -> bool {
        flavor_resources.iter().any(|&flavor_resource| self.node_quota(id, flavor_resource).borrowed() > 0)
    }

    /// For each node from the queue up to the root: would it stay within its total with
    /// `amount` more used in the queue?
    pub fn covering(
        &self,
        queue: NodeId,
        flavor_resource: FlavorResource,
        amount: Amount,
    ) -> impl Iterator<Item = (NodeId, bool)> {
        self.tree.path(queue).scan(amount, move |arriving, id| {
            let node_quota = self.node_quota(id, flavor_resource);
            let covers = node_quota.used + *arriving <= node_quota.total();
            *arriving = (*arriving - node_quota.kept_unused()).max(0);
            Some((id, covers))
        })
    }

    /// The lowest node that can supply `amount` without borrowing, or else the root. Its height
    /// is the request's borrowing height.
    pub fn supplier(&self, queue: NodeId, flavor_resource: FlavorResource, amount: Amount) -> NodeId {
        let covering = self.covering(queue, flavor_resource, amount).find(|&(_, covers)| covers);
        covering.map_or_else(|| self.tree.root(queue), |(id, _)| id)
    }
}
