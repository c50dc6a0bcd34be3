//! A Workload that every worker turns away must not sit on quota that others wait for.

use std::time::Duration;

use super::answer::WorkerAnswer;
use super::memory::DispatchState;
use super::room::{Fit, RequestedQuota};
use super::steering::why_closed;
use super::view::{CopyRole, WorkloadView};
use crate::api::{CheckState, Condition, Workload, WorkloadStatus, backoff, keys};

const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Whether waiting for room would not help on any reachable worker.
pub fn is_stranded(view: &WorkloadView, memory: &DispatchState, status: &WorkloadStatus) -> bool {
    if !view.is_offering(status) {
        return false;
    }
    let (selectors, requested) = (view.selectors(status), RequestedQuota::of(view.workload, status));
    let is_open = |name: &&String| {
        // A hub that has just started must hear every worker before it gives up on them.
        view.fleet
            .get(name.as_str())
            .is_some_and(|remote| remote.health.is_steady() || remote.health.is_new())
            && why_closed(view.context.store, name).is_none()
    };
    let turns_away = |name: &String| {
        // A queue that is only stopped holds every job alike.
        why_waiting(view, name)
            .is_some_and(|why| why.reason == keys::INADMISSIBLE && !why.message.ends_with(keys::IS_INACTIVE))
            || view.why_unserved(name).is_some()
            || memory.shun_of(name, view.context.now).is_some()
            || selectors.why_outside(name).is_some()
            || can_never_fit(view, &requested, name)
    };
    let mut open = view.listed(status).iter().filter(is_open).peekable();
    open.peek().is_some() && open.all(turns_away)
}

/// The worker must have said no itself, since its settings may make it count differently.
pub(super) fn can_never_fit(view: &WorkloadView, requested: &RequestedQuota, worker: &str) -> bool {
    why_waiting(view, worker).is_some_and(|why| {
        !why.message.contains(keys::QUOTA_IN_USE)
            && (why.message.contains(keys::ABOVE_CAPACITY) || view.fit(requested, worker) == Fit::Never)
    })
}

fn why_waiting<'a>(view: &WorkloadView<'a>, worker: &str) -> Option<&'a Condition> {
    let copy = view
        .copy::<Workload>(worker, CopyRole::Candidate)
        .filter(|copy| WorkerAnswer::of(copy) == WorkerAnswer::No)?;
    copy.status.conditions.get(keys::QUOTA_RESERVED)
}

/// The check's message, which says why, carries over into the eviction's.
pub fn give_way(view: &WorkloadView, status: &mut WorkloadStatus) {
    if let Some(check) = view.check_mut(status) {
        let wait = backoff(FIRST_WAIT, LONGEST_WAIT, check.retry_count.unwrap_or(0).unsigned_abs());
        check.requeue_after_seconds = i32::try_from(wait.as_secs()).ok();
        check.set(CheckState::Retry, check.message.clone(), view.context.now);
    }
}
