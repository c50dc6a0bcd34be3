//! One Pod, which waits behind a scheduling gate and is stopped by deleting it.

use super::{Shape, Workloads, set};
use crate::api::WorkloadStatus;
use crate::jobs::Job;

pub struct SinglePod;

impl Shape for SinglePod {
    fn is_pod(&self) -> bool {
        true
    }

    fn is_gated(&self) -> bool {
        true
    }

    /// A Pod in a group or a set is queued with the others. Once a set's Pod has ended, it is handled
    /// alone again, so that its finalizer comes off.
    fn workloads(&self, pod: &Job) -> Workloads {
        let is_in_set = !pod.is_over() && set::parent_of(&pod.metadata).is_some();
        if pod.group_key().is_some() || is_in_set { Workloads::None } else { Workloads::One }
    }

    fn mirrors_running(&self, pod: &Job, copy: &Job) -> bool {
        !copy.is_suspended && !pod.is_finished()
    }

    fn looks_busy(&self, pod: &Job, _workload: &WorkloadStatus) -> bool {
        pod.pod.as_ref().is_some_and(|facts| facts.shows_a_run)
    }
}
