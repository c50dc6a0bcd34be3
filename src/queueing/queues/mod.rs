//! Whether queues are active, and what their status shows.

mod finalizers;
mod queue_state;
mod status;
#[cfg(test)]
mod tests;
mod totals;

pub use finalizers::{cluster_queue_finalizer, flavor_or_check_finalizer, topology_finalizer};
pub use queue_state::ClusterQueueState;
pub use status::{cluster_queue_status, local_queue_status};
pub use totals::{QueueContribution, QueueTotals};
