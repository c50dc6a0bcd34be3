//! Topologies from the stored objects to the writes, on the tree of `topology::tests::example`.

use super::*;
use crate::api::{FreeDomains, keys};
use crate::topology::tests::{HOST, example_nodes, node_json};

impl Bench {
    fn add_racks(&mut self) {
        for node in example_nodes() {
            self.add_node(node);
        }
        let levels = ["block", "rack", HOST].map(|label| json!({"nodeLabel": label}));
        self.set(Resource::TOPOLOGY, "racks", json!({"spec": {"levels": levels}}));
        self.set(Resource::FLAVOR, "plain", json!({"spec": {"topologyName": "racks"}}));
    }

    fn add_node(&mut self, mut node: Value) {
        node["metadata"]["labels"]["pool"] = json!("plain");
        self.set(Resource::NODE, node.clone().text("/metadata/name").unwrap(), node);
    }

    fn submit_asking(&mut self, name: &str, count: i32, mut request: Value) {
        let mut pods = pod_set("main", count, json!({"requests": {"cpu": 1}}));
        request["podIndexLabel"] = json!("index");
        pods["topologyRequest"] = request;
        self.submit(name, count, json!({"podSets": [pods]}));
    }

    fn hosts(&self, name: &str) -> String {
        let given = self.workload(name).assignment("main").and_then(|it| it.topology_assignment.clone());
        Vec::from_iter(given.iter().flat_map(|it| it.leaves()).map(|(host, pods)| format!("{host} {pods}")))
            .join(", ")
    }

    /// Returns the host that the pod is then pinned to.
    fn add_pod(&mut self, workload: &str, index: i32) -> Option<String> {
        let (name, labels) =
            (format!("{workload}-{index}"), json!({keys::POD_SET: "main", "index": index.to_string()}));
        let metadata = json!({"labels": labels, "annotations": {keys::POD_WORKLOAD: workload}});
        let gates = json!([{"name": "example.com/own"}, {"name": keys::TOPOLOGY_GATE}]);
        self.set(
            Resource::NODE_POD,
            &name,
            json!({"metadata": metadata, "spec": {"schedulingGates": gates}}),
        );
        self.wait(1);
        let spec = &self.get(Resource::NODE_POD, &name)["spec"];
        let host = spec["nodeSelector"][HOST].as_str()?;
        assert_eq!(spec["schedulingGates"], json!([{"name": "example.com/own"}]));
        Some(host.into())
    }

    /// A hub that has just been restarted sets its timers again, so each second has to be seen.
    fn wait(&mut self, seconds: u64) {
        (0..seconds + 2).for_each(|_| self.pass(1));
    }

    fn fail_node(&mut self, name: &str) {
        self.set(
            Resource::NODE,
            name,
            json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}),
        );
        self.wait(1);
    }

    fn watches_nodes(&self) -> bool {
        self.hub.local_watches().iter().any(|watch| watch.resource == Resource::NODE)
    }
}

#[test]
fn nodes_are_watched_only_while_pods_are_placed() {
    Bench::run(json!({}), |bench| {
        bench.set(Resource::FLAVOR, "plain", json!({"spec": {"topologyName": "racks"}}));
        bench.wait(1);
        let active = bench.get(Resource::CLUSTER_QUEUE, "queue").at("/status/conditions/0");
        assert!(active["reason"] == "TopologyNotFound" && !bench.watches_nodes(), "{active}");
        bench.add_racks();
        bench.submit_asking("w", 5, json!({"required": "rack"}));
        assert!(bench.hosts("w") == "n7 3, n8 2" && bench.watches_nodes());
        assert_eq!(bench.get(Resource::TOPOLOGY, "racks")["metadata"]["finalizers"], json!([keys::IN_USE]));

        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": {"resourceGroups": []}}));
        assert_eq!(bench.add_pod("w", 4).as_deref(), Some("n8"));
        bench.delete(Resource::WORKLOAD, "w");
        assert!(!bench.watches_nodes() && bench.hub.store().keys(Resource::NODE_POD, None).is_empty());
    });
}

#[test]
fn a_runtime_class_chooses_among_the_hosts() {
    Bench::run(json!({}), |bench| {
        bench.add_racks();
        let scheduling =
            json!({"nodeSelector": {"rack": "r3"}, "tolerations": [{"key": "kata", "operator": "Exists"}]});
        bench.set(Resource::RUNTIME_CLASS, "kata", json!({"scheduling": scheduling}));
        bench.set(
            Resource::NODE,
            "n6",
            json!({"spec": {"taints": [{"key": "kata", "effect": "NoSchedule"}]}}),
        );
        let mut pods = pod_set("main", 1, json!({"requests": {"cpu": 1}}));
        pods["template"]["spec"]["runtimeClassName"] = json!("kata");
        bench.submit("w", 1, json!({"podSets": [pods]}));
        bench.wait(1);
        assert_eq!(bench.hosts("w"), "n6 1");
    });
}

#[test]
fn each_pinned_pod_is_counted() {
    Bench::run(json!({}), |bench| {
        bench.is_fragile = false;
        bench.add_racks();
        bench.submit_asking("w", 2, json!({}));
        assert!([0, 1].iter().all(|index| bench.add_pod("w", *index).is_some()));
        let scrape = bench.scrape();
        let line =
            scrape.lines().find(|line| line.starts_with("kueue_pod_scheduling_gate_removal_seconds_count"));
        assert!(
            line.is_some_and(|line| line.contains(keys::TOPOLOGY_GATE) && line.ends_with(" 2")),
            "{scrape}"
        );
    });
}

#[test]
fn with_the_gate_off_a_topology_means_nothing() {
    Bench::run(json!({"featureGates": {"TopologyAwareScheduling": false}}), |bench| {
        bench.add_racks();
        bench.submit_asking("w", 10, json!({"required": "rack"}));
        assert!(
            bench.workload("w").status.is_admitted() && bench.hosts("w").is_empty() && !bench.watches_nodes()
        );
    });
}

#[test]
fn a_waiting_workload_starts_once_another_pod_leaves_and_the_report_follows() {
    Bench::run(json!({}), |bench| {
        bench.add_racks();
        let containers = json!([{"resources": {"requests": {"cpu": "500m"}}}]);
        bench.set(Resource::NODE_POD, "agent", json!({"spec": {"nodeName": "n3", "containers": containers}}));
        bench.submit_asking("w", 8, json!({"required": "rack"}));
        let largest_rack = |bench: &mut Bench| {
            bench.wait(1);
            let queue = serde_json::from_value(bench.get(Resource::CLUSTER_QUEUE, "queue").clone()).unwrap();
            let rack = FreeDomains::of(&queue).0["plain"].levels[2].largest[0].clone();
            (rack.name, rack.free[0])
        };
        assert_eq!((largest_rack(bench), bench.hosts("w")), (("b1/r1".into(), 7500), String::new()));
        bench.delete(Resource::NODE_POD, "agent");
        assert_eq!(
            (largest_rack(bench), bench.hosts("w")),
            (("b2/r3".into(), 6000), "n1 4, n2 3, n3 1".into())
        );
        let version = bench.version;
        bench.wait(60);
        assert_eq!(bench.version, version, "it writes while nothing changes");
    });
}

#[test]
fn a_node_that_is_not_ready_fails_only_once_it_runs_no_pod() {
    Bench::run(json!({}), |bench| {
        bench.add_racks();
        bench.submit_asking("w", 9, json!({"preferred": "rack"}));
        assert_eq!([0, 7, 8].map(|index| bench.add_pod("w", index).unwrap()), ["n6", "n7", "n7"]);
        bench.set(Resource::NODE_POD, "w-7", json!({"spec": {"nodeName": "n7"}}));
        bench.fail_node("n7");
        assert_eq!(bench.hosts("w"), "n6 6, n7 3");

        bench.set(Resource::NODE_POD, "w-7", json!({"metadata": {"deletionTimestamp": bench.now}}));
        bench.wait(1);
        assert_eq!((bench.hosts("w"), bench.workload("w").status.attempt()), ("n4 2, n5 1, n6 6".into(), 0));
        let stranded = &bench.get(Resource::NODE_POD, "w-8")["status"];
        assert!(stranded["phase"] == "Failed" && stranded["conditions"][0]["type"] == "TerminatedByKueue");
        assert_eq!(bench.get(Resource::NODE_POD, "w-0")["status"], Value::Null);
    });
}

#[test]
fn ten_failed_nodes_are_replaced_in_their_rack_without_an_eviction() {
    Bench::run(json!({}), |bench| {
        bench.add_racks();
        (10..30).for_each(|number| {
            bench.add_node(node_json(["b3", "r9", &format!("m{number}")], json!({"cpu": 1})))
        });
        bench.submit_asking("w", 10, json!({"required": "rack"}));
        assert!(bench.hosts("w").starts_with("m10 1") && bench.hosts("w").ends_with("m19 1"));
        (10..20).for_each(|number| bench.delete(Resource::NODE, &format!("m{number}")));
        bench.wait(1);
        assert!(
            bench.hosts("w").starts_with("m20 1") && bench.hosts("w").ends_with("m29 1"),
            "{}",
            bench.hosts("w")
        );
        assert_eq!(bench.workload("w").status.attempt(), 0);
    });
}

#[test]
fn without_a_replacement_it_is_evicted_unless_it_needs_no_more_than_is_left() {
    for (done, hosts, evictions) in [(1, "n6 4", 1), (2, "n7 3, n8 2", 0)] {
        Bench::run(json!({}), |bench| {
            bench.add_racks();
            bench.submit_asking("w", 5, json!({"required": "rack"}));
            let reclaimable = json!([{"name": "main", "count": done}]);
            bench.set(Resource::WORKLOAD, "w", json!({"status": {"reclaimablePods": reclaimable}}));
            bench.add_node(node_json(["b1", "r2", "n4"], json!({"cpu": 1})));
            bench.delete(Resource::NODE, "n8");
            bench.wait(1);
            let status = bench.workload("w").status;
            assert_eq!((bench.hosts("w").as_str(), status.attempt()), (hosts, evictions));
            assert_eq!(status.unhealthy_nodes.len(), usize::from(evictions == 0));
            assert!(status.scheduling_stats.iter().all(|stats| stats.evictions[0].reason == "NodeFailures"));
        });
    }
}

#[test]
fn nodes_that_cannot_be_watched_stop_admissions_and_evict_nobody() {
    Bench::run(json!({}), |bench| {
        bench.is_fragile = false;
        bench.add_racks();
        bench.submit_asking("running", 5, json!({"required": "rack"}));
        bench.tell(Resource::NODE, Change::Unserved("forbidden".into()));
        bench.submit_asking("new", 1, json!({}));
        bench.wait(1);
        let active = bench.get(Resource::CLUSTER_QUEUE, "queue").at("/status/conditions/0");
        assert!(active["reason"] == "TopologyUnreadable" && active.to_string().contains("nodes"), "{active}");
        assert_eq!([bench.hosts("running"), bench.hosts("new")], ["n7 3, n8 2", ""]);
    });
}

#[test]
fn pods_that_have_been_added_to_are_placed_afresh_if_their_hosts_are_too_small() {
    Bench::run(json!({}), |bench| {
        bench.add_racks();
        bench.submit_asking("w", 4, json!({"required": "rack"}));
        assert_eq!(bench.hosts("w"), "n4 2, n5 2");
        let annotations = json!({keys::ADDED_REQUESTS: r#"{"main":{"cpu":"500m"}}"#});
        bench.set(Resource::WORKLOAD, "w", json!({"metadata": {"annotations": annotations}}));
        assert_eq!(bench.hosts("w"), "n1 2, n2 2");
    });
}
