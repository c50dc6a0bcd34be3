//! A job of any kind as it is stored: its text, and the few facts that most decisions ask for.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::shapes::ElasticJob;
use super::{JobKind, JobResult, PodFacts, Progress, Shape};
use crate::api::patch::{JsonPath, merge_diff};
use crate::api::{Event, Meta, OwnerReference, RawJson, Request, Resource, Time, Workload, keys};

#[derive(Clone)]
pub struct Job {
    pub kind: &'static dyn JobKind,
    pub metadata: Meta,
    pub is_suspended: bool,
    /// Whether `managedBy`, or mkhub's own gate, keeps it from running in this cluster.
    pub is_federated: bool,
    pub progress: Progress,
    pub pod: Option<Box<PodFacts>>,
    /// A group's Pods.
    pub members: Vec<Arc<Job>>,
    pub(super) json: RawJson,
}

impl Job {
    pub fn decode(kind: &'static dyn JobKind, json: &Value) -> serde_json::Result<Self> {
        Ok(Self {
            kind,
            metadata: Meta::deserialize(json.at("/metadata"))?,
            is_suspended: kind.is_suspended(json),
            is_federated: kind.is_federated(json),
            progress: kind.progress(json),
            pod: kind.shape().is_pod().then(|| Box::new(PodFacts::of(json))),
            members: Vec::new(),
            json: RawJson::from(json),
        })
    }

    /// The stored objects that it consists of: itself, or a group's Pods.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        self.members.iter().map(Arc::as_ref).chain(self.members.is_empty().then_some(self))
    }

    pub fn shape(&self) -> &'static dyn Shape {
        let is_elastic = self.kind.can_be_elastic() && self.metadata.is_marked(keys::ELASTIC_JOB);
        if is_elastic { &ElasticJob } else { self.kind.shape() }
    }

    pub fn is_elastic(&self) -> bool {
        self.shape().has_slices()
    }

    pub fn has_many_workloads(&self) -> bool {
        self.shape().has_many_workloads()
    }

    pub fn is_behind_gate(&self) -> bool {
        self.shape().is_behind_gate(self)
    }

    /// Whether something of it may still be running, whatever it was told.
    pub fn may_have_pods(&self) -> bool {
        match &self.pod {
            Some(pod) => !pod.has_ended() && (pod.is_bound || !self.metadata.is_deleting()),
            None => !self.is_finished(),
        }
    }

    /// Whether its status shows no more pods than these counts add up to.
    pub fn has_no_more_pods_than(&self, counts: impl Iterator<Item = i32>) -> bool {
        self.progress.pod_counts.is_none_or(|pods| pods.present <= counts.fold(0, i32::saturating_add))
    }

    /// Its UID, or if it is a copy that says so, the original's.
    pub fn origin_uid(&self) -> &str {
        self.metadata.annotation(keys::ORIGIN_UID).unwrap_or(&self.metadata.uid)
    }

    /// Whether `other` is of a kind that this job's quota may cover.
    pub fn makes(&self, other: &Self) -> bool {
        other.pod.is_some() || self.kind.makes(other.resource().kind)
    }

    pub fn reference(&self, controller: bool) -> OwnerReference {
        OwnerReference {
            api_version: self.resource().api_version.into(),
            kind: self.resource().kind.into(),
            name: self.metadata.name.clone(),
            uid: self.metadata.uid.clone(),
            controller,
            block_owner_deletion: controller,
        }
    }

    pub fn to_value(&self) -> Value {
        self.json.to_value()
    }

    /// A quick test, before parsing the job to look for something.
    pub fn mentions(&self, word: &str) -> bool {
        self.json.mentions(word)
    }

    /// Whether a start has marked its templates with what they are charged.
    pub fn has_charge_mark(&self) -> bool {
        self.json.mentions(keys::CHARGED_REQUESTS)
    }

    pub fn resource(&self) -> Resource {
        self.kind.resource()
    }

    pub fn is_finished(&self) -> bool {
        self.progress.result.is_some()
    }

    /// Whether it has finished or is being deleted.
    pub fn is_over(&self) -> bool {
        self.is_finished() || self.metadata.is_deleting()
    }

    /// Deleting a job kills its pods, which its controller may report as a failure.
    pub fn own_result(&self) -> Option<&JobResult> {
        self.progress.result.as_ref().filter(|result| result.succeeded || !self.metadata.is_deleting())
    }

    /// The latest time in its status, which for a finished job is when it ended.
    pub fn ended_at(&self) -> Option<Time> {
        let json = self.to_value();
        let changes = json.items("/status/conditions").iter().map(|it| it.text("/lastTransitionTime"));
        changes.chain([json.text("/status/endTime")]).filter_map(|time| time?.parse().ok()).max()
    }

    /// One member is enough to pause a group.
    pub fn is_paused(&self) -> bool {
        self.parts().any(|part| part.metadata.is_marked(keys::PAUSED))
    }

    /// Suspended, but with its templates not yet restored.
    pub fn is_stopping(&self) -> bool {
        self.metadata.is_marked(keys::STOPPING)
    }

    /// Whether its templates hold what admission has added.
    pub fn is_started(&self) -> bool {
        !self.is_suspended || (self.is_stopping() && !self.kind.is_restored_on_suspending())
    }

    /// A manager's Pod stays behind its gate while its copy runs.
    pub fn is_running(&self) -> bool {
        let runs_elsewhere =
            |part: &Self| part.pod.as_ref().is_some_and(|pod| pod.shows_a_run) && !part.is_over();
        !self.is_suspended || self.parts().any(runs_elsewhere)
    }

    pub fn is_stopped(&self) -> bool {
        self.is_suspended && !self.is_stopping() && !self.progress.has_active_pods
    }

    pub fn queue_name(&self) -> Option<&str> {
        self.metadata.label(keys::QUEUE_NAME).filter(|name| !name.is_empty())
    }

    pub fn prebuilt_workload(&self) -> Option<&str> {
        self.metadata.identifier(keys::PREBUILT_WORKLOAD)
    }

    /// Whether it names another Workload than this, as an elastic job's copy does once it has grown.
    pub fn has_moved_on_from(&self, workload: &Workload) -> bool {
        self.prebuilt_workload().is_some_and(|name| name != workload.metadata.name)
    }

    pub fn max_execution_seconds(&self) -> Option<i32> {
        self.metadata.label(keys::MAX_EXEC_TIME)?.parse().ok().filter(|seconds| *seconds > 0)
    }

    /// The request that turns `old`, this job's JSON, into `new`.
    pub fn edit(&self, old: &Value, new: &Value) -> Request {
        Request::patch(self.resource(), &self.metadata, merge_diff(old, new))
    }

    /// The request that stores what `status` makes of this job's JSON, unless that is stored already.
    pub fn edit_status(&self, status: impl FnOnce(&Value) -> Value) -> Option<Request> {
        let job = self.to_value();
        let (old, new) = (job.at("/status"), status(&job));
        (*old != new).then(|| Request::patch_status(self.resource(), &self.metadata, merge_diff(old, &new)))
    }

    pub fn event(&self, reason: &str, message: impl Into<String>) -> Event {
        let part = self.parts().next().unwrap_or(self);
        Event::normal(part.resource(), &part.metadata, reason, message)
    }

    pub fn warning(&self, reason: &str, message: impl Into<String>) -> Event {
        Event { is_warning: true, ..self.event(reason, message) }
    }
}
