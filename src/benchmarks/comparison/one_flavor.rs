//! Best-fit against all-at-once, on ten unequal workers whose manager has quota to spare.

use super::{OVERLOAD, arrivals, config};
use crate::config::Dispatcher;
use crate::sim::calm;
use crate::sim::figures::Figures;
use crate::sim::world::{MANAGER, World};

const CPUS: [i64; 10] = [8, 2, 12, 4, 6, 16, 4, 2, 8, 6];
const JOBS: usize = 200;

fn measure(load: f64, dispatcher: Dispatcher) -> Figures {
    let capacity: i64 = CPUS.iter().sum();
    let figures = Figures::over_seeds(|seed, figures| {
        let world = World::calm(seed, &CPUS, config(dispatcher), |_| {});
        figures.add_run(world, MANAGER, capacity, &arrivals(seed, JOBS, load * capacity as f64, calm::job));
    });
    println!("load {load}, {dispatcher:?}:\n{figures}");
    figures
}

#[test]
#[ignore = "takes ten minutes in a release build"]
fn best_fit_preempts_and_copies_less_than_all_at_once_and_waits_no_longer() {
    let mut misses = Vec::new();
    for load in [0.7, OVERLOAD] {
        let (best, all) = std::thread::scope(|scope| {
            let all = scope.spawn(|| measure(load, Dispatcher::AllAtOnce));
            (measure(load, Dispatcher::BestFit), all.join().unwrap())
        });
        let targets = [
            ("preemptions", best.preemptions * 2 <= all.preemptions),
            ("copies", load > 1.0 || best.copies * 3 <= all.copies),
            ("wait", best.mean_wait() <= all.mean_wait() * 1.05),
        ];
        misses.extend(targets.into_iter().filter(|(_, is_met)| !is_met).map(|(what, _)| (what, load)));
    }
    assert_eq!(misses, []);
}

/// Without all-at-once, which takes most of the time.
#[test]
#[ignore = "takes minutes"]
fn under_overload_best_fit_makes_few_copies_and_no_futile_eviction() {
    let figures = measure(OVERLOAD, Dispatcher::BestFit);
    assert!(figures.copies_per_start() <= 3.0 && figures.futile == 0);
}
