//! What a job's status says, in the same terms for every kind.

use crate::api::{PodSet, Workload};

/// How a job ended by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct JobResult {
    pub succeeded: bool,
    pub message: String,
}

/// What the pods of a job are doing. Most kinds set only `result` and the first two `has_` fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Progress {
    /// Set once the job has ended for good. A failure that its operator may retry is no result.
    pub result: Option<JobResult>,
    /// Whether it will succeed, if that is decided while its last pods end.
    pub decided_outcome: Option<bool>,
    /// Whether any pod is pending or running, or its operator may still make one.
    pub has_active_pods: bool,
    /// Whether the pods that should be running now are ready. With the setting `waitForPodsReady`, a job
    /// is evicted if this takes too long to hold.
    pub has_all_pods_ready: bool,
    pub leeway: Leeway,
    /// For a kind that can be elastic.
    pub pod_counts: Option<PodCounts>,
    /// By the name of the pod set. Their quota goes back early.
    pub reclaimable: Vec<(String, IdlePods)>,
    /// The seconds after its end at which its operator deletes it, if that does so only for jobs that it
    /// manages.
    pub time_to_live: Option<i32>,
    /// Its operator would have written a condition to show that it is suspended.
    pub lacks_suspended_condition: bool,
    /// Set if mkhub decides when its operator replaces a pod.
    pub replacement: Option<Replacement>,
    /// For a set: the groups that a rollout runs beyond its replicas.
    pub surge: i32,
    /// For a set on a manager: no controller there can work out its status from its Pods.
    pub needs_status_of_copy: bool,
}

impl Progress {
    /// With the pods that the partial admission of `workload` has left out counted as idle too.
    pub fn within(&self, workload: &Workload) -> Self {
        let mut progress = self.clone();
        for pod_set in workload.spec.pod_sets.iter().filter(|pod_set| pod_set.min_count.is_some()) {
            let Some(granted) = workload.assignment(&pod_set.name).and_then(|given| given.count) else {
                continue;
            };
            let idle = self.reclaimable.iter().find(|(name, _)| *name == pod_set.name);
            let needed = pod_set.count.saturating_sub(idle.map_or(0, |(_, idle)| idle.count(pod_set)));
            progress.reclaimable.retain(|(name, _)| *name != pod_set.name);
            if granted.min(needed) < pod_set.count || idle.is_some() {
                progress.reclaimable.push((pod_set.name.clone(), IdlePods::AllBut(granted.min(needed))));
            }
        }
        progress
    }
}

/// Why pods that are not ready may be no fault, in a job that has been ready before.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Leeway {
    #[default]
    None,
    /// They belong to a later stage, which gets as long to start as the first.
    NewStage,
    /// They may be indexes that have failed for good, which the status does not show.
    FailedIndexes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Replacement {
    /// A terminating pod is replaced only once it has ended.
    pub is_delayed: bool,
    pub terminating: i32,
    /// Fewer pods are active than it has work for.
    pub lacks_pods: bool,
}

impl Replacement {
    /// Whether a pod may be waited for, or the delay is to be put back.
    pub fn needs_attention(self) -> bool {
        !self.is_delayed || self.terminating > 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PodCounts {
    /// With those that are terminating.
    pub present: i32,
    /// With those that are done and will not be replaced.
    pub ready: i32,
}

/// The pods of a pod set that are done and will not be replaced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IdlePods {
    Exactly(i32),
    /// Each replica is an equal share of the pod set.
    OfReplicas(i32),
    /// The job has work left for only so many.
    AllBut(i32),
}

impl IdlePods {
    pub fn count(self, pod_set: &PodSet) -> i32 {
        let per_replica = || pod_set.count.checked_div(pod_set.topology_request.as_ref()?.sub_group_count?);
        let count = match self {
            Self::Exactly(count) => count,
            Self::OfReplicas(replicas) => replicas.saturating_mul(per_replica().unwrap_or(0)),
            Self::AllBut(needed) => pod_set.count.saturating_sub(needed),
        };
        count.min(pod_set.count).max(0)
    }
}
