//! One job in full: where it stands, what keeps it from running, and what has happened to it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::catalog::SubmittedJob;
use super::choice::{ChosenWorker, charged_flavors};
use super::history::{HistoryEntry, history};
use super::job::JobName;
use super::obstacles::{JobObstacle, obstacles};
use super::summary::JobSummary;
use crate::api::Meta;
use crate::store::Store;

#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub summary: JobSummary,
    pub flavors: BTreeSet<String>,
    pub chosen: Option<ChosenWorker>,
    /// The first few of those ahead of it in the queue.
    pub ahead: Vec<JobName>,
    pub obstacles: Vec<JobObstacle>,
    pub history: Vec<HistoryEntry>,
}

impl Explanation {
    /// `events` are those about its Workloads, oldest first.
    pub fn of(
        job: &SubmittedJob,
        summary: JobSummary,
        store: &Store,
        ahead: &[Meta],
        events: &[Value],
    ) -> Self {
        let listed = job.listed.as_ref();
        Self {
            summary,
            flavors: listed.map(charged_flavors).unwrap_or_default(),
            chosen: listed.and_then(|job| ChosenWorker::of(job.lead)),
            ahead: ahead.iter().map(|workload| JobName::of_pending(workload, store)).collect(),
            obstacles: listed.map(|job| obstacles(job, store)).unwrap_or_default(),
            history: listed.map(|job| history(job, events)).unwrap_or_default(),
        }
    }
}
