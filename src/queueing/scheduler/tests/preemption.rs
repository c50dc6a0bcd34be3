//! Preemption without fair sharing.

use super::*;

/// Cohorts A (a1, a2) and B (b1, b2) under one root, with 4 CPUs in each queue.
fn two_cohorts(borrow_within_cohort: Value, running: &[(&str, &str, i64, i32)]) -> Cluster {
    let mut cluster = Cluster::new();
    for cohort in ["A", "B"] {
        cluster.cohort(cohort, json!({"parentName": "root"}));
    }
    for (queue, cohort) in [("a2", "A"), ("b1", "B"), ("b2", "B")] {
        cluster.queue(queue, 4, json!({"cohortName": cohort}));
    }
    let preemption = json!({
        "reclaimWithinCohort": "Any",
        "withinClusterQueue": "LowerPriority",
        "borrowWithinCohort": borrow_within_cohort,
    });
    cluster.queue("a1", 4, json!({"cohortName": "A", "preemption": preemption}));
    for &(name, queue, cpus, priority) in running {
        cluster.start(name, queue, cpus, priority);
    }
    cluster
}

fn lone_queue(cpus: i64, policy: &str) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.queue("q", cpus, json!({"preemption": {"withinClusterQueue": policy}}));
    cluster
}

const BORROWING_ACROSS_THE_ROOT: [(&str, &str, i64, i32); 5] =
    [("p", "a2", 4, 0), ("x", "b1", 1, 1), ("y", "b1", 3, 2), ("z", "b1", 4, 9), ("r", "b2", 4, 0)];

#[test]
fn victims_come_from_across_the_root_and_the_needless_are_spared() {
    let mut cluster = two_cohorts(json!({}), &BORROWING_ACROSS_THE_ROOT);
    cluster.submit("w", "a1", 3, 0);
    assert_eq!(cluster.run(), ["-y InCohortReclamation"]);
}

#[test]
fn an_inactive_queues_workloads_are_not_preempted() {
    let mut cluster = two_cohorts(json!({}), &BORROWING_ACROSS_THE_ROOT);
    let spec = with_quota(&[("plain", 4)], json!({"cohortName": "B"}));
    cluster.queue_with("b1", spec, QueueMode { active: false, ..ACTIVE });
    cluster.submit("w", "a1", 3, 0);
    assert!(cluster.run().is_empty());
}

#[test]
fn a_borrower_reclaims_what_its_own_cohort_owns() {
    let running = [("p", "a1", 4, 5), ("x", "b1", 4, 1), ("y", "b1", 4, 9), ("r", "b2", 4, 0)];
    let mut cluster = two_cohorts(json!({}), &running);
    cluster.submit("new", "a1", 4, 0);
    assert_eq!(cluster.run(), ["-x InCohortReclamation"]);
}

#[test]
fn borrow_within_cohort_decides_whether_the_preemptor_may_end_up_borrowing() {
    let both = vec!["-u InCohortReclamation", "-w InClusterQueue"];
    for (borrow, victims) in [
        (json!({}), both.clone()),
        (json!({"policy": "LowerPriority"}), vec!["-u InCohortReclaimWhileBorrowing"]),
        (json!({"policy": "LowerPriority", "maxPriorityThreshold": 1}), both),
    ] {
        let running = [("w", "a1", 2, 1), ("u", "a2", 3, 2), ("v", "a2", 3, 8), ("r", "b1", 8, 0)];
        let mut cluster = two_cohorts(borrow, &running);
        cluster.submit("new", "a1", 3, 5);
        assert_eq!(cluster.run(), victims);
    }
}

#[test]
fn a_preemptor_keeps_first_place_until_its_victims_have_gone() {
    let mut cluster = lone_queue(3, "LowerPriority");
    ["oldest", "older", "newest"].into_iter().for_each(|name| cluster.start(name, "q", 1, 0));
    cluster.submit("high", "q", 2, 1);
    assert_eq!(cluster.run(), ["-newest InClusterQueue", "-older InClusterQueue"]);
    assert!(cluster.messages["high"].contains("Pending the preemption"));

    cluster.requeue("newest");
    assert!(cluster.run().is_empty());
    cluster.requeue("older");
    assert_eq!(cluster.run(), ["+high"]);
}

#[test]
fn a_preemption_that_was_not_stored_is_asked_for_again() {
    let mut cluster = lone_queue(1, "LowerPriority");
    cluster.start("low", "q", 1, 0);
    let unevicted = cluster.jobs["low"].reserved.clone().unwrap().0;
    cluster.submit("high", "q", 1, 1);
    for _ in 0..4 {
        assert_eq!(cluster.run(), ["-low InClusterQueue"]);
        cluster.scheduler.set_reserved(unevicted.clone());
    }
}

#[test]
fn only_an_older_workload_preempts_its_equal() {
    let mut cluster = lone_queue(2, "LowerOrNewerEqualPriority");
    cluster.start("first", "q", 1, 0);
    cluster.submit("big", "q", 2, 0);
    cluster.start("newer", "q", 1, 0);
    cluster.finish("first");
    assert_eq!(cluster.run(), ["-newer InClusterQueue"]);
}

#[test]
fn quota_that_a_victim_still_holds_is_not_handed_out() {
    let mut cluster = Cluster::new();
    cluster.queue(
        "q",
        12,
        json!({"cohortName": "all", "preemption": {"withinClusterQueue": "LowerPriority"}}),
    );
    cluster.start("victim", "q", 10, 0);
    cluster.submit("high", "q", 3, 1);
    for name in ["a", "b"] {
        cluster.queue(name, 0, json!({"cohortName": "all"}));
        cluster.submit(name, name, 2, 0);
    }
    assert_eq!(cluster.run(), ["-victim InClusterQueue", "+a"]);
}

#[test]
fn freed_quota_goes_to_the_preemptor_and_not_to_another_queues_head() {
    let mut cluster = Cluster::new();
    cluster.queue(
        "q",
        1,
        json!({"cohortName": "all", "preemption": {"withinClusterQueue": "LowerPriority"}}),
    );
    cluster.queue("rival", 3, json!({"cohortName": "all"}));
    cluster.start("victim", "q", 3, 0);
    cluster.start("bystander", "q", 1, 5);
    cluster.submit("parked", "rival", 3, 9);
    assert!(cluster.run().is_empty());
    cluster.submit("preemptor", "q", 1, 1);
    assert_eq!(cluster.run(), ["-victim InClusterQueue"]);
    cluster.requeue("victim");
    assert_eq!(cluster.run(), ["+preemptor"]);
}

#[test]
fn borrowing_by_preemption_and_reclaiming_do_not_alternate_for_ever() {
    let mut cluster = Cluster::new();
    let greedy = json!({"reclaimWithinCohort": "Any", "borrowWithinCohort": {"policy": "LowerPriority"}});
    cluster.queue(
        "guest",
        2,
        json!({"cohortName": "all", "queueingStrategy": "StrictFIFO", "preemption": greedy}),
    );
    cluster.queue("owner", 4, json!({"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}}));
    cluster.start("big", "owner", 5, 1);
    cluster.start("small", "owner", 1, 0);
    cluster.submit("high", "guest", 6, 9);

    let mut preemptions = 0;
    for _ in 0..20 {
        for verdict in cluster.verdicts(usize::MAX) {
            if let Verdict::Preempt { victim, .. } = verdict {
                cluster.requeue(&victim.name);
                preemptions += 1;
            }
        }
    }
    assert!((4..=8).contains(&preemptions), "{preemptions}");
    assert!(cluster.run().is_empty());
}

#[test]
fn a_gated_workload_preempts_nobody_and_holds_nobody_up_until_its_gate_opens() {
    let mut cluster = lone_queue(3, "LowerPriority");
    let set_gate = |cluster: &mut Cluster, name: &str, is_gated: bool| {
        let pending = &mut cluster.jobs.get_mut(name).unwrap().pending;
        pending.demand.is_gated = is_gated;
        cluster.scheduler.set_pending(pending.clone());
    };
    cluster.start("low", "q", 2, 0);
    for (name, cpus, priority) in [("high", 2, 1), ("twin", 2, 1), ("peer", 2, 0), ("small", 1, 0)] {
        cluster.submit(name, "q", cpus, priority);
        set_gate(&mut cluster, name, true);
    }
    assert_eq!(cluster.run(), ["+small"]);
    let is_gated = |name: &str| cluster.messages[name].ends_with(crate::api::PendingReason::GATED);
    assert_eq!(["high", "twin", "peer"].map(is_gated), [true, true, false]);

    set_gate(&mut cluster, "twin", false);
    assert_eq!(cluster.run(), ["-low InClusterQueue"]);
}
