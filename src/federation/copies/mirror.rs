//! Showing on the manager's job what its copy does, or that none runs.

use std::time::Duration;

use super::overwrites::Overwrites;
use super::rejected_status::RejectedStatus;
use super::view::WorkloadView;
use crate::api::{Plan, keys};
use crate::jobs::{Job, JobResult};

/// A job that starts within this long of getting quota is spared the write that shows it waiting.
const USUAL_DISPATCH: Duration = Duration::from_secs(5);

/// What has become of earlier writes to the job's status.
#[derive(Default)]
pub struct StatusWrites {
    pub rejected: RejectedStatus,
    pub overwrites: Overwrites,
}

impl WorkloadView<'_> {
    pub fn mirror(&self, copy: &Job, writes: &mut StatusWrites, plan: &mut Plan) {
        let Some(job) = self.original_of(copy) else { return };
        let hash = |job: &Job| job.pod.as_ref().map(|pod| pod.status_hash);
        if job.pod.is_none() || hash(job) != hash(copy) {
            let status = |json: &_| job.kind.mirrored_status(json, &copy.to_value(), self.context.now);
            let Some(whole) = job.edit_status(status) else { return };
            let source = &copy.metadata.resource_version;
            match copy.own_result() {
                _ if !job.shape().has_readable_status() => {
                    let write = writes.rejected.narrow(whole);
                    write.into_iter().for_each(|write| writes.overwrites.send(job, source, write, plan))
                }
                // Part of a known kind's status could read as another result, so only the result is sent.
                Some(result) if writes.rejected.was_refused(&whole) => self.conclude(job, result, plan),
                None if copy.progress.decided_outcome.is_none() => {
                    writes.overwrites.send(job, source, whole, plan)
                }
                _ => plan.send(whole),
            }
        }
    }

    pub fn mirror_running(&self, copy: &Job, writes: &mut StatusWrites, plan: &mut Plan) {
        let Some(job) = self.original_of(copy) else { return };
        if job.shape().mirrors_running(job, copy) {
            self.mirror(copy, writes, plan);
        }
    }

    /// Gives the job, or one member of it, a result whose copy's status cannot be had or stored.
    pub fn conclude(&self, part: &Job, result: &JobResult, plan: &mut Plan) {
        plan.requests
            .extend(part.edit_status(|json| part.kind.finished_status(json, result, self.context.now)));
    }

    /// Quota is released only once the manager's job looks idle, and no worker may be left to say so.
    pub fn show_stopped(&self, writes: &mut StatusWrites, plan: &mut Plan) {
        let stopped = |job: &Job| job.edit_status(|json| job.kind.stopped_status(json, self.context.now));
        let is_run_by_sibling = || self.siblings.shared_worker().is_some();
        // A slice that waits has no say over a job that runs under another.
        if self.job().is_some_and(Job::is_elastic) && is_run_by_sibling() {
            return;
        }
        let set = self
            .job()
            .filter(|job| job.progress.needs_status_of_copy && !job.is_suspended && !is_run_by_sibling());
        plan.requests.extend(set.and_then(stopped));
        for job in self.shown() {
            if job.shape().looks_busy(job, &self.workload.status) {
                let source = format!("stop {}", self.workload.status.attempt());
                stopped(job).into_iter().for_each(|write| writes.overwrites.send(job, &source, write, plan));
            } else if job.progress.lacks_suspended_condition && self.is_kept_waiting(plan) {
                plan.requests.extend(stopped(job));
            }
        }
    }

    /// Stock Kueue edits the template as it starts a Job, for which Kubernetes 1.36 wants it shown as
    /// suspended first.
    fn is_kept_waiting(&self, plan: &mut Plan) -> bool {
        let (workload, status) = (self.workload, &self.workload.status);
        let since = status.holding(keys::QUOTA_RESERVED).map(|it| it.last_transition_time);
        let since = since.or(workload.metadata.creation_timestamp).unwrap_or_default();
        !self.context.config.is_queueing
            || status.conditions.is_false(keys::QUOTA_RESERVED)
            || plan.has_elapsed(since, USUAL_DISPATCH, self.context.now)
    }
}
