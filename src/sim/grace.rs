//! A drain with a grace period.

use std::time::Duration;

use serde_json::json;

use super::calm::{FOR_EVER, job};
use super::placement::fleet;
use super::world::{MANAGER, World};
use crate::api::{Resource, keys};

const SOON: u64 = 4_000;

/// `short` and `long` run on the first worker, and the second has room for all.
fn draining(deadline: impl Fn(&World) -> String) -> World {
    let mut world = fleet(&[3, 0]);
    world.send_in(MANAGER, "short", job(1, None, 60_000));
    world.send_in(MANAGER, "long", job(1, None, FOR_EVER));
    world.pass(SOON);
    world.set_cpus(2, 3);
    let marks = json!({keys::DRAIN: "upgrade", keys::DRAIN_AFTER: deadline(&world)});
    world.edit(MANAGER, Resource::WORKER, "w1", json!({"metadata": {"annotations": marks}}));
    world.pass(SOON);
    world
}

#[test]
fn running_jobs_stay_until_the_stored_deadline_also_across_a_restart() {
    for is_restarted in [false, true] {
        let mut world = draining(|world| (world.now() + Duration::from_secs(600)).to_string());
        world.send_in(MANAGER, "new", job(1, None, FOR_EVER));
        world.pass(200_000);
        if is_restarted {
            world.kill_hub(MANAGER);
        }
        world.pass(200_000);
        let writes = world.seen("worker write");
        world.pass(190_000);
        assert_eq!([world.running("long"), world.running("new")], [[1], [2]]);
        assert_eq!(
            (world.seen("result"), world.seen("eviction"), world.seen("worker write")),
            (1, 0, writes)
        );
        world.pass(6_000 + 2 * SOON);
        assert_eq!(world.running("long"), [2]);
    }
}

#[test]
fn an_unreadable_deadline_moves_nothing_unless_the_worker_is_out_of_service() {
    let mut world = draining(|_| "soon".into());
    world.send_in(MANAGER, "new", job(1, None, FOR_EVER));
    world.pass(600_000);
    assert_eq!([world.running("long"), world.running("new")], [[1], [2]]);
    world.annotate_worker("w1", keys::OUT_OF_SERVICE, Some("flooded")).unwrap();
    world.pass(2 * SOON);
    assert_eq!(world.running("long"), [2]);
}
