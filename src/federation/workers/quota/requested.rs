//! What a Workload asks of a worker's quota. The worker is expected to count as the manager does.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{Admission, ClusterQueue, Key, PodSet, PodSetAssignment, TopologyRequest, Workload};
use crate::quota::{Amount, Applicant, Demand, DomainNeed, NodeConstraints, PODS, PodSetDemand};

pub struct RequestedQuota<'a> {
    pub key: Key,
    pub local_queue: Key,
    pub priority: i32,
    /// The manager's queue, if its flavors have to match the worker's.
    pub queue: Option<&'a ClusterQueue>,
    pub(super) parts: Vec<Part<'a>>,
}

pub(super) struct Part<'a> {
    pub name: Arc<str>,
    count: Amount,
    min_count: Amount,
    pub amounts: Vec<(Arc<str>, Amount)>,
    /// By resource, the manager's flavors, once it has reserved quota.
    pub charged: BTreeMap<String, String>,
    constraints: Constraints<'a>,
    pub topology: Option<TopologyRequest>,
}

enum Constraints<'a> {
    Known(&'a NodeConstraints),
    /// Read only if a flavor has labels or taints.
    InTemplate(&'a PodSet, OnceCell<NodeConstraints>),
}

impl<'a> RequestedQuota<'a> {
    /// As `admission` charges it.
    pub fn reserved(
        workload: &'a Workload,
        admission: Option<&Admission>,
        queue: Option<&'a ClusterQueue>,
    ) -> Self {
        let part = |given: &PodSetAssignment| {
            let pod_set = workload.spec.pod_sets.iter().find(|pod_set| pod_set.name == given.name)?;
            let amounts = given.resource_usage.iter().filter(|(name, _)| *name != PODS);
            let count = given.count.unwrap_or(pod_set.count);
            Some(Part {
                name: pod_set.name.as_str().into(),
                count: count.into(),
                min_count: pod_set.min_count.unwrap_or(count).into(),
                amounts: amounts
                    .map(|(name, used)| (name.as_str().into(), used.amount(name).into()))
                    .collect(),
                charged: given.flavors.iter().map(|(name, flavor)| (name.clone(), flavor.clone())).collect(),
                constraints: Constraints::InTemplate(pod_set, OnceCell::new()),
                topology: pod_set.asked_topology(),
            })
        };
        let given = admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        Self {
            key: workload.metadata.key(),
            local_queue: workload.local_queue(),
            priority: workload.priority(),
            queue,
            parts: given.filter_map(part).collect(),
        }
    }

    /// As `queue` would charge it.
    pub fn waiting(
        applicant: &Applicant,
        demand: &'a Demand,
        local_queue: Key,
        queue: &'a ClusterQueue,
    ) -> Self {
        let part = |(pod_set, count): (&'a PodSetDemand, &i32)| {
            let amounts = pod_set.amounts(*count).filter(|(name, _)| ***name != *PODS);
            let amounts = amounts.filter(|(name, _)| queue.resources_beside(name).is_some());
            Part {
                name: pod_set.name.clone(),
                count: (*count).into(),
                min_count: pod_set.min_count.into(),
                amounts: amounts.map(|(name, amount)| (name.clone(), amount.into())).collect(),
                charged: BTreeMap::new(),
                constraints: Constraints::Known(&pod_set.constraints),
                topology: pod_set.topology_request().cloned(),
            }
        };
        Self {
            key: applicant.key.clone(),
            local_queue,
            priority: applicant.priority,
            queue: Some(queue),
            parts: demand.pod_sets().iter().zip(applicant.counts).map(part).collect(),
        }
    }

    pub(super) fn can_shrink(&self) -> bool {
        self.parts.iter().any(|part| part.min_count < part.count)
    }
}

impl Part<'_> {
    pub fn amount(&self, resource: &str, is_shrunk: bool) -> Option<Amount> {
        let whole = match resource {
            PODS => self.count,
            _ => self.amounts.iter().find(|(name, _)| **name == *resource)?.1,
        };
        Some(if is_shrunk && self.min_count < self.count {
            whole * self.min_count / self.count.max(1)
        } else {
            whole
        })
    }

    pub fn need_in(&self, flavor: &str) -> DomainNeed {
        let each = |(name, amount): &(Arc<str>, Amount)| {
            Some((name.to_string(), amount.checked_div(self.count)?.try_into().ok()?))
        };
        DomainNeed {
            flavor: flavor.into(),
            request: self.topology.clone().unwrap_or_default(),
            count: self.count.try_into().unwrap_or_default(),
            per_pod: self.amounts.iter().filter_map(each).collect(),
        }
    }

    pub fn constraints(&self) -> &NodeConstraints {
        match &self.constraints {
            Constraints::Known(constraints) => constraints,
            Constraints::InTemplate(pod_set, read) => read.get_or_init(|| NodeConstraints::of(pod_set)),
        }
    }
}
