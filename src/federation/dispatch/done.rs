//! The end of a job. Its Workload is the only record of why a copy must stop, so a finalizer holds it
//! until the copy is on its way out.

use std::collections::BTreeSet;
use std::time::Duration;

use super::phase::{Done, Phase, RunEnd};
use super::step::Dispatch;
use super::visibility::Visibility;
use crate::api::{
    FinishReason, Key, OwnerReference, Placement, PlacementState, Plan, Request, Resource, Site, Target,
    WorkerIdentity, Workload, keys,
};
use crate::federation::copies::keep::{KeptCopy, may_stay};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy, copies_at};
use crate::federation::copies::removal::remove;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::maintenance::is_out_of_service;
use crate::jobs;
use crate::jobs::Job;
use crate::store::{Context, Owner};

/// How long a worker may take to mark the Workload copy of a finished job as Finished.
const FINISHING_PERIOD: Duration = Duration::from_secs(30);

/// The write that adds or removes mkhub's own finalizer, if one is due.
pub fn hold_record(context: Context, workload: &Workload, owner: Owner, is_needed: bool) -> Option<Request> {
    let meta = &workload.metadata;
    let is_lacking =
        !has_finalizer(context, workload, owner) && !meta.is_deleting() && !workload.status.is_finished();
    let is_wanted = is_needed && (meta.has_finalizer(keys::STOP_COPIES) || is_lacking);
    Request::set_finalizer(Resource::WORKLOAD, meta, keys::STOP_COPIES, is_wanted)
}

/// Kueue's own will do where it is mkhub that removes it.
fn has_finalizer(context: Context, workload: &Workload, owner: Owner) -> bool {
    let is_external = owner.job().is_some_and(|job| !job.shape().is_queued_by_mkhub());
    workload.metadata.has_finalizer(keys::STOP_COPIES)
        || (context.config.is_queueing && !is_external && workload.metadata.has_finalizer(keys::IN_USE))
}

impl WorkloadView<'_> {
    pub(super) fn has_finalizer(&self) -> bool {
        has_finalizer(self.context, self.workload, self.owner)
    }

    /// Whether the job is over or gone, and its worker still charges it for pods.
    pub(super) fn is_charged_after_its_end(&self, plan: &mut Plan) -> bool {
        let has_ended = self.is_over() || matches!(self.owner, Owner::Gone);
        if !has_ended || !self.workload.status.is_charged() || self.is_host_out_of_service() {
            return false;
        }
        let is_charged = |copy: &RemoteCopy| copy.is_reachable && copy.is_charged_for_pods(&self.copies);
        // While a slice waits there, the pods run under the one before, whose changes wake only itself.
        let earlier = self.host.zip(self.workload.replaces());
        let earlier = earlier.map(|(host, key)| Target { key, ..self.workload_target(host) });
        if copies_at(self.fleet, earlier.as_slice()).iter().any(is_charged) {
            plan.wake_at(self.context.now + Duration::from_secs(1));
            return true;
        }
        self.copies.iter().filter(|copy| copy.role == CopyRole::Placed).any(is_charged)
    }

    /// Where the copies would be of a job whose kind is turned off.
    fn unwatched_targets(&self) -> Vec<Target> {
        let meta = &self.workload.metadata;
        let owners = meta.owner_references.iter().filter(|owner| self.context.is_turned_off(owner));
        let target = |owner: &OwnerReference| {
            let (resource, site) =
                (jobs::kind_of(jobs::KINDS, owner)?.resource(), Site::Worker(self.host?.clone()));
            Some(Target { site, resource, key: Key::new(&meta.namespace, &owner.name) })
        };
        owners.filter_map(target).collect()
    }
}

impl Dispatch<'_> {
    /// Returns whether the placed copy may still be running.
    pub(super) fn close(&mut self, done: &mut Done) -> bool {
        self.remove_or_keep(&mut done.kept);
        let view = self.view;
        done.run = match view.placement.as_ref().filter(|it| it.is_live() && view.has_finalizer()) {
            None => RunEnd::NotAwaited,
            Some(placement) if done.run == RunEnd::Seen || self.has_ended(placement) => RunEnd::Seen,
            Some(_) => RunEnd::Awaited,
        };
        // The write that ended the wait may have failed.
        if let Some(it) =
            Placement::of(self.status).filter(|it| done.run == RunEnd::Seen && it.awaited().is_some())
        {
            it.record(PlacementState::Assigned, self.status, view.context.now);
            self.show_visibility(&Placement { state: PlacementState::Assigned, ..it });
        }
        done.run == RunEnd::Awaited
    }

    /// Whether the worker may have pods of a job that is over. Stock Kueue stops charging for them as soon
    /// as the job ends or is deleted, so only a list can tell.
    pub(super) fn finds_pods_after_its_end(&mut self) -> bool {
        let (view, now) = (self.view, self.view.context.now);
        let Phase::Done(done) = &mut self.state.phase else { return false };
        let is_at_stake = view.context.config.is_queueing
            && view.workload.status.is_charged()
            && done.run != RunEnd::NotAwaited
            && !view.is_host_out_of_service()
            && !view.job().is_some_and(|job| job.is_finished() && job.kind.ends_with_its_pods());
        // Pods beside an unaccounted copy may be that one's.
        let can_tell =
            |host: &str| view.is_up(host) && view.on(host).all(|it| it.role != CopyRole::Unaccounted);
        view.host.filter(|host| is_at_stake && can_tell(host)).is_some_and(|host| {
            done.kept
                .pods
                .of_workload(host, view.workload, now, self.plan)
                .is_none_or(|pods| pods.are_left(now))
        })
    }

    /// Frees the quota of a Workload that no job is left to finish.
    pub(super) fn finish_ownerless(&mut self) {
        if !self.status.is_finished() {
            self.finish_workload(FinishReason::OwnerNotFound.as_str(), FinishReason::OWNER_GONE);
        }
    }

    fn remove_or_keep(&mut self, kept_copy: &mut KeptCopy) {
        let (view, now) = (self.view, self.view.context.now);
        let end = view.workload.status.holding(keys::FINISHED).map_or(now, |end| end.last_transition_time);
        // The result may come from a run that a restore has made the manager forget.
        let is_of_the_result = |copy: &RemoteCopy| {
            matches!(copy.role, CopyRole::Placed | CopyRole::Aliased)
                || copy.job().is_some_and(|job| {
                    view.original_of(job).is_some_and(|part| job.will_succeed() || !part.has_succeeded())
                })
        };
        let has_job = view.job().is_some_and(|job| !job.metadata.is_deleting());
        let mut kept = BTreeSet::new();
        for copy in view.copies.iter().filter(|copy| copy.is_job() && copy.is_finished(&view.copies)) {
            // If the job only cannot be listed, it has yet to be given its result.
            if matches!(view.owner, Owner::Unseen)
                || (has_job
                    && is_of_the_result(copy)
                    && may_stay(view.context, copy, end, kept_copy, &mut self.leftovers, self.plan))
            {
                kept.insert(&copy.meta().uid);
            }
        }
        // Stock Kueue deletes even finished Pods if their Workload is deleted before it has finished.
        let is_unfinished = |copy: &&RemoteCopy| {
            copy.workload().is_some()
                && !copy.has_ended(&view.copies)
                && copy.meta().owner_references.iter().any(|owner| kept.contains(&owner.uid))
        };
        let unfinished = Vec::from_iter(view.copies.iter().filter(is_unfinished));
        let since = view.workload.metadata.deletion_timestamp.map_or(end, |deleted| deleted.min(end));
        if !unfinished.is_empty() && !self.plan.has_elapsed(since, FINISHING_PERIOD, now) {
            kept.extend(unfinished.iter().map(|copy| &copy.meta().uid));
        }
        // The last pods of a decided job end by themselves, and then their logs are wanted.
        let is_ending = |copy: &&RemoteCopy| {
            copy.job().is_some_and(|job| job.progress.decided_outcome.is_some() && !job.is_finished())
                && !is_out_of_service(view.context.store, copy.worker)
        };
        for copy in view.copies.iter().filter(is_ending).filter(|copy| has_job && is_of_the_result(copy)) {
            if !self.plan.has_elapsed(end, view.context.config.multi_kueue.keep_finished_copies, now) {
                kept.insert(&copy.meta().uid);
            }
        }
        // Whether these have finished is not known.
        let unreadable = view.copies.iter().filter(|copy| has_job && copy.is_job() && copy.job().is_none());
        kept.extend(unreadable.map(|copy| &copy.meta().uid));
        let mut copies = view.copies.clone();
        for shared in copies.iter_mut().filter(|copy| copy.role == CopyRole::Shared) {
            shared.role = CopyRole::Superseded;
        }
        remove(&copies, |copy| !kept.contains(&copy.meta().uid), self.view.context.now, self.plan);
    }

    fn has_ended(&mut self, placement: &Placement) -> bool {
        let view = self.view;
        let there = || {
            view.copies
                .iter()
                .filter(|copy| Some(copy.worker) == view.host && copy.role != CopyRole::Unaccounted)
        };
        let (is_empty, have_all_ended) =
            (there().next().is_none(), there().all(|it| it.has_ended(&view.copies)));
        let unwatched = view.unwatched_targets();
        // What has ended stays so, even if this is only the last that was heard of it.
        let is_evident = match is_empty {
            true => {
                view.job().is_some_and(Job::is_finished) && WorkerIdentity::queue_of(self.status).is_none()
            }
            false => {
                have_all_ended
                    && unwatched.is_empty()
                    && view.host.is_some_and(|it| view.why_unserved(it).is_none())
            }
        };
        if is_evident && placement.awaited().is_none() {
            return true;
        }
        let host = match self.check_visibility(placement) {
            Visibility::Up(host) => host,
            Visibility::Lost => return true,
            Visibility::Unseen => {
                self.is_out_of_reach = true;
                return false;
            }
        };
        let (seen, mut unseen): (Vec<_>, Vec<_>) =
            unwatched.into_iter().partition(|target| view.holds(target));
        // No watch tells when these have gone.
        for target in seen.iter().filter(|_| have_all_ended) {
            self.plan.send(Request::read(target));
        }
        unseen.push(view.workload_target(&host));
        self.are_all_read(&unseen) && have_all_ended && seen.is_empty()
    }
}
