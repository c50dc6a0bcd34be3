//! The job kinds, and the registry that lists them.
//!
//! A kind is a file of this folder that implements [`JobKind`], with a `mod` line and an entry in [`KINDS`]
//! below. `CONTRIBUTING.md` has the steps for its tests, its row in the docs and the generated manifests.

pub use self::external::External;
pub(super) use self::pod::role;
pub use self::pod::{Pod, PodFacts, glimpsed_status};
use super::JobKind;

// A macro could make these lines and `KINDS` from one list, but `cargo fmt` would then skip the files.
mod appwrapper;
pub(super) mod batch;
mod deployment;
#[cfg(test)]
mod example;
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
/// Nothing else depends on the order, so a new kind can go last.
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
