//! What every test is given, and what runs it.

mod case;
mod jobs;
mod pair;
mod queues;
mod runner;

pub use case::Case;
pub use pair::{LEASE, Pair};
pub use queues::{QUEUE, Queue, shared_by_queues};
pub use runner::{MKHUB, Runner, Test, catch_panic, evidence_folder, is_on_kind};

/// What most test modules need.
pub mod prelude {
    pub use anyhow::{Context, Result, ensure};
    pub use multikueue_hub::sandbox::objects::{self, condition, count, is_true, items, merged, text};
    pub use multikueue_hub::sandbox::{Cluster, eventually};
    pub use serde_json::{Value, json};

    pub(crate) use super::tests;
    pub use super::{Case, QUEUE, Queue};
}

/// Defines the module's `TESTS` from the names of its test functions.
macro_rules! tests {
    ($($test:ident),+ $(,)?) => {
        pub const TESTS: &[$crate::harness::Test] = &[$($crate::harness::Test {
            path: concat!(module_path!(), "::", stringify!($test)),
            body: |case| Box::pin($test(case)),
        }),+];
    };
}
pub(crate) use tests;
