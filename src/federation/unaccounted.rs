//! Runs that the manager has no record of, as after a restore from a backup. They are never killed.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::copy::Stamp;
use super::dispatch::Dispatch;
use super::held::RemoteCopy;
use super::placement::{Placement, PlacementState};
use super::run::is_admitted;
use super::steering::is_out_of_service;
use super::view::{CopyRole, Fleet, WorkloadView};
use super::{given_up, identity};
use crate::api::{Meta, MultiKueueCluster, UnaccountedCopy, Workload, keys};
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
        let is_its =
            |group: &Workload| group.metadata.owner_references.iter().any(|it| it.uid == job.metadata.uid);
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
pub(super) fn listing(copies: &[RemoteCopy]) -> Vec<(Arc<str>, UnaccountedCopy)> {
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

    /// Whether a job copy is seen that the manager's record leads to.
    pub(super) fn has_run(&self) -> bool {
        self.copies
            .iter()
            .any(|copy| copy.is_job() && matches!(copy.role, CopyRole::Placed | CopyRole::Shared))
    }

    /// For a copy that is not the placed one: whether the manager holds no reason to remove it.
    pub(super) fn is_unexplained(&self, worker: &str, copy: &Meta, has_other_run: bool) -> bool {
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

    /// Whether it was made for this very Workload.
    pub(super) fn is_stamped(&self, copy: &Meta) -> bool {
        copy.annotation(keys::STAMP_UID) == Some(&self.workload.metadata.uid)
    }

    /// False only for a copy that names another job as its original.
    pub(super) fn may_be_of_this_job(&self, copy: &Meta) -> bool {
        copy.annotation(keys::ORIGIN_UID).is_none_or(|uid| {
            self.workload.metadata.owner_references.iter().any(|owner| owner.uid == uid)
                || self.owner.job().into_iter().flat_map(Job::parts).any(|part| part.origin_uid() == uid)
        })
    }

    /// An unaccounted run of this very Workload, which the record can be made to lead to.
    pub(super) fn found(&self) -> Option<Placement> {
        let is_open = self.workload.status.cluster_name.is_none() && self.job().is_some();
        self.copies.iter().find_map(|copy| self.found_by(copy)).filter(|_| is_open)
    }

    fn found_by(&self, copy: &RemoteCopy) -> Option<Placement> {
        if copy.role != CopyRole::Unaccounted || !self.is_up(copy.worker) {
            return None;
        }
        let Stamp { uid, attempt, cluster } =
            Stamp::of(copy.meta()).unwrap_or(self.stamp(copy.worker, self.workload.status.attempt()));
        (uid == self.workload.metadata.uid).then(|| Placement {
            cluster: cluster.to_owned(),
            attempt,
            state: PlacementState::Found,
        })
    }
}

impl Dispatch<'_> {
    /// Follows a found run until the Workload has quota for it, and makes it the winner then.
    pub(super) fn take_up(&mut self, placement: &Placement) {
        let (view, workload, now) = (self.view, self.view.workload, self.view.context.now);
        if view.placement.as_ref() != Some(placement) {
            return self.record_find(placement);
        }
        let is_unwanted =
            !workload.spec.active || workload.metadata.is_deleting() || workload.status.is_finished();
        if is_unwanted || view.is_host_out_of_service() {
            return self.stop(placement);
        }
        self.remove_all_but(&[CopyRole::Placed, CopyRole::Aliased]);
        self.show_stopped();
        let host = match self.look(placement) {
            Ok(Some(host)) => host,
            Ok(None) => return,
            Err(blocker) => {
                let state = PlacementState::FoundUnwatched(
                    placement.awaited().map_or(now, |(since, _)| since),
                    blocker,
                );
                placement.record(state, self.status, now);
                return self.show_visibility(&Placement { state, ..placement.clone() });
            }
        };
        if placement.awaited().is_some() {
            return placement.record(PlacementState::Found, self.status, now);
        }
        let copy = view.copy::<Workload>(&host, CopyRole::Placed);
        if !copy.is_some_and(|copy| is_admitted(copy) && !copy.status.is_finished()) {
            placement.record(PlacementState::Assigned, self.status, now);
        } else if view.awaits_winner(&workload.status) {
            self.assign_again(placement);
        }
    }

    /// The worker's identity goes out in the same write, as the copies may be gone before the next.
    fn record_find(&mut self, placement: &Placement) {
        let (view, now) = (self.view, self.view.context.now);
        self.status.conditions.remove(keys::WORKER_IDENTITY);
        placement.record(PlacementState::Found, self.status, now);
        let mut copies = view.copies.iter().filter(|copy| view.found_by(copy).as_ref() == Some(placement));
        if let Some((remote, copy)) = copies.find_map(|copy| view.fleet.get(copy.worker).zip(copy.workload()))
        {
            identity::record(self.status, &remote.store, copy, now);
        }
    }
}
