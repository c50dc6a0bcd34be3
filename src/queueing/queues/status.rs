//! The status that a queue should show.

use super::{ClusterQueueState, QueueTotals};
use crate::api::{
    ClusterQueue, ClusterQueueStatus, FairSharingStatus, FlavorQuotas, FlavorUsage, LocalQueue,
    LocalQueueFlavorUsage, LocalQueueResourceUsage, LocalQueueStatus, Quantity, ResourceQuota, ResourceUsage,
    StopPolicy, Time, keys,
};

/// The schema allows a queue more flavors than its status, and a longer status could never be stored.
const MOST_FLAVORS: usize = 64;

pub fn cluster_queue_status(
    queue: &ClusterQueue,
    queue_state: &ClusterQueueState,
    totals: &QueueTotals,
    pending: i32,
    share: Option<i64>,
    now: Time,
) -> ClusterQueueStatus {
    let mut conditions = queue.status.conditions.clone();
    let (reason, message) = queue_state
        .fault
        .as_ref()
        .map_or(("Ready", "Can admit new workloads"), |(reason, message)| (reason, message));
    conditions.set(
        keys::ACTIVE,
        queue_state.fault.is_none(),
        reason,
        message,
        queue.metadata.generation,
        now,
    );
    ClusterQueueStatus {
        conditions,
        flavors_reservation: usage(queue, totals, false).collect(),
        flavors_usage: usage(queue, totals, true).collect(),
        pending_workloads: pending,
        reserving_workloads: totals.reserving,
        admitted_workloads: totals.admitted,
        fair_sharing: share.map(|weighted_share| FairSharingStatus { weighted_share }),
    }
}

pub fn local_queue_status(
    queue: &LocalQueue,
    parent: Option<(&ClusterQueue, &ClusterQueueState)>,
    totals: &QueueTotals,
    now: Time,
) -> LocalQueueStatus {
    let (reason, message) = match parent {
        _ if queue.spec.stop_policy != StopPolicy::None => ("Stopped", "LocalQueue is stopped"),
        None => ("ClusterQueueDoesNotExist", "Can't submit new workloads to clusterQueue"),
        Some((_, queue_state)) if queue_state.fault.is_some() => {
            ("ClusterQueueIsInactive", "Can't submit new workloads to clusterQueue")
        }
        Some(_) => ("Ready", "Can submit new workloads to localQueue"),
    };
    let mut conditions = queue.status.conditions.clone();
    conditions.set(keys::ACTIVE, reason == "Ready", reason, message, queue.metadata.generation, now);
    let without_borrowing = |flavor: FlavorUsage| {
        let resources = flavor
            .resources
            .into_iter()
            .map(|used| LocalQueueResourceUsage { name: used.name, total: used.total });
        LocalQueueFlavorUsage { name: flavor.name, resources: resources.collect() }
    };
    let flavors = |only_admitted| {
        parent
            .into_iter()
            .flat_map(|(parent, _)| usage(parent, totals, only_admitted))
            .map(without_borrowing)
            .collect()
    };
    let held = if parent.is_some() { totals } else { QueueTotals::NONE };
    LocalQueueStatus {
        conditions,
        pending_workloads: totals.pending,
        reserving_workloads: held.reserving,
        admitted_workloads: held.admitted,
        flavors_reservation: flavors(false),
        flavors_usage: flavors(true),
        fair_sharing: None,
    }
}

fn usage(
    queue: &ClusterQueue,
    totals: &QueueTotals,
    only_admitted: bool,
) -> impl Iterator<Item = FlavorUsage> {
    let used = move |flavor: &FlavorQuotas, quota: &ResourceQuota| {
        let total = totals.amount(&flavor.name, &quota.name, only_admitted);
        let excess = total.saturating_sub(quota.nominal_quota.amount(&quota.name)).max(0);
        let borrowed = if queue.spec.cohort_name.is_some() { excess } else { 0 };
        let shown = |amount| Some(Quantity::from_amount(&quota.name, amount));
        ResourceUsage { name: quota.name.clone(), total: shown(total), borrowed: shown(borrowed) }
    };
    queue.flavors().take(MOST_FLAVORS).map(move |flavor| {
        let mut resources = Vec::from_iter(flavor.resources.iter().map(|quota| used(flavor, quota)));
        resources.sort_by(|one, other| one.name.cmp(&other.name));
        FlavorUsage { name: flavor.name.clone(), resources }
    })
}
