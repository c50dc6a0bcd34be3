//! Decisions of the queueing controllers: quota, order, preemption, and starting and stopping jobs.

mod eligibility;
mod job;
mod lifecycle;
pub mod provisioning;
mod queues;
pub mod scheduler;
pub mod webhooks;

pub use eligibility::{Hindrance, demand, place_in_line, reservation};
pub use job::{Belongings, review_job};
pub use lifecycle::{Case, Ruling, advance, notes, tidy};
pub use queues::{Entry, Standing, Tally, cluster_queue_status, local_queue_status};
