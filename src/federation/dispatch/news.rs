//! Taking what watches and replies have shown into a Workload's [`DispatchState`].

use std::sync::Arc;

use serde_json::Value;

use super::phase::{Done, Offering, Phase, Running};
use super::state::DispatchState;
use crate::api::{Intent, Meta, Outcome, Target, Time};
use crate::federation::copies::keep::KeptCopy;
use crate::federation::copies::orphans::Orphans;
use crate::federation::copies::ownership::CopyOwner;
use crate::jobs::Job;
use crate::store::PodList;

impl DispatchState {
    pub fn saw_deletion(&mut self, workload: &Meta) {
        self.history.deleted_uid = Some(workload.uid.clone());
    }

    /// A watch shows the copy.
    pub fn saw_copy(&mut self, target: &Target) {
        self.replies.saw_copy(target);
    }

    pub fn saw_finished_job_go(&mut self, worker: &Arc<str>, job: &Job) {
        self.job.deleted_copies.insert(job.metadata.name.clone(), (worker.clone(), job.clone()));
    }

    pub fn saw_refusal(&mut self, target: &Target, why: &str) {
        self.replies.saw_refusal(target.clone(), why);
    }

    pub fn saw_name_clash(&mut self, target: &Target) {
        self.replies.saw_name_clash(target.clone());
    }

    /// A read found nothing.
    pub fn saw_absence(&mut self, target: &Target) {
        self.replies.saw_absence(target.clone(), false);
    }

    /// A worker has answered a request with the object that it holds at `target`.
    pub fn saw_reply(&mut self, target: &Target, owner: CopyOwner, intent: Intent, now: Time) {
        match (owner, intent) {
            (CopyOwner::ThisHub, _) => {
                self.replies.saw_copy(target);
                if let Some(fresh) = self.fresh_reads.as_mut().filter(|_| intent == Intent::Read) {
                    fresh.read.insert(target.clone());
                }
            }
            (_, Intent::Create) => self.saw_refusal(target, "the origin label was removed"),
            (CopyOwner::ThisWorkloadUnlabelled, _) => self.replies.saw_unlabelled(target.clone(), now),
            (CopyOwner::SomeoneElse, _) => self.replies.saw_absence(target.clone(), true),
        }
    }

    /// A patch of the job's status was refused, or else changed nothing.
    pub fn saw_futile_status(&mut self, patch: &Value, is_refused: bool) {
        self.job.status_writes.rejected.learn(patch, is_refused);
    }

    pub fn saw_dry_run(&mut self, target: &Target, outcome: Outcome<()>) {
        self.job.trials.saw_dry_run(target, outcome);
    }

    pub fn saw_dependency(&mut self, target: &Target, outcome: &Outcome) {
        self.job.trials.saw_dependency(target, outcome);
        if let Phase::Offering(Offering { dependencies, .. }) | Phase::Running(_, Running { dependencies }) =
            &mut self.phase
        {
            dependencies.observe(target, outcome);
        }
    }

    pub fn saw_team(&mut self, target: &Target, outcome: &Outcome<()>, now: Time) {
        self.replies.teams.observe(target, outcome, now);
    }

    /// `list` is `None` if the worker refused.
    pub fn saw_pods(&mut self, worker: &str, sent_at: Time, list: Option<&PodList>, now: Time) {
        self.job.earlier_pods.observe(worker, sent_at, list, now);
        if let Phase::Stopping(_, stopping) = &mut self.phase {
            stopping.pods.observe(worker, sent_at, list, now);
        } else if let Some(kept) = self.kept_copy() {
            kept.pods.observe(worker, sent_at, list, now);
        }
    }

    /// Its finished copy is the oldest on a worker that has too many.
    pub fn mark_surplus(&mut self) {
        self.kept_copy().into_iter().for_each(|kept| kept.is_surplus = true);
    }

    /// Something has changed that may make every worker worth another try.
    pub fn end_backoffs(&mut self) {
        self.job.backoffs.clear();
        self.job.withdrawals.clear();
        self.job.trials.forget_failures();
        self.job.letdowns = Default::default();
    }

    fn kept_copy(&mut self) -> Option<&mut KeptCopy> {
        match &mut self.phase {
            Phase::Done(Done { kept, .. }) | Phase::Orphaned(Orphans { kept, .. }) => Some(kept),
            _ => None,
        }
    }
}
