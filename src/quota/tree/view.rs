//! Questions about quota, asked of the tree as it is or as it would be.

use std::collections::HashMap;

use super::{Account, NodeId, Tree};
use crate::quota::{Amount, Charge, Slot};

/// The tree with tentative charges and releases laid over it. Dropping the view undoes them.
#[derive(Clone, Debug)]
pub struct View<'a> {
    pub(super) tree: &'a Tree,
    used: HashMap<(NodeId, Slot), Amount>,
}

impl<'a> View<'a> {
    pub(super) fn new(tree: &'a Tree) -> Self {
        View { tree, used: HashMap::new() }
    }

    pub fn charge(&mut self, queue: NodeId, charge: &Charge) {
        charge.iter().for_each(|(slot, amount)| self.add(queue, slot, amount));
    }

    pub fn release(&mut self, queue: NodeId, charge: &Charge) {
        charge.iter().for_each(|(slot, amount)| self.add(queue, slot, -amount));
    }

    fn add(&mut self, queue: NodeId, slot: Slot, mut change: Amount) {
        for id in self.tree.path(queue) {
            if change == 0 {
                break;
            }
            let before = self.account(id, slot);
            let after = Account { used: before.used + change, ..before };
            self.used.insert((id, slot), after.used);
            change = after.used_in_parent() - before.used_in_parent();
        }
    }

    pub fn account(&self, id: NodeId, slot: Slot) -> Account {
        let account = self.tree.node(id).accounts.get(&slot).copied().unwrap_or_default();
        self.used.get(&(id, slot)).map_or(account, |&used| Account { used, ..account })
    }

    /// How much more the node can take.
    pub fn free(&self, id: NodeId, slot: Slot) -> Amount {
        self.reach(id, |id| self.account(id, slot))
    }

    /// How much the node could take if nothing were in use.
    pub fn ceiling(&self, id: NodeId, slot: Slot) -> Amount {
        self.reach(id, |id| Account { used: 0, ..self.account(id, slot) })
    }

    /// The least, over the root and every borrowing limit on the way to it, of the room under
    /// that bound plus the unused quota that the nodes below it keep for themselves.
    fn reach(&self, id: NodeId, account: impl Fn(NodeId) -> Account) -> Amount {
        let (mut least, mut kept_below) = (Amount::MAX, 0);
        for id in self.tree.path(id) {
            let account = account(id);
            let bound = if self.tree.parent(id).is_some() { account.cap() } else { Some(account.total()) };
            if let Some(bound) = bound {
                least = least.min(kept_below + bound - account.used);
            }
            kept_below += account.kept_unused();
        }
        least.max(0)
    }

    pub fn fits(&self, queue: NodeId, charge: &Charge) -> bool {
        charge.iter().all(|(slot, amount)| amount <= self.free(queue, slot))
    }

    pub fn borrows_any(&self, id: NodeId, slots: &[Slot]) -> bool {
        slots.iter().any(|&slot| self.account(id, slot).borrowed() > 0)
    }

    /// For each node from the queue up to the root: would it stay within its total with
    /// `amount` more used in the queue?
    pub fn covering(
        &self,
        queue: NodeId,
        slot: Slot,
        amount: Amount,
    ) -> impl Iterator<Item = (NodeId, bool)> {
        self.tree.path(queue).scan(amount, move |arriving, id| {
            let account = self.account(id, slot);
            let covers = account.used + *arriving <= account.total();
            *arriving = (*arriving - account.kept_unused()).max(0);
            Some((id, covers))
        })
    }

    /// The lowest node that can supply `amount` without borrowing, or else the root. Its height
    /// is the request's borrowing height.
    pub fn supplier(&self, queue: NodeId, slot: Slot, amount: Amount) -> NodeId {
        let covering = self.covering(queue, slot, amount).find(|&(_, covers)| covers);
        covering.map_or_else(|| self.tree.root(queue), |(id, _)| id)
    }
}
