//! How long a slot stays empty after a job has ended on a worker, while other jobs wait on the manager.

use std::ops::Range;

use crate::config::Config;
use crate::sim::calm;
use crate::sim::world::{MANAGER, World};

const SLOTS_PER_WORKER: usize = 4;
const ENDS: usize = 40;
/// The jobs that still wait after the last end that is measured.
const BACKLOG: usize = 40;
/// Added to every request of every hub. The simulator's own few milliseconds come on top.
const LATENCY: u64 = 25;
/// Long enough for the backlog to settle before the first end, and for most ends to come alone.
const RUN_TIMES: Range<u64> = 120_000..600_000;
const PATIENCE: u64 = 60_000;

/// For each end, the milliseconds until the slot is used again, if that is within `PATIENCE` of the last.
fn refills(workers: usize, is_quota_summed: bool) -> Vec<Option<u64>> {
    let slots = workers * SLOTS_PER_WORKER;
    let cpus = vec![SLOTS_PER_WORKER as i64; workers];
    let mut world = World::calm(1, &cpus, Config::default(), |world| {
        world.servers.iter_mut().for_each(|server| server.latency = LATENCY);
        if is_quota_summed {
            world.set_cpus(MANAGER, slots as i64);
        }
    });
    let mut random = fastrand::Rng::with_seed(1);
    for index in 0..slots + ENDS + BACKLOG {
        world.send_in(MANAGER, &format!("j{index}"), calm::job(1, None, random.u64(RUN_TIMES)));
        world.pass(500);
    }
    while ends(&world).len() < ENDS {
        assert!(world.elapsed() < calm::FOR_EVER, "the jobs do not run");
        world.pass(1_000);
    }
    let measured = ends(&world);
    world.pass(PATIENCE);
    assert_eq!(world.seen("preemption"), 0);

    let mut delays = Vec::new();
    for worker in 1..=workers {
        // All jobs are of one size, so each start beyond a worker's first few takes the next slot to be freed.
        let mut starts = world.pods.iter().filter(|pod| pod.server == worker).skip(SLOTS_PER_WORKER);
        let ends = measured[..ENDS].iter().filter(|(_, server)| *server == worker);
        delays.extend(ends.map(|(end, _)| Some(starts.next()?.span.start - end)));
    }
    delays
}

/// When and where pods have ended, in order.
fn ends(world: &World) -> Vec<(u64, usize)> {
    let ended = world.pods.iter().filter(|pod| !pod.span.is_empty());
    let mut ends = Vec::from_iter(ended.map(|pod| (pod.span.end, pod.server)));
    ends.sort_unstable();
    ends
}

#[test]
#[ignore = "prints figures"]
fn a_freed_slot_is_filled() {
    for workers in [3, 10] {
        // The manager's quota decides whether a job can get some before there is room for it.
        for (quota, is_summed) in [("the workers' sum", true), ("ample", false)] {
            let mut delays = Vec::from_iter(refills(workers, is_summed).into_iter().flatten());
            delays.sort_unstable();
            let filled = delays.len();
            let (median, longest) = (delays[filled / 2], delays[filled - 1]);
            let mean = delays.iter().sum::<u64>() / filled as u64;
            println!(
                "{workers} workers, manager's quota {quota}: {filled} of {ENDS} slots filled, \
                 median {median} ms, mean {mean} ms, longest {longest} ms"
            );
        }
    }
}
