//! The admission check that asks a cluster autoscaler for nodes before a job starts.
//!
//! The wanted objects follow from the stored Workload alone, so a restart can come between any two writes.

mod answer;
mod check;
mod objects;
mod order;

use std::collections::BTreeMap;

pub use check::{RESOURCES, check_status};

use self::objects::Objects;
use self::order::Order;
use crate::api::{
    AdmissionCheck, AdmissionCheckState, CheckState, Note, Plan, Resource, Target, Workload, WorkloadStatus,
    keys,
};
use crate::store::Scene;

pub struct Inventory<'a> {
    /// The requests and templates that name the Workload as their controller.
    pub owned: &'a [Target],
    /// Why the last try to create an object failed.
    pub refusals: Option<&'a BTreeMap<Target, String>>,
}

/// Answers the Workload's provisioning checks in `status`, and returns the Events for that write.
pub fn provision(
    scene: Scene,
    workload: &Workload,
    inventory: &Inventory,
    status: &mut WorkloadStatus,
    plan: &mut Plan,
) -> Vec<Note> {
    let stored = &workload.status;
    let needs_nodes = stored.has_quota()
        && !stored.is_evicted()
        && !stored.is_finished()
        && !workload.metadata.is_deleting();
    let mut objects = Objects { scene, workload, inventory, plan, kept: Vec::new() };
    let mut notes = Vec::new();
    for state in status.admission_checks.iter_mut().filter(|_| needs_nodes) {
        let check = scene.store.named::<AdmissionCheck>(&state.name);
        let Some(check) = check.filter(|check| check.spec.controller_name == keys::PROVISIONING) else {
            continue;
        };
        let before = state.state;
        pursue(check, state, &mut objects);
        if state.state != before {
            notes.push(describe_change(workload, before, state));
        }
    }
    objects.sweep();
    notes
}

fn pursue(check: &AdmissionCheck, state: &mut AdmissionCheckState, objects: &mut Objects) {
    let (scene, workload, now) = (objects.scene, objects.workload, objects.scene.now);
    if matches!(state.state, CheckState::Retry | CheckState::Rejected) {
        // The answer is stored, so the request has served its purpose.
        return;
    }
    let is_admitted = workload.status.is_admitted();
    let order = check::settings(scene.store, check)
        .map_err(|(_, why)| format!("the check is not active: {why}"))
        .and_then(|settings| Order::new(scene, workload, state, settings));
    let order = match order {
        Ok(order) => order,
        // Nothing that the administrator edits stops a running job.
        Err(_) if is_admitted => return,
        Err(why) => return answer::wait(state, &why, now),
    };
    if order.lots.is_empty() {
        if !is_admitted {
            state.set(CheckState::Ready, "the provisioning request is not needed", now);
            state.pod_set_updates.clear();
        }
        return;
    }
    let request = objects.find(&order);
    match (objects.place(&order, request), request) {
        (_, Some(request)) => answer::follow(&order, request, state, now),
        (_, None) if is_admitted => {}
        (placed, None) => answer::wait(state, &placed.err().unwrap_or_default(), now),
    }
}

fn describe_change(workload: &Workload, before: CheckState, check: &AdmissionCheckState) -> Note {
    let mut message =
        format!("Admission check {} updated state from {before:?} to {:?}", check.name, check.state);
    if !check.message.is_empty() {
        message += &format!(" with message: {}", check.message);
    }
    Note::normal(Resource::WORKLOAD, &workload.metadata, "AdmissionCheckUpdated", message)
}
