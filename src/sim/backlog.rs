//! Jobs for which no worker has room wait on the manager, in order.

use serde_json::json;

use super::calm::{FOR_EVER, SETTLING, job, only, with};
use super::objects::QUEUE;
use super::world::{MANAGER, World};
use crate::api::{ChoiceReason, Resource, keys};
use crate::config::{Config, Dispatcher};

/// Nobody preempts. Without `is_readable`, the hub cannot read the workers' queues.
fn fleet(cpus: &[i64], is_readable: bool, config: Config) -> World {
    World::calm(1, cpus, config, |world| {
        for server in 0..=cpus.len() {
            world.edit(
                server,
                Resource::CLUSTER_QUEUE,
                QUEUE,
                json!({"spec": {"preemption": {"withinClusterQueue": "Never"}}}),
            );
            world.servers[server]
                .hidden
                .extend((!is_readable && server != MANAGER).then_some(Resource::CLUSTER_QUEUE));
        }
    })
}

fn fill(world: &mut World, jobs: usize) {
    (0..jobs).for_each(|index| world.hand_in(&format!("running-{index}"), job(1, None, FOR_EVER)));
}

fn most_copies(world: &World) -> usize {
    world.servers[1..].iter().map(|worker| worker.all(Resource::WORKLOAD).count()).max().unwrap()
}

#[test]
fn a_backlog_costs_the_workers_little_and_an_urgent_job_takes_the_next_slot() {
    for (is_readable, most) in [(true, 2), (false, 10)] {
        let mut world = fleet(&[1, 1], is_readable, Config::default());
        fill(&mut world, 2);
        (0..150).for_each(|index| world.send_in(MANAGER, &format!("j{index}"), job(1, None, FOR_EVER)));
        world.pass(20_000);
        assert!(most_copies(&world) <= most, "{}", most_copies(&world));
        assert!(!world.workload("j149").status.has_quota() && world.message("j149").contains(r#""w2""#));

        let writes = (world.seen("copy"), world.seen("manager's Workload write"));
        world.pass(900_000);
        assert_eq!((world.seen("copy"), world.seen("manager's Workload write")), writes);

        world.hand_in("urgent", job(1, Some("high"), FOR_EVER));
        world.cancel("running-1");
        assert_eq!((world.running("urgent").len(), world.seen("start"), world.seen("eviction")), (1, 3, 0));
    }
}

#[test]
fn jobs_start_in_the_order_of_their_arrival() {
    for (workers, is_readable) in [(2, true), (2, false), (5, true)] {
        let mut world = fleet(&vec![1; workers], is_readable, Config::default());
        let names = Vec::from_iter((0..workers + 12).map(|index| format!("j{index}")));
        names.iter().for_each(|name| world.hand_in(name, job(1, None, FOR_EVER)));
        for (ended, next) in names.iter().zip(&names[workers..]) {
            world.cancel(ended);
            assert_eq!(world.running(next).len(), 1, "{next} of {workers} workers, {is_readable}");
        }
    }
}

#[test]
fn a_small_job_passes_any_number_of_large_ones_except_under_strict_fifo() {
    for (is_readable, strategy, runs) in
        [(true, "BestEffortFIFO", 1), (false, "BestEffortFIFO", 1), (true, "StrictFIFO", 0)]
    {
        let mut world = fleet(&[40], is_readable, Config::default());
        world.edit(MANAGER, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"queueingStrategy": strategy}}));
        world.hand_in("running", job(39, None, FOR_EVER));
        (0..60).for_each(|index| {
            world.send_in(MANAGER, &format!("large-{index}"), job(2 + index / 2, None, FOR_EVER))
        });
        world.pass(120_000);
        world.hand_in("small", job(1, None, FOR_EVER));
        assert_eq!(world.running("small").len(), runs, "{is_readable}, {strategy}");
        assert!(most_copies(&world) <= 18, "{}", most_copies(&world));
    }
}

#[test]
fn a_job_takes_the_narrowest_gap_only_while_others_wait_for_room() {
    for (waiting_cpus, worker) in [(3, 2), (4, 1)] {
        let mut world = fleet(&[3, 3], true, Config::default());
        for (worker, cpus) in [(1, 1), (2, 2)] {
            let running = with(keys::CLUSTER_SELECTOR, &only(worker), job(cpus, None, FOR_EVER));
            world.hand_in(&format!("running-{worker}"), running);
        }
        world.hand_in("waiting", job(waiting_cpus, None, FOR_EVER));
        world.hand_in("small", job(1, None, FOR_EVER));
        assert_eq!(world.running("small"), [worker], "beside a job of {waiting_cpus}");
    }
}

/// Each worker of two CPUs has one free, and a job of two has waited for long.
fn with_a_starving_job() -> World {
    let mut world = fleet(&[2, 2], true, Config::default());
    fill(&mut world, 4);
    world.hand_in("large", job(2, None, FOR_EVER));
    world.pass(360_000);
    world.cancel("running-0");
    assert!(!world.workload("large").status.has_quota());
    world.cancel("running-2");
    world
}

#[test]
fn room_is_kept_for_a_large_job_that_one_cluster_would_have_started() {
    for is_restarted in [false, true] {
        let mut world = with_a_starving_job();
        ["small-0", "small-1", "small-2"]
            .into_iter()
            .for_each(|name| world.hand_in(name, job(1, None, FOR_EVER)));
        if is_restarted {
            world.kill_hub(MANAGER);
        }
        world.pass(120_000);
        assert_eq!([world.running("small-0"), world.running("small-1")], [vec![2], vec![]]);
        world.cancel("running-1");
        assert_eq!((world.running("large"), world.choice("large").0), (vec![1], ChoiceReason::KeptRoom));
    }
}

#[test]
fn kept_room_yields_to_a_higher_priority_and_is_given_up_with_its_worker() {
    let mut world = with_a_starving_job();
    world.hand_in("urgent", with(keys::CLUSTER_SELECTOR, &only(1), job(1, Some("high"), FOR_EVER)));
    assert_eq!(world.running("urgent"), [1]);
    world.edit(
        MANAGER,
        Resource::WORKER,
        "w1",
        json!({"metadata": {"annotations": {keys::CORDON: "upgrade"}}}),
    );
    world.pass(SETTLING);
    assert_eq!((world.choice("large").0, world.seen("eviction")), (ChoiceReason::OnlyWorker, 0));
    world.cancel("running-3");
    assert_eq!(world.running("large"), [2]);
}

#[test]
fn a_worker_that_declines_against_the_estimate_costs_no_quota_and_few_writes() {
    let mut world = fleet(&[40], true, Config::default());
    let selector = |selector| json!({"spec": {"namespaceSelector": selector}});
    world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, selector(json!(null)));
    (0..30).for_each(|index| world.send_in(MANAGER, &format!("j{index}"), job(1, None, FOR_EVER)));
    world.pass(600_000);
    let writes = world.seen("manager's Workload write");
    world.pass(900_000);
    assert_eq!(world.seen("manager's Workload write"), writes);
    assert!(
        most_copies(&world) <= 16
            && (0..30).all(|index| !world.workload(&format!("j{index}")).status.has_quota())
    );
    world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, selector(json!({})));
    world.pass(SETTLING);
    assert_eq!(world.seen("start"), 30);
}

#[test]
fn an_offer_follows_an_edit_of_the_waiting_job() {
    let mut world = fleet(&[3], true, Config::default());
    world.hand_in("running", job(3, None, FOR_EVER));
    world.hand_in("next", job(1, None, FOR_EVER));
    let template = job(2, None, FOR_EVER)["spec"]["template"].clone();
    world
        .patch(
            MANAGER,
            super::objects::JOB,
            super::objects::key("next"),
            json!({"spec": {"template": template}}),
        )
        .unwrap();
    world.pass(SETTLING);
    world.cancel("running");
    let copy = world.servers[1].all(Resource::WORKLOAD).next().unwrap().typed::<crate::api::Workload>();
    assert_eq!(
        (world.running("next"), copy.assignment("main").unwrap().resource_usage["cpu"].units()),
        (vec![1], 2)
    );
}

#[test]
fn a_job_spills_to_the_next_tier_only_when_the_better_one_has_no_room() {
    let mut all_at_once = Config::default();
    all_at_once.multi_kueue.dispatcher = Dispatcher::AllAtOnce;
    for (config, is_readable) in [(Config::default(), true), (Config::default(), false), (all_at_once, true)]
    {
        let mut world = fleet(&[1, 1, 2, 1], is_readable, config);
        let preference = format!("{}; {}", only(3), only(2));
        world.edit(
            MANAGER,
            Resource::CLUSTER_QUEUE,
            QUEUE,
            json!({"metadata": {"annotations": {keys::CLUSTER_PREFERENCE: preference}}}),
        );
        world.hand_in("own", with(keys::CLUSTER_PREFERENCE, &only(4), job(1, None, FOR_EVER)));
        fill(&mut world, 4);
        let places = ["own", "running-0", "running-1", "running-2", "running-3"]
            .map(|name| (world.running(name), world.choice(name).1));
        let expected = [(4, Some(1)), (3, Some(1)), (3, Some(1)), (2, Some(2)), (1, None)];
        assert_eq!(places, expected.map(|(server, tier)| (vec![server], tier)), "{is_readable}");
    }
}

#[test]
fn a_preference_is_refused_by_name_under_an_external_dispatcher() {
    let mut config = Config::default();
    config.multi_kueue.dispatcher = Dispatcher::External;
    let mut world = fleet(&[1], true, config);
    world.hand_in("train", with(keys::CLUSTER_PREFERENCE, &only(1), job(1, None, FOR_EVER)));
    let message = world.message("train");
    assert!(
        message.ends_with("mkhub.dev/cluster-preference an external dispatcher cannot follow"),
        "{message}"
    );
}

#[test]
fn quota_is_given_back_in_one_write() {
    let mut world = fleet(&[1], true, Config::default());
    fill(&mut world, 1);
    world.hand_in("first", job(1, None, FOR_EVER));
    assert!(world.workload("first").status.has_quota());
    world.send_in(MANAGER, "second", job(1, None, FOR_EVER));
    let is_given_back = (0..SETTLING).any(|_| {
        world.pass(1);
        !world.workload("first").status.has_quota()
    });
    let version = world.workload("first").metadata.resource_version.clone();
    world.pass(SETTLING);
    assert_eq!((is_given_back, &world.workload("first").metadata.resource_version), (true, &version));
}

#[test]
fn a_job_that_waits_alone_for_its_only_worker_holds_quota_until_another_needs_it() {
    let mut world = fleet(&[3, 0], true, Config::default());
    world.set_cpus(MANAGER, 4);
    world.hand_in("running", job(2, None, FOR_EVER));
    world.hand_in("large", job(2, None, FOR_EVER));
    world.pass(600_000);
    assert_eq!(
        (world.workload("large").status.has_quota(), world.choice("large").0),
        (true, ChoiceReason::OnlyWorker)
    );
    world.hand_in("small", job(1, None, FOR_EVER));
    assert_eq!((world.running("small"), world.seen("eviction")), (vec![1], 0));
    world.cancel("running");
    assert_eq!((world.running("large"), world.seen("copy") <= 4), (vec![1], true));
}
