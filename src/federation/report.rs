//! Showing on the manager's job what its copy does.

use super::dispatch::Dispatch;
use crate::api::Resource;
use crate::jobs::{self, Job};

impl Dispatch<'_> {
    pub(super) fn mirror(&mut self, copy: &Job) {
        let Some(job) = self.view.original_of(copy) else { return };
        let hash = |job: &Job| job.pod.as_ref().map(|pod| pod.status_hash);
        if job.pod.is_none() || hash(job) != hash(copy) {
            let status = |json: &_| job.kind.mirrored_status(json, &copy.to_value(), self.view.context.now);
            let Some(whole) = job.edit_status(status) else { return };
            match copy.own_result() {
                _ if !job.shape().has_readable_status() => {
                    self.plan.requests.extend(self.memory.rejected_status.narrow(whole))
                }
                // Part of a known kind's status could read as another result, so only the result is sent.
                Some(result) if self.memory.rejected_status.was_refused(&whole) => self.conclude(job, result),
                _ => self.plan.send(whole),
            }
        }
    }

    pub(super) fn mirror_running(&mut self, copy: &Job) {
        let Some(job) = self.view.original_of(copy) else { return };
        if job.shape().mirrors_running(job, copy) {
            self.mirror(copy);
        }
    }

    /// A set's status is its own controller's to write, which goes by the Pods that it has made.
    pub(super) fn mirror_pods_of_set(&mut self, host: &str) {
        let (view, now) = (self.view, self.view.context.now);
        let is_running = |pod: &Job| pod.pod.as_deref().is_some_and(jobs::PodFacts::is_running);
        let gist = |pod: &Job| is_running(pod).then_some(pod.progress.has_all_pods_ready);
        for pod in view.shown() {
            let namesake =
                view.fleet.get(host).and_then(|remote| remote.store.job(Resource::POD, &pod.metadata.key()));
            let namesake =
                namesake.filter(|namesake| is_running(namesake) && !namesake.metadata.is_deleting());
            if gist(pod) != namesake.and_then(gist) {
                self.plan.requests.extend(pod.edit_status(|json| match namesake {
                    Some(namesake) => jobs::glimpsed_status(json, &namesake.to_value()),
                    None => pod.kind.stopped_status(json, now),
                }));
            }
        }
    }

    /// Quota is released only once the manager's job looks idle, and no worker may be left to say so.
    pub(super) fn show_stopped(&mut self) {
        let (view, stored) = (self.view, &self.view.workload.status);
        let looks_busy = |job: &&Job| job.shape().looks_busy(job, stored);
        // A slice that waits has no say over a job that runs under another.
        let is_run_by_sibling = view.job().is_some_and(Job::is_elastic) && view.kin.anchor().is_some();
        for job in view.shown().filter(looks_busy).filter(|_| !is_run_by_sibling) {
            self.plan
                .requests
                .extend(job.edit_status(|json| job.kind.stopped_status(json, view.context.now)));
        }
    }
}
