//! What has happened to a job. Events tell the most, but last an hour; conditions stand in for them.

use std::collections::HashMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use super::job::ListedJob;
use super::state::cluster_of;
use crate::api::patch::JsonPath;
use crate::api::{FinishReason, Shortage, Time, Workload, admitting_worker, event_time, keys};

/// How much later than a condition its Event may be stamped.
const EVENT_LAG: Duration = Duration::from_secs(2);

#[derive(Serialize)]
pub struct HistoryEntry {
    pub time: Time,
    pub workload: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "warning")]
    pub is_warning: bool,
    #[serde(skip)]
    pub milestone: Option<Milestone>,
}

/// What an entry means for the attempt that it is part of.
#[derive(Clone, Debug, PartialEq)]
pub enum Milestone {
    Reserved,
    /// On this worker, or on the manager.
    Admitted(Option<String>),
    /// For this reason.
    Evicted(String),
}

impl Milestone {
    fn of_event(reason: &str, message: &str) -> Option<Self> {
        match reason {
            keys::QUOTA_RESERVED => Some(Self::Reserved),
            keys::ADMITTED => Some(Self::Admitted(None)),
            keys::DISPATCH_EVENT => Some(Self::Admitted(Some(admitting_worker(message)?.into()))),
            _ => Some(Self::Evicted(reason.strip_prefix(keys::EVICTION_EVENT)?.into())),
        }
    }
}

pub fn history(job: &ListedJob, events: &[Value]) -> Vec<HistoryEntry> {
    let mut by_uid = HashMap::<_, Vec<_>>::new();
    for event in events {
        by_uid.entry(event.text("/involvedObject/uid").unwrap_or_default()).or_default().push(event);
    }
    let of_one = |workload: &&Workload| {
        story(workload, by_uid.get(workload.metadata.uid.as_str()).map_or(&[], Vec::as_slice))
    };
    let mut entries: Vec<_> = job.workloads.iter().flat_map(of_one).collect();
    entries.sort_by_key(|entry| entry.time);
    entries.dedup_by(|later, earlier| {
        let is_repeat = (&later.workload, &later.message) == (&earlier.workload, &earlier.message);
        if is_repeat && earlier.milestone.is_none() {
            earlier.milestone = later.milestone.take();
        }
        is_repeat
    });
    entries
}

fn story(workload: &Workload, events: &[&Value]) -> Vec<HistoryEntry> {
    let (meta, status) = (&workload.metadata, &workload.status);
    let entry = |time, reason: &str, message: &str, is_warning| HistoryEntry {
        time,
        workload: meta.name.clone(),
        reason: reason.into(),
        message: Shortage::shorten(message),
        is_warning,
        milestone: None,
    };
    let submitted = format!("Submitted to LocalQueue {}", workload.local_queue().name);
    let mut entries =
        vec![entry(meta.creation_timestamp.unwrap_or_default(), "Submitted", &submitted, false)];
    let on_worker = cluster_of(workload).map(|name| format!(" on {name:?}")).unwrap_or_default();
    let first_event = events.first().map(|event| event_time(event));
    for type_ in [keys::EVICTED, keys::QUOTA_RESERVED, keys::ADMITTED] {
        if let Some(held) = status.holding(type_)
            && first_event.is_none_or(|first| held.last_transition_time + EVENT_LAG < first)
        {
            let place = if type_ == keys::ADMITTED { &*on_worker } else { "" };
            let message = format!("{}{place}", held.message);
            let milestone = Some(match type_ {
                keys::EVICTED => Milestone::Evicted(held.reason.clone()),
                keys::ADMITTED => Milestone::Admitted(cluster_of(workload)),
                _ => Milestone::Reserved,
            });
            let entry = entry(held.last_transition_time, &held.reason, &message, type_ == keys::EVICTED);
            entries.push(HistoryEntry { milestone, ..entry });
        }
    }
    for event in events {
        let [reason, message, type_] =
            ["/reason", "/message", "/type"].map(|it| event.text(it).unwrap_or_default());
        let milestone = Milestone::of_event(reason, message);
        entries.push(HistoryEntry {
            milestone,
            ..entry(event_time(event), reason, message, type_ == "Warning")
        });
    }
    if let Some(end) = status.holding(keys::FINISHED) {
        let message = format!("{}{on_worker}: {}", end.reason, end.message);
        // An Event is stamped a little after what it reports, and must not seem to follow the end.
        let time = entries.iter().map(|entry| entry.time).fold(end.last_transition_time, Time::max);
        entries.push(entry(
            time,
            &end.reason,
            message.trim_end_matches(": "),
            FinishReason::of(end) == Some(FinishReason::Failed),
        ));
    }
    entries
}
