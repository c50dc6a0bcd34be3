//! How well a Workload would fit on a worker. Only the worker's own answer is certain.

use std::cell::OnceCell;

use super::tracker::{CopyUsage, QuotaTracker, can_read};
use crate::api::{
    ClusterQueue, FlavorQuotas, PodSet, PodSetAssignment, ReclaimWithinCohortPolicy, Resource,
    ResourceFlavor, ResourceGroup, StopPolicy, WithinClusterQueuePolicy, Workload, WorkloadStatus, keys,
};
use crate::quota::{Amount, Charge, FlavorResource, NodeConstraints, NodeId, NodeKind, PODS, TreeView};
use crate::store::Store;

/// Victims are sought among only so many of the lowest priorities, which bounds the cost.
const MOST_PRIORITIES: usize = 64;
const FULL_LOAD: Amount = 1_000_000;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Free,
    Borrowing,
    Preempting,
    /// Only by preempting Workloads whose priority the hub cannot see.
    PerhapsPreempting,
    /// The worker's queues cannot be read.
    Unknown,
    Full,
    /// Not even if the worker were idle.
    Never,
}

pub struct Estimate {
    pub fit: Fit,
    /// In millionths of the nominal quota, how full the scarcest resource would then be.
    pub load: Amount,
    pub share: Option<CopyUsage>,
}

/// What the manager has charged a Workload, which a worker is expected to charge too.
pub struct RequestedQuota<'a> {
    workload: &'a Workload,
    parts: Vec<Part<'a>>,
}

struct Part<'a> {
    pod_set: &'a PodSet,
    count: Amount,
    amounts: Vec<(String, Amount)>,
    /// Read only if a flavor has labels or taints.
    constraints: OnceCell<NodeConstraints>,
}

struct FitTrial<'a> {
    quota: &'a QuotaTracker,
    store: &'a Store,
    queue: &'a ClusterQueue,
    id: NodeId,
    view: TreeView<'a>,
    requested: &'a RequestedQuota<'a>,
}

impl<'a> RequestedQuota<'a> {
    pub fn of(workload: &'a Workload, status: &WorkloadStatus) -> Self {
        let part = |given: &PodSetAssignment| {
            let pod_set = workload.spec.pod_sets.iter().find(|pod_set| pod_set.name == given.name)?;
            let amounts = given.resource_usage.iter().filter(|(name, _)| *name != PODS);
            Some(Part {
                pod_set,
                count: given.count.unwrap_or(pod_set.count).into(),
                amounts: amounts.map(|(name, used)| (name.clone(), used.amount(name).into())).collect(),
                constraints: OnceCell::new(),
            })
        };
        let given = status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        Self { workload, parts: given.filter_map(part).collect() }
    }
}

impl Part<'_> {
    fn amount(&self, resource: &str, is_shrunk: bool) -> Option<Amount> {
        let whole = match resource {
            PODS => self.count,
            _ => self.amounts.iter().find(|(name, _)| name == resource)?.1,
        };
        let fewest = self.pod_set.min_count.map(Amount::from).filter(|min| is_shrunk && *min < self.count);
        Some(fewest.map_or(whole, |fewest| whole * fewest / self.count.max(1)))
    }
}

impl From<Fit> for Estimate {
    fn from(fit: Fit) -> Self {
        Self { fit, load: FULL_LOAD, share: None }
    }
}

impl QuotaTracker {
    /// A claim for this same Workload is not counted against it. `new_teams` is the ClusterQueue that a
    /// missing LocalQueue would be made for.
    pub fn estimate(&self, store: &Store, requested: &RequestedQuota, new_teams: Option<&str>) -> Estimate {
        if !can_read(store, Resource::LOCAL_QUEUE) || !can_read(store, Resource::CLUSTER_QUEUE) {
            return Fit::Unknown.into();
        }
        let local = store.local_queue_of(requested.workload).map(|local| &local.spec);
        let name = local.map_or(new_teams, |local| local.cluster_queue.as_deref()).unwrap_or_default();
        let (Some(queue), Some(id)) =
            (store.named::<ClusterQueue>(name), self.tree.find(NodeKind::Queue, name))
        else {
            return Fit::Full.into();
        };
        if [local.map_or(StopPolicy::None, |local| local.stop_policy), queue.spec.stop_policy]
            != [StopPolicy::None; 2]
            || queue.status.conditions.is_false(keys::ACTIVE)
        {
            return Fit::Full.into();
        }
        let mut view = self.tree.view();
        if let Some(own) =
            self.claimed.get(&requested.workload.metadata.key()).filter(|own| own.queue == name)
        {
            view.release(id, &own.charge);
        }
        let trial = FitTrial { quota: self, store, queue, id, view, requested };
        let whole = trial.run(false);
        let can_shrink = requested.parts.iter().any(|part| part.pod_set.min_count.is_some());
        if whole.fit < Fit::Full || !can_shrink {
            return whole;
        }
        // A worker with room for only some of the pods is no better than any other.
        trial.run(true).fit.max(Fit::Full).into()
    }
}

impl FitTrial<'_> {
    fn run(&self, is_shrunk: bool) -> Estimate {
        let (mut fit, mut charge) = (Fit::Free, Charge::default());
        let groups = &self.queue.spec.resource_groups;
        for part in &self.requested.parts {
            let is_covered =
                |name: &String| groups.iter().any(|group| group.covered_resources.contains(name));
            if part.amounts.iter().any(|(name, amount)| *amount > 0 && !is_covered(name)) {
                return Fit::Never.into();
            }
            for group in groups {
                let (group_fit, taken) = self.best_flavor(group, part, is_shrunk, &charge);
                taken.iter().for_each(|(flavor_resource, amount)| charge.add(flavor_resource, amount));
                fit = fit.max(group_fit);
            }
        }
        let load = |(flavor_resource, amount): (FlavorResource, Amount)| {
            let node_quota = self.view.node_quota(self.id, flavor_resource);
            (node_quota.used + amount).saturating_mul(FULL_LOAD) / node_quota.total().max(1)
        };
        let load = charge.iter().filter(|(_, amount)| *amount > 0).map(load).max().unwrap_or(0);
        let (queue, priority) = (self.queue.metadata.name.clone(), self.requested.workload.priority());
        Estimate { fit, load, share: Some(CopyUsage { queue, priority, charge }) }
    }

    fn best_flavor(
        &self,
        group: &ResourceGroup,
        part: &Part,
        is_shrunk: bool,
        taken: &Charge,
    ) -> (Fit, Charge) {
        let wanted = group.covered_resources.iter();
        let wanted: Vec<_> = wanted.filter_map(|name| Some((name, part.amount(name, is_shrunk)?))).collect();
        if wanted.is_empty() {
            return (Fit::Free, Charge::default());
        }
        let offer = |flavor: &FlavorQuotas| {
            let flavor_resources = wanted
                .iter()
                .map(|(name, amount)| Some((self.quota.flavor_resources.find(&flavor.name, name)?, *amount)));
            let charge: Charge = flavor_resources.collect::<Option<_>>()?;
            let fit = charge
                .iter()
                .map(|(flavor_resource, amount)| {
                    self.grade(flavor_resource, taken.get(flavor_resource) + amount)
                })
                .max()?;
            Some((fit, charge))
        };
        let offers = group.flavors.iter().filter(|flavor| self.suits(flavor, part)).filter_map(offer);
        offers.min_by_key(|(fit, _)| *fit).unwrap_or((Fit::Never, Charge::default()))
    }

    /// A flavor that cannot be read is taken to suit.
    fn suits(&self, flavor: &FlavorQuotas, part: &Part) -> bool {
        let spec = self.store.named::<ResourceFlavor>(&flavor.name).map(|flavor| &flavor.spec);
        spec.filter(|spec| !spec.node_labels.is_empty() || !spec.node_taints.is_empty()).is_none_or(|spec| {
            let constraints = part.constraints.get_or_init(|| NodeConstraints::of(part.pod_set));
            constraints.untolerated_taint(spec).is_none() && constraints.allows_labels(&spec.node_labels)
        })
    }

    fn grade(&self, flavor_resource: FlavorResource, amount: Amount) -> Fit {
        let node_quota = self.view.node_quota(self.id, flavor_resource);
        if amount <= self.view.free(self.id, flavor_resource) {
            return if amount > 0 && node_quota.used + amount > node_quota.total() {
                Fit::Borrowing
            } else {
                Fit::Free
            };
        }
        let is_in_cohort = self.queue.spec.cohort_name.is_some();
        if amount > self.view.ceiling(self.id, flavor_resource) {
            let may_borrow_unseen = is_in_cohort && !can_read(self.store, Resource::COHORT);
            return if may_borrow_unseen { Fit::Full } else { Fit::Never };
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
        } else {
            Fit::Full
        }
    }

    /// How much of the queue's own use the Workload can certainly preempt, and how much at most.
    fn victims(&self, flavor_resource: FlavorResource) -> (Amount, Amount) {
        let Some(queue_usage) = self.quota.queues.get(&self.id) else { return (0, 0) };
        let priority = self.requested.workload.priority();
        let equal = match self.queue.spec.preemption.within_cluster_queue {
            WithinClusterQueuePolicy::Never => return (0, 0),
            WithinClusterQueuePolicy::LowerPriority => None,
            WithinClusterQueuePolicy::LowerOrNewerEqualPriority => {
                queue_usage.by_priority.get(&(flavor_resource, priority))
            }
        };
        let lower = queue_usage
            .by_priority
            .range((flavor_resource, i32::MIN)..(flavor_resource, priority))
            .take(MOST_PRIORITIES);
        let lower: Amount = lower.map(|(_, amount)| amount).sum();
        let others = queue_usage.estimates.get(&flavor_resource).map_or(0, |estimate| estimate.others());
        (lower, lower + equal.copied().unwrap_or(0) + others)
    }
}
