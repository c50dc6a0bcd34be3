//! What a manager makes of a worker's report.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::super::{ReportedRoom, report};
use super::*;
use crate::quota::{Charge, CopyPlaces, CopyUsage, DomainNeed, HeldLeaves, Tree, WorkerRoom};

const GPU: &str = "example.com/gpu";

/// Racks `r0`, `r1` and so on, by the GPUs of each host.
fn racks(racks: &[&[i64]]) -> Nodes {
    nodes_of(racks.iter().enumerate().flat_map(|(rack, hosts)| {
        let node = move |(host, gpus)| {
            node_json(["b", &format!("r{rack}"), &format!("r{rack}-{host}")], json!({GPU: gpus, "cpu": 64}))
        };
        hosts.iter().enumerate().map(node)
    }))
}

fn wanted(count: i64, gpus: i64, request: Value) -> DomainNeed {
    DomainNeed {
        flavor: FLAVOR.into(),
        request: need(1, request).request,
        count,
        per_pod: [(GPU.into(), gpus)].into(),
    }
}

fn share(places: CopyPlaces) -> CopyUsage {
    CopyUsage { queue: "q".into(), priority: 0, charge: Charge::default(), places: Some(places.into()) }
}

/// Whether it fits beside the `claimed`, once the copies that hold these leaves with 8 GPUs each have `left`.
fn fits(nodes: &Nodes, need: DomainNeed, claimed: &[DomainNeed], left: &[&str]) -> bool {
    let domains =
        BTreeMap::from([(FLAVOR.to_owned(), report(nodes, FLAVOR, &["cpu".into(), GPU.into()]).unwrap())]);
    let copy = |leaf: &&str| {
        let held = HeldLeaves {
            flavor: FLAVOR.into(),
            per_pod: [(GPU.into(), 8)].into(),
            leaves: vec![((*leaf).into(), 1)],
        };
        (Key::global(leaf), share(CopyPlaces { held: vec![held], wanted: Vec::new() }))
    };
    let claim = (Key::global("claimant"), share(CopyPlaces { wanted: claimed.to_vec(), held: Vec::new() }));
    let (held, claimed): (HashMap<_, _>, _) = (left.iter().map(copy).collect(), HashMap::from_iter([claim]));
    let (tree, loose) = (Tree::default(), BTreeSet::new());
    let worker = WorkerRoom {
        tree: &tree,
        view: tree.view(),
        shares: [&held, &claimed],
        loose: &loose,
        domains: &domains,
        unreported: &[],
    };
    let mut room = ReportedRoom::new(&worker, &Key::global("job"), &[need]);
    held.keys().for_each(|copy| room.count(copy, -1));
    room.fits()
}

#[test]
fn a_rack_fits_by_its_hosts_and_not_by_its_sum() {
    let in_rack = |count, gpus| wanted(count, gpus, json!({"required": "rack"}));
    let mut all: Vec<&[i64]> = vec![&[4; 8]; 20];
    all.push(&[8, 8]);
    let nodes = racks(&all);
    assert!(fits(&nodes, in_rack(2, 8), &[], &[]) && fits(&nodes, in_rack(8, 4), &[], &[]));
    assert!(!fits(&nodes, in_rack(3, 8), &[], &[]) && !fits(&nodes, in_rack(9, 4), &[], &[]));
    assert!(fits(&nodes, wanted(100, 4, json!({"preferred": "rack"})), &[], &[]));
    assert!(!fits(&nodes, wanted(1, 1, json!({"required": "row"})), &[], &[]));
    let slices =
        |count| wanted(count, 4, json!({"podSetSliceRequiredTopology": "rack", "podSetSliceSize": 5}));
    assert!(
        fits(&racks(&[&[4; 8], &[4; 8]]), slices(10), &[], &[])
            && !fits(&racks(&[&[4; 8], &[4; 8]]), slices(15), &[], &[])
    );
}

#[test]
fn claims_take_a_rack_and_victims_free_one_only_together() {
    let (nodes, pair) = (racks(&[&[8, 8], &[8, 0], &[0, 0]]), wanted(2, 8, json!({"required": "rack"})));
    let claimed = [pair.clone()];
    assert!(fits(&nodes, pair.clone(), &[], &[]) && !fits(&nodes, pair.clone(), &claimed, &[]));
    assert!(fits(&nodes, pair.clone(), &claimed, &["b/r1/r1-1"]));
    assert!(!fits(&nodes, pair.clone(), &claimed, &["b/r2/r2-0", "b/r3/r3-0"]));
    assert!(fits(&nodes, pair, &claimed, &["b/r2/r2-0", "b/r2/r2-1"]));
}

#[test]
fn a_report_does_not_grow_with_the_cluster() {
    let size = |count| {
        let nodes = racks(&vec![&[1, 2, 3, 4, 5, 6, 7, 8][..]; count]);
        serde_json::to_string(&report(&nodes, FLAVOR, &["cpu".into(), GPU.into()])).unwrap().len()
    };
    assert!(size(500) < size(10) + 200 && size(500) < 4000, "{} and {}", size(10), size(500));
}
