//! What keeps a job from running, cluster by cluster.

use std::collections::HashSet;

use serde::Serialize;

use super::advice::advise;
use super::brief;
use crate::api::names::is_dns_subdomain;
use crate::api::{CheckState, Workload};
use crate::cli::fleet::{self, Gauges, Health, Job, State, Wait};
use crate::store::Store;

#[derive(Serialize)]
pub struct Obstacle {
    /// Absent for the manager.
    pub cluster: Option<String>,
    /// The first Workload that meets it.
    pub workload: String,
    pub reason: String,
    /// That cluster's quota for what the job asks for, if quota is in the way and the caller may see it.
    #[serde(rename = "quota")]
    pub free: Gauges,
    pub fix: Option<String>,
}

pub fn of(job: &Job, store: &Store) -> Vec<Obstacle> {
    let (mut obstacles, mut seen) = (Vec::new(), HashSet::new());
    for workload in &job.workloads {
        for wait in Wait::all(workload) {
            let reason = format!("{}; the job has waited since {}", wait.reason, wait.since);
            if seen.insert((Some(wait.cluster.clone()), wait.reason.to_owned())) {
                obstacles.push(Obstacle {
                    workload: workload.metadata.name.clone(),
                    free: Gauges::default(),
                    fix: Some(wait.fix()),
                    reason,
                    cluster: Some(wait.cluster),
                });
            }
        }
    }
    for workload in job.parts() {
        for (cluster, reason) in reasons(workload, store) {
            if seen.insert((cluster.clone(), reason.clone())) {
                obstacles.push(Obstacle {
                    workload: workload.metadata.name.clone(),
                    free: room(workload, cluster.as_deref(), store)
                        .filter(|_| reason.contains("insufficient"))
                        .unwrap_or_default(),
                    fix: advise(&reason, cluster.as_deref(), workload),
                    reason: brief(&reason),
                    cluster,
                });
            }
        }
    }
    obstacles
}

fn reasons(workload: &Workload, store: &Store) -> Vec<(Option<String>, String)> {
    let (state, status, mut found) = (State::of(workload), &workload.status, Vec::new());
    if state.has_ended() {
        return found;
    }
    for message in fleet::why(workload) {
        match by_worker(message) {
            Some(reasons) => {
                found.extend(reasons.into_iter().map(|(name, why)| (Some(name.into()), why.into())))
            }
            None => found.push((None, message.to_owned())),
        }
    }
    match state {
        State::Queued if found.is_empty() => found.push((None, "has not considered it yet".into())),
        State::Dispatching if found.is_empty() => {
            let offers = status.nominated_cluster_names.iter();
            found.extend(offers.map(|name| (Some(name.clone()), "has not taken the offer yet".into())));
            let checks =
                status.checks_in(CheckState::Pending).filter(|_| status.nominated_cluster_names.is_empty());
            found.extend(
                checks.map(|check| (None, format!("waits for its admission check {:?}", check.name))),
            );
        }
        State::Backoff => {
            let until = status.requeue_state.as_ref().and_then(|state| state.requeue_at);
            found.extend(until.map(|until| (None, format!("keeps it out of the queue until {until}"))));
        }
        _ => {}
    }
    if let Some(host) = fleet::cluster_of(workload) {
        let fault = store.named(&host).and_then(|cluster| Health::of_worker(cluster).fault());
        found.extend(fault.map(|fault| (Some(host), fault)));
    }
    found
}

fn room(workload: &Workload, cluster: Option<&str>, store: &Store) -> Option<Gauges> {
    let mut gauges = match cluster {
        Some(name) => fleet::worker_gauges(store.named(name)?),
        None => fleet::queue_gauges(store.named(fleet::cluster_queue(store, workload)?)?, None),
    };
    let requests = fleet::requests([workload].into_iter());
    gauges.retain(|resource, _| requests.contains_key(resource));
    Some(gauges)
}

/// Takes apart `...: "a" reason; "b" reason`, also where an eviction's message has it in brackets.
fn by_worker(message: &str) -> Option<Vec<(&str, &str)>> {
    if let Some(only) = entry(message) {
        return Some(vec![only]);
    }
    let starts_after = |separator: &'static str, text| {
        str::match_indices(text, separator)
            .map(|(at, _)| at)
            .filter(move |at| entry(&text[at + 2..]).is_some())
    };
    let (lead_in, list) = message.split_at(starts_after(": ", message).next()?);
    let list = list.strip_suffix(')').filter(|_| lead_in.contains('(')).unwrap_or(list);
    let bounds: Vec<_> = [0].into_iter().chain(starts_after("; ", list)).chain([list.len()]).collect();
    bounds.windows(2).map(|bounds| entry(list.get(bounds[0] + 2..bounds[1])?)).collect()
}

fn entry(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.strip_prefix('"')?.split_once('"')?;
    let reason = rest.strip_prefix(' ').filter(|reason| reason.starts_with(char::is_lowercase))?;
    is_dns_subdomain(name).then_some((name, reason))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_worker_gets_its_own_reason() {
        let message = r#"No worker cluster has admitted the workload: "a" has no room: x; y: "z"; "b.1" is inactive (Gone)"#;
        let expected = Some(vec![("a", r#"has no room: x; y: "z""#), ("b.1", "is inactive (Gone)")]);
        assert_eq!(by_worker(message), expected);
        let eviction = format!(r#"Evicted due to AdmissionCheck in Retry state: "check" ({message})"#);
        assert_eq!(by_worker(&eviction), expected);
        for other in ["", ": ", r#": "é"#, r#"Workload evicted on worker cluster: "a", resetting"#] {
            assert_eq!(by_worker(other), None);
        }
    }
}
