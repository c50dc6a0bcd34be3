//! A single job that may be resized while it runs. All its slices share one copy on a worker.

use super::Shape;
use crate::api::Workload;
use crate::jobs::Progress;

pub struct ElasticJob;

impl Shape for ElasticJob {
    fn has_slices(&self) -> bool {
        true
    }

    /// The job also counts the pods that wait for the next slice.
    fn has_pods_ready(&self, progress: &Progress, workload: &Workload) -> bool {
        progress.has_all_pods_ready
            || progress.pod_counts.is_some_and(|pods| pods.ready >= workload.pod_count())
    }

    fn concerns_all_workloads(&self, _is_beyond_status: bool) -> bool {
        true
    }
}
