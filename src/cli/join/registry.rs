//! A worker's objects on the manager: its Secret, its MultiKueueCluster, and its place in a list.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::choices::Choices;
use super::endpoint::Endpoint;
use super::marks::{self, Wanted};
use crate::api::patch::{JsonPath, annotation, to_json};
use crate::api::{Key, Operation, Resource, keys, names};
use crate::cli::admin::Admin;
use crate::cluster::kubeconfig;
use crate::cluster::token::{self, Grant};

const LONGEST_LIST: usize = 20;
/// Several `join`s may edit one list at the same time.
const LIST_EDIT_TRIES: usize = 20;

pub struct Registration<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
    pub cluster_id: &'a str,
    pub endpoint: &'a Endpoint,
    pub choices: &'a Choices,
}

impl Registration<'_> {
    /// `bound_secret_uid` is that of the worker's Secret to which the token is bound. A new one, or a new
    /// address, gives the manager's Secret a new name, and so the MultiKueueCluster a new generation. That
    /// is how `join` tells the hub's verdict on them from an older one.
    pub fn objects(&self, bound_secret_uid: &str, token: &str, grant: Option<&Grant>) -> [Wanted; 2] {
        let prefix = format!("{}-kubeconfig", self.name);
        let location =
            names::with_hash(&prefix, usize::MAX, &format!("{}{bound_secret_uid}", self.endpoint.0));
        let data = json!({"data": {"kubeconfig": self.endpoint.kubeconfig(token)}});
        let source = json!({"kubeConfig": {"locationType": "Secret", "location": location}});
        let cluster = json!({"metadata": {"labels": self.choices.labels}, "spec": {"clusterSource": source}});
        [
            Wanted::new(Resource::SECRET, Key::new(self.namespace, &location), data)
                .annotated(token::ANNOTATION, grant.map(|grant| to_json(grant).to_string()).as_deref()),
            Wanted::new(Resource::WORKER, Key::global(self.name), cluster)
                .annotated(keys::CLUSTER_QUEUE, self.choices.cluster_queue.as_deref())
                .annotated(marks::CLUSTER_ID, Some(self.cluster_id))
                .annotated(marks::CHOICES, Some(&to_json(self.choices).to_string()))
                .annotated(marks::SERVER, Some(self.endpoint.server())),
        ]
        .map(|object| object.labelled(marks::WORKER, self.name))
    }

    /// One worker has one name, and one name one worker.
    pub async fn refuse_clashes(&self, manager: &Admin) -> Result<()> {
        let clusters = manager.client.list(Resource::WORKER, "", "").await;
        for cluster in clusters.context("cannot list the manager's MultiKueueClusters")? {
            let (other, id) = (Key::of(&cluster).name, annotation(&cluster, marks::CLUSTER_ID));
            if *other == *self.name {
                ensure!(
                    id.is_none_or(|id| id == self.cluster_id),
                    "{other} is the name of another cluster; choose a new name, or run `mkhub leave {other}` first"
                );
                continue;
            }
            let is_same = match id {
                Some(id) => id == self.cluster_id,
                // Registered by hand, with credentials that cannot read kube-system.
                None => stored_access(manager, self.namespace, &cluster).await?.is_some_and(|(_, config)| {
                    config.cluster_url.to_string().trim_end_matches('/') == self.endpoint.server()
                }),
            };
            ensure!(!is_same, "this worker is already joined as {other}");
        }
        Ok(())
    }
}

/// The Secret that a MultiKueueCluster names and the settings in it, if it has a usable one.
pub async fn stored_access(
    manager: &Admin,
    namespace: &str,
    cluster: &Value,
) -> Result<Option<(Value, kube::Config)>> {
    let source = cluster.at("/spec/clusterSource/kubeConfig");
    let Some(name) = source.text("/location").filter(|_| source.at("/locationType") != "Path") else {
        return Ok(None);
    };
    let secret = manager.client.get(Resource::SECRET, &Key::new(namespace, name)).await?;
    Ok(secret.and_then(|secret| {
        let config = kubeconfig::vet(&BASE64_STANDARD.decode(secret.text("/data/kubeconfig")?).ok()?).ok()?;
        Some((secret, config))
    }))
}

/// The name of the MultiKueueConfig behind an AdmissionCheck, and the check itself if it must be made.
pub async fn list_behind(manager: &Admin, check: &str) -> Result<(String, Option<Wanted>)> {
    let (list, key) = (Resource::WORKER_LIST, Key::global(check));
    let Some(stored) = manager.client.get(Resource::CHECK, &key).await? else {
        let parameters = json!({"apiGroup": list.group(), "kind": list.kind, "name": check});
        let spec = json!({"spec": {"controllerName": keys::MULTIKUEUE, "parameters": parameters}});
        return Ok((check.to_owned(), Some(Wanted::new(Resource::CHECK, key, spec))));
    };
    let is_multikueue = stored.at("/spec/controllerName") == keys::MULTIKUEUE
        && stored.at("/spec/parameters/kind") == list.kind;
    match stored.text("/spec/parameters/name") {
        Some(name) if is_multikueue => Ok((name.to_owned(), None)),
        _ => bail!("AdmissionCheck {check} does not lead to a MultiKueueConfig; name another with --check"),
    }
}

pub fn members(list: &Value) -> Vec<&str> {
    list.items("/spec/clusters").iter().filter_map(Value::as_str).collect()
}

/// The request that puts `worker` on a list, unless it is there.
pub fn enlisting(name: &str, stored: Option<&Value>, worker: &str) -> Result<Option<Operation>> {
    let Some(stored) = stored else {
        let list =
            Wanted::new(Resource::WORKER_LIST, Key::global(name), json!({"spec": {"clusters": [worker]}}));
        return Ok(Some(Operation::Create(list.body)));
    };
    let listed = members(stored);
    if listed.contains(&worker) {
        return Ok(None);
    }
    ensure!(listed.len() < LONGEST_LIST, "MultiKueueConfig {name} is full; name another check with --check");
    Ok(Some(relisting(stored, &[&listed[..], &[worker]].concat())))
}

pub fn relisting(stored: &Value, members: &[&str]) -> Operation {
    let version = stored.at("/metadata/resourceVersion");
    Operation::Patch(json!({"metadata": {"resourceVersion": version}, "spec": {"clusters": members}}))
}

/// Sends what `edit` makes of the stored list, reading it again if someone else was quicker.
pub async fn edit_list(
    manager: &Admin,
    name: &str,
    edit: impl Fn(Option<&Value>) -> Result<Option<Operation>>,
) -> Result<()> {
    let (resource, key) = (Resource::WORKER_LIST, Key::global(name));
    for _ in 0..LIST_EDIT_TRIES {
        let Some(operation) = edit(manager.client.get(resource, &key).await?.as_ref())? else {
            return Ok(());
        };
        match manager.client.perform(resource, &key, &operation).await {
            Err(error) if error.code() == Some(409) => {}
            outcome => return outcome.map(drop).context(format!("cannot write MultiKueueConfig {name}")),
        }
    }
    bail!("MultiKueueConfig {name} keeps changing")
}
