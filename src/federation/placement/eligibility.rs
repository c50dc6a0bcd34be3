//! Which workers may be offered a Workload, and what keeps every one of them from starting it.

use std::sync::Arc;

use super::backoff::WorkerBackoffs;
use crate::api::{ClusterQueue, Stamp, UnseenReason, WorkloadStatus, keys};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::check::list_of;
use crate::federation::workers::fleet::WorkerCluster;
use crate::federation::workers::maintenance::{is_out_of_service, why_drained};
use crate::jobs::Job;

impl<'a> WorkloadView<'a> {
    /// The listed workers that people let the job go to, in order.
    pub(super) fn allowed(&self, status: &WorkloadStatus) -> Vec<&'a String> {
        let selectors = self.selectors(status);
        self.listed(status).iter().filter(|name| selectors.why_barred(name).is_none()).collect()
    }

    pub(super) fn listed_for(&self, queue: &ClusterQueue) -> &'a [String] {
        list_of(self.context.store, queue).and_then(Result::ok).map_or(&[], |list| &list.spec.clusters)
    }

    /// The same, or else the worker that has the rest of its group.
    pub(super) fn offerable(&self, status: &WorkloadStatus) -> Vec<String> {
        match self.siblings.shared_worker() {
            Some(shared) => Vec::from_iter(why_drained(self.context, &shared).is_none().then_some(shared)),
            None => self.allowed(status).into_iter().cloned().collect(),
        }
    }

    /// The allowed workers that could be sent a copy now.
    pub(super) fn usable(&self, backoffs: &WorkerBackoffs, status: &WorkloadStatus) -> Vec<&'a String> {
        self.allowed(status).into_iter().filter(|name| self.is_usable(backoffs, name)).collect()
    }

    pub(super) fn is_usable(&self, backoffs: &WorkerBackoffs, worker: &str) -> bool {
        self.is_up(worker) && backoffs.current(worker, self.context.now).is_none() && !self.is_blocked(worker)
    }

    /// The nominated workers that the job may go to.
    pub fn offered(&self) -> impl Iterator<Item = &'a Arc<str>> {
        let (stored, fleet) = (&self.workload.status, self.fleet);
        let is_nominated = |name: &&String| {
            stored.nominated_cluster_names.contains(name) || self.next_in_line() == Some(name)
        };
        // A worker that is off the list or cordoned keeps its running jobs, and so takes the rest of them.
        let shared_worker = self.siblings.shared_worker();
        let names = match &shared_worker {
            Some(shared_worker) if why_drained(self.context, shared_worker).is_some() => Vec::new(),
            Some(shared_worker) => Vec::from_iter(Some(shared_worker).filter(is_nominated)),
            None => {
                let (selectors, nominated) =
                    (self.selectors(stored), self.listed(stored).iter().filter(is_nominated));
                nominated.filter(|name| selectors.why_barred(name).is_none()).collect()
            }
        };
        let known = names.into_iter().filter_map(|name| Some(fleet.get_key_value(name.as_str())?.0));
        Vec::from_iter(known).into_iter()
    }

    /// A superseded or unaccounted copy that may still have pods. No new run starts beside it.
    pub fn lingering(&self) -> Option<&RemoteCopy<'a>> {
        // Only a worker that has been sent the Workload, or its job, may hold it up.
        let was_sent = |copy: &RemoteCopy| {
            Stamp::of(copy.meta()).is_some_and(|stamp| stamp.uid == self.workload.metadata.uid)
                || (copy.meta().annotation(keys::ORIGIN_UID).is_some()
                    && self.may_be_of_this_job(copy.meta()))
                || self.offered().any(|worker| worker == copy.worker)
        };
        self.copies.iter().find(|copy| match copy.role {
            CopyRole::Unaccounted => self.may_be_of_this_job(copy.meta()),
            CopyRole::Superseded => {
                copy.is_reachable
                    && copy.may_have_pods()
                    && was_sent(copy)
                    && !is_out_of_service(self.context.store, copy.worker)
            }
            _ => false,
        })
    }

    /// Whether the job's name is taken there by this hub's copy of an earlier job.
    pub fn is_blocked(&self, worker: &str) -> bool {
        let is_ours = [CopyRole::Candidate, CopyRole::Placed]
            .iter()
            .any(|role| self.copy::<Job>(worker, *role).is_some())
            || self.siblings.has_sibling_running_on(worker);
        let mut parts = self.owner.job().into_iter().flat_map(Job::parts);
        let is_taken = |remote: &WorkerCluster| parts.any(|part| remote.store.has_namesake(part));
        !is_ours && self.fleet.get(worker).is_some_and(is_taken)
    }

    /// What keeps the hub from seeing this job on the worker, if anything does.
    pub fn why_unseen(&self, worker: &str) -> Option<UnseenReason> {
        let Some(remote) = self.fleet.get(worker) else { return Some(UnseenReason::Unregistered) };
        let away = remote.health.away_since().filter(|_| !remote.health.is_connected());
        away.map(|_| UnseenReason::Unreachable)
            .or_else(|| self.why_unserved(worker).map(|_| UnseenReason::KindUnserved))
    }
}
