//! The Workload that stands for a job.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::priority::{Priority, priority};
use crate::api::patch::{JsonPath, merge_diff};
use crate::api::{
    Event, FinishReason, Key, Meta, OwnerReference, Plan, PodSet, PriorityClassKind, Request, Resource,
    Workload, WorkloadSpec, keys, names,
};
use crate::config::Config;
use crate::jobs::{Job, PodSetSource};
use crate::store::Context;

/// etcd's default limit of 1.5 MiB, less room for the status. A Workload that outgrew it with quota
/// reserved could never be written again, not even to give that back.
const LARGEST_WORKLOAD: usize = (1536 - 128) << 10;

/// The metadata of the Workload that a job controls.
pub fn identity(config: &Config, job: &Job) -> Meta {
    let (meta, slice) = (&job.metadata, job.is_elastic().then_some(job.metadata.generation));
    let name =
        names::of_workload(job.resource(), &meta.name, &meta.uid, slice, config.gates.short_workload_names);
    let elastic =
        [(keys::ELASTIC_JOB, "true"), (keys::SLICE_NAME, &name)].into_iter().filter(|_| slice.is_some());
    Meta {
        labels: [(keys::JOB_UID.to_owned(), meta.uid.clone())].into_iter().collect(),
        annotations: elastic.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
        owner_references: vec![job.reference(true)],
        name,
        ..Meta::default()
    }
}

/// `metadata` has the Workload's name and owners, and the labels and annotations particular to the kind.
pub fn create(
    context: Context,
    job: &Job,
    json: &Value,
    mut metadata: Meta,
    pod_sets: Vec<PodSet>,
    plan: &mut Plan,
) {
    let meta = &job.metadata;
    let copied = context.config.label_keys_to_copy.iter();
    metadata.labels.extend(copied.filter_map(|key| Some((key.clone(), meta.label(key)?.to_owned()))));
    metadata.annotations.extend(meta.annotations.clone().into_iter().filter(|(key, _)| is_forwarded(key)));
    metadata.finalizers.push(keys::IN_USE.to_owned());
    metadata.annotations.extend(job.is_paused().then(|| (keys::PAUSED.to_owned(), "true".to_owned())));
    let mut spec = WorkloadSpec {
        active: !job.is_paused(),
        pod_sets,
        queue_name: job.queue_name().map(str::to_owned),
        maximum_execution_time_seconds: job.max_execution_seconds(),
        ..WorkloadSpec::default()
    };
    match priority(context.store, job, json, &spec.pod_sets) {
        Ok(priority) => set_priority(&mut metadata, &mut spec, priority),
        Err(why) => return plan.events.push(cannot_compose(job, why)),
    }
    let key = Key::new(&meta.namespace, &metadata.name);
    let event = job.event("CreatedWorkload", format!("Created Workload: {key}"));
    let workload = json!({"metadata": metadata, "spec": spec});
    match stored_size(&workload) {
        ..=LARGEST_WORKLOAD => {
            plan.send(Request::create(Resource::WORKLOAD, key, workload).with_events([event]))
        }
        size => {
            let (size, limit) = (size.div_ceil(1024), LARGEST_WORKLOAD >> 10);
            let why =
                format!("The job is too large: its Workload would take {size} KiB, and may take {limit}");
            plan.events.push(cannot_compose(job, why));
        }
    }
}

/// The API server stores JSON in which each of `<`, `>` and `&` takes six bytes.
fn stored_size(object: &Value) -> usize {
    let text = serde_json::to_vec(object).unwrap_or_default();
    text.len() + 5 * text.iter().filter(|byte| matches!(byte, b'<' | b'>' | b'&')).count()
}

pub fn cannot_compose(job: &Job, why: impl Into<String>) -> Event {
    job.warning("ErrWorkloadCompose", why)
}

/// Carries over what has been edited on the job, as far as the Workload's state allows.
pub fn update(
    context: Context,
    job: &Job,
    json: &Value,
    workload: &Workload,
    new_pods: Option<Vec<PodSet>>,
) -> Option<Request> {
    let (mut metadata, mut spec) = (workload.metadata.clone(), workload.spec.clone());
    let has_quota = workload.status.has_quota();
    if let Some(pod_sets) = new_pods {
        // An edit may spell out what used to be added.
        if !workload.has_templates_of(&pod_sets) {
            metadata.annotations.remove(keys::ADDED_REQUESTS);
        }
        spec.pod_sets = pod_sets;
        spec.maximum_execution_time_seconds = job.max_execution_seconds();
    }
    if !has_quota {
        spec.queue_name = job.queue_name().map(str::to_owned);
        match job.metadata.annotation(keys::GATED_BY) {
            Some(gates) => metadata.annotations.insert(keys::GATED_BY.into(), gates.into()),
            None => metadata.annotations.remove(keys::GATED_BY),
        };
    }
    let has_own_class = spec
        .priority_class_ref
        .as_ref()
        .is_some_and(|class| class.kind == PriorityClassKind::WorkloadPriorityClass);
    if job.metadata.label(keys::PRIORITY_CLASS).is_some()
        && (has_own_class || !has_quota)
        && let Ok(wanted) = priority(context.store, job, json, &[])
    {
        // Comparing with the class's earlier value leaves a priority edited on the Workload alone.
        let applied =
            metadata.annotation(keys::CLASS_VALUE).and_then(|text| text.parse().ok()).or(spec.priority);
        if wanted.class != spec.priority_class_ref || applied != Some(wanted.value) {
            set_priority(&mut metadata, &mut spec, wanted);
        }
    }
    (metadata != workload.metadata || spec != workload.spec).then(|| {
        let old = json!({"metadata": workload.metadata, "spec": workload.spec});
        let patch = merge_diff(&old, &json!({"metadata": metadata, "spec": spec}));
        let (key, gates) = (metadata.key(), metadata.annotation(keys::GATED_BY));
        let changes = [
            (spec.pod_sets != workload.spec.pod_sets && job.is_suspended)
                .then(|| format!("Updated not matching Workload for suspended job: {key}")),
            (spec.priority_class_ref != workload.spec.priority_class_ref)
                .then(|| format!("Updated workload priority class: {key}")),
            (gates != workload.metadata.annotation(keys::GATED_BY))
                .then(|| format!("Updated workload AdmissionGatedBy to {:?}", gates.unwrap_or_default())),
        ];
        let events = changes.into_iter().flatten().map(|message| job.event("UpdatedWorkload", message));
        Request::patch(Resource::WORKLOAD, &workload.metadata, patch).with_events(events)
    })
}

/// Whether a job that is not running names another queue than the one where it holds quota.
pub fn has_left_its_queue(job: &Job, workload: &Workload) -> bool {
    let is_moved = job.queue_name().is_some_and(|name| workload.spec.queue_name.as_deref() != Some(name));
    is_moved
        && !job.is_running()
        && !job.is_stopping()
        && workload.status.has_quota()
        && !workload.status.is_evicted()
}

pub fn discard(job: &Job, workload: &Workload) -> Option<Request> {
    let meta = &workload.metadata;
    let event = job.event("DeletedWorkload", format!("Deleted not matching Workload: {}", meta.key()));
    (!meta.is_deleting()).then(|| Request::delete_unchanged(Resource::WORKLOAD, meta).with_events([event]))
}

pub fn finish(context: Context, workload: &Workload, reason: FinishReason, message: &str) -> Option<Request> {
    let mut status = workload.status.clone();
    status.conditions.set(
        keys::FINISHED,
        true,
        reason.as_str(),
        message,
        workload.metadata.generation,
        context.now,
    );
    // The job has yet to be stopped, and its pods to be looked for.
    if status.is_admitted() && !context.is_dispatched(workload) {
        let (message, generation) =
            ("Its quota is held until its job has stopped", workload.metadata.generation);
        status.conditions.set(keys::PODS_LEFT, true, keys::TERMINATING, message, generation, context.now);
    }
    let event = Event::warning(Resource::WORKLOAD, &workload.metadata, reason.as_str(), message);
    Request::set_workload_status(workload, &status).map(|request| request.with_events([event]))
}

/// Adds those of `owners` that the Workload lacks.
pub fn share<'a>(workload: &Workload, owners: impl Iterator<Item = &'a Job>) -> Option<Request> {
    let held = &workload.metadata.owner_references;
    let known: BTreeSet<_> = held.iter().map(|owner| &owner.uid).collect();
    let added: Vec<_> =
        owners.filter(|job| !known.contains(&job.metadata.uid)).map(|job| job.reference(false)).collect();
    (!added.is_empty())
        .then(|| Request::patch(Resource::WORKLOAD, &workload.metadata, adoption(workload, added)))
}

/// The patch that gives a Workload more owners. The finalizer keeps it charged for their pods.
pub fn adoption(workload: &Workload, owners: Vec<OwnerReference>) -> Value {
    let meta = &workload.metadata;
    let mut patch =
        json!({"metadata": {"ownerReferences": ([meta.owner_references.clone(), owners].concat())}});
    if !meta.has_finalizer(keys::IN_USE) && !meta.is_deleting() && !workload.status.is_finished() {
        patch.put("/metadata/finalizers", [&meta.finalizers[..], &[keys::IN_USE.into()]].concat());
    }
    patch
}

fn set_priority(metadata: &mut Meta, spec: &mut WorkloadSpec, priority: Priority) {
    if priority.class.as_ref().is_some_and(|class| class.kind == PriorityClassKind::WorkloadPriorityClass) {
        metadata.annotations.insert(keys::CLASS_VALUE.into(), priority.value.to_string());
    }
    (spec.priority, spec.priority_class_ref) = (Some(priority.value), priority.class);
}

fn is_forwarded(annotation: &str) -> bool {
    annotation.starts_with(keys::PROVISIONING_PREFIX) || annotation == keys::GATED_BY
}

pub fn pod_sets(config: &Config, sources: &[PodSetSource]) -> Vec<PodSet> {
    let gated = |source: &PodSetSource| PodSet {
        min_count: source.min_count.filter(|_| config.gates.partial_admission),
        ..source.into()
    };
    sources.iter().map(gated).collect()
}
