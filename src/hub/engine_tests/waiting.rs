//! What a Workload without quota is told.

use super::*;
use crate::api::keys;

impl Bench {
    fn message(&self, name: &str, condition: &str) -> String {
        self.workload(name).status.conditions.get(condition).unwrap().message.clone()
    }
}

#[test]
fn a_victim_is_told_where_the_two_queues_are() {
    Bench::run(json!({}), |bench| {
        bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": {"cohortName": "team"}}));
        bench.set(Resource::COHORT, "team", json!({"spec": {"parentName": "all"}}));
        bench.submit("low", 10, json!({}));
        bench.submit("high", 10, json!({"priority": 1}));
        let message = bench.message("low", keys::PREEMPTED);
        assert!(
            message.ends_with("; preemptor path: /all/team/queue; preemptee path: /all/team/queue"),
            "{message}"
        );
    });
}

#[test]
fn the_missing_amount_is_written_again_only_for_another_request() {
    Bench::run(json!({}), |bench| {
        bench.submit("first", 4, json!({}));
        bench.submit("waits", 8, json!({}));
        let told = bench.get(Resource::WORKLOAD, "waits").clone();
        assert!(bench.message("waits", keys::QUOTA_RESERVED).ends_with(", 2 more needed"));
        bench.submit("second", 3, json!({}));
        assert_eq!(*bench.get(Resource::WORKLOAD, "waits"), told);
        bench.submit("waits", 9, json!({}));
        assert!(bench.message("waits", keys::QUOTA_RESERVED).ends_with(", 6 more needed"));
    });
}

#[test]
fn a_job_that_blocks_admission_can_be_preempted() {
    Bench::run(json!({"waitForPodsReady": {"blockAdmission": true}}), |bench| {
        bench.submit("starting", 6, json!({}));
        bench.submit("fits", 1, json!({}));
        assert_eq!(bench.workload("fits").status.conditions.reason(keys::QUOTA_RESERVED), Some("Waiting"));
        bench.submit("urgent", 6, json!({"priority": 1}));
        assert!(bench.workload("urgent").status.is_admitted() && !bench.workload("fits").status.has_quota());
    });
}
