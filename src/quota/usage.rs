//! What a Workload with a reservation holds.

use std::collections::BTreeMap;

use super::PODS;
use super::demand::needed_pods;
use super::pod::Pod;
use crate::api::{PodSet, ResourceList, Workload};

/// Amounts by flavor and resource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Usage(Vec<((String, String), i64)>);

impl Usage {
    /// Flavor, resource and amount, in that order of sorting.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.0.iter().map(|((flavor, resource), amount)| (flavor.as_str(), resource.as_str(), *amount))
    }
}

/// Reads `status.admission`, and leaves out the share of the reclaimable pods.
pub fn usage(workload: &Workload) -> Usage {
    let mut amounts = BTreeMap::<(String, String), i64>::new();
    for assignment in workload.status.admission.iter().flat_map(|admission| &admission.pod_set_assignments) {
        let pod_set = workload.spec.pod_sets.iter().find(|pod_set| pod_set.name == assignment.name);
        let shrink = pod_set.and_then(|pod_set| Shrink::new(workload, pod_set, assignment.count));
        for (resource, quantity) in &assignment.resource_usage {
            let Some(flavor) = assignment.flavors.get(resource) else { continue };
            let amount = quantity.amount(resource).max(0);
            let amount = shrink.as_ref().map_or(amount, |shrink| shrink.apply(resource, amount));
            let sum = amounts.entry((flavor.clone(), resource.clone())).or_default();
            *sum = sum.saturating_add(amount);
        }
    }
    Usage(amounts.into_iter().collect())
}

/// A pod set that needs fewer pods than it was admitted with.
struct Shrink {
    admitted: i64,
    needed: i64,
    /// What the containers ask for, if the pods may share a claim. A shared claim stays allocated
    /// however few pods are left, and the admission does not say which amounts are shared, so
    /// nothing else shrinks.
    only: Option<ResourceList>,
}

impl Shrink {
    fn new(workload: &Workload, pod_set: &PodSet, admitted: Option<i32>) -> Option<Shrink> {
        let (admitted, needed) = (admitted.unwrap_or(pod_set.count), needed_pods(workload, pod_set));
        (needed < admitted).then(|| {
            let sharing = Pod::from_template(&pod_set.template)
                .ok()
                .filter(|pod| pod.group_name().is_some() && !pod.resource_claims.is_empty());
            let only = sharing.map(|mut pod| {
                pod.use_limits_as_missing_requests();
                pod.requests()
            });
            Shrink { admitted: admitted.into(), needed: needed.into(), only }
        })
    }

    fn apply(&self, resource: &str, amount: i64) -> i64 {
        let per_pod = resource == PODS || self.only.as_ref().is_none_or(|only| only.contains_key(resource));
        if per_pod { amount / self.admitted * self.needed } else { amount }
    }
}
