//! From waiting, through a reservation and its checks, to admitted.

use super::{StatusDraft, UnstoredVerdict};
use crate::api::{
    AdmissionCheckState, AdmissionCheckStrategyRule, CheckState, ClusterQueue, DelayedTopologyRequestState,
    EvictionReason, LocalQueue, PendingReason, keys,
};
use crate::queueing::InadmissibleReason;

impl<'a> StatusDraft<'a> {
    pub(super) fn reserve(&mut self) {
        let Some(UnstoredVerdict::Reserve(admission, choice)) =
            self.facts.verdict.filter(|_| !self.status.has_quota())
        else {
            return;
        };
        let queue = admission.cluster_queue.as_deref().unwrap_or_default();
        let (context, workload, mut admission) = (self.facts.context, self.facts.workload, admission.clone());
        if workload.replaces().is_some()
            && let Ok(whole) = crate::queueing::demand(context, workload)
        {
            whole.complete(&mut admission);
            self.status.cluster_name =
                context.predecessor(workload).and_then(|earlier| earlier.status.cluster_name.clone());
        }
        self.status.admission = Some(admission);
        self.keep_places_of_predecessor();
        self.status.resource_requests.clear();
        self.status.conditions.remove(keys::CHOSEN);
        choice.iter().for_each(|choice| choice.record(self.status, context.now));
        self.set(
            keys::QUOTA_RESERVED,
            true,
            keys::QUOTA_RESERVED,
            &format!("Quota reserved in ClusterQueue {queue}"),
        );
        for type_ in [keys::EVICTED, keys::PREEMPTED] {
            if let Some(message) =
                self.status.holding(type_).map(|held| format!("Previously: {}", held.message))
            {
                self.set(type_, false, keys::QUOTA_RESERVED, &message);
            }
        }
    }

    pub(super) fn give_back(&mut self) {
        let reason = PendingReason::AwaitsWorker;
        self.status.admission = None;
        self.set(keys::QUOTA_RESERVED, false, reason.reason(), &reason.to_string());
        self.note_requests();
        self.reset_checks();
    }

    fn note_requests(&mut self) {
        if let Ok(demand) = crate::queueing::demand(self.facts.context, self.facts.workload) {
            self.status.resource_requests = demand.resource_requests();
        }
    }

    /// Returns the reason that it has written, if any.
    pub(super) fn explain_waiting(&mut self) -> Option<&'a PendingReason> {
        let has_bad_devices = matches!(
            self.facts.inadmissible,
            Some(InadmissibleReason::Pending(PendingReason::Inadmissible(_)))
        );
        if !has_bad_devices && self.status.conditions.reason(keys::REQUEUED) == Some(keys::INADMISSIBLE) {
            self.status.conditions.remove(keys::REQUEUED);
        }
        if self.status.has_quota() || self.facts.workload.status.has_quota() {
            return None;
        }
        let pending = match (self.facts.inadmissible, self.facts.verdict) {
            (Some(InadmissibleReason::Pending(reason)), _) => reason,
            (None, Some(UnstoredVerdict::Wait(reason))) => reason,
            _ => return None,
        };
        let message = pending.to_string();
        self.set(keys::QUOTA_RESERVED, false, pending.reason(), &message);
        if has_bad_devices {
            self.set(keys::REQUEUED, false, keys::INADMISSIBLE, &message);
        }
        self.note_requests();
        Some(pending)
    }

    /// An admitted Workload keeps the checks it was admitted under, so editing a queue stops no job.
    pub(super) fn list_checks(&mut self) {
        let is_untouched = *self.status == Default::default();
        let Some(queue) = self.cluster_queue().filter(|_| !self.status.is_admitted() && !is_untouched) else {
            return;
        };
        let assignments = self.status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        let assigned: Vec<_> = assignments.flat_map(|assignment| assignment.flavors.values()).collect();
        let applies = |rule: &&AdmissionCheckStrategyRule| {
            queue.applies_everywhere(rule) || assigned.iter().any(|flavor| rule.on_flavors.contains(flavor))
        };
        let wanted: Vec<_> = queue.check_rules().iter().filter(applies).map(|rule| &rule.name).collect();
        // A check that is not listed while the Workload waits keeps its count of retries.
        let is_waiting = !self.status.has_quota();
        let is_kept = |check: &AdmissionCheckState| {
            wanted.contains(&&check.name)
                || (is_waiting
                    && check.retry_count.is_some()
                    && queue.check_rules().iter().any(|rule| rule.name == check.name))
        };
        self.status.admission_checks.retain(is_kept);
        for name in wanted {
            if self.status.check(name).is_none() {
                let (name, last_transition_time) = (name.clone(), self.facts.context.now.whole_seconds());
                let state = CheckState::Pending;
                self.status.admission_checks.push(AdmissionCheckState {
                    name,
                    state,
                    last_transition_time,
                    ..Default::default()
                });
                self.status.admission_checks.sort_by(|one, other| one.name.cmp(&other.name));
            }
        }
    }

    pub(super) fn admit(&mut self) {
        if self.lacks_multikueue_check() {
            return self.evict(
                EvictionReason::AdmissionCheck,
                "",
                "The ClusterQueue no longer has a MultiKueue admission check",
            );
        }
        let mut assignments =
            self.status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        if self.status.has_quota()
            && !self.status.is_evicted()
            && self.status.holding(keys::DEACTIVATION_TARGET).is_none()
            && self.cluster_queue().is_some()
            && self.status.admission_checks.iter().all(|check| check.state == CheckState::Ready)
            && assignments.all(|assignment| {
                assignment.delayed_topology_request != Some(DelayedTopologyRequestState::Pending)
            })
        {
            self.set(keys::ADMITTED, true, keys::ADMITTED, "The workload is admitted");
        }
    }

    /// Whether a job meant for a worker lacks a MultiKueue check. Admitted so, it would run nowhere.
    fn lacks_multikueue_check(&self) -> bool {
        let (context, status) = (self.facts.context, &self.status);
        context.config.gates.multi_kueue
            && status.has_quota()
            && !status.is_admitted()
            && !status.is_evicted()
            && self.facts.owner.job().is_some_and(|job| job.is_federated)
            && !status
                .admission_checks
                .iter()
                .any(|check| context.controller_of(&check.name).is_none_or(|name| name == keys::MULTIKUEUE))
    }

    pub(super) fn local_queue(&self) -> Option<&'a LocalQueue> {
        self.facts.context.store.local_queue_of(self.facts.workload)
    }

    pub(super) fn cluster_queue(&self) -> Option<&'a ClusterQueue> {
        let name =
            self.status.cluster_queue().or_else(|| self.local_queue()?.spec.cluster_queue.as_deref())?;
        self.facts.context.store.named(name)
    }
}
