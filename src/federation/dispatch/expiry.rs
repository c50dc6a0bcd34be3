//! Deleting a finished job at the end of its time to live, which its operator leaves to the hub.

use std::time::Duration;

use crate::api::{Plan, Request, Time, Workload};
use crate::jobs::Job;

pub fn expire(job: &Job, workloads: &[&Workload], now: Time, plan: &mut Plan) {
    let is_due = job.is_federated && job.is_finished() && !job.metadata.is_deleting();
    // A Workload that lost its job first would end as `OwnerNotFound`, and not with the result.
    let is_recorded = || workloads.iter().all(|it| it.status.is_finished());
    let Some(seconds) = job.progress.time_to_live.filter(|_| is_due && is_recorded()) else { return };
    let period = Duration::from_secs(seconds.try_into().unwrap_or(0));
    if job.ended_at().is_some_and(|end| plan.has_elapsed(end, period, now)) {
        plan.send(Request::delete_unchanged(job.resource(), &job.metadata));
    }
}
