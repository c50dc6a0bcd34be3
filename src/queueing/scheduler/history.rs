//! Breaks preemption loops.
//!
//! Some policies let Workloads evict each other in turn for ever: one borrows by preempting lower
//! priorities, whose queue then reclaims its nominal quota, and so on. So each tree counts who
//! preempted whom, and forgets when something from outside changes the picture: a reservation
//! ends for another reason, or the configuration changes. Until then one Workload preempts
//! another at most twice, which bounds the number of preemptions.

use std::collections::HashMap;
use std::sync::Arc;

use super::reservation::WorkloadId;
use crate::quota::NodeId;

const MAX_REPEATS: u8 = 2;

type PreemptorAndVictim = (Arc<WorkloadId>, Arc<WorkloadId>);

#[derive(Default)]
pub struct PreemptionHistory {
    by_root: HashMap<NodeId, HashMap<PreemptorAndVictim, u8>>,
}

impl PreemptionHistory {
    /// Counts a preemption whose victim has given up its quota.
    pub fn record(&mut self, root: NodeId, preemptor: &Arc<WorkloadId>, victim: &Arc<WorkloadId>) {
        let count =
            self.by_root.entry(root).or_default().entry((preemptor.clone(), victim.clone())).or_default();
        *count = count.saturating_add(1);
    }

    pub fn clear(&mut self, root: NodeId) {
        self.by_root.remove(&root);
    }

    pub fn allows(&self, root: NodeId, preemptor: &Arc<WorkloadId>, victim: &Arc<WorkloadId>) -> bool {
        let pairs = self.by_root.get(&root);
        let count = pairs.and_then(|pairs| pairs.get(&(preemptor.clone(), victim.clone())));
        count.is_none_or(|&count| count < MAX_REPEATS)
    }
}
