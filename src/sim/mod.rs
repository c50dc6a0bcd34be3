//! Runs the production [`Hub`](crate::hub::Hub), on a manager and on each worker, against a model of their
//! API servers. Each seed injects its own faults, checks the guarantees after every write, then stops
//! the faults and demands that every job finishes and every copy goes.
//!
//! `MKHUB_SEEDS=FIRST..END` chooses the seeds. A failure prints its seed and every step, as a scripted
//! test does if `MKHUB_TRACE` is set.
//!
//! To add a fault, write a method in `faults.rs` and append it to `FAULTS`. The parts of the model:
//!
//! - `world.rs`: the clock, scheduled steps, and `perform`, through which every request goes.
//! - `server.rs`: one API server and the switches that break it. `rules.rs` has the updates that it refuses.
//! - `network.rs`: each hub's process, connections and watches. `requests.rs` delays and loses its requests.
//! - `controllers.rs`: the Job controller, the garbage collector and pods.
//! - `restore.rs`: backups of the manager. `people.rs`: the operator. `objects.rs`: the objects created.
//! - `referee/`: the checks. Tell it of any fault that excuses a hub. `trace.rs` formats the printed steps.
//!
//! The other files draw no random faults. `calm.rs` builds the fleets for the scripted tests in
//! `backlog.rs`, `failover.rs`, `flavors.rs`, `keeping.rs`, `placement.rs`, `steering.rs` and `victims.rs`, and
//! `large_fleet.rs` those for `scale.rs`.
//! `accounting/` has a model of its own, with every job kind and a network that never fails.

mod accounting;
mod backlog;
pub mod calm;
mod capacity;
mod controllers;
mod evictions;
mod failover;
mod faults;
pub mod figures;
mod flavors;
pub mod gpu_fleet;
mod grace;
mod keeping;
pub mod large_fleet;
mod network;
pub mod objects;
mod people;
mod placement;
mod referee;
mod requests;
mod restore;
mod rules;
pub mod scale;
mod server;
mod steering;
mod trace;
mod trials;
mod victims;
pub mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::Mutex;

use self::world::World;

const DEFAULT_SEEDS: Range<u64> = 0..40;
const MOST_FAILURES: usize = 10;

fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("MKHUB_SEEDS") else { return default };
    let (first, end) = text.split_once("..").expect("MKHUB_SEEDS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_guarantees_hold_under_random_faults() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let (failures, tally) = (Mutex::new(BTreeMap::new()), Mutex::new(BTreeMap::<&str, u64>::new()));
    std::thread::scope(|scope| {
        for first in 0..threads {
            let (failures, tally) = (&failures, &tally);
            scope.spawn(move || {
                for seed in seeds(DEFAULT_SEEDS)
                    .skip(first)
                    .step_by(threads)
                    .take_while(|_| failures.lock().unwrap().len() < MOST_FAILURES)
                {
                    match catch_unwind(|| World::new(seed, false).run()).unwrap_or(Err("a panic".into())) {
                        Ok(seen) => seen.into_iter().for_each(|(what, count)| {
                            *tally.lock().unwrap().entry(what).or_default() += count
                        }),
                        Err(violation) => {
                            println!("seed {seed}: {violation}");
                            failures.lock().unwrap().insert(seed, violation);
                        }
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    if let Some(first) = failures.keys().next() {
        World::new(*first, true).run().ok();
        panic!("these seeds failed, and the first is traced above: {failures:#?}");
    }
    let tally = tally.into_inner().unwrap();
    println!("seeds {:?}: {tally:?}", seeds(DEFAULT_SEEDS));
    if seeds(DEFAULT_SEEDS).count() >= DEFAULT_SEEDS.count() {
        for what in ["start", "result", "eviction", "loss", "kill", "drain", "wait for a worker", "restore"] {
            assert!(tally.contains_key(what), "no seed reached a {what}");
        }
    }
}

/// Each of these seeds lies beyond the default range, and has shown a bug that few seeds reach. They are
/// grouped by the length that `FAULTS` had then, so that a new fault does not change their course.
#[test]
fn the_guarantees_hold_in_rare_courses() {
    const SEEDS: &[(usize, &[u64])] = &[(
        42,
        &[
            601, 1433, 17725, 19394, 22149, 26136, 37553, 44699, 71730, 98803, 142243, 155199, 163164,
            170447, 170672,
        ],
    )];
    for (faults, seeds) in SEEDS {
        for seed in *seeds {
            let mut world = World::new(*seed, false);
            world.first_faults = Some(*faults);
            assert_eq!(world.run().err(), None, "seed {seed}");
        }
    }
}

#[test]
fn a_seed_always_takes_the_same_course() {
    let course = || World::new(7, false).run();
    assert_eq!(course(), course());
}
