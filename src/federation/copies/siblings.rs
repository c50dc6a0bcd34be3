//! Workloads that must run on one worker: those of one job, and those that share a PodGroup.
//!
//! Writes to different Workloads land in any order. So while none of them runs, only one may have
//! nominations, and none is assigned while another has any.

use crate::api::{Placement, PlacementState, Workload};

/// The other Workloads, without the finished ones.
#[derive(Default)]
pub struct SiblingWorkloads<'a> {
    /// Of the same job, whose copy they share.
    pub of_job: Vec<&'a Workload>,
    /// Of other jobs that name the same PodGroup.
    pub of_pod_group: Vec<&'a Workload>,
}

impl<'a> SiblingWorkloads<'a> {
    pub fn all(&self) -> impl Iterator<Item = &'a Workload> {
        self.of_job.iter().chain(&self.of_pod_group).copied()
    }

    /// The worker that they have gone to.
    pub fn shared_worker(&self) -> Option<String> {
        let live =
            |workload: &Workload| Some(Placement::of(&workload.status).filter(Placement::is_live)?.cluster);
        self.all().find_map(runs_on).map(str::to_owned).or_else(|| self.all().find_map(live))
    }

    pub fn has_sibling_running_on(&self, worker: &str) -> bool {
        self.of_job.iter().any(|sibling| runs_on(sibling) == Some(worker))
    }

    /// Whether a sibling has yet to stop the job's copy there, or may take it back.
    pub fn has_sibling_placed_on(&self, worker: &str) -> bool {
        let is_there =
            |placement: Placement| placement.cluster == worker && placement.state != PlacementState::Stopped;
        self.of_job.iter().any(|sibling| Placement::of(&sibling.status).is_some_and(is_there))
    }

    pub fn may_assign(&self, worker: &str) -> bool {
        match self.shared_worker() {
            Some(shared_worker) => shared_worker == worker,
            None => self.all().all(|other| other.status.nominated_cluster_names.is_empty()),
        }
    }
}

/// The worker that the Workload is assigned to and entitled to run on.
pub fn runs_on(workload: &Workload) -> Option<&str> {
    let status = &workload.status;
    let is_entitled = status.has_quota()
        && !status.is_evicted()
        && !status.is_finished()
        && !workload.metadata.is_deleting();
    status.cluster_name.as_deref().filter(|_| is_entitled)
}

/// Whether a change to one Workload bears on where its siblings may go, or on who looks after their copy.
pub fn concerns_siblings(
    old: Option<&Workload>,
    new: Option<&Workload>,
    siblings: &SiblingWorkloads,
) -> bool {
    let whereabouts = |workload: &Workload| {
        let status = &workload.status;
        (
            Placement::of(status),
            runs_on(workload).is_some(),
            status.nominated_cluster_names.is_empty(),
            status.is_finished(),
        )
    };
    // While one of them runs, that one settles both.
    siblings.all().next().is_some()
        && old.map(whereabouts) != new.map(whereabouts)
        && siblings.all().all(|other| runs_on(other).is_none())
}
