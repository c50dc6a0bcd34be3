//! A Workload that every worker turns away must not sit on quota that others wait for.

use std::time::Duration;

use super::memory::Memory;
use super::view::{Standing, View};
use crate::api::{CheckState, Workload, WorkloadStatus, backoff, keys};

const FIRST_WAIT: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Whether waiting for room would not help on any reachable worker.
pub fn is_stranded(view: &View, memory: &Memory, status: &WorkloadStatus) -> bool {
    let is_reachable =
        |name: &&String| view.fleet.get(name.as_str()).is_some_and(|remote| remote.health.is_up());
    let turns_away = |name: &String| {
        let waiting = view
            .copy::<Workload>(name, Standing::Candidate)
            .and_then(|copy| copy.status.conditions.get(keys::QUOTA_RESERVED));
        // A queue that is only stopped holds every job alike.
        waiting.is_some_and(|why| why.reason == "Inadmissible" && !why.message.ends_with("is inactive"))
            || view.why_unserved(name).is_some()
            || memory.shun_of(name, view.scene.now).is_some()
    };
    let mut reachable = view.listed(status).iter().filter(is_reachable).peekable();
    view.is_offering(status) && reachable.peek().is_some() && reachable.all(turns_away)
}

/// The check's message, which says why, carries over into the eviction's.
pub fn give_way(view: &View, status: &mut WorkloadStatus) {
    if let Some(check) = view.check_mut(status) {
        let wait = backoff(FIRST_WAIT, LONGEST_WAIT, check.retry_count.unwrap_or(0).unsigned_abs());
        check.requeue_after_seconds = i32::try_from(wait.as_secs()).ok();
        check.set(CheckState::Retry, check.message.clone(), view.scene.now);
    }
}
