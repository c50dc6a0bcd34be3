//! What people are shown of the fleet: jobs, workers, queues and why a job waits. It is worked out from
//! a store of the manager's objects, with no I/O, and the caller renders it.
//!
//! A job is known by its Workloads wherever it has any, so every kind of job looks the same from
//! here. With `-o json`, the names of the serialized fields are public.

mod advice;
mod amounts;
mod attempts;
mod backlog;
mod balance;
mod catalog;
mod choice;
mod cohorts;
mod concerns;
mod domains;
mod explanation;
mod filter;
mod health;
mod history;
mod job;
mod lines;
mod local_queue;
mod no_workload;
mod obstacles;
mod pod;
mod position;
mod prospects;
mod relocation;
mod routes;
mod state;
mod status;
mod summary;
#[cfg(test)]
mod tests;
mod tone;
mod unaccounted;
mod waiting;
mod wording;

pub use amounts::{BAR_LENGTH, Gauge, Gauges, describe};
pub use attempts::{Attempt, Attempts};
pub use backlog::{Backlog, awaits_room};
pub use balance::imbalances;
pub use catalog::SubmittedJob;
pub use cohorts::{QuotaNode, quota_tree};
pub use concerns::{Concern, concerns};
pub use domains::LevelSummary;
pub use explanation::{Explanation, FEW};
pub use filter::{JobFilter, JobOrder};
pub use health::{HealthSummary, drain_fault};
pub use history::HistoryEntry;
pub use job::{JobName, JobQuery, ListedJob};
pub use lines::{Line, Lines};
pub use local_queue::LocalQueueSummary;
pub use no_workload::{NoWorkload, Refusals};
pub use obstacles::JobObstacle;
pub use pod::PodSummary;
pub use position::{Positions, may_be_in_line};
pub use prospects::job_of;
pub use relocation::{Relocation, would_move};
pub use routes::ROUTING_KINDS;
pub use state::{JobState, cluster_of};
pub use status::{FleetStatus, QueueStatus, WorkerStatus};
pub use summary::JobSummary;
pub use tone::Tone;
pub use unaccounted::UnaccountedCopies;
pub use waiting::{WaitingJobs, depends_on, is_held_by};
pub use wording::{age, counted, first_few};
