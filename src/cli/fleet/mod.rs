//! What the manager's Workloads, queues and MultiKueueClusters say about the fleet.
//!
//! No job is ever read, so every kind of job looks the same from here.

mod amounts;
mod job;
mod line;
mod mirror;
mod state;
mod summary;
mod unaccounted;
mod waiting;
mod worker;

pub use amounts::{Gauge, Gauges, describe, queue_gauges, requests};
pub use job::{Job, JobName, JobQuery};
pub use line::{Lines, Position, cluster_queue};
pub use mirror::{Mirror, read, read_if_allowed, within};
pub use state::{State, cluster_of, is_bound_to, why};
pub use summary::Summary;
pub use unaccounted::UnaccountedCopies;
pub use waiting::{Holdup, Wait, depends_on, is_held_by};
pub use worker::{Health, worker_gauges};
