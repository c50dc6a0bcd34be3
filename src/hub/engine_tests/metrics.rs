//! What a scrape shows of the queues.

use serde_json::{Value, json};

use super::Bench;
use crate::api::Resource;
use crate::config::Config;

const QUEUE: &str = r#"cluster_queue="queue""#;
const LOCAL: &str = r#"name="queue",namespace="team""#;

impl Bench {
    pub(super) fn scrape(&mut self) -> String {
        self.hub.measure(self.now).into_text().unwrap().replace(r#",replica_role="leader""#, "")
    }

    /// `QUEUE` and `LOCAL` in a line stand for those labels.
    fn assert_shows(&mut self, lines: &[&str]) {
        let scrape = self.scrape();
        for line in
            lines.iter().map(|line| format!("kueue_{}", line.replace("QUEUE", QUEUE).replace("LOCAL", LOCAL)))
        {
            assert!(scrape.lines().any(|shown| shown == line), "{line} is not in\n{scrape}");
        }
    }
}

fn with_resources() -> Value {
    json!({"metrics": {"enableClusterQueueResources": true}, "fairSharing": {"preemptionStrategies": ["LessThanInitialShare"]}})
}

#[test]
fn gauges_need_nothing_but_what_is_stored() {
    Bench::run(with_resources(), |bench| {
        let quota = json!({"name": "cpu", "nominalQuota": 10, "lendingLimit": "2500m"});
        let group =
            json!({"coveredResources": ["cpu"], "flavors": [{"name": "plain", "resources": [quota]}]});
        let spec = json!({"cohortName": "branch", "resourceGroups": [group]});
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": spec}));
        bench.set(Resource::COHORT, "branch", json!({"spec": {"parentName": "root"}}));
        bench.submit("runs", 6, json!({}));
        bench.submit("waits", 7, json!({}));
        bench.assert_shows(&[
            r#"pending_workloads{QUEUE,status="active"} 0"#,
            r#"pending_workloads{QUEUE,status="inadmissible"} 1"#,
            r#"local_queue_pending_workloads{LOCAL,status="inadmissible"} 1"#,
            r#"admitted_active_workloads{QUEUE} 1"#,
            r#"cluster_queue_status{QUEUE,status="active"} 1"#,
            r#"local_queue_status{LOCAL,active="True"} 1"#,
            r#"cluster_queue_resource_pending{QUEUE,resource="cpu"} 7"#,
            r#"cluster_queue_resource_usage{cohort="branch",QUEUE,flavor="plain",resource="cpu"} 6"#,
            r#"cluster_queue_lending_limit{cohort="branch",QUEUE,flavor="plain",resource="cpu"} 2.5"#,
            r#"cluster_queue_borrowing_limit{cohort="branch",QUEUE,flavor="plain",resource="cpu"} inf"#,
            r#"cluster_queue_weighted_share{QUEUE,cohort="branch"} 0"#,
            r#"cluster_queue_info{QUEUE,parent_cohort="branch",root_cohort="root"} 1"#,
            r#"cohort_info{cohort="root",parent_cohort="",root_cohort="root"} 1"#,
            r#"cohort_subtree_quota{cohort="root",flavor="plain",resource="cpu"} 2.5"#,
            r#"cohort_subtree_resource_reservations{cohort="root",flavor="plain",resource="cpu"} 6"#,
            r#"cohort_subtree_admitted_active_workloads{cohort="root"} 1"#,
        ]);
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": {"queueingStrategy": "StrictFIFO"}}));
        bench.assert_shows(&[r#"pending_workloads{QUEUE,status="active"} 1"#]);
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": {"stopPolicy": "Hold"}}));
        bench.assert_shows(&[
            r#"pending_workloads{QUEUE,status="inadmissible"} 1"#,
            r#"cluster_queue_status{QUEUE,status="pending"} 1"#,
        ]);
    });
}

#[test]
fn shares_are_not_rounded() {
    Bench::run(with_resources(), |bench| {
        let flavor = json!({"name": "plain", "resources": [{"name": "cpu", "nominalQuota": 6}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [flavor]}]);
        bench.set(Resource::COHORT, "root", json!({"spec": {"resourceGroups": groups}}));
        bench.set(
            Resource::COHORT,
            "team",
            json!({"spec": {"parentName": "root", "fairSharing": {"weight": 0}}}),
        );
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": {"cohortName": "team"}}));
        bench.submit("borrows", 11, json!({}));
        bench.assert_shows(&[
            r#"cluster_queue_weighted_share{QUEUE,cohort="team"} 62.5"#,
            r#"cohort_weighted_share{cohort="team"} NaN"#,
        ]);
    });
}

#[test]
fn pending_workloads_are_those_in_the_queue_and_inadmissible_only_if_set_aside() {
    Bench::run(json!({}), |bench| {
        let shows = |bench: &mut Bench, active: i32, inadmissible: i32| {
            let line = |status, count| format!(r#"pending_workloads{{QUEUE,status="{status}"}} {count}"#);
            bench.assert_shows(&[&line("active", active), &line("inadmissible", inadmissible)]);
        };
        // Nothing stops the pods of this victim, so its preemptor keeps first place.
        let owner = json!({"apiVersion": "example.com/v1", "kind": "Foo", "name": "foo", "uid": "foo"});
        bench.submit("low", 10, json!({}));
        bench.set(Resource::WORKLOAD, "low", json!({"metadata": {"ownerReferences": [owner]}}));
        bench.submit("high", 10, json!({"priority": 1}));
        bench.submit("behind", 1, json!({}));
        shows(bench, 2, 0);
        let gates = json!({"kueue.x-k8s.io/admission-gated-by": "example.com/gate"});
        bench.set(Resource::WORKLOAD, "behind", json!({"metadata": {"annotations": gates}}));
        shows(bench, 1, 0);
        bench.set(Resource::LOCAL_QUEUE, "queue", json!({"spec": {"stopPolicy": "Hold"}}));
        shows(bench, 0, 0);
    });
}

#[test]
fn each_transition_is_counted_once_and_goes_with_its_queue() {
    Bench::run(json!({}), |bench| {
        // A hub that restarts after each write keeps no counts.
        bench.is_fragile = false;
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": {"cohortName": "all"}}));
        bench.submit("low", 10, json!({}));
        for round in ["first", "second"] {
            let class = json!({"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": "high"});
            bench.submit(round, 10, json!({"priority": 9, "priorityClassRef": class}));
            bench.pass(30);
            bench.delete(Resource::WORKLOAD, round);
        }
        bench.assert_shows(&[
            r#"admitted_workloads_total{QUEUE,priority_class=""} 3"#,
            r#"admitted_workloads_total{QUEUE,priority_class="high"} 2"#,
            r#"local_queue_quota_reserved_workloads_total{LOCAL,priority_class=""} 3"#,
            r#"cohort_subtree_admitted_workloads_total{cohort="all",priority_class="high"} 2"#,
            // As in Kueue, both waits count from when `Requeued` turned true: 30 s and 60 s.
            r#"admission_wait_time_seconds_sum{QUEUE,priority_class=""} 90"#,
            r#"preempted_workloads_total{preempting_QUEUE,reason="InClusterQueue"} 2"#,
            r#"evicted_workloads_total{QUEUE,reason="Preempted",underlying_cause="",priority_class=""} 2"#,
            r#"evicted_workloads_once_total{QUEUE,reason="Preempted",underlying_cause="",priority_class=""} 1"#,
            r#"workload_eviction_latency_seconds_count{QUEUE,reason="Preempted"} 2"#,
        ]);
        bench.delete(Resource::WORKLOAD, "low");
        bench.delete(Resource::LOCAL_QUEUE, "queue");
        let scrape = bench.scrape();
        assert!(!scrape.contains(LOCAL) && scrape.contains(QUEUE), "{scrape}");
        bench.delete(Resource::CLUSTER_QUEUE, "queue");
        let scrape = bench.scrape();
        let scrape =
            String::from_iter(scrape.lines().filter(|line| !line.contains("_resource_seconds_total")));
        assert!(!scrape.contains(QUEUE) && !scrape.contains("cohort"), "{scrape}");
    });
}

#[test]
fn a_standby_says_so_and_counts_nothing_that_the_leader_stores() {
    Bench::run(json!({}), |bench| {
        bench.hub.is_leading = false;
        bench.submit("waits", 1, json!({}));
        let finished = json!({"type": "Finished", "status": "True"});
        bench.set(Resource::WORKLOAD, "waits", json!({"status": {"conditions": [finished]}}));
        bench.assert_shows(&[r#"finished_workloads{QUEUE,replica_role="follower"} 1"#]);
        assert!(!bench.scrape().contains("kueue_finished_workloads_total"));
    });
}

#[test]
fn beside_stock_kueue_the_queues_are_left_to_it() {
    Bench::run(with_resources(), |bench| {
        bench.config = Config::clone(&bench.config).beside_stock_kueue().into();
        bench.restart();
        bench.submit("waits", 1, json!({}));
        let finished = json!({"type": "Finished", "status": "True"});
        bench.set(Resource::WORKLOAD, "waits", json!({"status": {"conditions": [finished]}}));
        let scrape = bench.scrape();
        assert!(scrape.contains("mkhub_synced") && !scrape.contains("kueue_"), "{scrape}");
    });
}

#[test]
fn the_configuration_chooses_the_families() {
    let chosen = json!({"localQueueSelector": {"matchLabels": {"watched": "yes"}}});
    for (config, absent) in [
        (json!({}), "kueue_cluster_queue_nominal_quota"),
        (json!({"metrics": {"localQueueMetrics": {"enable": false}}}), "kueue_local_queue_"),
        (json!({"metrics": {"localQueueMetrics": chosen}}), "kueue_local_queue_"),
        (json!({"featureGates": {"LocalQueueMetrics": false}}), "kueue_local_queue_"),
        (json!({"featureGates": {"MetricsForCohorts": false}}), "kueue_cluster_queue_info"),
    ] {
        Bench::run(config, |bench| {
            bench.submit("runs", 1, json!({}));
            bench.assert_shows(&["admitted_active_workloads{QUEUE} 1"]);
            assert!(!bench.scrape().contains(absent), "{absent}");
        });
    }
    Bench::run(json!({"metrics": {"localQueueMetrics": chosen}}), |bench| {
        bench.set(Resource::LOCAL_QUEUE, "queue", json!({"metadata": {"labels": {"watched": "yes"}}}));
        bench.assert_shows(&["local_queue_admitted_active_workloads{LOCAL} 0"]);
    });
}
