//! On which workers, and in which of their flavors, a Workload could run once there is room.
//!
//! Whatever is not known counts in the Workload's favour, so a worker is ruled out only for a stored reason.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::routes::{Destination, Route, WorkerQueue};
use crate::api::{
    Key, LabelSelector, OwnerReference, PodSet, Quantity, ResourceFlavor, ResourceList, WorkerCapacity,
    Workload, group_of, keys,
};
use crate::jobs::{self, JobKind, KINDS};
use crate::quota::{NodeConstraints, PODS, pod_requests};
use crate::store::Store;

/// What a Workload needs of a worker.
pub struct Needs {
    local_queue: Key,
    kind: Option<String>,
    selector: Result<Option<LabelSelector>, String>,
    /// Its job is not in the store, and may have a selector.
    pub is_selector_unknown: bool,
    pod_sets: Vec<PodSetNeeds>,
}

struct PodSetNeeds {
    requests: ResourceList,
    count: i32,
    /// With partial admission, fewer than `count`.
    fewest: i32,
    constraints: NodeConstraints,
}

/// By the worker's flavor, what the Workload would take of it. Empty if the worker's flavors are not known.
pub type FlavorUse = BTreeMap<String, ResourceList>;

/// Why a worker is ruled out. Its text follows the worker's name in a sentence.
#[derive(Debug, PartialEq)]
pub enum Hindrance {
    Selector { carrier: &'static str },
    Closed(&'static str),
    Inactive,
    Kind(String),
    NoQueue(Key),
    NoFlavor { resource: String },
    TooSmall { resource: String },
}

/// The kind and the address of the object that carries the cluster selector of the Workload's job.
pub fn job_of(workload: &Workload) -> Option<(&'static dyn JobKind, Key)> {
    let owner = owner_of(workload)?;
    Some((jobs::kind_of(KINDS, owner)?, Key::new(&workload.metadata.namespace, &owner.name)))
}

/// A set and its Pods own a Workload together, and none of them controls it.
fn owner_of(workload: &Workload) -> Option<&OwnerReference> {
    let is_pod = |owner: &&OwnerReference| jobs::kind_of(KINDS, owner).is_some_and(|it| it.shape().is_pod());
    let meta = &workload.metadata;
    meta.controller().or_else(|| meta.owner_references.iter().min_by_key(is_pod))
}

impl Needs {
    pub fn of(workload: &Workload, store: &Store) -> Self {
        let job = job_of(workload).and_then(|(kind, key)| store.find(kind.resource(), &key));
        let kind = |it: &OwnerReference| WorkerCapacity::kind_name(group_of(&it.api_version), &it.kind);
        Self {
            local_queue: workload.local_queue(),
            kind: owner_of(workload).map(kind),
            selector: job.map_or(Ok(None), |job| job.meta().cluster_selector()),
            is_selector_unknown: job.is_none(),
            pod_sets: workload.spec.pod_sets.iter().map(|it| PodSetNeeds::of(workload, it)).collect(),
        }
    }

    pub fn on(&self, route: &Route) -> Result<FlavorUse, Hindrance> {
        let (worker, cluster) = (&route.worker, route.worker.cluster);
        if !self.selector.as_ref().is_ok_and(|it| it.as_ref().is_none_or(|it| cluster.is_selected_by(it))) {
            return Err(Hindrance::Selector { carrier: "the job" });
        }
        if !route.is_selected {
            return Err(Hindrance::Selector { carrier: "the job's ClusterQueue" });
        }
        let mut asked = self.pod_sets.iter().flat_map(PodSetNeeds::wanted);
        if asked.any(|(resource, _)| route.ours.get(resource).is_some_and(Vec::is_empty)) {
            return Err(Hindrance::Selector { carrier: "any ResourceFlavor of the job's ClusterQueue" });
        }
        let marks =
            [(keys::OUT_OF_SERVICE, "out of service"), (keys::DRAIN, "drained"), (keys::CORDON, "cordoned")];
        if let Some((_, state)) = marks.iter().find(|(mark, _)| cluster.metadata.annotation(mark).is_some()) {
            return Err(Hindrance::Closed(state));
        }
        if !cluster.status.conditions.is_true(keys::ACTIVE) {
            return Err(Hindrance::Inactive);
        }
        if let Some(kind) = self.kind.as_ref().filter(|kind| worker.capacity.unserved.contains(*kind)) {
            return Err(Hindrance::Kind(kind.clone()));
        }
        match worker.destination(&self.local_queue) {
            Destination::Queue(queue) => self.in_queue(route, queue),
            Destination::Missing => Err(Hindrance::NoQueue(self.local_queue.clone())),
            Destination::Unknown => Ok(FlavorUse::new()),
        }
    }

    fn in_queue(&self, route: &Route, queue: &WorkerQueue) -> Result<FlavorUse, Hindrance> {
        let ceiling = |flavor: &str, resource: &str| route.worker.ceiling(queue, flavor, resource);
        let mut usable = FlavorUse::new();
        // For each resource, the least that all pod sets need together, and the flavors that could give it.
        let mut totals = BTreeMap::<_, (i64, BTreeSet<&String>)>::new();
        for pod_set in &self.pod_sets {
            // A resource that the manager's queue does not cover is one that the fleet is set to ignore.
            for (resource, amount) in pod_set.wanted().filter(|(name, _)| route.ours.contains_key(name)) {
                let is_offered = |(name, quota): &(&String, &ResourceList)| {
                    quota.contains_key(resource)
                        && route.worker.flavor(name).is_none_or(|theirs| pod_set.suits(theirs))
                        && route.charged_to(resource, queue, name).iter().any(|ours| pod_set.suits(ours))
                };
                let offered = Vec::from_iter(queue.quota.nominal.iter().filter(is_offered).map(|it| it.0));
                let lacking = |flavor: &str| {
                    let is_short =
                        |name: &&str| ceiling(flavor, name).is_some_and(|it| pod_set.least(name) > it);
                    pod_set.wanted().map(|(name, _)| name).find(is_short)
                };
                let fitting = Vec::from_iter(offered.iter().copied().filter(|it| lacking(it).is_none()));
                if fitting.is_empty() {
                    return Err(match offered.iter().find_map(|flavor| lacking(flavor)) {
                        Some(resource) => Hindrance::TooSmall { resource: resource.into() },
                        None => Hindrance::NoFlavor { resource: resource.into() },
                    });
                }
                for flavor in &fitting {
                    let sum =
                        usable.entry(flavor.to_string()).or_default().entry(resource.into()).or_default();
                    *sum = sum.saturating_add(amount);
                }
                let (least, flavors) = totals.entry(resource).or_default();
                *least = least.saturating_add(pod_set.least(resource));
                flavors.extend(fitting);
            }
        }
        for (resource, (least, flavors)) in totals {
            let add = |sum: i64, flavor: &&String| Some(sum.saturating_add(ceiling(flavor, resource)?));
            if flavors.iter().try_fold(0, add).is_some_and(|most| least > most) {
                return Err(Hindrance::TooSmall { resource: resource.into() });
            }
        }
        Ok(usable)
    }
}

impl PodSetNeeds {
    /// From what it is or would be charged, and failing that from its template.
    fn of(workload: &Workload, pod_set: &PodSet) -> Self {
        let given = workload.assignment(&pod_set.name);
        let noted = workload.status.resource_requests.iter().find(|it| it.name == pod_set.name);
        let requests = match (given, noted) {
            (Some(given), _) => given.resource_usage.clone(),
            (None, Some(noted)) => noted.resources.clone().into_iter().collect(),
            (None, None) => pod_requests(pod_set),
        };
        let count = given.and_then(|given| given.count).unwrap_or(pod_set.count);
        let left = pod_set.count.saturating_sub(workload.reclaimable(&pod_set.name));
        let fewest = pod_set.min_count.unwrap_or(count).min(count).min(left).max(0);
        Self { requests, count, fewest, constraints: NodeConstraints::of(pod_set) }
    }

    fn wanted(&self) -> impl Iterator<Item = (&str, Quantity)> {
        let wanted = self.requests.iter().filter(|(name, amount)| *name != PODS && !amount.is_zero());
        wanted.map(|(name, amount)| (name.as_str(), *amount))
    }

    fn least(&self, resource: &str) -> i64 {
        let whole = self.requests.get(resource).map_or(0, |it| it.amount(resource));
        (whole / i64::from(self.count.max(1))).saturating_mul(self.fewest.into())
    }

    fn suits(&self, flavor: &ResourceFlavor) -> bool {
        self.constraints.untolerated_taint(&flavor.spec).is_none()
            && self.constraints.allows_labels(&flavor.spec.node_labels)
    }
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Selector { carrier } => write!(f, "does not match the cluster-selector of {carrier}"),
            Self::Closed(state) => write!(f, "is {state}"),
            Self::Inactive => f.write_str("is not Active"),
            Self::Kind(kind) => write!(f, "does not serve the kind {kind}"),
            Self::NoQueue(key) => write!(f, "has no LocalQueue {key} that leads to a ClusterQueue"),
            Self::NoFlavor { resource } => write!(f, "has no flavor of {resource} that the job can use"),
            Self::TooSmall { resource } => write!(f, "has too little {resource} for it, even when idle"),
        }
    }
}
