//! Showing on the manager's job what its copy does.

use super::rejected_status::RejectedStatus;
use super::view::WorkloadView;
use crate::api::{Plan, Resource};
use crate::jobs;
use crate::jobs::{Job, JobResult};

impl WorkloadView<'_> {
    pub fn mirror(&self, copy: &Job, rejected: &mut RejectedStatus, plan: &mut Plan) {
        let Some(job) = self.original_of(copy) else { return };
        let hash = |job: &Job| job.pod.as_ref().map(|pod| pod.status_hash);
        if job.pod.is_none() || hash(job) != hash(copy) {
            let status = |json: &_| job.kind.mirrored_status(json, &copy.to_value(), self.context.now);
            let Some(whole) = job.edit_status(status) else { return };
            match copy.own_result() {
                _ if !job.shape().has_readable_status() => plan.requests.extend(rejected.narrow(whole)),
                // Part of a known kind's status could read as another result, so only the result is sent.
                Some(result) if rejected.was_refused(&whole) => self.conclude(job, result, plan),
                _ => plan.send(whole),
            }
        }
    }

    pub fn mirror_running(&self, copy: &Job, rejected: &mut RejectedStatus, plan: &mut Plan) {
        let Some(job) = self.original_of(copy) else { return };
        if job.shape().mirrors_running(job, copy) {
            self.mirror(copy, rejected, plan);
        }
    }

    /// Gives the job, or one member of it, a result whose copy's status cannot be had or stored.
    pub fn conclude(&self, part: &Job, result: &JobResult, plan: &mut Plan) {
        plan.requests
            .extend(part.edit_status(|json| part.kind.finished_status(json, result, self.context.now)));
    }

    /// A set's status is its own controller's to write, which goes by the Pods that it has made.
    pub fn mirror_pods_of_set(&self, host: &str, plan: &mut Plan) {
        let now = self.context.now;
        let is_running = |pod: &Job| pod.pod.as_deref().is_some_and(jobs::PodFacts::is_running);
        let readiness = |pod: &Job| is_running(pod).then_some(pod.progress.has_all_pods_ready);
        for pod in self.shown() {
            let namesake =
                self.fleet.get(host).and_then(|remote| remote.store.job(Resource::POD, &pod.metadata.key()));
            let namesake =
                namesake.filter(|namesake| is_running(namesake) && !namesake.metadata.is_deleting());
            if readiness(pod) != namesake.and_then(readiness) {
                plan.requests.extend(pod.edit_status(|json| match namesake {
                    Some(namesake) => jobs::glimpsed_status(json, &namesake.to_value()),
                    None => pod.kind.stopped_status(json, now),
                }));
            }
        }
    }

    /// Quota is released only once the manager's job looks idle, and no worker may be left to say so.
    pub fn show_stopped(&self, plan: &mut Plan) {
        let stored = &self.workload.status;
        let looks_busy = |job: &&Job| job.shape().looks_busy(job, stored);
        // A slice that waits has no say over a job that runs under another.
        let is_run_by_sibling =
            self.job().is_some_and(Job::is_elastic) && self.siblings.shared_worker().is_some();
        for job in self.shown().filter(looks_busy).filter(|_| !is_run_by_sibling) {
            plan.requests.extend(job.edit_status(|json| job.kind.stopped_status(json, self.context.now)));
        }
    }
}
