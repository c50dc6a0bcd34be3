//! Where on the nodes a Workload's pods go.
//!
//! [`Nodes`] follows every node, pod and assignment, and keeps a [`tree`] of domains for each flavor. A
//! placement works on a [`room`], a scratch copy of what is free: [`counts`] says how many pods each domain
//! takes, and [`descent`] chooses among the domains.

mod amounts;
mod clearing;
mod counts;
mod descent;
mod footprint;
mod need;
mod nodes;
mod placement;
mod pod;
mod ranks;
mod replacement;
mod report;
mod reported_room;
mod room;
mod shortfall;
#[cfg(test)]
pub mod tests;
mod tree;

pub use clearing::{Clearing, Occupant, VictimPolicy};
pub use footprint::{Footprint, PlacedPods};
pub use need::Need;
pub use nodes::Nodes;
pub use placement::Site;
pub use pod::NodePod;
pub use ranks::{Ranking, pin_pods};
pub use report::report;
pub use reported_room::ReportedRoom;
pub use tree::FlavorNodes;
