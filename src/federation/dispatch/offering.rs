//! Offering a Workload to the nominated workers, and choosing the winner.

use std::sync::Arc;
use std::time::Duration;

use super::phase::{Offering, Waiting};
use super::step::Dispatch;
use crate::api::patch::JsonPath;
use crate::api::{CheckState, Request, RetryReason, WorkerAnswer, WorkerReason, Workload, earlier_run, keys};
use crate::federation::copies::build::{refresh, workload_copy};
use crate::federation::copies::dependencies::{Delivery, Undeliverable};
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy, is_admitted, why_deactivated};
use crate::federation::copies::removal::remove;
use crate::federation::copies::scheduling_objects::NextObject;
use crate::federation::placement::offers::Offers;
use crate::federation::placement::turns::Turns;
use crate::federation::workers::quota::RequestedQuota;
use crate::jobs::Job;
use crate::store::Owner;

/// How long a prebuilt Workload may hold quota before a job adopts it.
const ADOPTION_PERIOD: Duration = Duration::from_secs(30);
/// How long a worker that is being connected to may hold up jobs that could be running there.
const CONNECTION_PERIOD: Duration = Duration::from_secs(15);

impl Dispatch<'_> {
    pub(super) fn offer(&mut self, offering: &mut Offering, may_choose: bool) {
        let view = self.view;
        if offering.has_quota && !self.is_dispatchable() {
            return;
        }
        self.show_stopped();
        match view.returned(self.state.verified_host.as_ref()) {
            Some((placement, host)) if offering.has_quota => return self.take_back(&placement, &host),
            Some(_) => return self.wait(&mut Waiting::default()),
            None => {}
        }
        // An earlier run may last for days, and offers would keep the workers' quota idle meanwhile.
        let has_earlier_run = earlier_run::exists(self.status);
        let is_of_use = |worker: &str| match offering.has_quota {
            true => !has_earlier_run || view.copy::<Job>(worker, CopyRole::Candidate).is_some(),
            false => view.is_wanted_on(worker),
        };
        let mut offered: Vec<_> =
            view.offered().filter(|worker| view.is_up(worker) && is_of_use(worker)).collect();
        let requested = view.requested(&view.workload.status);
        if offered.extract_if(.., |worker| view.must_stand_back(&requested, worker)).count() > 0 {
            // Without a copy there, no event tells this Workload that the other has its room.
            self.plan.wake_at(view.context.now + view.context.config.multi_kueue.best_fit.patience);
        }
        for worker in &offered {
            let has_copy = view.copies.iter().any(|copy| copy.worker == *worker);
            offering.offers.note(worker, has_copy, view.context.now);
        }
        if !offering.has_quota {
            self.withdraw_unused(&mut offered, &offering.offers, &requested);
        }
        // This goes first, so that no worker is let preempt in another flavor.
        let redirections = offered.iter().filter_map(|it| Some(view.redirect(&requested, it)?.on_worker(it)));
        self.plan.requests.extend(redirections);
        let stale =
            Vec::from_iter(offered.iter().copied().filter(|worker| view.is_stale(&requested, worker)));
        let (offers, backoffs) = (&mut offering.offers, &self.state.job.backoffs);
        let held_back = Turns { view, offers, backoffs, plan: self.plan }.advance(&offered);
        let contenders: Vec<_> = offered
            .iter()
            .filter(|worker| !held_back.contains(worker) && !stale.contains(worker))
            .filter_map(|worker| Some((*worker, self.tend(worker, offering, &requested)?)))
            .collect();
        let is_unwanted = |copy: &RemoteCopy| match copy.role {
            CopyRole::Probe => !self.state.job.trials.needs(copy),
            CopyRole::Candidate => {
                // One that someone else deletes waits for the hub's finalizer.
                copy.meta().is_deleting()
                    || !offered.contains(&copy.worker)
                    || stale.contains(&copy.worker)
                    || self.state.job.backoffs.current(copy.worker, view.context.now).is_some()
            }
            role => role == CopyRole::Superseded,
        };
        remove(&view.copies, is_unwanted, self.view.context.now, self.plan);

        // Stock Kueue creates the job before it stores the winner, so one may be running already.
        let rank = |(worker, copy): &(&Arc<str>, &Workload)| {
            let admitted_at =
                copy.status.holding(keys::ADMITTED).map(|admitted| admitted.last_transition_time);
            (view.copy::<Job>(worker, CopyRole::Candidate).is_none(), admitted_at)
        };
        let has_other_job = |winner: &Arc<str>| {
            view.copies.iter().any(|copy| {
                copy.is_reachable
                    && copy.role == CopyRole::Candidate
                    && copy.job().is_some()
                    && copy.worker != winner
            }) && view.copy::<Job>(winner, CopyRole::Candidate).is_none()
        };
        let may_run_already = has_earlier_run || view.lingering().is_some();
        match contenders.into_iter().min_by_key(rank) {
            Some((winner, copy))
                if !may_run_already && !has_other_job(winner) && view.siblings.may_assign(winner) =>
            {
                if may_choose && !self.may_run_on_untried_worker() {
                    self.choose(winner, copy);
                }
            }
            _ => self.give_up_if_all_refuse(),
        }
    }

    /// The scheduler has seen each copy that holds quota. One that it had no use for must not keep that idle,
    /// nor be sent again at once. A worker that the job prefers gets its time to answer first.
    fn withdraw_unused(&mut self, offered: &mut Vec<&Arc<str>>, offers: &Offers, requested: &RequestedQuota) {
        let (view, withdrawals) = (self.view, &mut self.state.job.withdrawals);
        if view.chosen.is_some() {
            return;
        }
        let is_sent = |worker: &str| withdrawals.current(worker, view.context.now).is_none();
        let is_any_due =
            offered.iter().any(|it| is_sent(it) && view.is_answer_due(offers, requested, it, self.plan));
        for copy in view.copies.iter().filter(|copy| copy.role == CopyRole::Candidate) {
            let has_quota =
                copy.workload().is_some_and(|it| it.status.has_quota() && !it.metadata.is_deleting());
            if has_quota && copy.is_reachable && !(is_any_due && offered.contains(&copy.worker)) {
                withdrawals.start(copy.worker, WorkerReason::OthersFirst, view.context.now);
            }
        }
        offered.retain(|worker| withdrawals.current(worker, view.context.now).is_none());
    }

    /// A restored manager does not know which of its waiting jobs run already.
    fn may_run_on_untried_worker(&mut self) -> bool {
        let (view, created) = (self.view, self.view.workload.metadata.creation_timestamp.unwrap_or_default());
        let untried = view.fleet.values().map(|remote| &remote.health).filter(|health| health.is_new());
        let mut later = untried.map(|health| health.tried_since()).filter(|since| created <= *since);
        later.any(|since| !self.plan.has_elapsed(since, CONNECTION_PERIOD, view.context.now))
    }

    fn is_dispatchable(&mut self) -> bool {
        let (view, stored) = (self.view, &self.view.workload.status);
        let why = match view.owner {
            _ if view.check(stored).is_some_and(|check| check.state == CheckState::Ready) => {
                RetryReason::ReadyWithoutWorker
            }
            Owner::Job(_) if view.job().is_some() => return true,
            Owner::Job(job) if job.shape().is_gated() => {
                let is_queueing = view.context.config.is_queueing;
                RetryReason::GateMissing(if is_queueing {
                    keys::ADMISSION_GATE
                } else {
                    keys::FEDERATED_GATE
                })
            }
            Owner::Job(job) => {
                let (path, json) = (job.kind.managed_by_path(), job.to_value());
                let field = path.trim_start_matches('/').replace('/', ".");
                RetryReason::NotManaged(field, json.text(path).unwrap_or_default().into())
            }
            Owner::Foreign(owner) => RetryReason::UnknownOwner(Some(owner)),
            Owner::Nobody | Owner::Unseen | Owner::Gone => {
                let reserved = stored.holding(keys::QUOTA_RESERVED).map(|held| held.last_transition_time);
                if !self.plan.has_elapsed(reserved.unwrap_or_default(), ADOPTION_PERIOD, view.context.now) {
                    return false;
                }
                RetryReason::UnknownOwner(None)
            }
        };
        self.fail_check(&why);
        false
    }

    /// Keeps one worker's offer up to date. Returns its copy if that could win.
    fn tend<'v>(
        &mut self,
        worker: &Arc<str>,
        offering: &mut Offering,
        requested: &RequestedQuota,
    ) -> Option<&'v Workload>
    where
        Self: 'v,
    {
        let (view, now) = (self.view, self.view.context.now);
        if self.state.job.backoffs.current(worker, now).is_some() || !self.prepare_team(worker) {
            return None;
        }
        let Some(copy) = view.copy::<Workload>(worker, CopyRole::Candidate) else {
            self.send_offer(worker, requested);
            return None;
        };
        if let Some(why) = why_deactivated(copy) {
            self.back_off(worker, WorkerReason::Deactivated { why: why.into() });
        } else if let Some(end) = copy
            .status
            .holding(keys::FINISHED)
            .filter(|_| view.copy::<Job>(worker, CopyRole::Candidate).is_none())
        {
            self.back_off(
                worker,
                WorkerReason::Ended { reason: end.reason.clone(), why: end.message.clone() },
            );
        } else if !copy.metadata.is_deleting() {
            self.plan.requests.extend(refresh(view, copy).map(|request| request.on_worker(worker)));
            if !self.state.job.letdowns.is_empty() && view.bears_out_estimate(requested, worker) {
                self.state.job.letdowns.settle(worker);
            }
            if !WorkerAnswer::of(copy).is_awaited() {
                self.state.job.backoffs.make_good(worker);
            }
            return Some(copy).filter(|copy| {
                offering.has_quota
                    && is_admitted(copy)
                    && !view.is_blocked(worker)
                    && !view.is_mischarged(requested, worker)
                    && self.can_take_dependencies(worker, offering)
            });
        }
        None
    }

    fn can_take_dependencies(&mut self, worker: &Arc<str>, offering: &mut Offering) -> bool {
        let mut delivery =
            Delivery { view: self.view, dependencies: &mut offering.dependencies, plan: self.plan };
        match delivery.is_possible(worker) {
            Ok(is_possible) => return is_possible,
            Err(Undeliverable::Manager(why)) => self.explain(&why),
            Err(Undeliverable::Worker(why)) => self.back_off(worker, why),
        }
        false
    }

    fn send_offer(&mut self, worker: &Arc<str>, requested: &RequestedQuota) {
        let view = self.view;
        if view.holds(&view.workload_target(worker)) || view.is_blocked(worker) {
            return;
        }
        if let Some(creation) = self.next_creation(worker, requested) {
            self.create_or_back_off(worker, creation);
        }
    }

    pub(super) fn create_or_back_off(&mut self, worker: &Arc<str>, creation: Request) {
        let target = creation.target.clone();
        if let Err(why) = self.state.replies.create(creation, self.plan) {
            self.state.replies.forget_rejection(&target);
            self.back_off(worker, why);
        }
    }

    /// Of the Workload copy, or of an object that has to be there before it.
    pub(super) fn next_creation(&self, worker: &Arc<str>, requested: &RequestedQuota) -> Option<Request> {
        let (view, workload) = (self.view, self.view.workload);
        let creation = match view.next_scheduling_object(worker) {
            NextObject::Wait => return None,
            NextObject::Create(creation) => creation,
            NextObject::AllThere => {
                let stamp = view.stamp(worker, workload.status.attempt());
                workload_copy(workload, stamp, None, &view.copy_flavors(requested, worker), view.context)
            }
        };
        Some(creation.on_worker(worker))
    }

    fn give_up_if_all_refuse(&mut self) {
        let (view, backoffs) = (self.view, &self.state.job.backoffs);
        let selectors = view.selectors(self.status);
        let allowed = view.listed(self.status).iter().filter(|name| selectors.why_outside(name).is_none());
        let refusals = allowed.map(|name| {
            let backoff = backoffs.current(name, view.context.now).filter(|backoff| backoff.is_final())?;
            Some((name.as_str(), backoff.why.clone()))
        });
        if let Some(refusals) = refusals.collect::<Option<Vec<_>>>().filter(|refusals| !refusals.is_empty()) {
            self.fail_check(&RetryReason::AllRefuse(refusals));
        }
    }
}
