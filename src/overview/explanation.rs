//! One job in full: where it stands, what keeps it from running, and what has happened to it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::choice::{ChosenWorker, charged_flavors};
use super::history::{HistoryEntry, history};
use super::job::{JobName, ListedJob};
use super::obstacles::{JobObstacle, obstacles};
use super::position::QueueOrder;
use super::summary::JobSummary;

/// How many of the jobs ahead of it are named.
const AHEAD_SHOWN: usize = 3;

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
    pub fn of<'a>(job: &ListedJob<'a>, order: &QueueOrder<'a>, events: &[Value]) -> Self {
        let ahead = job
            .parts()
            .map(|part| order.ahead_of(part))
            .filter(|it| !it.is_empty())
            .min_by_key(|it| it.len());
        Self {
            summary: JobSummary::of(job, order),
            flavors: charged_flavors(job),
            chosen: ChosenWorker::of(job.lead),
            ahead: ahead.unwrap_or_default().iter().take(AHEAD_SHOWN).map(|it| JobName::of(it)).collect(),
            obstacles: obstacles(job, order.store()),
            history: history(job, events),
        }
    }
}
