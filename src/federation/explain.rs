//! Telling the user why no worker has taken a Workload. `mkhub explain` reads the message's form.

use super::answer::WorkerAnswer;
use super::memory::DispatchState;
use super::room::RequestedQuota;
use super::stranded::can_never_fit;
use super::view::{CopyRole, WorkloadView};
use crate::api::{CheckState, MultiKueueCluster, Plan, Workload, WorkloadStatus, keys, quoted};

const UNADMITTED: &str = "No worker cluster has admitted the workload";

impl WorkloadView<'_> {
    /// Says what a Pending check waits for, unless only an amount has changed.
    pub(super) fn explain(&self, status: &mut WorkloadStatus, message: String) {
        if let Some(check) = self.check_mut(status).filter(|check| check.state == CheckState::Pending)
            && gist(&check.message) != gist(&message)
        {
            check.message = message;
        }
    }
}

/// Stock workers put amounts in their messages that change with every other job.
fn gist(message: &str) -> Vec<&str> {
    let is_amount =
        |word: &&str| word.trim_start_matches('(').starts_with(|letter: char| letter.is_ascii_digit());
    message.split(' ').filter(|word| !is_amount(word)).collect()
}

/// Nothing while any worker has yet to answer, so a job that starts at once costs no extra write.
pub(super) fn why_unadmitted(
    view: &WorkloadView,
    memory: &DispatchState,
    status: &WorkloadStatus,
    plan: &mut Plan,
) -> Option<String> {
    if let Some(why) = view.why_held_by_earlier_run(status) {
        return Some(why);
    }
    let (selectors, requested) = (view.selectors(status), RequestedQuota::of(view.workload, status));
    let mut reasons = Vec::new();
    for name in view.listed(status) {
        let reason = match selectors.why_barred(name).or_else(|| obstacle(view, memory, name)) {
            Some(obstacle) => obstacle,
            None if status.nominated_cluster_names.contains(name) => {
                answer(view, memory, status, &requested, name, plan)?
            }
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
fn obstacle(view: &WorkloadView, memory: &DispatchState, name: &str) -> Option<String> {
    let Some(cluster) = view.context.store.named::<MultiKueueCluster>(name) else {
        return Some("has no MultiKueueCluster".into());
    };
    // The stored condition changes more calmly than the connection does.
    let conditions = &cluster.status.conditions;
    if conditions.is_false(keys::ACTIVE)
        && !view.fleet.get(name).is_some_and(|remote| remote.health.is_steady())
    {
        return Some(format!("is inactive ({})", conditions.reason(keys::ACTIVE).unwrap_or_default()));
    }
    if let Some(why) = view.why_unserved(name) {
        return Some(format!("does not serve this kind of job: {}", quoted(why)));
    }
    if view.is_blocked(name) {
        return Some("still holds an earlier job of this name".into());
    }
    memory.shun_of(name, view.context.now).map(|shun| shun.why.clone())
}

fn answer(
    view: &WorkloadView,
    memory: &DispatchState,
    status: &WorkloadStatus,
    requested: &RequestedQuota,
    name: &str,
    plan: &mut Plan,
) -> Option<String> {
    if view.copy::<Workload>(name, CopyRole::Aliased).is_some() {
        return Some("is a second name for another worker".into());
    }
    let (offers, copy) = (&memory.offers, view.copy::<Workload>(name, CopyRole::Candidate));
    let reason = match view.answer(offers, requested, name) {
        WorkerAnswer::Unsent => {
            // Once there is an explanation, a retry under way is no reason to rewrite it.
            let is_unexplained =
                view.check(status).is_some_and(|check| !check.message.starts_with(UNADMITTED));
            let since = status.holding(keys::QUOTA_RESERVED).filter(|_| is_unexplained)?.last_transition_time;
            let is_late = match view.is_up(name) {
                true => view.is_overdue(offers, name, plan),
                false => plan.has_elapsed(
                    since,
                    view.context.config.multi_kueue.best_fit.patience,
                    view.context.now,
                ),
            };
            is_late.then_some("has not taken the offer yet")?
        }
        WorkerAnswer::Silent => view.is_overdue(offers, name, plan).then_some("has not considered it yet")?,
        WorkerAnswer::Gated if view.workload.has_closed_gate() => {
            "would preempt, which the Workload's own gate forbids"
        }
        // The worker is about to be given the turn, or to act on it.
        WorkerAnswer::Gated if offers.turn.is_none() || offers.has_turn(name) => {
            view.is_overdue(offers, name, plan).then_some("would preempt, and has not begun to")?
        }
        WorkerAnswer::Gated => "would preempt, and waits while another worker does",
        WorkerAnswer::Preempting => "is preempting other workloads for it",
        WorkerAnswer::No => {
            let why = &copy?.status.conditions.get(keys::QUOTA_RESERVED)?.message;
            let extent = if can_never_fit(view, requested, name) { ", even when idle" } else { "" };
            return Some(format!("has no room{extent}: {}", quoted(why)));
        }
        WorkerAnswer::Reserved => {
            let check =
                copy?.status.admission_checks.iter().find(|check| check.state != CheckState::Ready)?;
            return Some(format!(
                "waits for its admission check {:?}: {}",
                quoted(&check.name),
                quoted(&check.message)
            ));
        }
    };
    Some(reason.to_owned())
}

#[cfg(test)]
mod tests {
    use super::gist;

    #[test]
    fn a_change_of_amount_is_no_change_of_reason_but_one_of_flavor_is() {
        let lacking = |flavor, amount| {
            format!("insufficient unused quota for cpu in flavor {flavor}, {amount} more needed")
        };
        assert_eq!(gist(&lacking("a100", "500m")), gist(&lacking("a100", "2")));
        assert_ne!(gist(&lacking("a100", "2")), gist(&lacking("a10", "2")));
    }
}
