//! How the flavors of one worker and those of the manager's queue stand for each other, for one Workload.

use std::collections::BTreeMap;

use super::requested::{Part, RequestedQuota};
use crate::api::{
    ClusterQueue, CopyFlavors, MultiKueueCluster, ResourceFlavor, ResourceGroup, WorkerReason, Workload,
};
use crate::quota::{PODS, WorkerFlavor};
use crate::store::Store;

pub struct FlavorMatch<'a> {
    requested: &'a RequestedQuota<'a>,
    /// The manager's groups, each with the flavors whose cluster selector lets the worker through.
    groups: Vec<(&'a ResourceGroup, Vec<&'a ResourceFlavor>)>,
    worker: &'a Store,
    their_queue: Option<&'a ClusterQueue>,
}

impl<'a> FlavorMatch<'a> {
    pub(super) fn new(
        requested: &'a RequestedQuota<'a>,
        (manager, cluster): (&'a Store, Option<&MultiKueueCluster>),
        (worker, their_queue): (&'a Store, Option<&'a ClusterQueue>),
    ) -> Self {
        let lets_through = |flavor: &&ResourceFlavor| {
            flavor.metadata.cluster_selector().is_ok_and(|selector| {
                selector.zip(cluster).is_none_or(|(selector, cluster)| cluster.is_selected_by(&selector))
            })
        };
        let with_flavors = |group: &'a ResourceGroup| {
            let flavors = group.flavors.iter().filter_map(|flavor| manager.named(&flavor.name));
            (group, flavors.filter(lets_through).collect())
        };
        let groups = requested.queue.iter().flat_map(|queue| &queue.spec.resource_groups);
        Self { requested, groups: groups.map(with_flavors).collect(), worker, their_queue }
    }

    /// The selectors that leave the Workload no flavor for one of its resources on this worker.
    pub fn why_out_of_reach(&self) -> Option<WorkerReason> {
        let is_needed = |group: &ResourceGroup| {
            let mut parts = self.requested.parts.iter();
            parts.any(|part| group.covered_resources.iter().any(|it| part.amount(it, false).is_some()))
        };
        let (group, _) =
            self.groups.iter().find(|(group, flavors)| flavors.is_empty() && is_needed(group))?;
        let names = Vec::from_iter(group.flavors.iter().map(|flavor| flavor.name.as_str()));
        Some(WorkerReason::SelectorMismatch { carrier: format!("ResourceFlavor {}", names.join(", ")) })
    }

    /// Whether the manager can charge, or has charged, the pod set for `resources` in the worker's flavor.
    pub(super) fn allows<'r>(
        &self,
        part: &Part,
        resources: impl IntoIterator<Item = &'r str>,
        theirs: &str,
    ) -> bool {
        resources.into_iter().all(|resource| {
            self.charged_to(resource, theirs).is_none_or(|ours| {
                let charged = part.charged.get(resource);
                ours.iter().any(|flavor| charged.is_none_or(|name| *name == flavor.metadata.name))
            })
        })
    }

    /// Whether the manager's reservation pays for the flavors that a copy has been given.
    pub fn pays_for(&self, copy: &Workload) -> bool {
        self.requested.parts.iter().all(|part| {
            let given = copy.assignment(&part.name).into_iter().flat_map(|given| given.flavors.iter());
            given.into_iter().all(|(resource, theirs)| self.allows(part, [resource.as_str()], theirs))
        })
    }

    /// For each pod set, the manager's flavors that stand for the resources and flavors that the worker has
    /// `given` it. `None` if a group is left without any.
    pub fn ours<R: AsRef<str>>(&self, given: &[Vec<(R, R)>]) -> Option<Vec<Vec<String>>> {
        let of_part = |(index, part): (usize, &Part)| {
            let mut names = Vec::new();
            for (group, flavors) in &self.groups {
                let mut left = flavors.clone();
                for (resource, theirs) in given.get(index).into_iter().flatten() {
                    let (resource, theirs) = (resource.as_ref(), theirs.as_ref());
                    if group.covered_resources.iter().any(|it| it == resource)
                        && let Some(ours) = self.charged_to(resource, theirs)
                    {
                        left.retain(|flavor| ours.iter().any(|it| it.metadata.name == flavor.metadata.name));
                    }
                }
                if left.is_empty()
                    && group.covered_resources.iter().any(|it| part.amount(it, false).is_some())
                {
                    return None;
                }
                names.extend(left.iter().map(|flavor| flavor.metadata.name.clone()));
            }
            Some(names)
        };
        self.requested.parts.iter().enumerate().map(of_part).collect()
    }

    /// What a copy has to say so that the worker uses only flavors that the reservation pays for.
    pub fn for_copy(&self) -> CopyFlavors {
        let mut by_pod_set = BTreeMap::new();
        for part in self.requested.parts.iter().filter(|part| !part.charged.is_empty()) {
            let names = match self.their_queue {
                Some(queue) => {
                    queue.spec.resource_groups.iter().flat_map(|it| self.paid_for(part, it)).collect()
                }
                None => self.namesakes(part),
            };
            by_pod_set.extend((!names.is_empty()).then(|| (part.name.to_string(), names)));
        }
        CopyFlavors(by_pod_set)
    }

    /// Nothing if any flavor of the worker's group would do.
    fn paid_for(&self, part: &Part, group: &ResourceGroup) -> Vec<String> {
        let wanted = || {
            group.covered_resources.iter().filter(|it| part.amount(it, false).is_some()).map(String::as_str)
        };
        let paid = group.flavors.iter().filter(|flavor| self.allows(part, wanted(), &flavor.name));
        let paid = Vec::from_iter(paid.map(|flavor| flavor.name.clone()));
        if paid.len() < group.flavors.len() { paid } else { Vec::new() }
    }

    /// For a worker whose queue cannot be read: the charged flavors that the manager chose from several.
    fn namesakes(&self, part: &Part) -> Vec<String> {
        let choices = self.groups.iter().filter(|(group, _)| group.flavors.len() > 1);
        let charged = choices
            .filter_map(|(group, _)| group.covered_resources.iter().find_map(|it| part.charged.get(it)));
        charged.cloned().collect()
    }

    /// `None` if any flavor will do. Pods are counted in whichever group lists them, which says nothing of nodes.
    fn charged_to(&self, resource: &str, theirs: &str) -> Option<Vec<&'a ResourceFlavor>> {
        let covers = |group: &ResourceGroup| group.covered_resources.iter().any(|it| it == resource);
        let (_, ours) = self.groups.iter().find(|(group, _)| resource != PODS && covers(group))?;
        let theirs =
            WorkerFlavor { name: theirs, flavor: self.worker.named(theirs), queue: self.their_queue };
        Some(theirs.charged_to(ours))
    }
}
