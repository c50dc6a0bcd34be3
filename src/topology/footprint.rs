//! The room that one Workload holds on nodes.

use std::sync::Arc;

use crate::api::{BETWEEN_LEVELS, Key, LeafPods, PodRequests, TopologyAssignment, keys};

#[derive(Clone, Debug, PartialEq)]
pub struct Footprint {
    /// See [`crate::api::Workload::key_for_pods`].
    pub owner: Key,
    pub parts: Vec<PlacedPods>,
}

/// One pod set's assignment.
#[derive(Clone, Debug, PartialEq)]
pub struct PlacedPods {
    pub pod_set: Arc<str>,
    pub flavor: Arc<str>,
    pub per_pod: PodRequests,
    /// What the leaves are named by: the hostname alone, or else every level.
    pub levels: Vec<String>,
    /// In the order of the ranks.
    pub leaves: Vec<LeafPods>,
}

impl PlacedPods {
    pub fn stored(pod_set: &str, flavor: &str, per_pod: PodRequests, given: &TopologyAssignment) -> Self {
        let mut placed = Self {
            pod_set: pod_set.into(),
            flavor: flavor.into(),
            per_pod,
            levels: given.levels.clone(),
            leaves: given.leaves(),
        };
        if placed.is_by_host() && placed.levels.len() > 1 {
            placed.levels = vec![keys::HOSTNAME.into()];
            for (name, _) in &mut placed.leaves {
                *name = name.rsplit(BETWEEN_LEVELS).next().unwrap_or_default().into();
            }
        }
        placed
    }

    pub fn to_assignment(&self) -> TopologyAssignment {
        TopologyAssignment::new(self.levels.clone(), &self.leaves)
    }

    /// Otherwise each leaf is a pool, on any of whose nodes the pods may land.
    pub fn is_by_host(&self) -> bool {
        self.levels.last().is_some_and(|level| level == keys::HOSTNAME)
    }

    pub fn pods(&self) -> i64 {
        self.leaves.iter().map(|(_, pods)| pods).sum()
    }
}
