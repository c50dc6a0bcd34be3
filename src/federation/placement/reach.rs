//! What the scheduler has to know of one waiting Workload to find it a worker.

use std::sync::Arc;

use super::offers::OfferHistory;
use crate::api::{
    ClusterQueue, Placement, Resource, WithinClusterQueuePolicy, WorkerAnswer, Workload, WorkloadStatus,
    earlier_run, keys,
};
use crate::config::Dispatcher;
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::federation::copies::view::WorkloadView;
use crate::jobs::Job;
use crate::quota::{Bound, Reach, Standing, Waits};

impl<'a> WorkloadView<'a> {
    /// The manager's queue that charges the Workload, or would.
    pub fn cluster_queue(&self, status: &WorkloadStatus) -> Option<&'a ClusterQueue> {
        let store = self.context.store;
        let ahead = || store.local_queue_of(self.workload)?.spec.cluster_queue.as_deref();
        status.cluster_queue().map_or_else(|| store.named(ahead()?), |name| store.named(name))
    }

    pub fn waits(&self, status: &WorkloadStatus) -> Waits {
        let config = self.context.config;
        let has_other_checks = self.cluster_queue(status).is_some_and(|queue| queue.check_rules().len() > 1);
        // Only one of a group may have nominations while none of it runs.
        let may_have_siblings = self.owner.job().is_some_and(Job::has_many_workloads)
            || self.scheduling_objects.iter().any(|(resource, _)| *resource == Resource::POD_GROUP);
        if !config.is_queueing
            || config.multi_kueue.dispatcher != Dispatcher::BestFit
            || self.siblings.shared_worker().is_some()
        {
            Waits::WithQuota
        } else if has_other_checks || may_have_siblings {
            Waits::WithQuotaIfUncertain
        } else {
            Waits::InLine
        }
    }

    /// Whether holding quota there, while no other Workload waits, can keep none from starting.
    pub(super) fn has_plain_queue(&self, status: &WorkloadStatus) -> bool {
        let is_plain = |queue: &ClusterQueue| {
            queue.spec.cohort_name.is_none()
                && queue.spec.preemption.within_cluster_queue == WithinClusterQueuePolicy::Never
                && queue.spec.resource_groups.iter().all(|group| group.flavors.len() == 1)
        };
        let blocks_admission =
            self.context.config.wait_for_pods_ready.as_ref().is_some_and(|it| it.block_admission);
        !blocks_admission
            && self.waits(status) == Waits::InLine
            && self.cluster_queue(status).is_some_and(is_plain)
    }

    /// `None` for a Workload without a job to dispatch, which needs quota before its check can reject it.
    /// `run_on` is the worker of a run that goes on if the Workload gets quota.
    pub fn reach(&self, history: OfferHistory, run_on: Option<&Arc<str>>) -> Option<Reach> {
        // A gated job counts as dispatched only once its check is listed, which a new Workload's is not.
        let job = self
            .owner
            .job()
            .filter(|job| job.is_federated || (job.shape().is_gated() && job.is_behind_gate()))?;
        let stored = &self.workload.status;
        let run = run_on.and_then(|host| Some((host, self.reserved_in(self.copy(host, CopyRole::Placed)?)?)));
        // A found run has to be charged, even while its flavors cannot be seen.
        if run.is_none() && self.placement.as_ref().is_some_and(Placement::is_found) {
            return None;
        }
        let is_unaccounted =
            |copy: &RemoteCopy| copy.role == CopyRole::Unaccounted && self.may_be_of_this_job(copy.meta());
        let is_held = self.may_run_elsewhere()
            || earlier_run::exists(stored)
            || self.copies.iter().any(is_unaccounted)
            || self.missing_scheduling_object().is_some();
        let waits = self.waits(stored);
        let (bound, standings) = match run {
            Some((host, standing)) => (Bound::Running(host.clone()), vec![(host.clone(), standing)]),
            None if is_held => (Bound::Held, Vec::new()),
            None => (
                self.siblings.shared_worker().map_or(Bound::No, Bound::Beside),
                self.standings(history, waits),
            ),
        };
        let annotation = |name| Some((name, job.metadata.annotation(name)?.to_owned()));
        let mut kinds =
            Vec::from_iter(self.kind().into_iter().chain(self.scheduling_objects().map(|(it, _)| it)));
        kinds.dedup();
        let is_spared = |worker: &&Arc<str>| {
            let now = self.context.now;
            history.trials.why_failed(worker).is_some()
                || history.backoffs.spares(worker, history.trials.has_ever_passed(worker), now)
                || history.letdowns.spares(worker, self.on(worker).next().is_some(), now)
        };
        Some(Reach {
            local_queue: self.workload.local_queue(),
            kinds,
            annotations: [keys::CLUSTER_SELECTOR, keys::CLUSTER_PREFERENCE]
                .into_iter()
                .filter_map(annotation)
                .collect(),
            bound,
            waits,
            has_plain_queue: self.has_plain_queue(stored),
            standings,
            spared: self.known_workers().filter(is_spared).cloned().collect(),
        })
    }

    fn standings(&self, history: OfferHistory, waits: Waits) -> Vec<(Arc<str>, Standing)> {
        let (now, stored) = (self.context.now, &self.workload.status);
        let standing = |worker: &Arc<str>| {
            let copy =
                self.copy::<Workload>(worker, CopyRole::Candidate).filter(|it| !it.metadata.is_deleting());
            let is_barred = history.backoffs.current(worker, now).is_some() || self.is_blocked(worker);
            let is_offered = stored.nominated_cluster_names.iter().any(|name| **name == **worker);
            let is_gated =
                || self.answer(history.offers, &self.requested(stored), worker) == WorkerAnswer::Gated;
            match copy.and_then(|copy| self.reserved_in(copy)) {
                Some(reserved) if !is_barred => Some(reserved),
                _ if waits != Waits::InLine => None,
                _ if is_barred => Some(Standing::Barred),
                _ if self.is_doubted(history, worker) => Some(Standing::Doubted),
                _ => {
                    (is_offered && !self.workload.has_closed_gate() && is_gated()).then_some(Standing::Gated)
                }
            }
        };
        self.known_workers().filter_map(|worker| Some((worker.clone(), standing(worker)?))).collect()
    }

    fn known_workers(&self) -> impl Iterator<Item = &'a Arc<str>> {
        let listed =
            self.cluster_queue(&self.workload.status).into_iter().flat_map(|queue| self.listed_for(queue));
        listed.filter_map(|name| Some(self.fleet.get_key_value(name.as_str())?.0))
    }

    fn reserved_in(&self, copy: &Workload) -> Option<Standing> {
        let given = |name: &str| {
            let flavors = copy.assignment(name).into_iter().flat_map(|given| given.flavors.iter());
            flavors.map(|(resource, flavor)| (resource.clone(), flavor.clone())).collect()
        };
        let status = &copy.status;
        (status.has_quota() && !status.is_evicted() && !status.is_finished()).then(|| {
            Standing::Reserved(self.workload.spec.pod_sets.iter().map(|it| given(&it.name)).collect())
        })
    }
}
