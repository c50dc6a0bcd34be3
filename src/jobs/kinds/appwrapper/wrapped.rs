//! The pods of one component of an AppWrapper, cut down to what Kueue compares and what is charged.

use serde_json::{Value, json};

use crate::api::patch::JsonPath;
use crate::jobs::{KINDS, PodSetSource};

/// The kinds whose pod sets need not be declared, besides the Ray kinds.
const KNOWN: [&str; 6] = ["Job", "JobSet", "PyTorchJob", "Pod", "Deployment", "StatefulSet"];
const KEPT_OF_POD: [&str; 14] = [
    "/metadata/labels",
    "/metadata/annotations",
    "/spec/restartPolicy",
    "/spec/nodeSelector",
    "/spec/nodeName",
    "/spec/securityContext",
    "/spec/affinity",
    "/spec/schedulerName",
    "/spec/tolerations",
    "/spec/priorityClassName",
    "/spec/overhead",
    "/spec/resources",
    "/spec/resourceClaims",
    "/spec/topologySpreadConstraints",
];
const KEPT_OF_CONTAINER: [&str; 11] = [
    "/name",
    "/image",
    "/command",
    "/args",
    "/resources/requests",
    "/resources/limits",
    "/restartPolicy",
    "/terminationMessagePath",
    "/terminationMessagePolicy",
    "/imagePullPolicy",
    "/securityContext",
];

pub fn pod_set_sources(component: &Value) -> Vec<PodSetSource> {
    let object = component.at("/template");
    let declared = |pod_set: &Value| {
        let path = pod_set.text("/path")?.strip_prefix("template")?.replace(['.', '['], "/").replace(']', "");
        Some(PodSetSource::at(object, "", path, pod_set.count("/replicas").unwrap_or(1)))
    };
    let sources = match component.items("/podSets") {
        [] => inferred(object),
        pod_sets => pod_sets.iter().filter_map(declared).collect(),
    };
    let cut_down = |source: PodSetSource| {
        Some(PodSetSource { template: outline(object.pointer(&source.path)?), annotated: None, ..source })
    };
    sources.into_iter().filter_map(cut_down).collect()
}

/// AppWrapper counts a Ray group by its `replicas` alone.
pub fn validate(component: &Value) -> Result<(), String> {
    let clusters = ["/template/spec", "/template/spec/rayClusterSpec"].map(|path| component.at(path));
    let is_larger = |group: &&Value| {
        group.count("/numOfHosts") > Some(1)
            || group.count("/minReplicas") > group.count("/replicas").or(Some(1))
    };
    match clusters.iter().flat_map(|cluster| cluster.items("/workerGroupSpecs")).find(is_larger) {
        Some(group) => Err(format!(
            "the worker group {} would run more pods than its replicas, because of numOfHosts or minReplicas",
            group.at("/groupName")
        )),
        None => Ok(()),
    }
}

fn inferred(object: &Value) -> Vec<PodSetSource> {
    let [version, name] = ["/apiVersion", "/kind"].map(|path| object.text(path).unwrap_or_default());
    let kind = KINDS.iter().find(|kind| kind.resource().is_named_by(version, name));
    let cluster = match (kind, name) {
        (Some(kind), _) if KNOWN.contains(&name) => {
            return kind
                .pod_set_sources(object, &Value::Null)
                .into_iter()
                .map(|source| PodSetSource { min_count: None, ..source })
                .collect();
        }
        (Some(_), "RayCluster") => "/spec",
        (Some(_), "RayJob") => "/spec/rayClusterSpec",
        _ => return Vec::new(),
    };
    // AppWrapper counts neither a group's hosts nor a job's submitter.
    let group = |(index, group): (usize, &Value)| {
        let path = format!("{cluster}/workerGroupSpecs/{index}/template");
        PodSetSource::at(object, "", path, group.count("/replicas").unwrap_or(1))
    };
    let head = PodSetSource::at(object, "", format!("{cluster}/headGroupSpec/template"), 1);
    [head]
        .into_iter()
        .chain(object.at(cluster).items("/workerGroupSpecs").iter().enumerate().map(group))
        .collect()
}

fn outline(template: &Value) -> Value {
    let mut outline = overlaid(json!({"spec": {"restartPolicy": "Always"}}), template, &KEPT_OF_POD);
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in template.items(list) {
            let defaults = json!({
                "terminationMessagePath": "/dev/termination-log",
                "terminationMessagePolicy": "File",
                "imagePullPolicy": pull_policy(container.text("/image").unwrap_or_default()),
            });
            outline.push(list, overlaid(defaults, container, &KEPT_OF_CONTAINER));
        }
    }
    outline
}

fn overlaid(mut base: Value, source: &Value, paths: &[&str]) -> Value {
    for (path, given) in paths.iter().filter_map(|path| Some((path, source.pointer(path)?))) {
        base.put(path, given.clone());
    }
    base
}

/// Kubernetes' default, which goes by the image's tag.
fn pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() && !name.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}
