//! Best-fit against all-at-once, on the same jobs and ten unequal workers. `docs/performance.md`
//! quotes what this prints.

use std::ops::RangeInclusive;

use crate::config::{Config, Dispatcher};
use crate::sim::calm::{self, FOR_EVER};
use crate::sim::world::{MANAGER, World};

const SEEDS: RangeInclusive<u64> = 1..=20;
const CPUS: [i64; 10] = [8, 2, 12, 4, 6, 16, 4, 2, 8, 6];
const JOBS: usize = 200;
/// Each entry is as likely as the next.
const SIZES: [i64; 10] = [1, 1, 1, 1, 2, 2, 2, 4, 4, 8];
const CLASSES: [Option<&str>; 5] = [None, None, None, Some("medium"), Some("high")];
const RUN_TIMES: RangeInclusive<u64> = 60_000..=540_000;

#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    preemptions: u64,
    copies: u64,
    /// From submission to the end, all the time in which a job had no pod.
    waited: u64,
}

fn run(seed: u64, load: f64, dispatcher: Dispatcher, totals: &mut Totals) {
    let mut config = Config::default();
    config.multi_kueue.dispatcher = dispatcher;
    let mut world = World::calm(seed, &CPUS, config, |_| {});
    let mean_size = SIZES.iter().sum::<i64>() as f64 / SIZES.len() as f64;
    let mean_work = mean_size * (RUN_TIMES.start() + RUN_TIMES.end()) as f64 / 2.0;
    let mean_gap = mean_work / (load * CPUS.iter().sum::<i64>() as f64);

    let (mut random, mut time, mut submitted) = (fastrand::Rng::with_seed(seed), world.elapsed(), Vec::new());
    for index in 0..JOBS {
        time += (-mean_gap * (1.0 - random.f64()).ln()) as u64;
        let (size, class) = (SIZES[random.usize(..SIZES.len())], CLASSES[random.usize(..CLASSES.len())]);
        let job = calm::job(size, class, random.u64(RUN_TIMES));
        submitted.push(time);
        world.at(time, move |world| {
            world.send_in(MANAGER, &format!("j{index}"), job);
            Ok(())
        });
    }
    world.pass(FOR_EVER);
    world.referee.judge_the_end(&world.servers, world.now()).unwrap();

    for (index, mut idle_since) in submitted.into_iter().enumerate() {
        let name = format!("j{index}");
        for pod in world.pods.iter().filter(|pod| pod.job.name == name) {
            totals.waited += pod.span.start - idle_since;
            idle_since = pod.span.end;
        }
    }
    totals.preemptions += world.seen("preemption");
    totals.copies += world.seen("copy");
}

#[test]
#[ignore = "takes ten minutes in a release build"]
fn best_fit_preempts_and_copies_less_than_all_at_once_and_waits_no_longer() {
    let mut misses = Vec::new();
    for load in [0.7, 1.2] {
        let total = |dispatcher| {
            let mut totals = Totals::default();
            SEEDS.for_each(|seed| run(seed, load, dispatcher, &mut totals));
            let Totals { preemptions, copies, waited } = totals;
            let wait = waited as f64 / 1000.0 / (JOBS * SEEDS.count()) as f64;
            println!(
                "load {load}, {dispatcher:?}: {preemptions} preemptions, {copies} copies, mean wait {wait:.2} s"
            );
            totals
        };
        let (best, all) = std::thread::scope(|scope| {
            let all = scope.spawn(|| total(Dispatcher::AllAtOnce));
            (total(Dispatcher::BestFit), all.join().unwrap())
        });
        let targets = [
            ("preemptions", best.preemptions * 2 <= all.preemptions),
            ("copies", load > 1.0 || best.copies * 3 <= all.copies),
            ("wait", best.waited * 100 <= all.waited * 105),
        ];
        misses.extend(targets.into_iter().filter(|(_, is_met)| !is_met).map(|(what, _)| (what, load)));
    }
    assert_eq!(misses, []);
}
