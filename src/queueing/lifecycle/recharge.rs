//! A Workload whose pods need more than it was admitted with takes that from free quota, or is queued afresh.

use super::StatusDraft;
use crate::api::{EvictionReason, Workload, keys};
use crate::quota::{self, Usage};

const FOR_ADDITIONS: &str = "Its pods request more than their templates, as when a webhook adds a sidecar, \
     and it needs a new reservation for that";
const FOR_PODS: &str = "It needs pods again whose quota had come back, and that quota is no longer free";

impl StatusDraft<'_> {
    /// Returns the new charge, if it has grown.
    pub(super) fn recharge(&mut self, needs_pods_again: bool) -> Option<Usage> {
        let (facts, stored) = (self.facts, self.facts.workload);
        let has_additions = stored.metadata.annotation(keys::ADDED_REQUESTS).is_some();
        if !(needs_pods_again || has_additions) || !self.status.has_quota() || self.status.is_evicted() {
            return None;
        }
        let (metadata, spec) = (stored.metadata.clone(), stored.spec.clone());
        let mut next = Workload { metadata, spec, status: self.status.clone() };
        next.status.admission = quota::grown_admission(&next, self.cluster_queue()?, facts.context.config);
        if next.status.admission == self.status.admission && !needs_pods_again {
            return None;
        }
        let usage = quota::usage(&next);
        // An earlier release or stock Kueue may have left running pods uncharged. They are not stopped for that.
        let is_inherited = needs_pods_again && !facts.has_followed_run;
        let footprint = facts.nodes.footprint(&stored.metadata.key()).filter(|_| !needs_pods_again);
        let lacks_nodes = footprint.is_some_and(|footprint| facts.nodes.is_overbooked(footprint));
        if next.status.admission.is_none() || lacks_nodes || !(is_inherited || (facts.has_room)(&usage)) {
            self.evict(
                EvictionReason::ChargeExceeded,
                "",
                if needs_pods_again { FOR_PODS } else { FOR_ADDITIONS },
            );
            return None;
        }
        self.status.admission = next.status.admission;
        Some(usage)
    }
}
