//! Workloads that must run on one worker: those of one job, and those that share a PodGroup.
//!
//! Writes to different Workloads land in any order. So while none of them runs, only one may have
//! nominations, and none is assigned while another has any.

use super::placement::{Placement, PlacementState};
use super::view::WorkloadView;
use crate::api::{Workload, WorkloadStatus, keys};

/// The other Workloads, without the finished ones.
#[derive(Default)]
pub struct SiblingWorkloads<'a> {
    /// Of the same job, whose copy they share.
    pub siblings: Vec<&'a Workload>,
    pub partners: Vec<&'a Workload>,
}

impl<'a> SiblingWorkloads<'a> {
    fn all(&self) -> impl Iterator<Item = &'a Workload> {
        self.siblings.iter().chain(&self.partners).copied()
    }

    /// The worker that they have gone to.
    pub(super) fn anchor(&self) -> Option<String> {
        let live =
            |workload: &Workload| Some(Placement::of(&workload.status).filter(Placement::is_live)?.cluster);
        self.all().find_map(runs_on).map(str::to_owned).or_else(|| self.all().find_map(live))
    }

    pub(super) fn has_sibling_running_on(&self, worker: &str) -> bool {
        self.siblings.iter().any(|sibling| runs_on(sibling) == Some(worker))
    }

    /// Whether a sibling has yet to stop the job's copy there, or may take it back.
    pub(super) fn has_sibling_placed_on(&self, worker: &str) -> bool {
        let is_there =
            |placement: Placement| placement.cluster == worker && placement.state != PlacementState::Stopped;
        self.siblings.iter().any(|sibling| Placement::of(&sibling.status).is_some_and(is_there))
    }

    pub(super) fn may_assign(&self, worker: &str) -> bool {
        match self.anchor() {
            Some(anchor) => anchor == worker,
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

impl WorkloadView<'_> {
    /// Nominates in the dispatcher's place if the Workload has to follow others. Returns what it
    /// then waits for.
    pub(super) fn follow_siblings(&self, status: &mut WorkloadStatus) -> Option<String> {
        if let Some(anchor) = self.kin.anchor() {
            status.nominated_cluster_names = vec![anchor.clone()];
            return Some(format!("Waiting for admission on {anchor:?}, where the rest of its group runs"));
        }
        let is_nominated = |workload: &Workload| !workload.status.nominated_cluster_names.is_empty();
        let rank = |workload: &Workload| {
            let index =
                workload.metadata.annotation(keys::COMPONENT_INDEX).and_then(|text| text.parse::<u32>().ok());
            (!is_nominated(workload), index, workload.metadata.name.clone())
        };
        let rivals = self.kin.all().filter(|other| is_nominated(other));
        let first =
            rivals.min_by_key(|other| rank(other)).filter(|other| rank(other) < rank(self.workload))?;
        status.nominated_cluster_names.clear();
        Some(format!(
            "Waiting for a worker cluster to admit {}, which it must run beside",
            first.metadata.name
        ))
    }
}
