//! Whether the hub could make namespaces and LocalQueues on a worker with `mkhub.dev/cluster-queue`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::worker::{WorkerCheck, listed, permissions};
use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Resource, keys, names};
use crate::cli::join::rules;
use crate::cluster::Error;
use crate::federation::is_reserved_namespace;

impl WorkerCheck<'_> {
    /// `is_confined` if the hub may create jobs in some namespaces only, which must then exist already.
    pub(super) async fn check_teams(&mut self, is_confined: bool) -> Result<(), Error> {
        let Some(name) = self.team_queue else { return Ok(()) };
        let fix = |name: &str, by_hand: &str| match self.rejoin {
            Some(command) => format!("{command} --cluster-queue {name}"),
            None => by_hand.to_owned(),
        };
        let rename = fix("NAME", "correct the annotation on the MultiKueueCluster");
        if !names::is_dns_subdomain(name) {
            self.report
                .find(format!("{} is {name:?}, which is not a valid name", keys::CLUSTER_QUEUE), rename);
            return Ok(());
        }
        let grant = fix(name, "on the worker, add these to the role of the hub's account");
        match self.client.get(Resource::CLUSTER_QUEUE, &Key::global(name)).await {
            Ok(Some(_)) => {}
            Ok(None) => self.report.find(
                format!("{} names ClusterQueue {name}, which is missing", keys::CLUSTER_QUEUE),
                format!("create it on the worker, or: {rename}"),
            ),
            // Reported as a missing permission.
            Err(error) if error.code() == Some(403) => {}
            Err(error) => return Err(error),
        }
        let scopes: BTreeSet<&str> = match is_confined {
            true => self.queues.iter().map(|queue| &*queue.namespace).collect(),
            false => [""].into(),
        };
        for scope in scopes {
            let denied =
                self.denied(permissions(rules::making_teams(is_confined)), &Key::new(scope, "")).await?;
            if !denied.is_empty() {
                let place = if is_confined { format!(" in namespace {scope}") } else { String::new() };
                let problem =
                    format!("it has {}, but the hub may not {}{place}", keys::CLUSTER_QUEUE, listed(&denied));
                self.report.find(problem, &grant);
            }
        }
        Ok(())
    }

    /// Whether it is for the hub to make this LocalQueue, when a job needs it.
    pub(super) fn is_left_to_hub(&self, queue: &Key) -> bool {
        self.team_queue.is_some() && !is_reserved_namespace(&queue.namespace)
    }

    /// A LocalQueue cannot follow a change of the annotation.
    pub(super) fn note_if_outdated(&mut self, key: &Key, queue: &Value) {
        let behind = queue.text("/spec/clusterQueue").unwrap_or_default();
        let is_hubs = queue.at(&label_path(keys::MANAGED_BY)) == keys::MADE_BY_HUB;
        if let Some(name) = self.team_queue.filter(|name| is_hubs && *name != behind) {
            self.report.note(format!(
                "LocalQueue {key} still leads to {behind}; delete it there, and the hub makes one that leads to {name}"
            ));
        }
    }
}
