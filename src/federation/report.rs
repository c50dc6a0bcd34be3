//! Showing on the manager's job what its copy does.

use std::sync::Arc;

use super::dispatch::Step;
use super::view::Standing;
use crate::api::{Resource, Workload, keys, quoted};
use crate::jobs::{self, Job, JobResult, Shape};

impl Step<'_> {
    /// The copies with a result that the manager does not hold yet.
    pub(super) fn unreported(&mut self) -> Vec<Job> {
        let view = self.view;
        let held = view.host.into_iter().flat_map(|host| view.jobs(host, Standing::Placed));
        let deleted = self
            .memory
            .farewells
            .values()
            .filter(|(worker, job)| view.standing(worker, Some(job), &job.metadata) == Standing::Placed);
        let is_news = |copy: &Job| {
            copy.own_result().is_some() && view.original_of(copy).is_some_and(|part| !part.is_finished())
        };
        for copy in held.chain(deleted.map(|(_, job)| job)).filter(|copy| is_news(copy)) {
            self.memory.results.insert(copy.metadata.name.clone(), copy.clone());
        }
        self.memory.results.retain(|_, copy| is_news(copy));
        self.memory.results.values().cloned().collect()
    }

    pub(super) fn mirror(&mut self, copy: &Job) {
        let Some(job) = self.view.original_of(copy) else { return };
        let hash = |job: &Job| job.pod.as_ref().map(|pod| pod.status_hash);
        if job.pod.is_none() || hash(job) != hash(copy) {
            let status = |json: &_| job.kind.mirrored_status(json, &copy.to_value(), self.view.scene.now);
            self.plan.requests.extend(job.edit_status(status));
        }
    }

    pub(super) fn mirror_running(&mut self, copy: &Job) {
        let Some(job) = self.view.original_of(copy) else { return };
        let is_shown = match job.shape() {
            Shape::External => true,
            Shape::Pod => !copy.is_suspended && !job.is_finished(),
            // A start time on a suspended job would keep the manager from starting it.
            Shape::Whole => !copy.is_suspended && !job.is_suspended,
            Shape::Set | Shape::Group | Shape::Source => false,
        };
        if is_shown {
            self.mirror(copy);
        }
    }

    /// A set's status is its own controller's to write, which goes by the Pods that it has made.
    pub(super) fn mirror_pods_of_set(&mut self, host: &str) {
        let (view, now) = (self.view, self.view.scene.now);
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
        let looks_busy = |job: &&Job| match &job.pod {
            Some(pod) => pod.shows_a_run,
            None if job.shape() == Shape::External => stored.is_evicted() && stored.has_quota(),
            None => job.progress.has_active_pods || job.is_stopping(),
        };
        // A slice that waits has no say over a job that runs under another.
        let is_run_by_sibling = view.job().is_some_and(Job::is_elastic) && view.kin.anchor().is_some();
        for job in view.shown().filter(looks_busy).filter(|_| !is_run_by_sibling) {
            self.plan.requests.extend(job.edit_status(|json| job.kind.stopped_status(json, view.scene.now)));
        }
    }

    /// Whether the Workload copy says that the job ended. The job's own status tells more, so it is
    /// waited for unless the job is gone.
    pub(super) fn awaits_result(&mut self, host: &Arc<str>) -> bool {
        let view = self.view;
        let end = view
            .copy::<Workload>(host, Standing::Placed)
            .and_then(|copy| copy.status.holding(keys::FINISHED));
        let Some(end) = end.filter(|end| matches!(end.reason.as_str(), "Succeeded" | "Failed")) else {
            return false;
        };
        let result =
            JobResult { succeeded: end.reason == "Succeeded", message: quoted(&end.message).to_owned() };
        let Some(job) = view.job().filter(|job| job.shape() != Shape::Set) else { return false };
        for (part, target, copy) in view.pairs(host).into_iter().filter(|(part, ..)| !part.is_finished()) {
            match copy {
                Some(copy) if job.shape() == Shape::External => {
                    // Its status may be behind its Workload's, and nothing in it says whether it is.
                    let earlier = self.plan.requests.len();
                    if self.memory.is_fresh(&target, self.plan) {
                        self.mirror(copy);
                    }
                    if self.plan.requests.len() > earlier {
                        return true;
                    }
                }
                Some(copy) if !copy.metadata.is_deleting() => continue,
                None if !view.holds(&target) && !self.memory.is_absent(&target, self.plan) => continue,
                _ => {}
            }
            if job.shape() == Shape::External {
                let generation = view.workload.metadata.generation;
                self.status.conditions.set(
                    keys::FINISHED,
                    true,
                    &end.reason,
                    &result.message,
                    generation,
                    view.scene.now,
                );
            } else {
                self.plan.requests.extend(
                    part.edit_status(|json| part.kind.finished_status(json, &result, view.scene.now)),
                );
            }
        }
        true
    }
}
