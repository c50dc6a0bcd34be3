//! Reading the order of the queues from the visibility API.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::api::{Key, Meta, PENDING_WORKLOADS, PendingWorkloadsSummary, Resource, Workload};
use crate::cluster::{Client, Error};
use crate::overview::{FEW, JobSummary, Positions, SubmittedJob, may_be_in_line};

const PAGE: usize = 10_000;

/// Of all `jobs` that wait. The rest is of use without them, so an error comes as a warning.
pub async fn read(client: &Client, jobs: &[SubmittedJob<'_>]) -> (Positions, Option<String>) {
    let parts = jobs.iter().flat_map(|job| &job.listed).flat_map(|job| job.parts());
    let queues = BTreeSet::from_iter(parts.filter(|part| may_be_in_line(part)).map(Workload::local_queue));
    let (mut positions, mut warning) = (Positions::default(), None);
    for queue in queues.iter().filter(|queue| !queue.name.is_empty()) {
        for offset in (0..).step_by(PAGE) {
            match page(client, queue, offset, PAGE).await {
                Ok(page) => {
                    positions.add(&page);
                    if page.items.len() == PAGE {
                        continue;
                    }
                }
                Err(Error::Status { is_missing_object: true, .. }) => {}
                Err(error) => warning = Some(format!("the visibility API gives no positions: {error}")),
            }
            break;
        }
    }
    (positions, warning)
}

/// The first few Workloads before the job's. A caller who may not see the ClusterQueue gets the LocalQueue's.
pub async fn ahead_of(client: &Client, job: &JobSummary) -> Vec<Meta> {
    let Some(position) = job.position else { return Vec::new() };
    let local_queue = job.queue.as_ref().map(|name| Key::new(&job.job.namespace, name));
    for queue in job.cluster_queue.iter().map(Key::global).chain(local_queue) {
        if let Ok(page) = page(client, &queue, 0, FEW).await {
            let ahead = page.items.into_iter().filter(|it| it.position_in_cluster_queue < position.place - 1);
            return ahead.map(|item| item.metadata).collect();
        }
    }
    Vec::new()
}

async fn page(
    client: &Client,
    queue: &Key,
    offset: usize,
    limit: usize,
) -> Result<PendingWorkloadsSummary, Error> {
    let kind = if queue.namespace.is_empty() {
        Resource::VISIBLE_CLUSTER_QUEUE
    } else {
        Resource::VISIBLE_LOCAL_QUEUE
    };
    let options = [("offset", &*offset.to_string()), ("limit", &limit.to_string())];
    Ok(Deserialize::deserialize(client.get_subresource(kind, queue, PENDING_WORKLOADS, &options).await?)?)
}
