//! Which worker best-fit chooses, what that costs, and who may preempt.

use serde_json::json;

use super::calm::{FOR_EVER, job};
use super::objects::{self, QUEUE};
use super::world::{MANAGER, World};
use crate::api::{Key, Operation, Request, Resource};
use crate::config::{Config, Dispatcher, TieBreak};

const SOON: u64 = 2_000;

pub fn fleet(cpus: &[i64]) -> World {
    World::calm(1, cpus, Config::default(), |_| {})
}

fn fill_with_local_jobs(world: &mut World, class: Option<&str>) {
    (1..world.servers.len()).for_each(|server| world.send_in(server, "local", job(1, class, FOR_EVER)));
    world.pass(SOON);
}

#[test]
fn a_job_that_fits_costs_one_copy_and_the_same_writes_in_any_fleet() {
    let cost = |workers: usize, dispatcher| {
        let mut config = Config::default();
        config.multi_kueue.dispatcher = dispatcher;
        let mut world = World::calm(1, &vec![4; workers], config, |_| {});
        world.send_in(MANAGER, "train", job(1, None, 20_000));
        world.pass(60_000);
        assert_eq!(world.seen("result"), 1);
        (world.seen("copy"), world.seen("manager's Workload write"))
    };
    let least = cost(1, Dispatcher::AllAtOnce);
    assert_eq!([1, 3, 8, 20].map(|workers| cost(workers, Dispatcher::BestFit)), [least; 4]);
}

#[test]
fn a_burst_fills_the_workers_exactly_with_one_copy_each() {
    let mut world = fleet(&[30, 10, 20]);
    fill_with_local_jobs(&mut world, None);
    for index in 0..57 {
        world.send_in(MANAGER, &format!("j{index}"), job(1, None, FOR_EVER));
        world.pass(40);
    }
    world.pass(30_000);
    assert_eq!((world.seen("start"), world.seen("copy")), (57, 57));
}

#[test]
fn a_slow_manager_is_no_reason_to_widen() {
    let mut world = fleet(&[20, 20]);
    world.servers[MANAGER].latency = 6_000;
    (0..10).for_each(|index| world.send_in(MANAGER, &format!("j{index}"), job(1, None, FOR_EVER)));
    world.pass(60_000);
    assert_eq!((world.seen("start"), world.seen("copy")), (10, 10));
}

#[test]
fn ties_go_by_order_or_to_the_emptiest() {
    for (tie_break, expected) in [(TieBreak::Order, [1, 1, 1]), (TieBreak::Emptiest, [2, 1, 2])] {
        let mut config = Config::default();
        config.multi_kueue.best_fit.tie_break = tie_break;
        let mut world = World::calm(1, &[4, 6], config, |_| {});
        let place = |name| {
            world.send_in(MANAGER, name, job(1, None, FOR_EVER));
            world.pass(SOON);
            world.running(name)[0]
        };
        assert_eq!(["a", "b", "c"].map(place), expected);
    }
}

#[test]
fn free_quota_comes_before_borrowing_and_that_before_preemption() {
    for is_cohort_readable in [true, false] {
        let mut world = World::calm(1, &[1, 0, 1], Config::default(), |world| {
            let cohort = json!({"spec": {"resourceGroups": super::objects::quota(1)}});
            world.by_hand(2, Request::create(Resource::COHORT, Key::global("all"), cohort)).unwrap();
            world.edit(2, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"cohortName": "all"}}));
            world.referee.quota[2] = 1;
            world.servers[2].hidden.extend((!is_cohort_readable).then_some(Resource::COHORT));
        });
        let place = |(name, class)| {
            world.send_in(MANAGER, name, job(1, class, FOR_EVER));
            world.pass(5_000);
            world.running(name)
        };
        let high = Some("high");
        let places = [("low", None), ("free", high), ("next", high), ("last", high)].map(place);
        // By nominal quota alone the second worker has nothing. It is found once all are asked.
        assert_eq!(places[..3], [[1], [3], [if is_cohort_readable { 2 } else { 1 }]]);
        assert_eq!(world.seen("preemption"), 1);
    }
}

#[test]
fn a_flavor_that_the_job_cannot_use_is_no_room() {
    let mut world = fleet(&[4, 4]);
    let taints = json!({"spec": {"nodeTaints": [{"key": "spot", "effect": "NoSchedule"}]}});
    world.edit(1, Resource::FLAVOR, "plain", taints);
    world.pass(SOON);
    world.send_in(MANAGER, "train", job(1, None, FOR_EVER));
    world.pass(SOON);
    assert_eq!((world.running("train"), world.seen("copy")), (vec![2], 1));
}

#[test]
fn without_the_queues_every_worker_is_asked() {
    let hide =
        |world: &mut World| (1..=3).for_each(|it| world.servers[it].hidden.push(Resource::CLUSTER_QUEUE));
    let mut world = World::calm(1, &[0, 0, 1], Config::default(), hide);
    world.send_in(MANAGER, "train", job(1, None, FOR_EVER));
    world.pass(SOON);
    assert_eq!((world.running("train"), world.seen("copy")), (vec![3], 3));
}

#[test]
fn a_refusal_widens_at_once() {
    let mut world = fleet(&[4, 4]);
    world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"namespaceSelector": null}}));
    world.send_in(MANAGER, "train", job(1, None, FOR_EVER));
    world.pass(SOON);
    assert_eq!((world.running("train"), world.seen("copy")), (vec![2], 2));
}

#[test]
fn a_silent_worker_has_five_seconds_and_is_then_chosen_last() {
    for is_server_silent in [false, true] {
        let mut world = fleet(&[4, 4]);
        match is_server_silent {
            true => world.servers[1].latency = 20_000,
            false => world.cut(1, 1, 0, FOR_EVER),
        }
        world.send_in(MANAGER, "first", job(1, None, FOR_EVER));
        world.pass(4_900);
        assert_eq!(world.running("first"), [0; 0]);
        world.pass(1_100);
        world.send_in(MANAGER, "second", job(1, None, FOR_EVER));
        world.pass(SOON);
        assert_eq!([world.running("first"), world.running("second")], [[2], [2]]);
    }
}

#[test]
fn a_job_waits_in_a_moving_queue_until_it_stops_or_a_minute_is_up() {
    for (admitted, left_waiting) in [(10, 4_000), (32, 0)] {
        let mut world = fleet(&[40, 40]);
        world.cut(1, 1, 0, FOR_EVER);
        (0..40).for_each(|index| world.send_in(MANAGER, &format!("j{index}"), job(1, None, FOR_EVER)));
        for index in 0..admitted {
            world.pass(2_000);
            admit_by_hand(&mut world, 1, &format!("j{index}"));
        }
        world.pass(left_waiting);
        assert_eq!(world.seen("copy"), 40);
        world.pass(3_000);
        assert_eq!((world.seen("copy"), world.running("j39")), (80 - admitted, vec![2]));
    }
}

fn admit_by_hand(world: &mut World, server: usize, job: &str) {
    let patch = Operation::PatchStatus(json!({"status": objects::admitted(QUEUE, world.now())}));
    let key = world.workload(job).metadata.key();
    world.by_hand(server, Request::new(Resource::WORKLOAD, key, patch)).unwrap();
}

#[test]
fn a_job_leaves_a_worker_that_admits_it_but_does_not_queue_its_kind() {
    let mut world = World::calm(1, &[1; 2], Config::default(), |world| {
        let usual = std::mem::take(&mut world.referee.config.frameworks);
        world.start_hub(1);
        world.referee.config.frameworks = usual;
    });
    world.send_in(MANAGER, "train", job(1, None, FOR_EVER));
    world.pass(115_000);
    let winner = world.workload("train").status.cluster_name.as_deref();
    assert_eq!((winner, world.running("train")), (Some("w1"), vec![]));
    world.pass(10_000);
    assert_eq!(world.running("train"), [2]);
    assert_eq!(world.servers[1].all(objects::JOB).count(), 0);
}

#[test]
fn a_job_preempts_on_one_worker_whether_or_not_they_heed_gates() {
    let mut orchestrated = Config::default();
    (orchestrated.multi_kueue.dispatcher, orchestrated.gates.orchestrated_preemption) =
        (Dispatcher::AllAtOnce, true);
    for (seed, config) in (0..12).zip([Config::default(), orchestrated].into_iter().cycle()) {
        let ignoring = (seed / 2 % 3) as usize * 2;
        let mut world = World::calm(seed, &[1; 4], config, |world| {
            world.servers[1..=ignoring.max(1)]
                .iter_mut()
                .for_each(|server| server.drops_gates = ignoring > 0);
            // The first worker has nobody to preempt, which the hub cannot know.
            world.send_in(1, "local", job(1, Some("high"), FOR_EVER));
        });
        fill_with_local_jobs(&mut world, None);
        if seed >= 6 {
            // It waits everywhere, which shows the hub who heeds gates.
            world.send_in(MANAGER, "lowly", job(1, None, FOR_EVER));
            world.pass(SOON);
        }
        world.send_in(MANAGER, "urgent", job(1, Some("high"), FOR_EVER));
        world.pass(10_000);
        assert_eq!((world.running("urgent").len(), world.seen("preemption")), (1, 1), "seed {seed}");
    }
}

#[test]
fn the_turn_passes_on_when_victims_take_five_minutes_to_leave() {
    for drops_gates in [false, true] {
        let mut world = World::calm(1, &[1; 3], Config::default(), |world| {
            world.servers.iter_mut().for_each(|server| server.drops_gates = drops_gates);
        });
        fill_with_local_jobs(&mut world, None);
        // Without Kubernetes' controllers there, the victim's pods never end.
        world.servers[1].is_stuck = true;
        world.send_in(MANAGER, "urgent", job(1, Some("high"), FOR_EVER));
        world.pass(100_000);
        let waits = "would preempt, and waits while another worker does";
        let expected = format!(r#": "w1" is preempting other workloads for it; "w2" {waits}; "w3" {waits}"#);
        assert!(world.message("urgent").ends_with(&expected), "{}", world.message("urgent"));
        world.kill_hub(MANAGER);
        world.pass(250_000);
        assert_eq!(world.seen("preemption"), 1);
        world.pass(100_000);
        assert_eq!((world.running("urgent"), world.seen("preemption")), (vec![2], 2));
    }
}
