//! Showing a worker's flavors, queues and kinds on its MultiKueueCluster.

use std::collections::BTreeMap;

use super::namespaces::NAMESPACE_KINDS;
use super::quota::{can_read, is_quota_kind};
use crate::api::{
    ClusterQueue, Cohort, Conditions, FlavorCapacity, FlavorDomains, FlavorQuotas, FreeDomains, LocalQueue,
    Quantity, QueueCapacity, Resource, ResourceFlavor, ResourceList, Time, WorkerCapacity, keys,
};
use crate::store::Store;

/// Sets `mkhub.dev/Capacity` from the worker's store.
pub fn show_capacity(worker: &Store, is_up: bool, conditions: &mut Conditions, now: Time) {
    if !is_up {
        return conditions.remove(keys::WORKER_CAPACITY);
    }
    // An object that cannot be decoded may hold anything.
    let is_known = |resource| {
        can_read(worker, resource)
            && worker.keys(resource, None).iter().all(|key| !worker.is_unreadable(resource, key))
    };
    let has_queues = is_known(Resource::CLUSTER_QUEUE);
    let has_cohorts = worker.all::<ClusterQueue>().any(|queue| queue.spec.cohort_name.is_some());
    let unserved = worker.unserved().filter(|kind| !is_quota_kind(*kind) && !NAMESPACE_KINDS.contains(kind));
    let capacity = WorkerCapacity {
        flavors: has_queues.then(|| flavors(worker)),
        queues: (has_queues && is_known(Resource::LOCAL_QUEUE)).then(|| queues(worker)),
        has_hidden_quota: has_cohorts && !is_known(Resource::COHORT),
        unserved: unserved.map(|it| WorkerCapacity::kind_name(it.group(), it.kind)).collect(),
    };
    capacity.show(conditions, now);
}

fn flavors(worker: &Store) -> BTreeMap<String, FlavorCapacity> {
    let mut flavors = BTreeMap::<_, FlavorCapacity>::new();
    let of_cohorts =
        worker.all::<Cohort>().flat_map(|it| &it.spec.resource_groups).flat_map(|it| &it.flavors);
    for quotas in worker.all::<ClusterQueue>().flat_map(ClusterQueue::flavors).chain(of_cohorts) {
        add_nominal(&mut flavors.entry(quotas.name.clone()).or_default().nominal, quotas);
    }
    for usage in worker.all::<ClusterQueue>().flat_map(|queue| &queue.status.flavors_reservation) {
        let Some(flavor) = flavors.get_mut(&usage.name) else { continue };
        for held in &usage.resources {
            add(&mut flavor.used, &held.name, held.total.unwrap_or_default());
        }
    }
    let mut reports =
        BTreeMap::from_iter(worker.all::<ClusterQueue>().flat_map(|queue| FreeDomains::of(queue).0));
    for (name, flavor) in &mut flavors {
        flavor.domains = reports.remove(name).map(FlavorDomains::outline);
        // A queue's first status is no change in use, and must not cost a write.
        flavor.used.retain(|_, used| !used.is_zero());
        flavor.spec = worker.named::<ResourceFlavor>(name).map(|it| it.spec.clone());
    }
    flavors
}

fn queues(worker: &Store) -> BTreeMap<String, QueueCapacity> {
    let mut queues = BTreeMap::<_, QueueCapacity>::new();
    for queue in worker.all::<ClusterQueue>() {
        let shown = queues.entry(queue.metadata.name.clone()).or_default();
        shown.in_cohort = queue.spec.cohort_name.is_some();
        for quotas in queue.flavors() {
            add_nominal(shown.nominal.entry(quotas.name.clone()).or_default(), quotas);
        }
    }
    for local in worker.all::<LocalQueue>() {
        if let Some(queue) = local.spec.cluster_queue.as_ref().and_then(|name| queues.get_mut(name)) {
            queue.local_queues.insert(local.metadata.key().to_string());
        }
    }
    queues
}

fn add_nominal(sums: &mut ResourceList, quotas: &FlavorQuotas) {
    quotas.resources.iter().for_each(|quota| add(sums, &quota.name, quota.nominal_quota));
}

/// In whole amounts, so that the text does not depend on the order of the terms or on their notation.
fn add(sums: &mut ResourceList, resource: &str, quantity: Quantity) {
    let sum = sums.entry(resource.to_owned()).or_default();
    let amount = sum.amount(resource).saturating_add(quantity.amount(resource).max(0));
    *sum = Quantity::from_amount(resource, amount);
}
