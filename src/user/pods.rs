//! Finding a job's pods, wherever they are. Those on a worker come through the manager's fleet API.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::Stream;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::Value;

use crate::api::patch::{JsonPath, annotation};
use crate::api::{Key, Meta, Resource, Time, Workload, keys};
use crate::cluster::{Client, Error};
use crate::overview::{self, ListedJob};

pub struct PodFinder<'a> {
    pub manager: &'a Client,
    pub contexts: Option<Box<dyn WorkerContexts + 'a>>,
}

/// The caller's own way to each worker.
pub trait WorkerContexts: Send {
    /// The pods that were sent to `worker`, and the way to them.
    fn pods<'a>(
        &'a mut self,
        worker: &'a str,
        namespace: &'a str,
    ) -> BoxFuture<'a, Result<(Client, Vec<Value>)>>;
}

pub struct JobPod {
    /// `None` for the manager.
    pub cluster: Option<String>,
    pub pod: Value,
    pub log: LogSource,
}

#[derive(Clone)]
pub struct LogSource {
    client: Client,
    pod: Key,
    /// The Workload by which the manager serves it.
    through: Option<Key>,
}

impl PodFinder<'_> {
    pub async fn find(&mut self, job: &ListedJob<'_>) -> Result<Vec<JobPod>> {
        // A queue without the MultiKueue check runs its jobs on the manager.
        let place = |part: &Workload| {
            Some(overview::cluster_of(part)).filter(|cluster| cluster.is_some() || part.status.is_admitted())
        };
        let (namespace, mut found) = (&job.name.namespace, Vec::new());
        for cluster in BTreeSet::from_iter(job.parts().filter_map(place)) {
            let mut add = |client: &Client, through: Option<&Key>, pod: Value| {
                let log = LogSource { client: client.clone(), pod: Key::of(&pod), through: through.cloned() };
                found.push(JobPod { cluster: cluster.clone(), pod, log });
            };
            let (client, pods) = match (&cluster, &mut self.contexts) {
                (Some(worker), Some(contexts)) => contexts.pods(worker, namespace).await?,
                (None, _) => {
                    let pods = self.manager.list(Resource::POD, namespace, "").await;
                    (self.manager.clone(), pods.context("cannot list the pods on the manager")?)
                }
                (Some(_), None) => {
                    for part in job.parts().filter(|part| overview::cluster_of(part) == cluster) {
                        let key = part.metadata.key();
                        let pods = remote_objects(self.manager, &key, "pods").await?;
                        pods.into_iter().for_each(|pod| add(self.manager, Some(&key), pod));
                    }
                    continue;
                }
            };
            named_by(job, pods).into_iter().for_each(|pod| add(&client, None, pod));
        }
        // Two slices of an elastic job have the same pods.
        let mut seen = HashSet::new();
        found.retain(|it| seen.insert((it.cluster.clone(), it.log.pod.clone())));
        found.sort_by_cached_key(|it| (it.cluster.clone(), order(&it.pod)));
        Ok(found)
    }
}

impl LogSource {
    pub fn pod_name(&self) -> &str {
        &self.pod.name
    }

    pub async fn open(
        self,
        mut options: Vec<(&str, String)>,
    ) -> Result<impl Stream<Item = Result<Bytes, Error>> + use<>, Error> {
        options.extend(self.through.is_some().then(|| ("pod", self.pod.name.to_string())));
        let place =
            self.through.as_ref().map_or((Resource::POD, &self.pod), |key| (Resource::FLEET_WORKLOAD, key));
        self.client.pod_log(place, &options).await
    }
}

/// The Workload's `pods` or `events` on its worker.
pub async fn remote_objects(manager: &Client, workload: &Key, subresource: &str) -> Result<Vec<Value>> {
    let (mut objects, mut position) = (Vec::new(), String::new());
    loop {
        let options = [("continue", &*position)];
        let page =
            match manager.get_subresource(Resource::FLEET_WORKLOAD, workload, subresource, &options).await {
                Err(Error::Status { is_missing_object: true, .. }) => return Ok(objects),
                Err(error) if error.code() == Some(404) => bail!(
                    "the manager does not serve {}; `mkhub doctor` tells an administrator why",
                    Resource::FLEET_WORKLOAD.group()
                ),
                page => page.with_context(|| format!("cannot list the job's {subresource}"))?,
            };
        objects.extend_from_slice(page.items("/items"));
        match page.text("/metadata/continue") {
            Some(next) if *next > *position => position = next.into(),
            _ => return Ok(objects),
        }
    }
}

/// An elastic job's pods may name an earlier Workload, or the first, which its later ones name too.
fn named_by(job: &ListedJob, mut pods: Vec<Value>) -> Vec<Value> {
    let metadata = job.workloads.iter().map(|workload| &workload.metadata);
    let names = BTreeSet::from_iter(
        metadata.flat_map(|it| [Some(&*it.name), it.annotation(keys::SLICE_NAME)]).flatten(),
    );
    pods.retain(|pod| {
        let mut named =
            [keys::POD_WORKLOAD, keys::SLICE_NAME].into_iter().filter_map(|it| annotation(pod, it));
        named.any(|name| names.contains(name))
    });
    pods
}

/// A retry follows the pod that it replaces. A group's copies are all sent at once, so their ages
/// differ only by chance.
fn order(pod: &Value) -> (Option<Time>, Key) {
    let meta = Meta::deserialize(pod.at("/metadata")).unwrap_or_default();
    let is_member = meta.identifier(keys::GROUP_NAME).is_some();
    (meta.creation_timestamp.filter(|_| !is_member), meta.key())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_jobs_pods_go_by_age_and_a_groups_by_name() {
        for (labels, expected) in [(json!({}), ["b", "a"]), (json!({keys::GROUP_NAME: "ring"}), ["a", "b"])] {
            let mut pods = [("b", "2026-01-01T00:00:00Z"), ("a", "2026-01-01T00:00:01Z")].map(|(name, time)| {
                json!({"metadata": {"name": name, "creationTimestamp": time, "labels": labels}})
            });
            pods.sort_by_cached_key(order);
            assert_eq!(pods.map(|pod| Key::of(&pod).name.to_string()), expected);
        }
    }
}
