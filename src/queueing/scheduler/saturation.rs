//! Spares the scheduler from trying many unequal Workloads, or many queues, one by one when none of them can
//! be admitted.

use super::Scheduler;
use super::policy::PolicyGroup;
use super::preemption::has_candidates;
use super::schedule::Call;
use crate::quota::{Amount, NodeId};

/// A head that fails may hold quota back for its round, which other queues can notice. A short queue with few
/// competing queues is therefore always tried in full.
const LONG_QUEUE: usize = 16;
const MANY_QUEUES: usize = 16;

impl Scheduler {
    /// Sets the Workloads that await a retry aside again if some resource is too scarce for the smallest of
    /// them, and the first has nobody to preempt. The later ones then have nobody either.
    pub(super) fn park_if_saturated(&mut self, call: Call, root: NodeId, id: NodeId, contenders: usize) {
        let Some(pending_queue) = self.queues.get(&id).map(|queue| &queue.pending_queue) else { return };
        let first = pending_queue
            .first_retry()
            .filter(|_| pending_queue.retries() > LONG_QUEUE || contenders > MANY_QUEUES);
        let Some(head) = first.and_then(|pending_id| self.as_head(call, root, id, pending_id)) else {
            return;
        };

        if head.policy.strict {
            // It may have to stay in the rounds and hold quota back for as long as it waits.
            return;
        }

        let view = self.tree.view();
        let is_exhausted = |group: &PolicyGroup| {
            group.resources.iter().enumerate().any(|(index, resource)| {
                let minimum = Amount::from(pending_queue.minimums.get(resource));
                minimum > 0
                    && group
                        .flavors
                        .iter()
                        .all(|flavor| view.free(id, flavor.flavor_resources[index]) < minimum)
            })
        };
        if head.policy.groups.iter().any(is_exhausted) && !has_candidates(self, &head) {
            self.pending_queue(id).park_retries();
        }
    }
}
