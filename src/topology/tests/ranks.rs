//! Which pod gets which leaf.

use std::collections::BTreeSet;

use super::super::{Ranking, pin_pods};
use super::*;
use crate::api::PodSet;

/// Gated, unless it has a host.
fn member(labels: Value, host: Option<&str>) -> NodePod {
    let mut metadata = json!({"labels": labels, "annotations": {keys::POD_WORKLOAD: "w"}});
    metadata["labels"][keys::POD_SET] = json!("main");
    let spec = match host {
        Some(host) => json!({"nodeSelector": {HOST: host}}),
        None => json!({"schedulingGates": [{"name": keys::TOPOLOGY_GATE}]}),
    };
    pod("p", json!({"metadata": metadata, "spec": spec}))
}

fn indexed(index: i64, host: Option<&str>) -> NodePod {
    member(json!({"index": index.to_string()}), host)
}

/// The host of each of `pods`, or `-` if it is given none.
fn pinned(leaves: &[(&str, i64)], mut request: Value, leaders: i64, pods: &[NodePod]) -> String {
    request["podIndexLabel"] = json!("index");
    let pod_set: PodSet = decode(json!({"template": {}, "topologyRequest": request}));
    let (nodes, mut part) =
        (example(), hold(&mut example(), "test/w", &[need(1, json!({}))]).parts[0].clone());
    part.leaves = leaves.iter().map(|(host, pods)| (Arc::from(*host), *pods)).collect();
    let all = Vec::from_iter(pods);
    let given = pin_pods(&nodes, &part, &Ranking { pod_set: &pod_set, leaders }, &all, &BTreeSet::new());
    let host = |pod: &NodePod| given.iter().find(|it| std::ptr::eq(it.0, pod)).map_or("-", |it| &**it.1);
    Vec::from_iter(pods.iter().map(host)).join(" ")
}

#[test]
fn ranks_follow_indexes_subgroups_and_a_leader() {
    let leaves = [("n1", 1), ("n2", 2), ("n6", 1)];
    assert_eq!(pinned(&leaves, json!({}), 0, &[3, 0, 2].map(|it| indexed(it, None))), "n6 n1 n2");
    assert_eq!(pinned(&leaves, json!({}), 1, &[4, 1].map(|it| indexed(it, None))), "n6 n1");
    let in_jobs =
        [("1", "1"), ("0", "1")].map(|(index, job)| member(json!({"index": index, "job": job}), None));
    assert_eq!(
        pinned(&leaves, json!({"subGroupIndexLabel": "job", "subGroupCount": 2}), 0, &in_jobs),
        "n6 n2"
    );
}

#[test]
fn no_leaf_gets_more_than_its_count_whatever_the_indexes() {
    let leaves = [("n1", 1), ("n2", 2)];
    let odd =
        [member(json!({}), None), member(json!({"index": "x"}), None), indexed(99, None), indexed(1, None)];
    assert_eq!(pinned(&leaves, json!({}), 0, &odd), "n1 n2 - n2");
    assert_eq!(pinned(&leaves, json!({}), 0, &[indexed(0, Some("n1")), indexed(0, None)]), "- -");
}

#[test]
fn after_a_replacement_a_pod_joins_the_rest_of_its_slice() {
    // Ranks 1 and 2 have lost their hosts in the racks r4 and r1, and the sorted leaves no longer match the ranks.
    let leaves = [("n1", 1), ("n2", 1), ("n7", 1), ("n8", 1)];
    let pods = [indexed(0, Some("n7")), indexed(1, None), indexed(2, None), indexed(3, Some("n2"))];
    let slices = json!({"podSetSliceRequiredTopology": "rack", "podSetSliceSize": 2});
    assert_eq!(pinned(&leaves, slices, 0, &pods), "- n8 n1 -");
}
