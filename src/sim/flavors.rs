//! The manager charges a flavor that the job's worker has, and uses.

use serde_json::{Value, json};

use super::calm::{FOR_EVER, SETTLING, job};
use super::objects::QUEUE;
use super::world::{MANAGER, World};
use crate::api::{Key, Request, Resource, Workload, keys};
use crate::config::{Config, Dispatcher};

type Quota<'a> = &'a [(&'a str, i64)];

/// The manager's quota comes first.
fn fleet(config: Config, quotas: &[Quota], prepare: impl FnOnce(&mut World)) -> World {
    World::calm(1, &vec![100; quotas.len() - 1], config, |world| {
        for (server, quota) in quotas.iter().enumerate() {
            for (name, _) in *quota {
                world
                    .by_hand(server, Request::create(Resource::FLAVOR, Key::global(name), json!({})))
                    .unwrap();
            }
            let flavor = |(name, cpus): &(&str, i64)| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpus}]});
            let group =
                json!({"coveredResources": ["cpu"], "flavors": Value::from_iter(quota.iter().map(flavor))});
            world.edit(server, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"resourceGroups": [group]}}));
        }
        prepare(world);
    })
}

/// Submits a job. Returns the server that runs it, with the manager's flavor and that server's.
fn run(world: &mut World, name: &str) -> (usize, [String; 2]) {
    world.hand_in(name, job(1, None, FOR_EVER));
    place_of(world, name)
}

fn place_of(world: &World, name: &str) -> (usize, [String; 2]) {
    let [server] = world.running(name)[..] else { panic!("{name} waits: {}", world.message(name)) };
    let flavor = |server: usize| {
        let stored =
            world.servers[server].get(Resource::WORKLOAD, &world.workload(name).metadata.key()).unwrap();
        stored.typed::<Workload>().assignment("main").unwrap().flavors["cpu"].clone()
    };
    (server, [MANAGER, server].map(flavor))
}

fn both(server: usize, flavor: &str) -> (usize, [String; 2]) {
    (server, [flavor; 2].map(String::from))
}

fn dispatchers() -> [Config; 2] {
    let mut all_at_once = Config::default();
    all_at_once.multi_kueue.dispatcher = Dispatcher::AllAtOnce;
    [Config::default(), all_at_once]
}

#[test]
fn the_manager_charges_the_flavor_that_the_worker_uses() {
    for config in dispatchers() {
        let mut world = fleet(config, &[&[("h100", 1), ("a100", 1)], &[("a100", 1)], &[("h100", 1)]], |_| {});
        assert_eq!(["one", "two"].map(|name| run(&mut world, name)), [both(2, "h100"), both(1, "a100")]);
    }
}

#[test]
fn a_worker_keeps_to_the_flavor_for_which_the_manager_has_quota() {
    for config in dispatchers() {
        let mut world = fleet(config, &[&[("h100", 1), ("a100", 1)], &[("h100", 4), ("a100", 4)]], |_| {});
        assert_eq!(["one", "two"].map(|name| run(&mut world, name)), [both(1, "h100"), both(1, "a100")]);
        assert_eq!(world.seen("copy"), 2);
    }
}

#[test]
fn a_worker_whose_queues_cannot_be_read_is_charged_as_it_admits() {
    for config in dispatchers() {
        let hide =
            |world: &mut World| world.servers[1].hidden.extend([Resource::CLUSTER_QUEUE, Resource::FLAVOR]);
        let mut world = fleet(config, &[&[("h100", 1), ("a100", 1)], &[("a100", 1)]], hide);
        assert_eq!((run(&mut world, "one"), world.seen("eviction")), (both(1, "a100"), 0));
    }
}

#[test]
fn a_job_waits_without_quota_while_only_other_flavors_than_the_managers_are_free() {
    let mut world = fleet(Config::default(), &[&[("h100", 1), ("a100", 4)], &[("h100", 4)]], |_| {});
    run(&mut world, "one");
    world.hand_in("two", job(1, None, FOR_EVER));
    assert!(world.message("two").ends_with("has room only in flavors for which the manager lacks quota"));
    assert_eq!((world.workload("two").status.has_quota(), world.seen("copy")), (false, 1));
    world.cancel("one");
    assert_eq!(place_of(&world, "two"), both(1, "h100"));
}

#[test]
fn a_job_takes_another_flavor_when_its_worker_is_full_drained_or_given_up() {
    let quotas: &[Quota] = &[&[("h100", 4), ("a100", 4)], &[("h100", 1)], &[("a100", 4)]];
    for annotation in [keys::DRAIN, keys::OUT_OF_SERVICE] {
        let mut world = fleet(Config::default(), quotas, |_| {});
        assert_eq!(["one", "two"].map(|name| run(&mut world, name)), [both(1, "h100"), both(2, "a100")]);
        world.cancel("one");
        assert_eq!(run(&mut world, "three"), both(1, "h100"));
        world.edit(
            MANAGER,
            Resource::WORKER,
            "w1",
            json!({"metadata": {"annotations": {annotation: "repair"}}}),
        );
        world.pass(2 * SETTLING);
        assert_eq!([place_of(&world, "three"), run(&mut world, "four")], [both(2, "a100"), both(2, "a100")]);
    }
}

#[test]
fn flavors_of_different_names_are_matched_by_their_node_labels() {
    let label = |world: &mut World| {
        for (server, flavor, gpu) in
            [(MANAGER, "new", "h100"), (MANAGER, "old", "a100"), (1, "pool-1", "t4"), (2, "pool-2", "a100")]
        {
            world.edit(server, Resource::FLAVOR, flavor, json!({"spec": {"nodeLabels": {"gpu": gpu}}}));
        }
    };
    let mut world =
        fleet(Config::default(), &[&[("new", 4), ("old", 4)], &[("pool-1", 4)], &[("pool-2", 1)]], label);
    assert_eq!(run(&mut world, "one"), (2, ["old", "pool-2"].map(String::from)));
    world.hand_in("two", job(1, None, FOR_EVER));
    let message = world.message("two");
    assert!(
        message.contains(r#""w1" would use its flavor pool-1, for which no flavor of the manager stands"#),
        "{message}"
    );
}
