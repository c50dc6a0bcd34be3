//! Who waits in each queue, and in which order.

use std::collections::HashMap;

use super::filter::JobOrder;
use super::job::JobName;
use super::position::Position;
use super::state::JobState;
use super::summary::JobSummary;
use crate::api::{Key, Time};

/// The jobs that a line names.
const NAMED: usize = 10;

/// By ClusterQueue and by LocalQueue.
#[derive(Default)]
pub struct Lines(HashMap<Key, Line>);

#[derive(Default)]
pub struct Line {
    /// Of the jobs that the caller may see.
    pub length: usize,
    pub first: Vec<JobInLine>,
}

#[derive(Clone)]
pub struct JobInLine {
    pub job: JobName,
    /// Absent until the visibility API has told it.
    pub position: Option<Position>,
    pub priority: i32,
    pub requests: String,
    pub created_at: Time,
}

impl Lines {
    pub fn of(jobs: &[JobSummary]) -> Self {
        let is_in_line = |job: &&JobSummary| job.position.is_some() || job.status == JobState::Queued;
        let (mut waiting, mut lines) = (Vec::from_iter(jobs.iter().filter(is_in_line)), Self::default());
        JobOrder::Position.sort(&mut waiting);
        for job in waiting {
            let local_queue = job.queue.as_ref().map(|name| Key::new(&job.job.namespace, name));
            for queue in job.cluster_queue.iter().map(Key::global).chain(local_queue) {
                let line = lines.0.entry(queue).or_default();
                line.length += 1;
                line.first.extend((line.length <= NAMED).then(|| JobInLine::of(job)));
            }
        }
        lines
    }

    pub fn get(&self, queue: &Key) -> Option<&Line> {
        self.0.get(queue)
    }

    /// The first `count` of those before the job in its ClusterQueue.
    pub fn ahead_of(&self, job: &JobSummary, count: usize) -> Vec<JobName> {
        let line = job.cluster_queue.as_ref().and_then(|name| self.get(&Key::global(name)));
        let is_ahead = |other: &&JobInLine| {
            other.position.zip(job.position).is_some_and(|(it, own)| it.place < own.place)
        };
        line.iter()
            .flat_map(|line| &line.first)
            .filter(is_ahead)
            .take(count)
            .map(|it| it.job.clone())
            .collect()
    }
}

impl JobInLine {
    fn of(job: &JobSummary) -> Self {
        let &JobSummary { position, priority, created_at, .. } = job;
        Self {
            job: job.job.clone(),
            position,
            priority,
            requests: super::describe(&job.requests),
            created_at,
        }
    }
}
