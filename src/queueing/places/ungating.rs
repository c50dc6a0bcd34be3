//! Pinning an admitted Workload's pods to their leaves. kube-scheduler still binds them.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashSet;
use serde_json::{Value, json};

use super::StoredPlaces;
use crate::api::patch::{JsonPath, child};
use crate::api::{BETWEEN_LEVELS, Event, Plan, Request, Resource, Workload};
use crate::store::Context;
use crate::topology::{NodePod, Nodes, PlacedPods, Ranking, pin_pods};

const STRANDED: &str = "Pod is marked as Failed because its assigned node cannot take it";

pub struct Ungating<'a> {
    pub context: Context<'a>,
    pub nodes: &'a Nodes,
    pub workload: &'a Workload,
}

impl Ungating<'_> {
    /// No write to one of the pods may be under way, or a leaf could be filled twice. Returns whether a host
    /// has failed, which is for the Workload's own decision to mend.
    pub fn run(&self, plan: &mut Plan) -> bool {
        let Self { context, nodes, workload } = *self;
        let (status, owner) = (&workload.status, workload.key_for_pods());
        if !status.is_admitted()
            || status.is_evicted()
            || status.is_finished()
            || workload.metadata.is_deleting()
        {
            return false;
        }
        let (all, mut has_failures) =
            (StoredPlaces::all(context, workload, status.admission.as_ref()), false);
        for (position, stored) in all.iter().enumerate() {
            let Some(part) = &stored.placed else { continue };
            let pods = Vec::from_iter(nodes.pods_of(&owner).filter(|pod| pod.is_of(&part.pod_set)));
            let failed = stored.failed_hosts(context, nodes, &owner);
            has_failures |= !failed.is_empty();
            plan.requests.extend(stranded(part, &pods, &failed).map(|pod| self.fail(pod)));
            // The rank of a pod is known to be final only once the host has been replaced.
            if failed.is_empty() || !status.unhealthy_nodes.is_empty() {
                let ranking = Ranking { pod_set: stored.pod_set, leaders: leaders(&all, position) };
                let pinned = pin_pods(nodes, part, &ranking, &pods, &failed);
                plan.requests.extend(pinned.into_iter().map(|(pod, leaf)| pin(pod, part, leaf)));
            }
        }
        has_failures
    }

    /// A selector cannot be changed once the gate is off, so the pod has to make way for another.
    fn fail(&self, pod: &NodePod) -> Request {
        let condition = json!({"type": "TerminatedByKueue", "status": "True", "reason": "UnschedulableOnAssignedNode",
            "message": STRANDED, "lastTransitionTime": self.context.now.whole_seconds()});
        let event = Event::normal(Resource::POD, &pod.metadata, "PodTerminatedByKueue", STRANDED);
        let status = json!({"phase": "Failed", "conditions": [condition]});
        Request::patch_status(Resource::NODE_POD, &pod.metadata, status).with_events([event])
    }
}

/// The pods that wait for a host which has failed, or is no longer assigned.
fn stranded<'a>(
    part: &'a PlacedPods,
    pods: &'a [&NodePod],
    failed: &BTreeSet<Arc<str>>,
) -> impl Iterator<Item = &'a NodePod> + use<'a> {
    let usable: HashSet<&str> =
        part.leaves.iter().map(|it| &*it.0).filter(|leaf| !failed.contains(*leaf)).collect();
    let unbound = pods.iter().copied().filter(|pod| pod.node.is_none() && !pod.metadata.is_deleting());
    unbound.filter(move |pod| {
        part.is_by_host() && pod.leaf(&part.levels).is_some_and(|it| !usable.contains(&*it))
    })
}

/// In a group, the larger pod set's indexes follow those of the smaller.
fn leaders(all: &[StoredPlaces], position: usize) -> i64 {
    let own = &all[position].need;
    let is_leader = |(other, it): &(usize, &StoredPlaces)| {
        own.request.group.is_some()
            && it.need.request.group == own.request.group
            && (it.need.count, *other) < (own.count, position)
    };
    all.iter().enumerate().find(is_leader).map_or(0, |(_, it)| it.need.count)
}

fn pin(pod: &NodePod, part: &PlacedPods, leaf: &str) -> Request {
    let others = pod.gates().iter().filter(|gate| Some(gate.as_str()) != pod.placement_gate());
    let gates =
        Some(Vec::from_iter(others.map(|name| json!({"name": name})))).filter(|gates| !gates.is_empty());
    let mut patch = json!({"spec": {"schedulingGates": Value::from(gates)}});
    for (level, value) in part.levels.iter().zip(leaf.split(BETWEEN_LEVELS)) {
        patch.put(&child("/spec/nodeSelector", level), value);
    }
    Request::patch(Resource::NODE_POD, &pod.metadata, patch)
}
