//! Selectors, cordon and drain, and the workers' quota on the manager.

use serde_json::{Value, json};

use super::calm::{FOR_EVER, job, name};
use super::objects::{self, JOB, QUEUE};
use super::placement::fleet;
use super::world::{MANAGER, World};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{ClusterQueue, Key, MultiKueueCluster, Request, Resource, keys};
use crate::config::Config;

const SOON: u64 = 4_000;

fn annotated(key: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn marked_job(key: &str, value: &str) -> Value {
    let mut job = job(1, None, FOR_EVER);
    job.put(&annotation_path(key), value);
    job
}

fn regions(regions: &[&str]) -> World {
    let mut world = fleet(&vec![4; regions.len()]);
    for (region, server) in regions.iter().zip(1..) {
        world.edit(
            MANAGER,
            Resource::WORKER,
            &name(server),
            json!({"metadata": {"labels": {"region": region}}}),
        );
    }
    world
}

fn manager_queue(world: &World) -> &ClusterQueue {
    world.servers[MANAGER].get(Resource::CLUSTER_QUEUE, &Key::global(QUEUE)).unwrap().typed()
}

#[test]
fn a_job_can_only_narrow_its_queues_selector_and_edits_take_effect() {
    let mut world = regions(&["us", "eu", "asia"]);
    world.edit(
        MANAGER,
        Resource::CLUSTER_QUEUE,
        QUEUE,
        annotated(keys::CLUSTER_SELECTOR, Some("region!=us")),
    );
    world.pass(SOON);
    world.send_in(MANAGER, "narrow", marked_job(keys::CLUSTER_SELECTOR, "region in (us, asia)"));
    world.send_in(MANAGER, "outside", marked_job(keys::CLUSTER_SELECTOR, "region=us"));
    world.send_in(MANAGER, "broken", marked_job(keys::CLUSTER_SELECTOR, "region in"));
    world.pass(SOON);
    assert_eq!((world.running("narrow"), world.seen("copy")), (vec![3], 1));
    let message = world.message("outside");
    assert!(message.contains(r#""w1" does not match the cluster-selector of ClusterQueue queue; "w2" does not match the cluster-selector of the job"#), "{message}");
    assert!(world.message("broken").contains("malformed annotation mkhub.dev/cluster-selector"));

    world.edit(MANAGER, Resource::CLUSTER_QUEUE, QUEUE, annotated(keys::CLUSTER_SELECTOR, None));
    world
        .patch(MANAGER, JOB, objects::key("broken"), annotated(keys::CLUSTER_SELECTOR, Some("region=eu")))
        .unwrap();
    world.pass(SOON);
    assert_eq!([world.running("outside"), world.running("broken")], [[1], [2]]);
}

#[test]
fn a_job_runs_where_its_flavor_is_and_is_charged_to_one_that_it_can_reach() {
    let mut world = regions(&["eu", "us"]);
    let mut groups = objects::quota(1);
    let mut second = groups[0]["flavors"][0].clone();
    second["name"] = "other".into();
    groups[0]["flavors"].as_array_mut().unwrap().push(second);
    let other = annotated(keys::CLUSTER_SELECTOR, Some("region=eu"));
    world.by_hand(MANAGER, Request::create(Resource::FLAVOR, Key::global("other"), other)).unwrap();
    world.edit(MANAGER, Resource::FLAVOR, "plain", annotated(keys::CLUSTER_SELECTOR, Some("region=us")));
    world.edit(MANAGER, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"resourceGroups": groups}}));
    world.pass(SOON);
    for (name, selector, server) in [("european", "region=eu", 1), ("any", "", 2)] {
        world.send_in(MANAGER, name, marked_job(keys::CLUSTER_SELECTOR, selector));
        world.pass(SOON);
        assert_eq!(world.running(name), [server]);
    }
}

#[test]
fn cordon_keeps_jobs_and_drain_moves_them() {
    let mut world = fleet(&[2, 0]);
    world.send_in(MANAGER, "old", job(1, None, FOR_EVER));
    world.pass(SOON);
    world.edit(MANAGER, Resource::WORKER, "w1", annotated(keys::CORDON, Some("upgrade")));
    world.pass(SOON);
    world.send_in(MANAGER, "new", job(1, None, FOR_EVER));
    world.pass(SOON);
    assert_eq!((world.running("old"), world.running("new")), (vec![1], vec![]));
    assert!(world.message("new").contains(r#""w1" is cordoned: upgrade; "w2" has no room"#));

    world.set_cpus(2, 2);
    world.edit(MANAGER, Resource::WORKER, "w1", annotated(keys::DRAIN, Some("upgrade")));
    world.pass(SOON);
    assert_eq!([world.running("old"), world.running("new")], [[2], [2]]);
    assert_eq!(world.servers[1].all(Resource::WORKLOAD).count(), 0);
}

#[test]
fn a_job_that_fits_no_worker_says_so_and_holds_up_nobody() {
    let mut world = fleet(&[1, 2]);
    world.set_cpus(MANAGER, 3);
    world.send_in(MANAGER, "huge", job(3, None, FOR_EVER));
    world.pass(SOON);
    assert_eq!(world.message("huge").matches("has no room, even when idle: ").count(), 2);
    world.send_in(MANAGER, "small", job(1, None, FOR_EVER));
    world.pass(SOON);
    assert_eq!(world.running("small"), [1]);
}

#[test]
fn jobs_keep_their_order_and_hold_nothing_while_the_workers_queues_are_stopped() {
    for (resource, key) in
        [(Resource::CLUSTER_QUEUE, Key::global(QUEUE)), (Resource::LOCAL_QUEUE, objects::key(QUEUE))]
    {
        let mut world = fleet(&[1]);
        world.patch(1, resource, key.clone(), json!({"spec": {"stopPolicy": "Hold"}})).unwrap();
        for name in ["first", "second"] {
            world.pass(SOON);
            world.send_in(MANAGER, name, job(1, None, FOR_EVER));
        }
        world.pass(60_000);
        assert_eq!((world.seen("copy"), manager_queue(&world).status.reserving_workloads), (0, 0));
        assert!(world.message("second").ends_with("queue is inactive"), "{}", world.message("second"));
        world.patch(1, resource, key, json!({"spec": {"stopPolicy": "None"}})).unwrap();
        world.pass(SOON);
        assert_eq!((world.running("first"), world.seen("eviction")), (vec![1], 0));
    }
}

#[test]
fn automated_quota_follows_the_workers_but_not_a_short_outage_or_a_restart() {
    let mut config = Config::default();
    config.multi_kueue.fails_over = true;
    let mut world = World::calm(1, &[2, 3], config, |_| {});
    let cpus = |world: &World| {
        manager_queue(world).spec.resource_groups[0].flavors[0].resources[0].nominal_quota.units()
    };
    world.edit(MANAGER, Resource::WORKER_LIST, "all", json!({"spec": {"quotaManagement": "Automated"}}));
    world.pass(SOON);
    assert_eq!(cpus(&world), 5);
    assert!(manager_queue(&world).status.conditions.is_true(keys::QUOTA_AUTOMATION));
    world.set_cpus(1, 4);
    world.pass(SOON);
    assert_eq!(cpus(&world), 7);

    let generation = manager_queue(&world).metadata.generation;
    world.cut(MANAGER, 2, 0, 1_000_000);
    world.kill_hub(MANAGER);
    world.pass(800_000);
    assert_eq!(manager_queue(&world).metadata.generation, generation);
    world.pass(190_000);
    assert_eq!(cpus(&world), 4);
    world.pass(30_000);
    assert_eq!(cpus(&world), 7);

    let mut groups = objects::quota(4);
    groups[0]["coveredResources"][0] = "memory".into();
    groups[0]["flavors"][0]["resources"][0]["name"] = "memory".into();
    world.edit(1, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"resourceGroups": groups}}));
    world.pass(SOON);
    let condition = manager_queue(&world).status.conditions.get(keys::QUOTA_AUTOMATION).unwrap();
    assert_eq!(
        (cpus(&world), &*condition.message),
        (7, "coveredResources lacks what the workers have: memory")
    );

    world.edit(MANAGER, Resource::WORKER_LIST, "all", json!({"spec": {"quotaManagement": "Manual"}}));
    world.pass(SOON);
    assert_eq!(manager_queue(&world).status.conditions.get(keys::QUOTA_AUTOMATION), None);
}

#[test]
fn a_workers_quota_is_shown_soon_and_at_most_once_a_second() {
    let mut world = fleet(&[40]);
    let shown = |world: &World| {
        let cluster = world.servers[MANAGER].get(Resource::WORKER, &Key::global("w1")).unwrap();
        let condition = cluster.typed::<MultiKueueCluster>().status.conditions.get(keys::WORKER_QUOTA);
        condition.map(|condition| condition.message.clone())
    };
    let before = world.seen("worker write");
    for index in 0..30 {
        world.send_in(MANAGER, &format!("j{index}"), job(1, None, FOR_EVER));
        world.pass(100);
    }
    world.pass(3_000);
    assert_eq!(shown(&world).as_deref(), Some("cpu=30/40"));
    world.pass(600_000);
    assert_eq!((shown(&world).as_deref(), world.seen("worker write") - before), (Some("cpu=30/40"), 3));
    world.cut(MANAGER, 1, 0, FOR_EVER);
    world.pass(SOON);
    assert_eq!(shown(&world), None);
}
