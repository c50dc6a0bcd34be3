//! The gauges of the workers.

use super::GaugeSources;
use crate::api::{Placement, Site, Workload, earlier_run, given_up};
use crate::metrics::{Series, own};

impl GaugeSources<'_> {
    pub(super) fn measure_workers(&self, series: &mut Series) {
        for (name, remote) in self.fleet {
            series.add(&own::WORKER_UP, &[name], remote.health.is_up().into());
            series.add(&own::WORKER_LOST, &[name], remote.health.is_timed_out().into());
            series.add(&own::WORKER_UNACCOUNTED, &[name], self.dispatches.unaccounted_on(name).count as f64);
            // A counter that starts at 1 shows no increase, so the first failover would raise no alert.
            for metric in [&own::WORKER_PLACED, &own::WORKER_COPIES, &own::WORKER_AWAITED, &own::FAILOVERS] {
                series.add(metric, &[name], 0.0);
            }
        }
        let workloads = || self.dispatches.workloads().filter_map(|key| self.store.get::<Workload>(key));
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
        for copy in self.dispatches.all_copies() {
            if let Site::Worker(name) = &copy.site {
                series.add(&own::WORKER_COPIES, &[name], 1.0);
            }
        }
    }
}
