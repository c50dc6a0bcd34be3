//! What the hub stores about each worker's flavors, queues and kinds.

use serde_json::{Value, json};

use super::calm::{FOR_EVER, name};
use super::objects::{self, JOB, QUEUE};
use super::world::{MANAGER, World};
use crate::api::patch::to_json;
use crate::api::{Key, Request, Resource, WorkerCapacity};
use crate::config::Config;

/// Longer than the hub waits between two reports.
const REPORTED: u64 = 12_000;

fn stored(world: &World, server: usize) -> Value {
    let cluster = world.servers[MANAGER].get(Resource::WORKER, &Key::global(name(server))).unwrap();
    to_json(&WorkerCapacity::of(cluster.typed()))
}

#[test]
fn the_mark_has_what_the_hub_can_read_and_is_silent_once_settled() {
    let mut world = World::calm(1, &[2; 3], Config::default(), |world| {
        for server in 1..=2 {
            let cohort = json!({"spec": {"resourceGroups": objects::quota(1)}});
            world.by_hand(server, Request::create(Resource::COHORT, Key::global("all"), cohort)).unwrap();
            world.edit(server, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"cohortName": "all"}}));
        }
        world.servers[2].hidden.extend([Resource::COHORT, Resource::FLAVOR]);
        world.servers[3].hidden.extend([Resource::CLUSTER_QUEUE, JOB]);
    });
    world.pass(REPORTED);
    let spec = json!({"nodeLabels": {"pool": "a100"}});
    world.edit(1, Resource::FLAVOR, "plain", json!({"spec": spec}));
    world.pass(REPORTED);
    let local_queues = [objects::key(QUEUE).to_string()];
    let queues =
        json!({QUEUE: {"nominal": {"plain": {"cpu": "2"}}, "inCohort": true, "localQueues": local_queues}});
    let whole = json!({"plain": {"nominal": {"cpu": "3"}, "used": {}, "spec": spec}});
    assert_eq!(stored(&world, 1), json!({"flavors": whole, "queues": queues}));
    let partial = json!({"plain": {"nominal": {"cpu": "2"}, "used": {}}});
    assert_eq!(stored(&world, 2), json!({"flavors": partial, "queues": queues, "hasHiddenQuota": true}));
    assert_eq!(stored(&world, 3), json!({"unserved": ["Job.batch"]}));

    let writes = world.seen("worker write");
    world.pass(600_000);
    assert_eq!(world.seen("worker write"), writes);
    world.cut(MANAGER, 1, 0, FOR_EVER);
    world.pass(REPORTED);
    assert_eq!(stored(&world, 1), json!({}));
}
