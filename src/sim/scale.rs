//! What losing a worker costs the other jobs of a large fleet.

use std::time::Duration;

use super::large_fleet::{Cost, LargeFleet};
use crate::config::Config;

/// Jobs that are submitted together.
pub const BATCH: usize = 50;
/// The worker that is lost. It is first in its list, so it fills first.
const DOOMED: usize = 1;

/// Each queue runs `jobs`, and the doomed worker half of its queue's. The others can take those over.
pub fn filled(queues: usize, workers: usize, jobs: usize) -> LargeFleet {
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

pub struct Loss {
    pub moved: usize,
    pub taken: Duration,
    /// From submission to start, for new jobs meanwhile.
    pub longest_wait: Duration,
}

/// Loses the doomed worker, and submits a job to `queue` each second until all its jobs run again.
pub fn lose_a_worker(fleet: &mut LargeFleet, queue: usize) -> Loss {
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
