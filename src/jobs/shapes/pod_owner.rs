//! An object, such as a Deployment, that only passes its queue on to its Pods. Each is queued alone.

use super::{Shape, Workloads};
use crate::jobs::Job;

pub struct PodOwner;

impl Shape for PodOwner {
    fn is_watched(&self) -> bool {
        false
    }

    fn is_gated(&self) -> bool {
        true
    }

    fn marks_pod_templates(&self) -> bool {
        true
    }

    fn workloads(&self, _job: &Job) -> Workloads {
        Workloads::None
    }
}
