//! Keeping each worker's room, and what the manager shows of it, in step with the worker.

use std::sync::Arc;
use std::time::Duration;

use super::Hub;
use super::agenda::Task;
use crate::api::{ClusterQueue, Key, Request, Resource, ResourceFlavor, Time, keys};
use crate::federation::{self, Automation, QuotaClaim, WorkerCluster};
use crate::store::{Delta, typed};

/// Changes to a worker's queues are gathered for this long, as they are on no job's path.
pub(super) const COALESCING: Duration = Duration::from_millis(500);

impl Hub {
    pub(super) fn absorb_room(&mut self, worker: &Arc<str>, resource: Resource, delta: &Delta, now: Time) {
        let Some(WorkerCluster { room, store, .. }) = self.fleet.get_mut(worker) else { return };
        room.absorb(store, resource, delta, now);
        if resource == Resource::WORKLOAD || resource == Resource::CLUSTER_QUEUE {
            self.agenda.at(Task::new(Resource::WORKER, &Key::global(worker)), now + COALESCING);
        }
        if federation::is_quota_kind(resource) && delta.is_beyond_status() {
            self.reconcile_automated_quota(now);
            // Other Workloads hear of the change through their copies.
            self.stranded.iter().for_each(|key| self.agenda.at(Task::workload(key), now + COALESCING));
        }
    }

    /// After a list of one of the worker's kinds, or a refusal of one.
    pub(super) fn take_stock(&mut self, worker: &Arc<str>, now: Time) {
        if let Some(WorkerCluster { room, store, .. }) = self.fleet.get_mut(worker) {
            room.take_stock(store);
            self.agenda.at(Task::new(Resource::WORKER, &Key::global(worker)), now + COALESCING);
            self.reconcile_automated_quota(now);
        }
    }

    /// Replaces all that the Workload has booked on any worker.
    pub(super) fn book(&mut self, key: &Key, quota_claims: Vec<QuotaClaim>, now: Time) {
        for worker in self.claims.remove(key).into_iter().flatten() {
            if let Some(remote) = self.fleet.get_mut(&worker) {
                remote.room.claim(key, None);
            }
        }
        for QuotaClaim { worker, claim, is_unresponsive } in quota_claims {
            let Some(WorkerCluster { room, .. }) = self.fleet.get_mut(&worker) else { continue };
            if is_unresponsive {
                room.doubt(now);
            }
            if claim.is_some() {
                room.claim(key, claim);
                self.claims.entry(key.clone()).or_default().push(worker);
            }
        }
    }

    pub(super) fn automate_quota(&mut self, key: &Key, now: Time) -> Automation {
        let context = self.basis.context(now);
        let queue = context.store.get::<ClusterQueue>(key).filter(|_| self.basis.config.gates.multi_kueue);
        let automate =
            |queue| federation::automate(context, &self.fleet, queue, self.queues.children_of(key));
        let automation = queue.map(automate).unwrap_or_default();
        match automation.is_wanted() {
            true => self.automated.insert(key.clone()),
            false => self.automated.remove(key),
        };
        automation
    }

    /// Beside stock Kueue, which writes the rest of the queue's status.
    pub(super) fn reconcile_quota_alone(&mut self, key: &Key, now: Time) -> Option<Request> {
        let automation = self.automate_quota(key, now);
        let queue = self.basis.store.get::<ClusterQueue>(key)?;
        let mut status = queue.status.clone();
        automation.show(&mut status.conditions, queue.metadata.generation, now);
        automation
            .request
            .or_else(|| Request::set_status(Resource::CLUSTER_QUEUE, &queue.metadata, &queue.status, &status))
    }

    pub(super) fn reconcile_automated_quota(&mut self, now: Time) {
        for key in &self.automated {
            self.agenda.at(Task::new(Resource::CLUSTER_QUEUE, key), now + COALESCING);
        }
    }

    /// For a change to which workers a check leads, or to which of them a selector lets through.
    pub(super) fn reconcile_steering(&mut self, resource: Resource, delta: &Delta) {
        let has_selector =
            |flavor: &ResourceFlavor| flavor.metadata.annotation(keys::CLUSTER_SELECTOR).is_some();
        let had_selector = delta.old.as_ref().and_then(typed).is_some_and(has_selector);
        if had_selector || self.basis.store.all().any(has_selector) {
            self.unaccounted.extend(self.basis.store.keys(Resource::WORKLOAD, None));
        }
        if resource != Resource::FLAVOR {
            self.reconcile_all(Resource::CLUSTER_QUEUE, None);
        }
    }
}
