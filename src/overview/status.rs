//! The workers and the manager's queues at a glance.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::amounts::{Gauges, queue_gauges};
use super::health::{HealthSummary, worker_gauges};
use super::job::ListedJob;
use super::state::JobState;
use super::unaccounted::UnaccountedCopies;
use super::waiting::WaitingJobs;
use crate::api::{ClusterQueue, MultiKueueCluster, keys};
use crate::store::Store;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetStatus {
    pub clusters: Vec<WorkerStatus>,
    pub cluster_queues: Vec<QueueStatus>,
    pub jobs: BTreeMap<JobState, usize>,
    pub awaited: Vec<WaitingJobs>,
}

#[derive(Serialize)]
pub struct WorkerStatus {
    pub name: String,
    #[serde(flatten)]
    pub health: HealthSummary,
    /// With the jobs that have yet to stop there.
    pub running: usize,
    pub offered: usize,
    pub unaccounted: Option<UnaccountedCopies>,
    pub quota: Gauges,
    pub server: Option<String>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct QueueStatus {
    pub name: String,
    #[serde(flatten)]
    pub health: HealthSummary,
    pub running: usize,
    pub waiting: usize,
    pub quota: Gauges,
    pub flavors: BTreeMap<String, Gauges>,
}

impl FleetStatus {
    pub fn of(store: &Store) -> Self {
        let mut clusters: BTreeMap<_, _> = store
            .all::<MultiKueueCluster>()
            .map(|it| (it.metadata.name.as_str(), WorkerStatus::of(it)))
            .collect();
        let mut queues: BTreeMap<_, _> =
            store.all::<ClusterQueue>().map(|it| (it.metadata.name.as_str(), QueueStatus::of(it))).collect();
        let mut jobs = BTreeMap::new();
        for job in ListedJob::all(store, None) {
            let state = job.state();
            *jobs.entry(state).or_default() += 1;
            if state.has_ended() {
                continue;
            }
            for name in job.clusters() {
                clusters.get_mut(&*name).into_iter().for_each(|worker| worker.running += 1);
            }
            for name in BTreeSet::from_iter(job.parts().flat_map(|part| &part.status.nominated_cluster_names))
            {
                clusters.get_mut(&**name).into_iter().for_each(|worker| worker.offered += 1);
            }
            if let Some(queue) = store.cluster_queue_of(job.lead).and_then(|name| queues.get_mut(name)) {
                *(if state.is_waiting() { &mut queue.waiting } else { &mut queue.running }) += 1;
            }
        }
        Self {
            clusters: clusters.into_values().collect(),
            cluster_queues: queues.into_values().collect(),
            jobs,
            awaited: WaitingJobs::all(store.all()),
        }
    }
}

impl WorkerStatus {
    fn of(cluster: &MultiKueueCluster) -> Self {
        let meta = &cluster.metadata;
        let mut labels = meta.labels.clone();
        labels.retain(|name, _| name != keys::MANAGED_BY && name != keys::JOIN_WORKER);
        Self {
            name: meta.name.clone(),
            health: HealthSummary::of_worker(cluster),
            running: 0,
            offered: 0,
            unaccounted: UnaccountedCopies::of(cluster),
            quota: worker_gauges(cluster),
            server: meta.annotation(keys::JOIN_SERVER).map(str::to_owned),
            labels: labels.into_iter().collect(),
        }
    }
}

impl QueueStatus {
    fn of(queue: &ClusterQueue) -> Self {
        let of_flavor = |name: &String| (name.clone(), queue_gauges(queue, Some(name)));
        Self {
            name: queue.metadata.name.clone(),
            health: HealthSummary::of(&queue.status.conditions),
            running: 0,
            waiting: 0,
            quota: queue_gauges(queue, None),
            flavors: queue.flavors().map(|flavor| of_flavor(&flavor.name)).collect(),
        }
    }
}
