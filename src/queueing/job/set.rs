//! A StatefulSet or LeaderWorkerSet: a Workload for each of its groups, and the labels and annotations by
//! which its Pods join those groups.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Dependents;
use super::workload::{self, discard};
use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Key, Meta, Plan, Request, Workload, keys};
use crate::jobs::set::{self, SetKind};
use crate::jobs::{Job, PodSetSource, has_same_counts};
use crate::store::Context;

pub fn reconcile(context: Context, job: &Job, dependents: &Dependents, plan: &mut Plan) {
    let json = job.to_value();
    let Some(kind) = set::kind_of(job).filter(|_| set::is_marked(job.kind, &json)) else { return };
    let (sources, is_short) =
        (job.pod_set_sources(&json, &Value::Null), context.config.gates.short_workload_names);
    // A manager's own operator, if there is one, rolls out Pods that never run, and at a pace of its own.
    let surge = match dependents.workloads.iter().any(|owned| context.is_dispatched(owned)) {
        true => job.remote_surge(),
        false => job.progress.surge,
    };
    let groups: BTreeMap<_, _> = kind
        .groups(&json, surge)
        .into_iter()
        .map(|group| (set::workload_name(job, group, is_short), group))
        .collect();
    // On a worker, the Workloads of a copied job are made and removed by the manager.
    let is_copy = job.metadata.label(keys::ORIGIN).is_some();
    let surplus =
        dependents.workloads.iter().filter(|owned| !is_copy && !groups.contains_key(&owned.metadata.name));
    plan.requests.extend(surplus.filter_map(|owned| discard(job, owned)));
    for (name, group) in groups {
        match context.store.get::<Workload>(&Key::new(&job.metadata.namespace, &name)) {
            Some(workload) if workload.metadata.is_deleting() => {}
            Some(workload) => {
                let update =
                    || (!is_copy).then(|| sync_workload(context, job, &json, &sources, workload)).flatten();
                plan.requests.extend(workload::share(workload, [job].into_iter()).or_else(update));
            }
            None if is_copy => {}
            None => workload::create(
                context,
                job,
                &json,
                identity(job, name, group),
                workload::pod_sets(context.config, &sources),
                plan,
            ),
        }
    }
    let newcomers =
        dependents.pods.iter().filter(|pod| pod.group_key().is_none() && !pod.metadata.is_deleting());
    plan.requests.extend(newcomers.filter_map(|pod| enrol(kind, job, &sources, pod, is_short)));
}

fn identity(job: &Job, name: String, group: Option<i32>) -> Meta {
    let resource = job.resource();
    let annotations = [
        (keys::GROUP_WORKLOAD, Some("true".to_owned())),
        (keys::OWNER_KIND, Some(format!("{}, Kind={}", resource.api_version, resource.kind))),
        (keys::OWNER_NAME, Some(job.metadata.name.clone())),
        (keys::COMPONENT_INDEX, group.map(|index| index.to_string())),
    ];
    Meta {
        name,
        labels: [(keys::JOB_UID.to_owned(), job.metadata.uid.clone())].into_iter().collect(),
        annotations: annotations
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?)))
            .collect(),
        owner_references: vec![job.reference(false)],
        ..Meta::default()
    }
}

/// Only a set's size can change: through the scale subresource, or by scaling to zero and back.
fn sync_workload(
    context: Context,
    job: &Job,
    json: &Value,
    sources: &[PodSetSource],
    workload: &Workload,
) -> Option<Request> {
    let is_resized = !has_same_counts(sources, workload);
    if (is_resized && workload.status.has_quota()) || workload::has_left_its_queue(job, workload) {
        return discard(job, workload);
    }
    workload::update(
        context,
        job,
        json,
        workload,
        is_resized.then(|| workload::pod_sets(context.config, sources)),
    )
}

/// Marks a new Pod as stock Kueue would, so that either can carry on with it.
fn enrol(
    kind: &dyn SetKind,
    job: &Job,
    sources: &[PodSetSource],
    pod: &Job,
    is_short: bool,
) -> Option<Request> {
    let place = kind.place_of(&pod.metadata)?;
    let source = if place.is_leader { sources.first() } else { sources.last() }?;
    let (name, old) = (set::workload_name(job, place.group, is_short), pod.to_value());
    let size = sources.iter().map(|source| source.count).fold(0, i32::saturating_add).max(1).to_string();
    let mut new = old.clone();
    for (key, value) in [
        (keys::GROUP_NAME, name.as_str()),
        (keys::PREBUILT_WORKLOAD, &name),
        (keys::GROUP_SIZE, &size),
        (keys::GROUP_SERVING, "true"),
        (keys::ROLE, &source.name),
    ] {
        new.put(&annotation_path(key), value);
    }
    new.put(&annotation_path(keys::GROUP_FAST_ADMISSION), place.group.is_none().then_some("true"));
    new.put(&label_path(keys::QUEUE_NAME), job.queue_name());
    Some(pod.edit(&old, &new))
}
