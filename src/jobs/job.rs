//! A job of any kind as it is stored: its text, and the few facts that most decisions ask for.

use serde::Deserialize;
use serde_json::Value;

use super::{JobKind, JobResult, Progress};
use crate::api::patch::{JsonPath, merge_diff};
use crate::api::{Meta, Note, RawJson, Request, Resource, keys};

/// The longest value that a label can hold.
const LABEL_LIMIT: usize = 63;

#[derive(Clone)]
pub struct Job {
    pub kind: &'static dyn JobKind,
    pub metadata: Meta,
    pub is_suspended: bool,
    /// Whether `managedBy` keeps the local controller from running it.
    pub is_federated: bool,
    pub progress: Progress,
    json: RawJson,
}

impl Job {
    pub fn decode(kind: &'static dyn JobKind, json: &Value) -> serde_json::Result<Self> {
        Ok(Self {
            kind,
            metadata: Meta::deserialize(json.at("/metadata"))?,
            is_suspended: json.at(kind.suspend_path()) == true,
            is_federated: json.at(kind.managed_by_path()) == keys::MULTIKUEUE,
            progress: kind.progress(json),
            json: RawJson::from(json),
        })
    }

    pub fn to_value(&self) -> Value {
        self.json.to_value()
    }

    pub fn resource(&self) -> Resource {
        self.kind.resource()
    }

    pub fn is_finished(&self) -> bool {
        self.progress.result.is_some()
    }

    /// Deleting a job kills its pods, which its controller may report as a failure.
    pub fn own_result(&self) -> Option<&JobResult> {
        self.progress.result.as_ref().filter(|result| result.succeeded || !self.metadata.is_deleting())
    }

    /// Suspended, but with its templates not yet restored.
    pub fn is_stopping(&self) -> bool {
        self.metadata.annotation(keys::STOPPING) == Some("true")
    }

    pub fn is_stopped(&self) -> bool {
        self.is_suspended && !self.is_stopping() && !self.progress.has_active_pods
    }

    pub fn queue_name(&self) -> Option<&str> {
        self.metadata.label(keys::QUEUE_NAME).filter(|name| !name.is_empty())
    }

    pub fn prebuilt_workload(&self) -> Option<&str> {
        let meta = &self.metadata;
        let name = meta.annotation(keys::PREBUILT_WORKLOAD).or_else(|| meta.label(keys::PREBUILT_WORKLOAD));
        name.filter(|name| !name.is_empty())
    }

    /// Whether a Workload's name can be given as a label.
    pub fn fits_label(name: &str) -> bool {
        name.len() <= LABEL_LIMIT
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

    pub fn note(&self, reason: &str, message: impl Into<String>) -> Note {
        Note::normal(self.resource(), &self.metadata, reason, message)
    }
}
