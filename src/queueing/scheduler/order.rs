//! The order in which one round serves the heads of a tree's queues.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Scheduler;
use super::pending_queue::Rank;
use super::round::NominatedHead;
use super::tournament::Tournament;
use crate::quota::{Charge, NodeId, Share, Tree, TreeView};

pub enum HeadOrder<'a> {
    /// Preemptors first, then by borrowing height, priority and age; the next is last.
    Fixed(Vec<NominatedHead<'a>>),
    Fair(Box<FairOrder<'a>>),
}

impl<'a> HeadOrder<'a> {
    pub fn new(scheduler: &'a Scheduler, root: NodeId, mut entries: Vec<NominatedHead<'a>>) -> Self {
        if scheduler.fair_sharing.is_some() && entries.len() > 1 {
            return HeadOrder::Fair(Box::new(FairOrder::new(&scheduler.tree, root, entries)));
        }
        entries.sort_by_cached_key(|NominatedHead { head, nomination }| {
            Reverse((
                head.preempted_at.is_none(),
                nomination.assignment.borrowing_height,
                &head.pending_id.rank,
            ))
        });
        HeadOrder::Fixed(entries)
    }

    pub fn pop(&mut self) -> Option<NominatedHead<'a>> {
        match self {
            HeadOrder::Fixed(entries) => entries.pop(),
            HeadOrder::Fair(order) => order.waiting.remove(&order.tournament.winner(order.root)?),
        }
    }

    /// Must follow each `pop`, with the quota that the head took or held back.
    pub fn served(&mut self, queue: NodeId, claimed: &Charge) {
        if let HeadOrder::Fair(order) = self {
            order.view.charge(queue, claimed);
            order.replay(queue);
        }
    }
}

/// At each cohort, the child goes first that would have the lowest share with its head admitted.
pub struct FairOrder<'a> {
    tree: &'a Tree,
    root: NodeId,
    view: TreeView<'a>,
    waiting: HashMap<NodeId, NominatedHead<'a>>,
    tournament: Tournament<FairRank<'a>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct FairRank<'a> {
    /// False for a head that has preempted, which therefore goes first.
    patient: bool,
    /// Whether it would borrow a resource that the head asks for. Other borrowing counts only in the share.
    borrows: bool,
    share: Share,
    rank: &'a Rank,
}

impl<'a> FairOrder<'a> {
    fn new(tree: &'a Tree, root: NodeId, entries: Vec<NominatedHead<'a>>) -> Self {
        let mut order = FairOrder {
            tree,
            root,
            view: tree.view(),
            waiting: HashMap::new(),
            tournament: Tournament::new(),
        };
        for entry in entries {
            let queue = entry.head.queue;
            order.waiting.insert(queue, entry);
            order.replay(queue);
        }
        order
    }

    fn replay(&mut self, changed: NodeId) {
        self.tournament.replay(self.tree, changed, |node, queue| {
            let NominatedHead { head, nomination } = self.waiting.get(&queue)?;
            let charge = &nomination.assignment.charge;
            self.view.charge(queue, charge);
            let borrows = charge.iter().any(|(flavor_resource, amount)| {
                amount > 0 && self.view.borrows_any(node, &[flavor_resource])
            });
            let share = self.view.share(node);
            self.view.release(queue, charge);
            Some(FairRank {
                patient: head.preempted_at.is_none(),
                borrows,
                share,
                rank: &head.pending_id.rank,
            })
        });
    }
}
