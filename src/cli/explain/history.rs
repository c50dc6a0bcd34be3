//! What has happened to a job. Events tell the most, but last an hour; conditions stand in for them.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::Value;

use super::brief;
use crate::api::patch::JsonPath;
use crate::api::{Resource, Time, Workload, keys};
use crate::cli::fleet::{self, Job, JobQuery};
use crate::cluster::Client;

/// How much later than a condition its Event may be stamped.
const EVENT_LAG: Duration = Duration::from_secs(2);

#[derive(Serialize)]
pub struct Entry {
    pub time: Time,
    pub workload: String,
    pub reason: String,
    pub message: String,
    #[serde(rename = "warning")]
    pub is_warning: bool,
}

/// Oldest first, and about other Workloads too if the job has several.
pub async fn read_events(client: &Client, job: &Job<'_>) -> Result<Vec<Value>> {
    let selector = match &job.workloads[..] {
        [only] => format!("involvedObject.uid={}", only.metadata.uid),
        _ => format!("involvedObject.kind={}", Resource::WORKLOAD.kind),
    };
    events(client, &job.name.namespace, &selector).await
}

/// For a job that has no Workload, perhaps because none could be made.
pub async fn last_warning(client: &Client, namespace: &str, job: &JobQuery) -> Result<Option<String>> {
    // An incomplete pod group is reported on one of its pods.
    let (events, group) = (events(client, namespace, "type=Warning").await?, format!("'{}' group", job.name));
    let is_about_it = |event: &&Value| {
        let [kind, name, message] = ["/involvedObject/kind", "/involvedObject/name", "/message"]
            .map(|it| event.text(it).unwrap_or_default());
        job.matches(kind, name) || message.starts_with(&group)
    };
    Ok(events.iter().rfind(is_about_it).and_then(|event| event.text("/message")).map(str::to_owned))
}

async fn events(client: &Client, namespace: &str, selector: &str) -> Result<Vec<Value>> {
    let mut events = match client.list_by(Resource::EVENT, namespace, ("fieldSelector", selector)).await {
        Err(error) if error.code() == Some(403) => Vec::new(),
        listed => listed.context("cannot list the Events")?,
    };
    // Within a second, their names keep the order.
    events.sort_by_cached_key(time_of);
    Ok(events)
}

fn time_of(event: &Value) -> Time {
    let times = ["/series/lastObservedTime", "/lastTimestamp", "/eventTime", "/metadata/creationTimestamp"];
    times.iter().find_map(|pointer| event.text(pointer)?.parse().ok()).unwrap_or_default()
}

pub fn tell(job: &Job, events: &[Value]) -> Vec<Entry> {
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
        (&later.workload, &later.message) == (&earlier.workload, &earlier.message)
    });
    entries
}

fn story(workload: &Workload, events: &[&Value]) -> Vec<Entry> {
    let (meta, status) = (&workload.metadata, &workload.status);
    let entry = |time, reason: &str, message: &str, is_warning| Entry {
        time,
        workload: meta.name.clone(),
        reason: reason.into(),
        message: brief(message),
        is_warning,
    };
    let submitted = format!("Submitted to LocalQueue {}", workload.local_queue().name);
    let mut entries =
        vec![entry(meta.creation_timestamp.unwrap_or_default(), "Submitted", &submitted, false)];
    let on_worker = fleet::cluster_of(workload).map(|name| format!(" on {name:?}")).unwrap_or_default();
    let first_event = events.first().map(|event| time_of(event));
    for type_ in [keys::EVICTED, keys::QUOTA_RESERVED, keys::ADMITTED] {
        if let Some(held) = status.holding(type_)
            && first_event.is_none_or(|first| held.last_transition_time + EVENT_LAG < first)
        {
            let place = if type_ == keys::ADMITTED { &*on_worker } else { "" };
            let message = format!("{}{place}", held.message);
            entries.push(entry(held.last_transition_time, &held.reason, &message, type_ == keys::EVICTED));
        }
    }
    for event in events {
        let [reason, message, type_] =
            ["/reason", "/message", "/type"].map(|it| event.text(it).unwrap_or_default());
        entries.push(entry(time_of(event), reason, message, type_ == "Warning"));
    }
    if let Some(end) = status.holding(keys::FINISHED) {
        let message = format!("{}{on_worker}: {}", end.reason, end.message);
        // An Event is stamped a little after what it reports, and must not seem to follow the end.
        let time = entries.iter().map(|entry| entry.time).fold(end.last_transition_time, Time::max);
        entries.push(entry(time, &end.reason, message.trim_end_matches(": "), end.reason == "Failed"));
    }
    entries
}
