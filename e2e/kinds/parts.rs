//! Pieces of spec, status and schema that several samples share.

use super::rig::prelude::*;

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

/// A list for `status.conditions`, from the types that are true and those that are false.
pub fn conditions(holding: &[&str], not_holding: &[&str]) -> Vec<Value> {
    let condition = |name: &str, status: &str| {
        json!({"type": name, "status": status, "reason": "Played", "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z"})
    };
    let holding = holding.iter().map(|name| condition(name, "True"));
    holding.chain(not_holding.iter().map(|name| condition(name, "False"))).collect()
}

/// One replicated Job, labelled so that it can also be a TrainJob's runtime.
pub fn job_set_spec(pod_template: Value) -> Value {
    let labels = json!({"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"});
    let job = json!({"metadata": {"labels": labels}, "spec": {"template": pod_template}});
    json!({"replicatedJobs": [{"name": "node", "template": job}]})
}

/// Counts the Jobs of [`job_set_spec`] in the status `field`, and ends with the condition `success` or `Failed`.
pub fn job_set_operator(field: &str, success: &str) -> Operator {
    let jobs = |counts: Value| {
        let none =
            json!({"name": "node", "active": 0, "ready": 0, "succeeded": 0, "failed": 0, "suspended": 0});
        [merged(none, &counts)]
    };
    Operator::Batch {
        running: json!({field: jobs(json!({"active": 1, "ready": 1}))}),
        succeeded: json!({field: jobs(json!({"succeeded": 1})), "conditions": conditions(&[success], &[])}),
        failed: json!({field: jobs(json!({"failed": 1})), "conditions": conditions(&["Failed"], &[])}),
    }
}

/// Fills in a kind that has one pod for each of `roles` in the spec's `field`, as Kubeflow's do.
pub fn kubeflow(kind: Kind, field: &str, container: &str, roles: &[&str]) -> Kind {
    let for_each_role = |value: Value| Value::from_iter(roles.iter().map(|role| (*role, value.clone())));
    let status = |counts: Value, condition: &str| {
        let conditions = conditions(&["Created", condition], &[]);
        json!({"replicaStatuses": for_each_role(counts), "conditions": conditions})
    };
    Kind {
        spec: json!({
            field: for_each_role(json!({"replicas": 1, "template": pod_template(container)})),
            "runPolicy": {"ttlSecondsAfterFinished": 0},
        }),
        operator: Operator::Batch {
            running: status(json!({"active": 1}), "Running"),
            succeeded: status(json!({"active": null, "succeeded": 1}), "Succeeded"),
            failed: status(json!({"active": null, "failed": 1}), "Failed"),
        },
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
