//! A job of a kind that mkhub does not know. Another controller queues it, and mkhub only dispatches it.

use super::{Shape, Workloads};
use crate::api::{Workload, WorkloadStatus};
use crate::jobs::{Job, PodSetSource};

pub struct ExternalJob;

impl Shape for ExternalJob {
    fn is_queued_by_mkhub(&self) -> bool {
        false
    }

    fn workloads(&self, _job: &Job) -> Workloads {
        Workloads::None
    }

    fn has_readable_status(&self) -> bool {
        false
    }

    fn mirrors_running(&self, _job: &Job, _copy: &Job) -> bool {
        true
    }

    fn looks_busy(&self, _job: &Job, workload: &WorkloadStatus) -> bool {
        workload.is_evicted() && workload.has_quota()
    }

    fn is_running_copy(&self, _copy: &Job, _owns_started_workload: &dyn Fn() -> bool) -> bool {
        false
    }

    fn is_covered(&self, _: &Job, _: &[PodSetSource], _: &Workload, _may_shrink: bool) -> bool {
        true
    }
}
