//! The manager preempts only where that makes room.

use serde_json::json;

use super::calm::{FOR_EVER, SETTLING, job, only, with};
use super::objects::{self, QUEUE};
use super::world::{MANAGER, World};
use crate::api::patch::{JsonPath, label_path};
use crate::api::{ChoiceReason, Key, Request, Resource, keys};
use crate::config::{Config, FairSharing, PreemptionStrategy};

/// Workers that do not preempt, filled in order with jobs of one CPU and these priority classes.
pub fn full(cpus: &[i64], quota: i64, classes: &[Option<&str>]) -> World {
    let mut world = World::calm(1, cpus, Config::default(), |world| {
        world.set_cpus(MANAGER, quota);
        for server in 1..=cpus.len() {
            world.edit(
                server,
                Resource::CLUSTER_QUEUE,
                QUEUE,
                json!({"spec": {"preemption": {"withinClusterQueue": "Never"}}}),
            );
        }
    });
    for (index, class) in classes.iter().enumerate() {
        world.hand_in(&format!("j{index}"), job(1, *class, FOR_EVER));
    }
    world
}

pub fn evicted(world: &World, jobs: usize) -> Vec<usize> {
    (0..jobs).filter(|index| world.workload(&format!("j{index}")).status.attempt() > 0).collect()
}

#[test]
fn victims_are_on_the_worker_that_the_job_can_use_whether_or_not_the_manager_has_quota_left() {
    for quota in [8, 100] {
        let mut world = full(&[4, 4], quota, &[None; 8]);
        world.hand_in("urgent", with(keys::CLUSTER_SELECTOR, &only(1), job(3, Some("high"), FOR_EVER)));
        assert_eq!((world.running("urgent"), evicted(&world, 8)), (vec![1], vec![1, 2, 3]));
        assert_eq!(world.choice("urgent").0, ChoiceReason::ManagerPreemption);
    }
}

#[test]
fn the_worker_is_chosen_on_which_the_least_work_is_lost() {
    let mut world = full(&[2, 2], 4, &[None; 4]);
    world.hand_in("first", job(2, Some("high"), FOR_EVER));
    assert_eq!((world.running("first"), evicted(&world, 4)), (vec![2], vec![2, 3]));

    // The newest job of all is beside one that has run for long.
    let mut world = full(&[2, 2], 4, &[None]);
    world.pass(600_000);
    for (name, server) in [("j1", 2), ("j2", 2), ("j3", 1)] {
        world.hand_in(name, with(keys::CLUSTER_SELECTOR, &only(server), job(1, None, FOR_EVER)));
    }
    world.hand_in("first", job(2, Some("high"), FOR_EVER));
    assert_eq!((world.running("first"), evicted(&world, 4)), (vec![2], vec![1, 2]));
}

#[test]
fn nobody_is_evicted_for_a_job_that_no_worker_could_then_run() {
    let (high, urgent) = (Some("high"), |cpus| job(cpus, Some("high"), FOR_EVER));
    for (classes, job) in [
        ([None; 4], urgent(3)),
        ([None, high, None, high], urgent(2)),
        ([None; 4], with(keys::CLUSTER_SELECTOR, "region=none", urgent(1))),
        ([high, high, None, None], with(keys::CLUSTER_SELECTOR, &only(1), urgent(1))),
    ] {
        let mut world = full(&[2, 2], 4, &classes);
        world.hand_in("urgent", job);
        world.pass(120_000);
        assert_eq!((world.running("urgent"), world.seen("eviction")), (vec![], 0), "{classes:?}");
    }
}

#[test]
fn a_preemptor_keeps_to_its_victims_worker_for_a_minute() {
    for (wait, running) in [(30_000, vec![]), (90_000, vec![2])] {
        let mut world = full(&[1, 1], 100, &[None, Some("high")]);
        world.servers[1].is_stuck = true;
        world.hand_in("urgent", job(1, Some("high"), FOR_EVER));
        world.cancel("j1");
        world.pass(wait);
        assert_eq!((world.running("urgent"), world.seen("preemption")), (running, 1));
    }
}

#[test]
fn a_victim_does_not_take_back_the_room_that_it_has_left() {
    // It is offered to the worker again at once: without quota, or with some if it is old enough to have room kept.
    for (age, has_room_elsewhere) in [(0, true), (600_000, false)] {
        for seed in 0..8 {
            let mut world = full(&[3, 3], 100, &[]);
            world.random = fastrand::Rng::with_seed(seed);
            let spec = json!({"spec": {"preemption": {"withinClusterQueue": "LowerPriority"}}});
            world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, spec);
            let selector = if has_room_elsewhere { only(1) } else { format!("{}!=none", keys::NAME_LABEL) };
            world.hand_in("victim", with(keys::CLUSTER_SELECTOR, &selector, job(2, None, FOR_EVER)));
            world.hand_in("other", job(2, Some("high"), FOR_EVER));
            world.pass(age);
            world.servers[1].has_slow_pods = true;
            world.hand_in("urgent", job(2, Some("high"), FOR_EVER));
            if has_room_elsewhere {
                world.cancel("other");
            }
            world.servers[1].latency = seed % 4 * 50;
            world.pass(60_000);
            let outcome = (world.running("urgent"), world.seen("preemption"));
            assert_eq!(outcome, (vec![1], 1), "{age} {has_room_elsewhere} {seed}");
        }
    }
}

#[test]
fn a_cordoned_worker_has_no_victims_until_it_is_open_again() {
    let mut world = full(&[1], 1, &[None]);
    let cordon = |why: Option<&str>| json!({"metadata": {"annotations": {keys::CORDON: why}}});
    world.edit(MANAGER, Resource::WORKER, "w1", cordon(Some("upgrade")));
    world.hand_in("urgent", job(1, Some("high"), FOR_EVER));
    assert_eq!(world.seen("eviction"), 0);
    world.edit(MANAGER, Resource::WORKER, "w1", cordon(None));
    world.pass(SETTLING);
    assert_eq!(world.running("urgent"), [1]);
}

#[test]
fn only_the_managers_quota_is_freed_for_a_worker_that_has_room() {
    let mut world = full(&[2, 2], 2, &[None; 2]);
    world.hand_in("urgent", with(keys::CLUSTER_SELECTOR, &only(2), job(1, Some("high"), FOR_EVER)));
    assert_eq!((world.running("urgent"), evicted(&world, 2)), (vec![2], vec![1]));
}

#[test]
fn room_on_a_worker_that_is_preferred_less_comes_before_any_victim() {
    let mut world = full(&[1, 1], 100, &[None]);
    world.hand_in("urgent", with(keys::CLUSTER_PREFERENCE, &only(1), job(1, Some("high"), FOR_EVER)));
    assert_eq!((world.running("urgent"), world.seen("eviction")), (vec![2], 0));
}

#[test]
fn nobody_is_evicted_for_quota_that_a_finished_job_is_about_to_return() {
    // It fits where the job has ended, or does so with one victim there.
    for (cpus, victims) in [(3, vec![]), (4, vec![0])] {
        let mut world = full(&[4, 2, 2], 8, &[None]);
        world.hand_in("ending", job(3, Some("high"), 120_000));
        ["j1", "j2"].into_iter().for_each(|name| world.hand_in(name, job(2, None, FOR_EVER)));
        world.hand_in("next", job(cpus, Some("high"), FOR_EVER));
        world.pass(120_000);
        assert_eq!((world.running("next"), evicted(&world, 3)), (vec![1], victims));
    }
}

#[test]
fn a_cohorts_rules_decide_who_may_be_a_victim_on_the_jobs_worker() {
    let strategies = vec![PreemptionStrategy::LessThanOrEqualToFinalShare];
    let fair = Config { fair_sharing: Some(FairSharing { strategies }), ..Config::default() };
    for config in [Config::default(), fair] {
        for (reclaim, running, victims) in [("Any", vec![1], vec![0, 1]), ("Never", vec![], vec![])] {
            let mut world = World::calm(1, &[2, 2], config.clone(), |world| add_lender(world, reclaim));
            (0..4).for_each(|index| world.hand_in(&format!("j{index}"), job(1, None, FOR_EVER)));
            let mut own = with(keys::CLUSTER_SELECTOR, &only(1), job(2, None, FOR_EVER));
            own.put(&label_path(keys::QUEUE_NAME), LENDER);
            world.hand_in("own", own);
            assert_eq!((world.running("own"), evicted(&world, 4)), (running, victims), "{reclaim}");
        }
    }
}

const LENDER: &str = "lender";

/// Puts a second queue in a cohort with the manager's, each of two CPUs. On a worker, both lead to one queue.
fn add_lender(world: &mut World, reclaim: &str) {
    world.set_cpus(MANAGER, 2);
    world.edit(MANAGER, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"cohortName": "all"}}));
    let borrower = world.servers[MANAGER].get(Resource::CLUSTER_QUEUE, &Key::global(QUEUE)).unwrap();
    let mut spec = borrower.json["spec"].clone();
    spec.put("/preemption/reclaimWithinCohort", reclaim);
    let lender = Request::create(Resource::CLUSTER_QUEUE, Key::global(LENDER), json!({"spec": spec}));
    world.by_hand(MANAGER, lender).unwrap();
    for (server, queue) in [(MANAGER, LENDER), (1, QUEUE), (2, QUEUE)] {
        let local = json!({"spec": {"clusterQueue": queue}});
        world.by_hand(server, Request::create(Resource::LOCAL_QUEUE, objects::key(LENDER), local)).unwrap();
    }
}
