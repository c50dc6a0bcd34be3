//! A Workload for which no worker has room waits in line on the manager, without quota. This makes the offers
//! that the scheduler wants meanwhile, and tells when a Workload with quota has to go back there.

use std::sync::Arc;
use std::time::Duration;

use super::check_message::why_unadmitted;
use super::offers::OfferHistory;
use crate::api::{
    CheckState, ChoiceReason, Plan, WorkerAnswer, WorkerChoice, Workload, WorkloadStatus, earlier_run,
};
use crate::config::Dispatcher;
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::fleet::WorkerCluster;
use crate::federation::workers::quota::RequestedQuota;
use crate::jobs::Job;
use crate::quota::{Bound, Fit, VICTIMS_PERIOD, Waits};
use crate::store::Context;

/// How often a Workload whose worker has yet to start it looks for room on the others, which tell it nothing.
const SEARCH_PERIOD: Duration = Duration::from_secs(15);

impl WorkloadView<'_> {
    /// Whether workers are to hold offers of it although it has no quota.
    pub fn is_offering_ahead(&self, status: &WorkloadStatus) -> bool {
        self.may_offer_ahead(status)
            && (!status.nominated_cluster_names.is_empty() || self.next_in_line().is_some())
    }

    /// The worker whose room it has waited for. It is sent the offer beside the write that reserves quota, so
    /// that the room is empty for no longer than if it had held the offer all along.
    pub(super) fn next_in_line(&self) -> Option<&str> {
        let (worker, _) = self.chosen?;
        let stored = &self.workload.status;
        (stored.awaits_worker() && self.waits(stored) == Waits::InLine).then_some(worker)
    }

    fn may_offer_ahead(&self, status: &WorkloadStatus) -> bool {
        !status.has_quota()
            && (self.in_line.is_some() || self.chosen.is_some())
            && self.job().is_some()
            && !self.may_run_elsewhere()
            && self.check(status).is_some_and(|check| check.state == CheckState::Pending)
    }

    /// Whether the scheduler is only to charge a run that is under way.
    pub fn is_about_to_be_charged(&self) -> bool {
        let reach = self.in_line.and_then(|line| line.demand.reach.as_ref());
        let is_running = reach.is_some_and(|reach| matches!(reach.bound, Bound::Running(_)));
        self.chosen.is_some() || (is_running && self.workload.status.awaits_worker())
    }

    pub(super) fn keeps_room_on(&self, status: &WorkloadStatus, worker: &str) -> bool {
        self.waits_for_room_on(status, worker, ChoiceReason::KeptRoom)
    }

    /// Whether it may hold quota only until another Workload waits in its queue.
    pub fn waits_alone(&self, status: &WorkloadStatus) -> bool {
        self.is_offering(status)
            && WorkerChoice::of(status).is_some_and(|it| it.reason == ChoiceReason::OnlyWorker)
    }

    /// Whether the scheduler has chosen to let it wait there, and nothing but the hub's own jobs is in its way.
    fn waits_for_room_on(&self, status: &WorkloadStatus, worker: &str, reason: ChoiceReason) -> bool {
        let is_chosen = |it: WorkerChoice| it.reason == reason && it.worker == worker;
        // Once there is room, the worker needs a moment to see it.
        let Context { config, now, .. } = self.context;
        let is_busy =
            |remote: &WorkerCluster| now.since(remote.quota.heard_at) < config.multi_kueue.best_fit.patience;
        config.is_queueing
            && WorkerChoice::of(status).is_some_and(is_chosen)
            && match self.fit(&self.requested(status), worker) {
                Fit::Full => true,
                fit => fit <= Fit::Preempting && self.fleet.get(worker).is_some_and(is_busy),
            }
    }

    /// Whether it waits there with quota, and an offer could win the room that another has been promised.
    pub fn must_stand_back(&self, requested: &RequestedQuota, worker: &str) -> bool {
        let is_waiting = |it: WorkerChoice| {
            it.worker == worker && matches!(it.reason, ChoiceReason::KeptRoom | ChoiceReason::OnlyWorker)
        };
        let is_outbid = |remote: &WorkerCluster| {
            let estimate = self.estimator(requested, worker).map(|it| it.estimate());
            let share = estimate.filter(|it| !it.fit.has_room()).and_then(|it| it.share);
            share.is_some_and(|share| remote.quota.is_claimed(&requested.key, &share))
        };
        self.workload.status.has_quota()
            && WorkerChoice::of(&self.workload.status).is_some_and(is_waiting)
            && self.copy::<Job>(worker, CopyRole::Candidate).is_none()
            && self.fleet.get(worker).is_some_and(is_outbid)
    }

    /// For a Workload without stored quota.
    pub fn is_wanted_on(&self, worker: &str) -> bool {
        self.chosen.is_some_and(|(chosen, _)| chosen == worker)
            || self.in_line.is_some_and(|line| line.offers.iter().any(|it| **it == *worker))
    }
}

/// For a Workload whose next status has no quota.
pub fn wait_in_line(
    view: &WorkloadView,
    history: OfferHistory,
    status: &mut WorkloadStatus,
    plan: &mut Plan,
) {
    let is_external = view.context.config.multi_kueue.dispatcher == Dispatcher::External;
    if status.is_finished() || view.workload.metadata.is_deleting() {
        return;
    }
    if !view.may_offer_ahead(status) {
        status.nominated_cluster_names.clear();
    } else if !is_external || !view.copies.is_empty() {
        let allowed = view.allowed(status);
        // A nomination outlives an outage and a refusal, so that neither rewrites the Workload again and again.
        let is_dormant = |name: &String| {
            let is_refused = history.backoffs.is_in_doubt(name) && view.on(name).next().is_none();
            view.waits(&view.workload.status) == Waits::InLine
                && allowed.contains(&name)
                && (!view.is_up(name) || is_refused)
        };
        status.nominated_cluster_names.retain(|name| view.is_wanted_on(name) || is_dormant(name));
        let added = allowed
            .iter()
            .filter(|name| view.is_wanted_on(name) && !status.nominated_cluster_names.contains(name));
        let added = Vec::from_iter(added.copied().cloned());
        status.nominated_cluster_names.extend(added);
    }
    if view.in_line.is_some_and(|line| line.kept.is_some()) {
        plan.wake_at(view.context.now + VICTIMS_PERIOD);
    }
    history.deadlines(view.context.now).for_each(|time| plan.wake_at(time));
    if !status.awaits_worker() {
        view.forget_workers_reasons(status);
    } else if view.in_line.is_some()
        && !view.may_run_elsewhere()
        && let Some(message) = why_unadmitted(view, history, status, plan)
    {
        view.explain(status, &message);
    }
}

/// Why a Workload gives its quota back.
pub enum Letdown {
    /// With the workers that have declined it although the estimate still says that they have room.
    NoRoom(Vec<Arc<str>>),
    /// It has waited alone, and another has come.
    Rivals,
    /// These workers would run it, in flavors that the reservation does not pay for.
    OtherFlavors(Vec<Arc<str>>),
}

/// `None` while some worker may yet take the Workload as it is charged. `status` has this step's nominations.
pub fn letdown(
    view: &WorkloadView,
    history: OfferHistory,
    status: &WorkloadStatus,
    plan: &mut Plan,
) -> Option<Letdown> {
    let may_have_started = view.copies.iter().any(|copy| copy.is_job() && copy.role == CopyRole::Candidate)
        || view.lingering().is_some()
        || earlier_run::exists(status);
    if !view.context.config.is_queueing
        || !view.is_offering(&view.workload.status)
        || !view.is_offering(status)
        || may_have_started
        || view.job().is_none()
        || view.workload.replaces().is_some()
        || view.missing_scheduling_object().is_some()
    {
        return None;
    }
    let (requested, allowed) = (view.requested(status), view.offerable(status));
    // After a restart, the worker that holds its offer may be the last to connect.
    if allowed.iter().any(|name| view.fleet.get(name.as_str()).is_some_and(|it| it.health.is_new())) {
        return None;
    }
    let asked = Vec::from_iter(
        status.nominated_cluster_names.iter().filter(|it| view.is_usable(history.backoffs, it)),
    );
    let is_mischarged =
        |name: &&String| view.is_mischarged(&requested, name) && !view.is_misdirected(&requested, name);
    let is_paid_for = |name: &&String| {
        view.copy::<Workload>(name, CopyRole::Candidate).is_some_and(|it| it.status.has_quota())
            && !is_mischarged(name)
    };
    if asked.iter().any(is_mischarged) && !asked.iter().any(is_paid_for) {
        return Some(Letdown::OtherFlavors(
            asked.into_iter().filter(is_mischarged).map(|it| it.as_str().into()).collect(),
        ));
    }
    let could_run = |name: &&String| {
        view.fleet.get(name.as_str()).is_some_and(|it| it.health.is_steady())
            && view.why_unserved(name).is_none()
            && view.fit(&requested, name) < Fit::Closed
    };
    if view.waits(status) != Waits::InLine {
        return (!asked.iter().any(is_paid_for) && !allowed.iter().any(|name| could_run(&name)))
            .then_some(Letdown::NoRoom(Vec::new()));
    }
    if asked
        .iter()
        .any(|name| view.keeps_room_on(status, name) || is_promising(view, history, &requested, name, plan))
    {
        if asked.iter().all(|name| view.is_overdue(history.offers, name, plan)) && allowed.len() > 1 {
            plan.wake_at(view.context.now + SEARCH_PERIOD);
        }
        return None;
    }
    if let [only] = Vec::from_iter(allowed.iter().filter(could_run))[..]
        && status.nominated_cluster_names.contains(only)
        && !view.is_doubted(history, only)
        && view.has_plain_queue(status)
        && view.waits_for_room_on(status, only, ChoiceReason::OnlyWorker)
    {
        return view.has_rivals.then_some(Letdown::Rivals);
    }
    let disputed = asked.iter().filter(|name| view.fit(&requested, name) <= Fit::Preempting);
    Some(Letdown::NoRoom(disputed.map(|name| name.as_str().into()).collect()))
}

fn is_promising(
    view: &WorkloadView,
    history: OfferHistory,
    requested: &RequestedQuota,
    worker: &str,
    plan: &mut Plan,
) -> bool {
    match view.answer(history.offers, requested, worker) {
        WorkerAnswer::Reserved | WorkerAnswer::Preempting => true,
        WorkerAnswer::Gated => !view.workload.has_closed_gate(),
        WorkerAnswer::Unsent | WorkerAnswer::Silent => !view.is_overdue(history.offers, worker, plan),
        WorkerAnswer::No => {
            !view.is_overdue(history.offers, worker, plan)
                && view.may_reconsider(history.offers, requested, worker)
        }
    }
}
