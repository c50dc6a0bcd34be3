use super::*;
use crate::api::keys;

fn eviction(workload: &Workload) -> Option<&str> {
    workload.status.holding(keys::EVICTED).map(|eviction| eviction.reason.as_str())
}

#[test]
fn execution_time_adds_up_over_admissions() {
    Bench::run(json!({}), |bench| {
        bench.submit("train", 10, json!({"maximumExecutionTimeSeconds": 100}));
        bench.pass(70);
        bench.submit("urgent", 10, json!({"priority": 1}));
        assert_eq!(bench.workload("train").status.accumulated_past_execution_time_seconds, Some(70));
        bench.pass(430);
        bench.delete(Resource::WORKLOAD, "urgent");
        assert_eq!(bench.second_when("train", |workload| !workload.spec.active), 500 + 30);
        assert_eq!(eviction(&bench.workload("train")), Some("DeactivatedDueToMaximumExecutionTimeExceeded"));
    });
}

#[test]
fn a_limit_permits_that_many_requeues_of_a_job_that_is_never_ready() {
    for (limit, requeues, last_minute) in [(1, &[(30, 31)][..], 61), (2, &[(30, 31), (61, 63)], 93)] {
        Bench::run(
            json!({"waitForPodsReady": {"requeuingStrategy": {"backoffLimitCount": limit}}}),
            |bench| {
                bench.submit("train", 1, json!({}));
                for (count, (evicted, back)) in (1..).zip(requeues) {
                    let timed_out = |workload: &Workload| eviction(workload) == Some("PodsReadyTimeout");
                    assert_eq!(bench.second_when("train", timed_out), evicted * 60);
                    assert_eq!(bench.workload("train").status.requeue_state.unwrap().count, Some(count));
                    assert_eq!(
                        bench.second_when("train", |workload| workload.status.is_admitted()),
                        back * 60
                    );
                }
                assert_eq!(bench.second_when("train", |workload| !workload.spec.active), last_minute * 60);
                let workload = bench.workload("train");
                assert_eq!(eviction(&workload), Some("DeactivatedDueToRequeuingLimitExceeded"));
                assert_eq!((workload.status.has_quota(), workload.status.requeue_state), (false, None));

                bench.set(Resource::WORKLOAD, "train", json!({"spec": {"active": true}}));
                assert_eq!(
                    bench.workload("train").status.conditions.reason(keys::REQUEUED),
                    Some("Reactivated")
                );
                assert!(bench.workload("train").status.is_admitted());
            },
        );
    }
}
