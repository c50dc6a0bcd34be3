//! What a job costs the hub in a large fleet, and how long a lost worker's jobs take to move.

use crate::jobs::Job;
use crate::sim::large_fleet::{Cost, LargeFleet, WORKERS_PER_QUEUE};
use crate::sim::objects::JOB;
use crate::sim::scale::{BATCH, Loss, filled, lose_a_worker};
use crate::sim::world::MANAGER;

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

#[test]
#[ignore = "a benchmark"]
fn a_large_fleet() {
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
