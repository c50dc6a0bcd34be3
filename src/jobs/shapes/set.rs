//! A set: an object, such as a StatefulSet, whose own controller makes gated Pods at once. They are
//! queued in groups, with a Workload for each.

use serde_json::{Value, json};

use super::{Shape, Workloads};
use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Key, Meta, PodSet, Resource, Time, Workload, keys, names};
use crate::jobs::kinds::role;
use crate::jobs::template::{has_gate, set_gate};
use crate::jobs::{Job, JobKind, KINDS, PodSetSource, Progress, has_same_counts};

/// The most Workloads that one set may have.
pub const MOST_GROUPS: i32 = 1000;

struct Set;

impl Shape for Set {
    fn runs_as_pod_groups(&self) -> bool {
        true
    }

    fn is_gated(&self) -> bool {
        true
    }

    fn marks_pod_templates(&self) -> bool {
        true
    }

    fn workloads(&self, _set: &Job) -> Workloads {
        Workloads::OneForEachGroup
    }

    fn is_behind_gate(&self, _set: &Job) -> bool {
        true
    }

    /// Its status is its own controller's to write, if it can, which goes by the Pods that it has made.
    fn mirrors_running(&self, job: &Job, _copy: &Job) -> bool {
        job.progress.needs_status_of_copy
    }

    fn is_running_copy(&self, copy: &Job, owns_started_workload: &dyn Fn() -> bool) -> bool {
        !copy.is_suspended || owns_started_workload()
    }

    fn ends_with_workload_copy(&self, _was_stopped: bool) -> bool {
        false
    }

    fn is_covered(&self, _: &Job, pods: &[PodSetSource], workload: &Workload, _may_shrink: bool) -> bool {
        has_same_counts(pods, workload)
    }

    fn first_workload_name(&self, set: &Job, is_short: bool) -> Option<String> {
        Some(workload_name(set, Some(0), is_short))
    }

    fn concerns_all_workloads(&self, is_beyond_status: bool) -> bool {
        is_beyond_status
    }
}

/// A kind of set implements this in place of [`JobKind`], which follows from it, and goes into the
/// registry like any other kind.
pub trait SetKind: Sync {
    /// See [`JobKind::framework`].
    fn framework_name(&self) -> &'static str;
    /// See [`JobKind::resource`].
    fn set_resource(&self) -> Resource;
    /// The pod sets of each of its Workloads.
    fn group_pod_sets(&self, set: &Value) -> Vec<PodSetSource>;
    /// One entry for each Workload that it needs with `surge` extra groups: the group's index, if its
    /// groups are numbered.
    fn groups(&self, set: &Value, surge: i32) -> Vec<Option<i32>>;
    /// The field that has the size of a group, as messages name it.
    fn size_field(&self) -> &'static str;
    /// The name of a group's Pod, counted from 0.
    fn pod_name(&self, set: &Value, group: i32, place: i32) -> String;
    /// The set that made this Pod, and the Pod's place in it.
    fn place_of<'a>(&self, pod: &'a Meta) -> Option<PlaceInSet<'a>>;

    /// See [`JobKind::short_name`].
    fn set_short_name(&self) -> Option<&'static str> {
        None
    }

    /// See [`JobKind::progress`].
    fn set_progress(&self, _set: &Value) -> Progress {
        Progress::default()
    }

    /// The fields of the status that the hub brings back if [`Progress::needs_status_of_copy`].
    fn shown_fields(&self) -> &'static [&'static str] {
        &[]
    }

    /// An annotation with which a set's controller on a manager would write a wrong status.
    fn misleading_annotation(&self) -> Option<&'static str> {
        None
    }

    /// Adds what else its Pods need to the pod template at `path`, when the set is submitted.
    fn prepare_template(&self, _set: &mut Value, _path: &str) {}
}

/// Where a Pod belongs.
pub struct PlaceInSet<'a> {
    /// The name of the set.
    pub set: &'a str,
    /// The index of its group, if the groups are numbered.
    pub group: Option<i32>,
    pub is_leader: bool,
}

impl<K: SetKind> JobKind for K {
    fn framework(&self) -> &'static str {
        self.framework_name()
    }

    fn resource(&self) -> Resource {
        self.set_resource()
    }

    fn shape(&self) -> &'static dyn Shape {
        &Set
    }

    fn as_set(&self) -> Option<&dyn SetKind> {
        Some(self)
    }

    fn short_name(&self) -> Option<&'static str> {
        self.set_short_name()
    }

    fn is_suspended(&self, set: &Value) -> bool {
        has_no_ready_pod(set)
    }

    /// A set has no `suspend`. Its Pods wait behind a scheduling gate instead.
    fn set_suspended(&self, _set: &mut Value, _is_suspended: bool) {}

    fn hold(&self, set: &mut Value) {
        for source in self.group_pod_sets(set) {
            mark_template(set, &source.path, self.framework());
            self.prepare_template(set, &source.path);
        }
    }

    fn is_federated(&self, set: &Value) -> bool {
        self.group_pod_sets(set).iter().all(|source| has_gate(&source.template, keys::FEDERATED_GATE))
    }

    fn set_federated(&self, set: &mut Value, is_federated: bool) {
        for source in self.group_pod_sets(set) {
            if let Some(template) = set.pointer_mut(&source.path) {
                set_gate(template, keys::FEDERATED_GATE, is_federated);
            }
        }
    }

    fn pod_set_sources(&self, set: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        self.group_pod_sets(set)
    }

    fn makes(&self, kind: &str) -> bool {
        kind == "StatefulSet"
    }

    fn progress(&self, set: &Value) -> Progress {
        self.set_progress(set)
    }

    fn mirrored_status(&self, set: &Value, copy: &Value, _now: Time) -> Value {
        with_shown_fields(self, set, copy)
    }

    fn stopped_status(&self, set: &Value, _now: Time) -> Value {
        with_shown_fields(self, set, &Value::Null)
    }

    fn validate(&self, set: &Value) -> Result<(), String> {
        let is_numbered = self.groups(set, 0).iter().any(Option::is_some);
        if is_numbered && replicas(set) > MOST_GROUPS {
            Err(format!("spec.replicas: must be at most {MOST_GROUPS}"))
        } else {
            Ok(())
        }
    }

    fn validate_edit(&self, old: &Value, new: &Value) -> Result<(), String> {
        let (before, after) = (self.group_pod_sets(old), self.group_pod_sets(new));
        let roles = |sources: &[PodSetSource]| {
            Vec::from_iter(sources.iter().map(|source| role(source.template.at("/spec"))))
        };
        let sizes = |sources: &[PodSetSource]| Vec::from_iter(sources.iter().map(|source| source.count));
        if roles(&before) != roles(&after) {
            Err("the pods' requests, ports and placement cannot change, since quota was granted for them"
                .into())
        } else if sizes(&before) != sizes(&after) && replicas(old) > 0 && replicas(new) > 0 {
            let field = self.size_field();
            Err(format!(
                "{field}: a group's size cannot change, since it is admitted as a whole; scale to 0 first"
            ))
        } else {
            Ok(())
        }
    }

    fn injected_paths(&self, _set: &Value) -> Vec<String> {
        Vec::new()
    }

    fn restore(&self, _set: &mut Value, _pod_sets: &[PodSet]) {}

    /// With the origin on its Pods, the hub sees whether they are ready.
    fn clean_copy(&self, copy: &mut Value) {
        for source in self.group_pod_sets(copy) {
            pass_on(copy, &source.path, keys::ORIGIN);
        }
    }
}

impl Job {
    /// For a manager's set: the [`Progress::surge`] of its copy, as the hub has recorded it.
    pub fn remote_surge(&self) -> i32 {
        self.metadata.annotation(keys::SURGE).and_then(|text| text.parse().ok()).unwrap_or(0).max(0)
    }
}

pub fn kind_of(set: &Job) -> Option<&'static dyn SetKind> {
    set.kind.as_set()
}

/// The status of `set`, with the [`SetKind::shown_fields`] of `source`.
pub fn with_shown_fields(kind: &dyn SetKind, set: &Value, source: &Value) -> Value {
    let mut status =
        Some(set.at("/status")).filter(|it| it.is_object()).cloned().unwrap_or_else(|| json!({}));
    kind.shown_fields().iter().for_each(|path| status.put(path, source.at("/status").at(path).clone()));
    status
}

/// The set that a Pod waits for.
pub fn parent_of(pod: &Meta) -> Option<(Resource, Key)> {
    let framework = pod.annotation(keys::SUSPENDING_PARENT)?;
    let kind = KINDS.iter().find(|kind| kind.framework() == framework)?.as_set()?;
    Some((kind.set_resource(), Key::new(&pod.namespace, kind.place_of(pod).map_or("", |place| place.set))))
}

/// Whether its templates make its Pods wait for it, rather than for a job that it is part of.
pub fn is_marked(kind: &dyn JobKind, set: &Value) -> bool {
    let parent = annotation_path(keys::SUSPENDING_PARENT);
    kind.pod_set_sources(set, &Value::Null)
        .iter()
        .all(|source| set.at(&source.path).at(&parent) == kind.framework())
}

/// A copy's Workloads are named after the manager's set.
pub fn workload_name(set: &Job, group: Option<i32>, is_short: bool) -> String {
    let meta = &set.metadata;
    let name = group.map_or_else(|| meta.name.clone(), |index| format!("{}-{index}", meta.name));
    names::of_workload(set.resource(), &name, set.origin_uid(), None, is_short)
}

pub(in crate::jobs) fn replicas(set: &Value) -> i32 {
    set.count("/spec/replicas").unwrap_or(1)
}

pub(in crate::jobs) fn has_no_ready_pod(set: &Value) -> bool {
    set.count("/status/readyReplicas").unwrap_or(0) == 0
}

pub(in crate::jobs) fn mark_template(set: &mut Value, path: &str, framework: &str) {
    set.put(&format!("{path}{}", annotation_path(keys::SUSPENDING_PARENT)), framework);
}

pub(in crate::jobs) fn pass_on_queue(set: &mut Value, path: &str) {
    [keys::QUEUE_NAME, keys::PRIORITY_CLASS].into_iter().for_each(|label| pass_on(set, path, label));
}

fn pass_on(set: &mut Value, path: &str, label: &str) {
    if let Some(value) = set.pointer(&label_path(label)).cloned() {
        set.put(&format!("{path}{}", label_path(label)), value);
    }
}
