//! The hub's metrics. Counters and histograms follow from stored changes and from replies, and only a
//! leader keeps them. Gauges cost nothing until a scrape reads them off the hub's components.

mod cohorts;
mod events;
mod queues;
mod usage;
mod workers;

use foldhash::HashMap;

use self::usage::UsageMeter;
use super::dispatches::Dispatches;
use super::queues::Queues;
use super::workloads::TrackedWorkloads;
use crate::api::{Key, LocalQueue, Resource, Time};
use crate::config::Config;
use crate::federation::Fleet;
use crate::metrics::{Report, Role, Series, own};
use crate::queueing::scheduler::Scheduler;
use crate::store::Store;

/// If nobody scrapes, the series of deleted objects go after this many deletions.
const DELETIONS_PER_SWEEP: usize = 256;

#[derive(Default)]
pub struct Meter {
    series: Series,
    /// When each Workload that awaits a worker got its quota. The stored time has only whole seconds.
    reserved_at: HashMap<Key, Time>,
    /// Whether the scheduler has reserved anything in this step, if it has given any verdict.
    attempt: Option<bool>,
    deletions: usize,
    /// From the first step as the leader.
    usage: Option<UsageMeter>,
    /// When the usage was last scraped from an earlier leader.
    pub inherited_scrape: Option<Time>,
}

/// What the gauges are read from.
pub struct GaugeSources<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub workloads: &'a TrackedWorkloads,
    pub queues: &'a Queues,
    pub fleet: &'a Fleet,
    pub dispatches: &'a Dispatches,
    pub now: Time,
}

impl Meter {
    /// Takes up the Workloads that were admitted before this replica led.
    pub fn begin_usage(&mut self, store: &Store, now: Time) {
        let since = self.inherited_scrape.map_or(now, |time| time.min(now));
        self.usage.get_or_insert_with(|| UsageMeter::resume(store.all(), since));
    }

    pub fn usage_scraped_at(&self) -> Option<Time> {
        self.usage.as_ref()?.scraped_at()
    }

    /// `is_current` if the store is synced and the local cluster can be reached.
    pub fn measure(&mut self, sources: &GaugeSources, is_current: bool, is_leading: bool) -> Report {
        if is_current {
            self.sweep_series(sources.store, sources.config, sources.workloads.scheduler());
        }
        let mut series = self.series.clone();
        series.add(&own::BUILD, &[env!("CARGO_PKG_VERSION")], 1.0);
        series.add(&own::SYNCED, &[], is_current.into());
        if let Some(usage) = &mut self.usage {
            usage.measure(&mut series, sources.now);
        }
        // Half a list would show as empty queues. Beside stock Kueue, the queues are stock's to show.
        if is_current && sources.config.is_queueing {
            sources.measure_queues(&mut series);
            sources.measure_cohorts(&mut series);
        }
        // A standby is not connected to the workers.
        if is_current && is_leading {
            sources.measure_workers(&mut series);
        }
        let role = match (is_leading, &sources.config.leader_election) {
            (true, Some(_)) => Role::Leader,
            (true, None) => Role::Standalone,
            (false, _) => Role::Follower,
        };
        Report { series, role }
    }

    /// Drops the series of queues, cohorts and workers that are gone.
    fn sweep_series(&mut self, store: &Store, config: &Config, scheduler: &Scheduler) {
        let exists = |resource, name: &str| store.find(resource, &Key::global(name)).is_some();
        self.series.retain(|labels| {
            let cluster_queue = labels.get("cluster_queue").or(labels.get("preempting_cluster_queue"));
            let local_queue = labels.get("namespace").zip(labels.get("name"));
            cluster_queue.is_none_or(|name| exists(Resource::CLUSTER_QUEUE, name))
                && labels.get("cluster").is_none_or(|name| exists(Resource::WORKER, name))
                && labels.get("cohort").is_none_or(|name| scheduler.knows_cohort(name))
                && local_queue.is_none_or(|(namespace, name)| {
                    store
                        .get(&Key::new(namespace, name))
                        .is_some_and(|queue| meters_local_queue(config, queue))
                })
        });
        self.deletions = 0;
    }
}

fn meters_local_queue(config: &Config, queue: &LocalQueue) -> bool {
    config.gates.local_queue_metrics
        && config.metrics.local_queues.as_ref().is_some_and(|wanted| wanted.matches(&queue.metadata.labels))
}
