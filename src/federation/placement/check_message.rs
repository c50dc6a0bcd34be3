//! Telling the user, in the MultiKueue check's message, why no worker has taken a Workload.

use super::offers::{OfferHistory, Offers};
use super::stranded::can_never_fit;
use crate::api::{
    CheckMessage, CheckState, MultiKueueCluster, Plan, WorkerAnswer, WorkerReason, Workload, WorkloadStatus,
    earlier_run, keys,
};
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::RequestedQuota;
use crate::quota::{Fit, Waits};

impl WorkloadView<'_> {
    /// Says what the check waits for, if it is Pending.
    pub fn explain(&self, status: &mut WorkloadStatus, why: &CheckMessage) {
        if let Some(check) = self.check_mut(status).filter(|check| check.state == CheckState::Pending) {
            check.explain(why);
        }
    }

    /// For when it no longer waits for them.
    pub(super) fn forget_workers_reasons(&self, status: &mut WorkloadStatus) {
        self.check_mut(status)
            .filter(|check| check.says_unadmitted())
            .into_iter()
            .for_each(|it| it.message.clear());
    }

    /// What the job waits for, if its pods name an object that the manager lacks.
    pub(super) fn why_incomplete(&self) -> Option<CheckMessage<'static>> {
        self.missing_scheduling_object().map(|(resource, key)| CheckMessage::AwaitsObject(resource, key))
    }

    /// What the job waits for, if it is a run that the manager had no record of.
    pub fn why_held_by_earlier_run(&self, status: &WorkloadStatus) -> Option<CheckMessage<'static>> {
        let workers = || earlier_run::workers(status);
        let unseen = workers().find(|name| self.why_unseen(name).is_some());
        let name = unseen.or_else(|| workers().next()).or_else(|| Some(self.lingering()?.worker))?;
        Some(CheckMessage::EarlierRun(name.into(), unseen.and_then(|name| self.why_unseen(name))))
    }
}

/// Nothing while any worker has yet to answer, so a job that starts at once costs no extra write.
pub(super) fn why_unadmitted<'a>(
    view: &WorkloadView<'a>,
    history: OfferHistory,
    status: &WorkloadStatus,
    plan: &mut Plan,
) -> Option<CheckMessage<'a>> {
    if let Some(why) = view.why_held_by_earlier_run(status).or_else(|| view.why_incomplete()) {
        return Some(why);
    }
    let (selectors, requested) = (view.selectors(status), view.requested(status));
    let mut reasons = Vec::new();
    for name in view.listed(status) {
        let reason = match selectors.why_barred(name).or_else(|| why_unasked(view, history, name)) {
            Some(reason) => reason,
            None if !status.has_quota() => why_kept_in_line(view, history, status, &requested, name, plan)?,
            None if status.nominated_cluster_names.contains(name) => {
                why_untaken(view, history.offers, status, &requested, name, plan)?
            }
            None => {
                let is_passed_over = view.waits(status) == Waits::InLine;
                let why =
                    view.estimator(&requested, name).filter(|_| is_passed_over).and_then(|it| it.why_not());
                why.unwrap_or(WorkerReason::NotNominated)
            }
        };
        reasons.push((name.as_str(), reason));
    }
    Some(CheckMessage::Unadmitted(reasons))
}

/// For a Workload without quota. Nothing while the hub cannot tell, as before it has connected.
fn why_kept_in_line(
    view: &WorkloadView,
    history: OfferHistory,
    status: &WorkloadStatus,
    requested: &RequestedQuota,
    name: &str,
    plan: &mut Plan,
) -> Option<WorkerReason> {
    if view.siblings.shared_worker().is_some_and(|shared_worker| shared_worker != name) {
        return Some(WorkerReason::NotNominated);
    }
    if view.is_wanted_on(name)
        && let Some(why) = why_untaken(view, history.offers, status, requested, name, plan)
    {
        return Some(why);
    }
    let remote = view.fleet.get(name).filter(|remote| remote.health.is_steady())?;
    let estimator = view.estimator(requested, name)?;
    let known = history.backoffs.last_failure(name).cloned().or_else(|| estimator.flavors.why_out_of_reach());
    known.or_else(|| estimator.why_not()).or_else(|| {
        let line = view.in_line.filter(|_| remote.health.is_up())?;
        let queue = &view.cluster_queue(status)?.metadata.name;
        let is_unproven = estimator.estimate().fit == Fit::Unknown
            || view.is_doubted(history, name)
            || remote.quota.refusals.disputes(queue, line.demand, view.workload.priority());
        let has_choice = requested.queue?.spec.resource_groups.iter().any(|group| group.flavors.len() > 1);
        match view.is_wanted_on(name) {
            true => None,
            false if is_unproven || !has_choice => Some(WorkerReason::OthersFirst),
            false => Some(WorkerReason::QuotaInUseOnManager),
        }
    })
}

/// What keeps the hub from asking a worker at all.
fn why_unasked(view: &WorkloadView, history: OfferHistory, name: &str) -> Option<WorkerReason> {
    let Some(cluster) = view.context.store.named::<MultiKueueCluster>(name) else {
        return Some(WorkerReason::Unregistered);
    };
    // The stored condition changes more calmly than the connection does.
    let conditions = &cluster.status.conditions;
    if conditions.is_false(keys::ACTIVE)
        && !view.fleet.get(name).is_some_and(|remote| remote.health.is_steady())
    {
        return Some(WorkerReason::Inactive(conditions.reason(keys::ACTIVE).unwrap_or_default().into()));
    }
    if let Some(why) = view.why_unserved(name) {
        return Some(WorkerReason::KindUnserved { why: why.into() });
    }
    if view.is_blocked(name) {
        return Some(WorkerReason::HoldsEarlierJob);
    }
    let backoff = history.backoffs.current(name, view.context.now).map(|backoff| &backoff.why);
    history.trials.why_failed(name).or(backoff).cloned()
}

/// Nothing while the worker may yet answer in time.
fn why_untaken(
    view: &WorkloadView,
    offers: &Offers,
    status: &WorkloadStatus,
    requested: &RequestedQuota,
    name: &str,
    plan: &mut Plan,
) -> Option<WorkerReason> {
    if view.copy::<Workload>(name, CopyRole::Aliased).is_some() {
        return Some(WorkerReason::SecondName);
    }
    let copy = view.copy::<Workload>(name, CopyRole::Candidate);
    match view.answer(offers, requested, name) {
        WorkerAnswer::Unsent => {
            // Once there is an explanation, a retry under way is no reason to rewrite it.
            let is_unexplained = view.check(status).is_some_and(|check| !check.says_unadmitted());
            let since = status.holding(keys::QUOTA_RESERVED).filter(|_| is_unexplained)?.last_transition_time;
            let patience = view.context.config.multi_kueue.best_fit.patience;
            let is_late = match view.is_up(name) {
                true => view.is_overdue(offers, name, plan),
                false => plan.has_elapsed(since, patience, view.context.now),
            };
            is_late.then_some(WorkerReason::OfferUntaken)
        }
        WorkerAnswer::Silent => view.is_overdue(offers, name, plan).then_some(WorkerReason::Unconsidered),
        WorkerAnswer::Gated if view.workload.has_closed_gate() => Some(WorkerReason::OwnGateClosed),
        // The worker is about to be given the turn to preempt, or to act on it.
        WorkerAnswer::Gated if offers.turn.is_none() || offers.has_turn(name) => {
            view.is_overdue(offers, name, plan).then_some(WorkerReason::PreemptionNotBegun)
        }
        WorkerAnswer::Gated => Some(WorkerReason::AwaitsTurn),
        WorkerAnswer::Preempting => Some(WorkerReason::Preempting),
        WorkerAnswer::No => {
            let why = copy?.status.conditions.get(keys::QUOTA_RESERVED)?.message.clone();
            Some(WorkerReason::NoRoom { even_when_idle: can_never_fit(view, requested, name), why })
        }
        WorkerAnswer::Reserved => {
            let check =
                copy?.status.admission_checks.iter().find(|check| check.state != CheckState::Ready)?;
            Some(WorkerReason::AwaitsCheck { name: check.name.clone(), why: check.message.clone() })
        }
    }
}
