//! A Workload's way through reservation, admission, eviction and its end.

mod admission;
mod eviction;
mod gates;
mod housekeeping;
mod notes;
mod readiness;

use std::sync::Arc;

pub use housekeeping::tidy;
pub use notes::notes;

use super::Hindrance;
use crate::api::{Admission, Plan, Workload, WorkloadStatus, keys};
use crate::jobs::Job;
use crate::store::{Owner, Scene};

/// What the scheduler has ruled about a Workload and is not stored yet.
#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Reserve(Admission),
    Preempt { reason: &'static str, message: String },
    Wait(Arc<str>),
}

impl Ruling {
    pub fn preempt(preemptor: Option<&Workload>, reason: &'static str) -> Self {
        let cause = match reason {
            "InClusterQueue" => "prioritization in the ClusterQueue",
            "InCohortFairSharing" => "Fair Sharing within the cohort",
            "InCohortReclaimWhileBorrowing" => "reclamation within the cohort while borrowing",
            _ => "reclamation within the cohort",
        };
        let meta = preemptor.map(|workload| &workload.metadata);
        let uid = meta.map_or("UNKNOWN", |meta| &meta.uid);
        let job_uid = meta.and_then(|meta| meta.label(keys::JOB_UID)).unwrap_or("UNKNOWN");
        Self::Preempt {
            reason,
            message: format!(
                "Preempted to accommodate a workload (UID: {uid}, JobUID: {job_uid}) due to {cause}"
            ),
        }
    }
}

pub struct Case<'a> {
    pub scene: Scene<'a>,
    pub workload: &'a Workload,
    pub owner: Owner<'a>,
    /// No write to the job is under way, so what the store holds of it is current.
    pub is_job_settled: bool,
    /// The job may have ended on a worker without the manager knowing.
    pub is_end_in_doubt: bool,
    /// Its pods may have become ready there.
    pub is_readiness_in_doubt: bool,
    /// A larger slice of the same job holds quota, and so takes over.
    pub successor: Option<&'a Workload>,
    pub ruling: Option<&'a Ruling>,
    pub hindrance: Option<&'a Hindrance>,
}

impl<'a> Case<'a> {
    fn has_stopped(&self, job: &'a Job) -> bool {
        self.is_job_settled && self.scene.runner(job, self.workload).is_none_or(Job::is_stopped)
    }

    fn is_decided(&self) -> bool {
        self.owner.job().is_some_and(|job| job.progress.verdict.is_some())
    }
}

/// A status being edited, to go out as one write.
struct Draft<'a> {
    case: &'a Case<'a>,
    status: &'a mut WorkloadStatus,
    plan: &'a mut Plan,
}

/// Takes `status` as far as it can go without another object changing first.
pub fn advance(case: &Case, status: &mut WorkloadStatus, plan: &mut Plan) {
    let mut draft = Draft { case, status, plan };
    let meta = &case.workload.metadata;
    // One that is about to go needs no end. One that a hub holds on to must show it, and free its quota.
    let is_leaving = meta.is_deleting() && !meta.has_finalizer(keys::KEEP_RESULT);
    if draft.status.is_finished() || is_leaving || draft.finish() || meta.is_deleting() {
        return;
    }
    draft.reserve();
    draft.mark_for_deactivation();
    draft.evict_if_due();
    draft.release();
    draft.requeue();
    draft.explain_waiting();
    draft.track_gates();
    draft.list_checks();
    draft.admit();
    draft.track_pods();
}

impl Draft<'_> {
    fn set(&mut self, type_: &str, status: bool, reason: &str, message: &str) {
        // Only a change of substance is worth a write, not a new generation alone.
        let held = self.status.conditions.get(type_);
        if !held.is_some_and(|held| {
            held.status == status.into() && held.reason == reason && held.message == message
        }) {
            let generation = self.case.workload.metadata.generation;
            self.status.conditions.set(type_, status, reason, message, generation, self.case.scene.now);
        }
    }

    fn finish(&mut self) -> bool {
        if let Some(successor) = self.case.successor.map(|successor| &successor.metadata) {
            let (uid, job) = (&successor.uid, successor.label(keys::JOB_UID).unwrap_or_default());
            let message = format!(
                "Replaced to accommodate a workload (UID: {uid}, JobUID: {job}) due to workload slice aggregation"
            );
            self.set(keys::FINISHED, true, keys::SLICE_REPLACED, &message);
        }
        match self.case.owner {
            Owner::Gone => {
                self.set(keys::FINISHED, true, "OwnerNotFound", "The workload's owner no longer exists")
            }
            Owner::Job(job) => {
                if let Some(result) = job.own_result() {
                    self.set(
                        keys::FINISHED,
                        true,
                        if result.succeeded { "Succeeded" } else { "Failed" },
                        &result.message,
                    );
                }
            }
            _ => {}
        }
        self.status.is_finished()
    }
}
