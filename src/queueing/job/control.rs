//! Starting and stopping a job.

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{PodSetAssignment, Request, ResourceFlavor, Workload, keys, names};
use crate::jobs::{Injection, Job};
use crate::store::Scene;

/// Fails if the job cannot take what admission adds.
pub fn start(scene: Scene, job: &Job, json: &Value, workload: &Workload) -> Result<Request, String> {
    let assignments =
        workload.status.admission.as_ref().map_or(&[][..], |admission| &admission.pod_set_assignments);
    let mut started = json.clone();
    for (slot, pod_set) in job.kind.slots(json).into_iter().zip(&workload.spec.pod_sets) {
        let assignment = assignments.iter().find(|assignment| assignment.name == pod_set.name);
        let assignment =
            assignment.ok_or_else(|| format!("pod set {} was assigned no quota", pod_set.name))?;
        let mut template = json.at(&slot.template).clone();
        for injection in injections(scene, workload, assignment)? {
            injection.apply(&mut template).map_err(|why| format!("in pod set {}: {why}", pod_set.name))?;
        }
        started.put(&slot.template, template);
        if let (Some(_), Some(count)) = (pod_set.min_count, assignment.count) {
            started.put(&slot.size, count);
        }
    }
    started.put(job.kind.suspend_path(), false);
    let queue = workload.status.cluster_queue().unwrap_or_default();
    Ok(job.edit(json, &started).noting([job.note("Started", format!("Admitted by clusterQueue {queue}"))]))
}

/// The next of the writes that stop a job. The annotation carries a stop across a restart.
pub fn stop(job: &Job, json: &Value, workload: Option<&Workload>, why: &str) -> Option<Request> {
    let mut stopped = json.clone();
    if !job.is_suspended {
        stopped.put(job.kind.suspend_path(), true);
        stopped.put(&annotation_path(keys::STOPPING), "true");
        return Some(job.edit(json, &stopped).noting([job.note("Stopped", why)]));
    }
    if !job.is_stopping() || (job.progress.has_active_pods && workload.is_some()) {
        return None;
    }
    if let Some(status) = job.kind.unlock_templates(json) {
        return Some(Request::patch_status(job.resource(), &job.metadata, status));
    }
    if let Some(workload) = workload {
        job.restore(&mut stopped, workload);
    }
    stopped.put(&annotation_path(keys::STOPPING), Value::Null);
    Some(job.edit(json, &stopped))
}

/// What the assigned flavors add to a pod set.
pub fn flavor_injections(scene: Scene, assignment: &PodSetAssignment) -> Result<Vec<Injection>, String> {
    let injection = |name: &String| {
        let flavor = scene
            .store
            .named::<ResourceFlavor>(name)
            .ok_or_else(|| format!("ResourceFlavor {name} does not exist"))?;
        let (node_selector, tolerations) = (flavor.spec.node_labels.clone(), flavor.spec.tolerations.clone());
        Ok(Injection { node_selector, tolerations, ..Injection::default() })
    };
    assignment.flavors.values().map(injection).collect()
}

fn injections(
    scene: Scene,
    workload: &Workload,
    assignment: &PodSetAssignment,
) -> Result<Vec<Injection>, String> {
    let mut all = flavor_injections(scene, assignment)?;
    let updates = workload.status.admission_checks.iter().flat_map(|check| &check.pod_set_updates);
    all.extend(updates.filter(|update| update.name == assignment.name).cloned().map(|update| Injection {
        labels: update.labels,
        annotations: update.annotations,
        node_selector: update.node_selector,
        tolerations: update.tolerations,
    }));
    let names_queues = scene.config.gates.assign_queue_labels_for_pods;
    let labels = [
        (keys::POD_SET, Some(assignment.name.as_str())),
        (
            keys::POD_LOCAL_QUEUE,
            workload.spec.queue_name.as_deref().filter(|name| names_queues && names::is_label_value(name)),
        ),
        (
            keys::POD_CLUSTER_QUEUE,
            workload.status.cluster_queue().filter(|name| names_queues && names::is_dns_label(name)),
        ),
        (keys::POD_ON_WORKER, workload.metadata.label(keys::ORIGIN).map(|_| "true")),
    ];
    all.push(Injection {
        labels: labels
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())))
            .collect(),
        annotations: [(keys::POD_WORKLOAD.to_owned(), workload.metadata.name.clone())].into(),
        ..Injection::default()
    });
    Ok(all)
}
