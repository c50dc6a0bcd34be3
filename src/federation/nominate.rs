//! Which workers are offered a Workload, and telling the user why none has taken it.

use std::time::Duration;

use super::memory::Memory;
use super::placement::State;
use super::view::{Standing, View};
use crate::api::{CheckState, MultiKueueCluster, Plan, Workload, WorkloadStatus, keys, quoted};
use crate::config::Dispatcher;

const UNADMITTED: &str = "No worker cluster has admitted the workload";
/// How long the incremental dispatcher waits before it adds more workers.
const ROUND: Duration = Duration::from_secs(300);
/// How long a worker may leave a copy without status before the user is told.
const PATIENCE: Duration = Duration::from_secs(5);

/// Works on the next status, so that a reservation and its nominations are one write.
pub fn nominate(view: &View, memory: &Memory, status: &mut WorkloadStatus, plan: &mut Plan) {
    let is_taking_back = view.placement.as_ref().is_some_and(|placement| placement.state == State::Lost)
        && view.host.is_some_and(|host| view.is_up(host));
    if !view.is_offering(status) || view.job().is_none_or(|job| job.is_finished()) || is_taking_back {
        return;
    }
    if let Some(why) = view.missing_companion().or_else(|| view.follow_kin(status)) {
        return view.explain(status, why);
    }
    let (listed, now) = (view.listed(status), view.scene.now);
    let wanted = match view.scene.config.multi_kueue.dispatcher {
        Dispatcher::AllAtOnce => Some(listed.len()),
        Dispatcher::Incremental { step } => {
            let start =
                status.holding(keys::QUOTA_RESERVED).map_or(now, |reserved| reserved.last_transition_time);
            let rounds = u32::try_from(now.since(start).as_secs() / ROUND.as_secs())
                .unwrap_or(u32::MAX)
                .saturating_add(1);
            let wanted = step.saturating_mul(rounds as usize);
            if wanted < listed.len() {
                plan.wake_at(start + ROUND.saturating_mul(rounds));
            }
            Some(wanted)
        }
        Dispatcher::External => None,
    };
    if let Some(wanted) = wanted {
        // A nomination outlives an outage, so a flapping worker rewrites no Workload.
        let nominated = &mut status.nominated_cluster_names;
        nominated.retain(|name| listed.contains(name));
        let is_usable = |name: &&String| view.is_up(name) && memory.shun_of(name, now).is_none();
        let missing = wanted.saturating_sub(nominated.iter().filter(is_usable).count());
        let added: Vec<_> = listed
            .iter()
            .filter(is_usable)
            .filter(|name| !nominated.contains(name))
            .take(missing)
            .cloned()
            .collect();
        nominated.extend(added);
    }
    for shun in listed.iter().filter_map(|name| memory.shun_of(name, now)) {
        plan.wake_at(shun.until);
    }
    if let Some(message) = explain(view, memory, status, plan) {
        view.explain(status, message);
    }
}

/// Nothing while any worker has yet to answer, so a job that starts at once costs no extra write.
fn explain(view: &View, memory: &Memory, status: &WorkloadStatus, plan: &mut Plan) -> Option<String> {
    if let Some(copy) = view.lingering() {
        return Some(format!("Waiting for an earlier run on {:?} to stop", copy.worker));
    }
    let mut reasons = Vec::new();
    for name in view.listed(status) {
        let reason = match obstacle(view, memory, name) {
            Some(obstacle) => obstacle,
            None if status.nominated_cluster_names.contains(name) => answer(view, status, name, plan)?,
            None => "is not nominated".to_owned(),
        };
        reasons.push(format!("{name:?} {reason}"));
    }
    Some(match reasons.is_empty() {
        true => format!("{UNADMITTED}: the admission check lists none"),
        false => format!("{UNADMITTED}: {}", reasons.join("; ")),
    })
}

/// What keeps the hub from asking a worker at all.
fn obstacle(view: &View, memory: &Memory, name: &str) -> Option<String> {
    let Some(cluster) = view.scene.store.named::<MultiKueueCluster>(name) else {
        return Some("has no MultiKueueCluster".into());
    };
    // The stored condition changes more calmly than the connection does.
    let conditions = &cluster.status.conditions;
    if conditions.is_false(keys::ACTIVE) {
        return Some(format!("is inactive ({})", conditions.reason(keys::ACTIVE).unwrap_or_default()));
    }
    if let Some(why) = view.why_unserved(name) {
        return Some(format!("does not serve this kind of job: {}", quoted(why)));
    }
    if view.fleet.get_key_value(name).is_some_and(|(worker, _)| view.is_blocked(worker)) {
        return Some("still holds an earlier job of this name".into());
    }
    memory.shun_of(name, view.scene.now).map(|shun| shun.why.clone())
}

fn answer(view: &View, status: &WorkloadStatus, name: &str, plan: &mut Plan) -> Option<String> {
    if view.copy::<Workload>(name, Standing::Aliased).is_some() {
        return Some("is a second name for another worker".into());
    }
    let Some(copy) = view.copy::<Workload>(name, Standing::Candidate) else {
        // Once there is an explanation, a retry under way is no reason to rewrite it.
        let is_unexplained = view.check(status).is_some_and(|check| !check.message.starts_with(UNADMITTED));
        let since = status.holding(keys::QUOTA_RESERVED).filter(|_| is_unexplained)?.last_transition_time;
        return plan
            .has_elapsed(since, PATIENCE, view.scene.now)
            .then(|| "has not taken the offer yet".to_owned());
    };
    let Some(reservation) = copy.status.conditions.get(keys::QUOTA_RESERVED) else {
        let is_overdue = plan.has_elapsed(copy.metadata.creation_timestamp?, PATIENCE, view.scene.now);
        return is_overdue.then(|| "has not considered it yet".to_owned());
    };
    if !copy.status.has_quota() {
        return Some(format!("has no room: {}", quoted(&reservation.message)));
    }
    let check = copy.status.admission_checks.iter().find(|check| check.state != CheckState::Ready)?;
    Some(format!("waits for its admission check {:?}: {}", quoted(&check.name), quoted(&check.message)))
}
