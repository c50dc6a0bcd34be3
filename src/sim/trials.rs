//! The manager evicts nobody for a job that the worker would then turn away.

use serde_json::json;

use super::calm::{FOR_EVER, SETTLING, job, only, with};
use super::objects::{self, JOB, QUEUE};
use super::victims::{evicted, full};
use super::world::World;
use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Request, Resource, keys};

/// The longest pause between two trials, and a moment more.
const PAUSE: u64 = 300_000 + SETTLING;

struct Obstacle {
    /// Puts it on that server, or takes it away.
    set: fn(&mut World, usize, bool),
    message: &'static str,
}

const OBSTACLES: [Obstacle; 5] = [
    Obstacle { set: |world, server, is_set| refuse(world, server, JOB, is_set), message: "refused the Job" },
    Obstacle {
        set: |world, server, is_set| refuse(world, server, Resource::WORKLOAD, is_set),
        message: "refused the Workload",
    },
    Obstacle { set: take_the_name, message: "that is not this hub's" },
    Obstacle { set: exclude_the_namespace, message: "even with room: workload namespace doesn't match" },
    Obstacle { set: limit_the_cpus, message: "even with room: resources didn't satisfy LimitRange" },
];

fn refuse(world: &mut World, server: usize, kind: Resource, is_set: bool) {
    world.servers[server].refused = Vec::from_iter(is_set.then_some(kind));
}

fn take_the_name(world: &mut World, server: usize, is_set: bool) {
    if is_set {
        let mut namesake = job(1, None, FOR_EVER);
        namesake["metadata"]["labels"] = json!({});
        namesake["spec"]["suspend"] = true.into();
        return world.send_in(server, "urgent", namesake);
    }
    let namesake = world.servers[server].get(JOB, &objects::key("urgent")).unwrap().clone();
    world.by_hand(server, Request::delete(JOB, namesake.meta())).unwrap();
}

fn exclude_the_namespace(world: &mut World, server: usize, is_set: bool) {
    let selector = json!({"matchLabels": is_set.then(|| json!({"team": "other"}))});
    world.edit(server, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"namespaceSelector": selector}}));
}

fn limit_the_cpus(world: &mut World, server: usize, is_set: bool) {
    let key = objects::key("small");
    let request = match is_set {
        true => {
            let limits = json!([{"type": "Container", "max": {"cpu": "500m"}}]);
            Request::create(Resource::LIMIT_RANGE, key, json!({"spec": {"limits": limits}}))
        }
        false => {
            let range = world.servers[server].get(Resource::LIMIT_RANGE, &key).unwrap();
            Request::delete(Resource::LIMIT_RANGE, range.meta())
        }
    };
    world.by_hand(server, request).unwrap();
}

fn urgent(world: &mut World) {
    world.hand_in("urgent", job(1, Some("high"), FOR_EVER));
}

#[test]
fn nobody_is_evicted_until_the_worker_would_take_the_job() {
    for Obstacle { set, message } in OBSTACLES {
        let preempts = json!({"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"});
        for (quota, preemption) in [(1, json!({})), (100, json!({})), (1, preempts)] {
            let mut world = full(&[1], quota, &[None]);
            let spec = json!({"spec": {"cohortName": "all", "preemption": preemption}});
            world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, spec);
            set(&mut world, 1, true);
            urgent(&mut world);
            world.pass(600_000);
            let version = world.workload("urgent").metadata.resource_version.clone();
            world.pass(4_000_000);
            assert_eq!(world.workload("urgent").metadata.resource_version, version, "{message}");
            assert_eq!((world.running("j0"), world.seen("eviction")), (vec![1], 0), "{message}");
            assert!(world.message("urgent").contains(message), "{}", world.message("urgent"));

            set(&mut world, 1, false);
            world.pass(PAUSE);
            assert_eq!((world.running("urgent"), world.seen("preemption")), (vec![1], 1), "{message}");
        }
    }
}

#[test]
fn nobody_is_evicted_for_a_job_that_a_silent_queue_rules_out() {
    for Obstacle { set, message } in OBSTACLES {
        let mut world = full(&[1], 1, &[None]);
        set(&mut world, 1, true);
        world.kill_hub_for(1, FOR_EVER..2 * FOR_EVER);
        urgent(&mut world);
        world.pass(600_000);
        assert_eq!((world.running("j0"), world.seen("preemption")), (vec![1], 0), "{message}");
        assert!(world.message("urgent").contains(message), "{}", world.message("urgent"));

        set(&mut world, 1, false);
        world.pass(2 * PAUSE);
        assert_eq!(world.seen("preemption"), 1, "{message}");
    }
}

#[test]
fn the_victims_are_on_another_worker_if_the_best_would_not_take_the_job() {
    let mut world = full(&[1, 1], 2, &[None; 2]);
    urgent(&mut world);
    assert_eq!((world.running("urgent"), evicted(&world, 2)), (vec![2], vec![1]));
    for Obstacle { set, message } in OBSTACLES {
        let mut world = full(&[1, 1], 2, &[None; 2]);
        set(&mut world, 2, true);
        urgent(&mut world);
        assert_eq!((world.running("urgent"), evicted(&world, 2)), (vec![1], vec![0]), "{message}");
        assert_eq!(world.servers[2].all(Resource::WORKLOAD).count(), 1, "{message}");
    }
}

#[test]
fn a_trial_that_takes_long_holds_up_nobody_and_still_counts() {
    let mut world = full(&[1, 1], 2, &[None; 2]);
    world.servers[2].latency = 8_000;
    urgent(&mut world);
    world.pass(SETTLING);
    assert_eq!((world.running("urgent"), evicted(&world, 2)), (vec![1], vec![0]));

    let mut world = full(&[1], 1, &[None]);
    world.servers[1].latency = 8_000;
    urgent(&mut world);
    world.pass(PAUSE);
    assert_eq!((world.running("urgent"), world.seen("preemption")), (vec![1], 1));
}

#[test]
fn a_worker_that_passes_its_trial_and_refuses_all_the_same_loses_no_more_jobs() {
    let mut world = full(&[1], 1, &[None]);
    world.servers[1].passes_dry_runs = true;
    take_the_name(&mut world, 1, true);
    urgent(&mut world);
    world.pass(60_000);
    let preemptions = world.seen("preemption");
    world.pass(3_000_000);
    assert_eq!((world.running("j0"), world.seen("preemption")), (vec![1], preemptions));
    assert!((1..=2).contains(&preemptions), "{preemptions}");
}

#[test]
fn a_probe_outranks_nobody_on_a_worker_that_ignores_gates() {
    let mut world = full(&[1], 1, &[None]);
    world.servers[1].drops_gates = true;
    let spec = json!({"spec": {"preemption": {"withinClusterQueue": "LowerPriority"}}});
    world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, spec);
    urgent(&mut world);
    assert_eq!((world.running("urgent"), world.seen("preemption")), (vec![1], 1));
}

/// The first worker ignores gates, and would reclaim for any probe. The manager's quota is in use on the second.
fn with_a_borrower() -> World {
    let mut world = full(&[1, 1], 1, &[]);
    world.hand_in("j0", with(keys::CLUSTER_SELECTOR, &only(2), job(1, None, FOR_EVER)));
    world.servers[1].drops_gates = true;
    let spec = json!({"spec": {"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}}});
    world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, spec);
    let spec = json!({"cohortName": "all", "namespaceSelector": {}, "resourceGroups": objects::quota(0)});
    for request in [
        Request::create(Resource::CLUSTER_QUEUE, Key::global("borrower"), json!({"spec": spec})),
        Request::create(
            Resource::LOCAL_QUEUE,
            objects::key("borrower"),
            json!({"spec": {"clusterQueue": "borrower"}}),
        ),
    ] {
        world.by_hand(1, request).unwrap();
    }
    let mut local = job(1, None, FOR_EVER);
    local.put(&label_path(keys::QUEUE_NAME), "borrower");
    world.send_in(1, "local", local);
    world.pass(SETTLING);
    world
}

#[test]
fn nobody_is_evicted_for_a_job_that_a_queue_without_a_probe_rules_out() {
    for Obstacle { set, message } in &OBSTACLES[3..] {
        let mut world = with_a_borrower();
        set(&mut world, 1, true);
        world.hand_in("urgent", with(keys::CLUSTER_SELECTOR, &only(1), job(1, Some("high"), FOR_EVER)));
        world.pass(600_000);
        assert_eq!((world.running("j0"), world.seen("preemption")), (vec![2], 0), "{message}");
        assert!(world.message("urgent").contains(message), "{}", world.message("urgent"));
    }
}

#[test]
fn a_worker_that_ignores_gates_gets_no_probe_for_which_it_would_reclaim() {
    let mut world = with_a_borrower();
    // While its victim stays, the job has no quota, and so no right to preempt on the worker.
    world.servers[2].is_stuck = true;
    world.hand_in("urgent", with(keys::CLUSTER_SELECTOR, &only(1), job(1, Some("high"), FOR_EVER)));
    assert_eq!((world.running("local"), world.seen("preemption")), (vec![1], 1));
}
