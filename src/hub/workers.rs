//! The connected workers: keeps each one's health and estimate of free quota in step with what it shows.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::work_queue::{Task, WorkQueue};
use crate::api::{
    AdmissionCheck, AdmissionCheckStatus, ChoiceReason, ClusterQueue, Key, MultiKueueCluster, Plan, Resource,
    Time, Unaccounted, Workload,
};
use crate::federation;
use crate::federation::{Fleet, QuotaAutomation, QuotaClaim, QuotaClaims, StockHubDetector, WorkerCluster};
use crate::quota::Opening;
use crate::store::{Context, Delta, Link, Store};

/// Changes to a worker's queues are gathered for this long, as they are on no job's path.
pub const COALESCING: Duration = Duration::from_millis(500);

/// The workers on which a waiting Workload may have a new chance.
pub enum WorkerNews {
    Any,
    Of(BTreeSet<Arc<str>>),
}

#[derive(Default)]
pub struct Workers {
    fleet: Fleet,
    /// The workers whose estimate each Workload bears on.
    claims: HashMap<Key, Vec<Arc<str>>>,
    /// Those for which the scheduler has claimed room, for as long as it may yet change its mind.
    claimants: BTreeSet<Key>,
    /// Those whose run has ended while they still hold the manager's quota.
    ended: BTreeSet<Key>,
    /// Which workers are eligible may have changed.
    has_news: bool,
    /// The manager's ClusterQueues whose quota follows the workers'.
    automated: BTreeSet<Key>,
    stock_hub: StockHubDetector,
}

impl Workers {
    pub fn fleet(&self) -> &Fleet {
        &self.fleet
    }

    pub fn store_mut(&mut self, worker: &str) -> Option<&mut Store> {
        self.fleet.get_mut(worker).map(|remote| &mut remote.store)
    }

    /// Forgets all about the worker, and starts anew if it `exists`.
    pub fn replace(&mut self, worker: &Arc<str>, exists: bool) {
        match exists {
            true => self.fleet.insert(worker.clone(), WorkerCluster::default()),
            false => self.fleet.remove(worker),
        };
    }

    /// Returns whether its jobs must be looked at again, or `None` for a worker that is not known.
    pub fn observe_link(&mut self, worker: &str, link: Link, now: Time) -> Option<bool> {
        let WorkerCluster { health, store, .. } = self.fleet.get_mut(worker)?;
        let before = health.summary();
        if link == Link::Connecting {
            store.expect_another_cluster();
        }
        health.observe(link, now);
        Some(before != health.summary())
    }

    /// For when the hub has itself been cut off, so that the failures it saw say nothing about the workers.
    pub fn distrust_failures(&mut self) {
        self.fleet.values_mut().for_each(|remote| remote.health.distrust_failures());
    }

    /// Returns whether the worker is known.
    pub fn recognise_as_manager(&mut self, worker: &str) -> bool {
        self.fleet.get_mut(worker).map(|remote| remote.health.recognise_manager()).is_some()
    }

    /// A write to the status of its MultiKueueCluster has succeeded.
    pub fn count_report(&mut self, worker: &str, has_changed_active: bool, now: Time) {
        let workers = self.fleet.len();
        if let Some(remote) = self.fleet.get_mut(worker) {
            remote.health.count_report(has_changed_active, workers, now);
        }
    }

    /// Returns whether its jobs must be looked at again.
    pub fn reconcile(
        &mut self,
        context: Context,
        key: &Key,
        unaccounted: &Unaccounted,
        plan: &mut Plan,
    ) -> bool {
        let Some((cluster, remote)) =
            context.store.get::<MultiKueueCluster>(key).zip(self.fleet.get_mut(&key.name))
        else {
            return false;
        };
        let (before, timeout) = (remote.health.summary(), context.config.multi_kueue.worker_lost_timeout);
        remote.quota.settle(context.now, plan);
        remote.health.reconcile(cluster, (&remote.store, unaccounted), timeout, context.now, plan);
        let is_grace_over = federation::is_grace_over(cluster, context.now, plan);
        let was_grace_over = std::mem::replace(&mut remote.is_grace_over, is_grace_over);
        before != remote.health.summary() || is_grace_over != was_grace_over
    }

    /// Takes in a change that the worker's store holds already.
    pub fn absorb(
        &mut self,
        worker: &str,
        resource: Resource,
        delta: &Delta,
        now: Time,
        work: &mut WorkQueue,
    ) {
        let Some(WorkerCluster { quota, store, .. }) = self.fleet.get_mut(worker) else { return };
        quota.absorb(store, resource, delta, now);
        if resource == Resource::WORKLOAD || federation::is_quota_kind(resource) {
            work.at(Task::worker(worker), now + COALESCING);
        }
    }

    /// After a list of one of the worker's kinds, or a refusal of one.
    pub fn take_stock(&mut self, worker: &str, now: Time, work: &mut WorkQueue) {
        if let Some(WorkerCluster { quota, store, .. }) = self.fleet.get_mut(worker) {
            quota.take_stock(store);
            work.at(Task::worker(worker), now + COALESCING);
            self.queue_automated(now, work);
        }
    }

    pub fn note_eligibility(&mut self) {
        self.has_news = true;
    }

    pub fn take_news(&mut self) -> WorkerNews {
        let workers =
            self.fleet.iter_mut().filter_map(|(name, remote)| remote.quota.take_news().then(|| name.clone()));
        let workers = workers.collect();
        if std::mem::take(&mut self.has_news) { WorkerNews::Any } else { WorkerNews::Of(workers) }
    }

    /// For a change of a Workload copy. The scheduler sees the room before the Workload's own decision runs.
    pub fn note_end(&mut self, manager: &Store, worker: &str, delta: &Delta) {
        let [was, is] = delta.both::<Workload>().map(|copy| copy.map(|it| &it.status));
        let runs_there = |it: &Workload| it.status.cluster_name.as_deref() == Some(worker);
        if was.is_some_and(|it| it.is_charged())
            && is.is_some_and(|it| it.is_finished() && !it.is_charged())
            && manager.get(&delta.key).is_some_and(runs_there)
        {
            self.ended.insert(delta.key.clone());
        }
    }

    pub fn ended(&self) -> &BTreeSet<Key> {
        &self.ended
    }

    /// For the scheduler, which chooses one worker.
    pub fn claim(&mut self, workload: &Key, opening: &Opening) {
        let workers = self.claims.entry(workload.clone()).or_default();
        workers.retain(|worker| *worker != opening.worker);
        for worker in &*workers {
            self.fleet
                .get_mut(worker)
                .into_iter()
                .for_each(|remote| remote.quota.promise(workload, None, false));
        }
        workers.push(opening.worker.clone());
        if let Some(WorkerCluster { quota, .. }) = self.fleet.get_mut(&opening.worker) {
            quota.set_unbacked(workload, false);
            quota.promise(workload, opening.share.clone(), opening.reason == ChoiceReason::KeptRoom);
        }
        self.claimants.insert(workload.clone());
    }

    /// The Workloads for which the scheduler keeps room no longer. Their own decisions settle what they claim.
    pub fn take_lapsed_claims(&mut self, is_kept: impl Fn(&Key) -> bool) -> Vec<Key> {
        self.claimants.extract_if(.., |key| !is_kept(key)).collect()
    }

    /// Replaces all that the Workload has claimed on any worker.
    pub fn set_claims(&mut self, workload: &Key, mut claims: QuotaClaims, now: Time) {
        match claims.values().any(|claim| claim.has_ended) {
            true => self.ended.insert(workload.clone()),
            false => self.ended.remove(workload),
        };
        let old = match claims.is_empty() {
            true => self.claims.remove(workload),
            false => self.claims.insert(workload.clone(), claims.keys().cloned().collect()),
        };
        old.into_iter().flatten().for_each(|worker| _ = claims.entry(worker).or_default());
        for (worker, claim) in claims {
            let QuotaClaim { share, is_kept, is_unbacked, refusal, is_unresponsive, ignores_flavors, .. } =
                claim;
            let Some(WorkerCluster { quota, .. }) = self.fleet.get_mut(&worker) else { continue };
            if is_unresponsive {
                quota.doubt(now);
            }
            quota.ignores_flavors |= ignores_flavors;
            quota.promise(workload, share, is_kept);
            quota.set_unbacked(workload, is_unbacked);
            quota.set_refusal(workload, refusal);
        }
    }

    /// For the manager's ClusterQueue at `key`, which `local_queues` lead to.
    pub fn automate_quota<'a>(
        &mut self,
        context: Context,
        key: &Key,
        local_queues: impl Iterator<Item = &'a Key>,
    ) -> QuotaAutomation {
        let queue = context.store.get::<ClusterQueue>(key).filter(|_| context.config.gates.multi_kueue);
        let automation = queue
            .map(|queue| federation::automate(context, &self.fleet, queue, local_queues))
            .unwrap_or_default();
        match automation.is_wanted() {
            true => self.automated.insert(key.clone()),
            false => self.automated.remove(key),
        };
        automation
    }

    /// Lines up the ClusterQueues whose quota follows the workers'.
    pub fn queue_automated(&self, now: Time, work: &mut WorkQueue) {
        for key in &self.automated {
            work.at(Task::new(Resource::CLUSTER_QUEUE, key), now + COALESCING);
        }
    }

    /// Whether stock Kueue's own hub runs beside this one, which then dispatches nothing.
    pub fn has_stock_hub(&self) -> bool {
        self.stock_hub.is_present()
    }

    /// For every version of an AdmissionCheck that a write has stored.
    pub fn observe_check(&mut self, check: &AdmissionCheck) {
        self.stock_hub.observe(check);
    }

    /// The status that a MultiKueue AdmissionCheck should have, if this hub is to write it.
    pub fn check_status(
        &mut self,
        context: Context,
        check: &AdmissionCheck,
        plan: &mut Plan,
    ) -> Option<AdmissionCheckStatus> {
        let wanted = || federation::check_status(context.store, &self.fleet, check, context.now);
        match context.config.is_queueing {
            true => context.config.gates.multi_kueue.then(wanted),
            false => Some(self.stock_hub.reconcile(check, wanted(), context.now, plan)),
        }
    }
}
