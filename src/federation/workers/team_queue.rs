//! The annotation by which a worker takes teams that are defined on the manager only.

use crate::api::{Key, MultiKueueCluster, Resource, TeamObstacle, keys, names};
use crate::store::Store;

/// The worker's ClusterQueue that a LocalQueue which is not there yet will lead to. It may name nothing.
pub fn queue_for_new_teams(cluster: &MultiKueueCluster) -> Option<&str> {
    cluster.metadata.annotation(keys::CLUSTER_QUEUE)
}

/// Whether the hub may make `local_queue` on the worker, leading to the ClusterQueue `name`. A LocalQueue's
/// `clusterQueue` cannot be corrected, so a mistyped name must never get into one.
pub fn check_new_team(worker: &Store, local_queue: &Key, name: &str) -> Result<(), TeamObstacle> {
    if is_reserved_namespace(&local_queue.namespace) {
        return Err(TeamObstacle::ReservedNamespace);
    }
    if !names::is_dns_subdomain(name) {
        return Err(TeamObstacle::InvalidName(name.into()));
    }
    if let Some(why) = worker.why_unserved(Resource::CLUSTER_QUEUE) {
        return Err(TeamObstacle::UnreadableQueues(why.into()));
    }
    let queue = worker.find(Resource::CLUSTER_QUEUE, &Key::global(name));
    match queue.is_some_and(|queue| !queue.meta().is_deleting()) {
        true => Ok(()),
        false => Err(TeamObstacle::NoSuchQueue(name.into())),
    }
}

/// Whether the hub keeps out of this namespace, even on a worker that takes new teams.
pub fn is_reserved_namespace(name: &str) -> bool {
    name.starts_with("kube-")
}
