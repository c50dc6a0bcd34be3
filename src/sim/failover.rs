//! Which jobs leave a worker that cannot be reached.

use serde_json::{Value, json};

use super::calm::{FOR_EVER, job};
use super::objects::{JOB, QUEUE};
use super::placement::fleet;
use super::world::{MANAGER, World};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Resource, Workload, keys};
use crate::config::Config;

const SOON: u64 = 4_000;
/// On either side of the default `workerLostTimeout`.
const ALMOST_LOST: u64 = 890_000;
const LOST: u64 = 1_000_000;

fn choosing(choice: Option<&str>) -> Value {
    let mut job = job(1, None, FOR_EVER);
    job.put(&annotation_path(keys::FAILOVER), choice);
    job
}

#[test]
fn the_jobs_choice_beats_the_queues_and_that_the_configurations() {
    let jobs = [("always", Some("always")), ("never", Some("never")), ("plain", None)];
    for (on_queue, is_configured, does_plain_move) in [
        (None, false, false),
        (None, true, true),
        (Some("always"), false, true),
        (Some("never"), true, false),
    ] {
        let mut config = Config::default();
        config.multi_kueue.fails_over = is_configured;
        let mut world = World::calm(1, &[3, 3], config, |world| {
            let choice = json!({"metadata": {"annotations": {keys::FAILOVER: on_queue}}});
            world.edit(MANAGER, Resource::CLUSTER_QUEUE, QUEUE, choice);
        });
        jobs.into_iter().for_each(|(name, choice)| world.send_in(MANAGER, name, choosing(choice)));
        world.pass(SOON);
        world.cut(MANAGER, 1, 0, FOR_EVER);
        let has_moved = |world: &World| jobs.map(|(name, _)| world.running(name) == [1, 2]);
        world.pass(ALMOST_LOST);
        assert_eq!(has_moved(&world), [false; 3]);
        world.pass(LOST - ALMOST_LOST);
        assert_eq!(has_moved(&world), [true, false, does_plain_move], "{on_queue:?}, {is_configured}");

        world.annotate_worker("w1", keys::OUT_OF_SERVICE, Some("flooded")).unwrap();
        world.pass(SOON);
        assert_eq!(has_moved(&world), [true; 3]);
    }
}

#[test]
fn a_waiting_job_starts_nowhere_else_even_once_evicted() {
    let mut world = fleet(&[2, 2]);
    world.send_in(MANAGER, "once", choosing(None));
    world.pass(SOON);
    world.cut(MANAGER, 1, 0, 3 * LOST);
    world.pass(LOST);
    assert!(world.message("once").contains("mkhub drain w1 --out-of-service"), "{}", world.message("once"));

    let key = world.workload("once").metadata.key();
    for is_active in [false, true] {
        let patch = json!({"spec": {"active": is_active}});
        world.patch(MANAGER, Resource::WORKLOAD, key.clone(), patch).unwrap();
        world.pass(LOST / 2);
        assert_eq!((world.running("once"), world.workload("once").status.has_quota()), (vec![1], false));
    }
    world.pass(LOST + 100_000);
    assert_eq!((world.running("once").len(), world.seen("start")), (1, 2));
}

#[test]
fn a_job_moves_by_default_if_the_hub_knows_that_its_copy_was_never_created() {
    for (choice, is_restarted, expected) in
        [(None, false, vec![2]), (None, true, vec![]), (Some("never"), false, vec![])]
    {
        let mut world = fleet(&[1, 1]);
        // The worker goes while the write that makes it the winner is under way.
        world.servers[MANAGER].latency = 2_000;
        world.send_in(MANAGER, "train", choosing(choice));
        while !world.servers[1]
            .all(Resource::WORKLOAD)
            .any(|copy| copy.typed::<Workload>().status.is_admitted())
        {
            assert!(world.elapsed() < LOST, "it is never admitted");
            world.pass(100);
        }
        world.pass(100);
        world.cut(MANAGER, 1, 0, FOR_EVER);
        world.pass(10_000);
        assert_eq!(world.workload("train").status.cluster_name.as_deref(), Some("w1"));
        assert_eq!(world.servers[1].all(JOB).count(), 0);
        if is_restarted {
            world.kill_hub(MANAGER);
        }
        world.pass(LOST);
        assert_eq!(world.running("train"), expected, "{choice:?}, {is_restarted}");
    }
}

#[test]
fn a_restart_withdraws_no_offer_from_the_worker_that_answers_last() {
    let mut world = fleet(&[1, 0]);
    world.set_cpus(MANAGER, 2);
    for name in ["running", "offered", "queued"] {
        world.send_in(MANAGER, name, choosing(None));
        world.pass(10 * SOON);
    }
    for _ in 0..10 {
        world.kill_hub(MANAGER);
        world.pass(10 * SOON);
    }
    assert_eq!(world.workload("offered").status.nominated_cluster_names, ["w1"]);
    assert_eq!((world.seen("eviction"), world.seen("copy")), (0, 2));
}
