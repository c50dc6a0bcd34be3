//! Times placement on 10,000 nodes of 8 GPUs: 10 blocks of 25 racks of 40 hosts.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::api::{Key, Node, Resource, Time};
use crate::config::Config;
use crate::queueing::scheduler::tests::{ACTIVE, Cluster, pod_set};
use crate::queueing::scheduler::{NoWorkers, Pending, Scheduler, Verdict};
use crate::quota::demand;
use crate::quota::tests::{Namespace, decode};
use crate::store::{self, Change, Store};
use crate::topology::report;
use crate::topology::tests::{FLAVOR, HOST, node_json, nodes_of, pod};

const NODES: usize = 10_000;
const GPU: &str = "nvidia.com/gpu";

/// With as many labels as GPU feature discovery leaves on a node.
fn node(number: usize) -> Value {
    let (block, rack) = (format!("block-{}", number / 1000), format!("rack-{:03}", number / 40));
    let room = json!({GPU: 8, "cpu": 208, "memory": format!("{}Ki", 1_900_000_000 + number), "ephemeral-storage": "6Ti"});
    let mut node = node_json([&block, &rack, &format!("gke-training-a3-megagpu-{number:05}")], room);
    (0..40)
        .for_each(|label| node["metadata"]["labels"][format!("nvidia.com/feature-{label}")] = json!("true"));
    node["metadata"]["uid"] = json!(format!("{number:036}"));
    node["metadata"]["resourceVersion"] = json!("123456789");
    node["spec"] = json!({"taints": [{"key": GPU, "value": "present", "effect": "NoSchedule"}]});
    node
}

fn scheduler() -> Scheduler {
    let mut cluster = Cluster::new();
    *cluster.scheduler.nodes_mut() = nodes_of((0..NODES).map(node));
    cluster.flavor(FLAVOR, json!({"topologyName": "racks"}));
    let resources = [GPU, "cpu", "memory"];
    let quotas = resources
        .map(|name| json!({"name": name, "nominalQuota": if name == "memory" { "1Ei" } else { "1G" }}));
    let groups = json!([{"coveredResources": resources, "flavors": [{"name": FLAVOR, "resources": quotas}]}]);
    let spec = json!({"resourceGroups": groups, "preemption": {"withinClusterQueue": "LowerPriority"}});
    cluster.queue_with("q", spec, ACTIVE);
    cluster.scheduler
}

fn pending(name: &str, priority: i32, (count, gpus): (i32, i32), request: &Value) -> Pending {
    let mut pods = pod_set("main", count, json!({GPU: gpus, "cpu": 16, "memory": "100Gi"}));
    pods["topologyRequest"] = request.clone();
    pods["template"]["spec"]["tolerations"] = json!([{"key": GPU, "operator": "Exists"}]);
    pods["template"]["spec"]["nodeSelector"] = json!({"nvidia.com/feature-7": "true"});
    let workload = decode(json!({"spec": {"podSets": [pods]}}));
    let demand = demand(&workload, &Namespace::with_topology(), &Config::default()).unwrap();
    Pending {
        key: Key::new("test", name),
        uid: name.into(),
        cluster_queue: "q".into(),
        priority,
        timestamp: Time::default(),
        demand,
    }
}

/// From the Workload's arrival to the scheduler's last verdict.
fn decide(scheduler: &mut Scheduler, pending: Pending) -> (Duration, Vec<Verdict>) {
    let start = Instant::now();
    scheduler.set_pending(pending);
    let verdicts = scheduler.schedule(Time::default(), usize::MAX, &mut NoWorkers);
    (start.elapsed(), verdicts)
}

fn requests() -> [(&'static str, (i32, i32), Value); 4] {
    let slices = json!({"required": "block", "podSetSliceRequiredTopology": "rack", "podSetSliceSize": 32});
    [
        ("preferred rack", (1024, 8), json!({"preferred": "rack"})),
        ("required block", (1024, 4), json!({"required": "block"})),
        ("slices of 32 in racks", (1024, 4), slices),
        ("unconstrained", (1024, 8), json!({"unconstrained": true})),
    ]
}

#[test]
#[ignore = "a benchmark"]
fn placing_1024_pods() {
    let mut scheduler = scheduler();
    for (name, size, request) in requests() {
        let mut times = Vec::from_iter((0..21).map(|_| {
            let (time, verdicts) = decide(&mut scheduler, pending("job", 0, size, &request));
            assert!(matches!(verdicts[..], [Verdict::Reserve { .. }]), "{verdicts:?}");
            scheduler.remove(&Key::new("test", "job"));
            time
        }));
        times.sort();
        println!("{name}: median {:.2?}, longest {:.2?}", times[10], times[20]);
    }
}

#[test]
#[ignore = "a benchmark"]
fn finding_victims_among_5000_workloads() {
    let narrow = [
        ("required rack", (40, 8), json!({"required": "rack"})),
        ("required host", (1, 8), json!({"required": HOST})),
    ];
    for (name, size, request) in requests().into_iter().chain(narrow) {
        let (mut scheduler, in_rack) = (scheduler(), json!({"required": "rack"}));
        for number in 0..5000 {
            let (_, verdicts) =
                decide(&mut scheduler, pending(&number.to_string(), -(number % 3), (2, 8), &in_rack));
            assert!(matches!(verdicts[..], [Verdict::Reserve { .. }]), "{verdicts:?}");
        }
        let (time, verdicts) = decide(&mut scheduler, pending("urgent", 9, size, &request));
        let victims = verdicts.iter().filter(|it| matches!(it, Verdict::Preempt { .. })).count();
        assert!(victims > 0, "{verdicts:?}");
        println!("{name}, {} pods: {victims} victims in {time:.2?}", size.0);
    }
}

#[test]
#[ignore = "a benchmark"]
fn one_change_at_two_sizes() {
    for count in [NODES / 10, NODES] {
        let mut nodes = nodes_of((0..count).map(node));
        let cordoned = Vec::from_iter((0..1000).map(|number| {
            let mut node = node(number);
            node["spec"]["unschedulable"] = json!(true);
            std::sync::Arc::new(Node::decode(&node).unwrap())
        }));
        let on_node =
            |node: &std::sync::Arc<Node>| pod("p", json!({"spec": {"nodeName": node.metadata.name}}));
        let pods = Vec::from_iter(cordoned.iter().map(|node| (node.metadata.key(), on_node(node).into())));
        let start = Instant::now();
        assert!(pods.into_iter().all(|(key, pod)| nodes.set_pod(&key, Some(pod))));
        let of_pod = start.elapsed() / 1000;
        let start = Instant::now();
        assert!(report(&nodes, FLAVOR, &[GPU.into(), "cpu".into(), "memory".into()]).is_some());
        let (of_report, start) = (start.elapsed(), Instant::now());
        assert!(cordoned.iter().all(|node| nodes.set_node(&node.metadata.name, Some(node.clone()))));
        println!(
            "{count} nodes: a node {:.2?}, a pod {of_pod:.2?}, the report {of_report:.2?}",
            start.elapsed() / 1000
        );
    }
}

/// Run it alone, since it reads the memory of the whole process.
#[test]
#[ignore = "a benchmark"]
fn memory_of_a_node() {
    let resident = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
        line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() * 1024
    };
    let (mut store, mut nodes, before) = (Store::default(), nodes_of([]), resident());
    for number in 0..NODES {
        let object = store::decode(Resource::NODE, &mut node(number)).unwrap().object;
        nodes.set_node(&object.meta().name, store::shared(&object));
        store.table(Resource::NODE).observe(Change::Updated(object));
    }
    println!("{} bytes for each node, in the store and the tree", (resident() - before) / NODES);
}
