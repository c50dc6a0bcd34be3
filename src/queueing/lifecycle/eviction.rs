//! Eviction in two phases, and the way back into the queue.

use std::time::Duration;

use super::{StatusDraft, UnstoredVerdict};
use crate::api::{
    AdmissionCheckState, CheckMessage, CheckState, DeactivationCause, EvictionReason, PendingReason,
    Placement, QueueKind, StopPolicy, Time, WorkloadSchedulingStatsEviction, keys,
};
use crate::store::Owner;

impl StatusDraft<'_> {
    /// Sets `DeactivationTarget`, which keeps the cause until a separate write makes `spec.active` false.
    pub(super) fn mark_for_deactivation(&mut self) {
        if !self.facts.workload.spec.active || self.status.conditions.is_true(keys::DEACTIVATION_TARGET) {
            return;
        }
        // Requeues after a worker's PodsReady timeouts count towards the manager's limit too.
        let count = self.status.requeue_count();
        if count > self.facts.workload.status.requeue_count() && self.mark_if_over_limit(count) {
            return;
        }
        if let Some(message) = self.describe_checks(CheckState::Rejected) {
            self.set(keys::DEACTIVATION_TARGET, true, DeactivationCause::AdmissionCheck.name(), &message);
        } else if let (Some(limit), Some(admitted)) =
            (self.facts.workload.spec.maximum_execution_time_seconds, self.status.holding(keys::ADMITTED))
        {
            let left = limit.saturating_sub(self.status.accumulated_past_execution_time_seconds.unwrap_or(0));
            if self.plan.has_elapsed(admitted.last_transition_time, seconds(left), self.facts.context.now)
                && !self.facts.is_end_in_doubt
                && !self.facts.is_decided()
            {
                self.set(
                    keys::DEACTIVATION_TARGET,
                    true,
                    DeactivationCause::MaximumExecutionTime.name(),
                    "exceeding the maximum execution time",
                );
            }
        }
    }

    pub(super) fn evict_if_due(&mut self) {
        if !self.facts.workload.spec.active {
            return self.deactivate();
        }
        if self.status.conditions.is_true(keys::DEACTIVATION_TARGET) {
            return;
        }
        if let Some(message) = self.describe_checks(CheckState::Retry) {
            return self.retry(&message);
        }
        if !self.status.has_quota() || self.status.is_evicted() {
            return;
        }
        let is_admitted = self.status.is_admitted();
        let stops =
            |policy| policy == StopPolicy::HoldAndDrain || (policy == StopPolicy::Hold && !is_admitted);
        let is_gone_or_stops = |policy: Option<StopPolicy>| policy.map_or(!is_admitted, stops);
        let local_queue = self.local_queue().filter(|queue| is_admitted || !queue.metadata.is_deleting());
        let cluster_queue = self.cluster_queue().filter(|queue| is_admitted || !queue.metadata.is_deleting());
        if let Some(UnstoredVerdict::Preempt { reason, message }) = self.facts.verdict {
            self.set(keys::PREEMPTED, true, reason.as_str(), message);
            self.evict(EvictionReason::Preempted, "", message);
        } else if is_gone_or_stops(local_queue.map(|queue| queue.spec.stop_policy)) {
            self.evict(EvictionReason::LocalQueueStopped, "", &QueueKind::LocalQueue.stopped_message());
        } else if is_gone_or_stops(cluster_queue.map(|queue| queue.spec.stop_policy)) {
            self.evict(EvictionReason::ClusterQueueStopped, "", &QueueKind::ClusterQueue.stopped_message());
        }
    }

    /// Phase one. The quota stays held until the job has stopped. `cause` is for `schedulingStats`.
    pub(super) fn evict(&mut self, reason: EvictionReason, cause: &str, message: &str) {
        // One that is deactivated while it waits has no run to lose.
        let is_placed = Placement::of(self.status).is_some_and(|placement| placement.is_live());
        let only_waits =
            matches!(reason, EvictionReason::Deactivated(_)) && !self.status.has_quota() && !is_placed;
        if !self.status.is_evicted() && !only_waits {
            let evictions = &mut self.status.scheduling_stats.get_or_insert_default().evictions;
            match evictions
                .iter_mut()
                .find(|entry| entry.reason == reason.name() && entry.underlying_cause == cause)
            {
                Some(entry) => entry.count = entry.count.saturating_add(1),
                None => evictions.push(WorkloadSchedulingStatsEviction {
                    reason: reason.name().into(),
                    underlying_cause: cause.into(),
                    count: 1,
                }),
            }
        }
        let shown = &reason.to_string();
        self.set(keys::EVICTED, true, shown, message);
        if !self.status.has_quota() {
            self.set(keys::REQUEUED, false, shown, message);
        }
        self.status.cluster_name = None;
        self.status.nominated_cluster_names.clear();
        self.status.unhealthy_nodes.clear();
        self.reset_checks();
    }

    /// Phase two: gives the quota back once the job has stopped.
    pub(super) fn release(&mut self) {
        let stored = &self.facts.workload.status;
        let has_stopped = match self.facts.owner {
            // Once the eviction is stored no start can follow, so a stopped job stays stopped.
            Owner::Job(job) => self.facts.has_stopped(job) && (stored.is_evicted() || !stored.is_admitted()),
            Owner::Nobody => stored.is_evicted() || !stored.is_admitted(),
            Owner::Foreign(_) | Owner::Unseen | Owner::Gone => false,
        };
        let Some(eviction) =
            self.status.holding(keys::EVICTED).filter(|_| has_stopped && self.status.has_quota()).cloned()
        else {
            return;
        };
        let why = self.closed_queue().unwrap_or_else(|| PendingReason::Other(eviction.message.clone()));
        self.status.admission = None;
        self.set(keys::QUOTA_RESERVED, false, why.reason(), &why.to_string());
        let is_requeued = matches!(
            EvictionReason::of(&eviction),
            Some(EvictionReason::Preempted | EvictionReason::NodeFailures)
        );
        self.set(keys::REQUEUED, is_requeued, &eviction.reason, &eviction.message);
        if let Some(admitted) = self.status.holding(keys::ADMITTED) {
            let run = i32::try_from(self.facts.context.now.since(admitted.last_transition_time).as_secs())
                .unwrap_or(i32::MAX);
            let total = self.status.accumulated_past_execution_time_seconds.get_or_insert(0);
            *total = total.saturating_add(run);
            let (reason, message) =
                match self.status.admission_checks.iter().all(|it| it.state == CheckState::Ready) {
                    true => ("NoReservation", "The workload has no reservation"),
                    false => (
                        "NoReservationUnsatisfiedChecks",
                        "The workload has no reservation and not all checks ready",
                    ),
                };
            self.set(keys::ADMITTED, false, reason, message);
        }
    }

    /// The queue that has evicted the Workload, if it would still not take it back.
    fn closed_queue(&self) -> Option<PendingReason> {
        let (kind, name, queue) = match self.status.eviction_reason()? {
            EvictionReason::LocalQueueStopped => {
                let queue = self.local_queue().map(|it| (it.spec.stop_policy, &it.metadata));
                (QueueKind::LocalQueue, self.facts.workload.spec.queue_name.as_deref()?, queue)
            }
            EvictionReason::ClusterQueueStopped => {
                let queue = self.cluster_queue().map(|it| (it.spec.stop_policy, &it.metadata));
                (QueueKind::ClusterQueue, self.status.cluster_queue()?, queue)
            }
            _ => return None,
        };
        match queue {
            Some((StopPolicy::None, meta)) if !meta.is_deleting() => None,
            Some(_) => Some(PendingReason::QueueInactive(kind, name.into())),
            None => Some(PendingReason::QueueMissing(kind, name.into())),
        }
    }

    pub(super) fn requeue(&mut self) {
        if self.status.has_quota() || !self.facts.workload.spec.active {
            return;
        }
        if let Some(time) = self.status.requeue_state.as_ref().and_then(|state| state.requeue_at) {
            if !self.plan.has_elapsed(time, Duration::ZERO, self.facts.context.now) {
                return;
            }
            self.set_requeue_time(None);
        }
        let status = &self.status;
        if !status.conditions.is_false(keys::REQUEUED) {
            return;
        }
        let is_open = |policy: Option<StopPolicy>| policy == Some(StopPolicy::None);
        let (reason, message) = match status.why_not_requeued() {
            None if status.conditions.reason(keys::REQUEUED) == Some(keys::INADMISSIBLE) => return,
            Some(EvictionReason::ClusterQueueStopped)
                if !is_open(self.cluster_queue().map(|queue| queue.spec.stop_policy)) =>
            {
                return;
            }
            Some(EvictionReason::ClusterQueueStopped) => {
                ("ClusterQueueRestarted", "The ClusterQueue was restarted after being stopped")
            }
            Some(EvictionReason::LocalQueueStopped)
                if !is_open(self.local_queue().map(|queue| queue.spec.stop_policy)) =>
            {
                return;
            }
            Some(EvictionReason::LocalQueueStopped) => {
                ("LocalQueueRestarted", "The LocalQueue was restarted after being stopped")
            }
            Some(EvictionReason::Deactivated(cause)) => {
                if cause == Some(DeactivationCause::MaximumExecutionTime) {
                    self.status.accumulated_past_execution_time_seconds = None;
                }
                ("Reactivated", "The workload was reactivated")
            }
            _ => ("BackoffFinished", "The workload backoff was finished"),
        };
        self.set(keys::REQUEUED, true, reason, message);
    }

    pub(super) fn set_requeue_time(&mut self, time: Option<Time>) {
        let mut state = self.status.requeue_state.take().unwrap_or_default();
        state.requeue_at = time.map(Time::whole_seconds);
        self.status.requeue_state = Some(state).filter(|state| *state != Default::default());
    }

    fn deactivate(&mut self) {
        let status = &self.status;
        let is_shown = matches!(status.eviction_reason(), Some(EvictionReason::Deactivated(_)))
            && (status.has_quota() || status.conditions.is_false(keys::REQUEUED));
        match status.holding(keys::DEACTIVATION_TARGET).cloned() {
            Some(mark) => {
                let cause = (!mark.reason.is_empty()).then(|| DeactivationCause::named(&mark.reason));
                let message = format!("{} due to {}", EvictionReason::DEACTIVATED_MESSAGE, mark.message);
                self.evict(EvictionReason::Deactivated(cause), &mark.reason, &message)
            }
            None if is_shown => return,
            None if self.facts.workload.metadata.is_marked(keys::PAUSED) => {
                self.evict(EvictionReason::Deactivated(None), "", EvictionReason::PAUSED_MESSAGE)
            }
            None => self.evict(EvictionReason::Deactivated(None), "", EvictionReason::DEACTIVATED_MESSAGE),
        }
        self.status.conditions.remove(keys::DEACTIVATION_TARGET);
        self.status.requeue_state = None;
        self.status.admission_checks.iter_mut().for_each(|check| check.retry_count = None);
    }

    fn retry(&mut self, message: &str) {
        let due = |check: &AdmissionCheckState| {
            Some(check.last_transition_time + seconds(check.requeue_after_seconds?))
        };
        if let Some(time) = self.status.checks_in(CheckState::Retry).filter_map(due).max() {
            self.set_requeue_time(Some(time));
        }
        if self.status.has_quota() && self.status.is_evicted() {
            self.reset_checks();
        } else {
            self.evict(EvictionReason::AdmissionCheck, "", &format!("Evicted due to {message}"));
        }
    }

    pub(super) fn reset_checks(&mut self) {
        for check in
            self.status.admission_checks.iter_mut().filter(|check| check.state != CheckState::Pending)
        {
            check.retry_count =
                (check.state == CheckState::Retry).then(|| check.retry_count.unwrap_or(0).saturating_add(1));
            check.pod_set_updates.clear();
            let message = CheckMessage::Reset(check.state).to_string();
            check.set(CheckState::Pending, message, self.facts.context.now);
        }
    }

    fn describe_checks(&self, state: CheckState) -> Option<String> {
        let describe = |check: &AdmissionCheckState| match check.message.as_str() {
            "" => format!("{:?}", check.name),
            message => format!("{:?} ({message})", check.name),
        };
        let checks: Vec<_> = self.status.checks_in(state).map(describe).collect();
        let noun = if checks.len() == 1 { "AdmissionCheck" } else { "AdmissionChecks" };
        (!checks.is_empty()).then(|| format!("{noun} in {state:?} state: {}", checks.join("; ")))
    }
}

fn seconds(count: i32) -> Duration {
    Duration::from_secs(u64::try_from(count).unwrap_or(0))
}
