//! The job kinds, and the registry that lists them.
//!
//! To add a kind:
//!
//! 1. Implement [`JobKind`] in a new file of this folder. The trait's documentation says how.
//! 2. Add its `mod` line and its entry in [`KINDS`] below.
//! 3. Add a sample to `samples` in `tests.rs`, which runs the tests that every kind must pass.
//! 4. Add a row to the table in `docs/kinds.md`.
//! 5. Run `MKHUB_UPDATE_MANIFESTS=1 cargo test --lib manifests_are_current`, which rewrites the RBAC
//!    rules and the lists of frameworks in `manifests/`.

pub use self::external::External;
pub(super) use self::pod::role;
pub use self::pod::{Pod, PodFacts, glimpsed_status};
use super::JobKind;

// A macro could make these lines and `KINDS` from one list, but `cargo fmt` would then skip the files.
mod appwrapper;
pub(super) mod batch;
mod deployment;
mod external;
mod jobset;
mod kubeflow;
mod leader_worker_set;
mod pod;
mod ray;
mod stateful_set;
#[cfg(test)]
mod tests;
mod trainjob;

/// Every kind that mkhub can queue and dispatch, in the order in which messages and manifests list them.
/// [`External`] is not among them, as those kinds come from the configuration.
pub static KINDS: &[&dyn JobKind] = &[
    &batch::BatchJob,
    &jobset::JobSet,
    &kubeflow::PYTORCH,
    &kubeflow::TENSORFLOW,
    &kubeflow::XGBOOST,
    &kubeflow::PADDLE,
    &kubeflow::JAX,
    &kubeflow::MPI,
    &trainjob::TrainJob,
    &ray::RayJob,
    &ray::RayCluster,
    &ray::RayService,
    &appwrapper::AppWrapper,
    &pod::Pod,
    &deployment::Deployment,
    &stateful_set::StatefulSet,
    &leader_worker_set::LeaderWorkerSet,
];
