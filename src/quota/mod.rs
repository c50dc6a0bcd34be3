//! What a Workload asks for, what it holds, and how much the cohort tree has to give.

mod demand;
mod devices;
mod limit_range;
mod lists;
mod placement;
mod pod;
mod slot;
#[cfg(test)]
pub mod tests;
mod transform;
mod tree;
mod usage;

pub use demand::{Demand, DemandError, Environment, PodSetDemand, demand};
pub use placement::Placement;
pub use pod::pod_requests;
pub use slot::{Amount, Charge, Slot, Slots};
pub use tree::{NodeId, NodeKind, NodeSpec, Share, Tree, View};
pub use usage::{Usage, usage};

/// The resource that counts pods, in a ClusterQueue that covers it.
pub const PODS: &str = "pods";
