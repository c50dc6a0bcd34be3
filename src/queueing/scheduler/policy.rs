//! ClusterQueue and Cohort specs, reduced to what scheduling reads, so that a change to anything
//! else compares equal and wakes nobody.

use std::sync::Arc;

use super::QueueMode;
use crate::api::{
    BorrowWithinCohortPolicy, ClusterQueuePreemption, ClusterQueueSpec, FlavorFungibility, FlavorQuotas,
    QueueingStrategy, ReclaimWithinCohortPolicy, ResourceGroup,
};
use crate::quota::{FlavorResource, FlavorResources};

#[derive(Debug, PartialEq)]
pub struct QueuePolicy {
    pub mode: QueueMode,
    pub strict: bool,
    pub groups: Vec<PolicyGroup>,
    pub fungibility: FlavorFungibility,
    pub preemption: ClusterQueuePreemption,
}

/// Resources that a pod set must take from one flavor.
#[derive(Debug, PartialEq)]
pub struct PolicyGroup {
    pub resources: Vec<Arc<str>>,
    pub flavors: Vec<GroupFlavor>,
}

#[derive(Debug, PartialEq)]
pub struct GroupFlavor {
    pub name: Arc<str>,
    /// One for each of the group's resources.
    pub flavor_resources: Vec<FlavorResource>,
}

impl QueuePolicy {
    pub fn new(spec: &ClusterQueueSpec, mode: QueueMode, flavor_resources: &mut FlavorResources) -> Self {
        let mut covered = Vec::new();
        let to_group = |group: &ResourceGroup| {
            // Validation refuses a resource that is covered twice. Should one get past, it is charged once.
            let mut resources = Vec::new();
            for resource in &group.covered_resources {
                if !covered.contains(resource) {
                    covered.push(resource.clone());
                    resources.push(Arc::from(resource.as_str()));
                }
            }
            let to_flavor = |flavor: &FlavorQuotas| GroupFlavor {
                name: flavor.name.as_str().into(),
                flavor_resources: resources
                    .iter()
                    .map(|resource| flavor_resources.get(&flavor.name, resource))
                    .collect(),
            };
            PolicyGroup { flavors: group.flavors.iter().map(to_flavor).collect(), resources }
        };
        QueuePolicy {
            mode,
            strict: spec.queueing_strategy == QueueingStrategy::StrictFifo,
            groups: spec.resource_groups.iter().map(to_group).collect(),
            fungibility: spec.flavor_fungibility,
            preemption: spec.preemption,
        }
    }

    pub fn covers(&self, resource: &str) -> bool {
        self.groups.iter().flat_map(|group| &group.resources).any(|covered| **covered == *resource)
    }

    pub fn reclaims(&self) -> bool {
        self.preemption.reclaim_within_cohort != ReclaimWithinCohortPolicy::Never
    }

    pub fn preempts_to_borrow(&self) -> bool {
        self.preemption.borrow_within_cohort.policy != BorrowWithinCohortPolicy::Never
    }
}
