//! Jobs that wait for a worker on which the hub cannot see or stop their run.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::job::JobName;
use super::state::is_bound_to;
use super::wording::{counted, first_few};
use crate::api::{Placement, Time, Workload, earlier_run, given_up, release_command};
use crate::store::Store;

#[derive(Clone, Serialize)]
pub struct WorkerWait {
    pub cluster: String,
    pub since: Time,
    /// Follows the worker's name in a sentence.
    pub reason: &'static str,
    /// The command that ends the wait.
    pub release: String,
}

/// The jobs that wait for one worker, for one reason. `since` is that of the first.
#[derive(Serialize)]
pub struct WaitingJobs {
    #[serde(flatten)]
    pub wait: WorkerWait,
    jobs: Vec<WaitingJob>,
}

#[derive(Serialize)]
struct WaitingJob {
    #[serde(flatten)]
    job: JobName,
    since: Time,
    deleted: bool,
}

impl WorkerWait {
    pub fn all(workload: &Workload) -> Vec<Self> {
        let (status, deleted_at) = (&workload.status, workload.metadata.deletion_timestamp);
        let wait = |cluster: &str, since, reason| Self {
            cluster: cluster.into(),
            since,
            reason,
            release: release_command(cluster),
        };
        let placement = Placement::of(status).filter(|_| !status.is_finished() || deleted_at.is_some());
        let unseen = placement.and_then(|placement| {
            let (since, blocker) = placement.awaited()?;
            Some(wait(&placement.cluster, since, blocker.describe()))
        });
        let lost = given_up::workers(status)
            .filter_map(|name| Some(wait(name, deleted_at?, "may still run an earlier copy")));
        let earlier = earlier_run::workers(status).filter_map(|name| {
            Some(wait(name, earlier_run::unseen_since(status)?, "may still have pods of an earlier run"))
        });
        unseen.into_iter().chain(lost).chain(earlier).collect()
    }

    pub fn fix(&self) -> String {
        format!("mend that or, once nothing runs there: {}", self.release)
    }
}

impl WaitingJobs {
    pub fn all<'a>(workloads: impl Iterator<Item = &'a Workload>) -> Vec<Self> {
        let mut waits =
            Vec::from_iter(workloads.flat_map(|workload| {
                WorkerWait::all(workload).into_iter().map(move |wait| (wait, workload))
            }));
        waits.sort_by_key(|(wait, _)| wait.since);
        let mut groups = BTreeMap::new();
        for (wait, workload) in waits {
            let (job, since, deleted) = (JobName::of(workload), wait.since, workload.metadata.is_deleting());
            let (_, jobs) =
                groups.entry((wait.cluster.clone(), wait.reason)).or_insert((wait, BTreeMap::new()));
            jobs.entry(job.clone()).or_insert(WaitingJob { job, since, deleted });
        }
        groups.into_values().map(|(wait, jobs)| Self { wait, jobs: jobs.into_values().collect() }).collect()
    }

    pub fn at(store: &Store, worker: &str) -> Vec<Self> {
        Self::all(store.all())
            .into_iter()
            .filter(|waiting_jobs| waiting_jobs.wait.cluster == worker)
            .collect()
    }
}

impl fmt::Display for WaitingJobs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let WorkerWait { cluster, since, reason, .. } = &self.wait;
        let names = self.jobs.iter().map(|WaitingJob { job, deleted, .. }| {
            format!("{job} in {}{}", job.namespace, if *deleted { " (deleted)" } else { "" })
        });
        let (count, verb) =
            (counted(self.jobs.len(), "job"), if self.jobs.len() == 1 { "has" } else { "have" });
        write!(f, "{count} {verb} waited since {since} for {cluster}, which {reason}: {}", first_few(names))
    }
}

/// Whether a copy may run on the worker, or the hub has yet to see one stop there.
pub fn is_held_by(workload: &Workload, worker: &str) -> bool {
    is_bound_to(&workload.status, worker)
        || earlier_run::workers(&workload.status).any(|name| name == worker)
        || WorkerWait::all(workload).iter().any(|wait| wait.cluster == worker)
}

/// Whether it would be left waiting, now or once it is deleted, without the worker's MultiKueueCluster.
pub fn depends_on(workload: &Workload, worker: &str) -> bool {
    is_held_by(workload, worker) || given_up::workers(&workload.status).any(|name| name == worker)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::keys;

    #[test]
    fn an_ended_job_waits_only_once_it_is_deleted_and_then_for_earlier_workers_too() {
        let condition = |type_, status, reason, message| json!({"type": type_, "status": status, "reason": reason, "message": message});
        let conditions = [
            condition(keys::PLACED, "Unknown", "Unregistered", "Attempt 2 on \"c\""),
            condition(keys::GIVEN_UP, "True", "Lost", "a, b"),
            condition(keys::FINISHED, "True", "OwnerNotFound", ""),
        ];
        let workload = json!({"status": {"conditions": conditions}});
        let mut workload: Workload = serde_json::from_value(workload).unwrap();
        let awaited =
            |workload: &_| Vec::from_iter(WorkerWait::all(workload).into_iter().map(|wait| wait.cluster));
        assert!(awaited(&workload).is_empty() && depends_on(&workload, "a") && !depends_on(&workload, "c"));
        workload.metadata.deletion_timestamp = Some(Time::default());
        assert_eq!(awaited(&workload), ["c", "a", "b"]);
    }

    #[test]
    fn an_earlier_run_holds_its_worker_and_is_a_wait_while_that_cannot_be_seen() {
        for (status, waits) in [("True", 0), ("Unknown", 1)] {
            let conditions = [json!({"type": keys::EARLIER_RUN, "status": status, "message": "a"})];
            let workload = serde_json::from_value(json!({"status": {"conditions": conditions}})).unwrap();
            assert!(is_held_by(&workload, "a") && !is_held_by(&workload, "b"));
            assert_eq!(WorkerWait::all(&workload).len(), waits);
        }
    }
}
