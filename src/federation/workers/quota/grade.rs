//! How well an amount of one flavor's resource would fit into one queue of a worker.

use super::tracker::{QuotaTracker, can_read};
use crate::api::{ClusterQueue, ReclaimWithinCohortPolicy, Resource, WithinClusterQueuePolicy};
use crate::quota::{Amount, Charge, CopyUsage, Fit, FlavorResource, NodeId, TreeView};
use crate::store::Store;

/// Victims are sought among only so many of the lowest priorities, which bounds the cost.
const MOST_PRIORITIES: usize = 64;

/// A worker's queue, as a Workload of this priority finds it.
pub(super) struct WorkerQueue<'a> {
    pub quota: &'a QuotaTracker,
    pub store: &'a Store,
    pub queue: &'a ClusterQueue,
    pub id: NodeId,
    pub view: TreeView<'a>,
    pub priority: i32,
}

impl WorkerQueue<'_> {
    pub fn grade(&self, flavor_resource: FlavorResource, amount: Amount) -> Fit {
        let node_quota = self.view.node_quota(self.id, flavor_resource);
        if amount <= self.view.free(self.id, flavor_resource) {
            return if amount > 0 && node_quota.used + amount > node_quota.total() {
                Fit::Borrowing
            } else {
                Fit::Free
            };
        }
        let is_in_cohort = self.queue.spec.cohort_name.is_some();
        let may_borrow_unseen = is_in_cohort && !can_read(self.store, Resource::COHORT);
        if amount > self.view.ceiling(self.id, flavor_resource) {
            return if may_borrow_unseen { Fit::Contended } else { Fit::Never };
        }
        let fits_without = |freed: Amount| {
            let mut view = self.view.clone();
            view.release(self.id, &Charge::from_iter([(flavor_resource, freed)]));
            amount <= view.free(self.id, flavor_resource)
        };
        let (certain, possible) = self.victims(flavor_resource);
        let reclaim = self.queue.spec.preemption.reclaim_within_cohort;
        let is_owed = node_quota.used - certain + amount <= node_quota.total();
        if (amount <= node_quota.total() && fits_without(certain))
            || (is_owed && reclaim == ReclaimWithinCohortPolicy::Any)
        {
            Fit::Preempting
        } else if fits_without(possible) || (is_in_cohort && reclaim != ReclaimWithinCohortPolicy::Never) {
            Fit::PerhapsPreempting
        } else if may_borrow_unseen
            || self.others_use(flavor_resource) > 0
            || (is_in_cohort && self.quota.others.get(&flavor_resource).is_some_and(|used| *used > 0))
        {
            Fit::Contended
        } else {
            Fit::Full
        }
    }

    /// How much of the queue's own use the Workload can certainly preempt, and how much at most.
    fn victims(&self, flavor_resource: FlavorResource) -> (Amount, Amount) {
        let Some(queue_usage) = self.quota.queues.get(&self.id) else { return (0, 0) };
        let equal = match self.queue.spec.preemption.within_cluster_queue {
            WithinClusterQueuePolicy::Never => return (0, 0),
            WithinClusterQueuePolicy::LowerPriority => None,
            WithinClusterQueuePolicy::LowerOrNewerEqualPriority => {
                queue_usage.by_priority.get(&(flavor_resource, self.priority))
            }
        };
        let lower = queue_usage
            .by_priority
            .range((flavor_resource, i32::MIN)..(flavor_resource, self.priority))
            .take(MOST_PRIORITIES);
        let is_counted =
            |it: &&CopyUsage| it.priority < self.priority && it.queue == self.queue.metadata.name;
        let loose: Amount =
            self.quota.loose_shares().filter(is_counted).map(|it| it.charge.get(flavor_resource)).sum();
        let lower = (lower.map(|(_, amount)| amount).sum::<Amount>() - loose).max(0);
        (lower, lower + equal.copied().unwrap_or(0) + self.others_use(flavor_resource))
    }

    fn others_use(&self, flavor_resource: FlavorResource) -> Amount {
        let estimate =
            self.quota.queues.get(&self.id).and_then(|usage| usage.estimates.get(&flavor_resource));
        estimate.map_or(0, |estimate| estimate.others())
    }
}
