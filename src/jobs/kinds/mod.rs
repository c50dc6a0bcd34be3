//! The job kinds, and the registry that lists them.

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

pub use self::external::External;
pub(super) use self::pod::role;
pub use self::pod::{Pod, PodFacts, glimpsed_status};
use super::JobKind;

/// Every kind that mkhub can queue and dispatch.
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
