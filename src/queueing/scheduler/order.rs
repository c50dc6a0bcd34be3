//! The order in which one round serves the heads of a tree's queues.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Scheduler;
use super::bracket::Bracket;
use super::line::Rank;
use super::round::Entry;
use crate::quota::{Charge, NodeId, Share, Tree, View};

pub enum Order<'a> {
    /// Preemptors first, then by borrowing height, priority and age; the next is last.
    Fixed(Vec<Entry<'a>>),
    Fair(Box<FairOrder<'a>>),
}

impl<'a> Order<'a> {
    pub fn new(scheduler: &'a Scheduler, root: NodeId, mut entries: Vec<Entry<'a>>) -> Self {
        if scheduler.fair_sharing.is_some() && entries.len() > 1 {
            return Order::Fair(Box::new(FairOrder::new(&scheduler.tree, root, entries)));
        }
        entries.sort_by_cached_key(|Entry { head, nomination }| {
            Reverse((!head.has_preempted, nomination.assignment.borrowing_height, &head.ticket.rank))
        });
        Order::Fixed(entries)
    }

    pub fn pop(&mut self) -> Option<Entry<'a>> {
        match self {
            Order::Fixed(entries) => entries.pop(),
            Order::Fair(order) => order.waiting.remove(&order.bracket.winner(order.root)?),
        }
    }

    /// Must follow each `pop`, with the quota that the entry took or held back.
    pub fn served(&mut self, queue: NodeId, claimed: &Charge) {
        if let Order::Fair(order) = self {
            order.view.charge(queue, claimed);
            order.replay(queue);
        }
    }
}

/// At each cohort, the child goes first that would have the lowest share with its head admitted.
pub struct FairOrder<'a> {
    tree: &'a Tree,
    root: NodeId,
    view: View<'a>,
    waiting: HashMap<NodeId, Entry<'a>>,
    bracket: Bracket<Claim<'a>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Claim<'a> {
    patient: bool,
    /// On what the head asks for. Borrowing something else counts only in the share.
    borrows: bool,
    share: Share,
    rank: &'a Rank,
}

impl<'a> FairOrder<'a> {
    fn new(tree: &'a Tree, root: NodeId, entries: Vec<Entry<'a>>) -> Self {
        let mut order =
            FairOrder { tree, root, view: tree.view(), waiting: HashMap::new(), bracket: Bracket::new() };
        for entry in entries {
            let queue = entry.head.queue;
            order.waiting.insert(queue, entry);
            order.replay(queue);
        }
        order
    }

    fn replay(&mut self, changed: NodeId) {
        self.bracket.replay(self.tree, changed, |node, queue| {
            let Entry { head, nomination } = self.waiting.get(&queue)?;
            let charge = &nomination.assignment.charge;
            self.view.charge(queue, charge);
            let borrows =
                charge.iter().any(|(slot, amount)| amount > 0 && self.view.borrows_any(node, &[slot]));
            let share = self.view.share(node);
            self.view.release(queue, charge);
            Some(Claim { patient: !head.has_preempted, borrows, share, rank: &head.ticket.rank })
        });
    }
}
