//! Why a job has no Workload.

use std::collections::HashMap;

use serde_json::Value;

use super::catalog::SubmittedJob;
use super::job::POD_GROUP;
use crate::api::patch::JsonPath;
use crate::api::{incomplete_group, keys};
use crate::jobs::set;

/// The reasons of the Events by which a controller says that it cannot make one.
const REFUSALS: [&str; 5] =
    ["ErrWorkloadCompose", "MissingWorkload", "RequestFailed", "RequestRefused", "WorkloadNameConflict"];

/// Each object's latest such Event, by its UID.
#[derive(Clone, Default, PartialEq)]
pub struct Refusals(HashMap<String, (String, String)>);

pub enum NoWorkload {
    Deleting,
    NoQueueName,
    NoReplicas,
    IncompleteGroup(String),
    Refused {
        reason: String,
        message: String,
    },
    /// The webhook has let it run.
    NotManaged,
    NotCreatedYet,
}

impl Refusals {
    /// `events` come oldest first.
    pub fn among(events: &[Value]) -> Self {
        let refusal = |event: &Value| {
            let reason = event.text("/reason").filter(|reason| REFUSALS.contains(reason))?;
            Some((event.text("/involvedObject/uid")?.into(), (reason.into(), event.text("/message")?.into())))
        };
        Self(events.iter().filter_map(refusal).collect())
    }
}

impl NoWorkload {
    pub fn of(job: &SubmittedJob, refusals: &Refusals) -> Self {
        let Some(first) = job.objects.first() else { return Self::NotCreatedYet };
        let refusal = job.objects.iter().find_map(|object| refusals.0.get(&object.metadata.uid)).cloned();
        if job.objects.iter().all(|object| object.metadata.is_deleting()) {
            Self::Deleting
        } else if !job.is_queued() {
            Self::NoQueueName
        } else if set::kind_of(first).is_some_and(|kind| kind.groups(&first.to_value(), 0).is_empty()) {
            Self::NoReplicas
        } else if job.name.kind == POD_GROUP && first.group_size() > Some(job.objects.len()) {
            Self::IncompleteGroup(job.name.name.clone())
        } else if let Some((reason, message)) = refusal {
            Self::Refused { reason, message }
        } else if first.is_suspended {
            Self::NotCreatedYet
        } else {
            Self::NotManaged
        }
    }

    pub fn reason(&self) -> &str {
        match self {
            Self::Deleting => "Deleting",
            Self::NoQueueName => "NoQueueName",
            Self::NoReplicas => "NoReplicas",
            Self::IncompleteGroup(_) => "IncompleteGroup",
            Self::Refused { reason, .. } => reason,
            Self::NotManaged => "NotManaged",
            Self::NotCreatedYet => "NotCreatedYet",
        }
    }

    pub fn message(&self) -> String {
        const CAUSES: &str = "its kind is not in integrations.frameworks, or its namespace is not managed";
        match self {
            Self::Deleting => "it is being deleted".into(),
            Self::NoQueueName => format!("it lacks the label {}, so no queue takes it", keys::QUEUE_NAME),
            Self::NoReplicas => "it has no replicas".into(),
            Self::IncompleteGroup(name) => incomplete_group(name),
            Self::Refused { message, .. } => message.clone(),
            Self::NotManaged => format!("it runs on the manager, outside the queues: {CAUSES}"),
            Self::NotCreatedYet => {
                format!("none has been made yet; if that lasts, no controller runs, {CAUSES}")
            }
        }
    }
}
