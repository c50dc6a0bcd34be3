//! The writes to a Workload that are not to its status.

use serde_json::json;

use super::leftover_pods::{end_leftover_pods, unblock_deletion};
use super::{LeftoverPods, WorkloadFacts};
use crate::api::patch::JsonPath;
use crate::api::{
    Event, EvictionReason, Meta, Plan, PriorityClassKind, Request, Resource, Workload, WorkloadPriorityClass,
    keys,
};
use crate::jobs::Job;
use crate::queueing::eligibility::inherited_additions;
use crate::store::Owner;

/// The finalizer stays while the job `may_run_elsewhere`, since only the Workload records on which worker.
pub fn housekeep(facts: &WorkloadFacts, may_run_elsewhere: bool, plan: &mut Plan) {
    let (meta, status) = (&facts.workload.metadata, &facts.workload.status);
    let is_idle = match facts.owner {
        Owner::Job(job) => job.is_over() || job.has_moved_on_from(facts.workload) || facts.has_stopped(job),
        Owner::Nobody | Owner::Gone => true,
        Owner::Foreign(owner) => facts.context.is_turned_off(owner),
        Owner::Unseen => false,
    };
    // The hub takes the finalizer off a finished copy together with its own, which saves a request.
    let is_left_to_hub = status.is_finished() && meta.has_finalizer(keys::KEEP_RESULT);
    end_leftover_pods(facts, plan);
    if (status.is_finished() || (meta.is_deleting() && is_idle))
        && facts.leftover_pods == LeftoverPods::None
        && !(may_run_elsewhere || is_left_to_hub)
        && let Some(request) = Request::set_in_use(Resource::WORKLOAD, meta, false)
    {
        plan.send(request);
    } else if meta.is_deleting() {
        plan.requests.extend(unblock_deletion(facts));
    } else if facts.workload.spec.active
        && !status.is_finished()
        && status.conditions.is_true(keys::DEACTIVATION_TARGET)
    {
        plan.send(Request::patch(Resource::WORKLOAD, meta, json!({"spec": {"active": false}})));
    } else if let Some(request) = follow_class(facts).or_else(|| inherit_additions(facts)) {
        plan.send(request);
    } else {
        expire(facts, plan);
    }
}

/// Gives a Workload that was made by hand its class's new value. Any other gets its priority from its job,
/// or from the manager.
fn follow_class(facts: &WorkloadFacts) -> Option<Request> {
    let Workload { metadata: meta, spec, status } = facts.workload;
    let class =
        spec.priority_class_ref.as_ref().filter(|it| it.kind == PriorityClassKind::WorkloadPriorityClass)?;
    let value = facts.context.store.named::<WorkloadPriorityClass>(&class.name)?.value;
    // Comparing with the value last seen leaves a priority edited on the Workload alone.
    let seen = meta.annotation(keys::CLASS_VALUE).and_then(|text| text.parse::<i32>().ok());
    let is_by_hand = match facts.owner {
        Owner::Nobody => true,
        Owner::Job(job) => job.prebuilt_workload().is_some() && seen.is_some(),
        _ => false,
    };
    (is_by_hand && seen != Some(value) && meta.label(keys::ORIGIN).is_none() && !status.is_finished()).then(
        || {
            let mut patch = json!({"metadata": {"annotations": {keys::CLASS_VALUE: value.to_string()}}});
            patch.put("/spec/priority", seen.map(|_| value));
            Request::patch(Resource::WORKLOAD, meta, patch)
        },
    )
}

/// The next slice, or the manager, would not see them otherwise.
fn inherit_additions(facts: &WorkloadFacts) -> Option<Request> {
    let workload = Some(facts.workload).filter(|it| !it.status.is_finished())?;
    inherited_additions(facts.context.store, workload).with(facts.recalled).record(&workload.metadata)
}

fn expire(facts: &WorkloadFacts, plan: &mut Plan) {
    let (workload, retention, now) = (facts.workload, &facts.context.config.retention, facts.context.now);
    let deletion = |resource, meta: &Meta, what: &str| {
        let event =
            Event::normal(resource, meta, "Deleted", format!("Deleted {what} due to elapsed retention"));
        Request::delete(resource, meta).with_events([event])
    };
    if let Some(finished) = workload.status.holding(keys::FINISHED) {
        // An unfinished job would be given a new Workload, only to fail the same way.
        if (workload.status.is_replaced() || facts.owner.job().is_none_or(|job| job.is_finished()))
            && retention
                .after_finished
                .is_some_and(|period| plan.has_elapsed(finished.last_transition_time, period, now))
        {
            plan.send(deletion(Resource::WORKLOAD, &workload.metadata, "finished workload"));
        }
    } else if let Some(eviction) = workload.status.holding(keys::EVICTED)
        && !workload.spec.active
        && matches!(EvictionReason::of(eviction), Some(EvictionReason::Deactivated(Some(_))))
        && retention
            .after_deactivated
            .is_some_and(|period| plan.has_elapsed(eviction.last_transition_time, period, now))
    {
        match facts.owner {
            Owner::Job(job) if !job.metadata.is_deleting() => {
                let delete =
                    |part: &Job| deletion(part.resource(), &part.metadata, "job of deactivated workload");
                plan.requests.extend(job.parts().filter(|part| !part.metadata.is_deleting()).map(delete))
            }
            Owner::Nobody => {
                plan.send(deletion(Resource::WORKLOAD, &workload.metadata, "deactivated workload"))
            }
            _ => {}
        }
    }
}
