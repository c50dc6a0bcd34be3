//! What a list of jobs and an explanation both say about a job.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::amounts::requests;
use super::catalog::SubmittedJob;
use super::job::{JobName, ListedJob};
use super::no_workload::{NoWorkload, Refusals};
use super::obstacles::is_stuck;
use super::position::{Position, Positions};
use super::state::{JobState, is_deleted, is_paused, why};
use super::waiting::{WaitingJobs, WorkerWait};
use crate::api::{ResourceList, Time, Workload};
use crate::store::Store;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobSummary {
    #[serde(flatten)]
    pub job: JobName,
    pub status: JobState,
    pub clusters: BTreeSet<String>,
    pub queue: Option<String>,
    pub cluster_queue: Option<String>,
    pub position: Option<Position>,
    pub priority: i32,
    pub requests: ResourceList,
    pub evictions: i64,
    pub workloads: Vec<String>,
    pub waits_for: Vec<WorkerWait>,
    pub message: String,
    /// One word for `trouble`, or for why it stops or has no Workload.
    pub reason: Option<String>,
    /// What ails its pods on a worker, or has made them fail.
    pub trouble: Option<String>,
    pub created_at: Time,
    /// It waits for something other than room, which will not come by itself.
    #[serde(skip)]
    pub is_stuck: bool,
}

impl JobSummary {
    pub fn of(job: &SubmittedJob, store: &Store, positions: &Positions, refusals: &Refusals) -> Self {
        let created_at = job.created_at();
        if let Some(listed) = &job.listed {
            return Self { created_at, ..Self::of_workloads(listed, store, positions) };
        }
        let (status, reason, message) = match (job.result(), NoWorkload::of(job, refusals)) {
            (Some(result), _) => {
                (if result.succeeded { JobState::Succeeded } else { JobState::Failed }, None, result.message)
            }
            (None, why) => (JobState::NoWorkload, Some(why.reason().to_owned()), why.message()),
        };
        Self {
            job: job.name.clone(),
            status,
            clusters: BTreeSet::new(),
            queue: job.objects.iter().find_map(|object| object.queue_name()).map(str::to_owned),
            cluster_queue: None,
            position: None,
            priority: 0,
            requests: ResourceList::default(),
            evictions: 0,
            workloads: Vec::new(),
            waits_for: Vec::new(),
            message,
            reason,
            trouble: None,
            is_stuck: false,
            created_at,
        }
    }

    fn of_workloads(job: &ListedJob, store: &Store, positions: &Positions) -> Self {
        let trouble = job.trouble().map(|(_, condition)| condition);
        let stops = [
            ("Deleted", is_deleted(job.lead)),
            ("Paused", is_paused(job.lead) && job.state() != JobState::Paused),
        ];
        let stop = stops.into_iter().find_map(|(reason, applies)| applies.then_some(reason));
        let waiting: Vec<_> = job.parts().filter(|part| JobState::of(part).is_waiting()).collect();
        let waits_for =
            Vec::from_iter(WaitingJobs::all(job.workloads.iter().copied()).into_iter().map(|it| it.wait));
        let waits = waits_for.iter().map(|WorkerWait { cluster, since, reason, .. }| {
            format!("Has waited since {since} for {cluster}, which {reason}")
        });
        let reasons = why(waiting.first().unwrap_or(&job.lead)).into_iter().map(str::to_owned);
        let message = Vec::from_iter(reasons.chain(waits)).join("; ");
        let workloads: Vec<_> = job.parts().map(|part| part.metadata.name.clone()).collect();
        // A slice that waits to replace another asks for the whole job anew.
        let replaced: BTreeSet<_> = job.parts().filter_map(Workload::replaces).collect();
        Self {
            job: job.name.clone(),
            status: job.state(),
            clusters: job.clusters(),
            queue: job.lead.spec.queue_name.clone(),
            cluster_queue: store.cluster_queue_of(job.lead).map(str::to_owned),
            position: waiting.iter().filter_map(|part| positions.of(part)).min_by_key(|it| it.place),
            priority: job.lead.priority(),
            requests: requests(job.parts().filter(|part| !replaced.contains(&part.metadata.key()))),
            evictions: job.evictions(),
            message: match (waiting.len(), workloads.len()) {
                (0, _) | (_, 1) => message,
                (some, all) => format!("Waiting with {some} of {all} Workloads. {message}").trim_end().into(),
            },
            workloads,
            waits_for,
            reason: stop.or(trouble.map(|it| &*it.reason)).map(str::to_owned),
            trouble: trouble.map(|it| it.message.clone()),
            created_at: job.created_at(),
            is_stuck: waiting.iter().any(|part| is_stuck(part)),
        }
    }

    pub fn count_by_state<'a>(jobs: impl IntoIterator<Item = &'a Self>) -> BTreeMap<JobState, usize> {
        let mut counts = BTreeMap::new();
        jobs.into_iter().for_each(|job| *counts.entry(job.status).or_default() += 1);
        counts
    }

    /// With the pods' trouble.
    pub fn full_message(&self) -> String {
        let parts = [Some(&*self.message).filter(|it| !it.is_empty()), self.trouble.as_deref()];
        Vec::from_iter(parts.into_iter().flatten()).join("; ")
    }

    pub fn where_it_runs(&self) -> String {
        Vec::from_iter(self.clusters.iter().map(String::as_str)).join(",")
    }
}
