//! How a job's objects relate to its Workloads and pods. Many kinds share one shape.
//!
//! Where shapes behave differently, add a method to [`Shape`] rather than testing for one of them.

mod elastic;
mod external;
mod pod;
mod pod_group;
mod pod_owner;
pub mod set;

pub(super) use self::elastic::ElasticJob;
pub(super) use self::external::ExternalJob;
pub(super) use self::pod::SinglePod;
pub(super) use self::pod_owner::PodOwner;
use super::{Job, PodSetSource, Progress, Replacement, WorkloadMatch, exceeds};
use crate::api::{Workload, WorkloadStatus};

/// One object with one Workload, suspended and resumed as a whole. Most kinds have this shape.
pub struct SingleJob;

impl Shape for SingleJob {}

/// The Workloads that the queueing controllers keep for a job.
#[derive(Clone, Copy, PartialEq)]
pub enum Workloads {
    /// Another object or another controller stands in the queue for it.
    None,
    One,
    /// One, which all the Pods of a group own together.
    OneForAllMembers,
    /// One for each group of the Pods that it makes.
    OneForEachGroup,
}

/// The defaults describe a [`SingleJob`]. Each other shape overrides them where it differs.
pub trait Shape: Sync {
    // What it consists of.

    /// Whether mkhub watches and copies objects of this shape.
    fn is_watched(&self) -> bool {
        true
    }

    fn is_pod(&self) -> bool {
        false
    }

    /// Whether it is no stored object, but put together from [`Job::members`].
    fn has_members(&self) -> bool {
        false
    }

    /// Whether each of its Workloads stands for a group of the Pods that it has made.
    fn runs_as_pod_groups(&self) -> bool {
        false
    }

    /// Whether it grows by way of a new Workload, a slice, that takes over from the last.
    fn has_slices(&self) -> bool {
        false
    }

    // How it is queued.

    /// If not, another controller starts and stops it, and mkhub only dispatches it.
    fn is_queued_by_mkhub(&self) -> bool {
        true
    }

    /// Whether its pods wait behind a scheduling gate. If not, it has `suspend` and `managedBy`.
    fn is_gated(&self) -> bool {
        false
    }

    /// Whether the webhook marks its pod templates, so that the Pods made from them are gated.
    fn marks_pod_templates(&self) -> bool {
        false
    }

    fn workloads(&self, _job: &Job) -> Workloads {
        Workloads::One
    }

    /// Whether Kueue's scheduling gate is all that keeps it from running in this cluster.
    fn is_behind_gate(&self, job: &Job) -> bool {
        job.parts().all(|part| part.pod.as_ref().is_some_and(|pod| pod.is_gated || pod.has_ended()))
    }

    /// Whether it is started, and so only its Workload needs to hear of changes to its status.
    fn runs_unattended(&self, job: &Job) -> bool {
        self.is_suspended_by_mkhub()
            && !self.has_slices()
            && !job.is_suspended
            && !job.is_finished()
            && !job.progress.replacement.is_some_and(Replacement::needs_attention)
    }

    /// For `waitForPodsReady`: whether the pods that `workload` lets run are ready.
    fn has_pods_ready(&self, progress: &Progress, _workload: &Workload) -> bool {
        progress.has_all_pods_ready
    }

    // How it is dispatched.

    /// If not, its status is copied blindly, and only its Workload can tell that it has ended.
    fn has_readable_status(&self) -> bool {
        true
    }

    /// Whether the manager's `job` takes the status of its unfinished `copy` now.
    fn mirrors_running(&self, job: &Job, copy: &Job) -> bool {
        // A start time on a suspended job would keep the manager from starting it.
        !copy.is_suspended && !job.is_suspended
    }

    /// Whether the manager's `job` may still have the status of a run, which is untrue once it has stopped
    /// and can keep its quota from going back.
    fn looks_busy(&self, job: &Job, workload: &WorkloadStatus) -> bool {
        job.progress.has_active_pods || job.is_stopping() || (job.is_suspended && workload.attempt() > 0)
    }

    /// Whether the work that its pods have done survives a move to another worker.
    fn keeps_progress_on_a_move(&self) -> bool {
        false
    }

    /// Whether a copy runs that has no started Workload under its own name.
    fn is_running_copy(&self, copy: &Job, _owns_started_workload: &dyn Fn() -> bool) -> bool {
        !copy.is_suspended || copy.progress.has_active_pods
    }

    /// Whether a worker has had a copy of `part`, which is the job or one of its members.
    fn has_reached_worker(&self, _part: &Job, workload_copy: &Workload) -> bool {
        !workload_copy.metadata.owner_references.is_empty()
    }

    /// Whether the end of a Workload copy is the job's end. `was_stopped` says that the hub stopped
    /// the copy, or that a later one has superseded it.
    fn ends_with_workload_copy(&self, _was_stopped: bool) -> bool {
        true
    }

    /// Whether the Workload's quota still covers `part` after an edit. If not, a new Workload is due.
    fn is_covered(&self, part: &Job, pods: &[PodSetSource], workload: &Workload, may_shrink: bool) -> bool {
        match part.compare(pods, workload, may_shrink) {
            WorkloadMatch::Resized | WorkloadMatch::Retargeted => !exceeds(pods, workload),
            other => other != WorkloadMatch::Different,
        }
    }

    /// The Workload under which a copy is filed that names none.
    fn first_workload_name(&self, _job: &Job, _is_short: bool) -> Option<String> {
        None
    }

    /// Whether a change to a copy matters to more Workloads than the one that it names.
    fn concerns_all_workloads(&self, _is_beyond_status: bool) -> bool {
        false
    }

    // What follows from the above.

    /// Whether mkhub sets its `suspend`. The quota of such a job covers all the objects that it makes.
    fn is_suspended_by_mkhub(&self) -> bool {
        self.is_queued_by_mkhub() && !self.is_gated()
    }

    /// Whether several Workloads may stand for it, and so share its copy.
    fn has_many_workloads(&self) -> bool {
        self.runs_as_pod_groups() || self.has_slices()
    }
}
