//! Building and reading Kubernetes objects as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// The namespace that every hub calls its own.
pub const SYSTEM_NAMESPACE: &str = "kueue-system";
/// The name of the admission check, and of its MultiKueueConfig, that lead to all workers.
pub const FEDERATION: &str = "federation";
pub const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_LABEL: &str = "kueue.x-k8s.io/priority-class";
/// Built from `kind-configs/job.Dockerfile` where pods are real.
pub const JOB_IMAGE: &str = "mkhub-job:1";
pub const FLAVOR: &str = "simulated";

pub(super) fn api_version(kind: &str) -> &'static str {
    match kind {
        "ConfigMap" | "Event" | "LimitRange" | "Namespace" | "Pod" | "ResourceQuota" | "Secret" => "v1",
        "Binding" | "Node" | "PodTemplate" | "Service" | "ServiceAccount" => "v1",
        "APIService" => "apiregistration.k8s.io/v1",
        "Job" | "CronJob" => "batch/v1",
        "Deployment" | "StatefulSet" => "apps/v1",
        "DeviceClass" | "ResourceClaimTemplate" => "resource.k8s.io/v1",
        "ProvisioningRequest" => "autoscaling.x-k8s.io/v1",
        "Lease" => "coordination.k8s.io/v1",
        "PriorityClass" => "scheduling.k8s.io/v1",
        "RuntimeClass" => "node.k8s.io/v1",
        "MutatingWebhookConfiguration" => "admissionregistration.k8s.io/v1",
        "ClusterRole" | "ClusterRoleBinding" | "Role" | "RoleBinding" => "rbac.authorization.k8s.io/v1",
        "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
        "ValidatingWebhookConfiguration" => "admissionregistration.k8s.io/v1",
        "ClusterProfile" => "multicluster.x-k8s.io/v1alpha1",
        "Widget" => "example.com/v1",
        _ => "kueue.x-k8s.io/v1beta2",
    }
}

/// `base` after the JSON merge patch `changes`.
pub fn merged(mut base: Value, changes: &Value) -> Value {
    json_patch::merge(&mut base, changes);
    base
}

pub fn object(kind: &str, namespace: &str, name: &str, fields: Value) -> Value {
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    let identity = json!({"apiVersion": api_version(kind), "kind": kind, "metadata": {"name": name, "namespace": namespace}});
    merged(fields, &identity)
}

pub fn namespace(name: &str) -> Value {
    object("Namespace", "", name, json!({}))
}

pub fn flavor() -> Value {
    object("ResourceFlavor", "", FLAVOR, json!({}))
}

/// A ClusterQueue open to every namespace, with the given quota of [`flavor`] for each resource.
pub fn cluster_queue(name: &str, quota: &[(&str, String)], checks: &[&str]) -> Value {
    let covered: Vec<_> = quota.iter().map(|(resource, _)| resource).collect();
    let resources: Vec<_> =
        quota.iter().map(|(name, amount)| json!({"name": name, "nominalQuota": amount})).collect();
    let mut spec = json!({
        "namespaceSelector": {},
        "resourceGroups": [{"coveredResources": covered, "flavors": [{"name": FLAVOR, "resources": resources}]}],
    });
    if !checks.is_empty() {
        let checks: Vec<_> = checks.iter().map(|name| json!({"name": name})).collect();
        spec["admissionChecksStrategy"] = json!({"admissionChecks": checks});
    }
    object("ClusterQueue", "", name, json!({"spec": spec}))
}

pub fn local_queue(namespace: &str, name: &str, cluster_queue: &str) -> Value {
    object("LocalQueue", namespace, name, json!({"spec": {"clusterQueue": cluster_queue}}))
}

/// A Job of one pod that requests `cpus`, and is soon gone when it is deleted.
pub fn job(namespace: &str, name: &str, queue: &str, cpus: u32) -> Value {
    let container =
        json!({"name": "main", "image": JOB_IMAGE, "resources": {"requests": {"cpu": cpus.to_string()}}});
    let fields = json!({
        "metadata": {"labels": {QUEUE_LABEL: queue}},
        "spec": {"template": {"spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]}}},
    });
    object("Job", namespace, name, fields)
}

/// Makes a Job wait on a manager for a queue that does not exist, where it would be refused.
pub fn for_workers() -> Value {
    json!({"spec": {"managedBy": "kueue.x-k8s.io/multikueue"}})
}

pub fn kubeconfig_secret(name: &str, kubeconfig: &str) -> Value {
    object(
        "Secret",
        SYSTEM_NAMESPACE,
        name,
        json!({"data": {"kubeconfig": BASE64_STANDARD.encode(kubeconfig)}}),
    )
}

pub fn multikueue_cluster(name: &str, location_type: &str, location: &str) -> Value {
    let source = json!({"kubeConfig": {"locationType": location_type, "location": location}});
    object("MultiKueueCluster", "", name, json!({"spec": {"clusterSource": source}}))
}

pub fn multikueue_config(name: &str, clusters: &[&str]) -> Value {
    object("MultiKueueConfig", "", name, json!({"spec": {"clusters": clusters}}))
}

pub fn multikueue_check(name: &str, config: &str) -> Value {
    let spec = json!({
        "controllerName": "kueue.x-k8s.io/multikueue",
        "parameters": {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": config},
    });
    object("AdmissionCheck", "", name, json!({"spec": spec}))
}

/// The string at a JSON pointer, or an empty one.
pub fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

/// The whole number at a JSON pointer, or zero.
pub fn count(object: &Value, pointer: &str) -> u64 {
    object.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
}

/// The list at a JSON pointer, or an empty one.
pub fn items<'a>(object: &'a Value, pointer: &str) -> &'a [Value] {
    object.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The condition of that type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(object, "/status/conditions").iter().find(|entry| entry["type"] == kind).unwrap_or(&Value::Null)
}

pub fn is_true(object: &Value, kind: &str) -> bool {
    condition(object, kind)["status"] == "True"
}

/// The name of the Job that a Workload or pod belongs to, or an empty one.
pub fn owner(object: &Value) -> &str {
    text(object, "/metadata/ownerReferences/0/name")
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}
