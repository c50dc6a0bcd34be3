//! Giving back the quota of pods that are done and will not be replaced.

use super::StatusDraft;
use crate::api::{PodSet, ReclaimablePod};

impl StatusDraft<'_> {
    /// The counts follow the run. Returns whether it needs pods again whose quota has come back.
    pub(super) fn reclaim(&mut self) -> bool {
        let (facts, workload) = (self.facts, self.facts.workload);
        if !facts.context.config.gates.reclaimable_pods {
            self.status.reclaimable_pods.clear();
            return false;
        }
        let Some(job) = facts.owner.job() else { return false };
        let Some(progress) = facts.progress(job) else {
            if !self.status.has_quota() {
                self.status.reclaimable_pods.clear();
            }
            return false;
        };
        let of_pod_set = |pod_set: &PodSet| {
            let (_, idle) = progress.reclaimable.iter().find(|(name, _)| *name == pod_set.name)?;
            let idle = ReclaimablePod { name: pod_set.name.clone(), count: idle.count(pod_set) };
            (idle.count > 0).then_some(idle)
        };
        let idle = Vec::from_iter(workload.spec.pod_sets.iter().filter_map(of_pod_set));
        let has_fallen =
            |held: &ReclaimablePod| !idle.iter().any(|it| it.name == held.name && it.count >= held.count);
        // An elastic job's counts also fall as it is scaled down, and it takes more quota only by a slice.
        let needs_pods_again =
            !job.is_elastic() && !job.is_over() && self.status.reclaimable_pods.iter().any(has_fallen);
        if idle != self.status.reclaimable_pods {
            self.status.reclaimable_pods = if facts.context.may_rerun_pods(job) { Vec::new() } else { idle };
        }
        needs_pods_again
    }
}
