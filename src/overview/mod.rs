//! What people are shown of the fleet: jobs, workers, queues and why a job waits. It is worked out from
//! a store of the manager's objects, with no I/O, and the caller renders it.
//!
//! Of a job, only its Workloads and its cluster selector are read, so every kind of job looks the same
//! from here. With `-o json`, the names of the serialized fields are public.

mod advice;
mod amounts;
mod backlog;
mod balance;
mod choice;
mod explanation;
mod health;
mod history;
mod job;
mod obstacles;
mod position;
mod prospects;
mod relocation;
mod routes;
mod state;
mod status;
mod summary;
#[cfg(test)]
mod tests;
mod unaccounted;
mod waiting;
mod wording;

pub use amounts::{BAR_LENGTH, Gauge, Gauges, describe};
pub use backlog::{Backlog, awaits_room};
pub use balance::imbalances;
pub use explanation::Explanation;
pub use health::{HealthSummary, drain_fault};
pub use history::{HistoryEntry, event_time, last_warning};
pub use job::{JobName, JobQuery, ListedJob};
pub use obstacles::JobObstacle;
pub use position::{QueueOrder, is_queued};
pub use prospects::job_of;
pub use relocation::{Relocation, would_move};
pub use routes::ROUTING_KINDS;
pub use state::{JobState, cluster_of};
pub use status::{FleetStatus, QueueStatus, WorkerStatus};
pub use summary::JobSummary;
pub use unaccounted::UnaccountedCopies;
pub use waiting::{WaitingJobs, depends_on, is_held_by};
pub use wording::{counted, first_few, listed};
