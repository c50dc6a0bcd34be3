//! Admission order and preemption under fair sharing.

use super::*;
use crate::config::PreemptionStrategy::{LessThanInitialShare, LessThanOrEqualToFinalShare};

const BOTH: [PreemptionStrategy; 2] = [LessThanOrEqualToFinalShare, LessThanInitialShare];

/// Queues `a` and `b` own nothing, and share their cohort's 12 CPUs.
fn shared_pool(strategies: &[PreemptionStrategy], weight_of_a: i64) -> Cluster {
    let mut cluster = Cluster::with(fair_config(strategies));
    cluster.cohort("all", with_quota(&[("plain", 12)], json!({})));
    cluster.queue("a", 0, member_of("all", weight_of_a));
    cluster.queue("b", 0, member_of("all", 1));
    cluster
}

fn member_of(cohort: &str, weight: i64) -> Value {
    json!({"cohortName": cohort, "fairSharing": {"weight": weight}, "preemption": {"reclaimWithinCohort": "Any"}})
}

#[test]
fn the_lower_resulting_share_is_admitted_first_whatever_the_priority() {
    for (weight, first) in [(3, "+from-a"), (1, "+from-b"), (0, "+from-b")] {
        let mut cluster = shared_pool(&BOTH, weight);
        cluster.submit("from-a", "a", 8, 9);
        cluster.submit("from-b", "b", 5, 0);
        assert_eq!(cluster.run(), [first]);
    }
}

#[test]
fn preemption_evens_out_the_weighted_shares() {
    let mut cluster = shared_pool(&BOTH, 2);
    (0..12).for_each(|index| cluster.start(&format!("b{index}"), "b", 1, 0));
    (0..12).for_each(|index| cluster.submit(&format!("a{index}"), "a", 1, 0));
    for _ in 0..20 {
        for verdict in cluster.verdicts(usize::MAX) {
            if let Verdict::Preempt { victim, reason, .. } = verdict {
                assert_eq!((&victim.name[..1], reason.as_str()), ("b", "InCohortFairSharing"));
                cluster.requeue(&victim.name);
            }
        }
    }
    assert_eq!(
        cluster.jobs.iter().filter(|(name, job)| name.starts_with('a') && job.reserved.is_some()).count(),
        8
    );
    assert_eq!(["a", "b"].map(|queue| cluster.scheduler.queue_share(queue)), [Some(334); 2]);
    assert_eq!(cluster.scheduler.cohort_share("all"), Some(0));
}

#[test]
fn only_the_initial_share_rule_takes_a_victim_that_leaves_its_queue_behind() {
    let cases: [(&[_], usize); 3] =
        [(&[LessThanOrEqualToFinalShare], 0), (&[LessThanInitialShare], 1), (&BOTH, 1)];
    for (strategies, victims) in cases {
        let mut cluster = shared_pool(strategies, 1);
        cluster.start("whole", "b", 12, 0);
        cluster.submit("w", "a", 4, 0);
        assert_eq!(cluster.run(), vec!["-whole InCohortFairSharing"; victims]);
    }
}

#[test]
fn a_preemptor_within_its_nominal_quota_skips_the_comparison() {
    let mut cluster = shared_pool(&[LessThanOrEqualToFinalShare], 1);
    cluster.queue("a", 4, member_of("all", 0));
    cluster.start("whole", "b", 16, 0);
    cluster.submit("w", "a", 4, 0);
    assert_eq!(cluster.run(), ["-whole InCohortReclamation"]);
}

#[test]
fn a_preemptor_gets_its_nominal_quota_from_its_own_queue_and_borrowers_together() {
    let mut cluster = Cluster::with(fair_config(&BOTH));
    let preemption = json!({"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"});
    cluster.queue("a", 4, json!({"cohortName": "all", "preemption": preemption}));
    cluster.queue("b", 0, member_of("all", 1));
    for (name, queue, cpus) in [("own", "a", 2), ("b1", "b", 1), ("b2", "b", 1)] {
        cluster.start(name, queue, cpus, 0);
    }
    cluster.submit("w", "a", 4, 1);
    assert_eq!(cluster.run().len(), 3);
}

#[test]
fn victims_come_from_the_branch_with_the_highest_share() {
    let mut cluster = shared_pool(&BOTH, 1);
    cluster.cohort("team", json!({"parentName": "all"}));
    cluster.start("in-b", "b", 5, 0);
    for (queue, cpus) in [("t1", 4), ("t2", 3)] {
        cluster.queue(queue, 0, member_of("team", 1));
        cluster.start(&format!("in-{queue}"), queue, cpus, 5);
    }
    cluster.submit("w", "a", 2, 0);
    assert_eq!(cluster.run(), ["-in-t1 InCohortFairSharing"]);
}

#[test]
fn there_are_no_shares_without_fair_sharing() {
    let mut cluster = Cluster::new();
    cluster.queue("q", 1, json!({"cohortName": "all"}));
    assert_eq!((cluster.scheduler.queue_share("q"), cluster.scheduler.cohort_share("all")), (None, None));
}

#[test]
fn shares_even_out_at_each_level_of_the_tree() {
    let mut cluster = Cluster::with(fair_config(&BOTH));
    cluster.cohort("root", with_quota(&[("plain", 12)], json!({})));
    cluster.cohort("labs", json!({"parentName": "root", "fairSharing": {"weight": 2}}));
    let queues = [("a", "labs", 1), ("b", "labs", 1), ("c", "labs", 2), ("d", "root", 1)];
    queues.iter().for_each(|&(name, cohort, weight)| cluster.queue(name, 0, member_of(cohort, weight)));
    (0..12).for_each(|index| cluster.start(&format!("old{index}"), ["b", "d"][index % 2], 1, 0));
    (0..24).for_each(|index| cluster.submit(&format!("new{index}"), queues[index % 4].0, 1, 1));
    for _ in 0..30 {
        for verdict in cluster.verdicts(usize::MAX) {
            if let Verdict::Preempt { victim, .. } = verdict {
                cluster.requeue(&victim.name);
            }
        }
    }
    let running = |queue| {
        cluster
            .jobs
            .values()
            .filter(|job| job.reserved.is_some() && job.pending.cluster_queue == queue)
            .count()
    };
    assert_eq!(queues.map(|(name, ..)| running(name)), [2, 2, 4, 4]);
}
