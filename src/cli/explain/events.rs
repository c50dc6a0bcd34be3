//! Reading the Events that tell a job's history. A caller who may not read them gets none.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::api::Resource;
use crate::cluster::Client;
use crate::overview::{ListedJob, event_time};

pub async fn warnings(client: &Client, namespace: &str) -> Result<Vec<Value>> {
    events(client, namespace, "type=Warning").await
}

/// Oldest first, and about other Workloads too if the job has several.
pub async fn of_job(client: &Client, job: &ListedJob<'_>) -> Result<Vec<Value>> {
    let selector = match &job.workloads[..] {
        [only] => format!("involvedObject.uid={}", only.metadata.uid),
        _ => format!("involvedObject.kind={}", Resource::WORKLOAD.kind),
    };
    events(client, &job.name.namespace, &selector).await
}

async fn events(client: &Client, namespace: &str, selector: &str) -> Result<Vec<Value>> {
    let mut events = match client.list_by(Resource::EVENT, namespace, ("fieldSelector", selector)).await {
        Err(error) if error.code() == Some(403) => Vec::new(),
        listed => listed.context("cannot list the Events")?,
    };
    // Within a second, their names keep the order.
    events.sort_by_cached_key(event_time);
    Ok(events)
}
