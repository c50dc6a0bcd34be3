//! Bringing a job's result to the manager, from whichever copy has it.

use std::sync::Arc;

use super::step::Dispatch;
use super::visibility::Visibility;
use crate::api::{Condition, FinishReason, Meta, Placement, Stamp, Workload, keys, quoted};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::federation::copies::removal::remove;
use crate::federation::copies::replies::ReadPurpose;
use crate::federation::copies::view::WorkloadView;
use crate::jobs::{Job, JobResult};

impl WorkloadView<'_> {
    /// Whether the result of a copy that is not the placed one counts. A success does. A failure does
    /// only if it ends a run that the manager had forgotten, and no other is under way.
    fn counts_late(&self, worker: &str, copy: &Job) -> bool {
        let meta = &copy.metadata;
        let is_of_this_job = match meta.annotation(keys::ORIGIN_UID) {
            Some(_) => self.may_be_of_this_job(meta),
            None => self.is_stamped(meta),
        };
        // A later attempt shows that the recorded one is over.
        let is_later = |(stamp, placement): (Stamp, &Placement)| {
            self.is_stamped(meta) && stamp.attempt > placement.attempt && !self.has_run()
        };
        let is_forgotten = || {
            (!self.may_run_elsewhere() || Stamp::of(meta).zip(self.placement.as_ref()).is_some_and(is_later))
                && self.is_unexplained(worker, meta, self.has_run())
                && !self.may_be_lost_slice(worker, meta)
        };
        is_of_this_job && !meta.is_deleting() && (copy.will_succeed() || is_forgotten())
    }

    /// Whether `copies` finish the whole job. Part of a group must not end part of its rerun.
    fn is_completed_by(&self, copies: &[&Job]) -> bool {
        let names = std::collections::BTreeSet::from_iter(copies.iter().map(|copy| &copy.metadata.name));
        let mut parts =
            self.job().into_iter().flat_map(Job::parts).filter(|part| !part.metadata.is_deleting());
        parts.all(|part| part.is_finished() || names.contains(&part.metadata.name))
    }
}

impl<'a> Dispatch<'a> {
    /// A Workload copy that knows a result, on a worker that the job has left.
    pub(super) fn late_result_holder(&self) -> Option<&'a RemoteCopy<'a>> {
        let view = self.view;
        let (job, is_lost) =
            (self.job_ended_by_workload()?, view.placement.as_ref().is_some_and(Placement::is_lost));
        view.copies.iter().find(|copy| {
            let counts = |end: &Condition| match copy.role {
                CopyRole::Placed => is_lost,
                CopyRole::Superseded => {
                    FinishReason::of(end) == Some(FinishReason::Succeeded)
                        && job.shape().ends_with_workload_copy(true)
                        && view.is_stamped(copy.meta())
                }
                _ => false,
            };
            // A job that is being deleted may end in any way, and one that is not tells more.
            let is_its_job =
                |other: &RemoteCopy| other.worker == copy.worker && owns(other.meta(), copy.meta());
            let has_job = || view.copies.iter().any(is_its_job);
            copy.workload().and_then(own_end).is_some_and(counts)
                && view.is_up(copy.worker)
                && (!job.shape().has_readable_status() || !has_job())
        })
    }

    /// The job, if the end of a Workload copy can be taken for its end.
    fn job_ended_by_workload(&self) -> Option<&'a Job> {
        let is_stopped =
            self.view.placement.as_ref().is_some_and(|it| self.state.job.stopped_attempt == Some(it.attempt));
        self.view.job().filter(|job| job.shape().ends_with_workload_copy(is_stopped))
    }

    /// The copies with a result, or a decided outcome, that the manager does not hold yet.
    pub(super) fn unreported(&mut self) -> Vec<Job> {
        let view = self.view;
        let is_news = |copy: &Job| {
            view.original_of(copy).is_some_and(|part| {
                let is_decided = copy.progress.decided_outcome.is_some() && !copy.metadata.is_deleting();
                !part.is_finished()
                    && part.progress.decided_outcome.is_none_or(|succeeds| copy.has_succeeded() == succeeds)
                    && (copy.own_result().is_some()
                        || (is_decided && part.progress.decided_outcome.is_none()))
            })
        };
        // A failure that has lost to a run under way must not end the job once that run is given up.
        self.state.job.deleted_copies.retain(|_, (worker, copy)| {
            !view.may_run_elsewhere()
                || view.role(worker, Some(copy), &copy.metadata) == CopyRole::Placed
                || view.counts_late(worker, copy)
        });
        let held = view.copies.iter().filter_map(|copy| Some((copy.worker, copy.role, copy.job()?)));
        let deleted_copies = self.state.job.deleted_copies.values();
        let deleted =
            deleted_copies.map(|(worker, job)| (worker, view.role(worker, Some(job), &job.metadata), job));
        let (mut news, mut late) = (Vec::new(), Vec::new());
        for (worker, role, copy) in held.chain(deleted).filter(|(.., copy)| is_news(copy)) {
            match role {
                CopyRole::Placed => news.push(copy),
                CopyRole::Shared => {}
                _ if (copy.is_finished() || copy.will_succeed()) && view.counts_late(worker, copy) => {
                    late.push(copy)
                }
                _ => {}
            }
        }
        if !late.is_empty() && (!view.may_run_elsewhere() || view.is_completed_by(&late)) {
            news.extend(late);
        }
        for copy in news {
            let known = self.state.job.results.get(&copy.metadata.name);
            if copy.will_succeed() || !known.is_some_and(Job::will_succeed) {
                self.state.job.results.insert(copy.metadata.name.clone(), copy.clone());
            }
        }
        self.state.job.results.retain(|_, copy| is_news(copy));
        self.state.job.results.values().cloned().collect()
    }

    /// For a job that is decided while its last pods end. Nothing stops it, and nothing runs it again.
    pub(super) fn see_out(&mut self, job: &Job, succeeded: bool) {
        let view = self.view;
        let is_unwanted = |copy: &RemoteCopy| {
            !matches!(copy.role, CopyRole::Placed | CopyRole::Aliased)
                && copy.job().is_none_or(|copy| copy.progress.decided_outcome != Some(succeeded))
        };
        remove(&view.copies, is_unwanted, self.view.context.now, self.plan);
        let visibility =
            view.placement.as_ref().filter(|it| it.is_live()).map(|it| self.check_visibility(it));
        let copy = match visibility {
            Some(Visibility::Unseen) => return,
            Some(Visibility::Up(host)) => view.copy::<Job>(&host, CopyRole::Placed),
            Some(Visibility::Lost) | None => None,
        };
        match copy
            .filter(|copy| copy.progress.decided_outcome == Some(succeeded) && !copy.metadata.is_deleting())
        {
            Some(copy) => self.view.mirror(copy, &mut self.state.job.status_writes, self.plan),
            None => {
                let message = "Decided on a worker cluster, where its last pods were not seen to end".into();
                view.conclude(job, &JobResult { succeeded, message }, self.plan);
            }
        }
    }

    /// For a job whose kind is turned off, so that only its Workload copy can be seen.
    pub(super) fn follow_unwatched(&mut self) {
        let copy = self.view.host.and_then(|host| self.view.copy::<Workload>(host, CopyRole::Placed));
        if let Some(end) = copy.and_then(own_end).filter(|_| !self.status.is_finished()) {
            self.finish_workload(&end.reason, quoted(&end.message));
        }
    }

    /// Whether the Workload copy says that the job ended. The job's own status tells more, so it is
    /// waited for unless the job is gone.
    pub(super) fn awaits_result(&mut self, worker: &Arc<str>, role: CopyRole) -> bool {
        let view = self.view;
        let Some(workload_copy) = view.copy::<Workload>(worker, role) else { return false };
        let Some(end) = own_end(workload_copy) else { return false };
        let Some(job) = self.job_ended_by_workload() else { return false };
        let result = JobResult {
            succeeded: FinishReason::of(end) == Some(FinishReason::Succeeded),
            message: quoted(&end.message).to_owned(),
        };
        for (part, target, copy) in
            view.pairs(worker, role).into_iter().filter(|(part, ..)| !part.is_finished())
        {
            match copy {
                Some(copy) if !job.shape().has_readable_status() => {
                    // Its status may be behind its Workload's, and nothing in it says whether it is.
                    let earlier = self.plan.requests.len();
                    if self.are_fresh(ReadPurpose::LastStatus, [target].into_iter()) {
                        self.view.mirror(copy, &mut self.state.job.status_writes, self.plan);
                    }
                    if self.plan.requests.len() > earlier {
                        return true;
                    }
                }
                Some(copy)
                    if !copy.metadata.is_deleting() && owns(&copy.metadata, &workload_copy.metadata) =>
                {
                    continue;
                }
                None if !view.holds(&target) && !self.state.replies.is_absent(&target, self.plan) => continue,
                _ => {}
            }
            match job.shape().has_readable_status() {
                true => view.conclude(part, &result, self.plan),
                false => self.finish_workload(&end.reason, &result.message),
            }
        }
        true
    }
}

/// A late request can make a deleted job copy anew, and that one never runs.
fn owns(job: &Meta, workload: &Meta) -> bool {
    workload.is_owned_by(&job.uid)
}

/// The condition that holds the job's own success or failure.
fn own_end(copy: &Workload) -> Option<&Condition> {
    copy.status
        .holding(keys::FINISHED)
        .filter(|end| FinishReason::of(end).is_some_and(FinishReason::is_result))
}
