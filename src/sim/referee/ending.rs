//! What must hold once the faults have long stopped.

use super::Referee;
use crate::api::{ClusterQueue, Key, Resource, Time, Workload, keys};
use crate::sim::faults::is_copy;
use crate::sim::objects::{self, JOB, QUEUE};
use crate::sim::rules::is_finished;
use crate::sim::server::{Server, Stored};
use crate::sim::world::Verdict;

/// The name of the job that fits the manager's quota and no worker's, and so never finishes.
pub const HOPELESS: &str = "hopeless";

impl Referee {
    pub fn judge_the_end(&self, servers: &[Server], end: Time) -> Verdict {
        servers.iter().filter(|server| server.is_manager).try_for_each(judge_manager)?;
        for worker in servers.iter().filter(|server| !server.is_manager && !server.is_abandoned) {
            let mut left = worker.all(JOB).chain(worker.all(Resource::WORKLOAD)).filter(|copy| {
                is_copy(copy.meta())
                    && !copy.meta().name.contains(HOPELESS)
                    && !self.is_kept(servers, copy, end)
            });
            if let Some(copy) = left.next() {
                return Err(format!("G2: copy {} is left", copy.meta().name));
            }
        }
        Ok(())
    }

    fn is_kept(&self, servers: &[Server], copy: &Stored, end: Time) -> bool {
        let owner = copy.meta().annotation(keys::STAMP_UID).and_then(|uid| self.owners.get(uid));
        let mut jobs = servers.iter().filter_map(|server| server.get(JOB, &copy.meta().key()));
        let period = self.config.multi_kueue.keep_finished_copies;
        is_finished(&copy.json)
            && jobs.any(|job| Some(&job.meta().uid) == owner)
            && end.since(Time::default()) < period
    }
}

fn judge_manager(manager: &Server) -> Verdict {
    if let Some(job) = manager.all(JOB).find(|job| job.meta().name != HOPELESS && !is_finished(&job.json)) {
        return Err(format!("G4: job {} never finished", job.meta().name));
    }
    let workloads = || manager.all(Resource::WORKLOAD).map(|stored| stored.typed::<Workload>());
    if workloads().any(|workload| workload.metadata.is_deleting()) {
        return Err("G4: a deleted Workload never goes".into());
    }
    let mut unfinished = workloads().filter(|workload| !workload.status.is_finished());
    let hopeless = manager.get(JOB, &objects::key(HOPELESS)).and_then(|_| unfinished.next());
    let says_why = |workload: &Workload| {
        workload.status.admission_checks.iter().any(|check| check.message.contains("\"b\" has no room"))
    };
    if unfinished.next().is_some() || !hopeless.is_none_or(says_why) {
        return Err("G4: a Workload is left waiting without a reason".into());
    }
    let queue = manager
        .get(Resource::CLUSTER_QUEUE, &Key::global(QUEUE))
        .map(|queue| &queue.typed::<ClusterQueue>().status);
    let reserving = i32::from(hopeless.is_some_and(|workload| workload.status.has_quota()));
    if queue.map(|status| (status.pending_workloads, status.reserving_workloads))
        != Some((i32::from(hopeless.is_some()) - reserving, reserving))
    {
        return Err("G4: the queue's counts did not come back".into());
    }
    match manager.all(Resource::WORKER).find(|it| objects::unaccounted(it).count > 0) {
        Some(worker) => Err(format!("G4: {} lists copies that have ended", worker.meta().name)),
        None => Ok(()),
    }
}
