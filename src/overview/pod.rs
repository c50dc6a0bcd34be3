//! What a list of a job's pods says about each.

use serde::Serialize;
use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{Time, containers, trouble_of};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSummary<'a> {
    pub name: &'a str,
    /// Absent for the manager.
    pub cluster: Option<&'a str>,
    pub node: Option<&'a str>,
    pub phase: &'a str,
    pub restarts: i64,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub created_at: Option<Time>,
}

impl<'a> PodSummary<'a> {
    pub fn of(cluster: Option<&'a str>, pod: &'a Value) -> Self {
        let (name, trouble) = (pod.text("/metadata/name").unwrap_or_default(), trouble_of(pod));
        let passing = match pod.text("/metadata/deletionTimestamp") {
            Some(_) => Some("Terminating"),
            None => containers(pod).find_map(|container| container.text("/state/waiting/reason")),
        };
        Self {
            name,
            cluster,
            node: pod.text("/spec/nodeName"),
            phase: pod.text("/status/phase").unwrap_or("Pending"),
            restarts: containers(pod)
                .filter_map(|container| container.count("/restartCount"))
                .map(i64::from)
                .sum(),
            reason: trouble.as_ref().map(|it| &*it.reason).or(passing).map(str::to_owned),
            message: trouble.map(|it| it.describe(&format!("pod {name}"))),
            created_at: pod.text("/metadata/creationTimestamp").and_then(|time| time.parse().ok()),
        }
    }
}
