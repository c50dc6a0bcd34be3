//! The hub's metrics. Counters and histograms follow from stored changes and from replies, and only a
//! leader keeps them. Gauges cost nothing until a scrape reads them off the hub's totals.

mod cohorts;
mod events;
mod queues;

use foldhash::HashMap;

use super::Hub;
use crate::api::{Key, LocalQueue, Resource, Site, Time, Workload};
use crate::federation::{Placement, earlier_run, given_up};
use crate::metrics::{Report, Role, Series, own};

/// If nobody scrapes, the series of deleted objects go after this many deletions.
const DELETIONS_PER_SWEEP: usize = 256;

#[derive(Default)]
pub struct Meter {
    series: Series,
    /// When each Workload that awaits a worker got its quota. The stored time has only whole seconds.
    reserved_at: HashMap<Key, Time>,
    /// Whether the scheduler has reserved anything in this step, if it has ruled at all.
    attempt: Option<bool>,
    deletions: usize,
}

impl Hub {
    pub fn measure(&mut self) -> Report {
        let is_current = self.is_synced() && !self.is_cut_off;
        if is_current {
            self.sweep_series();
        }
        let mut series = self.meter.series.clone();
        series.add(&own::BUILD, &[env!("CARGO_PKG_VERSION")], 1.0);
        series.add(&own::SYNCED, &[], is_current.into());
        // Half a list would show as empty queues. Beside stock Kueue, the queues are stock's to show.
        if is_current && self.basis.config.is_queueing {
            self.measure_queues(&mut series);
            self.measure_cohorts(&mut series);
        }
        // A standby is not connected to the workers.
        if is_current && self.is_leading {
            self.measure_workers(&mut series);
        }
        let role = match (self.is_leading, &self.basis.config.leader_election) {
            (true, Some(_)) => Role::Leader,
            (true, None) => Role::Standalone,
            (false, _) => Role::Follower,
        };
        Report { series, role }
    }

    fn measure_workers(&self, series: &mut Series) {
        for (name, remote) in &self.fleet {
            series.add(&own::WORKER_UP, &[name], remote.health.is_up().into());
            series.add(&own::WORKER_LOST, &[name], remote.health.is_lost().into());
            series.add(&own::WORKER_UNACCOUNTED, &[name], self.leftovers.unaccounted_on(name).count as f64);
            // A counter that starts at 1 shows no increase, so the first failover would raise no alert.
            for metric in [&own::WORKER_PLACED, &own::WORKER_COPIES, &own::WORKER_AWAITED, &own::FAILOVERS] {
                series.add(metric, &[name], 0.0);
            }
        }
        let workloads = || self.concerns.all().filter_map(|key| self.basis.store.get::<Workload>(key));
        for placement in workloads().filter_map(|workload| Placement::of(&workload.status)) {
            if placement.awaited().is_some() {
                series.add(&own::WORKER_AWAITED, &[&placement.cluster], 1.0);
            }
        }
        let deleted = workloads().filter(|workload| workload.metadata.is_deleting());
        let unseen = workloads().filter(|workload| earlier_run::unseen_since(&workload.status).is_some());
        let earlier = unseen.flat_map(|workload| earlier_run::workers(&workload.status));
        for name in deleted.flat_map(|workload| given_up::workers(&workload.status)).chain(earlier) {
            series.add(&own::WORKER_AWAITED, &[name], 1.0);
        }
        let unfinished = workloads().filter(|workload| !workload.status.is_finished());
        for name in unfinished.filter_map(|workload| workload.status.cluster_name.as_deref()) {
            if self.fleet.contains_key(name) {
                series.add(&own::WORKER_PLACED, &[name], 1.0);
            }
        }
        for copy in self.copies.values() {
            if let Site::Worker(name) = &copy.site {
                series.add(&own::WORKER_COPIES, &[name], 1.0);
            }
        }
    }

    /// Drops the series of queues, cohorts and workers that are gone.
    fn sweep_series(&mut self) {
        let mut series = std::mem::take(&mut self.meter.series);
        let store = &self.basis.store;
        let exists = |resource, name: &str| store.find(resource, &Key::global(name)).is_some();
        series.retain(|labels| {
            let cluster_queue = labels.get("cluster_queue").or(labels.get("preempting_cluster_queue"));
            let local_queue = labels.get("namespace").zip(labels.get("name"));
            cluster_queue.is_none_or(|name| exists(Resource::CLUSTER_QUEUE, name))
                && labels.get("cluster").is_none_or(|name| exists(Resource::WORKER, name))
                && labels.get("cohort").is_none_or(|name| self.scheduler.knows_cohort(name))
                && local_queue.is_none_or(|(namespace, name)| {
                    store.get(&Key::new(namespace, name)).is_some_and(|queue| self.meters_local_queue(queue))
                })
        });
        (self.meter.series, self.meter.deletions) = (series, 0);
    }

    fn is_metering(&self) -> bool {
        self.is_leading && self.basis.config.metrics.address.is_some()
    }

    fn meters_local_queue(&self, queue: &LocalQueue) -> bool {
        let config = &self.basis.config;
        config.gates.local_queue_metrics
            && (config.metrics.local_queues.as_ref())
                .is_some_and(|wanted| wanted.matches(&queue.metadata.labels))
    }
}
