//! The Events that a change of status deserves.

use std::collections::BTreeSet;

use super::WorkloadFacts;
use crate::api::{
    AdmissionCheckState, CheckState, DeactivationCause, Event, PendingReason, Resource, WorkloadStatus, keys,
    quoted,
};
use crate::jobs::Job;

pub fn events(facts: &WorkloadFacts, new: &WorkloadStatus) -> Vec<Event> {
    let (meta, old, now) = (&facts.workload.metadata, &facts.workload.status, facts.context.now);
    let normal = |reason: &str, message: &str| Event::normal(Resource::WORKLOAD, meta, reason, message);
    let warning = |reason: &str, message: &str| Event::warning(Resource::WORKLOAD, meta, reason, message);
    let turned_true = |type_| new.holding(type_).filter(|_| !old.conditions.is_true(type_));
    let queue = new.cluster_queue().unwrap_or_default();
    // Each Event is a request, and a dispatched job's own status says that it has succeeded.
    let is_news = |job: &Job| !new.is_replaced() && (new.cluster_name.is_none() || !job.has_succeeded());
    let mut events = Vec::new();
    if turned_true(keys::QUOTA_RESERVED).is_some() {
        let queued =
            new.holding(keys::REQUEUED).map(|held| held.last_transition_time).or(meta.creation_timestamp);
        let waited = now.since(queued.unwrap_or(now)).as_secs();
        events.push(normal(
            keys::QUOTA_RESERVED,
            &format!("Quota reserved in ClusterQueue {queue}, wait time since queued was {waited}s"),
        ));
    }
    // For an admission on a worker, the hub's Event `MultiKueue` takes the place of this one.
    if turned_true(keys::ADMITTED).is_some() && new.cluster_name.is_none() {
        let waited = new
            .holding(keys::QUOTA_RESERVED)
            .map_or(0, |held| now.since(held.last_transition_time).as_secs());
        let message = format!("Admitted by ClusterQueue {queue}, wait time since reservation was {waited}s");
        events.push(normal(keys::ADMITTED, &message));
    }
    if let Some(waiting) =
        new.conditions.get(keys::QUOTA_RESERVED).filter(|_| !old.has_quota() && !new.has_quota())
        && old.conditions.get(keys::QUOTA_RESERVED).is_none_or(|earlier| earlier.message != waiting.message)
    {
        events.push(
            match meta.annotation(keys::GATED_BY).filter(|_| waiting.reason == keys::ADMISSION_GATED) {
                Some(gates) => normal(&waiting.reason, &format!("Workload admission is gated by: {gates}")),
                None if matches!(PendingReason::of(new), Some(PendingReason::Preempting(_))) => {
                    normal("PreemptedWorkload", &waiting.message)
                }
                None => warning(&waiting.reason, &waiting.message),
            },
        );
    }
    if let Some(unplaced) =
        new.conditions.get(keys::ADMITTED).filter(|it| it.reason == keys::AWAITS_PLACEMENT)
        && old.conditions.get(keys::ADMITTED).is_none_or(|earlier| earlier.message != unplaced.message)
    {
        events.push(warning("SecondPassFailed", &unplaced.message));
    }
    let hosts = |status: &WorkloadStatus| {
        let given = status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        BTreeSet::from_iter(
            given.flat_map(|it| &it.topology_assignment).flat_map(|it| it.leaves()).map(|it| it.0),
        )
    };
    if old.has_quota() && new.has_quota() && old.admission != new.admission {
        let failed = Vec::from_iter(hosts(old).difference(&hosts(new)).cloned()).join(", ");
        let message = format!("The pods of failed node(s) were given other places: {}", quoted(&failed));
        events.extend((!failed.is_empty()).then(|| normal("NodesReplaced", &message)));
    }
    let is_gated = |status: &WorkloadStatus| {
        status.conditions.reason(keys::QUOTA_RESERVED) == Some(keys::ADMISSION_GATED)
    };
    if is_gated(old) && !is_gated(new) && meta.annotation(keys::GATED_BY).is_none_or(str::is_empty) {
        events.push(normal("AdmissionGateCleared", "Admission gate cleared, workload is now admissible"));
    }
    if let Some(end) = turned_true(keys::FINISHED).filter(|_| new.is_replaced()) {
        events.push(normal(&end.reason, &end.message));
    }
    if let Some(preemption) = turned_true(keys::PREEMPTED) {
        events.push(normal(keys::PREEMPTED, &preemption.message));
    }
    if let Some(eviction) = turned_true(keys::EVICTED) {
        events.push(normal(&format!("{}{}", keys::EVICTION_EVENT, eviction.reason), &eviction.message));
    }
    if let Some(mark) = turned_true(keys::DEACTIVATION_TARGET) {
        let is_rejected = new.checks_in(CheckState::Rejected).next().is_some();
        let reason = if is_rejected { "AdmissionCheckRejected" } else { &mark.reason };
        let is_timed_out = mark.reason == DeactivationCause::MaximumExecutionTime.name();
        let message = match facts.workload.spec.maximum_execution_time_seconds.filter(|_| is_timed_out) {
            Some(limit) => format!("The maximum execution time ({limit}s) exceeded"),
            None => format!("Deactivated due to {}", mark.message),
        };
        events.push(warning(reason, &message));
    }
    if let (Some(_), Some(job)) = (turned_true(keys::FINISHED), facts.owner.job().filter(|job| is_news(job)))
    {
        events.push(job.event("FinishedWorkload", format!("Workload '{}' is declared finished", meta.key())));
    }
    events
}

/// Tells a job what the checks say that it waits for. MultiKueue's is left out: every dispatched job
/// waits for that one, and each Event is a request.
pub(super) fn check_updates(facts: &WorkloadFacts) -> Vec<Event> {
    let status = &facts.workload.status;
    if !status.has_quota() || status.is_admitted() || status.is_evicted() {
        return Vec::new();
    }
    let is_told = |check: &&AdmissionCheckState| {
        !check.message.is_empty() && facts.context.controller_of(&check.name) != Some(keys::MULTIKUEUE)
    };
    let pending = status.checks_in(CheckState::Pending).filter(is_told);
    let message =
        Vec::from_iter(pending.map(|check| format!("{}: {}", check.name, check.message))).join("; ");
    let parts = facts.owner.job().filter(|_| !message.is_empty()).into_iter().flat_map(Job::parts);
    parts.map(|part| part.event(keys::UPDATED_CHECK, &message)).collect()
}
