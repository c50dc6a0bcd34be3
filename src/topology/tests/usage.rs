//! What counts against a node's room.

use super::*;

fn free_on(nodes: &Nodes, flavor: &str) -> i64 {
    let fits =
        |count| Site::new(nodes, &[Need { flavor: flavor.into(), ..need(count, json!({})) }]).place().is_ok();
    (1..).take_while(|count| fits(*count)).count() as i64
}

fn one_node() -> Nodes {
    nodes_of([node_json(["b", "r", "n"], json!({"cpu": 8}))])
}

#[test]
fn a_pod_counts_unless_its_workload_holds_a_place_for_it() {
    let (mut nodes, key) = (one_node(), Key::new("test", "p"));
    let metadata = json!({"labels": {keys::POD_SET: "main"}, "annotations": {keys::POD_WORKLOAD: "w"}});
    nodes.set_pod(&key, Some(pod("p", json!({"metadata": metadata, "spec": {"nodeName": "n"}})).into()));
    assert_eq!(free_on(&nodes, FLAVOR), 7);
    let footprint = hold(&mut nodes, "test/w", &[need(3, json!({}))]);
    assert_eq!(free_on(&nodes, FLAVOR), 5);
    nodes.set_footprint(&footprint.owner, None);
    assert_eq!(free_on(&nodes, FLAVOR), 7, "it has outlived its Workload's place");
    nodes.set_pod(
        &key,
        Some(pod("p", json!({"spec": {"nodeName": "n"}, "status": {"phase": "Failed"}})).into()),
    );
    assert_eq!(free_on(&nodes, FLAVOR), 8);
}

#[test]
fn flavors_that_share_a_node_never_overbook_it() {
    let mut nodes = one_node();
    nodes.set_flavor("hosts", flavor(&[HOST]));
    nodes.set_flavor("racks", flavor(&["block", "rack"]));
    nodes.set_flavor("blocks", flavor(&["block"]));
    let in_flavor =
        |name: &str, count| Need { pod_set: name.into(), flavor: name.into(), ..need(count, json!({})) };
    assert!(Site::new(&nodes, &[in_flavor("hosts", 5), in_flavor("racks", 4)]).place().is_err());
    hold(&mut nodes, "test/one", &[in_flavor("hosts", 2)]);
    assert_eq!(shown(&hold(&mut nodes, "test/other", &[in_flavor("racks", 3)]).parts[0]), "b/r 3");
    assert_eq!([FLAVOR, "hosts", "racks", "blocks"].map(|flavor| free_on(&nodes, flavor)), [3; 4]);
}

#[test]
fn a_heartbeat_changes_nothing_and_a_cordon_takes_the_node_out() {
    let (mut nodes, mut node) = (one_node(), node_json(["b", "r", "n"], json!({"cpu": 8})));
    node["metadata"]["resourceVersion"] = json!("2");
    node["status"]["conditions"][0]["lastHeartbeatTime"] = json!("2027-01-01T00:00:00Z");
    assert!(!set_node(&mut nodes, &node));
    node["spec"] = json!({"unschedulable": true});
    assert!(set_node(&mut nodes, &node));
    assert_eq!(free_on(&nodes, FLAVOR), 0);
}

#[test]
fn absurd_amounts_neither_overflow_nor_stay_behind() {
    let mut nodes = one_node();
    let mut part = Site::new(&nodes, &[need(1, json!({}))]).place().ok().unwrap().remove(0);
    (part.per_pod, part.leaves[0].1) = (PodRequests::of(&decode(json!({"cpu": "9E"}))), i32::MAX.into());
    let footprint = Arc::new(Footprint { owner: Key::new("test", "w"), parts: vec![part.clone(), part] });
    nodes.set_footprint(&footprint.owner, Some(footprint.clone()));
    assert!(free_on(&nodes, FLAVOR) == 0 && nodes.is_overbooked(&footprint));
    nodes.set_footprint(&footprint.owner, None);
    assert_eq!(free_on(&nodes, FLAVOR), 8);
}
