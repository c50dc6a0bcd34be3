//! Showing whether a Workload's preemption gates hold it up.

use super::StatusDraft;
use crate::api::{PreemptionGatePosition, keys};

impl StatusDraft<'_> {
    /// A gated Workload that waits always has the condition, which tells a hub that gates are heeded here.
    pub(super) fn track_gates(&mut self) {
        let workload = self.facts.workload;
        if self.status.is_evicted() && !workload.status.is_evicted() {
            for gate in &mut self.status.preemption_gates {
                if std::mem::take(&mut gate.position) == PreemptionGatePosition::Open {
                    gate.last_transition_time = self.facts.context.now.whole_seconds();
                }
            }
        }
        let waiting = self.status.conditions.get(keys::QUOTA_RESERVED).filter(|_| !self.status.has_quota());
        if waiting.is_some_and(|why| why.message.ends_with(keys::IS_GATED)) {
            self.set(keys::BLOCKED_ON_GATES, true, "PreemptionGated", keys::IS_GATED);
        } else if (waiting.is_some() && !workload.spec.preemption_gates.is_empty())
            || self.status.conditions.is_true(keys::BLOCKED_ON_GATES)
        {
            self.set(keys::BLOCKED_ON_GATES, false, "NotBlocked", "No closed gate holds back a preemption");
        }
    }
}
