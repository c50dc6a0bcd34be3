//! Kueue's `v1beta2` API as Rust types, from which the CRDs are generated.
//!
//! Doc comments on the kinds and their fields become the text that `kubectl explain` shows.

mod admission_check;
mod cluster_queue;
mod cohort;
mod condition;
mod core;
mod crd;
mod decode;
mod key;
mod local_queue;
mod meta;
mod multikueue;
pub mod names;
mod preemption;
mod priority_class;
mod provisioning;
mod quantity;
mod raw_json;
mod resource_flavor;
mod resource_group;
mod rules;
mod schema;
mod selector;
mod structural;
mod taint;
#[cfg(test)]
mod tests;
mod time;
mod topology;
mod workload;
mod workload_status;

pub use self::core::*;
pub use admission_check::*;
pub use cluster_queue::*;
pub use cohort::*;
pub use condition::*;
pub use crd::crds;
pub use decode::or_default;
pub use key::*;
pub use local_queue::*;
pub use meta::*;
pub use multikueue::*;
pub use preemption::*;
pub use priority_class::*;
pub use provisioning::*;
pub use quantity::*;
pub use raw_json::*;
pub use resource_flavor::*;
pub use resource_group::*;
pub use selector::*;
pub use taint::*;
pub use time::*;
pub use topology::*;
pub use workload::*;
pub use workload_status::*;
