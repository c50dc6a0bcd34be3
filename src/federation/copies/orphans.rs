//! Copies whose Workload the manager does not have.

use super::keep::{KeptCopy, LeftoverCopies, may_stay};
use super::remote_copy::{RemoteCopy, copies_at};
use super::removal::remove;
use super::unaccounted::{listing, spare};
use crate::api::{Plan, Target, Time, keys};
use crate::federation::workers::fleet::Fleet;
use crate::jobs::Job;
use crate::store::Context;

/// What the hub has seen of the manager's Workload of one name. It outlives that Workload.
#[derive(Default)]
pub struct WorkloadHistory {
    /// If so, the copies are known to be this hub's.
    pub was_seen: bool,
    /// The Workload's UID, if it was seen to be deleted. A restore makes it vanish without that.
    pub deleted_uid: Option<String>,
}

/// What is known of the copies of one name for as long as they are orphans.
pub struct Orphans {
    pub since: Time,
    pub kept: KeptCopy,
}

/// A run goes on, unless the manager saw its job or Workload go. A finished copy is kept as long as
/// its job is. The rest goes: at once if it is known to be this hub's, else after `gcInterval`.
pub fn remove_orphans(
    context: Context,
    fleet: &Fleet,
    targets: &[Target],
    history: &WorkloadHistory,
    orphans: &mut Orphans,
    plan: &mut Plan,
) -> LeftoverCopies {
    let since = orphans.since;
    let mut copies = copies_at(fleet, targets);
    let original = |copy: &RemoteCopy| {
        let job = context.store.job(copy.resource, &copy.meta().key())?;
        (copy.meta().annotation(keys::ORIGIN_UID)? == job.origin_uid()).then_some(job)
    };
    let is_hidden = |copy: &RemoteCopy| {
        context.store.why_unserved(copy.resource).is_some()
            || context.store.is_unreadable(copy.resource, &copy.meta().key())
    };
    let is_over = |job: &Job| job.is_over();
    let is_suspect = |copy: &RemoteCopy| {
        !original(copy).is_some_and(is_over)
            && (history.deleted_uid.is_none()
                || copy
                    .meta()
                    .annotation(keys::STAMP_UID)
                    .is_some_and(|uid| Some(uid) != history.deleted_uid.as_deref()))
    };
    let suspects = Vec::from_iter((0..).zip(&copies).filter(|(_, copy)| is_suspect(copy)).map(|(at, _)| at));
    spare(context.store, fleet, &mut copies, &suspects);

    let mut leftovers = LeftoverCopies { unaccounted: listing(&copies), kept: Vec::new() };
    let interval = context.config.multi_kueue.gc_interval;
    let is_due = !copies.is_empty() && interval.is_some_and(|it| plan.has_elapsed(since, it, context.now));
    // Nothing else tells when the last group of a set has stopped.
    if let Some(interval) = interval.filter(|_| !leftovers.unaccounted.is_empty()) {
        plan.wake_at(context.now + interval);
    }
    let mut unwanted = Vec::new();
    for copy in &copies {
        let is_finished = copy.is_finished(&copies);
        let is_unreadable = copy.is_job() && copy.job().is_none();
        let is_kept_for = |job: &&Job| (is_finished || is_unreadable) && !job.metadata.is_deleting();
        let is_wanted = match original(copy).filter(is_kept_for) {
            Some(_) if is_unreadable => true,
            Some(job) if job.is_finished() => {
                let end = job.ended_at().map_or(since, |end| end.min(since));
                may_stay(context, copy, end, &mut orphans.kept, &mut leftovers, plan)
            }
            // The job is about to get a Workload, which will take the result.
            Some(_) => !is_due,
            None if copy.is_job() && is_finished && is_hidden(copy) => true,
            None => {
                let is_own = history.was_seen
                    || (copy.meta().annotation(keys::STAMP_MANAGER).is_some() && copy.has_ended(&copies));
                !is_own && !is_due
            }
        };
        // A worker with two names shows each copy twice, and one view may be out of date.
        unwanted.extend((!is_wanted).then_some((copy.worker, &copy.meta().uid)));
    }
    remove(&copies, |copy| unwanted.contains(&(copy.worker, &copy.meta().uid)), context.now, plan);
    leftovers
}
