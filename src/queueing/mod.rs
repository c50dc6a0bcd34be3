//! Decisions of the queueing controllers: quota, order, preemption, and starting and stopping jobs.

mod eligibility;
mod job;
mod lifecycle;
mod pause;
mod places;
pub mod provisioning;
mod queues;
pub mod scheduler;
mod state;
pub mod webhooks;

pub use eligibility::{InadmissibleReason, demand};
pub use job::{Dependents, draining_pod_sets, pace_replacement, reconcile_job};
pub use lifecycle::{
    LeftoverPods, Taken, UnstoredVerdict, WorkloadFacts, advance, events, give_back, housekeep, leftover_pods,
};
pub use pause::{pause, resume};
pub use places::{ON_NODES, Ungating, flavor_nodes};
pub use queues::{
    ClusterQueueState, QueueContribution, QueueTotals, cluster_queue_finalizer, cluster_queue_status,
    flavor_or_check_finalizer, local_queue_status, topology_finalizer,
};
pub use state::{FailedWrites, QueueingState, SchedulerUpdate, reservation_limit};
