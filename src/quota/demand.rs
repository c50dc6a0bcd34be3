//! What a pending Workload asks of quota.

use std::cell::LazyCell;
use std::sync::Arc;

use super::additions::with_additions;
use super::constraints::NodeConstraints;
use super::devices::{DeviceError, Devices};
use super::fleet::Reach;
use super::limit_range::{Limits, request_above_limit};
use super::lists;
use super::pod::{Pod, template_requests};
use super::repulsion::Repulsion;
use super::transform::chargeable;
use crate::api::{
    AddedRequests, Admission, CopyFlavors, DeviceClass, LimitRange, PendingReason, PodGroup, PodRequests,
    PodSet, PodSetRequest, Quantity, ResourceClaimTemplate, ResourceList, RuntimeClass, TopologyRequest,
    Workload,
};
use crate::config::Config;

/// What the cluster holds, as seen from the Workload's namespace.
pub trait Environment {
    fn limit_ranges(&self) -> Vec<&LimitRange>;
    fn runtime_class(&self, name: &str) -> Option<&RuntimeClass>;
    fn claim_template(&self, name: &str) -> Option<&ResourceClaimTemplate>;
    fn device_classes(&self) -> Vec<&DeviceClass>;
    fn pod_group(&self, name: &str) -> Option<&PodGroup>;
    /// Whether the pods would run in this cluster. A manager only counts their devices.
    fn runs_the_pods(&self) -> bool;
    /// What the pods are known to request beyond their templates.
    fn added_requests(&self) -> &AddedRequests;
    /// Whether the Workload's ClusterQueue covers the resource.
    fn has_quota_for(&self, resource: &str) -> bool;
    /// Whether one of that queue's flavors has a topology.
    fn has_topology(&self) -> bool;
}

/// Everything about a Workload's pods that decides whether they fit. Clones share their data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    pod_sets: Arc<[PodSetDemand]>,
    /// A closed preemption gate forbids the Workload to preempt.
    pub is_gated: bool,
    /// For a Workload that is to run on a worker.
    pub reach: Option<Arc<Reach>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodSetDemand {
    pub name: Arc<str>,
    /// Without the reclaimable pods.
    pub count: i32,
    /// Equal to `count` unless the pod set may be admitted in part.
    pub min_count: i32,
    pub constraints: NodeConstraints,
    /// Only if it asks for a topology, or its queue has one.
    pub topology: Option<Arc<TopologyDemand>>,
    /// For an elastic job that grows: the flavors of its running pods, which these must share.
    pub kept_flavors: Vec<String>,
    /// For a copy: the flavors that its manager has charged it for.
    pub charged_flavors: Vec<String>,
    requests: Vec<PodRequest>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopologyDemand {
    pub request: Option<TopologyRequest>,
    pub per_pod: PodRequests,
    pub constraints: NodeConstraints,
    pub repulsion: Repulsion,
    /// For an elastic job that has shrunk and grows again: the places that it has kept.
    pub kept_places: i32,
    /// Only Workloads of one namespace may share an explanation, as that names some of their neighbours.
    namespace: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct PodRequest {
    resource: Arc<str>,
    per_pod: i64,
    /// For a claim that the pods share.
    once: i64,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DemandError {
    #[error("the template of pod set {pod_set} is not a valid pod template: {cause}")]
    Template { pod_set: String, cause: String },
    #[error("{}: spec.podSets[{index}].template.spec{detail}", PendingReason::ABOVE_LIMIT)]
    AboveLimit { index: usize, detail: String },
    #[error("{}: spec.podSets[{index}].template.spec{detail}", PendingReason::OUTSIDE_LIMIT_RANGE)]
    LimitRange { index: usize, detail: String },
    #[error("cannot charge the devices of pod set {pod_set}: {cause}")]
    Devices { pod_set: String, cause: DeviceError },
}

impl From<DemandError> for PendingReason {
    fn from(error: DemandError) -> Self {
        let message = error.to_string();
        match error {
            DemandError::Devices { .. } => Self::Inadmissible(message),
            DemandError::AboveLimit { .. } | DemandError::LimitRange { .. } => Self::InvalidRequests(message),
            DemandError::Template { .. } => Self::Other(message),
        }
    }
}

pub fn demand(workload: &Workload, env: &dyn Environment, config: &Config) -> Result<Demand, DemandError> {
    let limits = Limits::new(env.limit_ranges());
    let mut devices = Devices::new(env, &config.resources.device_class_mappings);
    let mut charged = CopyFlavors::of(&workload.metadata);
    let repulsions = LazyCell::new(|| Repulsion::of_each(workload));
    let of_pod_set = |(index, pod_set): (usize, &PodSet)| {
        let pod = pod_as_created(pod_set, env, &limits)?;
        let count =
            if config.gates.reclaimable_pods { needed_pods(workload, pod_set) } else { pod_set.count.max(0) };
        let min_count = pod_set.min_count.filter(|_| config.gates.partial_admission).unwrap_or(count);

        let requests = pod.requests();
        let mut per_pod = chargeable(requests.clone(), &config.resources);
        let once = devices
            .rename_extended(&requests, &mut per_pod)
            .and_then(|()| devices.charge_claims(&pod, count, &mut per_pod))
            .map_err(|cause| DemandError::Devices { pod_set: pod_set.name.clone(), cause })?;
        let mut added = with_additions(pod_set, env.added_requests(), config);
        added.retain(|resource, _| env.has_quota_for(resource));
        lists::merge(&mut per_pod, &added, Ord::max);

        check_bounds(index, &pod, &limits)?;
        let request = pod_set.asked_topology();
        let topology = (config.gates.topology && (request.is_some() || env.has_topology())).then(|| {
            let ((per_pod, constraints), namespace) =
                (on_node(pod_set, env), workload.metadata.namespace.clone());
            let repulsion = repulsions[index].clone();
            Arc::new(TopologyDemand { request, per_pod, constraints, repulsion, kept_places: 0, namespace })
        });
        Ok(PodSetDemand {
            name: pod_set.name.as_str().into(),
            count,
            min_count: min_count.clamp(0, count),
            constraints: pod.into(),
            topology,
            kept_flavors: Vec::new(),
            charged_flavors: charged.0.remove(&pod_set.name).unwrap_or_default(),
            requests: to_requests(per_pod, &once),
        })
    };
    let pod_sets = workload.spec.pod_sets.iter().enumerate().map(of_pod_set);
    Ok(Demand {
        pod_sets: pod_sets.collect::<Result<_, _>>()?,
        is_gated: workload.has_closed_gate(),
        reach: None,
    })
}

/// Whether a namespace with these LimitRanges would let the Workload's pods be created.
pub fn check_limit_ranges(workload: &Workload, ranges: Vec<&LimitRange>) -> Result<(), DemandError> {
    let limits = Limits::new(ranges);
    let mut pod_sets = workload.spec.pod_sets.iter().enumerate();
    pod_sets.try_for_each(|(index, pod_set)| check_bounds(index, &with_defaults(pod_set, &limits)?, &limits))
}

fn check_bounds(index: usize, pod: &Pod, limits: &Limits) -> Result<(), DemandError> {
    if let Some(detail) = request_above_limit(pod) {
        return Err(DemandError::AboveLimit { index, detail });
    }
    limits.violation(pod).map_or(Ok(()), |detail| Err(DemandError::LimitRange { index, detail }))
}

/// The pod set's count less its reclaimable pods.
pub fn needed_pods(workload: &Workload, pod_set: &PodSet) -> i32 {
    pod_set.count.saturating_sub(workload.reclaimable(&pod_set.name)).max(0)
}

/// The template with what the API server would fill in.
pub(super) fn pod_as_created(
    pod_set: &PodSet,
    env: &dyn Environment,
    limits: &Limits,
) -> Result<Pod, DemandError> {
    let mut pod = with_defaults(pod_set, limits)?;
    if pod.overhead.is_empty()
        && let Some(class) = pod.runtime_class_name.as_deref().and_then(|name| env.runtime_class(name))
    {
        pod.overhead = class.overhead.pod_fixed.clone();
    }
    Ok(pod)
}

fn with_defaults(pod_set: &PodSet, limits: &Limits) -> Result<Pod, DemandError> {
    let mut pod = Pod::from_template(&pod_set.template)
        .map_err(|error| DemandError::Template { pod_set: pod_set.name.clone(), cause: error.to_string() })?;
    // The API server copies a container's own limits before it looks at any LimitRange.
    pod.use_limits_as_missing_requests();
    limits.apply_defaults(&mut pod);
    pod.use_limits_as_missing_requests();
    Ok(pod)
}

/// What one pod of the pod set takes on its node, and which nodes it may use.
pub fn on_node(pod_set: &PodSet, env: &dyn Environment) -> (PodRequests, NodeConstraints) {
    let mut pod = pod_as_created(pod_set, env, &Limits::new(env.limit_ranges())).unwrap_or_default();
    if let Some(class) = pod.runtime_class_name.as_deref().and_then(|name| env.runtime_class(name)) {
        pod.node_selector.extend(class.scheduling.node_selector.clone());
        pod.tolerations.extend(class.scheduling.tolerations.iter().cloned());
    }
    (with_sidecars(pod.requests(), pod_set, env), pod.into())
}

fn with_sidecars(mut requests: ResourceList, pod_set: &PodSet, env: &dyn Environment) -> PodRequests {
    if let Some(added) = env.added_requests().in_pod_set(&pod_set.name) {
        let mut planned = template_requests(&pod_set.template);
        lists::add_all(&mut planned, added);
        lists::merge(&mut requests, &planned, Ord::max);
    }
    PodRequests::of(&requests)
}

fn to_requests(mut per_pod: ResourceList, once: &ResourceList) -> Vec<PodRequest> {
    for resource in once.keys() {
        per_pod.entry(resource.clone()).or_default();
    }
    let to_request = |(resource, quantity): (String, Quantity)| PodRequest {
        per_pod: quantity.amount(&resource).max(0),
        once: once.get(&resource).map_or(0, |quantity| quantity.amount(&resource)),
        resource: resource.into(),
    };
    per_pod.into_iter().map(to_request).collect()
}

impl Demand {
    pub fn pod_sets(&self) -> &[PodSetDemand] {
        &self.pod_sets
    }

    /// Whether a queue that has no room for `other` has none for this either.
    pub fn is_at_least(&self, other: &Self) -> bool {
        let is_at_least = |(ours, theirs): (&PodSetDemand, &PodSetDemand)| {
            let needs = |(resource, amount)| {
                ours.amounts(ours.min_count).any(|it| it.0 == resource && it.1 >= amount)
            };
            // Many small pods may find places where a few large ones do not.
            (&ours.constraints, &ours.topology) == (&theirs.constraints, &theirs.topology)
                && ours.min_count >= theirs.min_count
                && theirs.amounts(theirs.min_count).all(needs)
        };
        self.pod_sets.len() == other.pod_sets.len()
            && self.pod_sets.iter().zip(other.pod_sets.iter()).all(is_at_least)
    }

    /// What a larger Workload of an elastic job needs besides the quota of `earlier`, which it replaces.
    pub fn beyond(&self, earlier: &Workload) -> Self {
        let growth = |pod_set: &PodSetDemand| {
            let held = earlier.spec.pod_sets.iter().find(|held| *held.name == *pod_set.name);
            let count =
                pod_set.count.saturating_sub(held.map_or(0, |held| needed_pods(earlier, held))).max(0);
            let assignments =
                earlier.status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
            let given = assignments.filter(|given| *given.name == *pod_set.name);
            let kept_flavors = given.flat_map(|given| given.flavors.values().cloned()).collect();
            let requests =
                pod_set.requests.iter().map(|request| PodRequest { once: 0, ..request.clone() }).collect();
            let places = earlier.assignment(&pod_set.name).and_then(|it| it.topology_assignment.as_ref());
            let places: i64 = places.iter().flat_map(|it| it.leaves()).map(|(_, pods)| pods).sum();
            let kept_places = i32::try_from(places).unwrap_or(i32::MAX).saturating_sub(pod_set.count - count);
            let topology = pod_set.topology.as_deref().map(|it| {
                let repulsion = it.repulsion.beside(earlier.status.admission.as_ref());
                Arc::new(TopologyDemand { kept_places, repulsion, ..it.clone() })
            });
            PodSetDemand { count, min_count: count, kept_flavors, requests, topology, ..pod_set.clone() }
        };
        Self { pod_sets: self.pod_sets.iter().map(growth).collect(), ..self.clone() }
    }

    /// Extends an admission that was made for [`Self::beyond`] to cover the whole demand.
    pub fn complete(&self, admission: &mut Admission) {
        for (pod_set, given) in self.pod_sets.iter().zip(&mut admission.pod_set_assignments) {
            given.count = Some(pod_set.count);
            for (resource, usage) in &mut given.resource_usage {
                let amount = pod_set.amounts(pod_set.count).find(|(name, _)| ***name == **resource);
                // Only the count of pods is charged without being requested.
                *usage = Quantity::from_amount(
                    resource,
                    amount.map_or(pod_set.count.into(), |(_, amount)| amount),
                );
            }
        }
    }

    /// The value of `status.resourceRequests`.
    pub fn resource_requests(&self) -> Vec<PodSetRequest> {
        let to_entry = |(resource, amount): (&Arc<str>, i64)| {
            (resource.to_string(), Quantity::from_amount(resource, amount))
        };
        let to_request = |pod_set: &PodSetDemand| PodSetRequest {
            name: pod_set.name.to_string(),
            resources: pod_set.amounts(pod_set.count).map(to_entry).collect(),
        };
        self.pod_sets.iter().map(to_request).collect()
    }
}

impl PodSetDemand {
    pub fn topology_request(&self) -> Option<&TopologyRequest> {
        self.topology.as_ref()?.request.as_ref()
    }

    /// What `count` of these pods need of each resource.
    pub fn amounts(&self, count: i32) -> impl Iterator<Item = (&Arc<str>, i64)> {
        self.requests.iter().map(move |request| {
            (&request.resource, request.per_pod.saturating_mul(count.into()).saturating_add(request.once))
        })
    }
}
