//! What keeps a job from running, cluster by cluster.

use std::collections::HashSet;

use serde::Serialize;

use super::advice::{advise, advise_on_pods};
use super::amounts::{Gauges, queue_gauges, requests};
use super::health::{HealthSummary, worker_gauges};
use super::job::ListedJob;
use super::state::{JobState, cluster_of, is_paused, why};
use super::waiting::WorkerWait;
use crate::api::{Cause, CheckState, Shortage, WorkerReason, Workload, by_worker};
use crate::store::Store;

#[derive(Serialize)]
pub struct JobObstacle {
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

impl JobObstacle {
    pub fn room(&self) -> Option<String> {
        let room = Vec::from_iter(self.free.iter().map(|(resource, gauge)| gauge.describe_room(resource)));
        (!room.is_empty()).then(|| room.join(", "))
    }
}

pub fn obstacles(job: &ListedJob, store: &Store) -> Vec<JobObstacle> {
    let (mut obstacles, mut seen) = (Vec::new(), HashSet::new());
    for workload in &job.workloads {
        for wait in WorkerWait::all(workload) {
            let reason = format!("{}; the job has waited since {}", wait.reason, wait.since);
            if seen.insert((Some(wait.cluster.clone()), wait.reason.to_owned())) {
                obstacles.push(JobObstacle {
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
        for Reason { cluster, text: reason, cause } in reasons(workload, store) {
            if seen.insert((cluster.clone(), reason.clone())) {
                obstacles.push(JobObstacle {
                    workload: workload.metadata.name.clone(),
                    free: room(workload, cluster.as_deref(), store)
                        .filter(|_| Shortage::is_mentioned_in(&reason))
                        .unwrap_or_default(),
                    fix: cause.map(|cause| advise(cause, cluster.as_deref(), workload)),
                    reason: Shortage::shorten(&reason),
                    cluster,
                });
            }
        }
    }
    let obstacle = |workload: &Workload, cluster, reason: &str, fix| JobObstacle {
        cluster,
        workload: workload.metadata.name.clone(),
        reason: reason.into(),
        free: Gauges::default(),
        fix,
    };
    if let Some((workload, trouble)) = job.trouble() {
        obstacles.push(obstacle(
            workload,
            cluster_of(workload),
            &trouble.message,
            advise_on_pods(&trouble.reason, &job.name),
        ));
    }
    if is_paused(job.lead) {
        let fix = format!("mkhub resume -n {} {}", job.name.namespace, job.name);
        obstacles.push(obstacle(job.lead, None, "keeps it out of the queue while it is paused", Some(fix)));
    }
    obstacles
}

/// Whether no cluster could admit it even with all of its quota free.
pub fn is_stuck(workload: &Workload) -> bool {
    let is_lasting = |text: &str| {
        matches!(
            Cause::of(text),
            Some(
                Cause::AboveCapacity
                    | Cause::NoDomain
                    | Cause::NoSuchLevel
                    | Cause::ResourceUncovered
                    | Cause::UntoleratedTaint
                    | Cause::NodeAffinity
                    | Cause::FlavorUnmatched
                    | Cause::ClusterSelector
                    | Cause::NamespaceMismatch
                    | Cause::InvalidRequests
                    | Cause::QueueMissing
                    | Cause::NamespaceMissing
                    | Cause::KindUnserved
                    | Cause::NameTaken
                    | Cause::WorkerClosed
            )
        )
    };
    let rules_it_out = |message: &str| match by_worker::parse(message) {
        Some(workers) => workers.into_iter().all(|(_, text)| is_lasting(text)),
        None => is_lasting(message),
    };
    match JobState::of(workload) {
        JobState::Blocked => true,
        JobState::Queued | JobState::Dispatching => why(workload).into_iter().any(rules_it_out),
        _ => false,
    }
}

/// What is said about one cluster, or without one, about the manager.
struct Reason {
    cluster: Option<String>,
    text: String,
    cause: Option<Cause>,
}

fn reasons(workload: &Workload, store: &Store) -> Vec<Reason> {
    let (state, status, mut found) = (JobState::of(workload), &workload.status, Vec::new());
    if state.has_ended() {
        return found;
    }
    let reason = |cluster: Option<&str>, text: &dyn ToString, cause| Reason {
        cluster: cluster.map(str::to_owned),
        text: text.to_string(),
        cause,
    };
    for message in why(workload) {
        match by_worker::parse(message) {
            Some(workers) => found
                .extend(workers.into_iter().map(|(name, text)| reason(Some(name), &text, Cause::of(text)))),
            None => found.push(reason(None, &message, Cause::of(message))),
        }
    }
    match state {
        JobState::Queued if found.is_empty() => {
            found.push(reason(None, &WorkerReason::Unconsidered, Some(Cause::Unconsidered)))
        }
        JobState::Dispatching if found.is_empty() => {
            let offers = &status.nominated_cluster_names;
            found.extend(offers.iter().map(|name| reason(Some(name), &WorkerReason::OfferUntaken, None)));
            for check in status.checks_in(CheckState::Pending).filter(|_| offers.is_empty()) {
                let text = format!("waits for its admission check {:?}", check.name);
                found.push(reason(None, &text, Some(Cause::AwaitsCheck)));
            }
        }
        JobState::Backoff => {
            if let Some(until) = status.requeue_state.as_ref().and_then(|state| state.requeue_at) {
                found.push(reason(None, &format!("keeps it out of the queue until {until}"), None));
            }
        }
        _ => {}
    }
    if let Some(host) = cluster_of(workload)
        && let Some(health) = store.named(&host).map(HealthSummary::of_worker)
        && let Some(fault) = health.fault()
    {
        found.push(reason(Some(&host), &fault, health.active.map(|_| Cause::WorkerInactive)));
    }
    found
}

fn room(workload: &Workload, cluster: Option<&str>, store: &Store) -> Option<Gauges> {
    let mut gauges = match cluster {
        Some(name) => worker_gauges(store.named(name)?),
        None => queue_gauges(store.named(store.cluster_queue_of(workload)?)?, None),
    };
    let requests = requests([workload].into_iter());
    gauges.retain(|resource, _| requests.contains_key(resource));
    Some(gauges)
}
