//! Following a job on the worker that won it.

use std::sync::Arc;
use std::time::Duration;

use super::phase::Running;
use super::state::JobSent;
use super::step::Dispatch;
use super::visibility::Visibility;
use crate::api::{CheckState, Placement, Request, RetryReason, Target, WorkerReason, Workload, keys};
use crate::federation::copies::build::{job_copy, refresh};
use crate::federation::copies::dependencies::Delivery;
use crate::federation::copies::edit::stamp_fingerprints;
use crate::federation::copies::remote_copy::{CopyRole, is_admitted};
use crate::federation::copies::replies::ReadPurpose;
use crate::federation::workers::maintenance::why_drained;
use crate::jobs::Job;

/// How long a worker may leave a job copy without tying it to its Workload.
const ADOPTION_PERIOD: Duration = Duration::from_secs(120);

impl Dispatch<'_> {
    pub(super) fn run(&mut self, placement: &Placement, running: &mut Running) {
        // Otherwise both slices would bind the job's copy, and the worker would stop it.
        if self.view.has_successor() {
            return;
        }
        self.remove_all_but(&[CopyRole::Placed, CopyRole::Aliased]);
        let (workload, stored) = (self.view.workload, &self.view.workload.status);
        let is_growing = workload.metadata.annotation(keys::REPLACEMENT_FOR).is_some()
            && self.view.check(stored).is_some_and(|check| check.state == CheckState::Pending);
        if !is_growing {
            self.mark_ready(placement);
        }
        match self.check_visibility(placement) {
            Visibility::Up(host) if is_growing => self.grow(placement, &host),
            Visibility::Up(host) => self.follow(placement, &host, running),
            Visibility::Unseen => {}
            Visibility::Lost => self.fail_check(&RetryReason::WorkerLost),
        }
    }

    fn follow(&mut self, placement: &Placement, host: &Arc<str>, running: &mut Running) {
        let view = self.view;
        let mut pairs = view.pairs(host, CopyRole::Placed);
        pairs.retain(|(part, ..)| !part.is_finished());
        for (part, _, _) in pairs.iter().filter(|(.., job)| job.is_some()) {
            self.seen_copy(part, placement);
        }
        if let Some(job) = pairs.iter().find_map(|(.., job)| job.filter(|job| view.has_outgrown_record(job)))
        {
            return self.view.mirror_running(job, &mut self.state.job.status_writes, self.plan);
        }
        let Some(copy) = view.copy::<Workload>(host, CopyRole::Placed) else {
            let targets = view.copy_targets(host);
            if self.are_all_read(&targets) {
                self.fail_check(&RetryReason::CopyGone);
            }
            return;
        };
        if self.awaits_result(host, CopyRole::Placed) {
            return;
        }
        self.is_followed = true;
        if copy.metadata.is_deleting()
            || pairs.iter().any(|(.., job)| job.is_some_and(|job| job.metadata.is_deleting()))
        {
            return self.fail_check(&RetryReason::CopyGone);
        }
        if !is_admitted(copy) || copy.status.is_finished() {
            return self.answer_setback(host, copy);
        }
        if let Some(why) = why_drained(view.context, host) {
            return self.fail_check(&RetryReason::Worker(host, why));
        }
        self.plan.requests.extend(refresh(view, copy).map(|request| request.on_worker(host)));
        // A run that another program began without charging the worker's defaults is not evicted for them.
        let may_add = self.state.job.sent.is_some()
            || pairs.iter().all(|(.., job)| job.is_none())
            || copy.metadata.annotation(keys::ADDED_REQUESTS).is_some();
        let is_charged = !may_add || self.charge_additions(host, copy);
        let is_starting = pairs.iter().any(|(.., job)| job.is_none())
            || !view.workload.status.conditions.is_true(keys::PODS_READY);
        let mut delivery = Delivery { view, dependencies: &mut running.dependencies, plan: self.plan };
        let is_provided = match is_starting.then(|| delivery.deliver(host, copy)) {
            Some(Err(why)) if pairs.iter().all(|(.., job)| job.is_none()) => return self.move_on(host, why),
            delivered => delivered != Some(Ok(false)),
        };
        // This goes before the status, whose write may be refused and is to the same object.
        let job_copy = pairs.first().and_then(|(.., job)| *job);
        self.plan.requests.extend(job_copy.and_then(|set| view.record_surge(set)));
        for (part, target, job) in &pairs {
            match *job {
                // One eviction will do for a whole group.
                _ if view.check(self.status).is_some_and(|check| check.state == CheckState::Retry) => return,
                Some(job) if self.is_neglected(part, placement, job, copy) => {
                    self.move_on(host, WorkerReason::NotAdopted { kind: part.resource().kind });
                }
                Some(job) => {
                    self.view.mirror_running(job, &mut self.state.job.status_writes, self.plan);
                    self.forward_edits(placement, host, copy, job);
                }
                None if is_provided && is_charged => self.create_job(placement, host, copy, part, target),
                None => {}
            }
        }
        if view.job().is_some_and(|job| job.shape().runs_as_pod_groups()) {
            view.mirror_pods_of_set(host, self.plan);
            self.progress = job_copy.map(|set| view.progress_of_group(host, set));
        } else {
            self.progress = job_copy.map(|job| job.progress.within(copy));
        }
        self.is_unready = self.confirm_unready(host, &pairs);
    }

    /// A watch may have fallen silent, so a job that has run out of time is read before it is evicted.
    fn confirm_unready(&mut self, host: &Arc<str>, pairs: &[(&Job, Target, Option<&Job>)]) -> bool {
        let (view, now) = (self.view, self.view.context.now);
        let settings = view.context.config.wait_for_pods_ready.as_ref();
        let timer = settings.and_then(|settings| settings.timer(&view.workload.status));
        if !timer.is_some_and(|(_, since, timeout)| self.plan.has_elapsed(since, timeout, now)) {
            return false;
        }
        // A set's readiness is that of its Pods.
        let is_set = view.job().is_some_and(|job| job.shape().runs_as_pod_groups());
        let is_unready =
            |copy: &Option<&Job>| is_set || copy.is_none_or(|it| !it.progress.has_all_pods_ready);
        let unready = Vec::from_iter(pairs.iter().filter(|(.., copy)| is_unready(copy)));
        let held = unready.iter().filter(|(.., copy)| copy.is_some()).map(|(_, target, _)| target.clone());
        let targets = held.chain([view.workload_target(host)]);
        self.are_fresh(ReadPurpose::Readiness, targets) && !unready.is_empty()
    }

    fn is_neglected(&mut self, part: &Job, placement: &Placement, job: &Job, copy: &Workload) -> bool {
        let since = self.seen_copy(part, placement).since;
        job.is_suspended
            && !job.shape().runs_as_pod_groups()
            && copy.metadata.owner_references.is_empty()
            && self.plan.has_elapsed(since, ADOPTION_PERIOD, self.view.context.now)
    }

    fn create_job(
        &mut self,
        placement: &Placement,
        host: &Arc<str>,
        copy: &Workload,
        part: &Job,
        target: &Target,
    ) {
        let view = self.view;
        // The record and its finalizer come first, as they alone outlive an eviction or a deletion.
        if view.holds(target)
            || (view.job().is_some_and(|job| job.shape().has_members()) && !self.is_covered(part))
            || !view.has_finalizer()
            || Placement::recorded(&view.workload.status).as_ref() != Some(placement)
        {
            return;
        }
        // A job that has been there may have started, and a second start needs an eviction first.
        let has_left_a_trace = view.job().is_some_and(|job| job.shape().has_reached_worker(part, copy));
        if has_left_a_trace
            || self
                .state
                .job
                .seen_copies
                .get(&part.metadata.uid)
                .is_some_and(|seen| seen.attempt == placement.attempt)
        {
            if self.state.replies.is_absent(target, self.plan) {
                self.fail_check(&RetryReason::CopyGone);
            }
            return;
        }
        let mut body = job_copy(
            part,
            view.workload,
            copy,
            view.stamp(&placement.cluster, placement.attempt),
            view.context,
        );
        self.state.job.sent = Some((placement.attempt, JobSent::Possibly));
        stamp_fingerprints(&mut body);
        let creation = Request::create(target.resource, target.key.clone(), body);
        if let Err(why) = self.state.replies.create(creation.on_worker(host), self.plan) {
            self.move_on(host, why);
        }
    }
}
