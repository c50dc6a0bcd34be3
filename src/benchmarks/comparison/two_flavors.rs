//! A full fleet with two GPU flavors, against one cluster that has all of its quota.

use super::{OVERLOAD, arrivals, config};
use crate::config::Dispatcher;
use crate::sim::figures::Figures;
use crate::sim::gpu_fleet::{self, FLAVORS, Gpus};
use crate::sim::world::{MANAGER, World};

/// Nodes have 4 or 8 GPUs. The largest jobs fit on only some of the workers.
const WORKERS: [Gpus; 6] = [[16, 0], [8, 8], [0, 16], [8, 0], [12, 4], [4, 0]];
/// The flavor that a job selects. Each entry is as likely as the next, and neither flavor is asked for by
/// name beyond its share of the fleet, or no scheduler could keep up with it.
const NEEDS: [Option<&str>; 8] =
    [None, None, None, None, None, Some(FLAVORS[0]), Some(FLAVORS[1]), Some(FLAVORS[1])];
const JOBS: usize = 300;
/// The server of a fleet's only worker. Jobs that are submitted there never meet the manager.
const ONLY_WORKER: usize = 1;

fn measure(workers: &[Gpus], home: usize, dispatcher: Dispatcher) -> Figures {
    let capacity: i64 = workers.iter().flatten().sum();
    Figures::over_seeds(|seed, figures| {
        let mut random = fastrand::Rng::with_seed(seed).fork();
        let arrivals = arrivals(seed, JOBS, OVERLOAD * capacity as f64, |gpus, class, run_time| {
            gpu_fleet::job(gpus, NEEDS[random.usize(..NEEDS.len())], class, run_time)
        });
        figures.add_run(World::with_gpus(seed, workers, config(dispatcher)), home, capacity, &arrivals);
    })
}

fn compare(dispatcher: Dispatcher) -> (Figures, Figures) {
    let big = measure(&[gpu_fleet::total(&WORKERS)], ONLY_WORKER, dispatcher);
    let fleet = measure(&WORKERS, MANAGER, dispatcher);
    let busy = 100.0 * fleet.utilisation() / big.utilisation();
    let useful = 100.0 * fleet.useful_utilisation() / big.useful_utilisation();
    println!(
        "one big cluster:\n{big}\n{dispatcher:?}:\n{fleet}\n  \
         {busy:.1}% of the big cluster's utilisation, and {useful:.1}% by runs that finished"
    );
    (big, fleet)
}

#[test]
#[ignore = "takes minutes"]
fn the_default_dispatcher_against_one_big_cluster() {
    let (big, fleet) = compare(Dispatcher::default());
    assert!(fleet.useful_utilisation() >= 0.95 * big.useful_utilisation());
    assert_eq!(fleet.futile, fleet.passed_on);
}

#[test]
#[ignore = "takes minutes"]
fn all_at_once_against_one_big_cluster() {
    let (big, fleet) = compare(Dispatcher::AllAtOnce);
    assert!(fleet.useful_utilisation() <= big.useful_utilisation(), "the big cluster is not the limit");
}
