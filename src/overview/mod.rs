//! What people are shown of the fleet: jobs, workers, queues and why a job waits. It is worked out from
//! a store of the manager's objects, with no I/O, and the caller renders it.
//!
//! No job is ever read, only its Workloads, so every kind of job looks the same from here. With
//! `-o json`, the names of the serialized fields are public.

mod advice;
mod amounts;
mod explanation;
mod health;
mod history;
mod job;
mod obstacles;
mod position;
mod state;
mod status;
mod summary;
mod unaccounted;
mod waiting;
mod wording;

pub use amounts::{BAR_LENGTH, Gauge, Gauges, describe};
pub use explanation::Explanation;
pub use health::HealthSummary;
pub use history::{HistoryEntry, event_time, last_warning};
pub use job::{JobName, JobQuery, ListedJob};
pub use obstacles::JobObstacle;
pub use position::{QueueOrder, is_queued};
pub use state::{JobState, cluster_of};
pub use status::{FleetStatus, QueueStatus, WorkerStatus};
pub use summary::JobSummary;
pub use unaccounted::UnaccountedCopies;
pub use waiting::{WaitingJobs, depends_on, is_held_by};
pub use wording::{counted, first_few, listed};
