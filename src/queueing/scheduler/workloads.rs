//! Keeps the indexes in step with the Workloads, and notes which trees each change concerns.

use std::cmp::Reverse;
use std::sync::Arc;

use super::pending_queue::{LastReason, PendingId, PendingQueue, Rank};
use super::planner::RequeueCause;
use super::reservation::{Reservation, VictimOrder, WorkloadId};
use super::{Pending, Reserved, Scheduler};
use crate::api::Key;
use crate::quota::{Amount, NodeId, NodeKind, Usage};

pub enum WorkloadLocation {
    Waiting(NodeId, PendingId),
    Holding(Arc<Reservation>),
}

impl Scheduler {
    pub fn set_pending(&mut self, pending: Pending) {
        let Pending { key, uid, cluster_queue, priority, timestamp, demand } = pending;
        let rank = Rank {
            priority: Reverse(priority),
            timestamp,
            workload: Arc::new(WorkloadId { uid, key: key.clone() }),
        };
        let mut same_entry = false;
        if let Some(WorkloadLocation::Waiting(queue, pending_id)) = self.locations.get(&key) {
            let old_demand = self.queues.get(queue).and_then(|queue| queue.pending_queue.demand(pending_id));
            same_entry = pending_id.rank.workload == rank.workload
                && self.tree.name(*queue) == cluster_queue
                && old_demand == Some(&demand);
            if same_entry && pending_id.rank == rank {
                return;
            }
        }
        let told = self.vacate(&key).filter(|_| same_entry);
        let queue = self.tree.hold(NodeKind::Queue, &cluster_queue);
        let pending_id =
            self.change_pending_queue(queue, |pending_queue| pending_queue.insert(rank, demand, told));
        self.locations.insert(key, WorkloadLocation::Waiting(queue, pending_id));
    }

    pub fn set_reserved(&mut self, reserved: Reserved) {
        let Reserved {
            key,
            uid,
            cluster_queue,
            priority,
            timestamp,
            reserved_at,
            usage,
            evicted,
            is_placed,
            ..
        } = reserved;
        let workload = Arc::new(WorkloadId { uid, key });
        let old = match self.locations.get(&workload.key) {
            Some(WorkloadLocation::Holding(old))
                if old.order.workload == workload && self.tree.name(old.queue) == cluster_queue =>
            {
                Some(old.clone())
            }
            _ => {
                self.vacate(&workload.key);
                None
            }
        };
        self.places.set(&workload.key, reserved.footprint, reserved.unplaced);
        let charge = usage
            .iter()
            .map(|(flavor, resource, amount)| (self.flavor_resources.get(flavor, resource), amount.into()));
        let reservation = Reservation {
            charge: charge.collect(),
            is_placed,
            order: VictimOrder {
                is_unevicted: !evicted,
                priority,
                reserved_at: Reverse(reserved_at),
                workload,
            },
            queue: self.tree.hold(NodeKind::Queue, &cluster_queue),
            timestamp,
            preempted_by: old.as_ref().filter(|_| evicted).and_then(|old| old.preempted_by.clone()),
        };
        if old.as_deref() == Some(&reservation) {
            return;
        }
        let root = self.tree.root(reservation.queue);
        if let Some(old) = old {
            // Quota came back, or a parked Workload may now outrank this one.
            if !reservation.charge.covers(&old.charge)
                || priority < old.order.priority
                || timestamp > old.timestamp
            {
                self.planner.note(root, RequeueCause::Freed);
            }
            self.drop_reservation(&old);
        }
        self.add_reservation(reservation);
        self.planner.call_round(root);
    }

    pub fn remove(&mut self, key: &Key) {
        self.vacate(key);
    }

    /// Whether the quota is free that a Workload lacks to hold `usage`.
    pub fn has_room(&self, key: &Key, usage: &Usage) -> bool {
        let Some(WorkloadLocation::Holding(held)) = self.locations.get(key) else { return false };
        usage.iter().all(|(flavor, resource, amount)| {
            self.flavor_resources.find(flavor, resource).is_some_and(|it| {
                Amount::from(amount) - held.charge.get(it) <= self.tree.view().free(held.queue, it)
            })
        })
    }

    /// Whether it has been set aside until quota is freed or the configuration changes.
    pub fn is_parked(&self, key: &Key) -> bool {
        let Some(WorkloadLocation::Waiting(queue, pending_id)) = self.locations.get(key) else {
            return false;
        };
        self.queues.get(queue).is_some_and(|queue| queue.pending_queue.is_parked(pending_id))
    }

    /// Forgets the Workload, and returns what it was last told if it was pending.
    fn vacate(&mut self, key: &Key) -> LastReason {
        let (queue, told) = match self.locations.remove(key)? {
            WorkloadLocation::Waiting(queue, pending_id) => {
                (queue, self.change_pending_queue(queue, |pending_queue| pending_queue.remove(&pending_id)))
            }
            WorkloadLocation::Holding(reservation) => {
                let root = self.tree.root(reservation.queue);
                self.places.set(key, None, Vec::new());
                match &reservation.preempted_by {
                    Some(preemptor) => self.history.record(root, preemptor, &reservation.order.workload),
                    None => self.history.clear(root),
                }
                self.drop_reservation(&reservation);
                self.planner.note(root, RequeueCause::Freed);
                (reservation.queue, None)
            }
        };
        self.forget_if_unused(queue);
        told
    }

    /// Asks for a scheduling round only if the change gives the queue another head.
    fn change_pending_queue<T>(&mut self, queue: NodeId, change: impl FnOnce(&mut PendingQueue) -> T) -> T {
        let pending_queue = self.pending_queue(queue);
        let old_head = pending_queue.head().cloned();
        let result = change(pending_queue);
        if pending_queue.head() != old_head.as_ref() {
            self.planner.contend(self.tree.root(queue), queue);
        }
        self.planner.unexplained.insert(queue);
        result
    }

    pub(super) fn add_reservation(&mut self, reservation: Reservation) {
        let reservation = Arc::new(reservation);
        self.tree.charge(reservation.queue, &reservation.charge);
        self.queues
            .entry(reservation.queue)
            .or_default()
            .reservations
            .insert(reservation.order.clone(), reservation.clone());
        self.locations.insert(reservation.order.workload.key.clone(), WorkloadLocation::Holding(reservation));
    }

    /// Leaves the Workload's entry in `locations` to the caller, who replaces or has removed it.
    pub(super) fn drop_reservation(&mut self, reservation: &Reservation) {
        self.tree.release(reservation.queue, &reservation.charge);
        if let Some(queue) = self.queues.get_mut(&reservation.queue) {
            queue.reservations.remove(&reservation.order);
        }
    }
}
