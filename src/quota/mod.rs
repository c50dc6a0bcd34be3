//! What a Workload asks for, what it holds, and how much the cohort tree has to give.

mod additions;
mod constraints;
mod coverage;
mod demand;
mod devices;
mod flavor_resource;
mod fleet;
mod likeness;
mod limit_range;
mod lists;
mod pod;
mod repulsion;
#[cfg(test)]
pub mod tests;
mod transform;
mod tree;
mod usage;

pub use crate::api::PODS;
pub use additions::{added_on_worker, added_to_pod, charged_requests, grown_admission};
pub use constraints::{NodeConstraints, NodeMismatch};
pub use coverage::uncharged_resource;
pub use demand::{
    Demand, DemandError, Environment, PodSetDemand, check_limit_ranges, demand, needed_pods, on_node,
};
pub use flavor_resource::{Amount, Charge, FlavorResource, FlavorResources};
pub use fleet::{
    Applicant, Bound, CopyPlaces, CopyUsage, DomainNeed, Fit, HeldLeaves, Opening, PlaceInLine, Reach,
    Standing, VICTIMS_PERIOD, WHOLE, WINDOW, Waits, WorkerRoom,
};
pub use likeness::WorkerFlavor;
pub use pod::{pod_requests, requests_of_pod};
pub use repulsion::Repulsion;
pub use tree::{NodeId, NodeKind, NodeSpec, Share, Tree, TreeView};
pub use usage::{Usage, usage};
