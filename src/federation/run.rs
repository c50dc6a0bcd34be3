//! Following a job on the worker that won it.

use std::sync::Arc;
use std::time::Duration;

use super::contact::Visibility;
use super::copy::{bind, job_copy, refresh};
use super::dispatch::Dispatch;
use super::edit;
use super::memory::SeenCopy;
use super::placement::Placement;
use super::steering::why_drained;
use super::view::CopyRole;
use crate::api::patch::JsonPath;
use crate::api::{CheckState, Request, Site, Target, Workload, keys, quoted};
use crate::jobs::Job;

pub(super) const REMOTE_LOST: &str = "Admitting remote lost";
pub(super) const NO_LONGER_EXISTS: &str = "Admitting remote no longer exists";
/// How long a worker may leave a job copy without tying it to its Workload.
const ADOPTION_PERIOD: Duration = Duration::from_secs(120);

impl Dispatch<'_> {
    pub(super) fn run(&mut self, placement: &Placement) {
        self.remove_all_but(&[CopyRole::Placed, CopyRole::Aliased]);
        let (workload, stored) = (self.view.workload, &self.view.workload.status);
        let is_growing = workload.metadata.annotation(keys::REPLACEMENT_FOR).is_some()
            && self.view.check(stored).is_some_and(|check| check.state == CheckState::Pending);
        if !is_growing {
            self.mark_ready(placement);
        }
        match self.contact(placement) {
            Visibility::Up(host) if is_growing => self.grow(placement, &host),
            Visibility::Up(host) => self.follow(placement, &host),
            Visibility::Silent => {}
            Visibility::Lost => self.fail_check(CheckState::Retry, REMOTE_LOST),
        }
    }

    fn follow(&mut self, placement: &Placement, host: &Arc<str>) {
        let view = self.view;
        let mut pairs = view.pairs(host, CopyRole::Placed);
        pairs.retain(|(part, ..)| !part.is_finished());
        for (part, _, _) in pairs.iter().filter(|(.., job)| job.is_some()) {
            self.seen_copy(part, placement);
        }
        if let Some(job) = pairs.iter().find_map(|(.., job)| job.filter(|job| view.has_outgrown_record(job)))
        {
            return self.mirror_running(job);
        }
        let Some(copy) = view.copy::<Workload>(host, CopyRole::Placed) else {
            let mut targets = view.job_targets(host);
            targets.push(view.workload_target(host));
            if self.are_all_read(&targets) {
                self.fail_check(CheckState::Retry, NO_LONGER_EXISTS);
            }
            return;
        };
        if self.awaits_result(host, CopyRole::Placed) {
            return;
        }
        self.memory.forget_reads();
        self.is_followed = true;
        if copy.metadata.is_deleting()
            || pairs.iter().any(|(.., job)| job.is_some_and(|job| job.metadata.is_deleting()))
        {
            return self.fail_check(CheckState::Retry, NO_LONGER_EXISTS);
        }
        if !is_admitted(copy) || copy.status.is_finished() {
            return self.answer_setback(host, copy);
        }
        if let Some(why) = why_drained(view.context.store, host) {
            return self.fail_check(CheckState::Retry, &format!("Worker cluster {host:?} {why}"));
        }
        self.plan.requests.extend(refresh(view, copy).map(|request| request.on_worker(host)));
        let is_starting = pairs.iter().any(|(.., job)| job.is_none())
            || !view.workload.status.conditions.is_true(keys::PODS_READY);
        let is_provided = match is_starting.then(|| self.deliver_dependencies(host, copy)) {
            Some(Err(why)) if pairs.iter().all(|(.., job)| job.is_none()) => return self.move_on(host, why),
            delivered => delivered != Some(Ok(false)),
        };
        for (part, target, job) in &pairs {
            match *job {
                // One verdict will do for a whole group.
                _ if view.check(self.status).is_some_and(|check| check.state == CheckState::Retry) => return,
                Some(job) if self.is_neglected(part, placement, job, copy) => {
                    let why = format!(
                        "has not taken up the {}; its Kueue may not queue this kind",
                        part.resource().kind
                    );
                    self.move_on(host, why);
                }
                Some(job) => {
                    self.mirror_running(job);
                    self.forward_edits(placement, host, copy, job);
                }
                None if is_provided => self.create_job(placement, host, copy, part, target),
                None => {}
            }
        }
        if view.job().is_some_and(|job| job.shape().runs_as_pod_groups()) {
            self.mirror_pods_of_set(host);
        }
        self.is_unready = self.confirm_unready(host, &pairs);
    }

    /// A watch may have fallen silent, so a job that has run out of time is read before it is evicted.
    fn confirm_unready(&mut self, host: &Arc<str>, pairs: &[(&Job, Target, Option<&Job>)]) -> bool {
        let (view, now) = (self.view, self.view.context.now);
        let settings = view.context.config.wait_for_pods_ready.as_ref();
        let timer = settings.and_then(|settings| settings.timer(&view.workload.status));
        if !timer.is_some_and(|(_, since, timeout)| self.plan.has_elapsed(since, timeout, now)) {
            self.memory.forget_readiness();
            return false;
        }
        // A set's readiness is that of its Pods, which have just been mirrored.
        let is_set = view.job().is_some_and(|job| job.shape().runs_as_pod_groups());
        let is_shown = self.plan.requests.iter().all(|request| request.target.site != Site::Local);
        let is_unready =
            |copy: &Option<&Job>| is_set || copy.is_none_or(|it| !it.progress.has_all_pods_ready);
        let unready = Vec::from_iter(pairs.iter().filter(|(.., copy)| is_unready(copy)));
        let held = unready.iter().filter(|(.., copy)| copy.is_some()).map(|(_, target, _)| target.clone());
        let targets = held.chain([view.workload_target(host)]);
        self.memory.are_read_for_readiness(targets, self.plan) && !unready.is_empty() && (is_shown || !is_set)
    }

    fn seen_copy(&mut self, part: &Job, placement: &Placement) -> &mut SeenCopy {
        let new =
            || SeenCopy { attempt: placement.attempt, since: self.view.context.now, matched_edition: None };
        let seen = self.memory.seen_copies.entry(part.metadata.uid.clone()).or_insert_with(new);
        if seen.attempt != placement.attempt {
            *seen = new();
        }
        seen
    }

    fn is_neglected(&mut self, part: &Job, placement: &Placement, job: &Job, copy: &Workload) -> bool {
        let since = self.seen_copy(part, placement).since;
        job.is_suspended
            && !job.shape().runs_as_pod_groups()
            && copy.metadata.owner_references.is_empty()
            && self.plan.has_elapsed(since, ADOPTION_PERIOD, self.view.context.now)
    }

    /// Brings `job`, which is a copy, in line with its original and binds it to the Workload `copy`.
    pub(super) fn forward_edits(
        &mut self,
        placement: &Placement,
        host: &Arc<str>,
        copy: &Workload,
        job: &Job,
    ) {
        let (view, config) = (self.view, self.view.context.config);
        let Some(part) = view.original_of(job) else { return };
        let is_bound = !part.is_elastic() || job.prebuilt_workload() == Some(&copy.metadata.name);
        let edition = Some(part.metadata.edition());
        if is_bound && self.seen_copy(part, placement).matched_edition == edition {
            return;
        }
        let wanted = job_copy(
            part,
            view.workload,
            copy,
            view.stamp(&placement.cluster, placement.attempt),
            view.context,
        );
        let is_current = edit::is_current(job, &wanted);
        // Kubernetes' own kinds gain defaults from one version to the next, which would all show as dropped.
        let may_lose_fields = part.resource().group().contains('.');
        if is_current && is_bound && !may_lose_fields {
            self.seen_copy(part, placement).matched_edition = edition;
            return;
        }
        let held = job.to_value();
        let mut new = if is_current { held.clone() } else { edit::edited(job, &held, &wanted) };
        if new != held && !self.is_covered(part) {
            new = held.clone();
        } else if new == held && is_bound {
            self.seen_copy(part, placement).matched_edition = edition;
            let dropped =
                edit::dropped_field(held.at("/spec"), wanted.at("/spec")).filter(|_| may_lose_fields);
            let warning = |field| {
                part.warning(
                    "FieldDropped",
                    format!(
                        "Worker cluster {host:?} dropped spec{field} from the copy; its CRD may be older"
                    ),
                )
            };
            self.plan.events.extend(dropped.map(warning));
        }
        if !is_bound {
            bind(&mut new, copy, config);
        }
        if new != held {
            self.plan.send(job.edit(&held, &new).on_worker(host));
        }
    }

    /// Whether the Workload still covers the job. If not, the edit gets a new Workload or slice.
    fn is_covered(&self, part: &Job) -> bool {
        let (context, workload) = (self.view.context, self.view.workload);
        let Ok(sources) = context.pod_set_sources(part, &part.to_value()) else { return true };
        let may_shrink = context.config.gates.partial_admission;
        self.view.job().is_none_or(|job| job.shape().is_covered(part, &sources, workload, may_shrink))
    }

    pub(super) fn answer_setback(&mut self, host: &Arc<str>, copy: &Workload) {
        let now = self.view.context.now;
        if let Some(end) = copy.status.holding(keys::FINISHED) {
            let (why, detail) = (&end.reason, quoted(&end.message));
            let message = match why.as_str() {
                "OwnerNotFound" => return self.fail_check(CheckState::Retry, NO_LONGER_EXISTS),
                "OutOfSync" => format!(
                    "Remote workload on worker cluster {host:?} is out of sync with its user job, resetting for re-dispatch"
                ),
                _ => format!(
                    "Remote workload on worker cluster {host:?} ended as {why} ({detail}), resetting for re-dispatch"
                ),
            };
            self.memory.shun(host, format!("ended the Workload as {why}: {detail}"), false, now);
            self.fail_check(CheckState::Retry, &message);
        } else if let Some(why) = why_deactivated(copy) {
            self.fail_check(
                CheckState::Rejected,
                &format!("Workload deactivated on worker cluster {host:?}: {why}"),
            );
        } else {
            if let Some(eviction) =
                copy.status.holding(keys::EVICTED).filter(|eviction| eviction.reason != keys::PREEMPTED)
            {
                self.memory.shun(
                    host,
                    format!("evicted the Workload: {}", quoted(&eviction.message)),
                    false,
                    now,
                );
                // The worker's own backoff would be lost with its copy.
                let requeue_at = copy.status.requeue_state.as_ref().and_then(|state| state.requeue_at);
                self.memory.prolong_shun(
                    host,
                    requeue_at.unwrap_or_default().since(eviction.last_transition_time),
                    now,
                );
                if eviction.reason == keys::PODS_READY_TIMEOUT {
                    let count = self.status.requeue_count().saturating_add(1);
                    self.status.requeue_state.get_or_insert_default().count = Some(count);
                }
            }
            self.fail_check(
                CheckState::Retry,
                &format!("Workload evicted on worker cluster: {host:?}, resetting for re-admission."),
            );
        }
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
            || !view.has_finalizer()
            || Placement::recorded(&view.workload.status).as_ref() != Some(placement)
        {
            return;
        }
        // A job that has been there may have started, and a second start needs an eviction first.
        let has_left_a_trace = view.job().is_some_and(|job| job.shape().has_reached_worker(part, copy));
        if has_left_a_trace
            || self
                .memory
                .seen_copies
                .get(&part.metadata.uid)
                .is_some_and(|seen| seen.attempt == placement.attempt)
        {
            if self.memory.is_absent(target, self.plan) {
                self.fail_check(CheckState::Retry, NO_LONGER_EXISTS);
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
        self.memory.delivery = Some((placement.attempt, true));
        edit::stamp_fingerprints(&mut body);
        let creation = Request::create(target.resource, target.key.clone(), body);
        if let Err(why) = self.memory.create(creation.on_worker(host), self.plan) {
            self.move_on(host, why);
        }
    }

    fn move_on(&mut self, host: &Arc<str>, why: String) {
        self.fail_check(CheckState::Retry, &format!("Worker cluster {host:?} {why}"));
        self.memory.shun(host, why, false, self.view.context.now);
    }
}

pub(super) fn is_admitted(copy: &Workload) -> bool {
    copy.status.is_admitted()
        && !copy.status.is_evicted()
        && !copy.metadata.is_deleting()
        && why_deactivated(copy).is_none()
}

pub(super) fn why_deactivated(copy: &Workload) -> Option<&str> {
    let mark = copy.status.holding(keys::DEACTIVATION_TARGET);
    let why = mark
        .or(copy.status.holding(keys::EVICTED))
        .map_or("spec.active is false", |condition| quoted(&condition.message));
    (mark.is_some() || !copy.spec.active).then_some(why)
}
