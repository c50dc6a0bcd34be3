//! Decisions of the queueing controllers: quota, order, preemption, and starting and stopping jobs.

mod eligibility;
mod job;
mod lifecycle;
pub mod provisioning;
mod queues;
pub mod scheduler;
pub mod webhooks;

pub use eligibility::{InadmissibleReason, demand, place_in_line, reservation};
pub use job::{Dependents, reconcile_job};
pub use lifecycle::{UnstoredVerdict, WorkloadFacts, advance, events, housekeep};
pub use queues::{
    ClusterQueueState, QueueContribution, QueueTotals, cluster_queue_status, local_queue_status,
};
