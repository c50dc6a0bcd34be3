//! Finding the host: the worker through which a placed run is seen. A MultiKueueCluster's name may come to
//! lead elsewhere, so the [`WorkerIdentity`] on record has the last word.

use std::sync::Arc;

use super::remote_copy::{CopyRole, RemoteCopy};
use super::view::WorkloadView;
use crate::api::{ClusterQueue, Placement, PlacementState, Stamp, Time, WorkerIdentity, Workload};
use crate::federation::workers::fleet::WorkerCluster;
use crate::store::Store;

/// A worker that has been seen to be the placed run's cluster.
pub struct VerifiedHost {
    pub worker: Arc<str>,
    /// Since when its connection had been up. While that lasts, it is the same cluster.
    pub up_since: Time,
}

/// The identity of the `worker` that has admitted `copy`. If its queue cannot be read, the copy at
/// least tells this cluster from another that was sent the same offer.
pub fn identify<'a>(worker: &'a Store, copy: &'a Workload) -> WorkerIdentity<'a> {
    match copy.status.cluster_queue().and_then(|name| worker.named::<ClusterQueue>(name)) {
        Some(queue) => WorkerIdentity::ClusterQueue { name: &queue.metadata.name, uid: &queue.metadata.uid },
        None => WorkerIdentity::Copy(&copy.metadata.uid),
    }
}

impl<'a> WorkloadView<'a> {
    /// The worker by its name, unless that is gone or leads elsewhere and another name leads to it.
    pub(super) fn find_host(&self) -> Option<&'a Arc<str>> {
        let placement = self.placement.as_ref()?;
        let stamp = Some(self.stamp(&placement.cluster, placement.attempt));
        let is_it = |copy: &&RemoteCopy| Stamp::of(copy.meta()) == stamp && self.marks_the_place(copy);
        let holders = || self.copies.iter().filter(is_it).map(|it| it.worker);
        let named = self.fleet.get_key_value(placement.cluster.as_str());
        if let Some((name, remote)) = named
            && (holders().any(|holder| holder == name)
                || !remote.health.is_up()
                || placement.state == PlacementState::Stopped
                || self.has_identity(&remote.store))
        {
            return Some(name);
        }
        let is_it =
            |(_, remote): &(_, &WorkerCluster)| remote.health.is_up() && self.has_identity(&remote.store);
        holders().next().or_else(|| self.fleet.iter().find(is_it).or(named).map(|(name, _)| name))
    }

    /// Whether a copy that the host lacks is gone, rather than in some other cluster.
    pub fn is_same_cluster(&self, verified: Option<&VerifiedHost>) -> bool {
        let Some((host, remote)) = self.host.and_then(|host| self.fleet.get_key_value(host)) else {
            return false;
        };
        let (health, is_recorded) =
            (&remote.health, WorkerIdentity::queue_of(&self.workload.status).is_some());
        // The queue may have been deleted since, or be unreadable.
        let was_verified = |VerifiedHost { worker, up_since }: &VerifiedHost| {
            worker == host
                && (health.up_since() == Some(*up_since)
                    || (!is_recorded && *up_since >= health.tried_since()))
        };
        health.is_up()
            && (self.copies.iter().any(|copy| {
                copy.worker == host && copy.role == CopyRole::Placed && self.marks_the_place(copy)
            }) || self.has_identity(&remote.store)
                || verified.is_some_and(was_verified))
    }

    /// The placement on a worker that was given up and now answers again.
    pub fn returned(&self, verified: Option<&VerifiedHost>) -> Option<(Placement, Arc<str>)> {
        let placement = self.placement.clone().filter(Placement::is_lost)?;
        let host = self.host.filter(|host| self.is_up(host) && !self.is_host_out_of_service())?;
        self.is_same_cluster(verified).then(|| (placement, host.clone()))
    }

    /// For a copy with the placement's stamp. If the name has led to two clusters, each may hold one.
    fn marks_the_place(&self, copy: &RemoteCopy) -> bool {
        let shows_a_start = copy.is_job() || !copy.meta().owner_references.is_empty();
        let (name, uid) = match WorkerIdentity::of(&self.workload.status) {
            Some(WorkerIdentity::ClusterQueue { name, uid }) => (name, uid),
            Some(WorkerIdentity::Copy(uid)) => return shows_a_start || uid == copy.meta().uid,
            None => return true,
        };
        match self.fleet.get(copy.worker).and_then(|remote| remote.store.named::<ClusterQueue>(name)) {
            Some(queue) => queue.metadata.uid == uid,
            None => shows_a_start,
        }
    }

    fn has_identity(&self, worker: &Store) -> bool {
        WorkerIdentity::queue_of(&self.workload.status).is_some_and(|(name, uid)| {
            worker.named::<ClusterQueue>(name).is_some_and(|queue| queue.metadata.uid == uid)
        })
    }
}
