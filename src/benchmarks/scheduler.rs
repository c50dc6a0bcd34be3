//! Times the scheduler alone. `docs/performance.md` gives the command.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::api::{Key, Time};
use crate::config::Config;
use crate::config::PreemptionStrategy::{LessThanInitialShare, LessThanOrEqualToFinalShare};
use crate::queueing::scheduler::tests::{Cluster, fair_config, pod_set};
use crate::queueing::scheduler::{NoWorkers, Pending, Scheduler, Verdict};
use crate::quota::tests::{Namespace, decode};
use crate::quota::{Demand, demand};

const QUEUES: usize = 2000;
const RESERVATIONS_PER_CALL: usize = 1024;

/// One root, 10 divisions, 200 teams, and the queues. Each queue owns `cpus`.
fn tree_four_deep(config: Config, cpus: usize, preemption: Value) -> Cluster {
    let mut cluster = Cluster::with(config);
    for division in 0..10 {
        cluster.cohort(&format!("division{division}"), json!({"parentName": "root"}));
    }
    for team in 0..200 {
        cluster.cohort(&format!("team{team}"), json!({"parentName": format!("division{}", team % 10)}));
    }
    for queue in 0..QUEUES {
        let spec = json!({"cohortName": format!("team{}", queue % 200), "preemption": preemption});
        cluster.queue(&format!("q{queue}"), cpus as i64, spec);
    }
    cluster
}

fn reclaiming() -> Value {
    json!({"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"})
}

fn millicores(amount: usize) -> Demand {
    let pods = pod_set("main", 1, json!({"cpu": format!("{amount}m")}));
    demand(&decode(json!({"spec": {"podSets": [pods]}})), &Namespace::default(), &Config::default()).unwrap()
}

/// Workloads of one to three CPUs and three priorities, spread over the first `queues` queues.
fn workloads(count: usize, queues: usize) -> Vec<Pending> {
    let demands = [1000, 2000, 3000].map(millicores);
    let to_pending = |index: usize| Pending {
        key: Key::new("test", format!("w{index}")),
        uid: format!("{index:036}"),
        cluster_queue: format!("q{}", index % queues),
        priority: (index / 7 % 3) as i32,
        timestamp: Time::from_millis(index as i64 / 100 * 1000),
        demand: demands[index % 3].clone(),
    };
    (0..count).map(to_pending).collect()
}

/// Schedules until nothing more is decided, and returns who was given quota.
fn drain(scheduler: &mut Scheduler) -> Vec<Key> {
    let mut reserved = Vec::new();
    loop {
        let verdicts = scheduler.schedule(Time::default(), RESERVATIONS_PER_CALL, &mut NoWorkers);
        if verdicts.is_empty() {
            return reserved;
        }
        reserved.extend(verdicts.into_iter().filter_map(|verdict| match verdict {
            Verdict::Reserve { key, .. } => Some(key),
            _ => None,
        }));
    }
}

/// There is just enough quota. Half of the queues get three quarters of the work, so they borrow.
fn time_to_admit(config: Config, count: usize) -> Duration {
    let mut scheduler = tree_four_deep(config, (2 * count).div_ceil(QUEUES), reclaiming()).scheduler;
    let (lenders_idle, all_busy) = (workloads(count / 2, QUEUES / 2), workloads(count, QUEUES));
    let pending: Vec<Pending> =
        lenders_idle.into_iter().chain(all_busy.into_iter().skip(count / 2)).collect();
    let start = Instant::now();
    pending.into_iter().for_each(|pending| scheduler.set_pending(pending));
    assert_eq!(drain(&mut scheduler).len(), count);
    start.elapsed()
}

#[test]
#[ignore = "a benchmark"]
fn admitting_across_2000_queues() {
    let fair = fair_config(&[LessThanOrEqualToFinalShare, LessThanInitialShare]);
    for (name, config) in [("by priority", Config::default()), ("fair sharing", fair)] {
        let [small, large] = [15_000, 150_000].map(|count| time_to_admit(config.clone(), count));
        let ratio = large.as_secs_f64() / small.as_secs_f64();
        println!("{name}: 15,000 Workloads in {small:.2?}, 150,000 in {large:.2?}, {ratio:.1} times as long");
    }
}

#[test]
#[ignore = "a benchmark"]
fn freeing_a_slot_with_30000_workloads_parked() {
    const SLOTS: u32 = 20;
    for (queues, policy, preemption) in [
        (1, "no preemption", json!({})),
        (QUEUES, "no preemption", json!({})),
        (QUEUES, "reclaiming", reclaiming()),
    ] {
        let mut scheduler = tree_four_deep(Config::default(), 1, preemption).scheduler;
        let single_cpu = workloads(3 * (30_000 + QUEUES), queues).into_iter().step_by(3);
        single_cpu.for_each(|pending| scheduler.set_pending(pending));
        let running = drain(&mut scheduler);
        assert_eq!(running.len(), QUEUES);

        let start = Instant::now();
        for key in running.iter().take(SLOTS as usize) {
            scheduler.remove(key);
            assert_eq!(drain(&mut scheduler).len(), 1);
        }
        println!(
            "parked in {queues} queue(s), {policy}: {:.2?} for each freed slot",
            start.elapsed() / SLOTS
        );
    }
}

#[test]
#[ignore = "a benchmark"]
fn freeing_a_slot_with_30000_unequal_workloads_parked() {
    let mut cluster = Cluster::new();
    cluster.queue("q0", 100, json!({"preemption": {"withinClusterQueue": "LowerPriority"}}));
    for (index, pending) in workloads(30_001, 1).into_iter().enumerate() {
        cluster.scheduler.set_pending(Pending { demand: millicores(60_000 + index), ..pending });
    }
    let running = drain(&mut cluster.scheduler);
    assert_eq!(running.len(), 1);

    let start = Instant::now();
    cluster.scheduler.remove(&running[0]);
    assert_eq!(drain(&mut cluster.scheduler).len(), 1);
    println!("unequal and parked in 1 queue: {:.2?} for a freed slot", start.elapsed());
}
