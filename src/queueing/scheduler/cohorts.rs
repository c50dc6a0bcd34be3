//! What metrics and messages ask about the cohort trees.

use super::Scheduler;
use super::workloads::WorkloadLocation;
use crate::api::Key;
use crate::quota::{Amount, NodeKind};

impl Scheduler {
    /// The cohorts above a ClusterQueue or a cohort, the nearest first. Beneath a cycle there are none.
    pub fn cohorts_above(&self, kind: NodeKind, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        let id = self.tree.find(kind, name).filter(|id| !self.tree.is_under_cycle(*id));
        id.into_iter().flat_map(|id| self.tree.path(id).skip(1)).map(|id| self.tree.name(id))
    }

    /// The way from the root cohort to the Workload's ClusterQueue, such as `/company/team/queue`.
    pub fn path_of(&self, workload: &Key) -> Option<String> {
        let queue = match self.locations.get(workload)? {
            WorkloadLocation::Waiting(queue, _) => *queue,
            WorkloadLocation::Holding(reservation) => reservation.queue,
        };
        Some(self.tree.path(queue).fold(String::new(), |below, id| format!("/{}{below}", self.tree.name(id))))
    }

    /// Whether a Cohort has this name, or a ClusterQueue or Cohort names it as its parent.
    pub fn knows_cohort(&self, name: &str) -> bool {
        self.tree.find(NodeKind::Cohort, name).is_some()
    }

    /// The cohort's own quota and what its members lend to it.
    pub fn cohort_quota(&self, name: &str, flavor: &str, resource: &str) -> Amount {
        let place = self.tree.find(NodeKind::Cohort, name).zip(self.flavor_resources.find(flavor, resource));
        place.map_or(0, |(id, flavor_resource)| self.tree.view().node_quota(id, flavor_resource).total())
    }
}
