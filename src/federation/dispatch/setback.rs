//! When the worker that has won a job does not run it after all.

use std::sync::Arc;

use super::step::Dispatch;
use crate::api::{EvictionReason, FinishReason, RetryReason, WorkerReason, Workload, WorkloadStatus, keys};
use crate::federation::copies::remote_copy::why_deactivated;

impl Dispatch<'_> {
    /// For a Workload copy that has ended without a result, been deactivated or been evicted.
    pub(super) fn answer_setback(&mut self, host: &Arc<str>, copy: &Workload) {
        if let Some(end) = copy.status.holding(keys::FINISHED) {
            let why = match FinishReason::of(end) {
                Some(FinishReason::OwnerNotFound) => return self.fail_check(&RetryReason::CopyGone),
                Some(FinishReason::OutOfSync) => RetryReason::OutOfSyncOn(host),
                _ => RetryReason::EndedOn(host, end),
            };
            self.back_off(host, WorkerReason::Ended { reason: end.reason.clone(), why: end.message.clone() });
            self.fail_check(&why);
        } else if let Some(why) = why_deactivated(copy) {
            self.fail_check(&RetryReason::DeactivatedOn(host, why));
        } else {
            self.heed_eviction(host, &copy.status);
            self.fail_check(&RetryReason::EvictedOn(host));
        }
    }

    /// Has the job evicted, and tried on other workers first.
    pub(super) fn move_on(&mut self, host: &Arc<str>, why: WorkerReason) {
        self.fail_check(&RetryReason::Worker(host, why.clone()));
        self.back_off(host, why);
    }

    /// The worker's own backoff and count of retries would be lost with its copy. A preemption has neither.
    fn heed_eviction(&mut self, host: &Arc<str>, copy: &WorkloadStatus) {
        let reason = copy.eviction_reason();
        let Some(eviction) =
            copy.holding(keys::EVICTED).filter(|_| reason != Some(EvictionReason::Preempted))
        else {
            return;
        };
        self.back_off(host, WorkerReason::Evicted { why: eviction.message.clone() });
        let requeue_at = copy.requeue_state.as_ref().and_then(|state| state.requeue_at);
        let delay = requeue_at.unwrap_or_default().since(eviction.last_transition_time);
        self.state.job.backoffs.prolong(host, delay, self.view.context.now);
        if reason == Some(EvictionReason::PodsReadyTimeout) {
            let count = self.status.requeue_count().saturating_add(1);
            self.status.requeue_state.get_or_insert_default().count = Some(count);
        }
    }
}
