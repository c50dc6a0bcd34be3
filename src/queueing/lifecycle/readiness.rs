//! What a running job's pods are doing: `waitForPodsReady`, and quota that is no longer needed.

use super::StatusDraft;
use crate::api::{DeactivationCause, EvictionReason, ReclaimablePod, keys};
use crate::config::WaitForPodsReady;
use crate::jobs::Job;
use crate::store::Owner;

const NOT_READY: &str = "Not all pods are ready or succeeded";

impl StatusDraft<'_> {
    pub(super) fn track_pods(&mut self) {
        self.reclaim();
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

    fn reclaim(&mut self) {
        let Owner::Job(job) = self.facts.owner else { return };
        if !self.facts.context.config.gates.reclaimable_pods || job.is_elastic() {
            return;
        }
        let in_pods = |idle: &ReclaimablePod| {
            let pod_set =
                self.facts.workload.spec.pod_sets.iter().find(|pod_set| pod_set.name == idle.name)?;
            let each = match job.progress.reclaims_replicas {
                true => pod_set.count.checked_div(pod_set.topology_request.as_ref()?.sub_group_count?)?,
                false => 1,
            };
            Some(ReclaimablePod {
                name: idle.name.clone(),
                count: idle.count.saturating_mul(each).min(pod_set.count),
            })
        };
        for idle in job.progress.reclaimable.iter().filter_map(in_pods) {
            match self.status.reclaimable_pods.iter_mut().find(|held| held.name == idle.name) {
                // Quota that was given back may be in use elsewhere.
                Some(held) => held.count = held.count.max(idle.count),
                None => self.status.reclaimable_pods.push(idle),
            }
        }
    }

    fn is_ready(&self, job: &Job) -> bool {
        let Some(running_part) = self.facts.context.running_part(job, self.facts.workload) else {
            return false;
        };
        job.shape().has_pods_ready(job, running_part, self.status.cluster_name.is_some())
    }

    fn show_readiness(&mut self) {
        let is_ready = match self.facts.owner {
            Owner::Job(job) => self.is_ready(job),
            Owner::Nobody => false,
            Owner::Foreign(_) | Owner::Unseen | Owner::Gone => return,
        };
        let is_recovering = self.status.conditions.reason(keys::PODS_READY) == Some(keys::RECOVERING);
        match (is_ready, self.status.conditions.is_true(keys::PODS_READY)) {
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
            (false, was_ready) if was_ready || is_recovering => {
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
