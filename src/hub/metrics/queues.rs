//! The gauges of ClusterQueues and LocalQueues.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{GaugeSources, meters_local_queue};
use crate::api::{
    ClusterQueue, ConditionStatus, LocalQueue, PendingReason, Quantity, ResourceQuota, StopPolicy, Workload,
    keys,
};
use crate::metrics::{PerQueue, Series, kueue, own};
use crate::queueing::{InadmissibleReason, QueueTotals};
use crate::quota::{NodeKind, Share};

/// What the running totals leave out, counted over the Workloads of a queue.
#[derive(Default)]
struct WorkloadCounts<'a> {
    active: i32,
    inadmissible: i32,
    /// Those of the pending that lack only a worker.
    without_worker: i32,
    finished: i32,
    /// What the pending ones ask for, by resource.
    wanted: BTreeMap<&'a str, f64>,
}

impl GaugeSources<'_> {
    pub(super) fn measure_queues(&self, series: &mut Series) {
        let store = self.store;
        let mut sums = HashMap::<&str, WorkloadCounts>::default();
        for queue in store.all::<LocalQueue>() {
            let (key, parent_name) =
                (queue.metadata.key(), queue.spec.cluster_queue.as_deref().unwrap_or_default());
            let parent = store.named::<ClusterQueue>(parent_name);
            let counts = self.count_workloads(queue);
            if meters_local_queue(self.config, queue) {
                let totals = self.queues.totals(&key);
                for (metric, rest, count) in counts.counts(totals) {
                    series.add_for_local_queue(metric, &key, rest, count.into());
                }
                measure_local_queue(queue, parent, totals, series);
            }
            sums.entry(parent_name).or_default().absorb(counts);
        }
        for queue in store.all::<ClusterQueue>() {
            let (key, name) = (queue.metadata.key(), queue.metadata.name.as_str());
            let (counts, totals) = (sums.remove(name).unwrap_or_default(), self.queues.totals(&key));
            for (metric, rest, count) in counts.counts(totals) {
                series.add_for_cluster_queue(metric, name, rest, count.into());
            }
            series.add(&own::WITHOUT_WORKER, &[name], counts.without_worker.into());
            let status = match self.queues.shown_state(self.workloads.scheduler(), name) {
                _ if queue.metadata.is_deleting() => "terminating",
                Some(queue_state) if queue_state.fault.is_none() => "active",
                _ => "pending",
            };
            for each in ["pending", "active", "terminating"] {
                series.add(&kueue::QUEUE_STATUS, &[name, each], (each == status).into());
            }
            if self.config.metrics.has_cluster_queue_resources {
                self.measure_resources(queue, totals, &counts, series);
            }
        }
    }

    fn count_workloads(&self, local_queue: &LocalQueue) -> WorkloadCounts<'_> {
        let is_open = local_queue.spec.stop_policy == StopPolicy::None;
        let mut counts = WorkloadCounts::default();
        for key in self.queues.members_of(&local_queue.metadata.key()) {
            let Some((workload, tracked)) = self.store.get::<Workload>(key).zip(self.workloads.get(key))
            else {
                continue;
            };
            let kept_out = tracked.queueing.inadmissible();
            // As in Kueue, a Workload that is gated, or whose LocalQueue is stopped, has not joined the queue.
            let is_gated =
                matches!(kept_out, Some(InadmissibleReason::Pending(PendingReason::AdmissionGated(_))));
            if workload.status.is_finished() {
                counts.finished += 1;
            } else if is_open && !is_gated && workload.spec.active && !workload.status.has_quota() {
                match kept_out.is_some() || self.workloads.scheduler().is_parked(key) {
                    true => counts.inadmissible += 1,
                    false => counts.active += 1,
                }
                counts.without_worker += i32::from(workload.status.awaits_worker());
                for (resource, amount) in
                    workload.status.resource_requests.iter().flat_map(|set| &set.resources)
                {
                    *counts.wanted.entry(resource).or_default() += amount.as_f64();
                }
            }
        }
        counts
    }

    fn measure_resources(
        &self,
        queue: &ClusterQueue,
        totals: &QueueTotals,
        counts: &WorkloadCounts,
        series: &mut Series,
    ) {
        let (name, cohort) =
            (queue.metadata.name.as_str(), queue.spec.cohort_name.as_deref().unwrap_or_default());
        let limit = |limit: Option<Quantity>| limit.map_or(f64::INFINITY, Quantity::as_f64);
        for (flavor, quota) in quotas(queue) {
            let labels = [cohort, name, flavor, &quota.name];
            series.add(&kueue::NOMINAL_QUOTA, &labels, quota.nominal_quota.as_f64());
            series.add(&kueue::BORROWING_LIMIT, &labels, limit(quota.borrowing_limit));
            series.add(&kueue::LENDING_LIMIT, &labels, limit(quota.lending_limit));
            series.add(&kueue::RESERVED_AMOUNT, &labels, held(totals, flavor, &quota.name, false));
            series.add(&kueue::USED_AMOUNT, &labels, held(totals, flavor, &quota.name, true));
            series.add(&kueue::PENDING_AMOUNT, &[name, &quota.name], 0.0);
        }
        for (resource, amount) in &counts.wanted {
            series.add(&kueue::PENDING_AMOUNT, &[name, resource], *amount);
        }
        if let Some(share) = self.workloads.scheduler().share(NodeKind::Queue, name, Share::exact) {
            series.add(&kueue::QUEUE_SHARE, &[name, cohort], share);
        }
    }
}

impl WorkloadCounts<'_> {
    fn absorb(&mut self, other: Self) {
        self.active += other.active;
        self.inadmissible += other.inadmissible;
        self.without_worker += other.without_worker;
        self.finished += other.finished;
        for (resource, amount) in other.wanted {
            *self.wanted.entry(resource).or_default() += amount;
        }
    }

    fn counts(&self, totals: &QueueTotals) -> [(&'static PerQueue, &'static [&'static str], i32); 5] {
        [
            (&kueue::PENDING, &["active"], self.active),
            (&kueue::PENDING, &["inadmissible"], self.inadmissible),
            (&kueue::RESERVING, &[], totals.reserving),
            (&kueue::ADMITTED, &[], totals.admitted),
            (&kueue::FINISHED, &[], self.finished),
        ]
    }
}

fn measure_local_queue(
    queue: &LocalQueue,
    parent: Option<&ClusterQueue>,
    totals: &QueueTotals,
    series: &mut Series,
) {
    let (name, namespace) = (queue.metadata.name.as_str(), queue.metadata.namespace.as_str());
    let status = queue.status.conditions.get(keys::ACTIVE).map(|active| active.status).unwrap_or_default();
    for (each, label) in [
        (ConditionStatus::True, "True"),
        (ConditionStatus::False, "False"),
        (ConditionStatus::Unknown, "Unknown"),
    ] {
        series.add(&kueue::LOCAL_STATUS, &[name, namespace, label], (each == status).into());
    }
    for (flavor, quota) in parent.into_iter().flat_map(quotas) {
        let labels = [name, namespace, flavor, &quota.name];
        series.add(&kueue::LOCAL_RESERVED_AMOUNT, &labels, held(totals, flavor, &quota.name, false));
        series.add(&kueue::LOCAL_USED_AMOUNT, &labels, held(totals, flavor, &quota.name, true));
    }
}

fn quotas(queue: &ClusterQueue) -> impl Iterator<Item = (&str, &ResourceQuota)> {
    queue.flavors().flat_map(|flavor| flavor.resources.iter().map(|quota| (flavor.name.as_str(), quota)))
}

/// In whole units, such as CPUs and bytes.
pub(super) fn held(totals: &QueueTotals, flavor: &str, resource: &str, only_admitted: bool) -> f64 {
    Quantity::from_amount(resource, totals.amount(flavor, resource, only_admitted)).as_f64()
}
