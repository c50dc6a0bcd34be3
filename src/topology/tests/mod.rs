//! What the tests of placement share, here and in the scheduler.

mod examples;
mod properties;
mod ranks;
mod reports;
mod usage;

use std::sync::Arc;

use serde_json::{Value, json};

use super::{FlavorNodes, Footprint, Need, NodePod, Nodes, PlacedPods, Site};
use crate::api::{Key, Node, PodRequests, PodSetTopologyRequest, keys};
use crate::quota::tests::decode;
use crate::quota::{NodeConstraints, Repulsion};

pub const HOST: &str = keys::HOSTNAME;
pub const FLAVOR: &str = "f1";

/// Each host with its block, its rack and its CPUs.
const EXAMPLE: [([&str; 3], i64); 8] = [
    (["b1", "r1", "n1"], 4),
    (["b1", "r1", "n2"], 3),
    (["b1", "r1", "n3"], 1),
    (["b1", "r2", "n4"], 2),
    (["b1", "r2", "n5"], 2),
    (["b2", "r3", "n6"], 6),
    (["b2", "r4", "n7"], 3),
    (["b2", "r4", "n8"], 2),
];

pub fn node_json([block, rack, host]: [&str; 3], mut room: Value) -> Value {
    room["pods"] = json!(110);
    json!({
        "metadata": {"name": host, "labels": {"block": block, "rack": rack, HOST: host}},
        "status": {"allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

pub fn example_nodes() -> impl Iterator<Item = Value> {
    EXAMPLE.into_iter().map(|(path, cpus)| node_json(path, json!({"cpu": cpus})))
}

pub fn set_node(nodes: &mut Nodes, json: &Value) -> bool {
    let node = Node::decode(json).unwrap();
    nodes.set_node(&node.metadata.name.clone(), Some(node.into()))
}

pub fn flavor(levels: &[&str]) -> Option<FlavorNodes> {
    let levels = levels.iter().map(|level| level.to_string()).collect();
    Some(FlavorNodes {
        topology: "racks".into(),
        levels,
        labels: Default::default(),
        tolerations: Vec::new(),
    })
}

/// With the flavor [`FLAVOR`], by block, rack and host.
pub fn nodes_of(all: impl IntoIterator<Item = Value>) -> Nodes {
    let mut nodes = Nodes::default();
    nodes.set_flavor(FLAVOR, flavor(&["block", "rack", HOST]));
    all.into_iter().for_each(|node| _ = set_node(&mut nodes, &node));
    nodes
}

pub fn example() -> Nodes {
    nodes_of(example_nodes())
}

pub fn need_of(pod_set: &str, count: i64, request: Value, per_pod: Value) -> Need {
    Need {
        pod_set: pod_set.into(),
        flavor: FLAVOR.into(),
        count,
        request: decode::<PodSetTopologyRequest>(request).asked().unwrap_or_default(),
        per_pod: PodRequests::of(&decode(per_pod)),
        constraints: NodeConstraints::default(),
        repulsion: Repulsion::default(),
    }
}

/// Pods of one CPU.
pub fn need(count: i64, request: Value) -> Need {
    need_of("main", count, request, json!({"cpu": 1}))
}

pub fn layers(layers: &[(&str, i64)]) -> Value {
    Value::from_iter(layers.iter().map(|(level, size)| json!({"topology": level, "size": size})))
}

/// Such as `n7 3, n8 2`.
pub fn shown(part: &PlacedPods) -> String {
    Vec::from_iter(part.leaves.iter().map(|(leaf, pods)| format!("{leaf} {pods}"))).join(", ")
}

/// The pod sets' leaves with `; ` between them, or why there are none.
pub fn place(nodes: &Nodes, needs: &[Need]) -> String {
    match Site::new(nodes, needs).place() {
        Ok(parts) => Vec::from_iter(parts.iter().map(shown)).join("; "),
        Err(failure) => failure.explain("test", Site::idle(nodes, needs).place().is_ok()).to_string(),
    }
}

/// Places the pods of a Workload, given as `NAMESPACE/NAME`, and has it hold the room.
pub fn hold(nodes: &mut Nodes, workload: &str, needs: &[Need]) -> Arc<Footprint> {
    let (namespace, name) = workload.split_once('/').unwrap();
    let (owner, parts) = (Key::new(namespace, name), Site::new(nodes, needs).place().ok().unwrap());
    let footprint = Arc::new(Footprint { owner, parts });
    nodes.set_footprint(&footprint.owner, Some(footprint.clone()));
    footprint
}

/// A pod of one CPU in the namespace `test`, with `changes` merged in.
pub fn pod(name: &str, changes: Value) -> NodePod {
    let containers = json!([{"resources": {"requests": {"cpu": 1}}}]);
    let mut pod =
        json!({"metadata": {"namespace": "test", "name": name}, "spec": {"containers": containers}});
    json_patch::merge(&mut pod, &changes);
    NodePod::decode(&pod).unwrap()
}
