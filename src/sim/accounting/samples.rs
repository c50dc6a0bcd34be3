//! A job of each kind, as its user's file has it.

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Request, Resource, keys};
use crate::jobs::{JobKind, KINDS};
use crate::sim::objects::QUEUE;

pub const NAME: &str = "train";

#[derive(Clone)]
pub struct Sample {
    pub kind: &'static dyn JobKind,
    pub file: Value,
    /// The count that its API lets a user edit, if any.
    pub count: &'static str,
    /// The same for a pod template.
    pub template: String,
}

pub fn kind(name: &str) -> &'static dyn JobKind {
    *KINDS.iter().find(|kind| kind.resource().kind == name).unwrap()
}

pub fn template(cpus: i64) -> Value {
    json!({"spec": {"containers": [{"name": "node", "image": "a", "resources": {"requests": {"cpu": cpus}}}]}})
}

fn stages() -> Value {
    let stage = |name, replicas| json!({"name": name, "replicas": replicas, "template": {"spec": {"template": template(1)}}});
    let mut stages = json!([stage("fetch", 1), stage("node", 3)]);
    stages.put("/1/dependsOn", json!([{"name": "fetch", "status": "Complete"}]));
    stages
}

pub fn runtime() -> Request {
    let mut stages = stages();
    stages.put("/1/replicas", 1);
    stages.put(
        "/1/template/metadata/labels",
        json!({"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}),
    );
    let resource =
        Resource::new("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "clustertrainingruntimes");
    let spec = json!({"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": stages}}});
    Request::create(resource, Key::global("staged"), json!({"spec": spec}))
}

pub fn samples() -> Vec<Sample> {
    let new = |name, spec: Value, count, template: &str| {
        let mut file = json!({"metadata": {"name": NAME}, "spec": spec});
        file.put(&label_path(keys::QUEUE_NAME), QUEUE);
        Sample { kind: kind(name), file, count, template: template.into() }
    };
    let marked = |mut sample: Sample, annotations: Value| {
        sample.file.put("/metadata/annotations", annotations);
        sample
    };
    let job = |parallelism| {
        let spec = json!({"parallelism": parallelism, "completions": 9, "backoffLimitPerIndex": 0,
            "podReplacementPolicy": "TerminatingOrFailed", "template": template(1)});
        new("Job", spec, "/spec/parallelism", "")
    };
    let role = |replicas| json!({"replicas": replicas, "template": template(1)});
    let kubeflow = |name, field: &str, first: &str, count| {
        let spec = json!({field: {first: role(1), "Worker": role(2)}});
        new(name, spec, count, &format!("/spec/{field}/Worker/template"))
    };
    let ray = json!({"headGroupSpec": {"template": template(1)},
        "workerGroupSpecs": [{"groupName": "small", "replicas": 0, "minReplicas": 2, "template": template(1)}]});
    let in_ray =
        |name, spec, count: &'static str| new(name, spec, count, &count.replace("minReplicas", "template"));
    let cluster = in_ray("RayCluster", ray.clone(), "/spec/workerGroupSpecs/0/minReplicas");
    let ray_job =
        json!({"rayClusterSpec": ray, "submissionMode": "HTTPMode", "shutdownAfterJobFinishes": true});
    let trainer = json!({"numNodes": 3, "resourcesPerNode": {"requests": {"memory": 0}}});
    let wrapped = json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": role(3)});
    let groups = json!({"replicas": 2, "leaderWorkerTemplate": {"size": 2, "workerTemplate": template(1)},
        "rolloutStrategy": {"rollingUpdateConfiguration": {"maxSurge": 1}}});
    let pod = new("Pod", template(2)["spec"].clone(), "", "");
    let elastic = json!({keys::ELASTIC_JOB: "true"});
    vec![
        job(3),
        marked(job(9), json!({keys::MIN_PARALLELISM: "2"})),
        marked(job(3), elastic.clone()),
        marked(job(0), elastic.clone()),
        new("JobSet", json!({"replicatedJobs": stages()}), "", ""),
        new("JobSet", json!({"replicatedJobs": stages(), "failurePolicy": {"maxRestarts": 99}}), "", ""),
        kubeflow("PyTorchJob", "pytorchReplicaSpecs", "Master", "/spec/pytorchReplicaSpecs/Worker/replicas"),
        kubeflow("TFJob", "tfReplicaSpecs", "PS", "/spec/tfReplicaSpecs/Worker/replicas"),
        kubeflow("XGBoostJob", "xgbReplicaSpecs", "Master", "/spec/xgbReplicaSpecs/Worker/replicas"),
        kubeflow("PaddleJob", "paddleReplicaSpecs", "Master", "/spec/paddleReplicaSpecs/Worker/replicas"),
        kubeflow("JAXJob", "jaxReplicaSpecs", "Worker", "/spec/jaxReplicaSpecs/Worker/replicas"),
        kubeflow("MPIJob", "mpiReplicaSpecs", "Launcher", "/spec/mpiReplicaSpecs/Worker/replicas"),
        new("TrainJob", json!({"runtimeRef": {"name": "staged"}, "trainer": trainer}), "", ""),
        in_ray("RayJob", ray_job, "/spec/rayClusterSpec/workerGroupSpecs/0/minReplicas"),
        cluster.clone(),
        marked(cluster, elastic),
        in_ray(
            "RayService",
            json!({"rayClusterConfig": ray}),
            "/spec/rayClusterConfig/workerGroupSpecs/0/minReplicas",
        ),
        new("AppWrapper", json!({"components": [{"template": wrapped}]}), "", ""),
        pod.clone(),
        marked(pod, json!({keys::GROUP_NAME: NAME, keys::GROUP_SIZE: "3", keys::ROLE: "shared"})),
        new("Deployment", role(2), "/spec/replicas", ""),
        new("StatefulSet", role(2), "/spec/replicas", "/spec/template"),
        new("LeaderWorkerSet", groups, "/spec/replicas", "/spec/leaderWorkerTemplate/workerTemplate"),
    ]
}

#[test]
fn every_kind_has_a_sample() {
    for kind in KINDS {
        let has_one = samples().iter().any(|sample| sample.kind.resource() == kind.resource());
        assert!(has_one, "add a {} to {} and to `operators.rs` beside it", kind.resource().kind, file!());
    }
}
