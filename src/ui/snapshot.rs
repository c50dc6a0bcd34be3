//! All that the pages show of one state of the manager. Working it out once makes each request cheap.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use crate::api::{LocalQueue, Resource};
use crate::overview::{
    Concern, FleetStatus, JobSummary, Lines, LocalQueueSummary, Positions, QuotaNode, Refusals, SubmittedJob,
    concerns, quota_tree,
};
use crate::store::Store;
use crate::user::job_kinds::Kinds;

pub struct Snapshot {
    pub store: Arc<Store>,
    pub unwatched: Arc<Unwatched>,
    pub fleet: FleetStatus,
    pub concerns: Vec<Concern>,
    pub quota_tree: Vec<QuotaNode>,
    pub local_queues: Vec<LocalQueueSummary>,
    /// In order of namespace and name.
    pub jobs: Vec<JobSummary>,
    pub lines: Lines,
    pub choices: Choices,
}

/// What has to be asked for again and again.
#[derive(Default)]
pub struct Unwatched {
    pub positions: Positions,
    pub why_no_positions: Option<String>,
    pub refusals: Refusals,
    pub kinds: Kinds,
}

/// What the jobs can be filtered by.
#[derive(Default)]
pub struct Choices {
    pub namespaces: Vec<String>,
    pub queues: Vec<String>,
    pub clusters: Vec<String>,
}

impl Snapshot {
    pub fn of(store: Store, unwatched: Arc<Unwatched>) -> Self {
        let summary = |job| JobSummary::of(&job, &store, &unwatched.positions, &unwatched.refusals);
        let jobs =
            || SubmittedJob::all(&store).into_iter().filter(SubmittedJob::is_worth_listing).map(summary);
        // With many jobs, each of the two takes about half of the time.
        let (jobs, fleet) = thread::scope(|scope| {
            let fleet = scope.spawn(|| FleetStatus::of(&store));
            (Vec::from_iter(jobs()), fleet.join().unwrap_or_else(|panic| resume_unwind(panic)))
        });
        let local_queues = Vec::from_iter(store.all::<LocalQueue>().map(LocalQueueSummary::of));
        Self {
            concerns: concerns(&fleet, &local_queues, &jobs),
            quota_tree: quota_tree(&store),
            lines: Lines::of(&jobs),
            choices: Choices::of(&jobs, &fleet),
            store: Arc::new(store),
            unwatched,
            fleet,
            local_queues,
            jobs,
        }
    }

    pub fn may_see(&self, resource: Resource) -> bool {
        self.store.why_unserved(resource).is_none()
    }
}

impl Unwatched {
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.positions, &self.why_no_positions, &self.refusals, self.kinds.len())
            == (&other.positions, &other.why_no_positions, &other.refusals, other.kinds.len())
    }
}

impl Choices {
    fn of(jobs: &[JobSummary], fleet: &FleetStatus) -> Self {
        let [mut namespaces, mut queues, mut clusters] = [(); 3].map(|()| BTreeSet::new());
        for job in jobs {
            namespaces.insert(&job.job.namespace);
            queues.extend(job.queue.iter().chain(&job.cluster_queue));
            clusters.extend(&job.clusters);
        }
        clusters.extend(fleet.clusters.iter().map(|worker| &worker.name));
        let [namespaces, queues, clusters] =
            [namespaces, queues, clusters].map(|set| set.into_iter().cloned().collect());
        Self { namespaces, queues, clusters }
    }
}
