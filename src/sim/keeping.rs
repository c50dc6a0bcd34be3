//! How long finished copies stay on their worker, and how many.

use std::time::Duration;

use super::calm::{FOR_EVER, job};
use super::large_fleet::LargeFleet;
use super::objects::{self, JOB};
use super::placement::fleet;
use super::world::{MANAGER, World};
use crate::api::{Key, Request, Resource};
use crate::config::Config;

const SOON: u64 = 4_000;
const DAY: u64 = 24 * 3_600_000;

fn with_a_finished_job() -> World {
    let mut world = fleet(&[1]);
    world.send_in(MANAGER, "train", job(1, None, 1_000));
    world.pass(SOON);
    assert_eq!(world.seen("result"), 1);
    world
}

/// The worker's Jobs and Workloads.
fn held(world: &World) -> [usize; 2] {
    [JOB, Resource::WORKLOAD].map(|resource| world.servers[1].all(resource).count())
}

#[test]
fn a_finished_copy_stays_for_a_day_without_quota_however_often_the_hub_restarts() {
    let mut world = with_a_finished_job();
    world.pass(DAY / 2);
    world.kill_hub(MANAGER);
    world.pass(DAY / 2 - 2 * SOON);
    assert_eq!(held(&world), [1, 0]);
    world.pass(2 * SOON);
    assert_eq!(held(&world), [0, 0]);
}

#[test]
fn a_workload_copy_stays_until_its_worker_has_finished_it_or_half_a_minute_is_up() {
    for (downtime, removed_by) in [(10_000, 10_000), (FOR_EVER, 30_000)] {
        let mut world = fleet(&[1]);
        world.send_in(MANAGER, "train", job(1, None, SOON + 1_000));
        world.pass(SOON);
        world.kill_hub_for(1, downtime..downtime + 1);
        world.pass(removed_by - 1_000);
        assert!(world.workload("train").status.is_finished());
        assert_eq!(held(&world), [1, 1]);
        world.pass(SOON);
        assert_eq!(held(&world), [1, 0]);
    }
}

#[test]
fn a_finished_copy_goes_with_its_job_and_gives_way_to_a_namesake() {
    for is_resubmitted in [false, true] {
        let mut world = with_a_finished_job();
        let old = world.servers[MANAGER].get(JOB, &objects::key("train")).unwrap().clone();
        world.by_hand(MANAGER, Request::delete(JOB, old.meta())).unwrap();
        if is_resubmitted {
            world.send_in(MANAGER, "train", job(1, None, FOR_EVER));
        }
        world.pass(SOON);
        let expected = usize::from(is_resubmitted);
        assert_eq!((held(&world), world.running("train").len()), ([expected; 2], expected));
    }
}

#[test]
fn each_worker_keeps_its_newest_thousand() {
    const BATCH: usize = 50;
    let mut fleet = LargeFleet::new(&[BATCH as i64, 1], Config::default());
    let start = |fleet: &mut LargeFleet, jobs| {
        (0..jobs).for_each(|_| drop(fleet.submit(0)));
        fleet.settle();
        Vec::from_iter(fleet.starts.drain(..).map(|(job, server, _)| (job, server)))
    };
    let end = |fleet: &mut LargeFleet, jobs: &[(Key, usize)]| {
        jobs.iter().for_each(|(job, server)| fleet.complete(job.clone(), *server));
        fleet.pass(Duration::from_secs(1));
    };
    // They end in the opposite order of their names, and the second worker's is the oldest of all.
    let mut ended = start(&mut fleet, BATCH + 1);
    ended.sort_by(|(a, server_a), (b, server_b)| (server_b, b).cmp(&(server_a, a)));
    ended.chunks(1).for_each(|job| end(&mut fleet, job));
    assert_eq!(Vec::from_iter(ended.iter().map(|(_, server)| *server).take(2)), [2, 1]);
    for (jobs, surplus) in [(BATCH, 0); 1000 / BATCH - 1].into_iter().chain([(3, 3)]) {
        let batch = start(&mut fleet, jobs);
        end(&mut fleet, &batch);
        ended.extend(batch);
        let gone = ended.iter().filter(|(job, server)| !fleet.servers[*server].has(JOB, job));
        assert_eq!(Vec::from_iter(gone), Vec::from_iter(&ended[1..1 + surplus]));
    }
    assert_eq!(ended.len(), 1004);
}
