//! Summing a worker's quota, and showing it on its MultiKueueCluster.

use std::collections::BTreeMap;

use crate::api::{ClusterQueue, Conditions, Quantity, Resource, Time, WorkerQuota, keys, quoted};
use crate::store::Store;

pub type Amounts<'a> = BTreeMap<&'a str, i64>;

/// Sets `mkhub.dev/Quota` from the worker's store.
pub fn show_quota(worker: &Store, is_up: bool, conditions: &mut Conditions, now: Time) {
    if !is_up {
        return conditions.remove(keys::WORKER_QUOTA);
    }
    if let Some(why) = worker.why_unserved(Resource::CLUSTER_QUEUE) {
        return conditions.set(keys::WORKER_QUOTA, false, "Unreadable", quoted(why), 0, now);
    }
    let (mut used, mut nominal) = (Amounts::new(), Amounts::new());
    for queue in worker.all::<ClusterQueue>() {
        add_nominal(&mut nominal, queue);
        for held in queue.status.flavors_reservation.iter().flat_map(|flavor| &flavor.resources) {
            add(&mut used, &held.name, held.total.unwrap_or_default());
        }
    }
    let quotas = nominal.into_iter().map(|(resource, nominal)| {
        let [used, nominal] =
            [used.get(resource).copied().unwrap_or(0), nominal].map(|it| Quantity::from_amount(resource, it));
        WorkerQuota { resource, used, nominal }
    });
    WorkerQuota::show(quotas, conditions, now);
}

pub fn add_nominal<'a>(sums: &mut Amounts<'a>, queue: &'a ClusterQueue) {
    queue
        .flavors()
        .flat_map(|flavor| &flavor.resources)
        .for_each(|quota| add(sums, &quota.name, quota.nominal_quota));
}

fn add<'a>(sums: &mut Amounts<'a>, resource: &'a str, quantity: Quantity) {
    let sum = sums.entry(resource).or_default();
    *sum = sum.saturating_add(quantity.amount(resource).max(0));
}
