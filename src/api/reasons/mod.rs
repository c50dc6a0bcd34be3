//! Why a Workload waits, was evicted or ended, as values, and the words that each is stored in.
//!
//! Decisions use the values. Text is made only when a status is written, and read back only here,
//! where a test beside each wording proves that it still reads as what it was written for. Stock
//! Kueue uses the same words, so its messages read the same way.

pub mod by_worker;
mod cause;
mod check;
mod eviction;
mod finish;
mod no_place;
mod pending;
mod pod_trouble;
mod shortage;
mod team;
mod worker;

pub use cause::Cause;
pub use check::{CheckMessage, RetryReason, admitting_worker, release_command};
pub use eviction::{DeactivationCause, EvictionReason, PreemptionReason};
pub use finish::FinishReason;
pub use no_place::{LayerShortfall, NO_FREE_DOMAIN, NearestDomain, NoPlace, Shortfall};
pub use pending::{PendingReason, QueueKind, incomplete_group};
pub use pod_trouble::*;
pub use shortage::{FlavorMismatch, Obstacle, ObstacleCause, Shortage};
pub use team::TeamObstacle;
pub use worker::{WorkerAnswer, WorkerReason};
