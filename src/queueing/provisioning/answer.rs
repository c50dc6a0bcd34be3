//! Turning the autoscaler's conditions into the state of the check.

use std::collections::BTreeMap;
use std::time::Duration;

use super::desired::DesiredRequest;
use crate::api::{
    AdmissionCheckState, CheckState, Condition, PodSetUpdate, ProvisioningRequest, Time, backoff, keys,
    quoted,
};

const PROVISIONED: &str = "Provisioned";

pub fn follow(
    desired: &DesiredRequest,
    request: &ProvisioningRequest,
    check: &mut AdmissionCheckState,
    now: Time,
) {
    let conditions = &request.status.conditions;
    let holding = |type_| conditions.get(type_).filter(|_| conditions.is_true(type_));
    if let Some(failure) = holding("Failed") {
        retry(desired, request, failure, "failure", check, now);
    } else if let Some(revocation) = holding("CapacityRevoked") {
        check.set(CheckState::Rejected, quoted(&revocation.message), now);
    } else if desired.workload.status.is_admitted() {
        // The pods have taken the nodes, so the booking no longer matters.
    } else if let Some(expiry) = holding("BookingExpired") {
        retry(desired, request, expiry, "booking expired", check, now);
    } else if let Some(success) = holding(PROVISIONED) {
        check.set(CheckState::Ready, quoted(&success.message), now);
        check.pod_set_updates = pod_set_updates(desired, request);
    } else {
        let progress = holding("Accepted").and(conditions.get(PROVISIONED));
        wait(check, progress.map_or("", |progress| &progress.message), now);
    }
}

pub fn wait(check: &mut AdmissionCheckState, why: &str, now: Time) {
    check.set(CheckState::Pending, quoted(why), now);
    check.pod_set_updates.clear();
}

fn retry(
    desired: &DesiredRequest,
    request: &ProvisioningRequest,
    cause: &Condition,
    what: &str,
    check: &mut AdmissionCheckState,
    now: Time,
) {
    let (strategy, message) = (desired.settings.retry_strategy, quoted(&cause.message));
    if desired.attempt > strategy.backoff_limit_count {
        return check.set(CheckState::Rejected, message, now);
    }
    let seconds = |count: i32| Duration::from_secs(u64::try_from(count).unwrap_or(0));
    let (base, ceiling) = (seconds(strategy.backoff_base_seconds), seconds(strategy.backoff_max_seconds));
    let delay = backoff(base, ceiling, desired.attempt.unsigned_abs() - 1);
    // The autoscaler's stamp survives a restart here, but its clock may be off in either direction.
    let created = request.metadata.creation_timestamp.unwrap_or(now);
    let failed_at = cause.last_transition_time.max(created).min(now);
    check.set(CheckState::Retry, format!("Retrying after {what}: {message}"), failed_at);
    check.requeue_after_seconds = i32::try_from(delay.as_secs()).ok();
}

fn pod_set_updates(desired: &DesiredRequest, request: &ProvisioningRequest) -> Vec<PodSetUpdate> {
    let annotations = BTreeMap::from([
        (keys::CONSUMED_REQUEST.to_owned(), desired.name.clone()),
        (keys::CONSUMED_CLASS.to_owned(), request.spec.provisioning_class_name.clone()),
    ]);
    let details = &request.status.provisioning_class_details;
    let rules = desired.settings.pod_set_updates.iter().flat_map(|updates| &updates.node_selector);
    let node_selector: BTreeMap<_, _> = rules
        .filter_map(|rule| {
            Some((rule.key.clone(), details.get(&rule.value_from_provisioning_class_detail)?.clone()))
        })
        .collect();
    let update = |name: &&str| PodSetUpdate {
        name: (*name).to_owned(),
        annotations: annotations.clone(),
        node_selector: node_selector.clone(),
        ..PodSetUpdate::default()
    };
    desired.merged_pod_sets.iter().flat_map(|merged| &merged.pod_sets).map(update).collect()
}
