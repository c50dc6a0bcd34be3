//! Giving back the quota of pods that are done and will not be replaced.

use super::StatusDraft;
use crate::api::{PodSet, ReclaimablePod};

impl StatusDraft<'_> {
    /// The counts follow the run. They fall only if it needs more pods than could be foreseen, since
    /// those are then better charged beyond the queue's quota than not at all.
    pub(super) fn reclaim(&mut self) {
        let (facts, workload) = (self.facts, self.facts.workload);
        if !facts.context.config.gates.reclaimable_pods {
            return self.status.reclaimable_pods.clear();
        }
        let Some(job) = facts.owner.job() else { return };
        let Some(progress) = facts.progress(job) else {
            if !self.status.has_quota() {
                self.status.reclaimable_pods.clear();
            }
            return;
        };
        let of_pod_set = |pod_set: &PodSet| {
            let (_, idle) = progress.reclaimable.iter().find(|(name, _)| *name == pod_set.name)?;
            let idle = ReclaimablePod { name: pod_set.name.clone(), count: idle.count(pod_set) };
            (idle.count > 0).then_some(idle)
        };
        let idle = Vec::from_iter(workload.spec.pod_sets.iter().filter_map(of_pod_set));
        if idle != self.status.reclaimable_pods {
            self.status.reclaimable_pods = if facts.context.may_rerun_pods(job) { Vec::new() } else { idle };
        }
    }
}
