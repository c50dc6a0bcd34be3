//! The synchronous core: takes in what watches and replies say, runs the decisions that this
//! affects, and hands back requests. It has no clock and no client, so the simulator runs it as is.
//!
//! [`Hub`] only routes: `changes`, `settings` and `replies` pass input to the components below, each of
//! which owns its state, and `reconcile` runs a task's decision on what they hold.

mod changes;
mod dispatches;
#[cfg(test)]
mod engine_tests;
mod fleet_view;
mod in_flight;
mod index;
mod local;
mod metrics;
mod owners;
mod provisioning;
mod queues;
mod reader;
mod recall;
mod reconcile;
mod reconcile_workload;
mod replies;
mod settings;
mod teams;
mod topologies;
mod troubles;
mod visibility;
mod watches;
mod work_queue;
mod workers;
mod workloads;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use self::dispatches::Dispatches;
use self::fleet_view::SchedulersFleet;
use self::in_flight::InFlight;
use self::local::LocalCluster;
use self::metrics::{GaugeSources, Meter};
use self::owners::OwnerIndex;
use self::provisioning::Provisions;
use self::queues::Queues;
use self::reader::Reader;
use self::topologies::Topologies;
use self::troubles::Troubles;
use self::work_queue::{Task, WorkQueue};
use self::workers::{WorkerNews, Workers};
use self::workloads::TrackedWorkloads;
use crate::api::{Event, Key, Placement, Request, Resource, Time, Workload};
use crate::config::Config;
use crate::jobs::JobKind;
use crate::metrics::Report;
use crate::queueing::ON_NODES;
use crate::queueing::scheduler::Verdict;
use crate::quota::Reach;
use crate::store::{PodSearch, Store, Watch};

pub use self::queues::Routes;
pub use self::reader::Reply;
pub use crate::federation::Provenance;

/// Tasks of a sweep between two looks at new input.
const SWEEP_BATCH: usize = 256;

pub struct Hub {
    local: LocalCluster,
    owners: OwnerIndex,

    // For the queueing controllers.
    workloads: TrackedWorkloads,
    queues: Queues,
    provisions: Provisions,
    topologies: Topologies,
    /// For Workloads whose job has stopped, and for jobs that wait to replace a pod.
    pod_searches: HashMap<Task, PodSearch>,

    // For the federation controllers.
    workers: Workers,
    dispatches: Dispatches,
    troubles: Troubles,

    work: WorkQueue,
    in_flight: InFlight,
    meter: Meter,
    is_leading: bool,
    output: Output,
}

#[derive(Default)]
pub struct Output {
    /// Each must be answered through [`Hub::finish`].
    pub requests: Vec<Request>,
    pub events: Vec<Event>,
}

impl Hub {
    #[cfg(test)]
    pub fn new(config: Arc<Config>, routes: Routes) -> Self {
        let kinds = crate::jobs::enabled(&config.frameworks);
        Self::with_kinds(config, kinds, routes)
    }

    pub fn with_kinds(config: Arc<Config>, kinds: Vec<&'static dyn JobKind>, routes: Routes) -> Self {
        Self {
            workloads: TrackedWorkloads::new(&config),
            local: LocalCluster::new(config, kinds),
            owners: OwnerIndex::default(),
            queues: Queues::new(routes),
            provisions: Provisions::default(),
            topologies: Topologies::default(),
            pod_searches: HashMap::default(),
            workers: Workers::default(),
            dispatches: Dispatches::default(),
            troubles: Troubles::default(),
            work: WorkQueue::default(),
            in_flight: InFlight::default(),
            meter: Meter::default(),
            is_leading: false,
            output: Output::default(),
        }
    }

    pub fn store(&self) -> &Store {
        self.local.store()
    }

    /// The worker on which the Workload runs or has ended, and what tells its copy there.
    pub fn whereabouts(&self, workload: &Workload, now: Time) -> Option<(String, Provenance)> {
        Some((Placement::cluster_of(&workload.status)?, Provenance::new(self.local.context(now), workload)))
    }

    pub fn local_watches(&self) -> &[Watch] {
        self.local.watches()
    }

    pub fn worker_watches(&self) -> Vec<Watch> {
        watches::on_worker(self.local.config(), self.local.kinds())
    }

    pub fn reader(&self, resource: Resource) -> Reader {
        Reader::new(resource, self.local.kind_at(resource))
    }

    pub fn is_synced(&self) -> bool {
        self.local.is_synced()
    }

    /// Starts deciding. A standby's watches may be behind the last leader's writes, so nothing is
    /// decided until each of `relisted` has been listed again.
    pub fn lead(&mut self, relisted: &[Resource]) {
        self.is_leading = true;
        self.workers.note_eligibility();
        self.topologies.outdate();
        for resource in relisted {
            self.local.store_mut().table(*resource).expect_list();
        }
        let watched = self.local.watches().iter().map(|watch| watch.resource);
        for resource in watched.filter(|it| !ON_NODES.contains(it)).chain([Resource::GROUPED_PODS]) {
            self.work.all(self.local.store(), resource, None);
        }
        let placed = self.workloads.scheduler().nodes().footprints();
        placed.for_each(|(workload, _)| self.work.now(Task::pods_of(workload)));
        self.work.workloads(self.dispatches.workloads_with_copies());
    }

    /// Decides all that is due. Call it after every batch of input, and at [`Hub::deadline`].
    pub fn poll(&mut self, now: Time) -> Output {
        if self.local.is_current() {
            if self.is_metering() {
                self.meter.begin_usage(self.local.store(), now);
            }
            self.in_flight.expire(now);
            self.work.release(now);
            self.owners.regroup(self.local.store_mut(), &mut self.work);
            self.queues.refresh(
                self.local.context(now),
                |name, queue| self.workloads.set_cluster_queue(name, queue),
                &mut self.work,
            );
            self.update_workloads(now);
            self.follow_topologies(now);
            if !self.is_leading {
                self.work = WorkQueue::default();
            } else if self.local.is_current() {
                // The sweep must not act on offers that the scheduler is about to change.
                if self.work.is_sweeping() && !self.in_flight.is_saturated() {
                    self.schedule(now);
                }
                self.sweep(now);
                self.decide(now);
            }
        }
        std::mem::take(&mut self.output)
    }

    pub fn deadline(&self) -> Option<Time> {
        // While the local cluster is busy, its replies bring the sweep's next turn.
        let at_once = (self.work.is_sweeping() && !self.in_flight.is_busy()).then(Time::default);
        at_once.or(self.work.deadline()).filter(|_| self.local.is_current())
    }

    pub fn measure(&mut self, now: Time) -> Report {
        let sources = GaugeSources {
            store: self.local.store(),
            config: self.local.config(),
            workloads: &self.workloads,
            queues: &self.queues,
            fleet: self.workers.fleet(),
            dispatches: &self.dispatches,
            now,
        };
        self.meter.measure(&sources, self.local.is_current(), self.is_leading)
    }

    /// Before [`Hub::lead`]: the last leader's [`Hub::usage_scraped_at`], from which this one counts on.
    pub fn inherit_usage(&mut self, scraped_at: Option<Time>) {
        self.meter.inherited_scrape = scraped_at;
    }

    pub fn usage_scraped_at(&self) -> Option<Time> {
        self.meter.usage_scraped_at()
    }

    /// Tells how long the last [`Hub::poll`] took, since the hub has no clock.
    pub fn count_step(&mut self, duration: Duration) {
        self.meter.count_step(duration);
    }

    fn is_metering(&self) -> bool {
        self.is_leading && self.local.config().metrics.address.is_some()
    }

    fn update_workloads(&mut self, now: Time) {
        for key in self.work.take_outdated() {
            self.work.now(Task::workload(&key));
            let had_room = self.workloads.scheduler().nodes().footprint(&key).is_some();
            if self.workloads.forget_if_gone(self.local.context(now), &key, &mut self.queues, &mut self.work)
            {
                self.workers.set_claims(&key, Default::default(), now);
                self.provisions.forget(&key);
                self.pod_searches.remove(&Task::workload(&key));
                self.dispatches.start_over(&key);
                self.troubles.unfollow(&key);
            }
            let reach = self.reach_of(&key, self.dispatches.known_state(&key), now);
            self.update_workload(&key, reach, now);
            self.follow_footprint(&key, had_room, now);
        }
    }

    fn update_workload(&mut self, key: &Key, reach: Option<Reach>, now: Time) {
        let known = (&self.owners, &self.in_flight);
        self.workloads.update(self.local.context(now), (key, reach), known, &mut self.queues, &mut self.work);
    }

    /// What follows from a swept task is urgent again, so each job is seen through before many begin.
    fn sweep(&mut self, now: Time) {
        for _ in 0..SWEEP_BATCH {
            let Some(task) = self.work.next_of_sweep(self.in_flight.is_busy(), now) else { break };
            let sent = self.output.requests.len();
            self.reconcile(&task, now);
            if self.output.requests.len() > sent {
                self.work.sweep_has_sent(now);
            }
        }
    }

    fn decide(&mut self, now: Time) {
        // Scheduling first lets a new Workload's first write be its reservation.
        while !self.in_flight.is_saturated() {
            let mut has_worked = self.schedule(now);
            while !self.in_flight.is_saturated()
                && let Some(task) = self.work.next()
            {
                self.reconcile(&task, now);
                has_worked = true;
            }
            if !has_worked {
                break;
            }
        }
    }

    /// Returns whether the scheduler gave any verdict.
    fn schedule(&mut self, now: Time) -> bool {
        let news = self.workers.take_news();
        if matches!(news, WorkerNews::Any) {
            self.renew_claims(now);
        }
        let context = self.local.context(now);
        self.workloads.note_workers(context.store, news);
        let mut fleet = SchedulersFleet { context, workers: &mut self.workers, dispatches: &self.dispatches };
        let verdicts = self.workloads.schedule(context, &mut fleet);
        let is_kept =
            |key: &Key| self.workloads.scheduler().place_in_line(key).is_some_and(|it| it.kept.is_some());
        self.work.workloads(&self.workers.take_lapsed_claims(is_kept));
        if self.is_metering() {
            self.meter.count_verdicts(self.local.store(), &verdicts);
        }
        // A stranded Workload may be in the way of one that has just been told to wait.
        if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Wait { .. })) {
            self.work.workloads(self.dispatches.stranded());
        }
        let has_verdicts = !verdicts.is_empty();
        for verdict in verdicts {
            if let Verdict::Wait { key, .. } = &verdict
                && let Some(queue) = context.store.get(key).and_then(|it| context.store.cluster_queue_of(it))
            {
                self.work.workloads(self.dispatches.waiting_alone(queue));
            }
            self.workloads.take_verdict(self.local.store(), verdict, &mut self.work);
        }
        has_verdicts
    }
}
