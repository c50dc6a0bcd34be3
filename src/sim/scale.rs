//! What a job costs in a large fleet, and what losing a worker costs the other jobs.
//! `docs/performance.md` quotes what the benchmark prints.

use std::time::Duration;

use super::large_fleet::{Cost, LargeFleet, WORKERS_PER_QUEUE};
use super::objects::JOB;
use super::world::MANAGER;
use crate::config::Config;
use crate::jobs::Job;

/// Jobs that are submitted together.
const BATCH: usize = 50;
/// The worker that is lost. It is first in its list, so it fills first.
const DOOMED: usize = 1;

/// Each queue runs `jobs`, and the doomed worker half of its queue's. The others can take those over.
fn filled(queues: usize, workers: usize, jobs: usize) -> LargeFleet {
    let mut cpus = vec![(jobs * 11 / 10 / (workers - 1)) as i64; queues * workers];
    cpus[DOOMED - 1] = jobs as i64 / 2;
    let mut config = Config::default();
    config.multi_kueue.worker_lost_timeout = Duration::from_secs(1);
    (config.multi_kueue.fails_over, config.multi_kueue.keep_finished_copies) = (true, Duration::ZERO);
    let mut fleet = LargeFleet::new(&cpus, config);
    for index in 0..queues * jobs {
        fleet.submit(index % queues);
        if index % BATCH == 0 {
            fleet.settle();
        }
    }
    fleet.settle();
    assert_eq!(fleet.starts.len(), queues * jobs);
    fleet
}

/// Ends the oldest jobs and submits as many, so the count of live jobs stays.
fn turn_over(fleet: &mut LargeFleet, jobs: usize) -> Cost {
    fleet.cost = Cost::default();
    let live = fleet.starts.len();
    for _ in 0..jobs / BATCH {
        let oldest: Vec<_> = fleet.starts.drain(..BATCH).collect();
        oldest.iter().for_each(|(job, server, _)| fleet.complete(job.clone(), *server));
        fleet.settle();
        for (job, server, _) in &oldest {
            assert!(fleet.servers[MANAGER].get(JOB, job).unwrap().typed::<Job>().is_finished());
            assert!(fleet.servers[*server].get(JOB, job).is_none());
            fleet.submit((server - 1) / WORKERS_PER_QUEUE);
        }
        fleet.settle();
    }
    assert_eq!(fleet.starts.len(), live);
    fleet.cost
}

struct Loss {
    moved: usize,
    taken: Duration,
    /// From submission to start, for new jobs meanwhile.
    longest_wait: Duration,
}

/// Loses the doomed worker, and submits a job to `queue` each second until all its jobs run again.
fn lose_a_worker(fleet: &mut LargeFleet, queue: usize) -> Loss {
    let moved = fleet.starts.drain(..).filter(|(_, server, _)| *server == DOOMED).count();
    let (began, mut submitted) = (fleet.now, Vec::new());
    fleet.cost = Cost::default();
    fleet.lose(DOOMED);
    while fleet.starts.len() < moved + submitted.len() {
        assert!(submitted.len() < moved, "{} of {moved} jobs have moved", fleet.starts.len());
        submitted.push((fleet.submit(queue), fleet.now));
        fleet.pass(Duration::from_secs(1));
    }
    let wait = |(job, since): &(_, _)| {
        fleet.starts.iter().find(|(started, ..)| started == job).unwrap().2.since(*since)
    };
    Loss { moved, taken: fleet.now.since(began), longest_wait: submitted.iter().map(wait).max().unwrap() }
}

/// The clock is the model's, in which the manager's API server takes 2 ms for a request.
#[test]
fn a_new_job_does_not_wait_for_the_jobs_of_a_lost_worker() {
    let loss = lose_a_worker(&mut filled(1, 3, 800), 0);
    assert_eq!(loss.moved, 400);
    assert!(loss.taken > Duration::from_secs(4), "{:?}", loss.taken);
    assert!(loss.longest_wait < Duration::from_millis(300), "{:?}", loss.longest_wait);
}

#[test]
#[ignore = "a benchmark"]
fn benchmark_a_large_fleet() {
    const PER_QUEUE: usize = 20_000;
    for queues in [1, 10] {
        let mut fleet = filled(queues, WORKERS_PER_QUEUE, PER_QUEUE);
        let Cost { in_the_hub, events, requests, .. } = turn_over(&mut fleet, PER_QUEUE);
        println!(
            "{} workers, {} live jobs: {:.0} jobs/s, {:.1} µs per event; {:.1} events and {:.1} requests per job",
            queues * WORKERS_PER_QUEUE,
            fleet.starts.len(),
            PER_QUEUE as f64 / in_the_hub.as_secs_f64(),
            in_the_hub.as_secs_f64() * 1e6 / f64::from(events),
            f64::from(events) / PER_QUEUE as f64,
            f64::from(requests) / PER_QUEUE as f64,
        );
        let Loss { moved, taken, longest_wait } = lose_a_worker(&mut fleet, queues - 1);
        println!(
            "  a lost worker's {moved} jobs move in {taken:?}; a new job waits at most {longest_wait:?}; the longest step takes {:?}",
            fleet.cost.longest_step
        );
    }
}
