//! Looks up where a new job's queue leads.

use serde::de::DeserializeOwned;

use super::review::decode;
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource};
use crate::cluster::{Client, Error};
use crate::queueing::webhooks::route;
use crate::runtime::Shared;

/// `managedBy` can never be changed, so a queue that the watches have yet to bring is read directly.
pub async fn is_federated(shared: &Shared, local_queue: &Key) -> Result<bool, String> {
    if let Some(is_federated) = shared.routes.get(local_queue).and_then(|route| *route) {
        return Ok(is_federated);
    }
    let client = &shared.client;
    let checks = all(client, Resource::CHECK).await?;
    if !route::is_manager(&checks, &all(client, Resource::WORKER).await?) {
        return Ok(false);
    }
    let local = client.get(Resource::LOCAL_QUEUE, local_queue).await.map_err(failure)?.unwrap_or_default();
    let missing = match local.text("/spec/clusterQueue") {
        None => format!("LocalQueue {}", local_queue.name),
        Some(name) => match client.get(Resource::CLUSTER_QUEUE, &Key::global(name)).await.map_err(failure)? {
            None => format!("ClusterQueue {name}"),
            Some(queue) => match route::leads_to_workers(&decode(&queue)?, &checks) {
                None => format!("an AdmissionCheck of ClusterQueue {name}"),
                Some(is_federated) => return Ok(is_federated),
            },
        },
    };
    Err(route::why_undecided(&missing))
}

async fn all<T: DeserializeOwned>(client: &Client, resource: Resource) -> Result<Vec<T>, String> {
    Ok(client.list(resource, "", "").await.map_err(failure)?.iter().flat_map(decode).collect())
}

fn failure(error: Error) -> String {
    format!("cannot look up the job's queue: {error}")
}
