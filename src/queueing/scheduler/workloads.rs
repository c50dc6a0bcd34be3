//! Keeps the indexes in step with the Workloads, and notes which trees each change concerns.

use std::cmp::Reverse;
use std::sync::Arc;

use super::agenda::Change;
use super::holder::{Holder, Identity, VictimOrder};
use super::line::{Line, Rank, Ticket, Told};
use super::{Pending, Reserved, Scheduler};
use crate::api::Key;
use crate::quota::{NodeId, NodeKind};

pub enum Place {
    Waiting(NodeId, Ticket),
    Holding(Arc<Holder>),
}

impl Scheduler {
    pub fn set_pending(&mut self, pending: Pending) {
        let Pending { key, uid, cluster_queue, priority, timestamp, demand } = pending;
        let rank = Rank {
            priority: Reverse(priority),
            timestamp,
            who: Arc::new(Identity { uid, key: key.clone() }),
        };
        let mut same_entry = false;
        if let Some(Place::Waiting(queue, ticket)) = self.places.get(&key) {
            same_entry = ticket.rank.who == rank.who && self.tree.name(*queue) == cluster_queue;
            let old_demand = self.queues.get(queue).and_then(|queue| queue.line.demand(ticket));
            if same_entry && ticket.rank == rank && old_demand == Some(&demand) {
                return;
            }
        }
        let told = self.vacate(&key).filter(|_| same_entry);
        let queue = self.tree.hold(NodeKind::Queue, &cluster_queue);
        let ticket = self.change_line(queue, |line| line.insert(rank, demand, told));
        self.places.insert(key, Place::Waiting(queue, ticket));
    }

    pub fn set_reserved(&mut self, reserved: Reserved) {
        let Reserved { key, uid, cluster_queue, priority, timestamp, reserved_at, usage, evicted } = reserved;
        let who = Arc::new(Identity { uid, key });
        let old = match self.places.get(&who.key) {
            Some(Place::Holding(old))
                if old.order.who == who && self.tree.name(old.queue) == cluster_queue =>
            {
                Some(old.clone())
            }
            _ => {
                self.vacate(&who.key);
                None
            }
        };
        let charge =
            usage.iter().map(|(flavor, resource, amount)| (self.slots.get(flavor, resource), amount.into()));
        let holder = Holder {
            charge: charge.collect(),
            order: VictimOrder { staying: !evicted, priority, reserved_at: Reverse(reserved_at), who },
            queue: self.tree.hold(NodeKind::Queue, &cluster_queue),
            timestamp,
            preempted_by: old.as_ref().filter(|_| evicted).and_then(|old| old.preempted_by.clone()),
        };
        if old.as_deref() == Some(&holder) {
            return;
        }
        let root = self.tree.root(holder.queue);
        if let Some(old) = old {
            // Quota came back, or a parked Workload may now outrank this one.
            if !holder.charge.covers(&old.charge)
                || priority < old.order.priority
                || timestamp > old.timestamp
            {
                self.agenda.note(root, Change::Freed);
            }
            self.drop_holder(&old);
        }
        self.add_holder(holder);
        self.agenda.call_round(root);
    }

    pub fn remove(&mut self, key: &Key) {
        self.vacate(key);
    }

    /// Forgets the Workload, and returns what it was last told if it was pending.
    fn vacate(&mut self, key: &Key) -> Told {
        let (queue, told) = match self.places.remove(key)? {
            Place::Waiting(queue, ticket) => (queue, self.change_line(queue, |line| line.remove(&ticket))),
            Place::Holding(holder) => {
                let root = self.tree.root(holder.queue);
                match &holder.preempted_by {
                    Some(preemptor) => self.history.record(root, preemptor, &holder.order.who),
                    None => self.history.clear(root),
                }
                self.drop_holder(&holder);
                self.agenda.note(root, Change::Freed);
                (holder.queue, None)
            }
        };
        self.forget_if_unused(queue);
        told
    }

    /// Calls a round only if the change gives the line another head.
    fn change_line<T>(&mut self, queue: NodeId, change: impl FnOnce(&mut Line) -> T) -> T {
        let line = self.line(queue);
        let old_head = line.head().cloned();
        let result = change(line);
        if line.head() != old_head.as_ref() {
            self.agenda.contend(self.tree.root(queue), queue);
        }
        self.agenda.unexplained.insert(queue);
        result
    }

    pub(super) fn add_holder(&mut self, holder: Holder) {
        let holder = Arc::new(holder);
        self.tree.charge(holder.queue, &holder.charge);
        self.queues.entry(holder.queue).or_default().holders.insert(holder.order.clone(), holder.clone());
        self.places.insert(holder.order.who.key.clone(), Place::Holding(holder));
    }

    /// Leaves the Workload's place to the caller, who replaces or has removed it.
    pub(super) fn drop_holder(&mut self, holder: &Holder) {
        self.tree.release(holder.queue, &holder.charge);
        if let Some(queue) = self.queues.get_mut(&holder.queue) {
            queue.holders.remove(&holder.order);
        }
    }
}
