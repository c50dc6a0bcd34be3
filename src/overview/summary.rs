//! What a list of jobs and an explanation both say about a job.

use std::collections::BTreeSet;

use serde::Serialize;

use super::amounts::requests;
use super::job::{JobName, ListedJob};
use super::position::{Position, QueueOrder};
use super::state::{JobState, why};
use super::waiting::{WaitingJobs, WorkerWait};
use crate::api::{ResourceList, Time, Workload};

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
    pub created_at: Time,
}

impl JobSummary {
    pub fn of<'a>(job: &ListedJob<'a>, order: &QueueOrder<'a>) -> Self {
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
            cluster_queue: order.store().cluster_queue_of(job.lead).map(str::to_owned),
            position: waiting.iter().filter_map(|part| order.position(part)).min_by_key(|it| it.place),
            priority: job.lead.priority(),
            requests: requests(job.parts().filter(|part| !replaced.contains(&part.metadata.key()))),
            evictions: job.evictions(),
            message: match (waiting.len(), workloads.len()) {
                (0, _) | (_, 1) => message,
                (some, all) => format!("Waiting with {some} of {all} Workloads. {message}").trim_end().into(),
            },
            workloads,
            waits_for,
            created_at: job.created_at(),
        }
    }

    pub fn where_it_runs(&self) -> String {
        Vec::from_iter(self.clusters.iter().map(String::as_str)).join(",")
    }
}
