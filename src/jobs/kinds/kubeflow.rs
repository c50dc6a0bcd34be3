//! The kinds of Kubeflow's training and MPI operators, which differ only in their roles.

use serde_json::Value;

use crate::api::patch::{JsonPath, child};
use crate::api::{Resource, Time};
use crate::jobs::status::{
    ensure_condition, holding, result_of, retain_conditions, revoke_condition, with_result,
};
use crate::jobs::{JobKind, JobResult, PodSetSource, Progress, topology};

const CLEAN_POD_POLICY: &str = "/spec/runPolicy/cleanPodPolicy";
const TTL: &str = "/spec/runPolicy/ttlSecondsAfterFinished";

pub struct Kubeflow {
    framework: &'static str,
    resource: Resource,
    controller: &'static str,
    /// The field of the spec that has an entry for each role.
    field: &'static str,
    /// In the order of Kueue's pod sets.
    roles: &'static [&'static str],
    ignores_managed_by: bool,
}

pub static PYTORCH: Kubeflow =
    training("kubeflow.org/pytorchjob", "PyTorchJob", "pytorchjobs", "pytorchReplicaSpecs");
pub static XGBOOST: Kubeflow =
    training("kubeflow.org/xgboostjob", "XGBoostJob", "xgboostjobs", "xgbReplicaSpecs");
pub static PADDLE: Kubeflow =
    training("kubeflow.org/paddlejob", "PaddleJob", "paddlejobs", "paddleReplicaSpecs");
pub static TENSORFLOW: Kubeflow = Kubeflow {
    roles: &["Chief", "Master", "PS", "Worker", "Evaluator"],
    ..training("kubeflow.org/tfjob", "TFJob", "tfjobs", "tfReplicaSpecs")
};
pub static JAX: Kubeflow = Kubeflow {
    roles: &["Worker"],
    ignores_managed_by: true,
    ..training("kubeflow.org/jaxjob", "JAXJob", "jaxjobs", "jaxReplicaSpecs")
};
pub static MPI: Kubeflow = Kubeflow {
    framework: "kubeflow.org/mpijob",
    resource: Resource::new("kubeflow.org/v2beta1", "MPIJob", "mpijobs"),
    controller: "kubeflow.org/mpi-operator",
    field: "mpiReplicaSpecs",
    roles: &["Launcher", "Worker"],
    ignores_managed_by: false,
};

const fn training(
    framework: &'static str,
    kind: &'static str,
    plural: &'static str,
    field: &'static str,
) -> Kubeflow {
    let (resource, controller) =
        (Resource::new("kubeflow.org/v1", kind, plural), "kubeflow.org/training-operator");
    Kubeflow {
        framework,
        resource,
        controller,
        field,
        roles: &["Master", "Worker"],
        ignores_managed_by: false,
    }
}

impl JobKind for Kubeflow {
    fn framework(&self) -> &'static str {
        self.framework
    }

    fn resource(&self) -> Resource {
        self.resource
    }

    fn suspend_path(&self) -> &'static str {
        "/spec/runPolicy/suspend"
    }

    fn managed_by_path(&self) -> &'static str {
        "/spec/runPolicy/managedBy"
    }

    fn native_controller(&self) -> &'static str {
        self.controller
    }

    fn may_ignore_managed_by(&self) -> bool {
        self.ignores_managed_by
    }

    fn hold(&self, job: &mut Value) {
        self.set_suspended(job, true);
        if self.resource == MPI.resource && job.at("/spec/runLauncherAsWorker") == true {
            topology::offset_indexes(job, "/spec/mpiReplicaSpecs/Worker/template");
        }
    }

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        let source = |role: &&str| {
            let path = child(&child("/spec", self.field), role);
            let count = job.pointer(&path)?.count("/replicas").unwrap_or(1);
            Some(
                PodSetSource::at(job, role, path + "/template", count)
                    .indexed_by("training.kubeflow.org/replica-index"),
            )
        };
        self.roles.iter().filter_map(source).collect()
    }

    /// The role of MPI Operator v0.8 lacks `jobs/status`, and after that refusal it never resumes the launcher.
    fn needs_parts_unlocked(&self) -> bool {
        self.resource == MPI.resource
    }

    fn progress(&self, job: &Value) -> Progress {
        let status = job.at("/status");
        let mut roles = status.at("/replicaStatuses").as_object().into_iter().flatten();
        Progress {
            result: result_of(status, "Succeeded"),
            has_active_pods: roles.any(|(_, role)| role.count("/active") > Some(0)),
            has_all_pods_ready: holding(status, "Running").is_some(),
            time_to_live: job.count(TTL),
            ..Progress::default()
        }
    }

    fn makes(&self, kind: &str) -> bool {
        kind == "Job" && self.roles.contains(&"Launcher")
    }

    fn has_scale(&self) -> bool {
        true
    }

    fn priority_class<'a>(&self, job: &'a Value) -> Option<&'a str> {
        job.text("/spec/runPolicy/schedulingPolicy/priorityClass")
    }

    /// The operator reads a role in any case, and its pods would run without quota.
    fn validate(&self, job: &Value) -> Result<(), String> {
        let mut given = job.at(&child("/spec", self.field)).as_object().into_iter().flatten();
        match given.find(|(role, _)| !self.roles.contains(&role.as_str())) {
            Some((role, _)) => {
                Err(format!("spec.{}: {role:?} is not one of {}", self.field, self.roles.join(", ")))
            }
            None => Ok(()),
        }
    }

    fn clean_copy(&self, copy: &mut Value) {
        copy.put(TTL, Value::Null);
    }

    /// By default the operators remove nothing, although MPI's workers and TensorFlow's parameter servers
    /// never end by themselves, and the peers of a pod that has failed may wait for it for ever.
    fn end_leftover_pods(&self, job: &mut Value, is_preempted: bool) {
        let roles = job.at(&child("/spec", self.field));
        let is_endless = ["/Launcher", "/PS"].iter().any(|role| roles.at(role).is_object())
            || holding(job.at("/status"), "Failed").is_some();
        let policy = job.text(CLEAN_POD_POLICY);
        if (is_preempted && policy == Some("None")) || ((is_preempted || is_endless) && policy.is_none()) {
            job.put(CLEAN_POD_POLICY, "Running");
        }
    }

    /// `kubectl get` shows the last condition as the job's state.
    fn stopped_status(&self, job: &Value, now: Time) -> Value {
        let mut status = without(job, &["/active", "/succeeded", "/failed"]);
        status.put("/startTime", Value::Null);
        retain_conditions(&mut status, |type_| matches!(type_, "Created" | "Suspended"));
        let kind = self.resource.kind;
        ensure_condition(
            &mut status,
            "Suspended",
            &format!("{kind}Suspended"),
            &format!("{kind} is suspended"),
            now,
        );
        status
    }

    fn finished_status(&self, job: &Value, result: &JobResult, now: Time) -> Value {
        let mut status = without(job, &["/active"]);
        revoke_condition(&mut status, "Running", &format!("{}Finished", self.resource.kind), now);
        status.put("/completionTime", now.to_string());
        with_result(status, "Succeeded", result, now)
    }
}

/// The job's status less these counts of each role.
fn without(job: &Value, counts: &[&str]) -> Value {
    let mut status = job.at("/status").clone();
    for (_, role) in status.get_mut("replicaStatuses").and_then(Value::as_object_mut).into_iter().flatten() {
        counts.iter().for_each(|count| role.put(count, Value::Null));
    }
    status
}
