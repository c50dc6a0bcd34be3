//! The objects that a simulation starts with, and those that its people make.

use serde_json::{Value, json};

use super::server::Stored;
use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Request, Resource, Time, Unaccounted, keys};

pub const NAMESPACE: &str = "team";
pub const QUEUE: &str = "queue";
pub const CHECK: &str = "federation";
pub const JOB: Resource = Resource::new("batch/v1", "Job", "jobs");

pub fn key(name: &str) -> Key {
    Key::new(NAMESPACE, name)
}

pub fn quota(cpus: i64) -> Value {
    json!([{"coveredResources": ["cpu"], "flavors": [{"name": "plain", "resources": [{"name": "cpu", "nominalQuota": cpus}]}]}])
}

pub fn queues(cpus: i64, is_manager: bool) -> Vec<Request> {
    let mut spec = json!({"namespaceSelector": {}, "resourceGroups": quota(cpus), "preemption": {"withinClusterQueue": "LowerPriority"}});
    spec.put("/admissionChecksStrategy", is_manager.then(|| json!({"admissionChecks": [{"name": CHECK}]})));
    // The pools differ, so a copy that kept the manager's selector fails to start.
    let pool = json!({"nodeLabels": {"pool": if is_manager { "manager" } else { "worker" }}});
    let in_use = json!({"finalizers": [keys::IN_USE]});
    vec![
        system_namespace(),
        Request::create(Resource::NAMESPACE, Key::global(NAMESPACE), json!({})),
        Request::create(Resource::FLAVOR, Key::global("plain"), json!({"metadata": in_use, "spec": pool})),
        Request::create(Resource::WORKLOAD_PRIORITY, Key::global("medium"), json!({"value": 50})),
        Request::create(Resource::WORKLOAD_PRIORITY, Key::global("high"), json!({"value": 100})),
        Request::create(
            Resource::CLUSTER_QUEUE,
            Key::global(QUEUE),
            json!({"metadata": in_use, "spec": spec}),
        ),
        local_queue(),
    ]
}

/// Its UID is the cluster's identity.
pub fn system_namespace() -> Request {
    Request::create(Resource::NAMESPACE, Key::global("kube-system"), json!({}))
}

pub fn local_queue() -> Request {
    Request::create(Resource::LOCAL_QUEUE, key(QUEUE), json!({"spec": {"clusterQueue": QUEUE}}))
}

pub fn worker(name: &str) -> Request {
    Request::create(
        Resource::WORKER,
        Key::global(name),
        json!({"spec": {"clusterSource": {"kubeConfig": {"location": name}}}}),
    )
}

pub fn unaccounted(worker: &Stored) -> Unaccounted {
    Unaccounted::of(worker.typed())
}

pub fn worker_list(name: &str, clusters: &[&str]) -> Request {
    Request::create(Resource::WORKER_LIST, Key::global(name), json!({"spec": {"clusters": clusters}}))
}

pub fn check(name: &str, list: &str) -> Request {
    let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": list});
    let spec = json!({"controllerName": keys::MULTIKUEUE, "parameters": parameters});
    Request::create(
        Resource::CHECK,
        Key::global(name),
        json!({"metadata": {"finalizers": [keys::IN_USE]}, "spec": spec}),
    )
}

/// A Job as the webhook leaves it.
pub fn job(cpus: i64, is_urgent: bool) -> Value {
    let container = json!({"resources": {"requests": {"cpu": cpus}}, "image": "a"});
    let mut job = json!({"spec": {"suspend": true, "template": {"spec": {"containers": [container]}}}});
    job.put(&label_path(keys::QUEUE_NAME), QUEUE);
    job.put(&label_path(keys::PRIORITY_CLASS), is_urgent.then_some("high"));
    job
}

/// The status of a Workload that `queue` has given one CPU.
pub fn admitted(queue: &str, now: Time) -> Value {
    let holds = |type_| json!({"type": type_, "status": "True", "reason": type_, "lastTransitionTime": now});
    let given = json!({"flavors": {"cpu": "plain"}, "resourceUsage": {"cpu": "1"}, "count": 1});
    json!({"conditions": [holds(keys::QUOTA_RESERVED), holds(keys::ADMITTED)],
        "admission": {"clusterQueue": queue, "podSetAssignments": [given]}})
}

/// A Workload on a worker that carries `origin` and that no manager knows.
pub fn stray_workload(name: &str, origin: &str) -> Request {
    let spec = json!({"active": false, "podSets": [{"template": job(1, false).at("/spec/template")}]});
    Request::create(
        Resource::WORKLOAD,
        key(name),
        json!({"metadata": {"labels": {keys::ORIGIN: origin}}, "spec": spec}),
    )
}
