//! Scheduling in flavors with a topology, on the tree of `topology::tests::example`.

use super::*;
use crate::topology::tests::{HOST, example, flavor, need, node_json, set_node, shown};

/// The flavor `f1` has the example's nodes, and so has `f2`.
fn racked(config: Config) -> Cluster {
    let mut cluster = Cluster::with(config);
    *cluster.scheduler.nodes_mut() = example();
    cluster.scheduler.nodes_mut().set_flavor("f2", flavor(&["block", "rack", HOST]));
    ["f1", "f2"].iter().for_each(|name| cluster.flavor(name, json!({"topologyName": "racks"})));
    cluster
}

fn preempting() -> Value {
    json!({"cohortName": "all", "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}})
}

fn pods(name: &str, count: i32, request: Value) -> Value {
    let mut pods = pod_set(name, count, json!({"cpu": 1}));
    pods["topologyRequest"] = request;
    pods
}

impl Cluster {
    fn racked_queue(&mut self, name: &str, flavors: &[(&str, i64)], rest: Value) {
        self.queue_with(name, with_quota(flavors, rest), ACTIVE);
    }

    fn submit_to_rack(&mut self, name: &str, queue: &str, count: i32, priority: i32) {
        self.submit_pods(name, queue, priority, json!([pods("main", count, json!({"required": "rack"}))]));
    }

    /// Has a Workload take these CPUs of one host.
    fn start_on(&mut self, name: &str, queue: &str, (host, count): (&str, i32), priority: i32) {
        let mut pods = pods("main", count, json!({"unconstrained": true}));
        pods["template"]["spec"]["nodeSelector"] = json!({HOST: host});
        self.submit_pods(name, queue, priority, json!([pods]));
        assert_eq!(self.run(), [format!("+{name}")]);
    }

    fn hosts_of(&self, name: &str) -> String {
        let footprint = self.scheduler.nodes().footprint(&Key::new("test", name)).unwrap();
        Vec::from_iter(footprint.parts.iter().map(shown)).join("; ")
    }
}

#[test]
fn two_flavors_of_the_same_nodes_do_not_overbook_them_in_one_round_or_across_trees() {
    for cohort in [json!("all"), Value::Null] {
        let mut cluster = racked(Config::default());
        cluster.racked_queue("a", &[("f1", 100)], json!({"cohortName": cohort}));
        cluster.racked_queue("b", &[("f2", 100)], json!({"cohortName": cohort}));
        cluster.submit_to_rack("first", "a", 8, 0);
        cluster.submit_to_rack("second", "b", 8, 0);
        assert_eq!(cluster.run(), ["+first"]);
        assert!(cluster.messages["second"].contains("is b1/r1, with room for 0 pod(s) beside first"));
        cluster.finish("first");
        assert_eq!(cluster.run(), ["+second"]);
    }
}

#[test]
fn a_flavor_with_free_nodes_comes_before_victims_unless_the_queue_says_otherwise() {
    for (policy, expected) in [("TryNextFlavor", "+urgent"), ("MayStopSearch", "-low InClusterQueue")] {
        let mut cluster = racked(Config::default());
        let mut spare = node_json(["b9", "r9", "spare"], json!({"cpu": 8}));
        spare["metadata"]["labels"] = json!({"rack": "r9", "row": "w1", HOST: "spare"});
        set_node(cluster.scheduler.nodes_mut(), &spare);
        cluster.scheduler.nodes_mut().set_flavor("f2", flavor(&["row", "rack", HOST]));
        let mut spec = preempting();
        spec["flavorFungibility"] = json!({"whenCanPreempt": policy});
        cluster.racked_queue("q", &[("f1", 100), ("f2", 100)], spec);
        cluster.start_on("low", "q", ("n1", 1), 0);
        cluster.submit_to_rack("urgent", "q", 8, 1);
        assert_eq!(cluster.run(), [expected]);
    }
}

#[test]
fn the_cheapest_rack_is_cleared_and_kept_for_the_preemptor() {
    let mut cluster = racked(Config::default());
    cluster.racked_queue("q", &[("f1", 100)], preempting());
    cluster.racked_queue("apart", &[("f2", 100)], json!({}));
    cluster.start_on("dear", "q", ("n6", 2), 5);
    cluster.start_on("cheap", "q", ("n1", 2), 1);
    cluster.start_on("cheaper", "q", ("n2", 2), 0);
    cluster.start_on("needless", "q", ("n3", 1), 0);
    cluster.start_on("elsewhere", "q", ("n4", 1), -5);
    cluster.submit_to_rack("urgent", "q", 7, 9);
    assert_eq!(cluster.run(), ["-cheaper InClusterQueue", "-cheap InClusterQueue"]);

    cluster.finish("cheaper");
    let mut sneak = pods("main", 1, json!({"unconstrained": true}));
    sneak["template"]["spec"]["nodeSelector"] = json!({"rack": "r1"});
    cluster.submit_pods("sneak", "apart", 100, json!([sneak]));
    assert!(cluster.run().is_empty());
    cluster.finish("cheap");
    assert_eq!((cluster.run(), cluster.hosts_of("urgent")), (vec!["+urgent".into()], "n1 4, n2 3".into()));
}

#[test]
fn room_that_was_kept_for_a_preemptor_is_freed_when_it_goes() {
    let mut cluster = racked(Config::default());
    cluster.racked_queue("q", &[("f1", 100)], preempting());
    cluster.racked_queue("apart", &[("f2", 100)], json!({}));
    cluster.start_on("low", "q", ("n3", 1), 0);
    cluster.submit_to_rack("urgent", "q", 8, 1);
    assert_eq!(cluster.run(), ["-low InClusterQueue"]);
    cluster.submit_to_rack("patient", "apart", 7, 0);
    assert!(cluster.run().is_empty());
    cluster.finish("urgent");
    assert_eq!(cluster.run(), ["+patient"]);
}

#[test]
fn another_queues_workload_is_safe_unless_it_borrows() {
    let fair = fair_config(&[PreemptionStrategy::LessThanOrEqualToFinalShare]);
    for config in [Config::default(), fair] {
        for (nominal, expected) in [(1, vec![]), (0, vec!["-theirs InCohortReclamation"])] {
            let mut cluster = racked(config.clone());
            cluster.racked_queue("q", &[("f1", 100)], preempting());
            cluster.racked_queue("other", &[("f1", nominal)], json!({"cohortName": "all"}));
            cluster.start_on("theirs", "other", ("n3", 1), 0);
            cluster.submit_to_rack("urgent", "q", 8, 1);
            assert_eq!(cluster.run(), expected);
        }
    }
}

#[test]
fn quota_is_taken_from_outside_the_rack_only_if_the_rack_has_too_little() {
    for (quota, expected) in [(9, vec!["inside"]), (8, vec!["outside", "inside"])] {
        let mut cluster = racked(Config::default());
        cluster.racked_queue("q", &[("f1", quota)], preempting());
        cluster.start_on("inside", "q", ("n1", 4), 1);
        cluster.start_on("outside", "q", ("n6", 1), 0);
        cluster.submit_to_rack("urgent", "q", 8, 2);
        assert_eq!(
            cluster.run(),
            Vec::from_iter(expected.iter().map(|name| format!("-{name} InClusterQueue")))
        );
    }
}

#[test]
fn nobody_is_evicted_for_a_workload_that_no_rack_could_hold() {
    let mut cluster = racked(Config::default());
    cluster.racked_queue("q", &[("f1", 9)], preempting());
    cluster.start_on("low", "q", ("n1", 4), 0);
    cluster.submit_to_rack("huge", "q", 9, 1);
    assert!(cluster.run().is_empty());
    assert!(cluster.messages["huge"].contains("It would not fit even if no Workload held nodes"));
}

#[test]
fn each_pod_set_keeps_to_flavors_of_its_kind() {
    let mut cluster = racked(Config::default());
    cluster.racked_queue("mixed", &[("f1", 100), ("plain", 1)], json!({}));
    cluster.racked_queue("racks", &[("f1", 100)], json!({}));
    cluster.queue("plain", 100, json!({}));
    cluster.submit("unasked", "mixed", 1, 0);
    cluster.submit("implied", "racks", 1, 0);
    cluster.run();
    assert_eq!((cluster.flavors_of("unasked"), cluster.hosts_of("implied")), (vec!["plain"], "n3 1".into()));
    assert!(cluster.admission("unasked").pod_set_assignments[0].topology_assignment.is_none());

    let mut idle = pods("main", 1, json!({"required": "rack"}));
    idle["template"]["spec"]["containers"] = json!([{}]);
    for (queue, pods, why) in [
        (
            "mixed",
            pod_set("main", 2, json!({"cpu": 1})),
            "Flavor \"f1\" supports only TopologyAwareScheduling",
        ),
        ("plain", pods("main", 1, json!({"required": "rack"})), "Flavor \"plain\" does not support Topology"),
        (
            "racks",
            pods("main", 1, json!({"required": "row"})),
            "Flavor \"f1\" does not contain the requested level",
        ),
        ("racks", idle, "failed to assign flavors to pod set main: no TAS flavor assigned"),
    ] {
        cluster.submit_pods("refused", queue, 0, json!([pods]));
        assert!(
            cluster.run().is_empty() && cluster.messages["refused"].contains(why),
            "{:?}",
            cluster.messages
        );
    }
}

#[test]
fn a_group_shares_one_flavor_and_lends_it_to_a_leader_that_requests_nothing() {
    let mut cluster = racked(Config::default());
    cluster.racked_queue("q", &[("f1", 4), ("f2", 100)], json!({}));
    let member = |name, count| pods(name, count, json!({"required": "rack", "podSetGroupName": "g"}));
    cluster.submit_pods("large", "q", 0, json!([member("leader", 1), member("workers", 4)]));
    let mut idle = member("leader", 1);
    idle["template"]["spec"]["containers"] = json!([{}]);
    cluster.submit_pods("small", "q", 0, json!([idle, member("workers", 4)]));
    assert_eq!(cluster.run(), ["+large", "+small"]);
    assert_eq!([cluster.flavors_of("large"), cluster.flavors_of("small")], [["f2", "f2"], ["f1", "f1"]]);
    assert_eq!(cluster.hosts_of("small"), "n4 2, n5 2; n4 1");
}

#[test]
fn partial_admission_takes_the_largest_rack() {
    let mut cluster = racked(Config::default());
    cluster.racked_queue("q", &[("f1", 100)], json!({}));
    let mut pods = pods("main", 20, json!({"required": "rack"}));
    pods["minCount"] = json!(2);
    cluster.submit_pods("w", "q", 0, json!([pods]));
    cluster.run();
    assert_eq!(cluster.hosts_of("w"), "n1 4, n2 3, n3 1");
}

#[test]
fn a_delayed_placement_may_preempt_and_goes_before_the_queue() {
    let mut cluster = racked(Config::default());
    let mode = QueueMode { provisioned: vec!["f2".into()], ..ACTIVE };
    cluster.queue_with("q", with_quota(&[("f1", 7), ("f2", 100)], preempting()), mode);
    cluster.start_on("low", "q", ("n3", 1), 0);
    cluster.submit_to_rack("delayed", "q", 8, 1);
    assert_eq!(cluster.run(), ["+delayed"]);
    assert!(cluster.admission("delayed").pod_set_assignments[0].topology_assignment.is_none());

    let unplaced =
        vec![crate::topology::Need { flavor: "f2".into(), ..need(8, json!({"required": "rack"})) }];
    cluster
        .scheduler
        .set_reserved(Reserved { unplaced, ..cluster.jobs["delayed"].reserved.clone().unwrap().0 });
    assert_eq!(cluster.run(), ["-low InClusterQueue"]);
    cluster.finish("low");
    cluster.submit_to_rack("rival", "q", 7, 0);
    assert_eq!(cluster.run()[0], "=delayed");
    assert_eq!(cluster.hosts_of("delayed"), "n1 4, n2 3, n3 1");
}
