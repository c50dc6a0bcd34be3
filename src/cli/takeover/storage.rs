//! Storing every object of a CRD in the current version, which needs stock's conversion webhook.

use anyhow::{Context, Result, ensure};
use futures::{TryStreamExt, stream};
use serde_json::{Value, json};

use super::leftovers::{CRD, CURRENT_VERSION};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource};
use crate::cli::admin::Admin;
use crate::cluster::Error;

const IN_FLIGHT: usize = 8;

/// Returns the number of objects.
pub async fn migrate(cluster: &Admin, crd: &Value) -> Result<usize> {
    let stores_current =
        |version: &Value| version.at("/name") == CURRENT_VERSION && version.at("/storage") == true;
    ensure!(
        crd.items("/spec/versions").iter().any(stores_current),
        "the CRD does not store {CURRENT_VERSION}; upgrade Kueue to v0.19 first"
    );
    // A `Resource` lasts for ever, and this command handles a dozen before it exits.
    let plural = crd.text("/spec/names/plural").unwrap_or_default().to_owned().leak();
    let resource = Resource { plural, ..Resource::WORKLOAD };
    let objects = cluster.client.list(resource, "", "").await?;
    // An empty patch changes no field, but the API server stores the object anew.
    let rewrite = async |object| match cluster
        .client
        .perform(resource, &Key::of(object), &Operation::Patch(json!({})))
        .await
    {
        Ok(_) | Err(Error::Status { is_missing_object: true, .. }) => Ok(()),
        Err(error) => Err(error).context(Key::of(object)),
    };
    stream::iter(objects.iter().map(Ok)).try_for_each_concurrent(IN_FLIGHT, rewrite).await?;
    let record = Operation::PatchStatus(json!({"status": {"storedVersions": [CURRENT_VERSION]}}));
    cluster.client.perform(CRD, &Key::of(crd), &record).await?;
    Ok(objects.len())
}
