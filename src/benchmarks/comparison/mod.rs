//! Dispatchers compared on the same jobs, in simulated time. `docs/performance.md` quotes what these print.

mod one_flavor;
mod two_flavors;

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::config::{Config, Dispatcher};
use crate::sim::figures::Arrival;

/// Each entry is as likely as the next.
const SIZES: [i64; 10] = [1, 1, 1, 1, 2, 2, 2, 4, 4, 8];
const CLASSES: [Option<&str>; 5] = [None, None, None, Some("medium"), Some("high")];
const RUN_TIMES: RangeInclusive<u64> = 60_000..=540_000;
/// The work that arrives, over what the fleet can do.
const OVERLOAD: f64 = 1.2;

/// Jobs that come at random, with enough work to keep `demand` CPUs or GPUs busy. `job` is given a size, a
/// priority class and a run time.
fn arrivals(
    seed: u64,
    count: usize,
    demand: f64,
    mut job: impl FnMut(i64, Option<&str>, u64) -> Value,
) -> Vec<Arrival> {
    let mean_size = SIZES.iter().sum::<i64>() as f64 / SIZES.len() as f64;
    let mean_work = mean_size * (RUN_TIMES.start() + RUN_TIMES.end()) as f64 / 2.0;
    let mean_gap = mean_work / demand;
    let (mut random, mut time) = (fastrand::Rng::with_seed(seed), 0);
    let next = || {
        time += (-mean_gap * (1.0 - random.f64()).ln()) as u64;
        let (size, class) = (SIZES[random.usize(..SIZES.len())], CLASSES[random.usize(..CLASSES.len())]);
        let run_time = random.u64(RUN_TIMES);
        Arrival { time, size, run_time, job: job(size, class, run_time) }
    };
    std::iter::repeat_with(next).take(count).collect()
}

fn config(dispatcher: Dispatcher) -> Config {
    let mut config = Config::default();
    config.multi_kueue.dispatcher = dispatcher;
    config
}
