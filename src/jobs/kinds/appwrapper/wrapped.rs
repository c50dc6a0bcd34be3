//! The pods of one component of an AppWrapper, cut down to what Kueue compares and what is charged.

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, child, items_mut};
use crate::jobs::{JobKind, KINDS, PodSetSource};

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
        let noted = |name: &str| {
            pod_set.text(&child("/annotations", &format!("workload.codeflare.dev.appwrapper/tas-{name}")))
        };
        let groups = noted("sub-group-count").and_then(|count| count.parse().ok());
        Some(PodSetSource {
            index_label: noted("pod-index-label").map(str::to_owned),
            sub_groups: noted("sub-group-index-label").map(str::to_owned).zip(groups),
            ..PodSetSource::at(object, "", pointer(pod_set)?, pod_set.count("/replicas").unwrap_or(1))
        })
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

/// Raises the declared `replicas` to what the wrapped object runs. Where AppWrapper counts for itself, it
/// would refuse any other number.
pub fn correct_replicas(component: &mut Value) {
    let object = component.at("/template");
    let running = if inferred(object).is_empty() { running(object) } else { Vec::new() };
    for pod_set in items_mut(component, "/podSets") {
        let (path, declared) = (pointer(pod_set), pod_set.count("/replicas").unwrap_or(1));
        if let Some(source) = running.iter().find(|it| Some(&it.path) == path.as_ref() && it.count > declared)
        {
            pod_set.put("/replicas", source.count);
        }
    }
}

/// A Deployment's default rollout starts with a pod beyond its replicas, which would never be let in.
pub fn default_rollout(component: &mut Value) {
    let (object, surge) = (component.at("/template"), "/template/spec/strategy/rollingUpdate/maxSurge");
    let is_rolling = kind_of(object).is_some_and(|kind| kind.resource().kind == "Deployment")
        && object.at("/spec/strategy/type") != "Recreate";
    if is_rolling && object.at("/spec/strategy/rollingUpdate").is_null() {
        component.put(surge, 0);
    }
}

/// Refuses an object that would run pods which its component is not charged for.
pub fn validate(component: &Value) -> Result<(), String> {
    let (object, charged) = (component.at("/template"), pod_set_sources(component));
    if let Some(kind) =
        kind_of(object).filter(|kind| kind.runtime(object).is_some() || kind.makes("AppWrapper"))
    {
        return Err(format!(
            "the pods of a wrapped {} cannot be counted; queue it by itself",
            kind.resource().kind
        ));
    }
    for source in running(object) {
        let count = charged.iter().find(|it| it.path == source.path).map_or(0, |it| it.count);
        if count < source.count {
            let remedy = match object.text("/kind") {
                Some("RayJob" | "RayCluster") => {
                    "do without numOfHosts, such a minReplicas or K8sJobMode's submitter"
                }
                _ => "declare them in podSets",
            };
            return Err(format!(
                "template{} would run {} pods, and the AppWrapper counts {count}; {remedy}, or queue the object by itself",
                source.path.replace('/', "."),
                source.count
            ));
        }
    }
    Ok(())
}

/// The JSON pointer, within the wrapped object, that an entry of `podSets` names.
fn pointer(pod_set: &Value) -> Option<String> {
    Some(pod_set.text("/path")?.strip_prefix("template")?.replace(['.', '['], "/").replace(']', ""))
}

fn kind_of(object: &Value) -> Option<&'static dyn JobKind> {
    let [version, name] = ["/apiVersion", "/kind"].map(|path| object.text(path).unwrap_or_default());
    KINDS.iter().copied().find(|kind| kind.resource().is_named_by(version, name))
}

/// All the pods of an object whose kind mkhub knows.
fn running(object: &Value) -> Vec<PodSetSource> {
    let Some(kind) = kind_of(object).filter(|kind| !kind.makes("AppWrapper")) else { return Vec::new() };
    let groups =
        kind.as_set().map_or(1, |set| i32::try_from(set.groups(object, 0).len()).unwrap_or(i32::MAX));
    let sources = kind.pod_set_sources(kind.spelled_out(object).as_ref().unwrap_or(object), &Value::Null);
    sources.into_iter().map(|it| PodSetSource { count: it.count.saturating_mul(groups), ..it }).collect()
}

fn inferred(object: &Value) -> Vec<PodSetSource> {
    let (kind, name) = (kind_of(object), object.text("/kind").unwrap_or_default());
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

#[cfg(test)]
mod tests {
    use super::*;

    fn component(api_version: &str, kind: &str, spec: Value, pod_sets: Value) -> Value {
        json!({"podSets": pod_sets, "template": {"apiVersion": api_version, "kind": kind, "spec": spec}})
    }

    #[test]
    fn what_would_run_uncounted_is_refused() {
        let cluster = |hosts| json!({"headGroupSpec": {"template": {}}, "workerGroupSpecs": [{"numOfHosts": hosts, "template": {}}]});
        let ray_job = |mode| json!({"submissionMode": mode, "rayClusterSpec": cluster(1)});
        let training = json!({"tfReplicaSpecs": {"Worker": {"replicas": 2, "template": {}}}});
        let declared = json!([{"path": "template.spec.tfReplicaSpecs.Worker.template", "replicas": 2}]);
        for (api_version, kind, spec, pod_sets, refusal) in [
            ("ray.io/v1", "RayCluster", cluster(1), Value::Null, None),
            (
                "ray.io/v1",
                "RayCluster",
                cluster(2),
                Value::Null,
                Some("would run 2 pods, and the AppWrapper counts 1"),
            ),
            ("ray.io/v1", "RayJob", ray_job("HTTPMode"), Value::Null, None),
            ("ray.io/v1", "RayJob", ray_job("K8sJobMode"), Value::Null, Some("spec.submitterPodTemplate")),
            ("kubeflow.org/v1", "TFJob", training.clone(), declared, None),
            ("kubeflow.org/v1", "TFJob", training, Value::Null, Some("spec.tfReplicaSpecs.Worker.template")),
            (
                "trainer.kubeflow.org/v1alpha1",
                "TrainJob",
                json!({"runtimeRef": {"name": "a"}}),
                Value::Null,
                Some("TrainJob"),
            ),
            ("v1", "Service", json!({}), Value::Null, None),
        ] {
            match (validate(&component(api_version, kind, spec, pod_sets)), refusal) {
                (Err(why), Some(words)) => assert!(why.contains(words), "{why}"),
                (verdict, refusal) => assert_eq!((verdict, refusal), (Ok(()), None), "{kind}"),
            }
        }
    }

    #[test]
    fn only_a_deployment_that_says_nothing_of_its_rollout_loses_its_surge() {
        let own = json!({"rollingUpdate": {"maxUnavailable": 0}});
        let (recreate, without) = (json!({"type": "Recreate"}), json!({"rollingUpdate": {"maxSurge": 0}}));
        for (given, expected) in [(json!({}), &without), (own.clone(), &own), (recreate.clone(), &recreate)] {
            let mut wrapped = component("apps/v1", "Deployment", json!({"strategy": given}), Value::Null);
            default_rollout(&mut wrapped);
            assert_eq!(wrapped.at("/template/spec/strategy"), expected);
        }
    }

    #[test]
    fn too_few_declared_replicas_are_corrected() {
        let spec = json!({"replicas": 2, "leaderWorkerTemplate": {"size": 3, "leaderTemplate": {}, "workerTemplate": {}}});
        let pod_sets = [("leader", 5), ("worker", 3)].map(|(role, replicas)| {
            json!({"path": format!("template.spec.leaderWorkerTemplate.{role}Template"), "replicas": replicas})
        });
        let mut set = component("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec, json!(pod_sets));
        correct_replicas(&mut set);
        assert_eq!(Vec::from_iter(pod_set_sources(&set).iter().map(|it| it.count)), [5, 4]);
    }
}
