//! One job in full: where it stands, what keeps it from running, and what has happened to it.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::amounts::describe;
use super::catalog::SubmittedJob;
use super::choice::{ChosenWorker, charged_flavors};
use super::history::{HistoryEntry, history};
use super::job::JobName;
use super::obstacles::{JobObstacle, obstacles};
use super::state::JobState;
use super::summary::JobSummary;
use super::wording::{counted, listed};
use crate::store::Store;

/// Of the jobs ahead of it, and of its Workloads.
pub const FEW: usize = 3;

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
        ahead: Vec<JobName>,
        events: &[Value],
    ) -> Self {
        let listed = job.listed.as_ref();
        Self {
            summary,
            flavors: listed.map(charged_flavors).unwrap_or_default(),
            chosen: listed.and_then(|job| ChosenWorker::of(job.lead)),
            ahead,
            obstacles: listed.map(|job| obstacles(job, store)).unwrap_or_default(),
            history: listed.map(|job| history(job, events)).unwrap_or_default(),
        }
    }

    /// Each with its title, without those that are empty.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let job = &self.summary;
        let queue = job.queue.as_deref().unwrap_or("none");
        let position = job.position.map(|position| {
            let length = position.length.map(|length| format!(" of {length}")).unwrap_or_default();
            let ahead = self.ahead.iter().map(|other| match other.namespace == job.job.namespace {
                true => other.to_string(),
                false => format!("{other} in {}", other.namespace),
            });
            let ahead = listed(ahead.collect(), position.place - 1).map(|names| format!(", behind {names}"));
            format!("{}{length}{}", position.place, ahead.unwrap_or_default())
        });
        let texts = [
            ("Cluster", Some(job.where_it_runs())),
            ("Flavor", Some(Vec::from_iter(self.flavors.iter().map(String::as_str)).join(", "))),
            ("Chosen", self.chosen.as_ref().map(|it| format!("{}, because {}", it.cluster, it.message))),
            ("Because", (job.status == JobState::NoWorkload).then(|| job.message.clone())),
            ("Result", job.status.has_ended().then(|| job.message.clone())),
            (
                "Queue",
                Some(
                    job.cluster_queue
                        .as_ref()
                        .map_or(queue.into(), |it| format!("{queue} (ClusterQueue {it})")),
                ),
            ),
            ("Position", position),
            ("Priority", (!job.workloads.is_empty()).then(|| job.priority.to_string())),
            ("Requests", Some(describe(&job.requests))),
            (
                "Evicted",
                usize::try_from(job.evictions).ok().filter(|it| *it > 0).map(|it| counted(it, "time")),
            ),
            ("Workload", listed(job.workloads.iter().take(FEW).cloned().collect(), job.workloads.len())),
        ];
        texts
            .into_iter()
            .filter_map(|(title, text)| Some((title, text.filter(|it| !it.is_empty())?)))
            .collect()
    }

    pub fn title_of_obstacles(&self) -> &'static str {
        if self.summary.status.is_waiting() || !self.summary.waits_for.is_empty() {
            "Why it waits"
        } else {
            "Trouble"
        }
    }
}
