//! What mkhub stores on Kueue's objects and on copies. Each file writes and reads one mark, and its
//! test pins the stored form, which later releases must still read.

mod added_requests;
mod choice;
mod copy_flavors;
mod drain_deadline;
pub mod earlier_run;
mod free_domains;
pub mod given_up;
mod held_domains;
pub mod lost_runs;
pub mod new_pods;
mod placement;
mod stamp;
mod unaccounted;
mod worker_capacity;
mod worker_identity;
mod worker_quota;

pub use added_requests::AddedRequests;
pub use choice::{ChoiceReason, WorkerChoice};
pub use copy_flavors::CopyFlavors;
pub use drain_deadline::DrainDeadline;
pub use free_domains::{FlavorDomains, FreeDomain, FreeDomains, LevelDomains};
pub use held_domains::HeldDomains;
pub use placement::{Placement, PlacementState, UnseenReason};
pub use stamp::Stamp;
pub use unaccounted::{Unaccounted, UnaccountedCopy};
pub use worker_capacity::{FlavorCapacity, QueueCapacity, WorkerCapacity};
pub use worker_identity::WorkerIdentity;
pub use worker_quota::WorkerQuota;
