//! KubeRay's kinds, each of which holds the spec of a Ray cluster.

mod cluster;
mod job;
mod service;

use serde::Deserialize;
use serde_json::{Value, json};

pub use self::cluster::RayCluster;
pub use self::job::RayJob;
pub use self::service::RayService;
use crate::api::patch::{JsonPath, annotation_path, child, items_mut};
use crate::api::{Quantity, keys};
use crate::jobs::PodSetSource;

const OPERATOR: &str = "ray.io/kuberay-operator";
const HEAD: &str = "head";
const CONTAINERS: &str = "/spec/containers";

/// The head and the worker groups of the cluster whose spec is at `path`.
fn cluster_pod_sets(job: &Value, path: &str) -> Vec<PodSetSource> {
    let spec = job.at(path);
    let mut head = PodSetSource::at(job, HEAD, format!("{path}/headGroupSpec/template"), 1);
    let is_marked =
        job.text(&annotation_path("ray.io/ft-enabled")).is_some_and(|text| text.eq_ignore_ascii_case("true"));
    if is_marked || spec.at("/gcsFaultToleranceOptions").is_object() {
        allow_for_redis_cleanup(&mut head.template);
    }
    if spec.at("/enableInTreeAutoscaling") == true {
        let usual = json!({"cpu": "500m", "memory": "512Mi"});
        let resources = spec.pointer("/autoscalerOptions/resources").cloned();
        let resources = resources.unwrap_or_else(|| json!({"requests": usual, "limits": usual}));
        head.template.push(CONTAINERS, json!({"name": "autoscaler", "resources": resources}));
    }
    let group = |(index, group): (usize, &Value)| {
        let hosts = group.count("/numOfHosts").unwrap_or(1).max(1);
        let count = group.count("/replicas").unwrap_or(1).saturating_mul(hosts);
        let name = group.text("/groupName").unwrap_or_default();
        PodSetSource::at(job, name, format!("{path}/workerGroupSpecs/{index}/template"), count)
    };
    [head].into_iter().chain(spec.items("/workerGroupSpecs").iter().enumerate().map(group)).collect()
}

/// KubeRay keeps a group within its bounds, whatever `replicas` says.
fn with_bounded_replicas(job: &Value, path: &str) -> Option<Value> {
    let mut new = None;
    for (index, group) in job.at(path).items("/workerGroupSpecs").iter().enumerate() {
        let written = group.count("/replicas").unwrap_or(1);
        let [least, most] = ["/minReplicas", "/maxReplicas"].map(|path| group.count(path));
        let bounded = written.min(most.unwrap_or(i32::MAX)).max(least.unwrap_or(0));
        if bounded != written {
            let replicas = format!("{path}/workerGroupSpecs/{index}/replicas");
            new.get_or_insert_with(|| job.clone()).put(&replicas, bounded);
        }
    }
    new
}

/// The Job that clears Redis runs in the head's place, so the head asks for at least as much.
fn allow_for_redis_cleanup(head: &mut Value) {
    let Some(container) = items_mut(head, CONTAINERS).first_mut() else { return };
    for (resource, least) in [("cpu", json!("200m")), ("memory", json!("256Mi"))] {
        let path = child("/resources/requests", resource);
        let amount = |value: &Value| Quantity::deserialize(value).ok();
        if amount(container.at(&path)) < amount(&least) {
            container.put(&path, least);
        }
    }
}

fn validate_cluster(job: &Value, path: &str) -> Result<(), String> {
    let (spec, field) = (job.at(path), path.trim_start_matches('/').replace('/', "."));
    if spec.items("/workerGroupSpecs").iter().any(|group| group.at("/groupName") == HEAD) {
        return Err(format!("{field}.workerGroupSpecs: the name {HEAD:?} is reserved for the head group"));
    }
    let why = if job.at(&annotation_path(keys::ELASTIC_JOB)) != "true" {
        "only an elastic RayCluster may grow while it is queued"
    } else if job.at("/spec/managedBy") == keys::MULTIKUEUE {
        "the autoscaler would resize the worker's copy, which must follow the manager"
    } else {
        return Ok(());
    };
    if spec.at("/enableInTreeAutoscaling") == true {
        Err(format!("{field}.enableInTreeAutoscaling: {why}"))
    } else {
        Ok(())
    }
}
