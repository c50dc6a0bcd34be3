//! What runs the kinds' tests. They have their own clusters, because the other tests need some CRDs to be absent.

mod crds;
mod fleet;
mod kind;
mod operator;
mod phase;
mod resource;
mod runner;
mod space;
mod stateful_sets;
mod test;

pub use fleet::{Fleet, POD_GROUP, SCHEDULING_WORKLOAD, install_pod_group_api};
pub use runner::trials;

/// What most of the kinds' tests need.
pub mod prelude {
    pub use anyhow::{Context, Result, ensure};
    pub use multikueue_hub::sandbox::objects::{self, condition, count, is_true, items, merged, text};
    pub use multikueue_hub::sandbox::{Cluster, eventually};
    pub use serde_json::{Value, json};

    pub use super::crds::any_object;
    pub use super::kind::{Crd, Kind, Operator, Outcome};
    pub use super::phase::Phase;
    pub use super::resource::{Resource, controller_reference, name, uid};
    pub use super::space::{PLENTY, Space};
    pub(crate) use super::test::stage;
    pub use super::test::{Stage, Test};
    pub use crate::harness::QUEUE;
}
