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
#[cfg(test)]
pub mod tests;
mod transform;
mod tree;
mod usage;

pub use additions::{added_on_worker, added_to_pod, charged_requests, grown_admission};
pub use constraints::NodeConstraints;
pub use coverage::uncharged_resource;
pub use demand::{Demand, DemandError, Environment, PodSetDemand, demand};
pub use flavor_resource::{Amount, Charge, FlavorResource, FlavorResources};
pub use fleet::{
    Applicant, Bound, CopyUsage, Fit, Opening, PlaceInLine, Reach, Standing, VICTIMS_PERIOD, WHOLE, WINDOW,
    Waits, WorkerRoom,
};
pub use likeness::WorkerFlavor;
pub use pod::pod_requests;
pub use tree::{NodeId, NodeKind, NodeSpec, Share, Tree, TreeView};
pub use usage::{Usage, usage};

/// The resource that counts pods, in a ClusterQueue that covers it.
pub const PODS: &str = "pods";
