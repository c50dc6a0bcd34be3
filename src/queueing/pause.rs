//! Pausing a job, by deactivating its Workloads. That works under stock Kueue too.

use serde_json::json;

use crate::api::{Request, Resource, Workload, keys};
use crate::jobs::Job;

/// A Workload that someone else has deactivated gets no mark, so resuming its job does not undo that.
pub fn pause(job: &Job, workload: &Workload) -> Option<Request> {
    let is_deactivated =
        !workload.spec.active || workload.status.conditions.is_true(keys::DEACTIVATION_TARGET);
    // A job whose outcome is decided only waits for its last pods.
    let is_ending = job.is_over() || job.progress.decided_outcome.is_some();
    (job.is_paused() && !is_deactivated && !is_ending).then(|| set_paused(workload, true))?
}

/// It is for after the Workload's status has settled, so that the pause has been an eviction like any other.
pub fn resume(job: &Job, workload: &Workload) -> Option<Request> {
    (workload.metadata.is_marked(keys::PAUSED) && !job.is_paused()).then(|| set_paused(workload, false))?
}

fn set_paused(workload: &Workload, is_paused: bool) -> Option<Request> {
    let annotations = json!({keys::PAUSED: is_paused.then_some("true")});
    let patch = json!({"metadata": {"annotations": annotations}, "spec": {"active": !is_paused}});
    (!workload.metadata.is_deleting() && !workload.status.is_finished())
        .then(|| Request::patch(Resource::WORKLOAD, &workload.metadata, patch))
}
