//! What the admission webhooks default and refuse. Errors are messages for the user.

mod child;
mod edit;
mod faults;
mod gates;
mod job;
mod kinds;
mod pod;
mod pod_sets;
mod queues;
pub mod route;
mod topology;
mod workload;

pub use child::{
    default_child, may_be_part, validate_deletion, validate_orphan, validate_part, validate_replacement,
};
pub use edit::{default_edit, validate_resize, validate_scale_up};
pub use gates::validate_gates;
pub use job::{default_job, validate_job_edit, validate_job_update, validate_new_job};
pub use kinds::{validate_kind, validate_podless};
pub use pod::{awaited_charge, is_of_a_job, take_place};
pub use queues::{validate_cluster_queue, validate_cohort, validate_flavor, with_finalizer};
pub use workload::validate_workload;

fn require(holds: bool, message: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(message()) }
}
