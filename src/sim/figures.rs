//! How well a fleet serves a stream of jobs, read from its pods and API servers and never from a hub.

use std::fmt;
use std::ops::Range;

use serde_json::Value;

use super::calm::FOR_EVER;
use super::objects::{self, JOB};
use super::rules::is_finished;
use super::world::World;

const SEEDS: Range<u64> = 1..21;

/// Times are in milliseconds, and sizes in the CPUs or GPUs that the jobs compete for.
pub struct Arrival {
    /// From the beginning of the stream.
    pub time: u64,
    pub size: i64,
    pub run_time: u64,
    pub job: Value,
}

/// Sums over any number of runs. Work is size times milliseconds.
#[derive(Default)]
pub struct Figures {
    pub copies: u64,
    starts: u64,
    pub preemptions: u64,
    preemptions_on_manager: u64,
    /// The preemptions for which `Eviction::freed_nothing` holds.
    pub futile: u64,
    futile_while_running: u64,
    /// Those of them for which `Eviction::was_passed_on` holds too.
    pub passed_on: u64,
    wait: Mean,
    wait_of_largest: Mean,
    /// The work that the fleet could have done in the measured period, did, and did in runs that finished.
    capacity: u64,
    busy: u64,
    useful: u64,
    /// The work of all the runs that finished, and of all that were stopped.
    finished: u64,
    lost: u64,
}

#[derive(Default)]
struct Mean {
    millis: u64,
    count: u64,
}

impl Mean {
    fn add(&mut self, millis: u64) {
        (self.millis, self.count) = (self.millis + millis, self.count + 1);
    }

    fn seconds(&self) -> f64 {
        ratio(self.millis, self.count) / 1000.0
    }
}

impl Figures {
    /// `MKHUB_SEEDS=FIRST..END` chooses other seeds.
    pub fn over_seeds(mut run: impl FnMut(u64, &mut Self)) -> Self {
        let mut figures = Self::default();
        super::seeds(SEEDS).for_each(|seed| run(seed, &mut figures));
        figures
    }

    /// Submits the jobs to `home`, and runs until all have finished.
    pub fn add_run(&mut self, mut world: World, home: usize, capacity: i64, arrivals: &[Arrival]) {
        let begin = world.elapsed();
        for (index, arrival) in arrivals.iter().enumerate() {
            let job = arrival.job.clone();
            world.at(begin + arrival.time, move |world| {
                world.send_in(home, &job_name(index), job);
                Ok(())
            });
        }
        let evictions = world.pass_noting_evictions(home, FOR_EVER);
        world.referee.judge_the_end(&world.servers, world.now()).unwrap();

        self.copies += world.seen("copy");
        self.starts += world.pods.len() as u64;
        self.preemptions += evictions.len() as u64;
        self.preemptions_on_manager += evictions.iter().filter(|it| it.is_on_manager).count() as u64;
        for eviction in evictions.iter().filter(|eviction| eviction.freed_nothing(&world.pods)) {
            self.futile += 1;
            self.futile_while_running += u64::from(eviction.was_running);
            self.passed_on += u64::from(eviction.was_passed_on(&evictions, &world.pods));
        }

        // While the fleet first fills, and once jobs stop coming, idle quota is not the scheduler's fault.
        let filling = arrivals.iter().map(|it| it.run_time).max().unwrap();
        let period = begin + filling..begin + arrivals.last().unwrap().time;
        self.capacity += capacity as u64 * (period.end - period.start);
        let largest = arrivals.iter().map(|it| it.size).max().unwrap();
        for (index, arrival) in arrivals.iter().enumerate() {
            let name = job_name(index);
            let job = world.servers[home].get(JOB, &objects::key(&name)).unwrap();
            assert!(is_finished(&job.json), "{name} never finished");
            let pods = world.pods.iter().filter(|pod| pod.job.name == name);
            let runs = Vec::from_iter(pods.map(|pod| pod.span.clone()));
            let wait = self.add_job(arrival.size as u64, begin + arrival.time, &runs, &period);
            if arrival.size == largest {
                self.wait_of_largest.add(wait);
            }
        }
    }

    /// Returns the job's wait: from submission to the end, all the time in which it had no pod.
    fn add_job(&mut self, size: u64, submitted: u64, runs: &[Range<u64>], period: &Range<u64>) -> u64 {
        let whole = |run: &Range<u64>| run.end - run.start;
        let inside = |run: &Range<u64>| run.end.min(period.end).saturating_sub(run.start.max(period.start));
        // A job starts from the beginning each time, and in a calm world only preemption stops it.
        let (last, stopped) = runs.split_last().unwrap();
        self.finished += size * whole(last);
        self.lost += size * stopped.iter().map(whole).sum::<u64>();
        self.useful += size * inside(last);
        self.busy += size * runs.iter().map(inside).sum::<u64>();
        let wait = last.end - submitted - runs.iter().map(whole).sum::<u64>();
        self.wait.add(wait);
        wait
    }

    pub fn copies_per_start(&self) -> f64 {
        ratio(self.copies, self.starts)
    }

    pub fn mean_wait(&self) -> f64 {
        self.wait.seconds()
    }

    pub fn utilisation(&self) -> f64 {
        ratio(self.busy, self.capacity)
    }

    /// Without the runs that were preempted, which keep a fleet busy for nothing.
    pub fn useful_utilisation(&self) -> f64 {
        ratio(self.useful, self.capacity)
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { copies, starts, preemptions, futile, futile_while_running, passed_on, .. } = self;
        let (busy, useful) = (100.0 * self.utilisation(), 100.0 * self.useful_utilisation());
        let (wait, of_largest) = (self.mean_wait(), self.wait_of_largest.seconds());
        let lost = 100.0 * ratio(self.lost, self.finished);
        writeln!(out, "  {} jobs, {starts} starts", self.wait.count)?;
        writeln!(out, "  {copies} copies, {:.2} for each start", self.copies_per_start())?;
        writeln!(out, "  utilisation {busy:.1}%, and {useful:.1}% by runs that finished")?;
        writeln!(out, "  mean wait {wait:.2} s, and {of_largest:.2} s for the largest jobs")?;
        writeln!(out, "  work lost to preemption: {lost:.1}% of the work finished")?;
        writeln!(out, "  {preemptions} preemptions, {} of them on the manager", self.preemptions_on_manager)?;
        writeln!(
            out,
            "  {futile} freed nothing for their preemptor, {futile_while_running} of running jobs"
        )?;
        write!(out, "  {passed_on} of those freed room that a more urgent job took from the preemptor")
    }
}

fn job_name(index: usize) -> String {
    format!("j{index}")
}

fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole as f64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Resource;
    use crate::config::Config;
    use crate::sim::world::MANAGER;
    use crate::sim::{calm, victims};

    #[test]
    fn a_preempted_run_is_busy_but_lost() {
        let run_time = 100_000;
        let arrival = |(time, class)| Arrival { time, size: 1, run_time, job: calm::job(1, class, run_time) };
        let arrivals = [(100_000, None), (150_000, Some("high")), (400_000, None)].map(arrival);
        let mut figures = Figures::default();
        figures.add_run(World::calm(1, &[1], Config::default(), |_| {}), MANAGER, 1, &arrivals);
        assert_eq!((figures.starts, figures.preemptions, figures.futile), (4, 1, 0), "{figures}");
        let shares =
            [figures.utilisation(), figures.useful_utilisation(), ratio(figures.lost, figures.finished)];
        let sixths = shares.map(|share| (share * 60.0).round() / 10.0);
        assert_eq!(sixths, [5.0, 4.0, 1.0], "{figures}");
        assert!((33.0..36.0).contains(&figures.mean_wait()), "{figures}");
    }

    #[test]
    fn an_eviction_on_a_worker_that_the_preemptor_does_not_use_frees_nothing() {
        for (policy, is_on_manager) in [("LowerPriority", true), ("Never", false)] {
            let mut world = World::calm(1, &[1, 1], Config::default(), |world| {
                let spec = json!({"spec": {"preemption": {"withinClusterQueue": policy}}});
                world.edit(MANAGER, Resource::CLUSTER_QUEUE, objects::QUEUE, spec);
            });
            world.send_in(MANAGER, "victim", calm::job(1, None, 100_000));
            world.pass(5_000);
            let (worker, other) = (world.running("victim")[0], 3 - world.running("victim")[0]);
            world.send_in(other, "local", calm::job(1, Some("high"), 100_000));
            world.pass(15_000);
            world.send_in(MANAGER, "urgent", calm::job(1, Some("high"), 10_000));
            let evictions = world.pass_noting_evictions(MANAGER, 300_000);
            let [eviction] = &evictions[..] else { panic!("{} evictions", evictions.len()) };
            assert_eq!(eviction.is_on_manager, is_on_manager);
            assert!(eviction.was_running && !eviction.freed_nothing(&world.pods));

            let urgent = world.pods.iter_mut().find(|pod| pod.job.name == "urgent").unwrap();
            assert_eq!(std::mem::replace(&mut urgent.server, other), worker);
            assert!(eviction.freed_nothing(&world.pods) && !eviction.was_passed_on(&evictions, &world.pods));
        }
    }

    #[test]
    fn room_is_passed_on_when_a_more_urgent_job_comes_while_the_victim_leaves() {
        let mut world = victims::full(&[1, 1], 100, &[None, Some("high")]);
        let (worker, other) = (world.running("j0")[0], world.running("j1")[0]);
        world.servers[worker].has_slow_pods = true;
        let mut evictions = Vec::new();
        for (class, millis) in [("medium", 2_000), ("high", 60_000)] {
            world.send_in(MANAGER, class, calm::job(1, Some(class), FOR_EVER));
            evictions.extend(world.pass_noting_evictions(MANAGER, millis));
        }
        world.cancel("j1");
        world.pass(60_000);
        assert_eq!((world.running("high"), world.running("medium")), (vec![worker], vec![other]));
        assert!(
            evictions[0].freed_nothing(&world.pods) && evictions[0].was_passed_on(&evictions, &world.pods)
        );

        world.pods.iter_mut().find(|pod| pod.job.name == "high").unwrap().server = other;
        assert!(!evictions[0].was_passed_on(&evictions, &world.pods));
    }
}
