//! Making the copies of a Workload and of its job, and keeping the Workload copy up to date.

use serde_json::{Value, json};

use super::view::WorkloadView;
use crate::api::patch::{JsonPath, annotation_path, label_path, to_json};
use crate::api::{
    CopyFlavors, Key, Meta, Operation, PodSet, PriorityClassKind, Request, Resource, Stamp, Workload,
    WorkloadSpec, keys, names,
};
use crate::config::{Config, Dispatcher};
use crate::jobs::Job;
use crate::store::{Context, Store};

fn copy_metadata(original: &Meta, stamp: Stamp, context: Context) -> Meta {
    let (mut labels, mut annotations) = (original.labels.clone(), original.annotations.clone());
    labels.insert(keys::ORIGIN.into(), context.config.multi_kueue.origin.clone());
    labels.remove(keys::JOB_UID);
    for name in [
        keys::STAMP_MANAGER,
        keys::STOPPING,
        keys::LOST_RUNS,
        keys::SURGE,
        keys::ADDED_REQUESTS,
        keys::FLAVORS,
        keys::PROBE,
        keys::PAUSED,
    ] {
        annotations.remove(name);
    }
    annotations.extend(context.store.identity().map(|uid| (keys::STAMP_MANAGER.into(), uid.into())));
    let mut copy = Meta { labels, annotations, ..Meta::default() };
    stamp.put_on(&mut copy);
    copy
}

/// Whether Workload copies get a closed preemption gate, so that one job preempts on one worker at a time.
pub fn gates_preemption(config: &Config) -> bool {
    config.multi_kueue.dispatcher == Dispatcher::BestFit || config.gates.orchestrated_preemption
}

/// `replaced` is the slice that an elastic job's copy runs under.
pub fn workload_copy(
    workload: &Workload,
    stamp: Stamp,
    replaced: Option<&str>,
    flavors: &CopyFlavors,
    context: Context,
) -> Request {
    let (meta, mut metadata) = (&workload.metadata, copy_metadata(&workload.metadata, stamp, context));
    metadata.finalizers.push(keys::KEEP_RESULT.into());
    metadata.annotations.insert(keys::STAMP_PRIORITY.into(), workload.priority().to_string());
    metadata.annotations.insert(keys::STAMP_GENERATION.into(), meta.generation.to_string());
    metadata.annotations.extend(flavors.to_annotation().map(|text| (keys::FLAVORS.into(), text)));
    if meta.is_marked(keys::ELASTIC_JOB) {
        // A first slice names itself. A stock worker finishes any other as `OutOfSync` when it sees
        // the job and the Workload between the two writes that scale them down.
        let replaced = Key::new(&meta.namespace, replaced.unwrap_or(&meta.name));
        metadata.annotations.insert(keys::REPLACEMENT_FOR.into(), replaced.to_string());
    }
    let spec = WorkloadSpec { pod_sets: granted_pod_sets(workload, context), ..workload.spec.clone() };
    let mut copy = json!({"metadata": metadata, "spec": spec});
    // Nobody would open the manager's own gates on a worker, and a job can grow on only one.
    let is_gated = gates_preemption(context.config) && replaced.is_none();
    copy.put("/spec/preemptionGates", is_gated.then(|| json!([{"name": keys::MULTIKUEUE}])));
    Request::create(Resource::WORKLOAD, meta.key(), copy)
}

/// Turns the creation of a Workload copy into that of a probe, which has the lowest priority so that it
/// outranks nothing on the worker.
pub fn as_probe(mut offer: Request) -> Request {
    if let Operation::Create(copy) = &mut offer.operation {
        copy.put(&annotation_path(keys::PROBE), "true");
        copy.put("/spec/priority", i32::MIN);
        copy.put("/spec/priorityClassRef", Value::Null);
    }
    offer
}

/// What the manager has left out must not run there: the rest of a partly admitted Job, and the members of a
/// group that have succeeded.
fn granted_pod_sets(workload: &Workload, context: Context) -> Vec<PodSet> {
    let key = context.job_key(&workload.metadata);
    let is_group = key.is_some_and(|(resource, _)| resource == Resource::GROUPED_PODS);
    let mut pod_sets = workload.spec.pod_sets.clone();
    for pod_set in pod_sets.iter_mut().filter(|pod_set| is_group || pod_set.min_count.is_some()) {
        let granted = workload.assignment(&pod_set.name).and_then(|given| given.count);
        if let Some(granted) = granted.filter(|granted| *granted < pod_set.count) {
            (pod_set.count, pod_set.min_count) = (granted, pod_set.min_count.filter(|min| *min < granted));
        }
    }
    pod_sets
}

/// Whether an offer no longer asks for what the manager would grant. It may be older than the reservation,
/// and a Workload without one can be edited.
pub fn is_outdated(workload: &Workload, copy: &Workload, context: Context) -> bool {
    // A worker may rewrite pod sets, so only their counts are compared until the Workload changes.
    let may_be_edited =
        copy.metadata.annotation(keys::STAMP_GENERATION) != Some(&workload.metadata.generation.to_string());
    let differs =
        |(ours, theirs): (&PodSet, &PodSet)| ours.count != theirs.count || (may_be_edited && ours != theirs);
    context.config.is_queueing
        && ((may_be_edited
            && (workload.spec.queue_name != copy.spec.queue_name
                || workload.spec.pod_sets.len() != copy.spec.pod_sets.len()))
            || granted_pod_sets(workload, context).iter().zip(&copy.spec.pod_sets).any(differs))
}

/// The copy of `job`, or of one Pod of a group, that runs under the Workload copy `admitted`.
pub fn job_copy(
    job: &Job,
    workload: &Workload,
    admitted: &Workload,
    stamp: Stamp,
    context: Context,
) -> Value {
    let (kind, mut original) = (job.kind, job.to_value());
    original.put("/metadata", to_json(&copy_metadata(&job.metadata, stamp, context)));
    kind.restore(&mut original, &workload.spec.pod_sets);
    let mut take = |part| (part, original.get_mut(part).map(Value::take).unwrap_or_default());
    let mut copy = Value::from_iter([take("metadata"), take("spec")]);
    kind.clean_copy(&mut copy);
    kind.fit_copy(&mut copy, &admitted.spec.pod_sets);
    kind.set_federated(&mut copy, false);
    kind.set_suspended(&mut copy, true);
    copy.put(&label_path(keys::QUEUE_NAME), workload.spec.queue_name.as_deref());
    copy.put(&annotation_path(keys::ORIGIN_UID), job.origin_uid());
    if workload.metadata.annotation(keys::COMPONENT_INDEX).is_none() {
        bind(&mut copy, admitted, context.config);
    }
    copy
}

/// Makes a job copy run under `admitted`, and under no later Workload of that name.
pub fn bind(copy: &mut Value, admitted: &Workload, config: &Config) {
    let name = admitted.metadata.name.as_str();
    let as_label = !config.gates.workload_identifier_annotations && names::is_label_value(name);
    copy.put(&label_path(keys::PREBUILT_WORKLOAD), as_label.then_some(name));
    copy.put(&annotation_path(keys::PREBUILT_WORKLOAD), (!as_label).then_some(name));
    copy.put(&annotation_path(keys::STAMP_WORKLOAD_COPY), admitted.metadata.uid.as_str());
}

/// The next write that brings a Workload copy up to date.
pub fn refresh(view: &WorkloadView, copy: &Workload) -> Option<Request> {
    let workload = view.workload;
    forward_priority(workload, copy)
        .or_else(|| forward_scale_down(workload, copy))
        .or_else(|| forward_requeue_count(workload, copy))
        .or_else(|| adopt(view.context.store, &copy.metadata))
}

/// Has a waiting slice's copy replace `current`, if the job has moved on to that since the copy was made.
pub fn redirect_slice(copy: &Workload, current: &Workload) -> Option<Request> {
    let replaced = current.metadata.key();
    (!copy.status.has_quota() && copy.replaces().as_ref() != Some(&replaced)).then(|| {
        let mut patch = json!({});
        patch.put(&annotation_path(keys::REPLACEMENT_FOR), replaced.to_string());
        Request::patch(Resource::WORKLOAD, &copy.metadata, patch)
    })
}

/// Marks a copy that stock Kueue, or a hub of format 1, has made.
fn adopt(manager: &Store, copy: &Meta) -> Option<Request> {
    let identity = manager.identity()?;
    (copy.annotation(keys::STAMP_MANAGER).is_none() && !copy.is_deleting()).then(|| {
        let others = copy.finalizers.iter().map(String::as_str).filter(|name| *name != keys::KEEP_RESULT);
        let mut patch =
            json!({"metadata": {"finalizers": Vec::from_iter(others.chain([keys::KEEP_RESULT]))}});
        patch.put(&annotation_path(keys::STAMP_MANAGER), identity);
        Request::patch(Resource::WORKLOAD, copy, patch)
    })
}

fn forward_scale_down(workload: &Workload, copy: &Workload) -> Option<Request> {
    if !workload.metadata.is_marked(keys::ELASTIC_JOB) {
        return None;
    }
    let lowered = |(theirs, ours): (&PodSet, &PodSet)| PodSet {
        count: copy.lowered_count(theirs, ours.count),
        ..theirs.clone()
    };
    let pod_sets = Vec::from_iter(copy.spec.pod_sets.iter().zip(&workload.spec.pod_sets).map(lowered));
    (pod_sets != copy.spec.pod_sets)
        .then(|| Request::patch(Resource::WORKLOAD, &copy.metadata, json!({"spec": {"podSets": pod_sets}})))
}

/// Each attempt has a new copy, so without this a worker's `backoffLimitCount` would never be reached.
fn forward_requeue_count(workload: &Workload, copy: &Workload) -> Option<Request> {
    let count = workload.status.requeue_count();
    (count > copy.status.requeue_count()).then(|| {
        Request::patch_status(Resource::WORKLOAD, &copy.metadata, json!({"requeueState": {"count": count}}))
    })
}

/// Compares with what was last sent, so a worker that rewrites priorities is not fought with.
fn forward_priority(workload: &Workload, copy: &Workload) -> Option<Request> {
    let sent = copy
        .metadata
        .annotation(keys::STAMP_PRIORITY)
        .and_then(|text| text.parse().ok())
        .unwrap_or(copy.priority());
    (sent != workload.priority()).then(|| {
        let mut patch = json!({"spec": {"priority": workload.priority()}});
        patch.put(&annotation_path(keys::STAMP_PRIORITY), workload.priority().to_string());
        if let (Some(ours), Some(theirs)) = (&workload.spec.priority_class_ref, &copy.spec.priority_class_ref)
            && [ours.kind, theirs.kind] == [PriorityClassKind::WorkloadPriorityClass; 2]
        {
            patch.put("/spec/priorityClassRef/name", ours.name.as_str());
        }
        Request::patch(Resource::WORKLOAD, &copy.metadata, patch)
    })
}
