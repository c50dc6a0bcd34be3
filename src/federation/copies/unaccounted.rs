//! Runs that the manager has no record of, as after a restore from a backup. They are never killed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::remote_copy::{CopyRole, RemoteCopy, is_admitted};
use super::view::WorkloadView;
use crate::api::{Meta, MultiKueueCluster, Stamp, UnaccountedCopy, Workload, given_up, lost_runs};
use crate::federation::workers::fleet::Fleet;
use crate::federation::workers::maintenance::is_out_of_service;
use crate::jobs::Job;
use crate::store::Store;

/// Of the copies at `suspects`, marks those that are part of a run, unless a person wants it removed.
pub(super) fn spare(manager: &Store, fleet: &Fleet, copies: &mut [RemoteCopy], suspects: &[usize]) {
    let workers = BTreeSet::from_iter(suspects.iter().filter_map(|at| Some(copies.get(*at)?.worker)));
    for worker in workers {
        let there =
            Vec::from_iter(suspects.iter().filter_map(|at| copies.get(*at)).filter(|it| it.worker == worker));
        if !fleet.get(worker).is_some_and(|remote| shows_a_run(&remote.store, &there)) {
            continue;
        }
        let is_discarded = manager.named::<MultiKueueCluster>(worker).is_some_and(|cluster| {
            cluster.discarded().any(|uid| there.iter().any(|copy| copy.meta().uid == uid))
        });
        let is_released = is_discarded || is_out_of_service(manager, worker);
        for at in suspects {
            if let Some(copy) = copies.get_mut(*at).filter(|copy| copy.worker == worker) {
                copy.role = if is_released { CopyRole::Superseded } else { CopyRole::Unaccounted };
            }
        }
    }
}

fn shows_a_run(worker: &Store, copies: &[&RemoteCopy]) -> bool {
    let is_started = |workload: &Workload| {
        is_admitted(workload)
            && !workload.status.is_finished()
            && !workload.metadata.owner_references.is_empty()
    };
    let has_started_workload =
        copies.iter().any(|copy| !copy.is_job() && copy.workload().is_none_or(is_started));
    let runs = |job: &Job| {
        let is_its = |group: &Workload| group.metadata.is_owned_by(&job.metadata.uid);
        let owns_started =
            || worker.within(&job.metadata.namespace).any(|group| is_started(group) && is_its(group));
        has_started_workload || job.shape().is_running_copy(job, &owns_started)
    };
    let mut jobs = copies.iter().filter(|copy| copy.is_job()).peekable();
    match jobs.peek() {
        None => has_started_workload,
        Some(_) => {
            jobs.any(|copy| copy.may_have_pods() && !copy.meta().is_deleting() && copy.job().is_none_or(runs))
        }
    }
}

/// What people are shown: the jobs, or the Workload copy if that is all there is.
pub fn listing(copies: &[RemoteCopy]) -> Vec<(Arc<str>, UnaccountedCopy)> {
    let spared = || copies.iter().filter(|copy| copy.role == CopyRole::Unaccounted);
    let is_shown = |copy: &&RemoteCopy| {
        copy.may_have_pods() || !spared().any(|other| other.worker == copy.worker && other.is_job())
    };
    let describe = |copy: &RemoteCopy| {
        let (meta, kind) = (copy.meta(), copy.resource.kind.into());
        (copy.worker.clone(), UnaccountedCopy { key: meta.key(), kind, uid: meta.uid.clone() })
    };
    spared().filter(is_shown).map(describe).collect()
}

impl WorkloadView<'_> {
    pub(super) fn spare_unaccounted(&mut self) {
        let has_other_run = self.has_run();
        let is_suspect = |copy: &RemoteCopy| {
            matches!(copy.role, CopyRole::Superseded | CopyRole::Candidate)
                && (copy.is_job() || !copy.meta().owner_references.is_empty())
                && self.is_unexplained(copy.worker, copy.meta(), has_other_run)
        };
        let suspects = self.copies.iter().enumerate().filter(|(_, copy)| is_suspect(copy));
        let suspects = Vec::from_iter(suspects.map(|(at, _)| at));
        spare(self.context.store, self.fleet, &mut self.copies, &suspects);
    }

    fn was_lost(&self, stamp: Stamp) -> bool {
        self.job().is_some_and(|job| lost_runs::has(&job.metadata, stamp))
    }

    /// Whether a job copy is seen that the manager's record leads to.
    pub fn has_run(&self) -> bool {
        self.copies
            .iter()
            .any(|copy| copy.is_job() && matches!(copy.role, CopyRole::Placed | CopyRole::Shared))
    }

    /// For a copy that is not the placed one: whether the manager holds no reason to remove it.
    pub fn is_unexplained(&self, worker: &str, copy: &Meta, has_other_run: bool) -> bool {
        let (status, placement) = (&self.workload.status, self.placement.as_ref());
        match Stamp::of(copy) {
            _ if !self.may_be_of_this_job(copy) => !self.is_stamped(copy),
            _ if self.is_over() => false,
            None => placement.is_none() && status.attempt() == 0,
            Some(stamp) if self.is_stamped(copy) => placement.is_none_or(|placement| {
                stamp.attempt > placement.attempt
                    || (stamp.attempt == placement.attempt && stamp.cluster != placement.cluster)
            }),
            Some(stamp) => {
                !has_other_run
                    && !self.was_lost(stamp)
                    && given_up::workers(status).all(|name| name != worker)
            }
        }
    }
}
