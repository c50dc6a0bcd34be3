//! A single job that may be resized while it runs. All its slices share one copy on a worker.

use super::Shape;

pub struct ElasticJob;

impl Shape for ElasticJob {
    fn has_slices(&self) -> bool {
        true
    }

    fn concerns_all_workloads(&self, _is_beyond_status: bool) -> bool {
        true
    }
}
