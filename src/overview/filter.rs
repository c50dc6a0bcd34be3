//! Narrowing and ordering a list of jobs.

use std::cmp::Reverse;

use super::state::JobState;
use super::summary::JobSummary;
use crate::api::Key;

#[derive(Clone, Default)]
pub struct JobFilter {
    pub namespace: Option<String>,
    /// Where it runs or has ended, or for which it waits.
    pub cluster: Option<String>,
    /// A LocalQueue or a ClusterQueue.
    pub queue: Option<String>,
    /// Empty for all.
    pub states: Vec<JobState>,
    /// Only those that are stuck, or whose pods are in trouble and that have not ended.
    pub is_troubled: bool,
    /// Each must be in its name, kind, namespace, queue, worker or reason, in any case.
    pub words: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum JobOrder {
    #[default]
    Newest,
    Oldest,
    Name,
    Position,
    Priority,
}

impl JobFilter {
    /// A LocalQueue, or without a namespace, a ClusterQueue.
    pub fn of_queue(key: &Key) -> Self {
        let namespace = Some(key.namespace.to_string()).filter(|namespace| !namespace.is_empty());
        Self { namespace, queue: Some(key.name.to_string()), ..Self::default() }
    }

    pub fn takes_state(&self, state: JobState) -> bool {
        self.states.is_empty() || self.states.contains(&state)
    }

    pub fn takes(&self, job: &JobSummary) -> bool {
        self.namespace.as_ref().is_none_or(|name| job.job.namespace == *name)
            && self.cluster.as_ref().is_none_or(|name| {
                job.clusters.contains(name) || job.waits_for.iter().any(|wait| wait.cluster == *name)
            })
            && (self.queue.is_none() || self.queue == job.queue || self.queue == job.cluster_queue)
            && self.takes_state(job.status)
            && (!self.is_troubled || job.is_stuck || job.trouble.is_some() && !job.status.has_ended())
            && self.words.iter().all(|word| mentions(job, word))
    }
}

fn mentions(job: &JobSummary, word: &str) -> bool {
    let has = |text: &String, word: &str| {
        word.is_empty()
            || text.as_bytes().windows(word.len()).any(|it| it.eq_ignore_ascii_case(word.as_bytes()))
    };
    if let Some((kind, name)) = word.split_once('/') {
        return (has(&job.job.kind, kind) || has(&job.job.namespace, kind)) && has(&job.job.name, name);
    }
    let others = [&job.queue, &job.cluster_queue, &job.reason].into_iter().flatten().chain(&job.clusters);
    [&job.job.name, &job.job.kind, &job.job.namespace].into_iter().chain(others).any(|text| has(text, word))
}

impl JobOrder {
    /// Equal jobs keep their order.
    pub fn sort(self, jobs: &mut [&JobSummary]) {
        match self {
            Self::Newest => jobs.sort_by_cached_key(|job| Reverse(job.created_at)),
            Self::Oldest => jobs.sort_by_cached_key(|job| job.created_at),
            Self::Name => jobs.sort_by_key(|job| &job.job.name),
            Self::Position => jobs.sort_by_cached_key(|job| {
                (job.position.map_or(usize::MAX, |it| it.place), Reverse(job.priority), job.created_at)
            }),
            Self::Priority => jobs.sort_by_cached_key(|job| (Reverse(job.priority), job.created_at)),
        }
    }
}
