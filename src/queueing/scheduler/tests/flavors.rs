//! Flavor assignment, partial admission and topology.

use super::*;
use crate::api::DelayedTopologyRequestState;

/// Queue `q` owns nothing of f1, which it can borrow, and 4 CPUs of f2.
fn borrowing_f1(mut rest: Value) -> Cluster {
    let mut cluster = Cluster::new();
    rest["cohortName"] = json!("all");
    cluster.cohort("all", with_quota(&[("f1", 4)], json!({})));
    cluster.queue_with("q", with_quota(&[("f1", 0), ("f2", 4)], rest), ACTIVE);
    cluster
}

fn two_flavors(rest: Value) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.queue_with("q", with_quota(&[("f1", 4), ("f2", 2)], rest), ACTIVE);
    cluster
}

fn cpu_pods(name: &str, count: i32) -> Value {
    pod_set(name, count, json!({"cpu": 1}))
}

#[test]
fn when_can_borrow_decides_whether_a_borrowed_flavor_ends_the_search() {
    for (policy, flavor) in [("MayStopSearch", "f1"), ("TryNextFlavor", "f2")] {
        let mut cluster = borrowing_f1(json!({"flavorFungibility": {"whenCanBorrow": policy}}));
        cluster.start("w", "q", 1, 0);
        assert_eq!(cluster.flavors_of("w"), [flavor]);
    }
}

#[test]
fn when_can_preempt_decides_whether_victims_end_the_search() {
    for (policy, outcome) in [("TryNextFlavor", "+high"), ("MayStopSearch", "-low InClusterQueue")] {
        let mut cluster = two_flavors(json!({
            "flavorFungibility": {"whenCanPreempt": policy},
            "preemption": {"withinClusterQueue": "LowerPriority"},
        }));
        cluster.start("low", "q", 4, 0);
        cluster.submit("high", "q", 2, 1);
        assert_eq!(cluster.run(), [outcome]);
    }
}

#[test]
fn the_preference_ranks_borrowing_against_preemption() {
    for (preference, outcome) in
        [("BorrowingOverPreemption", "+high"), ("PreemptionOverBorrowing", "-low InClusterQueue")]
    {
        let mut cluster = borrowing_f1(json!({
            "flavorFungibility": {"whenCanBorrow": "TryNextFlavor", "preference": preference},
            "preemption": {"withinClusterQueue": "LowerPriority"},
        }));
        cluster.start("low", "q", 4, 0);
        cluster.submit("high", "q", 2, 1);
        assert_eq!(cluster.run(), [outcome]);
    }
}

#[test]
fn taints_and_labels_rule_flavors_out() {
    let mut cluster = two_flavors(json!({}));
    let taints = json!([{"key": "spot", "value": "yes", "effect": "NoSchedule"}]);
    cluster.flavor("f1", json!({"nodeTaints": taints}));
    cluster.flavor("f2", json!({"nodeLabels": {"zone": "a"}}));
    let mut pods = cpu_pods("main", 1);
    pods["template"]["spec"]["nodeSelector"] = json!({"zone": "b"});
    cluster.submit_pods("w", "q", 0, json!([pods]));
    cluster.run();
    assert_eq!(
        cluster.messages["w"],
        "couldn't assign flavors to pod set main: flavor f2 doesn't match node affinity, \
         untolerated taint spot=yes:NoSchedule in flavor f1"
    );
    cluster
        .flavor("f1", json!({"nodeTaints": taints, "tolerations": [{"key": "spot", "operator": "Exists"}]}));
    assert_eq!(cluster.run(), ["+w"]);
}

#[test]
fn earlier_pod_sets_count_against_later_ones_and_make_way_for_them() {
    for (leaders, workers, flavors) in [(3, 2, ["f1", "f2"]), (1, 4, ["f2", "f1"])] {
        let mut cluster = two_flavors(json!({}));
        cluster.submit_pods("w", "q", 0, json!([cpu_pods("leader", leaders), cpu_pods("worker", workers)]));
        assert_eq!(cluster.run(), ["+w"]);
        assert_eq!(cluster.flavors_of("w"), flavors);
    }
}

#[test]
fn an_uncovered_resource_never_fits_unless_it_is_zero_or_ignored() {
    for (ignore_undeclared, memory, admitted) in [(false, 1, false), (false, 0, true), (true, 1, true)] {
        let mut config = Config::default();
        config.resources.ignore_undeclared = ignore_undeclared;
        let mut cluster = Cluster::with(config);
        cluster.queue("q", 1, json!({}));
        cluster.submit_pods("w", "q", 0, json!([pod_set("main", 1, json!({"cpu": 1, "memory": memory}))]));
        cluster.run();
        if admitted {
            assert_eq!(
                cluster.admission("w").pod_set_assignments[0].resource_usage,
                decode(json!({"cpu": 1}))
            );
        } else {
            assert!(cluster.messages["w"].ends_with("resource memory unavailable in ClusterQueue"));
        }
    }
}

#[test]
fn a_queue_that_covers_pods_charges_one_for_each() {
    let mut cluster = Cluster::new();
    let flavor = json!({"name": "plain", "resources": [{"name": "pods", "nominalQuota": 3}]});
    cluster.queue_with(
        "q",
        json!({"resourceGroups": [{"coveredResources": ["pods"], "flavors": [flavor]}]}),
        ACTIVE,
    );
    for name in ["first", "second"] {
        cluster.submit_pods(name, "q", 0, json!([pod_set("main", 2, json!({}))]));
    }
    assert_eq!(cluster.run(), ["+first"]);
}

#[test]
fn partial_admission_takes_the_most_pods_that_fit() {
    for (gate, cpus, counts) in
        [(true, 7, vec![7]), (true, 3, vec![3]), (true, 2, vec![]), (false, 7, vec![])]
    {
        let mut config = Config::default();
        config.gates.partial_admission = gate;
        let mut cluster = Cluster::with(config);
        cluster.queue("q", cpus, json!({}));
        let mut pods = cpu_pods("main", 10);
        pods["minCount"] = json!(3);
        cluster.submit_pods("w", "q", 0, json!([pods]));
        cluster.run();
        let assignments =
            cluster.jobs["w"].reserved.iter().flat_map(|(_, admission)| &admission.pod_set_assignments);
        assert_eq!(assignments.filter_map(|pod_set| pod_set.count).collect::<Vec<_>>(), counts);
    }
}

#[test]
fn topology_is_delayed_on_a_manager() {
    let asking = |request: Value| {
        let mut pods = cpu_pods("main", 1);
        pods["topologyRequest"] = request;
        json!([pods])
    };
    let mut cluster = two_flavors(json!({}));
    cluster.flavor("f1", json!({"topologyName": "racks"}));
    cluster.submit_pods("indexed", "q", 0, asking(json!({"podIndexLabel": "index"})));
    cluster.submit_pods("racked", "q", 0, asking(json!({"required": "rack"})));
    assert_eq!(cluster.run(), ["+indexed"]);

    let federated = QueueMode { federated: true, ..ACTIVE };
    cluster.queue_with("q", with_quota(&[("f2", 2), ("f1", 4)], json!({})), federated.clone());
    cluster.queue_with("racks-only", with_quota(&[("f1", 4)], json!({})), federated);
    cluster.submit("implied", "racks-only", 1, 0);
    assert_eq!(cluster.run().len(), 2);
    let pending = Some(DelayedTopologyRequestState::Pending);
    for (name, flavor, delay) in
        [("indexed", "f2", None), ("racked", "f1", pending), ("implied", "f1", pending)]
    {
        assert_eq!(cluster.flavors_of(name), [flavor]);
        assert_eq!(cluster.admission(name).pod_set_assignments[0].delayed_topology_request, delay);
    }
}

#[test]
fn an_urgent_workload_preempts_on_each_flavor_that_its_pod_sets_need() {
    let mut cluster = two_flavors(json!({"preemption": {"withinClusterQueue": "LowerPriority"}}));
    cluster.start("on-f1", "q", 4, 0);
    cluster.start("on-f2", "q", 2, 0);
    let roles = json!([cpu_pods("leader", 1), cpu_pods("worker", 4)]);
    cluster.submit_pods("patient", "q", 0, roles.clone());
    assert!(cluster.run().is_empty());
    assert!(!cluster.messages["patient"].contains("maximum capacity"));

    cluster.submit_pods("urgent", "q", 1, roles);
    assert_eq!(cluster.run(), ["-on-f2 InClusterQueue", "-on-f1 InClusterQueue"]);
    ["on-f1", "on-f2"].into_iter().for_each(|name| cluster.requeue(name));
    assert_eq!(cluster.run(), ["+urgent"]);
    assert_eq!(cluster.flavors_of("urgent"), ["f2", "f1"]);
}

#[test]
fn a_large_pod_set_gets_its_flavor_behind_many_small_ones() {
    for (last, admitted) in [(20, 1), (24, 0)] {
        let mut cluster = Cluster::new();
        cluster.queue_with("q", with_quota(&[("f1", 20), ("f2", 10), ("plain", 10)], json!({})), ACTIVE);
        let small = (0..17).map(|index| cpu_pods(&format!("p{index}"), 1));
        cluster.submit_pods("w", "q", 0, small.chain([cpu_pods("last", last)]).collect());
        assert_eq!(cluster.run().len(), admitted);
    }
}

#[test]
fn an_empty_pod_set_gets_the_flavor_that_it_could_best_grow_on() {
    for (busy, flavor) in [(&[][..], "f1"), (&[4], "f2"), (&[4, 2], "f1")] {
        let mut cluster = Cluster::new();
        cluster.queue_with("q", with_quota(&[("plain", 0), ("f1", 4), ("f2", 2)], json!({})), ACTIVE);
        busy.iter().for_each(|&cpus| cluster.start(&format!("busy{cpus}"), "q", cpus, 0));
        cluster.submit_pods("w", "q", 0, json!([cpu_pods("main", 0)]));
        assert_eq!(cluster.run(), ["+w"]);
        assert_eq!(cluster.flavors_of("w"), [flavor]);
    }
}
