//! Reading the Events that tell a job's history, or why it has no Workload. A caller who may not read them gets none.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::api::{Resource, event_time};
use crate::cluster::Client;
use crate::overview::{ListedJob, Refusals, SubmittedJob};

/// They are read only if one of `jobs` needs them.
pub async fn refusals(
    client: &Client,
    namespace: Option<&str>,
    jobs: &[SubmittedJob<'_>],
) -> Result<Refusals> {
    if !jobs.iter().any(|job| job.listed.is_none() && job.is_queued() && job.result().is_none()) {
        return Ok(Refusals::default());
    }
    Ok(Refusals::among(&events(client, namespace.unwrap_or_default(), "type=Warning").await?))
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
