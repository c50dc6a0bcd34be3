//! Order within and across queues, messages, and changes of configuration.

use super::*;

const NOTHING: [&str; 0] = [];

fn in_cohort() -> Value {
    json!({"cohortName": "all"})
}

#[test]
fn a_queue_goes_by_priority_then_age_and_passes_over_what_does_not_fit() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 4, json!({}));
    for (name, cpus, priority) in
        [("old", 2, 0), ("big", 3, 0), ("small", 1, 0), ("late", 1, 0), ("urgent", 1, 5)]
    {
        cluster.submit(name, "q", cpus, priority);
    }
    assert_eq!(cluster.run(), ["+urgent", "+old", "+small"]);
    assert_eq!(
        cluster.messages["big"],
        "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor plain, 2 more needed"
    );
    cluster.finish("old");
    assert_eq!(cluster.run(), ["+late"]);
}

#[test]
fn a_strict_head_blocks_its_queue_and_the_others_are_told_so() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 4, json!({"queueingStrategy": "StrictFIFO"}));
    cluster.start("running", "q", 2, 0);
    cluster.submit("big", "q", 3, 0);
    cluster.submit("small", "q", 1, 0);
    assert_eq!(cluster.run(), NOTHING);
    assert!(cluster.messages["big"].contains("insufficient unused quota"));
    assert!(cluster.messages["small"].contains("StrictFIFO"));

    cluster.submit("huge", "q", 9, 1);
    assert_eq!(cluster.run(), NOTHING);
    assert!(cluster.messages["huge"].ends_with("current podset request (9) > maximum capacity (4)"));
    assert_eq!(cluster.messages["big"], cluster.messages["small"]);

    cluster.finish("huge");
    assert_eq!(cluster.run(), NOTHING);
    assert!(cluster.messages["big"].contains("insufficient unused quota"));
    cluster.finish("running");
    assert_eq!(cluster.run(), ["+big", "+small"]);
}

#[test]
fn a_head_within_its_quota_goes_before_a_borrower_of_higher_priority() {
    let mut cluster = Cluster::new();
    cluster.queue("owner", 4, in_cohort());
    cluster.queue("guest", 0, in_cohort());
    cluster.submit("borrower", "guest", 3, 9);
    cluster.submit("own", "owner", 3, 0);
    assert_eq!(cluster.run(), ["+own"]);
}

#[test]
fn a_strict_head_holds_back_its_quota_unless_it_can_reclaim_from_anyone() {
    for (reclaim, borrower_gets) in [("Never", "f2"), ("Any", "f1")] {
        let mut cluster = Cluster::new();
        let owner = json!({
            "cohortName": "all",
            "queueingStrategy": "StrictFIFO",
            "preemption": {"reclaimWithinCohort": reclaim},
        });
        cluster.queue_with("owner", with_quota(&[("f1", 4)], owner), ACTIVE);
        cluster.queue_with("guest", with_quota(&[("f1", 0), ("f2", 1)], in_cohort()), ACTIVE);
        cluster.start("running", "owner", 2, 0);
        cluster.submit("blocked", "owner", 3, 0);
        cluster.start("borrower", "guest", 1, 0);
        assert_eq!(cluster.flavors_of("borrower"), [borrower_gets]);
    }
}

#[test]
fn repeated_setters_and_freed_quota_do_not_repeat_messages() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 1, json!({}));
    (0..50).for_each(|index| cluster.submit(&format!("w{index:02}"), "q", 1, 0));
    assert_eq!(cluster.verdicts(usize::MAX).len(), 50);

    cluster.queue("q", 1, json!({"stopPolicy": "None"}));
    cluster.flavor("plain", json!({}));
    cluster.requeue("w07");
    assert!(cluster.scheduler.planner.take_changed().is_empty());
    assert!(cluster.scheduler.planner.next_round().is_none());

    cluster.submit("late", "q", 1, 0);
    assert!(cluster.scheduler.planner.next_round().is_none());
    assert!(matches!(cluster.verdicts(usize::MAX)[..], [Verdict::Wait { .. }]));
    assert_eq!(cluster.messages["late"], cluster.messages["w01"]);

    cluster.finish("w00");
    assert!(matches!(cluster.verdicts(usize::MAX)[..], [Verdict::Reserve { .. }]));
}

#[test]
fn a_new_cause_reaches_the_whole_class_after_a_change_of_configuration() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 1, json!({}));
    ["a", "b"].into_iter().for_each(|name| cluster.submit(name, "q", 2, 0));
    assert_eq!(cluster.run(), NOTHING);
    cluster.scheduler.remove_flavor("plain");
    assert_eq!(cluster.run(), NOTHING);
    assert!(cluster.messages["b"].ends_with("flavor plain not found"));
}

#[test]
fn the_reservations_beyond_a_calls_limit_follow_on_the_next() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 9, json!({}));
    (0..5).for_each(|index| cluster.submit(&format!("w{index}"), "q", 1, 0));
    assert_eq!([2, 2, 2, 2].map(|limit| cluster.verdicts(limit).len()), [2, 2, 1, 0]);
}

#[test]
fn blocked_admission_holds_up_only_those_that_fit_and_then_serves_the_most_deserving() {
    let mut cluster = Cluster::new();
    cluster.queue("first", 2, json!({"queueingStrategy": "StrictFIFO"}));
    cluster.queue("second", 2, json!({"preemption": {"withinClusterQueue": "LowerPriority"}}));
    cluster.start("starting", "second", 2, 0);
    for (name, queue, priority) in
        [("a", "first", 0), ("b", "first", 0), ("c", "first", 0), ("urgent", "second", 1)]
    {
        cluster.submit(name, queue, 2, priority);
    }
    assert!(cluster.verdicts(0).iter().any(|verdict| matches!(verdict, Verdict::Preempt { .. })));
    cluster.requeue("starting");
    cluster.verdicts(0);
    assert!(["a", "b", "c", "urgent"].iter().all(|name| cluster.messages[*name].contains("PodsReady")));
    assert_eq!(cluster.verdicts(0), []);

    for next in ["urgent", "a"] {
        assert!(matches!(&cluster.verdicts(1)[..], [Verdict::Reserve { key, .. }] if *key.name == *next));
        cluster.verdicts(0);
    }
    assert!(cluster.messages["b"].contains("insufficient unused quota"));
    cluster.verdicts(1);
    assert!(cluster.messages["c"].contains("StrictFIFO"));
}

#[test]
fn a_message_has_the_amount_that_was_missing_when_it_was_first_given() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 4, json!({}));
    ["a", "b", "c"].into_iter().for_each(|name| cluster.start(name, "q", 1, 0));
    cluster.submit("early", "q", 4, 0);
    cluster.run();
    cluster.finish("a");
    assert_eq!(cluster.verdicts(usize::MAX), []);
    cluster.submit("late", "q", 4, 0);
    cluster.run();
    assert!(
        cluster.messages["early"].ends_with(" 3 more needed")
            && cluster.messages["late"].ends_with(" 2 more needed")
    );
}

#[test]
fn reservations_outlast_their_queue_and_count_when_it_returns() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 2, in_cohort());
    cluster.start("running", "q", 2, 0);
    cluster.scheduler.remove_cluster_queue("q");
    cluster.submit("waiting", "q", 1, 0);
    assert_eq!(cluster.verdicts(usize::MAX), []);
    cluster.queue("q", 2, in_cohort());
    assert_eq!(cluster.run(), NOTHING);
    cluster.cohort("all", with_quota(&[("plain", 1)], json!({})));
    assert_eq!(cluster.run(), ["+waiting"]);

    cluster.scheduler.remove_cluster_queue("q");
    ["running", "waiting"].into_iter().for_each(|name| cluster.finish(name));
    assert!(cluster.scheduler.queues.is_empty() && cluster.scheduler.locations.is_empty());
}

#[test]
fn a_cycle_stops_only_the_queues_beneath_it() {
    let mut cluster = Cluster::new();
    cluster.cohort("x", json!({"parentName": "y"}));
    cluster.cohort("y", json!({"parentName": "x"}));
    cluster.queue("caught", 1, json!({"cohortName": "y"}));
    cluster.queue("free", 1, in_cohort());
    cluster.submit("a", "caught", 1, 0);
    cluster.submit("b", "free", 1, 0);
    assert_eq!(cluster.run(), ["+b"]);
    assert_eq!(cluster.scheduler.cohort_cycle("caught"), Some(vec!["x".into(), "y".into()]));
    assert_eq!(cluster.scheduler.cohort_cycle("free"), None);

    cluster.scheduler.remove_cohort("x");
    assert_eq!(cluster.run(), ["+a"]);
}

#[test]
fn a_long_queue_of_unequal_demands_still_fills_every_gap() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 100, json!({"preemption": {"withinClusterQueue": "LowerPriority"}}));
    for (name, cpus, priority) in [("large", 60, 9), ("small", 10, 9), ("medium", 30, 9)] {
        cluster.start(name, "q", cpus, priority);
    }
    (20..50).rev().for_each(|cpus| cluster.submit(&format!("w{cpus}"), "q", cpus, 5));
    assert_eq!(cluster.run(), NOTHING);
    cluster.finish("small");
    assert_eq!(cluster.verdicts(usize::MAX), []);
    cluster.finish("medium");
    assert_eq!(cluster.run(), ["+w40"]);

    let demoted = Reserved { priority: 0, ..cluster.jobs["large"].reserved.clone().unwrap().0 };
    cluster.scheduler.set_reserved(demoted);
    assert_eq!(cluster.run(), ["-large InClusterQueue"]);
}
