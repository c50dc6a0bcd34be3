//! What a hub has seen of each worker, and what people have said of it. A write can land long after
//! it was decided, so a reason that has once held justifies it.

use std::time::Duration;

use super::Referee;
use super::runs::Stamp;
use crate::api::{MultiKueueCluster, Time, keys};
use crate::sim::server::Stored;

#[derive(Default)]
pub struct Worker {
    /// The servers that its name has led to.
    pub servers: Vec<usize>,
    /// Since when it has been stored as inactive.
    inactive_since: Option<Time>,
    /// Since when the hub has been unable to list its jobs.
    unseen_since: Option<Time>,
    /// At some point it had been away for the whole timeout.
    was_overdue: bool,
    pub was_unseen: bool,
    pub was_drained: bool,
    pub was_out_of_service: bool,
    /// The UIDs of the copies that a person wants removed.
    pub discarded: Vec<String>,
}

impl Worker {
    pub fn has_been_overdue(&mut self, timeout: Duration, now: Time) -> bool {
        // Stored times are cut to whole seconds.
        let is_long_ago = |since: Time| now.since(since).as_secs() + 1 >= timeout.as_secs();
        self.was_overdue |= self.unseen_since.into_iter().chain(self.inactive_since).any(is_long_ago);
        self.was_overdue
    }
}

impl Referee {
    pub fn record_route(&mut self, manager: usize, name: &str, server: usize) {
        let worker = self.worker(manager, name);
        worker.was_unseen |= worker.servers.iter().any(|earlier| *earlier != server);
        worker.servers.push(server);
    }

    pub fn record_sight(&mut self, manager: usize, name: &str, is_seen: bool, now: Time) {
        let worker = self.worker_at(manager, name, now);
        worker.unseen_since = (!is_seen).then(|| worker.unseen_since.unwrap_or(now));
        worker.was_unseen |= !is_seen;
    }

    pub(super) fn follow_registration(&mut self, manager: usize, stored: &Stored, is_gone: bool, now: Time) {
        let (cluster, meta) = (stored.typed::<MultiKueueCluster>(), stored.meta());
        let worker = self.worker_at(manager, &meta.name, now);
        worker.was_unseen |= is_gone;
        worker.was_drained |= meta.annotation(keys::DRAIN).is_some();
        worker.was_out_of_service |= meta.annotation(keys::OUT_OF_SERVICE).is_some();
        worker.discarded.extend(cluster.discarded().map(str::to_owned));
        // The loss timer runs from the stored time, however late that write landed.
        let conditions = &cluster.status.conditions;
        let inactive = conditions.get(keys::ACTIVE).filter(|_| !is_gone && conditions.is_false(keys::ACTIVE));
        worker.inactive_since = inactive.map(|condition| condition.last_transition_time);
    }

    /// The workers through which the manager may follow a run: by its name, or another for its server.
    pub(super) fn hosts(&mut self, manager: usize, stamp: &Stamp) -> impl Iterator<Item = &mut Worker> {
        let places =
            Vec::from_iter(self.offers.iter().filter(|(it, _)| it == stamp).map(|(_, server)| *server));
        let own = self.workers.iter_mut().filter(move |((owner, _), _)| *owner == manager);
        own.map(|(_, worker)| worker)
            .filter(move |it| it.servers.iter().any(|server| places.contains(server)))
    }

    fn worker(&mut self, manager: usize, name: &str) -> &mut Worker {
        self.workers.entry((manager, name.to_owned())).or_default()
    }

    /// Takes note of the outage so far, before it is changed.
    fn worker_at(&mut self, manager: usize, name: &str, now: Time) -> &mut Worker {
        let timeout = self.config.multi_kueue.worker_lost_timeout;
        let worker = self.worker(manager, name);
        worker.has_been_overdue(timeout, now);
        worker
    }
}
