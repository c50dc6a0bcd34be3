//! Following a job on the worker that won it.

use std::sync::Arc;

use super::copy::{job_copy, refresh};
use super::dispatch::Step;
use super::placement::{Placement, State};
use super::view::Standing;
use crate::api::{CheckState, Workload, keys, quoted};
use crate::jobs::{Job, JobResult};

const NO_LONGER_EXISTS: &str = "Admitting remote no longer exists";

/// What is known of the worker that a job was placed on.
pub(super) enum Contact {
    Up(Arc<str>),
    Silent,
    Lost,
}

impl Step<'_> {
    pub(super) fn run(&mut self, placement: &Placement) {
        self.remove_all_but(&[Standing::Placed, Standing::Aliased]);
        self.mark_ready(placement);
        match self.contact(placement) {
            Contact::Up(host) => self.follow(placement, &host),
            Contact::Silent => {}
            Contact::Lost => self.fail_check(CheckState::Retry, "Admitting remote lost"),
        }
    }

    /// Keeps the placement's record in step with what it returns.
    pub(super) fn contact(&mut self, placement: &Placement) -> Contact {
        let (view, now) = (self.view, self.view.scene.now);
        let health = view.host.and_then(|host| view.fleet.get(host)).map(|remote| &remote.health);
        let (contact, state) = match (view.host, health, placement.state) {
            (Some(host), ..) if view.is_up(host) => (Contact::Up(host.clone()), State::Assigned),
            (_, Some(health), _) if health.is_lost() => (Contact::Lost, State::Lost),
            (_, Some(health), state) if !health.is_up() => (Contact::Silent, state),
            // No MultiKueueCluster's condition says since when, so the record must.
            (.., State::Unwatched(since))
                if self.plan.has_elapsed(since, view.scene.config.multi_kueue.worker_lost_timeout, now) =>
            {
                (Contact::Lost, State::Lost)
            }
            _ => (Contact::Silent, State::Unwatched(now)),
        };
        placement.record(state, self.status, now);
        contact
    }

    fn follow(&mut self, placement: &Placement, host: &Arc<str>) {
        let view = self.view;
        let job = view.copy::<Job>(host, Standing::Placed);
        if job.is_some() {
            self.memory.started_attempt = Some(placement.attempt);
        }
        let Some(copy) = view.copy::<Workload>(host, Standing::Placed) else {
            return self.fail_check(CheckState::Retry, NO_LONGER_EXISTS);
        };
        if self.awaits_result(host) {
            return;
        }
        if copy.metadata.is_deleting() || job.is_some_and(|job| job.metadata.is_deleting()) {
            return self.fail_check(CheckState::Retry, NO_LONGER_EXISTS);
        }
        if !is_admitted(copy) || copy.status.is_finished() {
            return self.answer_setback(host, copy);
        }
        self.plan.requests.extend(refresh(view.workload, copy).map(|request| request.on_worker(host)));
        match job {
            // A start time on a suspended job would keep the manager from starting it.
            Some(job) if !job.is_suspended && view.job().is_some_and(|own| !own.is_suspended) => {
                self.mirror(job)
            }
            Some(_) => {}
            None => self.create_job(placement, host, copy),
        }
    }

    /// Whether the Workload copy says that the job ended. The job's own status tells more, so it is
    /// waited for unless the job is gone.
    pub(super) fn awaits_result(&mut self, host: &Arc<str>) -> bool {
        let view = self.view;
        let end = view
            .copy::<Workload>(host, Standing::Placed)
            .and_then(|copy| copy.status.holding(keys::FINISHED));
        let Some(end) = end.filter(|end| matches!(end.reason.as_str(), "Succeeded" | "Failed")) else {
            return false;
        };
        let result =
            JobResult { succeeded: end.reason == "Succeeded", message: quoted(&end.message).to_owned() };
        match (view.copy::<Job>(host, Standing::Placed), view.job_target(host)) {
            (Some(job), _) if !job.metadata.is_deleting() => {}
            (None, Some(target)) if !view.holds(&target) && !self.memory.is_absent(&target, self.plan) => {}
            _ => self.report(&result),
        }
        view.job().is_some()
    }

    fn answer_setback(&mut self, host: &Arc<str>, copy: &Workload) {
        let now = self.view.scene.now;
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
                if eviction.reason == "PodsReadyTimeout" {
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

    fn create_job(&mut self, placement: &Placement, host: &Arc<str>, copy: &Workload) {
        let view = self.view;
        let (Some(job), Some(target)) = (view.job(), view.job_target(host)) else { return };
        if view.holds(&target) {
            return;
        }
        // A job that has been there may have started, and a second start needs an eviction first.
        if !copy.metadata.owner_references.is_empty()
            || self.memory.started_attempt == Some(placement.attempt)
        {
            if self.memory.is_absent(&target, self.plan) {
                self.fail_check(CheckState::Retry, NO_LONGER_EXISTS);
            }
            return;
        }
        let creation = job_copy(
            job,
            view.workload,
            copy,
            view.stamp(&placement.cluster, placement.attempt),
            view.scene.config,
        );
        if let Err(why) = self.memory.create(creation.on_worker(host), self.plan) {
            self.fail_check(CheckState::Retry, &format!("Worker cluster {host:?} {why}"));
            self.memory.shun(host, why, false, view.scene.now);
        }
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
