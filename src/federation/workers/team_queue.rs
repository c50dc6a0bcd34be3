//! The annotation by which a worker takes teams that are defined on the manager only.

use crate::api::{MultiKueueCluster, keys};

/// The worker's ClusterQueue that a LocalQueue which is not there yet will lead to. It may name nothing.
pub fn queue_for_new_teams(cluster: &MultiKueueCluster) -> Option<&str> {
    cluster.metadata.annotation(keys::CLUSTER_QUEUE)
}

/// Whether the hub keeps out of this namespace, even on a worker that takes new teams.
pub fn is_reserved_namespace(name: &str) -> bool {
    name.starts_with("kube-")
}
