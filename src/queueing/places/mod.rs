//! What a Workload's admission says of its pods' places, and which of those have failed.

mod ungating;

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;

pub use self::ungating::Ungating;
use super::eligibility::on_node;
use crate::api::{
    Admission, CheckState, DelayedTopologyRequestState, Key, PodSet, PodSetAssignment, Resource,
    ResourceFlavor, Topology, Workload,
};
use crate::quota::Repulsion;
use crate::store::Context;
use crate::topology::{FlavorNodes, Footprint, Need, Nodes, PlacedPods};

/// What placement has to see of a cluster.
pub const ON_NODES: [Resource; 2] = [Resource::NODE, Resource::NODE_POD];

/// One pod set that has been placed, or is to be.
pub struct StoredPlaces<'a> {
    pub pod_set: &'a PodSet,
    /// All of its pods.
    pub need: Need,
    pub placed: Option<PlacedPods>,
    is_delayed: bool,
}

impl<'a> StoredPlaces<'a> {
    /// A manager's Workload has none: its worker places the pods.
    pub fn all(context: Context, workload: &'a Workload, admission: Option<&Admission>) -> Vec<Self> {
        let assignments = admission.map_or(&[][..], |admission| &admission.pod_set_assignments);
        let repulsions = LazyCell::new(|| Repulsion::of_each(workload));
        let of = |given: &PodSetAssignment| {
            let is_delayed = given.delayed_topology_request == Some(DelayedTopologyRequestState::Pending);
            (given.topology_assignment.is_some() || (is_delayed && !context.is_dispatched(workload)))
                .then_some(())?;
            let (index, pod_set) =
                workload.spec.pod_sets.iter().enumerate().find(|(_, it)| it.name == given.name)?;
            // Stock Kueue may store no flavor for a group's leader.
            let flavor = [given].into_iter().chain(assignments).find_map(|it| topology_flavor(context, it));
            let (flavor, (per_pod, mut constraints)) =
                (flavor.unwrap_or_default(), on_node(context, workload, pod_set));
            let updates =
                workload.status.checks_in(CheckState::Ready).flat_map(|check| &check.pod_set_updates);
            updates.filter(|update| update.name == given.name).for_each(|update| constraints.update(update));
            let stored = given.topology_assignment.as_deref();
            Some(Self {
                placed: stored.map(|it| PlacedPods::stored(&given.name, flavor, per_pod.clone(), it)),
                need: Need {
                    pod_set: given.name.as_str().into(),
                    flavor: flavor.into(),
                    count: given.count.unwrap_or(pod_set.count).into(),
                    request: pod_set.asked_topology().unwrap_or_default(),
                    per_pod,
                    constraints,
                    repulsion: repulsions[index].beside(admission),
                },
                pod_set,
                is_delayed,
            })
        };
        assignments.iter().filter_map(of).collect()
    }

    /// What the Workload holds on nodes, and its pods that are due for their delayed placement.
    pub fn for_scheduler(context: Context, workload: &Workload) -> (Option<Arc<Footprint>>, Vec<Need>) {
        let status = &workload.status;
        let all = StoredPlaces::all(context, workload, status.admission.as_ref());
        let is_due = status.admission_checks.iter().all(|check| check.state == CheckState::Ready)
            && !(status.is_evicted() || status.is_finished() || workload.metadata.is_deleting());
        // An elastic job that grows keeps the places that it has.
        let rest = |it: &StoredPlaces| Need {
            count: (it.need.count - it.placed.as_ref().map_or(0, PlacedPods::pods)).max(0),
            ..it.need.clone()
        };
        let unplaced = all.iter().filter(|it| it.is_delayed && is_due).map(rest).collect();
        let parts = Vec::from_iter(all.into_iter().filter_map(|it| it.placed));
        ((!parts.is_empty()).then(|| Arc::new(Footprint { owner: workload.key_for_pods(), parts })), unplaced)
    }

    /// The assigned hosts that have gone, or that take no pod of this pod set and run none of the Workload's.
    /// Nodes that cannot be seen have not failed.
    pub fn failed_hosts(&self, context: Context, nodes: &Nodes, owner: &Key) -> BTreeSet<Arc<str>> {
        let store = context.store;
        let is_seen = ON_NODES.map(|it| store.is_listed(it) && store.why_unserved(it).is_none());
        let placed = self.placed.as_ref().filter(|placed| placed.is_by_host() && is_seen == [true; 2]);
        let Some((placed, flavor)) = placed.zip(nodes.flavor(&self.need.flavor)) else {
            return BTreeSet::new();
        };
        let in_use: HashSet<&str> = nodes
            .pods_of(owner)
            .filter(|pod| !pod.metadata.is_deleting())
            .filter_map(|pod| pod.node.as_deref())
            .collect();
        let has_failed = |host: &&Arc<str>| match nodes.host(host) {
            None => !store.is_unreadable(Resource::NODE, &Key::global(host)),
            Some(node) if node.is_ready.is_none() => true,
            Some(node) => {
                let suits = flavor.path(node).is_some()
                    && self.need.constraints.mismatch(node, &flavor.tolerations).is_none();
                !((node.takes_pods() && suits) || in_use.contains(node.metadata.name.as_str()))
            }
        };
        placed.leaves.iter().map(|(host, _)| host).filter(has_failed).cloned().collect()
    }
}

/// The one of the pod set's flavors that has a topology.
pub fn topology_flavor<'a>(context: Context, given: &'a PodSetAssignment) -> Option<&'a str> {
    given.flavors.values().map(String::as_str).find(|flavor| context.topology_of(flavor).is_some())
}

/// `None` unless the flavor names a Topology that exists.
pub fn flavor_nodes(context: Context, flavor: &ResourceFlavor) -> Option<FlavorNodes> {
    let topology = context.store.named::<Topology>(context.topology_of(&flavor.metadata.name)?)?;
    FlavorNodes::of(&flavor.spec, &topology.spec)
}
