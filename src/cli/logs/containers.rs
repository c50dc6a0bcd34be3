//! Which containers a job's logs come from.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::Args;
use super::routes::Routes;
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, Time, Workload, keys};
use crate::cli::admin::key_of;
use crate::cli::join::marks::annotation;
use crate::cli::terminal::printable;
use crate::cluster::Client;
use crate::overview::{self, ListedJob};

const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";

pub struct Container {
    pub client: Client,
    pub pod: Key,
    pub pod_uid: String,
    pub name: String,
    /// Its log will grow no more.
    pub has_ended: bool,
}

impl Container {
    /// What goes before each of its lines.
    pub fn label(&self, args: &Args, is_one_of_many: bool) -> String {
        if args.prefix || is_one_of_many { printable(&format!("[{self}] ")) } else { String::new() }
    }
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pod/{}/{}", self.pod.name, self.name)
    }
}

/// Those that have started.
pub async fn find(args: &Args, job: &ListedJob<'_>, routes: &mut Routes<'_>) -> Result<Vec<Container>> {
    // A queue without the MultiKueue check runs its jobs on the manager.
    let place = |part: &Workload| {
        Some(overview::cluster_of(part)).filter(|cluster| cluster.is_some() || part.status.is_admitted())
    };
    // An elastic job's pods may name an earlier Workload, or the first, which its later ones name too.
    let workloads: BTreeSet<&str> = job
        .workloads
        .iter()
        .flat_map(|workload| [Some(&*workload.metadata.name), workload.metadata.annotation(keys::SLICE_NAME)])
        .flatten()
        .collect();
    let mut found = Vec::new();
    for cluster in BTreeSet::from_iter(job.parts().filter_map(place)) {
        let (client, mut pods) = routes.pods(cluster.as_deref(), &job.name.namespace).await?;
        pods.retain(|pod| {
            let mut named =
                [keys::POD_WORKLOAD, keys::SLICE_NAME].into_iter().filter_map(|it| annotation(pod, it));
            named.any(|name| workloads.contains(name))
                && args.pod.as_ref().is_none_or(|prefix| key_of(pod).name.starts_with(prefix))
        });
        pods.sort_by_cached_key(order);
        for pod in &pods {
            found.extend(chosen(args, pod).into_iter().filter(|name| has_started(pod, name)).map(|name| {
                Container {
                    client: client.clone(),
                    pod: key_of(pod),
                    pod_uid: pod.text("/metadata/uid").unwrap_or_default().into(),
                    name: name.into(),
                    has_ended: has_ended(pod, name),
                }
            }));
        }
    }
    Ok(found)
}

/// A retry follows the pod that it replaces. A group's copies are all sent at once, so their ages
/// differ only by chance.
fn order(pod: &Value) -> (Option<Time>, Key) {
    let meta = Meta::deserialize(pod.at("/metadata")).unwrap_or_default();
    let is_member = meta.identifier(keys::GROUP_NAME).is_some();
    (meta.creation_timestamp.filter(|_| !is_member), meta.key())
}

fn chosen<'a>(args: &Args, pod: &'a Value) -> Vec<&'a str> {
    let names = |list| pod.items(list).iter().filter_map(|container| container.text("/name"));
    let all = || names("/spec/initContainers").chain(names("/spec/containers"));
    let named = |wanted: &str| all().find(|name| *name == wanted);
    match &args.container {
        _ if args.all_containers => all().collect(),
        Some(wanted) => Vec::from_iter(named(wanted)),
        None => Vec::from_iter(
            annotation(pod, DEFAULT_CONTAINER).and_then(named).or(names("/spec/containers").next()),
        ),
    }
}

fn status<'a>(pod: &'a Value, name: &str) -> &'a Value {
    let all = [pod.items("/status/initContainerStatuses"), pod.items("/status/containerStatuses")];
    all.into_iter().flatten().find(|status| status.at("/name") == name).unwrap_or(&Value::Null)
}

fn has_started(pod: &Value, name: &str) -> bool {
    match status(pod, name) {
        Value::Null => pod.text("/spec/nodeName").is_some() && pod.at("/status/phase") != "Pending",
        status => status.at("/state/waiting").is_null() || !status.at("/lastState/terminated").is_null(),
    }
}

fn has_ended(pod: &Value, name: &str) -> bool {
    let has_succeeded = status(pod, name).count("/state/terminated/exitCode") == Some(0);
    matches!(pod.text("/status/phase"), Some("Succeeded" | "Failed"))
        || (has_succeeded && pod.at("/spec/restartPolicy") != "Always")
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
            assert_eq!(pods.map(|pod| key_of(&pod).name.to_string()), expected);
        }
    }
}
