//! A group of Pods, which is admitted as one and whose Workload has the group's name.

use std::collections::BTreeMap;

use serde_json::Value;

use super::elastic::first_in_line;
use super::replacement::keeps_its_place;
use super::workload::{self, cannot_compose, discard, finish};
use super::{MISSING_WORKLOAD, control, coverage, named_workload, release, why_stopped};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{FinishReason, Meta, Plan, PodSet, Request, Workload, incomplete_group, keys};
use crate::jobs::{self, ChargeDigest, Job};
use crate::store::Context;

pub fn reconcile(context: Context, group: &Job, plan: &mut Plan) {
    let stored = context.store.get::<Workload>(&group.metadata.key());
    // The result must be on the Workload before the Pods that make it up may go.
    let is_recorded = stored.is_none_or(|workload| workload.status.is_finished());
    let is_over = group.metadata.is_deleting() || (group.is_finished() && is_recorded);
    let is_dispensable = |pod: &&Job| is_over || (pod.metadata.is_deleting() && !pod.has_succeeded());
    plan.requests.extend(group.parts().filter(is_dispensable).filter_map(release));
    if group.is_finished() || group.metadata.is_deleting() {
        return;
    }
    let stop = |why: &str, plan: &mut Plan| {
        plan.requests.extend(group.parts().filter_map(|pod| control::stop_pod(pod, why, context.now)));
    };
    let is_prebuilt = group.prebuilt_workload().is_some();
    let Some(workload) =
        stored.filter(|workload| is_prebuilt || workload.metadata.is_marked(keys::GROUP_WORKLOAD))
    else {
        stop(MISSING_WORKLOAD, plan);
        return match stored {
            Some(_) => {
                plan.events.push(group.warning(
                    "WorkloadNameConflict",
                    "A Workload that is no pod group's has the group's name",
                ))
            }
            None if is_prebuilt => {}
            None => create(context, group, plan),
        };
    };
    if !is_prebuilt && !sync_workload(context, group, workload, plan) {
        return;
    }
    // If the Pods belong to a StatefulSet or LeaderWorkerSet, that owns the Workload instead.
    let is_its_own = jobs::set::parent_of(&group.metadata).is_none();
    let members = || {
        group
            .parts()
            .filter(|pod| pod.fills_a_place() && named_workload(context, pod, &group.metadata.name).is_some())
    };
    let adoption =
        workload::share(workload, members().filter(|_| is_its_own && !workload.status.is_finished()));
    let is_owned = adoption.is_none() && !workload.metadata.owner_references.is_empty();
    plan.requests.extend(adoption);
    match why_stopped(workload) {
        Some(why) => stop(why, plan),
        None if is_owned && !context.is_dispatched(workload) => {
            let is_terminating = |pod: &&Job| {
                let has_started = pod.pod.as_ref().is_some_and(|facts| !facts.is_gated);
                has_started && pod.metadata.is_deleting() && keeps_its_place(pod, context.now, plan)
            };
            let roles = by_role(members().chain(group.parts().filter(is_terminating)));
            start(context, &roles, workload, is_prebuilt, plan)
        }
        None => {}
    }
}

fn by_role<'a>(pods: impl Iterator<Item = &'a Job>) -> BTreeMap<String, Vec<&'a Job>> {
    let mut roles = BTreeMap::<_, Vec<_>>::new();
    pods.for_each(|pod| roles.entry(pod.role()).or_default().push(pod));
    roles
}

/// Whether it has not started, here or on a worker.
fn is_waiting(pod: &Job) -> bool {
    pod.pod.as_ref().is_some_and(|facts| facts.is_gated && !facts.shows_a_run)
}

/// Members with one role are one pod set, so each with another charge gets a role of its own.
fn split_role(pods: &[&Job], charge: ChargeDigest) -> Vec<Request> {
    let rename = |pod: &&Job| {
        let (old, role) = (pod.to_value(), Some(pod.distinct_role()).filter(|role| *role != pod.role())?);
        let mut new = old.clone();
        new.put(&annotation_path(keys::ROLE), role);
        Some(pod.edit(&old, &new))
    };
    pods.iter().filter(|pod| is_waiting(pod) && !pod.is_charged(charge)).filter_map(rename).collect()
}

fn create(context: Context, group: &Job, plan: &mut Plan) {
    let size = group.group_size().unwrap_or(usize::MAX);
    let members: Vec<_> = group.parts().filter(|pod| pod.fills_a_place()).take(size).collect();
    let is_fast = group.metadata.is_marked(keys::GROUP_FAST_ADMISSION);
    if members.is_empty() || (members.len() < size && !is_fast) {
        let why = incomplete_group(&group.metadata.name);
        return plan.events.push(cannot_compose(group, why));
    }
    if let Some(odd) = members
        .iter()
        .find(|pod| (pod.queue_name(), pod.group_size()) != (group.queue_name(), group.group_size()))
    {
        let why =
            format!("Pod {} has another queue or total count than the rest of its group", odd.metadata.name);
        return plan.events.push(cannot_compose(group, why));
    }
    let like_the_first = |pods: &Vec<&Job>| Some(split_role(pods, pods.first()?.pod.as_ref()?.charge));
    let renamings =
        Vec::from_iter(by_role(members.iter().copied()).values().filter_map(like_the_first).flatten());
    if !renamings.is_empty() {
        return plan.requests.extend(renamings);
    }
    let pod_set = |(role, pods): (String, Vec<&Job>)| {
        let first = pods.first()?;
        let count = i32::try_from(if is_fast { size } else { pods.len() }).ok()?;
        Some(PodSet {
            name: role,
            count,
            ..first.pod_set_sources(&first.to_value(), &Value::Null).first()?.into()
        })
    };
    let described = members.iter().copied().take(if is_fast { 1 } else { size });
    let metadata = Meta {
        name: group.metadata.name.clone(),
        annotations: [(keys::GROUP_WORKLOAD.to_owned(), "true".to_owned())].into_iter().collect(),
        owner_references: members.iter().map(|pod| pod.reference(false)).collect(),
        ..Meta::default()
    };
    workload::create(
        context,
        group,
        &group.to_value(),
        metadata,
        by_role(described).into_iter().filter_map(pod_set).collect(),
        plan,
    );
}

/// Keeps a Workload that mkhub made in step with the Pods. Returns whether it is still theirs.
fn sync_workload(context: Context, group: &Job, workload: &Workload, plan: &mut Plan) -> bool {
    let roles = by_role(group.parts().filter(|pod| pod.fills_a_place()));
    let pod_set = |role: &str| workload.spec.pod_sets.iter().find(|pod_set| pod_set.name == role);
    let is_left_over = workload.status.finish_reason() == Some(FinishReason::OwnerNotFound);
    let unmatched = roles.iter().find(|(role, _)| pod_set(role).is_none()).and_then(|(_, pods)| pods.first());
    let is_outdated = unmatched.is_some() && !workload.status.has_quota();
    if is_left_over || is_outdated || workload::has_left_its_queue(group, workload) {
        plan.requests.extend(discard(group, workload));
        return false;
    }
    plan.events
        .extend(unmatched.map(|pod| {
            cannot_compose(pod, "The Pod matches none of those that its group was admitted with")
        }));
    for (pods, pod_set) in roles.iter().filter_map(|(role, pods)| Some((pods, pod_set(role)?))) {
        let renamings = split_role(pods, ChargeDigest::of(&pod_set.template.to_value()));
        if !renamings.is_empty() {
            plan.requests.extend(renamings);
            continue;
        }
        let mut pods = pods.clone();
        pods.sort_by_key(|pod| is_waiting(pod));
        for excess in pods.into_iter().skip(usize::try_from(pod_set.count).unwrap_or(0)) {
            let event = excess.event("ExcessPodDeleted", "Excess pod deleted");
            plan.requests.extend(
                (!excess.metadata.is_deleting())
                    .then(|| Request::delete(excess.resource(), &excess.metadata).with_events([event])),
            );
        }
    }
    if !workload.metadata.is_deleting() {
        plan.requests.extend(workload::update(context, group, &group.to_value(), workload, None));
    }
    true
}

fn start(
    context: Context,
    roles: &BTreeMap<String, Vec<&Job>>,
    workload: &Workload,
    is_prebuilt: bool,
    plan: &mut Plan,
) {
    for (pod_set, pods) in
        workload.spec.pod_sets.iter().filter_map(|pod_set| Some((pod_set, roles.get(&*pod_set.name)?)))
    {
        let (mut waiting, started): (Vec<&Job>, Vec<_>) =
            pods.iter().partition(|pod| pod.is_suspended && !pod.is_over());
        let charge = ChargeDigest::of(&pod_set.template.to_value());
        waiting.retain(|pod| is_prebuilt || pod.is_charged(charge));
        // In a serving group a finished Pod is replaced, so it does not count against the pod set.
        let taken = started
            .iter()
            .filter(|pod| !pod.is_finished() || !pod.metadata.is_marked(keys::GROUP_SERVING))
            .count();
        for pod in first_in_line(waiting, pod_set, taken) {
            let json = pod.to_value();
            let is_covered = match jobs::set::parent_of(&pod.metadata) {
                Some(_) => coverage::is_charged(context, &json, (workload, pod_set), plan),
                None => !is_prebuilt || coverage::fits_prebuilt(context, &json, (workload, pod_set), plan),
            };
            if !is_covered {
                return;
            }
            match control::start(
                context,
                pod,
                &json,
                workload,
                pod.pod_set_sources(&json, &Value::Null).iter().zip([pod_set]),
            ) {
                Ok(request) => plan.send(request),
                Err(why) => {
                    return plan.requests.extend(finish(
                        context,
                        workload,
                        FinishReason::FailedToStart,
                        &why,
                    ));
                }
            }
        }
    }
}
