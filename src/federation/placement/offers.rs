//! An offer is a Workload copy on a worker that has not won yet. This tells what a worker has made of
//! one so far, and whether it has had long enough.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::backoff::WorkerBackoffs;
use super::letdowns::Letdowns;
use super::trials::Trials;
use crate::api::{PendingReason, Plan, Time, WorkerAnswer, Workload, WorkloadStatus};
use crate::federation::copies::build::gates_preemption;
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::{Estimator, RequestedQuota};
use crate::quota::{Applicant, Fit};

/// However busy a worker is with the hub's other jobs, an offer is not waited for much longer.
const LONGEST_LINE: Duration = Duration::from_secs(60);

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

/// How the workers have treated a Workload so far, which bears on where it goes next.
#[derive(Clone, Copy)]
pub struct OfferHistory<'a> {
    pub offers: &'a Offers,
    pub backoffs: &'a WorkerBackoffs,
    /// Workers that have reserved quota for an offer which the manager then had no use for.
    pub withdrawals: &'a WorkerBackoffs,
    pub letdowns: &'a Letdowns,
    pub trials: &'a Trials,
}

impl OfferHistory<'_> {
    pub(super) fn deadlines(&self, now: Time) -> impl Iterator<Item = Time> {
        self.backoffs
            .ends()
            .chain(self.withdrawals.ends())
            .chain(self.letdowns.ends())
            .chain(self.trials.failures.ends())
            .filter(move |end| now < *end)
    }
}

impl Offers {
    pub const NONE: &'static Self = &Self { asked: BTreeMap::new(), turn: None, spent: BTreeSet::new() };

    pub fn is_empty(&self) -> bool {
        self == Self::NONE
    }

    pub fn note(&mut self, worker: &Arc<str>, has_copy: bool, now: Time) {
        if self.asked.get(worker).is_none_or(|(had_copy, _)| *had_copy != has_copy) {
            self.asked.insert(worker.clone(), (has_copy, now));
        }
    }

    pub(super) fn has_turn(&self, worker: &str) -> bool {
        self.turn.as_ref().is_some_and(|(holder, _)| **holder == *worker)
    }
}

impl<'a> WorkloadView<'a> {
    pub fn requested(&self, status: &WorkloadStatus) -> RequestedQuota<'a> {
        // Stock Kueue could not be made to charge another flavor.
        let queue = self.cluster_queue(status).filter(|_| self.context.config.is_queueing);
        let Some((line, queue)) = self.in_line.zip(queue).filter(|_| !status.has_quota()) else {
            let admission = status.admission.as_ref().or(self.chosen.map(|(_, admission)| admission));
            return RequestedQuota::reserved(self.workload, admission, queue);
        };
        let applicant = Applicant {
            key: &self.workload.metadata.key(),
            cluster_queue: &queue.metadata.name,
            priority: self.workload.priority(),
            demand: line.demand,
            counts: &Vec::from_iter(line.demand.pod_sets().iter().map(|pod_set| pod_set.count)),
        };
        RequestedQuota::waiting(&applicant, line.demand, self.workload.local_queue(), queue)
    }

    pub(super) fn estimator<'r>(
        &self,
        requested: &'r RequestedQuota<'r>,
        worker: &str,
    ) -> Option<Estimator<'r>>
    where
        'a: 'r,
    {
        Some(Estimator::new(self.context.store, worker, self.fleet.get(worker)?, requested))
    }

    /// Whether the worker's room counts only once it has given an offer quota.
    pub(super) fn is_doubted(&self, history: OfferHistory, worker: &str) -> bool {
        history.backoffs.is_in_doubt(worker) || self.is_disputed(history, worker)
    }

    pub(super) fn is_disputed(&self, history: OfferHistory, worker: &str) -> bool {
        history.letdowns.is_disputed(worker, self.on(worker).next().is_some(), self.context.now)
    }

    /// Whether the worker has said that its quota is in use.
    pub fn lacks_room_on(&self, worker: &str) -> bool {
        let why =
            self.copy::<Workload>(worker, CopyRole::Candidate).and_then(|it| PendingReason::of(&it.status));
        why.is_some_and(|why| why.shortage().is_some_and(|it| it.is_quota_in_use))
    }

    /// Whether the worker's answer is what the estimate says, or better.
    pub fn bears_out_estimate(&self, requested: &RequestedQuota, worker: &str) -> bool {
        self.copy::<Workload>(worker, CopyRole::Candidate).is_some_and(|copy| copy.status.has_quota())
            || (self.lacks_room_on(worker) && self.fit(requested, worker) > Fit::Preempting)
    }

    /// Whether the worker may yet answer in time.
    pub fn is_answer_due(
        &self,
        offers: &Offers,
        requested: &RequestedQuota,
        worker: &str,
        plan: &mut Plan,
    ) -> bool {
        self.answer(offers, requested, worker).is_awaited() && !self.is_overdue(offers, worker, plan)
    }

    /// Whether a no may be older than the room that the estimate shows.
    pub(super) fn may_reconsider(&self, offers: &Offers, requested: &RequestedQuota, worker: &str) -> bool {
        self.fit(requested, worker) <= Fit::Preempting
            && !self.is_overdue(offers, worker, &mut Plan::default())
    }

    /// Whether the room is there by the estimate, so that only an offer which is being withdrawn can be in the way.
    pub(super) fn is_about_to_have_room(
        &self,
        offers: &Offers,
        requested: &RequestedQuota,
        worker: &str,
        plan: &mut Plan,
    ) -> bool {
        self.context.config.is_queueing
            && self.fit(requested, worker).has_room()
            && !self.is_overdue(offers, worker, plan)
    }

    pub(super) fn answer(&self, offers: &Offers, requested: &RequestedQuota, worker: &str) -> WorkerAnswer {
        if self.must_stand_back(requested, worker) {
            return WorkerAnswer::No;
        }
        if let Some(copy) = self.copy::<Workload>(worker, CopyRole::Candidate) {
            return WorkerAnswer::of(copy);
        }
        let is_held_back = gates_preemption(self.context.config)
            && !offers.has_turn(worker)
            && self.fleet.get(worker).is_some_and(|remote| !remote.quota.heeds_gates)
            && matches!(self.fit(requested, worker), Fit::Preempting | Fit::PerhapsPreempting);
        if is_held_back { WorkerAnswer::Gated } else { WorkerAnswer::Unsent }
    }

    pub(super) fn fit(&self, requested: &RequestedQuota, worker: &str) -> Fit {
        self.estimator(requested, worker).map_or(Fit::Unknown, |it| it.estimate().fit)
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
            silent.and_then(|copy| remote.quota.line_moved_at(&copy.metadata.key()))
        } else {
            Some(remote.quota.heard_at)
        };
        let start = moved_at.map_or(*since, |time| time.clamp(*since, *since + LONGEST_LINE));
        plan.has_elapsed(start, self.context.config.multi_kueue.best_fit.patience, self.context.now)
    }
}
