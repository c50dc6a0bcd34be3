//! Pieces of spec and schema that several samples share.

use super::rig::prelude::*;
use super::statuses;

/// A pod of one CPU that runs to its end.
pub fn pod_template(container: &str) -> Value {
    let container = json!({"name": container, "image": "busybox", "resources": {"requests": {"cpu": "1"}}});
    json!({
        "metadata": {"labels": {"app": "sample"}},
        "spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]},
    })
}

/// The same pod for a kind that never ends.
pub fn serving_template(container: &str) -> Value {
    merged(pod_template(container), &json!({"spec": {"restartPolicy": "Always"}}))
}

/// The spec of a Deployment or StatefulSet.
pub fn two_replicas() -> Value {
    json!({"replicas": 2, "selector": {"matchLabels": {"app": "sample"}}, "template": serving_template("main")})
}

/// One replicated Job, labelled so that it can also be a TrainJob's runtime.
pub fn job_set_spec(pod_template: Value) -> Value {
    let labels = json!({"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"});
    let job = json!({"metadata": {"labels": labels}, "spec": {"template": pod_template}});
    json!({"replicatedJobs": [{"name": "node", "template": job}]})
}

/// Fills in a kind that has one pod for each of `roles` in the spec's `field`, as Kubeflow's do.
pub fn kubeflow(kind: Kind, field: &str, container: &str, roles: &[&str]) -> Kind {
    let replica = json!({"replicas": 1, "template": pod_template(container)});
    Kind {
        spec: json!({
            field: Value::from_iter(roles.iter().map(|role| (*role, replica.clone()))),
            "runPolicy": {"ttlSecondsAfterFinished": 3600},
        }),
        operator: statuses::kubeflow(kind.resource.kind, roles),
        suspend_path: "/spec/runPolicy/suspend",
        ..kind
    }
}

/// A head and one worker.
pub fn ray_cluster_spec() -> Value {
    let head = json!({"rayStartParams": {}, "template": pod_template("main")});
    let group = merged(head.clone(), &json!({"groupName": "small", "replicas": 1}));
    json!({"headGroupSpec": head, "workerGroupSpecs": [group]})
}

/// The schema of a spec whose `managedBy` cannot change, and may have a default.
pub fn fixed_managed_by(default: Option<&str>) -> Value {
    let rules = [json!({"rule": "self == oldSelf"})];
    json!({"properties": {"managedBy": {"type": "string", "default": default, "x-kubernetes-validations": rules}}})
}
