//! A sample job of each kind, with the statuses that its operator writes.
//!
//! A new kind needs one entry in [`all`], such as:
//!
//! ```ignore
//! Kind {
//!     spec: json!({"leader": {"template": pod_template("main")}}),
//!     operator: Operator::Batch {
//!         starting: vec![json!({"phase": "Pending"})],
//!         running: json!({"phase": "Running", "activePods": 1, "readyPods": 1}),
//!         succeeded: json!({"phase": "Succeeded", "activePods": 0, "readyPods": 0}),
//!         failed: json!({"phase": "Failed", "activePods": 0, "readyPods": 0}),
//!     },
//!     ..Kind::new("example.com/examplejob", Resource::new("example.com/v1", "ExampleJob", "examplejobs"))
//! },
//! ```

use super::parts::*;
use super::rig::prelude::*;
use super::statuses;

const KUBEFLOW: &str = "kubeflow.org/v1";
const RAY: &str = "ray.io/v1";
const TRAINER: &str = "trainer.kubeflow.org/v1alpha1";
const RUNTIME: Resource = Resource::new(TRAINER, "TrainingRuntime", "trainingruntimes");
const CLUSTER_RUNTIME: Resource =
    Resource::new(TRAINER, "ClusterTrainingRuntime", "clustertrainingruntimes").cluster_scoped();

pub fn all() -> Vec<Kind> {
    vec![
        Kind {
            spec: json!({"backoffLimit": 0, "template": pod_template("main")}),
            operator: Operator::JobController,
            ..Kind::built_in("batch/job", Resource::new("batch/v1", "Job", "jobs"))
        },
        Kind {
            spec: job_set_spec(pod_template("main")),
            operator: statuses::job_set(),
            // A closed list, so that a test can take a field out of it.
            spec_schema: json!({"x-kubernetes-preserve-unknown-fields": null, "properties": {
                "replicatedJobs": {"type": "array", "items": any_object()},
                "network": any_object(),
                "suspend": {"type": "boolean"},
                "managedBy": {"type": "string"},
            }}),
            ..Kind::with_real_crd(
                "jobset.x-k8s.io/jobset",
                Resource::new("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets"),
            )
        },
        kubeflow(
            Kind::with_real_crd(
                "kubeflow.org/pytorchjob",
                Resource::new(KUBEFLOW, "PyTorchJob", "pytorchjobs"),
            ),
            "pytorchReplicaSpecs",
            "pytorch",
            &["Master", "Worker"],
        ),
        kubeflow(
            Kind::with_real_crd("kubeflow.org/tfjob", Resource::new(KUBEFLOW, "TFJob", "tfjobs")),
            "tfReplicaSpecs",
            "tensorflow",
            &["Chief", "PS", "Worker"],
        ),
        kubeflow(
            Kind::with_real_crd(
                "kubeflow.org/xgboostjob",
                Resource::new(KUBEFLOW, "XGBoostJob", "xgboostjobs"),
            ),
            "xgbReplicaSpecs",
            "xgboost",
            &["Master", "Worker"],
        ),
        kubeflow(
            Kind::with_real_crd("kubeflow.org/paddlejob", Resource::new(KUBEFLOW, "PaddleJob", "paddlejobs")),
            "paddleReplicaSpecs",
            "paddle",
            &["Master", "Worker"],
        ),
        kubeflow(
            Kind::with_real_crd("kubeflow.org/jaxjob", Resource::new(KUBEFLOW, "JAXJob", "jaxjobs")),
            "jaxReplicaSpecs",
            "jax",
            &["Worker"],
        ),
        kubeflow(
            Kind::with_real_crd(
                "kubeflow.org/mpijob",
                Resource::new("kubeflow.org/v2beta1", "MPIJob", "mpijobs"),
            ),
            "mpiReplicaSpecs",
            "main",
            &["Launcher", "Worker"],
        ),
        Kind {
            spec: json!({
                "runtimeRef": {"kind": RUNTIME.kind, "name": "torch"},
                "trainer": {"numNodes": 2, "image": "torch", "env": [{"name": "EPOCHS", "value": "3"}]},
            }),
            operator: statuses::train_job(),
            spec_schema: fixed_managed_by(Some("trainer.kubeflow.org/trainjob-controller")),
            other_crds: vec![RUNTIME, CLUSTER_RUNTIME],
            on_every_cluster: vec![(
                RUNTIME,
                json!({"metadata": {"name": "torch"}, "spec": {
                    "mlPolicy": {"numNodes": 1, "torch": {}},
                    "template": {"spec": job_set_spec(pod_template("node"))},
                }}),
            )],
            ..Kind::with_real_crd(
                "trainer.kubeflow.org/trainjob",
                Resource::new(TRAINER, "TrainJob", "trainjobs"),
            )
        },
        Kind {
            spec: json!({"shutdownAfterJobFinishes": true, "entrypoint": "true", "rayClusterSpec": ray_cluster_spec()}),
            operator: statuses::ray_job(),
            spec_schema: fixed_managed_by(None),
            ..Kind::with_real_crd("ray.io/rayjob", Resource::new(RAY, "RayJob", "rayjobs"))
        },
        Kind {
            spec: ray_cluster_spec(),
            operator: statuses::ray_cluster(),
            spec_schema: fixed_managed_by(None),
            ..Kind::with_real_crd("ray.io/raycluster", Resource::new(RAY, "RayCluster", "rayclusters"))
        },
        Kind {
            spec: json!({"serveConfigV2": "applications: []", "rayClusterConfig": ray_cluster_spec()}),
            operator: statuses::ray_service(),
            suspend_path: "/spec/rayClusterConfig/suspend",
            spec_schema: fixed_managed_by(None),
            ..Kind::with_real_crd("ray.io/rayservice", Resource::new(RAY, "RayService", "rayservices"))
        },
        Kind {
            spec: json!({"components": [{"template": {"apiVersion": "batch/v1", "kind": "Job",
                "metadata": {"name": "inner"}, "spec": {"template": pod_template("main")}}}]}),
            operator: statuses::app_wrapper(),
            ..Kind::with_real_crd(
                "workload.codeflare.dev/appwrapper",
                Resource::new("workload.codeflare.dev/v1beta2", "AppWrapper", "appwrappers"),
            )
        },
        Kind { spec: pod_template("main")["spec"].take(), ..Kind::built_in("pod", Resource::POD) },
        Kind {
            spec: pod_template("main")["spec"].take(),
            pod_group_size: Some(2),
            ..Kind::built_in("pod", Resource::POD)
        },
        Kind {
            spec: two_replicas(),
            operator: Operator::AppsController,
            ..Kind::built_in("deployment", Resource::new("apps/v1", "Deployment", "deployments"))
        },
        Kind {
            spec: merged(two_replicas(), &json!({"serviceName": "sample"})),
            operator: Operator::AppsController,
            ..Kind::built_in("statefulset", Resource::STATEFUL_SET)
        },
        Kind {
            spec: json!({"replicas": 2, "rolloutStrategy": {"type": "RollingUpdate"}, "leaderWorkerTemplate": {
                "size": 2,
                "leaderTemplate": serving_template("leader"),
                "workerTemplate": serving_template("main"),
            }}),
            operator: Operator::LeaderWorkerSet,
            ..Kind::with_real_crd(
                "leaderworkerset.x-k8s.io/leaderworkerset",
                Resource::new("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets"),
            )
        },
    ]
}

/// The first entry for a `kind` such as `JobSet`.
pub fn find(kind: &str) -> Option<Kind> {
    all().into_iter().find(|entry| entry.resource.kind == kind)
}

/// [`find`], for a kind that must have an entry.
pub fn of(kind: &str) -> Kind {
    find(kind).unwrap_or_else(|| panic!("{kind} has no sample"))
}

/// Each name for `integrations.frameworks`, once.
pub fn frameworks() -> Vec<&'static str> {
    let names: std::collections::BTreeSet<_> = all().iter().map(|kind| kind.framework).collect();
    names.into_iter().collect()
}
