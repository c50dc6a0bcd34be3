//! Placements worked out by hand, on the tree that `docs/topology.md` shows.

use std::collections::BTreeSet;

use super::*;
use crate::api::PodSet;

fn replaced(mut nodes: Nodes, need: Need, lost: &[&str]) -> Option<String> {
    let needs = [need];
    let footprint = hold(&mut nodes, "test/w", &needs);
    lost.iter().for_each(|host| _ = nodes.set_node(host, None));
    let lost = BTreeSet::from_iter(lost.iter().map(|host| Arc::from(*host)));
    Site::new(&nodes, &needs).replace(&needs[0], &footprint.parts[0], &lost, &[]).as_ref().map(shown)
}

#[test]
fn each_kind_of_request_is_placed_as_kueue_places_it() {
    let nested = layers(&[("rack", 4), (HOST, 2)]);
    for (count, request, expected) in [
        (5, json!({"required": "rack"}), "n7 3, n8 2"),
        (9, json!({"preferred": "rack"}), "n6 6, n7 3"),
        (14, json!({"preferred": "rack"}), "n1 4, n2 3, n3 1, n6 6"),
        (3, json!({"unconstrained": true}), "n2 3"),
        (7, json!({}), "n3 1, n4 2, n5 2, n8 2"),
        (
            8,
            json!({"required": "block", "podSetSliceRequiredTopology": HOST, "podSetSliceSize": 2}),
            "n6 6, n8 2",
        ),
        (
            8,
            json!({"required": "block", "podsetSliceRequiredTopologyConstraints": nested}),
            "n1 2, n2 2, n4 2, n5 2",
        ),
    ] {
        assert_eq!(place(&example(), &[need(count, request.clone())]), expected, "{request}");
    }
}

#[test]
fn a_leader_goes_with_its_workers_and_only_where_it_may_run() {
    let member = |name, count| {
        need_of(name, count, json!({"required": "rack", "podSetGroupName": "g"}), json!({"cpu": 1}))
    };
    let mut group = [member("leader", 1), member("workers", 4)];
    assert_eq!(place(&example(), &group), "n7 2, n8 2; n7 1");
    let template = json!({"spec": {"nodeSelector": {HOST: "n3"}}});
    group[0].constraints = NodeConstraints::of(&decode::<PodSet>(json!({"template": template})));
    assert_eq!(place(&example(), &group), "n1 4; n3 1");
    assert!(place(&example(), &[member("one", 2), member("other", 2)]).contains("one with a single pod"));
}

#[test]
fn pods_that_need_one_host_port_get_a_host_each() {
    let on_ports = |mut needs: Vec<Need>, ports: &[u16]| {
        let pod_set = |(need, port): (&Need, &u16)| json!({"name": *need.pod_set, "template": {"spec": {"containers": [{"ports": [{"hostPort": port}]}]}}});
        let pod_sets = Vec::from_iter(needs.iter().zip(ports).map(pod_set));
        let each = Repulsion::of_each(&decode(json!({"spec": {"podSets": pod_sets}})));
        needs.iter_mut().zip(each).for_each(|(need, repulsion)| need.repulsion = repulsion);
        needs
    };
    let in_rack = |count| on_ports(vec![need(count, json!({"required": "rack"}))], &[80]);
    assert_eq!(place(&example(), &in_rack(3)), "n1 1, n2 1, n3 1");
    assert!(place(&example(), &in_rack(4)).contains("only 3 out of 4"));

    let two = |request: Value, ports| {
        let member = |name, count| need_of(name, count, request.clone(), json!({"cpu": 1}));
        place(&example(), &on_ports(vec![member("one", 1), member("other", 2)], ports))
    };
    assert_eq!(two(json!({}), &[80, 80]), "n1 1; n2 1, n3 1");
    assert_eq!(two(json!({}), &[80, 81]), "n1 1; n1 1, n2 1");
    let group = json!({"required": "rack", "podSetGroupName": "g"});
    assert_eq!(two(group.clone(), &[80, 80]), "n2 1, n3 1; n1 1");
    assert_eq!(two(group, &[80, 81]), "n4 1, n5 1; n4 1");
}

#[test]
fn a_last_slice_that_is_not_full_is_placed_too() {
    let request = json!({"required": "block", "podSetSliceRequiredTopology": HOST, "podSetSliceSize": 3});
    assert_eq!(place(&example(), &[need(7, request)]), "n1 3, n2 3, n5 1");
}

#[test]
fn a_last_slice_needs_room_only_for_its_own_pods_and_has_the_last_ranks() {
    let pairs = json!({"required": "rack", "podSetSliceRequiredTopology": HOST, "podSetSliceSize": 2});
    let nodes = nodes_of(
        [("n1", 3), ("n2", 2)].map(|(host, cpu)| node_json(["b1", "r1", host], json!({"cpu": cpu}))),
    );
    assert_eq!(place(&nodes, &[need(5, pairs.clone())]), "n2 2, n1 3");
    assert!(place(&nodes, &[need(6, pairs)]).contains("2 out of 3 slice(s)"));
}

#[test]
fn a_leaders_loss_counts_for_the_order_of_blocks_and_in_a_refusal() {
    let hosts = [("b1", "n1", 4), ("b2", "n2", 5), ("b3", "n3", 2)];
    let nodes = nodes_of(hosts.map(|(block, host, cpu)| node_json([block, "r", host], json!({"cpu": cpu}))));
    let group = |workers, leader_cpu: i64| {
        let request = json!({"preferred": "rack", "podSetGroupName": "g"});
        [
            need_of("workers", workers, request.clone(), json!({"cpu": 2})),
            need_of("leader", 1, request, json!({"cpu": leader_cpu})),
        ]
    };
    assert_eq!(place(&nodes, &group(3, 1)), "n2 2, n3 1; n2 1");
    assert!(place(&nodes, &group(5, 2)).contains("only 4 out of 5 pod(s)"));
    assert!(place(&nodes, &group(2, 6)).contains("any of 2 pod(s)"));
}

#[test]
fn a_small_pod_set_does_not_take_the_only_rack_of_a_large_one() {
    let launcher = need_of("launcher", 1, json!({}), json!({"cpu": 1}));
    assert_eq!(
        place(&example(), &[launcher, need(8, json!({"required": "rack"}))]),
        "n1 4, n2 3, n3 1; n4 1"
    );
}

#[test]
fn a_refusal_has_kueues_words_and_names_only_neighbours_of_the_same_namespace() {
    let mut nodes = example();
    let nested = json!({"required": "block", "podsetSliceRequiredTopologyConstraints": layers(&[("rack", 4), (HOST, 2)])});
    let expected = "topology \"racks\" doesn't allow to fit; 2/3 slice(s) fit on level rack; \
        5/6 slice(s) fit on level kubernetes.io/hostname. The nearest block is b1, with room for 10 pod(s). \
        It would not fit even if no Workload held nodes";
    assert_eq!(place(&nodes, &[need(12, nested)]), expected);
    let inverted = json!({"required": "rack", "podSetSliceRequiredTopology": "block", "podSetSliceSize": 1});
    assert_eq!(
        place(&nodes, &[need(1, inverted)]),
        "podset slice topology block is above the podset topology rack"
    );

    hold(&mut nodes, "test/mine", &[need(1, json!({"required": HOST}))]);
    hold(&mut nodes, "other/secret", &[need(7, json!({"required": "rack"}))]);
    nodes.set_pod(
        &Key::new("test", "agent"),
        Some(pod("agent", json!({"spec": {"nodeName": "n1", "containers": []}})).into()),
    );
    let expected = "topology \"racks\" allows to fit only 6 out of 8 pod(s). Total nodes: 8; excluded: resource \"cpu\": 3. \
        The nearest rack is b1/r1, with room for 0 pod(s) beside mine and 1 other Workload(s) and 1 pod(s) without a placement. \
        It would fit without the Workloads that hold nodes";
    assert_eq!(place(&nodes, &[need(8, json!({"required": "rack"}))]), expected);
    assert!(
        place(&nodes_of([]), &[need(1, json!({"required": "rack"}))])
            .starts_with("no topology domains at level: rack")
    );
}

#[test]
fn taints_selectors_and_affinity_exclude_hosts() {
    let mut nodes = nodes_of(example_nodes().map(|mut node| {
        let effect = match node["metadata"]["name"].as_str() {
            Some("n1") => "NoSchedule",
            Some("n2") => "NoExecute",
            _ => "PreferNoSchedule",
        };
        node["spec"] = json!({"taints": [{"key": "gpu", "value": "bad", "effect": effect}]});
        node
    }));
    let terms = json!([{"matchExpressions": [{"key": "rack", "operator": "NotIn", "values": ["r2"]}, {"key": "spot", "operator": "DoesNotExist"}]},
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n4"]}]}, {}]);
    let spec = json!({
        "nodeSelector": {"block": "b1"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}},
        "tolerations": [{"key": "gpu", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}],
    });
    let constraints = NodeConstraints::of(&decode::<PodSet>(json!({"template": {"spec": spec}})));
    let needs = |count| [Need { constraints: constraints.clone(), ..need(count, json!({})) }];
    assert_eq!(place(&nodes, &needs(3)), "n3 1, n4 2");
    let excluded = "excluded: affinity: 1, nodeSelector: 3, taint \"gpu=bad:NoExecute\": 1, taint \"gpu=bad:NoSchedule\": 1.";
    assert!(place(&nodes, &needs(4)).contains(excluded), "{}", place(&nodes, &needs(4)));

    let tolerations = vec![decode(json!({"key": "gpu", "operator": "Exists"}))];
    nodes.set_flavor(FLAVOR, flavor(&["block", "rack", HOST]).map(|it| FlavorNodes { tolerations, ..it }));
    assert_eq!(place(&nodes, &needs(4)), "n1 4");
}

#[test]
fn failed_hosts_are_replaced_at_once_and_near_the_survivors() {
    let preferred = |count| need(count, json!({"preferred": "rack"}));
    assert_eq!(replaced(example(), preferred(9), &["n7"]).unwrap(), "n4 2, n5 1, n6 6");
    assert_eq!(replaced(example(), need(5, json!({"required": "rack"})), &["n8"]), None);
    assert_eq!(replaced(example(), need(5, json!({"required": "rack"})), &["n7", "n8"]).unwrap(), "n6 5");
    // Rack r2 would be the tightest fit, and is in another block than the survivors.
    assert_eq!(replaced(example(), preferred(5), &["n7"]).unwrap(), "n6 3, n8 2");
    assert_eq!(replaced(example(), need(8, json!({"required": "block"})), &["n7"]).unwrap(), "n6 6, n8 2");
    let more = example_nodes().chain([node_json(["b1", "r1", "n9"], json!({"cpu": 5}))]);
    assert_eq!(replaced(nodes_of(more), need(9, json!({"required": "rack"})), &["n1", "n3"]), None);
}
