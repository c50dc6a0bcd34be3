//! Showing whether a Workload's preemption gates hold it up.

use super::StatusDraft;
use crate::api::{PendingReason, PreemptionGatePosition, keys};

impl StatusDraft<'_> {
    /// A gated Workload that waits always has the `BLOCKED_ON_GATES` condition, which tells a manager that
    /// this cluster honours gates. `written` is the reason for waiting that was just set, if any.
    pub(super) fn track_gates(&mut self, written: Option<&PendingReason>) {
        let workload = self.facts.workload;
        if self.status.is_evicted() && !workload.status.is_evicted() {
            for gate in &mut self.status.preemption_gates {
                if std::mem::take(&mut gate.position) == PreemptionGatePosition::Open {
                    gate.last_transition_time = self.facts.context.now.whole_seconds();
                }
            }
        }
        let stored = written.is_none().then(|| PendingReason::of(self.status)).flatten();
        let waiting = written.or(stored.as_ref());
        if matches!(waiting, Some(PendingReason::PreemptionGated(_))) {
            self.set(keys::BLOCKED_ON_GATES, true, "PreemptionGated", PendingReason::GATED);
        } else if (waiting.is_some() && !workload.spec.preemption_gates.is_empty())
            || self.status.conditions.is_true(keys::BLOCKED_ON_GATES)
        {
            self.set(keys::BLOCKED_ON_GATES, false, "NotBlocked", "No closed gate holds back a preemption");
        }
    }
}
