//! Which containers a job's logs come from.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::LogOptions;
use crate::api::patch::{JsonPath, annotation};
use crate::api::{containers, keys};
use crate::overview::ListedJob;
use crate::user::pods::{JobPod, LogSource, PodFinder};

pub struct Container {
    pub log: LogSource,
    pub pod_uid: String,
    pub name: String,
    /// Its log will grow no more.
    pub has_ended: bool,
}

impl fmt::Display for Container {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pod/{}/{}", self.log.pod_name(), self.name)
    }
}

/// Those that have started.
pub async fn find(
    options: &LogOptions,
    job: &ListedJob<'_>,
    finder: &mut PodFinder<'_>,
) -> Result<Vec<Container>> {
    let (mut pods, mut found) = (finder.find(job).await?, Vec::new());
    if let Some(wanted) = options.container.as_deref().filter(|_| !pods.is_empty()) {
        // Another of its pods may be yet to come.
        let templates =
            Vec::from_iter(job.lead.spec.pod_sets.iter().map(|pod_set| pod_set.template.to_value()));
        let known =
            BTreeSet::from_iter(pods.iter().map(|it| &it.pod).chain(&templates).flat_map(container_names));
        let list = || Vec::from_iter(known.iter().copied()).join(", ");
        ensure!(known.contains(wanted), "{} has no container {wanted}, only {}", job.name, list());
    }
    pods.retain(|it| options.pod.as_ref().is_none_or(|choice| choice.takes(it.log.pod_name())));
    for JobPod { pod, log, .. } in &pods {
        found.extend(chosen(options, pod).into_iter().filter(|name| has_started(pod, name)).map(|name| {
            Container {
                log: log.clone(),
                pod_uid: pod.text("/metadata/uid").unwrap_or_default().into(),
                name: name.into(),
                has_ended: has_ended(pod, name),
            }
        }));
    }
    Ok(found)
}

fn container_names(pod: &Value) -> impl Iterator<Item = &str> {
    pod.items("/spec/initContainers")
        .iter()
        .chain(pod.items("/spec/containers"))
        .filter_map(|it| it.text("/name"))
}

fn chosen<'a>(options: &LogOptions, pod: &'a Value) -> Vec<&'a str> {
    let named = |wanted: &str| container_names(pod).find(|name| *name == wanted);
    match &options.container {
        _ if options.all_containers => container_names(pod).collect(),
        Some(wanted) => Vec::from_iter(named(wanted)),
        None => Vec::from_iter(
            annotation(pod, keys::DEFAULT_CONTAINER).and_then(named).or(pod.text("/spec/containers/0/name")),
        ),
    }
}

fn status<'a>(pod: &'a Value, name: &str) -> &'a Value {
    containers(pod).find(|status| status.at("/name") == name).unwrap_or(&Value::Null)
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
