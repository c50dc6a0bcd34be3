//! What a worker has made of an offer so far, and how long it has had for that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::room::{Fit, RequestedQuota};
use super::view::{CopyRole, WorkloadView};
use crate::api::{Plan, Time, Workload, keys};

/// However busy a worker is with the hub's other jobs, an offer is not waited for much longer.
const LONGEST_LINE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkerAnswer {
    /// The copy is not there yet.
    Unsent,
    Silent,
    No,
    /// It would have to preempt, and may not before it has the turn.
    Gated,
    Preempting,
    Reserved,
}

/// What is remembered of a Workload for as long as it is on offer.
#[derive(Default, PartialEq)]
pub struct Offers {
    /// For each worker, whether it has a copy, and since when the hub has known that.
    asked: BTreeMap<Arc<str>, (bool, Time)>,
    /// The one worker that may preempt, and since when.
    pub(super) turn: Option<(Arc<str>, Time)>,
    /// Workers whose turn ran out.
    pub(super) spent: BTreeSet<Arc<str>>,
}

impl WorkerAnswer {
    pub fn of(copy: &Workload) -> Self {
        let status = &copy.status;
        match status.conditions.get(keys::QUOTA_RESERVED).map(|why| why.message.as_str()) {
            None => Self::Silent,
            Some(_) if status.has_quota() => Self::Reserved,
            Some(why) if why.contains(keys::AWAITS_VICTIMS) => Self::Preempting,
            // Stock Kueue leaves the condition true when the victims have gone.
            Some(why)
                if why.ends_with(keys::IS_GATED) && status.conditions.is_true(keys::BLOCKED_ON_GATES) =>
            {
                Self::Gated
            }
            Some(_) => Self::No,
        }
    }

    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Unsent | Self::Silent)
    }
}

impl Offers {
    pub(super) fn note(&mut self, worker: &Arc<str>, has_copy: bool, now: Time) {
        if self.asked.get(worker).is_none_or(|(had_copy, _)| *had_copy != has_copy) {
            self.asked.insert(worker.clone(), (has_copy, now));
        }
    }

    pub(super) fn has_turn(&self, worker: &str) -> bool {
        self.turn.as_ref().is_some_and(|(holder, _)| **holder == *worker)
    }
}

impl WorkloadView<'_> {
    pub(super) fn answer(&self, offers: &Offers, requested: &RequestedQuota, worker: &str) -> WorkerAnswer {
        if let Some(copy) = self.copy::<Workload>(worker, CopyRole::Candidate) {
            return WorkerAnswer::of(copy);
        }
        let is_held_back = self.takes_turns()
            && !offers.has_turn(worker)
            && self.fleet.get(worker).is_some_and(|remote| !remote.room.heeds_gates)
            && matches!(self.fit(requested, worker), Fit::Preempting | Fit::PerhapsPreempting);
        if is_held_back { WorkerAnswer::Gated } else { WorkerAnswer::Unsent }
    }

    pub(super) fn fit(&self, requested: &RequestedQuota, worker: &str) -> Fit {
        self.fleet
            .get(worker)
            .map_or(Fit::Unknown, |remote| remote.room.estimate(&remote.store, requested).fit)
    }

    /// Whether the worker has had its time. A copy is not late while it only waits in a line that
    /// moves: behind the hub's other requests, or behind other copies that its queue is admitting.
    /// Asking every worker then would multiply the load just when it is highest.
    pub(super) fn is_overdue(&self, offers: &Offers, worker: &str, plan: &mut Plan) -> bool {
        let (Some((has_copy, since)), Some(remote)) = (offers.asked.get(worker), self.fleet.get(worker))
        else {
            return false;
        };
        let moved_at = if *has_copy {
            let copy = self.copy::<Workload>(worker, CopyRole::Candidate);
            let silent = copy.filter(|copy| WorkerAnswer::of(copy) == WorkerAnswer::Silent);
            silent.and_then(|copy| remote.room.line_moved_at(&copy.metadata.key()))
        } else {
            Some(remote.room.heard_at)
        };
        let start = moved_at.map_or(*since, |time| time.clamp(*since, *since + LONGEST_LINE));
        plan.has_elapsed(start, self.context.config.multi_kueue.best_fit.patience, self.context.now)
    }
}
