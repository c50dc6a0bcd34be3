//! What an mkhub worker reports of its free domains, and what the hub's copies have changed there since.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{
    BETWEEN_LEVELS, ClusterQueue, FlavorDomains, FreeDomains, HeldDomains, PodSetAssignment, Workload,
};
use crate::quota::{CopyPlaces, CopyUsage, HeldLeaves};
use crate::store::Store;

#[derive(Default)]
pub struct ReportedDomains {
    pub by_flavor: BTreeMap<String, FlavorDomains>,
    /// The places that copies have taken (1) or left (-1).
    pub unreported: Vec<(Arc<CopyPlaces>, i64)>,
}

impl ReportedDomains {
    /// Returns whether the reports have changed.
    pub fn read(&mut self, worker: &Store) -> bool {
        let by_flavor = worker.all::<ClusterQueue>().flat_map(|queue| FreeDomains::of(queue).0).collect();
        self.unreported.clear();
        std::mem::replace(&mut self.by_flavor, by_flavor) != self.by_flavor
    }

    pub fn note(&mut self, share: &CopyUsage, sign: i64) {
        self.unreported
            .extend(share.places.clone().filter(|_| !self.by_flavor.is_empty()).map(|it| (it, sign)));
    }
}

/// Nothing for a copy without an assignment.
pub fn places_of(copy: &Workload) -> Option<Arc<CopyPlaces>> {
    let assignments = &copy.status.admission.as_ref()?.pod_set_assignments;
    assignments.iter().find(|given| given.topology_assignment.is_some())?;
    let domains = HeldDomains::of(&copy.status.conditions);
    let of_pod_set = |given: &PodSetAssignment| {
        let mut leaves = given.topology_assignment.as_ref()?.leaves();
        let runs = domains.0.get(&given.name).into_iter().flatten();
        for ((leaf, _), domain) in
            leaves.iter_mut().zip(runs.flat_map(|(it, hosts)| std::iter::repeat_n(it, *hosts)))
        {
            *leaf =
                if domain.is_empty() { leaf.clone() } else { [domain, &**leaf].join(BETWEEN_LEVELS).into() };
        }
        let count = i64::from(given.count?.max(1));
        let per_pod =
            given.resource_usage.iter().map(|(name, total)| (name.clone(), total.amount(name) / count));
        let mut flavors = Vec::from_iter(given.flavors.values());
        flavors.sort();
        flavors.dedup();
        let per_pod = BTreeMap::from_iter(per_pod);
        let held = |flavor: &String| HeldLeaves {
            flavor: flavor.clone(),
            per_pod: per_pod.clone(),
            leaves: leaves.clone(),
        };
        Some(Vec::from_iter(flavors.into_iter().map(held)))
    };
    Some(Arc::new(CopyPlaces {
        held: assignments.iter().filter_map(of_pod_set).flatten().collect(),
        wanted: Vec::new(),
    }))
}
