//! Reasons not to uninstall yet, each as a line for the administrator.

use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Resource, Time, keys};
use crate::cli::admin::Admin;
use crate::cluster;
use crate::overview::first_few;

const REPLICA_LABEL: &str = "app.kubernetes.io/name=mkhub";
/// Two renewals at the default pace, in case this machine's clock is ahead of the holder's.
const SHORTEST_WATCH: Duration = Duration::from_secs(4);
const LONGEST_WATCH: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(250);

/// Whatever still runs would put the webhooks and finalizers back, a standby included.
pub async fn controllers(
    admin: &Admin,
    namespace: &str,
    leases: impl Iterator<Item = &str>,
) -> Result<Vec<String>> {
    let mut pods =
        admin.client.list(Resource::POD, namespace, REPLICA_LABEL).await.context("cannot list the pods")?;
    pods.retain(|pod| !matches!(pod.text("/status/phase"), Some("Succeeded" | "Failed")));
    let replicas = (!pods.is_empty()).then(|| format!("mkhub's pods must go first: {}", names(pods.iter())));
    let mut lines = Vec::from_iter(replicas);
    for lease in leases.map(|name| Key::new(namespace, name)) {
        let holder =
            live_holder(admin, &lease).await.with_context(|| format!("cannot read Lease {lease}"))?;
        lines.extend(
            holder.map(|holder| format!("{holder} still holds Lease {lease}, and must be stopped first")),
        );
    }
    Ok(lines)
}

/// A leader whose role was deleted along with it cannot free its Lease, so the Lease is watched run out.
async fn live_holder(admin: &Admin, key: &Key) -> Result<Option<String>> {
    let read = async || {
        anyhow::Ok(admin.client.get(Resource::LEASE, key).await?.unwrap_or_default().at("/spec").clone())
    };
    let holder =
        |spec: &Value| spec.text("/holderIdentity").filter(|name| !name.is_empty()).map(str::to_owned);
    let first = read().await?;
    let remaining = remaining(&first, cluster::now());
    if holder(&first).is_none() || remaining > LONGEST_WATCH {
        return Ok(holder(&first));
    }
    let end = Instant::now() + remaining.max(SHORTEST_WATCH);
    while Instant::now() < end {
        sleep(POLL).await;
        let current = read().await?;
        if current != first {
            return Ok(holder(&current));
        }
    }
    Ok(None)
}

fn remaining(spec: &Value, now: Time) -> Duration {
    let seconds = spec.count("/leaseDurationSeconds").and_then(|seconds| u64::try_from(seconds).ok());
    let renewed_at = spec.text("/renewTime").and_then(|text| text.parse::<Time>().ok()).unwrap_or(now);
    Duration::from_secs(seconds.unwrap_or_default()).saturating_sub(now.since(renewed_at))
}

/// Workloads whose copy may run on a worker or that, seen from a worker, a manager still needs.
pub fn stranded_jobs(workloads: &[Value]) -> Option<String> {
    let is_finished = |workload: &Value| {
        let conditions = workload.items("/status/conditions");
        conditions
            .iter()
            .any(|condition| condition.at("/type") == keys::FINISHED && condition.at("/status") == "True")
    };
    // A deleted job's Workload is finished at once, and stays until its copy is stopped.
    let is_over =
        |workload: &Value| is_finished(workload) && workload.text("/metadata/deletionTimestamp").is_none();
    let is_federated = |workload: &Value| {
        // An eviction erases `clusterName` while the job may still run there.
        let is_placed = |condition: &Value| {
            matches!(condition.text("/type"), Some(keys::PLACED | keys::GIVEN_UP | keys::EARLIER_RUN))
                && condition.at("/status") != "False"
        };
        workload.text("/status/clusterName").is_some()
            || workload.items("/status/conditions").iter().any(is_placed)
            || !workload.items("/status/nominatedClusterNames").is_empty()
            || workload.text(&label_path(keys::ORIGIN)).is_some()
    };
    let stranded: Vec<_> =
        workloads.iter().filter(|workload| is_federated(workload) && !is_over(workload)).collect();
    (!stranded.is_empty()).then(|| {
        format!(
            "Federated jobs would be stranded; with mkhub running, let these end: {}",
            names(stranded.into_iter())
        )
    })
}

fn names<'a>(objects: impl ExactSizeIterator<Item = &'a Value>) -> String {
    first_few(objects.map(|object| Key::of(object).to_string()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_unfinished_federated_workloads_are_stranded() {
        let finished = json!([{"type": "Finished", "status": "True"}]);
        let workloads = [
            json!({"metadata": {"name": "local"}}),
            json!({"metadata": {"name": "done"}, "status": {"clusterName": "a", "conditions": finished}}),
            json!({"metadata": {"name": "placed"}, "status": {"clusterName": "a"}}),
            json!({"metadata": {"name": "offered"}, "status": {"nominatedClusterNames": ["a"]}}),
            json!({"metadata": {"name": "copy", "labels": {keys::ORIGIN: "multikueue"}}}),
            json!({"metadata": {"name": "evicted"}, "status": {"conditions": [{"type": keys::PLACED, "status": "Unknown"}]}}),
            json!({"metadata": {"name": "deleted", "deletionTimestamp": "2030-01-01T00:00:00Z"}, "status": {"conditions": [
                {"type": "Finished", "status": "True"}, {"type": keys::GIVEN_UP, "status": "True"}]}}),
        ];
        assert_eq!(stranded_jobs(&workloads[..2]), None);
        assert!(stranded_jobs(&workloads).unwrap().ends_with(": placed, offered, copy, evicted, deleted"));
    }

    #[test]
    fn a_lease_has_no_more_left_than_its_duration() {
        let now = "2030-01-01T00:00:10Z".parse().unwrap();
        for (renewed, seconds, left) in
            [("00:00:05.000000", 15, 10), ("00:00:00", 5, 0), ("09:00:00", 15, 15), ("00:00:10", -1, 0)]
        {
            let spec =
                json!({"renewTime": format!("2030-01-01T{renewed}Z"), "leaseDurationSeconds": seconds});
            assert_eq!(remaining(&spec, now), Duration::from_secs(left), "{spec}");
        }
    }
}
