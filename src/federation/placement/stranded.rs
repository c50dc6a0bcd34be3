//! A Workload is stranded when it holds the manager's quota and every worker turns it away. It must then
//! not sit on quota that others wait for.

use std::time::Duration;

use super::backoff::WorkerBackoffs;
use crate::api::{
    CheckState, ClusterQueue, PendingReason, WithinClusterQueuePolicy, WorkerAnswer, Workload,
    WorkloadStatus, backoff,
};
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::maintenance::why_closed;
use crate::federation::workers::quota::RequestedQuota;
use crate::quota::Fit;

const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Whether waiting for room would not help on any reachable worker.
pub fn is_stranded(view: &WorkloadView, backoffs: &WorkerBackoffs, status: &WorkloadStatus) -> bool {
    if !view.is_offering(status) {
        return false;
    }
    let (selectors, requested) = (view.selectors(status), view.requested(status));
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
            .is_some_and(|why| why.is_inadmissible() && !matches!(why, PendingReason::QueueInactive(..)))
            || view.why_unserved(name).is_some()
            || backoffs.current(name, view.context.now).is_some()
            || selectors.why_outside(name).is_some()
            || can_never_fit(view, &requested, name)
    };
    let mut open = view.listed(status).iter().filter(is_open).peekable();
    open.peek().is_some() && open.all(turns_away)
}

/// The worker must have said no itself, since its settings may make it count differently.
pub(super) fn can_never_fit(view: &WorkloadView, requested: &RequestedQuota, worker: &str) -> bool {
    why_waiting(view, worker).is_some_and(|why| {
        let shortage = why.shortage();
        !shortage.is_some_and(|it| it.is_quota_in_use)
            && (shortage.is_some_and(|it| it.is_above_capacity)
                || matches!(view.fit(requested, worker), Fit::Uncovered | Fit::Never))
    })
}

fn why_waiting(view: &WorkloadView, worker: &str) -> Option<PendingReason> {
    let copy = view
        .copy::<Workload>(worker, CopyRole::Candidate)
        .filter(|copy| WorkerAnswer::of(copy) == WorkerAnswer::No)?;
    PendingReason::of(&copy.status)
}

/// Whether `holder` keeps quota from one of those `waiting` in its ClusterQueue. One that it could
/// preempt does not count, as that would be stopped again at each of its retries.
pub fn is_in_the_way<'a>(
    holder: &Workload,
    queue: &ClusterQueue,
    mut waiting: impl Iterator<Item = &'a Workload>,
) -> bool {
    let never_preempts = queue.spec.preemption.within_cluster_queue == WithinClusterQueuePolicy::Never;
    waiting.any(|other| never_preempts || other.priority() >= holder.priority())
}

/// Has the Workload evicted, to try again later. The check's message, which says why, carries over into the eviction's.
pub fn give_way(view: &WorkloadView, status: &mut WorkloadStatus) {
    if let Some(check) = view.check_mut(status) {
        let wait = backoff(FIRST_WAIT, LONGEST_WAIT, check.retry_count.unwrap_or(0).unsigned_abs());
        check.set(CheckState::Retry, check.message.clone(), view.context.now);
        check.requeue_after_seconds = i32::try_from(wait.as_secs()).ok();
    }
}
