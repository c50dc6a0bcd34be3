//! Making copies, and reading the stamp that says whose they are.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Key, Meta, PriorityClassKind, Request, Resource, Workload, keys};
use crate::config::Config;
use crate::jobs::Job;
use crate::store::{Object, typed};

/// Ties a copy to one attempt of one Workload on one worker.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp<'a> {
    pub uid: &'a str,
    pub attempt: i64,
    pub cluster: &'a str,
}

impl<'a> Stamp<'a> {
    /// Stock Kueue's copies have none.
    pub fn of(copy: &'a Meta) -> Option<Self> {
        Some(Self {
            uid: copy.annotation(keys::STAMP_UID)?,
            attempt: copy.annotation(keys::STAMP_ATTEMPT).and_then(|text| text.parse().ok()).unwrap_or(-1),
            cluster: copy.annotation(keys::STAMP_CLUSTER).unwrap_or_default(),
        })
    }

    fn metadata(self, original: &Meta, config: &Config) -> Meta {
        let (mut labels, mut annotations) = (original.labels.clone(), original.annotations.clone());
        labels.insert(keys::ORIGIN.into(), config.multi_kueue.origin.clone());
        labels.remove(keys::JOB_UID);
        annotations.remove(keys::STOPPING);
        annotations.insert(keys::STAMP_UID.into(), self.uid.into());
        annotations.insert(keys::STAMP_ATTEMPT.into(), self.attempt.to_string());
        annotations.insert(keys::STAMP_CLUSTER.into(), self.cluster.into());
        Meta { labels, annotations, ..Meta::default() }
    }
}

/// The manager's Workload that a copy of either sort belongs to.
pub fn workload_key_of(resource: Resource, copy: &Arc<dyn Object>) -> Option<Key> {
    let meta = copy.meta();
    match typed::<Job>(copy) {
        Some(job) => job.prebuilt_workload().map(|name| Key::new(&meta.namespace, name)),
        None => (resource == Resource::WORKLOAD).then(|| meta.key()),
    }
}

pub fn workload_copy(workload: &Workload, stamp: Stamp, config: &Config) -> Request {
    let mut metadata = stamp.metadata(&workload.metadata, config);
    metadata.annotations.insert(keys::STAMP_PRIORITY.into(), workload.priority().to_string());
    Request::create(
        Resource::WORKLOAD,
        workload.metadata.key(),
        json!({"metadata": metadata, "spec": workload.spec}),
    )
}

pub fn job_copy(
    job: &Job,
    workload: &Workload,
    admitted: &Workload,
    stamp: Stamp,
    config: &Config,
) -> Request {
    let mut original = job.to_value();
    job.restore(&mut original, workload);
    let mut copy = json!({"metadata": stamp.metadata(&job.metadata, config), "spec": original.at("/spec")});
    job.kind.clean_copy(&mut copy);
    copy.put(job.kind.managed_by_path(), Value::Null);
    copy.put(job.kind.suspend_path(), true);
    copy.put(&label_path(keys::QUEUE_NAME), workload.spec.queue_name.as_deref());
    copy.put(&annotation_path(keys::STAMP_WORKLOAD_COPY), admitted.metadata.uid.as_str());
    let name = workload.metadata.name.as_str();
    let as_label = !config.gates.workload_identifier_annotations && Job::fits_label(name);
    copy.put(&label_path(keys::PREBUILT_WORKLOAD), as_label.then_some(name));
    copy.put(&annotation_path(keys::PREBUILT_WORKLOAD), (!as_label).then_some(name));
    Request::create(job.resource(), job.metadata.key(), copy)
}

/// The next write that brings a Workload copy up to date.
pub fn refresh(workload: &Workload, copy: &Workload) -> Option<Request> {
    forward_priority(workload, copy).or_else(|| forward_requeue_count(workload, copy))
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
