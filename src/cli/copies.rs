//! A manager's copies on one worker, for the commands after which no hub looks after them.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;

use super::admin::Admin;
use super::join::registry;
use crate::api::patch::JsonPath;
use crate::api::{Meta, Resource, keys};
use crate::cluster::Client;
use crate::jobs::{Job, KINDS};

const FIRST_ANSWER: Duration = Duration::from_secs(10);

/// Tells one manager's copies from those of another that shares the worker.
pub struct Ownership {
    manager: String,
    /// Copies from before the manager's stamp are known by their Workload.
    workloads: HashSet<String>,
}

pub struct Copies<'a> {
    pub worker: &'a Admin,
    /// The worker's name on the manager.
    pub name: &'a str,
    pub ownership: &'a Ownership,
}

impl Ownership {
    pub async fn read(manager: &Admin) -> Result<Self> {
        let workloads = manager.list_all(Resource::WORKLOAD, "").await?;
        let uids = workloads.iter().filter_map(|workload| workload.text("/metadata/uid")).map(str::to_owned);
        Ok(Self { manager: manager.cluster_id().await?, workloads: uids.collect() })
    }

    fn covers(&self, copy: &Value, worker: &str) -> bool {
        let meta = Meta::deserialize(copy.at("/metadata")).unwrap_or_default();
        let by_workload = || meta.annotation(keys::STAMP_UID).is_some_and(|uid| self.workloads.contains(uid));
        meta.annotation(keys::STAMP_CLUSTER) == Some(worker)
            && meta
                .identifier(keys::STAMP_MANAGER)
                .map_or_else(by_workload, |manager| manager == self.manager)
    }
}

/// The worker, with the hub's own credentials, provided that it answers from here.
pub async fn reach(manager: &Admin, namespace: &str, cluster: &Value) -> Result<Admin> {
    let (_, config) =
        registry::stored_access(manager, namespace, cluster).await?.context("it has no usable Secret")?;
    let worker = Admin { client: Client::new(config.clone())?, config };
    let answer = timeout(FIRST_ANSWER, worker.client.discover(Resource::WORKLOAD.api_version)).await;
    answer.ok().context("it does not answer")??;
    Ok(worker)
}

impl Copies<'_> {
    pub async fn workloads(&self) -> Result<Vec<Value>> {
        let mut copies = self.worker.list_all(Resource::WORKLOAD, keys::ORIGIN).await?;
        copies.retain(|copy| self.ownership.covers(copy, self.name));
        Ok(copies)
    }

    /// The job copies that `is_wanted` picks, of the kinds that the hub can have sent.
    pub async fn jobs(&self, is_wanted: impl Fn(&Job) -> bool) -> Result<Vec<(Resource, Value)>> {
        let mut found = Vec::new();
        for kind in KINDS.iter().filter(|kind| kind.shape().is_watched()) {
            let listed = match self.worker.client.list(kind.resource(), "", keys::ORIGIN).await {
                Err(error) if matches!(error.code(), Some(403 | 404)) => continue,
                listed => listed.with_context(|| format!("cannot list the {}", kind.resource().plural))?,
            };
            // What a copy makes may inherit its marks.
            let is_chosen = |job: Job| job.metadata.controller().is_none() && is_wanted(&job);
            let copies = listed.into_iter().filter(|copy| {
                self.ownership.covers(copy, self.name) && Job::decode(*kind, copy).is_ok_and(is_chosen)
            });
            found.extend(copies.map(|copy| (kind.resource(), copy)));
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_this_managers_copies_for_this_name_are_covered() {
        let ownership = Ownership { manager: "m".into(), workloads: ["known".into()].into() };
        for (manager, uid, cluster, expected) in [
            ("m", "unknown", "a", true),
            ("", "known", "a", true),
            ("", "unknown", "a", false),
            ("another", "known", "a", false),
            ("m", "known", "alias", false),
        ] {
            let marks =
                json!({keys::STAMP_MANAGER: manager, keys::STAMP_UID: uid, keys::STAMP_CLUSTER: cluster});
            assert_eq!(
                ownership.covers(&json!({"metadata": {"annotations": marks}}), "a"),
                expected,
                "{marks}"
            );
        }
    }
}
