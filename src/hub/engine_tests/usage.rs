//! The counters of resource-seconds.

use serde_json::json;

use super::Bench;
use crate::api::{Resource, keys};

const LABELS: &str =
    r#"workload_namespace="team",cluster_queue="queue",flavor="plain",resource="cpu",cluster="""#;

impl Bench {
    /// What is used, and what preemptions have wasted, in a scrape that is not a series' first.
    fn usage(&mut self) -> [Option<f64>; 2] {
        self.scrape();
        let scrape = self.scrape();
        let value = |series: String| scrape.lines().find_map(|line| line.strip_prefix(&series)?.parse().ok());
        [
            value(format!("mkhub_resource_seconds_total{{{LABELS}}} ")),
            value(format!(r#"mkhub_evicted_resource_seconds_total{{{LABELS},reason="Preempted"}} "#)),
        ]
    }

    fn finish(&mut self, name: &str) {
        let mut status = self.workload(name).status;
        status.conditions.set(keys::FINISHED, true, "Succeeded", "", 0, self.now);
        self.set(Resource::WORKLOAD, name, json!({"status": status}));
    }
}

/// Counters do not outlast a hub.
fn run(test: impl Fn(&mut Bench)) {
    Bench::run(json!({}), |bench| {
        bench.is_fragile = false;
        test(bench);
    });
}

#[test]
fn what_is_held_is_counted_until_it_is_given_back() {
    run(|bench| {
        bench.submit("runs", 6, json!({}));
        bench.submit("waits", 7, json!({}));
        bench.pass(10);
        assert_eq!(bench.usage(), [Some(60.0), None]);
        let status = json!({"reclaimablePods": [{"name": "main", "count": 2}]});
        bench.set(Resource::WORKLOAD, "runs", json!({"status": status}));
        bench.pass(10);
        bench.finish("runs");
        bench.pass(10);
        bench.delete(Resource::WORKLOAD, "waits");
        bench.pass(10);
        assert_eq!(bench.usage(), [Some(60.0 + 40.0 + 70.0), None]);
    });
}

#[test]
fn an_eviction_wastes_the_whole_run_and_no_earlier_one() {
    run(|bench| {
        bench.submit("low", 8, json!({}));
        for round in [1.0, 2.0] {
            bench.pass(100);
            let name = format!("high-{round}");
            bench.submit(&name, 5, json!({"priority": 1}));
            bench.pass(10);
            bench.finish(&name);
            assert_eq!(bench.usage(), [Some(850.0 * round), Some(800.0 * round)]);
        }
    });
}

#[test]
fn a_new_leader_counts_no_second_twice_and_knows_what_an_eviction_wastes() {
    run(|bench| {
        bench.submit("low", 8, json!({}));
        bench.pass(100);
        bench.restart();
        bench.settle();
        bench.pass(20);
        bench.submit("high", 5, json!({"priority": 1}));
        assert_eq!(bench.usage(), [Some(160.0), Some(960.0)]);
    });
}

#[test]
fn a_new_leader_counts_from_the_last_scrape() {
    run(|bench| {
        bench.submit("earlier", 3, json!({}));
        bench.submit("runs", 4, json!({}));
        bench.submit("ends", 2, json!({}));
        bench.pass(10);
        bench.finish("earlier");
        bench.pass(90);
        assert_eq!(bench.usage(), [Some(30.0 + 400.0 + 200.0), None]);
        bench.pass(5);
        bench.submit("later", 1, json!({}));
        bench.pass(5);
        bench.finish("ends");
        bench.pass(10);

        let scraped_at = bench.hub.usage_scraped_at();
        bench.restart();
        bench.hub.inherit_usage(scraped_at);
        bench.settle();
        bench.scrape();
        assert_eq!(bench.hub.usage_scraped_at(), None, "the first scrape shows nothing yet");
        assert_eq!(bench.usage(), [Some(80.0 + 20.0 + 15.0), None]);
    });
}

#[test]
fn a_series_begins_at_zero_and_outlasts_its_queue_by_an_hour() {
    run(|bench| {
        bench.submit("brief", 2, json!({}));
        bench.pass(3);
        bench.delete(Resource::WORKLOAD, "brief");
        bench.delete(Resource::CLUSTER_QUEUE, "queue");
        assert!(bench.scrape().contains(&format!("mkhub_resource_seconds_total{{{LABELS}}} 0\n")));
        bench.pass(3600);
        assert_eq!(bench.usage(), [Some(6.0), None]);
        bench.pass(1);
        assert_eq!(bench.usage(), [None, None]);
    });
}

#[test]
fn a_copy_is_counted_by_the_mkhub_that_sent_it() {
    run(|bench| {
        bench.submit("blocker", 10, json!({}));
        bench.submit("copy", 2, json!({}));
        bench.set(Resource::WORKLOAD, "copy", json!({"metadata": {"annotations": {keys::STAMP_UID: "u"}}}));
        bench.finish("blocker");
        bench.pass(10);
        assert!(bench.workload("copy").status.is_admitted());
        assert_eq!(bench.usage(), [Some(0.0), None]);
    });
}
