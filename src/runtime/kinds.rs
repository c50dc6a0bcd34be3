//! The job kinds that this process handles.

use anyhow::{Context, ensure};
use kube::core::{ApiResource, GroupVersionKind};

use crate::api::Resource;
use crate::cluster::Client;
use crate::config::{Config, ExternalKind};
use crate::jobs::{self, External, JobKind};

pub async fn resolve(client: &Client, config: &Config) -> anyhow::Result<Vec<&'static dyn JobKind>> {
    let mut kinds = jobs::enabled(&config.frameworks);
    for external in &config.multi_kueue.external_kinds {
        let is_built_in =
            kinds.iter().any(|kind| kind.resource().is_named_by(&external.api_version(), &external.kind));
        ensure!(!is_built_in, "multiKueue.externalFrameworks: {external} is in integrations.frameworks too");
        kinds.push(look_up(client, external).await?);
    }
    Ok(kinds)
}

pub async fn external_owners(client: &Client, config: &Config) -> anyhow::Result<Vec<Resource>> {
    let mut resources = Vec::new();
    for external in &config.external_kinds {
        resources.push(look_up(client, external).await?.resource());
    }
    Ok(resources)
}

async fn look_up(client: &Client, external: &ExternalKind) -> anyhow::Result<&'static dyn JobKind> {
    let plural = plural(client, external).await.with_context(|| format!("cannot look up {external}"))?;
    Ok(External::leak(external.api_version(), external.kind.clone(), plural))
}

/// A CRD that is installed later is found under the usual plural.
async fn plural(client: &Client, external: &ExternalKind) -> anyhow::Result<String> {
    Ok(match client.plural_of(&external.api_version(), &external.kind).await? {
        Some(name) => name,
        None => {
            let plural = ApiResource::from_gvk(&GroupVersionKind::gvk(
                &external.group,
                &external.version,
                &external.kind,
            ))
            .plural;
            tracing::warn!("{external} is not served yet; waiting for it under the name {plural}");
            plural
        }
    })
}
