//! Which of the manager's LocalQueues lead to which workers.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::kinds;
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource, keys};
use crate::cli::admin::Admin;
use crate::cli::join::registry::members;
use crate::cli::join::rules;

pub struct Routes {
    pub workers: Vec<Value>,
    pub lists: Vec<Value>,
    pub checks: Vec<Value>,
    /// Of the kinds that the hub may use on a worker, those that the manager serves.
    pub kinds: BTreeSet<Resource>,
    cluster_queues: Vec<Value>,
    local_queues: Vec<Value>,
}

impl Routes {
    pub async fn read(manager: &Admin) -> Result<Self> {
        let all = async |resource: Resource| {
            manager
                .client
                .list(resource, "", "")
                .await
                .with_context(|| format!("cannot list {}", resource.plural))
        };
        let used = rules::reading().into_iter().chain(rules::dispatching());
        Ok(Self {
            workers: all(Resource::WORKER).await?,
            lists: all(Resource::WORKER_LIST).await?,
            checks: all(Resource::CHECK).await?,
            kinds: kinds::served(&manager.client, used.map(|rule| rule.resource)).await?,
            cluster_queues: all(Resource::CLUSTER_QUEUE).await?,
            local_queues: all(Resource::LOCAL_QUEUE).await?,
        })
    }

    pub fn lists_with(&self, worker: &str) -> BTreeSet<&str> {
        names(&self.lists, |list| members(list).contains(&worker))
    }

    /// The LocalQueues that the worker needs namesakes of.
    pub fn queues_to(&self, worker: &str) -> Vec<Key> {
        let names_one_of = |object: &Value, pointer, names: &BTreeSet<&str>| {
            object.text(pointer).is_some_and(|name| names.contains(name))
        };
        let lists = self.lists_with(worker);
        let checks = names(&self.checks, |check| {
            check.at("/spec/controllerName") == keys::MULTIKUEUE
                && names_one_of(check, "/spec/parameters/name", &lists)
        });
        let cluster_queues = names(&self.cluster_queues, |queue| {
            let entries = queue.items("/spec/admissionChecksStrategy/admissionChecks");
            entries.iter().any(|entry| names_one_of(entry, "/name", &checks))
        });
        let leads_there = |queue: &&Value| names_one_of(queue, "/spec/clusterQueue", &cluster_queues);
        self.local_queues.iter().filter(leads_there).map(Key::of).collect()
    }
}

fn names(objects: &[Value], is_wanted: impl Fn(&Value) -> bool) -> BTreeSet<&str> {
    objects
        .iter()
        .filter(|object| is_wanted(object))
        .filter_map(|object| object.text("/metadata/name"))
        .collect()
}
