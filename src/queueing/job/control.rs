//! Starting and stopping a job.

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{PodSet, PodSetAssignment, Request, ResourceFlavor, Time, Workload, keys, names};
use crate::jobs::{self, Injection, Job, PodSetSource, template};
use crate::queueing::eligibility::charged_requests;
use crate::queueing::places::topology_flavor;
use crate::store::Context;

const TERMINATION_TARGET: &str = "TerminationTarget";

/// Fails if the job cannot take what admission adds.
pub fn start<'a>(
    context: Context,
    job: &Job,
    json: &Value,
    workload: &Workload,
    sources: impl Iterator<Item = (&'a PodSetSource, &'a PodSet)>,
) -> Result<Request, String> {
    let (mut started, mut is_placed) = (json.clone(), false);
    for (source, pod_set) in sources {
        let assignment = workload.assignment(&pod_set.name);
        let assignment =
            assignment.ok_or_else(|| format!("pod set {} was assigned no quota", pod_set.name))?;
        // No pod runs on a manager, and whoever exported the job would take its node selector along.
        let injections = match job.is_federated && !job.shape().is_gated() {
            true if job.kind.may_ignore_managed_by() => {
                vec![Injection { gate: Some(keys::FEDERATED_GATE), ..Injection::default() }]
            }
            true => Vec::new(),
            false => {
                let mut all = injections(context, workload, assignment)?;
                // A pod behind a gate is checked before that comes off.
                let has_gate = job.shape().is_gated() || job.is_elastic();
                all.extend((!has_gate).then(|| charge_mark(context, workload, pod_set)));
                // A pod set that an elastic job starts empty is placed when it grows.
                let may_grow = job.is_elastic() && topology_flavor(context, assignment).is_some();
                if assignment.topology_assignment.is_some() || may_grow {
                    is_placed = true;
                    all.push(topology_marks(pod_set));
                }
                all
            }
        };
        if !injections.is_empty() {
            let injected = job.kind.inject(&mut started, source, &injections);
            injected.map_err(|why| format!("in pod set {}: {why}", pod_set.name))?;
        }
        if let Some(count) = pod_set.min_count.and(assignment.count) {
            job.kind.set_size(&mut started, count);
        }
    }
    // The new pods of an elastic job wait behind its gate instead.
    if !job.is_federated && !job.is_elastic() {
        job.kind.delay_replacement(&mut started, Some(true));
    }
    job.kind.set_suspended(&mut started, false);
    if job.pod.is_some() && is_placed {
        // A Pod cannot be given a gate, so one that lacks the topology's keeps the other until it is pinned.
        let has_own = template::has_gate(json, keys::TOPOLOGY_GATE);
        template::set_gate(
            &mut started,
            if has_own { keys::TOPOLOGY_GATE } else { keys::ADMISSION_GATE },
            true,
        );
    }
    let queue = workload.status.cluster_queue().unwrap_or_default();
    Ok(job
        .edit(json, &started)
        .with_events([job.event("Started", format!("Admitted by clusterQueue {queue}"))]))
}

/// The next of the writes that stop a Pod, which is told why and then deleted.
pub fn stop_pod(pod: &Job, why: &str, now: Time) -> Option<Request> {
    if pod.is_suspended {
        return None;
    }
    let told = pod.edit_status(|json| {
        let mut status = json.at("/status").clone();
        if !status.items("/conditions").iter().any(|condition| condition.at("/type") == TERMINATION_TARGET) {
            let condition = json!({"type": TERMINATION_TARGET, "status": "True", "reason": "StoppedByKueue",
                "message": why, "lastTransitionTime": now});
            status.push("/conditions", condition);
        }
        status
    });
    told.or_else(|| {
        Some(Request::delete(pod.resource(), &pod.metadata).with_events([pod.event("Stopped", why)]))
    })
}

/// The next of the writes that stop a job. The `STOPPING` annotation lets a restarted mkhub finish them.
pub fn stop(job: &Job, json: &Value, workload: Option<&Workload>, why: &str, now: Time) -> Option<Request> {
    if job.pod.is_some() {
        return stop_pod(job, why, now);
    }
    let mut stopped = json.clone();
    if !job.is_suspended {
        if let Some(workload) = workload.filter(|_| job.kind.is_restored_on_suspending()) {
            job.kind.restore(&mut stopped, &workload.spec.pod_sets);
        }
        job.kind.set_suspended(&mut stopped, true);
        stopped.put(&annotation_path(keys::STOPPING), "true");
        return Some(job.edit(json, &stopped).with_events([job.event("Stopped", why)]));
    }
    if !job.is_stopping() || (job.progress.has_active_pods && workload.is_some()) {
        return None;
    }
    if let Some(status) = job.kind.unlock_templates(json) {
        return Some(Request::patch_status(job.resource(), &job.metadata, status));
    }
    if let Some(workload) = workload.filter(|_| !job.kind.is_restored_on_suspending()) {
        job.kind.restore(&mut stopped, &workload.spec.pod_sets);
    }
    stopped.put(&annotation_path(keys::STOPPING), Value::Null);
    Some(job.edit(json, &stopped))
}

/// Lets the operator of a stopped job give this part of it what the next admission adds.
pub fn unlock_part(context: Context, part: &Job) -> Option<Request> {
    let owner = jobs::kind_of(context.kinds, part.metadata.controller()?)?;
    let json =
        (owner.needs_parts_unlocked() && part.is_suspended && !part.is_over()).then(|| part.to_value())?;
    jobs::workload_of_pods(&part.kind.pod_set_sources(&json, &Value::Null))?;
    Some(Request::patch_status(part.resource(), &part.metadata, part.kind.unlock_templates(&json)?))
}

/// What the assigned flavors add to a pod set.
pub fn flavor_injections(context: Context, assignment: &PodSetAssignment) -> Result<Vec<Injection>, String> {
    let injection = |name: &String| {
        let flavor = context
            .store
            .named::<ResourceFlavor>(name)
            .ok_or_else(|| format!("ResourceFlavor {name} does not exist"))?;
        let (node_selector, tolerations) = (flavor.spec.node_labels.clone(), flavor.spec.tolerations.clone());
        Ok(Injection { node_selector, tolerations, ..Injection::default() })
    };
    assignment.flavors.values().map(injection).collect()
}

/// The gate holds each pod until it is pinned to its leaf. By the annotation, stock Kueue knows it as placed.
fn topology_marks(pod_set: &PodSet) -> Injection {
    let has_mode = pod_set.topology_request.as_ref().is_some_and(|request| request.has_mode());
    let implied = (!has_mode).then(|| (keys::UNCONSTRAINED_TOPOLOGY.to_owned(), "true".to_owned()));
    Injection {
        annotations: implied.into_iter().collect(),
        gate: Some(keys::TOPOLOGY_GATE),
        ..Injection::default()
    }
}

/// By this the API server tells which pods the webhook need not see.
fn charge_mark(context: Context, workload: &Workload, pod_set: &PodSet) -> Injection {
    let requests = charged_requests(context, workload, pod_set);
    let text = Vec::from_iter(requests.iter().map(|(name, quantity)| format!("{name}={quantity}"))).join(",");
    Injection { annotations: [(keys::CHARGED_REQUESTS.to_owned(), text)].into(), ..Injection::default() }
}

fn injections(
    context: Context,
    workload: &Workload,
    assignment: &PodSetAssignment,
) -> Result<Vec<Injection>, String> {
    let mut all = flavor_injections(context, assignment)?;
    let updates = workload.status.admission_checks.iter().flat_map(|check| &check.pod_set_updates);
    all.extend(updates.filter(|update| update.name == assignment.name).cloned().map(|update| Injection {
        labels: update.labels,
        annotations: update.annotations,
        node_selector: update.node_selector,
        tolerations: update.tolerations,
        gate: None,
    }));
    let names_queues = context.config.gates.assign_queue_labels_for_pods;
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
    let meta = &workload.metadata;
    let annotations = [
        (keys::POD_WORKLOAD, Some(meta.name.as_str())),
        (keys::SLICE_NAME, meta.annotation(keys::SLICE_NAME)),
    ];
    let given = |(key, value): (&str, Option<&str>)| Some((key.to_owned(), value?.to_owned()));
    all.push(Injection {
        labels: labels.into_iter().filter_map(given).collect(),
        annotations: annotations.into_iter().filter_map(given).collect(),
        ..Injection::default()
    });
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Operation;
    use crate::jobs::KINDS;

    #[test]
    fn the_templates_of_a_ray_service_change_only_together_with_suspend() {
        let kind = *KINDS.iter().find(|it| it.resource().kind == "RayService").unwrap();
        let pod_sets = json!([{"name": "head", "count": 1, "template": {"spec": {}}}]);
        let workload =
            serde_json::from_value(json!({"metadata": {}, "spec": {"podSets": pod_sets}})).unwrap();
        for is_suspended in [false, true] {
            let head = json!({"template": {"spec": {"nodeSelector": {"flavor": "spot"}}}});
            let json = json!({"metadata": {"annotations": {keys::STOPPING: "true"}},
                "spec": {"rayClusterConfig": {"suspend": is_suspended, "headGroupSpec": head}}});
            let job = Job::decode(kind, &json).unwrap();
            let write = stop(&job, &json, Some(&workload), "", "2026-01-01T00:00:00Z".parse().unwrap());
            let Operation::Patch(patch) = write.unwrap().operation else { panic!("not a patch") };
            let changes = |field| patch.at("/spec/rayClusterConfig").get(field).is_some();
            assert_eq!([changes("suspend"), changes("headGroupSpec")], [!is_suspended; 2]);
        }
    }
}
