//! Kueue's finalizer, which keeps what is deleted for as long as something uses it.

use super::QueueTotals;
use crate::api::{ClusterQueue, Meta, Request, Resource, ResourceFlavor, keys};
use crate::store::Store;

pub fn cluster_queue_finalizer(queue: &ClusterQueue, totals: &QueueTotals) -> Option<Request> {
    finalizer(Resource::CLUSTER_QUEUE, &queue.metadata, || totals.reserving > 0)
}

/// For a ResourceFlavor or an AdmissionCheck, which stays for as long as a ClusterQueue names it.
pub fn flavor_or_check_finalizer(store: &Store, resource: Resource, meta: &Meta) -> Option<Request> {
    let names_it = |queue: &ClusterQueue| match resource {
        Resource::FLAVOR => queue.flavors().any(|flavor| flavor.name == meta.name),
        _ => queue.check_rules().iter().any(|rule| rule.name == meta.name),
    };
    finalizer(resource, meta, || store.all().any(names_it))
}

/// A Topology stays for as long as a flavor names it.
pub fn topology_finalizer(store: &Store, meta: &Meta) -> Option<Request> {
    let names_it = |flavor: &ResourceFlavor| flavor.spec.topology_name.as_ref() == Some(&meta.name);
    finalizer(Resource::TOPOLOGY, meta, || store.all().any(names_it))
}

fn finalizer(resource: Resource, meta: &Meta, is_used: impl Fn() -> bool) -> Option<Request> {
    Request::set_in_use(
        resource,
        meta,
        !meta.is_deleting() || (meta.has_finalizer(keys::IN_USE) && is_used()),
    )
}
