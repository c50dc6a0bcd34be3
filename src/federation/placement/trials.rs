//! Before the manager evicts anyone for a job, the chosen worker has to show that it would take that job.
//! This is what is remembered of those trials, and when one may include a probe.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::backoff::WorkerBackoffs;
use crate::api::{
    ClusterQueue, Outcome, ReclaimWithinCohortPolicy, Site, Target, Time, WorkerReason, Workload,
};
use crate::config::Dispatcher;
use crate::federation::copies::build::gates_preemption;
use crate::federation::copies::dependencies::Dependencies;
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::RequestedQuota;
use crate::quota::{Fit, VICTIMS_PERIOD};
use crate::store::Store;

#[derive(Default)]
pub struct Trials {
    under_way: BTreeMap<Arc<str>, Trial>,
    /// A worker that has failed its trial is tried again until it passes, and has no victims meanwhile.
    pub(super) failures: WorkerBackoffs,
    /// Each worker that has ever passed. While the Workload waits, with when, and for which generation.
    passes: BTreeMap<Arc<str>, Option<(Time, i64)>>,
}

pub struct Trial {
    pub since: Time,
    generation: i64,
    pub dry_runs: BTreeMap<Target, Outcome<()>>,
    pub dependencies: Dependencies,
    /// The dry runs have all succeeded.
    pub is_creatable: bool,
    /// Since when the worker has held a probe or an offer.
    pub asked_at: Option<Time>,
}

impl Trials {
    pub fn is_empty(&self) -> bool {
        self.under_way.is_empty() && self.failures.is_empty() && self.passes.is_empty()
    }

    /// Those that a decision has to go on with, or to begin. `wanted` is the scheduler's.
    pub fn due(&self, workload: &Workload, wanted: Option<&Arc<str>>, now: Time) -> Vec<Arc<str>> {
        let new = wanted.filter(|it| !self.has_passed(workload, it, now)).into_iter();
        let mut due =
            Vec::from_iter(self.under_way.keys().chain(self.failures.workers()).chain(new).cloned());
        due.retain(|worker| self.failures.current(worker, now).is_none());
        due.sort();
        due.dedup();
        due
    }

    /// Lends the trial to a decision. It starts over if the Workload has been edited.
    pub fn take(&mut self, workload: &Workload, worker: &str, now: Time) -> Trial {
        let generation = workload.metadata.generation;
        self.under_way.remove(worker).filter(|trial| trial.generation == generation).unwrap_or(Trial {
            since: now,
            generation,
            dry_runs: BTreeMap::new(),
            dependencies: Dependencies::default(),
            is_creatable: false,
            asked_at: None,
        })
    }

    pub fn go_on(&mut self, worker: Arc<str>, trial: Trial) {
        self.under_way.insert(worker, trial);
    }

    pub fn pass(&mut self, worker: Arc<str>, trial: &Trial, now: Time) {
        self.failures.forget(&worker);
        self.passes.insert(worker, Some((now, trial.generation)));
    }

    pub fn fail(&mut self, worker: &Arc<str>, why: WorkerReason, now: Time) {
        self.failures.start(worker, why, now);
    }

    pub fn forget_failure(&mut self, worker: &str) {
        self.failures.forget(worker);
    }

    pub fn forget_failures(&mut self) {
        self.failures.clear();
    }

    /// For a Workload that waits no longer.
    pub fn end(&mut self) {
        self.under_way.clear();
        self.failures.clear();
        self.passes.values_mut().for_each(|pass| *pass = None);
    }

    /// Whether it is a probe whose answer is awaited.
    pub fn needs(&self, copy: &RemoteCopy) -> bool {
        copy.role == CopyRole::Probe && !copy.meta().is_deleting() && self.under_way.contains_key(copy.worker)
    }

    pub fn has_passed(&self, workload: &Workload, worker: &str, now: Time) -> bool {
        let is_valid = |(at, generation): (Time, i64)| {
            now < at + VICTIMS_PERIOD && generation == workload.metadata.generation
        };
        self.passes.get(worker).is_some_and(|pass| pass.is_some_and(is_valid))
    }

    pub fn has_ever_passed(&self, worker: &str) -> bool {
        self.passes.contains_key(worker)
    }

    pub fn why_failed(&self, worker: &str) -> Option<&WorkerReason> {
        self.failures.last_failure(worker)
    }

    /// Those that have just let the time for a first trial pass.
    pub(super) fn unresponsive(&self, now: Time) -> impl Iterator<Item = &Arc<str>> {
        self.failures.workers().filter(move |worker| {
            self.failures.current(worker, now).is_some_and(|it| it.why == WorkerReason::OfferUntaken)
        })
    }

    pub fn saw_dry_run(&mut self, target: &Target, outcome: Outcome<()>) {
        if let Site::Worker(worker) = &target.site
            && let Some(trial) = self.under_way.get_mut(worker)
        {
            trial.dry_runs.insert(target.clone(), outcome);
        }
    }

    pub fn saw_dependency(&mut self, target: &Target, outcome: &Outcome) {
        self.under_way.values_mut().for_each(|trial| trial.dependencies.observe(target, outcome));
    }
}

impl WorkloadView<'_> {
    /// Whether the worker may be sent a probe, for which it must not preempt.
    pub fn may_probe(&self, requested: &RequestedQuota, worker: &str) -> bool {
        let (config, Some(remote)) = (self.context.config, self.fleet.get(worker)) else { return false };
        let is_harmless = (gates_preemption(config) && remote.quota.heeds_gates)
            || !may_reclaim_at_any_priority(&remote.store, self.workload)
            || !matches!(self.fit(requested, worker), Fit::Preempting | Fit::PerhapsPreempting);
        // Scheduling objects, which its queue would ask for, go only to a nominated worker.
        is_harmless
            && config.multi_kueue.dispatcher != Dispatcher::External
            && self.scheduling_objects().next().is_none()
    }
}

fn may_reclaim_at_any_priority(worker: &Store, workload: &Workload) -> bool {
    let is_borrowing = |queue: &ClusterQueue| {
        let mut used = queue.status.flavors_reservation.iter().flat_map(|flavor| &flavor.resources);
        used.any(|it| it.borrowed.unwrap_or_default().amount(&it.name) > 0)
    };
    worker.cluster_queue_of(workload).and_then(|name| worker.named::<ClusterQueue>(name)).is_some_and(|own| {
        own.spec.preemption.reclaim_within_cohort == ReclaimWithinCohortPolicy::Any
            && worker
                .all()
                .any(|other: &ClusterQueue| other.metadata.name != own.metadata.name && is_borrowing(other))
    })
}
