//! The admission check that asks a cluster autoscaler for nodes before a job starts.
//!
//! The wanted objects follow from the stored Workload alone, so a restart can come between any two writes.

mod answer;
mod check;
mod desired;
mod objects;

use std::collections::BTreeMap;

pub use check::{RESOURCES, check_status};

use self::desired::DesiredRequest;
use self::objects::ObjectWriter;
use crate::api::{
    AdmissionCheck, AdmissionCheckState, CheckState, Event, Plan, Resource, Target, Workload, WorkloadStatus,
    keys,
};
use crate::store::Context;

pub struct OwnedObjects<'a> {
    /// The requests and templates that name the Workload as their controller.
    pub owned: &'a [Target],
    /// Why the last try to create an object failed.
    pub refusals: Option<&'a BTreeMap<Target, String>>,
}

/// Answers the Workload's provisioning checks in `status`, and returns the Events for that write.
pub fn provision(
    context: Context,
    workload: &Workload,
    existing: &OwnedObjects,
    status: &mut WorkloadStatus,
    plan: &mut Plan,
) -> Vec<Event> {
    let stored = &workload.status;
    let needs_nodes = stored.has_quota()
        && !stored.is_evicted()
        && !stored.is_finished()
        && !workload.metadata.is_deleting();
    let mut objects = ObjectWriter { context, workload, existing, plan, kept: Vec::new() };
    let mut events = Vec::new();
    for state in status.admission_checks.iter_mut().filter(|_| needs_nodes) {
        let check = context.store.named::<AdmissionCheck>(&state.name);
        let Some(check) = check.filter(|check| check.spec.controller_name == keys::PROVISIONING) else {
            continue;
        };
        let before = state.state;
        pursue(check, state, &mut objects);
        if state.state != before {
            events.push(describe_change(workload, before, state));
        }
    }
    objects.sweep();
    events
}

fn pursue(check: &AdmissionCheck, state: &mut AdmissionCheckState, objects: &mut ObjectWriter) {
    let (context, workload, now) = (objects.context, objects.workload, objects.context.now);
    if matches!(state.state, CheckState::Retry | CheckState::Rejected) {
        // The answer is stored, so the request has served its purpose.
        return;
    }
    let is_admitted = workload.status.is_admitted();
    let desired = check::settings(context.store, check)
        .map_err(|(_, why)| format!("the check is not active: {why}"))
        .and_then(|settings| DesiredRequest::new(context, workload, state, settings));
    let desired = match desired {
        Ok(desired) => desired,
        // Nothing that the administrator edits stops a running job.
        Err(_) if is_admitted => return,
        Err(why) => return answer::wait(state, &why, now),
    };
    if desired.merged_pod_sets.is_empty() {
        if !is_admitted {
            state.set(CheckState::Ready, "the provisioning request is not needed", now);
            state.pod_set_updates.clear();
        }
        return;
    }
    let request = objects.find(&desired);
    match (objects.place(&desired, request), request) {
        (_, Some(request)) => answer::follow(&desired, request, state, now),
        (_, None) if is_admitted => {}
        (placed, None) => answer::wait(state, &placed.err().unwrap_or_default(), now),
    }
}

fn describe_change(workload: &Workload, before: CheckState, check: &AdmissionCheckState) -> Event {
    let mut message =
        format!("Admission check {} updated state from {before:?} to {:?}", check.name, check.state);
    if !check.message.is_empty() {
        message += &format!(" with message: {}", check.message);
    }
    Event::normal(Resource::WORKLOAD, &workload.metadata, "AdmissionCheckUpdated", message)
}
