//! A pod that terminates still uses its quota, so what replaces it waits. A pod on a failed node never
//! ends, and is waited for only until it is overdue.

use serde_json::Value;

use crate::api::{Plan, Time};
use crate::jobs::{self, Job};
use crate::store::{OVERDUE, PodSearch};

/// For a Pod that has been let through its gate.
pub(super) fn keeps_its_place(pod: &Job, now: Time, plan: &mut Plan) -> bool {
    pod.may_have_pods()
        && !pod.metadata.deletion_timestamp.is_some_and(|deadline| plan.has_elapsed(deadline, OVERDUE, now))
}

/// For a job, or a part of one, whose operator mkhub has told to wait. The delay is lifted for all its pods
/// at once, so only while each that terminates is overdue, and only until they are replaced. `search` is kept
/// for only as long as each decision needs it.
pub fn pace_replacement(job: &Job, search: &mut Option<PodSearch>, now: Time, plan: &mut Plan) {
    let (earlier, is_running) = (search.take(), !job.is_suspended && !job.is_over());
    let Some(replacement) = job.progress.replacement.filter(|it| is_running && it.needs_attention()) else {
        return;
    };
    let new_search = || {
        PodSearch::new(jobs::workload_of_pods(&job.kind.pod_set_sources(&job.to_value(), &Value::Null)), now)
    };
    let is_in_vain = replacement.terminating > 0 && {
        let search = search.insert(earlier.unwrap_or_else(new_search));
        search.hold_for(if replacement.lacks_pods { replacement.terminating.into() } else { 0 }, now);
        replacement.lacks_pods && search.is_in_vain(&job.metadata.namespace, now, plan)
    };
    if replacement.is_delayed != is_in_vain {
        return;
    }
    let old = job.to_value();
    let mut new = old.clone();
    job.kind.delay_replacement(&mut new, Some(!replacement.is_delayed));
    let why = "A pod has not ended a minute after its grace period, and is replaced all the same";
    plan.send(
        job.edit(&old, &new).with_events(replacement.is_delayed.then(|| job.warning("PodOverdue", why))),
    );
}
