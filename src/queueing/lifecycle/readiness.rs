//! `waitForPodsReady`: whether a job's pods are ready, and its eviction if that takes too long.

use super::StatusDraft;
use crate::api::{DeactivationCause, EvictionReason, keys};
use crate::config::WaitForPodsReady;
use crate::jobs::{Leeway, Progress};
use crate::store::Owner;

const NOT_READY: &str = "Not all pods are ready or succeeded";

impl StatusDraft<'_> {
    pub(super) fn track_pods(&mut self) {
        let Some(settings) = &self.facts.context.config.wait_for_pods_ready else { return };
        if !self.status.is_admitted() {
            if self.status.conditions.get(keys::PODS_READY).is_some() {
                self.set(keys::PODS_READY, false, keys::STARTING, NOT_READY);
            }
        } else if !self.status.is_evicted() && !self.status.conditions.is_true(keys::DEACTIVATION_TARGET) {
            self.show_readiness();
            self.enforce_timeouts(settings);
        }
    }

    /// Marks the Workload for deactivation if `count` requeues are more than allowed.
    pub(super) fn mark_if_over_limit(&mut self, count: i32) -> bool {
        let limit = self
            .facts
            .context
            .config
            .wait_for_pods_ready
            .as_ref()
            .and_then(|settings| settings.backoff_limit_count);
        let is_over = limit.is_some_and(|limit| count > limit);
        if is_over {
            let message = "exceeding the maximum number of re-queuing retries";
            self.set(keys::DEACTIVATION_TARGET, true, DeactivationCause::RequeuingLimit.name(), message);
        }
        is_over
    }

    fn show_readiness(&mut self) {
        let Owner::Job(job) = self.facts.owner else { return };
        let progress = self.facts.progress(job);
        // What a run that cannot be seen has last shown is not known to have changed.
        if progress.is_none()
            && self.facts.is_end_in_doubt
            && self.status.conditions.get(keys::PODS_READY).is_some()
        {
            return;
        }
        let was_ready = self.status.conditions.is_true(keys::PODS_READY);
        let is_ready = |progress: &Progress| {
            job.shape().has_pods_ready(progress, self.facts.workload)
                || (was_ready && progress.leeway == Leeway::FailedIndexes)
        };
        let is_ready = (job.shape().is_gated() || !job.is_suspended) && progress.is_some_and(is_ready);
        let is_recovering = self.status.conditions.reason(keys::PODS_READY) == Some(keys::RECOVERING);
        match (is_ready, was_ready) {
            (true, true) => {}
            (true, false) => {
                let reason = if is_recovering { keys::RECOVERED } else { "Started" };
                self.set(
                    keys::PODS_READY,
                    true,
                    reason,
                    "All pods reached readiness and the workload is running",
                );
            }
            (false, _) if was_ready || is_recovering => {
                self.set(
                    keys::PODS_READY,
                    false,
                    keys::RECOVERING,
                    "At least one pod has failed, waiting for recovery",
                );
            }
            (false, _) => self.set(keys::PODS_READY, false, keys::STARTING, NOT_READY),
        }
    }

    fn enforce_timeouts(&mut self, settings: &WaitForPodsReady) {
        let Some((cause, since, timeout)) = settings.timer(self.status) else { return };
        let progress = self.facts.owner.job().and_then(|job| self.facts.progress(job));
        let is_new_stage = progress.is_some_and(|progress| progress.leeway == Leeway::NewStage);
        let timeout = if is_new_stage { timeout.max(settings.timeout) } else { timeout };
        let now = self.facts.context.now;
        if !self.plan.has_elapsed(since, timeout, now)
            || self.facts.is_readiness_in_doubt
            || self.facts.is_decided()
        {
            return;
        }
        let earlier = self.status.requeue_count();
        let count = earlier.saturating_add(1);
        if self.mark_if_over_limit(count) {
            return;
        }
        self.status.requeue_state.get_or_insert_default().count = Some(count);
        let delay = crate::api::backoff(settings.backoff_base, settings.backoff_max, earlier.unsigned_abs());
        self.set_requeue_time(Some(now + delay));
        let message = format!("Exceeded the PodsReady timeout {}", self.facts.workload.metadata.key());
        self.evict(EvictionReason::PodsReadyTimeout, cause, &message);
    }
}
