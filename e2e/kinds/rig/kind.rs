//! What the tests must be told about a job kind.

use super::prelude::*;

/// One entry of `samples.rs`. Start from [`Kind::new`], and set `spec`, `operator` and whatever else differs.
pub struct Kind {
    /// Its name in `integrations.frameworks`.
    pub framework: &'static str,
    pub resource: Resource,
    /// The sample job's.
    pub spec: Value,
    pub operator: Operator,
    /// JSON pointer to the field that keeps the operator from starting a job.
    pub suspend_path: &'static str,
    pub crd: Crd,
    /// A merge patch for the minimal CRD's schema of `spec`, which otherwise takes any fields.
    pub spec_schema: Value,
    /// What else the operator defines, if the jobs refer to it.
    pub other_crds: Vec<Resource>,
    /// Objects that the sample needs in its namespace, on the manager and on the workers.
    pub on_every_cluster: Vec<(Resource, Value)>,
    /// Makes the sample a group of so many Pods.
    pub pod_group_size: Option<u32>,
}

/// Where a kind's CRD comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Crd {
    /// The operator's own if `MKHUB_OPERATOR_CRDS` is set, and then it must be there. Otherwise a minimal one.
    RealOrMinimal,
    /// Always a minimal one, for a kind whose CRD is not in that folder.
    MinimalOnly,
    /// Kubernetes serves the kind itself.
    BuiltIn,
}

/// Who makes a job's pods and status.
pub enum Operator {
    /// The tests, for a job that ends. They merge each value into the status of the job's copy, those of
    /// `starting` in order, and make one pod that stands for all of the job's.
    Batch { starting: Vec<Value>, running: Value, succeeded: Value, failed: Value },
    /// The same for a job that runs until it is deleted.
    Serving { starting: Vec<Value>, running: Value },
    /// Kubernetes' Job controller.
    JobController,
    /// Kubernetes' Deployment or StatefulSet controller.
    AppsController,
    /// The tests make StatefulSets for each group, and Kubernetes makes their pods.
    LeaderWorkerSet,
    /// Only the simulated kubelet: the job is a Pod.
    Kubelet,
}

/// How a job ends. The names are those of a Pod's phase, and of the reason why a Workload has finished.
#[derive(Clone, Copy)]
pub enum Outcome {
    Succeeded,
    Failed,
}

impl Kind {
    /// A kind that an operator defines. Its CRD is generated.
    pub fn new(framework: &'static str, resource: Resource) -> Self {
        Self {
            framework,
            resource,
            spec: json!({}),
            operator: Operator::Kubelet,
            suspend_path: "/spec/suspend",
            crd: Crd::MinimalOnly,
            spec_schema: json!({}),
            other_crds: Vec::new(),
            on_every_cluster: Vec::new(),
            pod_group_size: None,
        }
    }

    /// The same, for a kind whose real CRD is in the folder that `MKHUB_OPERATOR_CRDS` names.
    pub fn with_real_crd(framework: &'static str, resource: Resource) -> Self {
        Self { crd: Crd::RealOrMinimal, ..Self::new(framework, resource) }
    }

    /// One of Kubernetes' own.
    pub fn built_in(framework: &'static str, resource: Resource) -> Self {
        Self { crd: Crd::BuiltIn, ..Self::new(framework, resource) }
    }

    /// Its part of a test's name.
    pub fn name(&self) -> String {
        let ending = if self.pod_group_size.is_some() { "_group" } else { "" };
        self.resource.kind.to_lowercase() + ending
    }

    pub fn is_suspended(&self, job: &Value) -> bool {
        job.pointer(self.suspend_path).is_some_and(|suspend| *suspend == true)
    }
}

impl Operator {
    /// Whether a job finishes by itself.
    pub fn ends(&self) -> bool {
        matches!(self, Self::Batch { .. } | Self::JobController | Self::Kubelet)
    }

    /// Whether a job waits by being suspended. The others' Pods wait behind a scheduling gate.
    pub fn suspends(&self) -> bool {
        matches!(self, Self::Batch { .. } | Self::Serving { .. } | Self::JobController)
    }

    /// The status that the tests must write for a job to end so, if any.
    pub fn status_for(&self, outcome: Outcome) -> Option<&Value> {
        match (self, outcome) {
            (Self::Batch { succeeded, .. }, Outcome::Succeeded) => Some(succeeded),
            (Self::Batch { failed, .. }, Outcome::Failed) => Some(failed),
            _ => None,
        }
    }
}

impl Outcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
        }
    }
}
