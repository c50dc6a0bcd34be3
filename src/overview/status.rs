//! The workers and the manager's queues at a glance.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::amounts::{Gauge, Gauges, queue_gauges};
use super::backlog::{Backlog, Backlogs};
use super::domains::LevelSummary;
use super::health::{HealthSummary, worker_gauges};
use super::job::ListedJob;
use super::state::JobState;
use super::unaccounted::UnaccountedCopies;
use super::waiting::WaitingJobs;
use crate::api::{ClusterQueue, FlavorCapacity, FreeDomains, MultiKueueCluster, WorkerCapacity, keys};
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
    /// The jobs on the manager that could run there. Absent if the caller may not read where queues lead.
    pub waiting: Option<Backlog>,
    /// The worker's own. Empty where the hub has not stored them.
    pub flavors: BTreeMap<String, FlavorStatus>,
    pub server: Option<String>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct FlavorStatus {
    pub quota: Gauges,
    pub waiting: Option<Backlog>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub topology: Vec<LevelSummary>,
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
    /// By flavor, for this cluster's own nodes. A flavor of several queues is shown with the first.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub topology: BTreeMap<String, Vec<LevelSummary>>,
}

impl FleetStatus {
    pub fn of(store: &Store) -> Self {
        let listed = ListedJob::all(store, None);
        let backlogs = Backlogs::of(store, &listed);
        let mut clusters: BTreeMap<_, _> = store
            .all::<MultiKueueCluster>()
            .map(|it| (it.metadata.name.as_str(), WorkerStatus::of(it, backlogs.as_ref())))
            .collect();
        let mut queues: BTreeMap<_, _> =
            store.all::<ClusterQueue>().map(|it| (it.metadata.name.as_str(), QueueStatus::of(it))).collect();
        let mut jobs = BTreeMap::new();
        for job in &listed {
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
    pub fn is_empty(&self) -> bool {
        self.running + self.offered == 0 && self.unaccounted.is_none()
    }

    fn of<'a>(cluster: &'a MultiKueueCluster, backlogs: Option<&Backlogs<'a>>) -> Self {
        let meta = &cluster.metadata;
        let waiting = |flavor: Option<&str>| backlogs.map(|all| all.at(&meta.name, flavor));
        let of_flavor = |(name, flavor): (String, FlavorCapacity)| {
            let quota = flavor.nominal.iter().map(|(resource, nominal)| {
                let used = flavor.used.get(resource).copied().unwrap_or_default();
                (resource.clone(), Gauge::new(resource, used, *nominal))
            });
            let topology = flavor.domains.clone().map(LevelSummary::all).unwrap_or_default();
            let status = FlavorStatus { quota: quota.collect(), waiting: waiting(Some(&name)), topology };
            (name, status)
        };
        let mut labels = meta.labels.clone();
        labels.retain(|name, _| name != keys::MANAGED_BY && name != keys::JOIN_WORKER);
        Self {
            name: meta.name.clone(),
            health: HealthSummary::of_worker(cluster),
            running: 0,
            offered: 0,
            unaccounted: UnaccountedCopies::of(cluster),
            quota: worker_gauges(cluster),
            waiting: waiting(None),
            flavors: WorkerCapacity::of(cluster).flavors.into_iter().flatten().map(of_flavor).collect(),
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
            topology: FreeDomains::of(queue)
                .0
                .into_iter()
                .map(|(flavor, it)| (flavor, LevelSummary::all(it)))
                .collect(),
        }
    }
}
