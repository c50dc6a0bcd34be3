//! What one Workload means for the estimate of each worker's free quota.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::offers::OfferHistory;
use crate::api::{Plan, WorkerAnswer, WorkerChoice, Workload, WorkloadStatus, keys};
use crate::config::Dispatcher;
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy};
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::{Refusal, RequestedQuota};
use crate::jobs::Job;
use crate::quota::{CopyUsage, Fit};

pub type QuotaClaims = BTreeMap<Arc<str>, QuotaClaim>;

#[derive(Default, PartialEq)]
pub struct QuotaClaim {
    /// What the copy is about to take there.
    pub share: Option<CopyUsage>,
    /// That is more than is free, and yields to a higher priority.
    pub is_kept: bool,
    /// The manager holds no quota for the copy, so whatever that holds is free for any other job.
    pub is_unbacked: bool,
    /// The run is over, and the manager has yet to store that and free its own quota.
    pub has_ended: bool,
    pub refusal: Option<Refusal>,
    /// The worker has let its time pass without a word.
    pub is_unresponsive: bool,
    /// It has given the copy other flavors than the copy named.
    pub ignores_flavors: bool,
}

/// Counts what has been sent, or is about to be, so that the next choice sees it.
pub fn quota_claims(view: &WorkloadView, history: OfferHistory, status: &WorkloadStatus) -> QuotaClaims {
    let mut claims = QuotaClaims::new();
    let is_stored = view.workload.status.has_quota();
    if status.has_quota() && view.is_entitled(status) && status.cluster_name.is_none() {
        with_quota(view, history, status, &mut claims);
    } else if !status.has_quota() && !is_stored {
        in_line(view, history, status, &mut claims);
    } else if let Some(host) =
        view.host.filter(|host| has_ended_on(view, host) || (status.is_finished() && !status.is_charged()))
    {
        // The worker is about to free its quota, and the next job need not wait to hear that.
        let has_ended = is_stored
            && !view.workload.status.is_finished()
            && view.is_up(host)
            && !status.conditions.is_true(keys::PODS_LEFT);
        claims.insert(host.clone(), QuotaClaim { is_unbacked: true, has_ended, ..Default::default() });
    }
    claims.retain(|worker, claim| {
        let has_copy = || view.holds(&view.workload_target(worker));
        *claim != QuotaClaim::default() && (!status.is_finished() || has_copy())
    });
    claims
}

fn has_ended_on(view: &WorkloadView, host: &str) -> bool {
    let is_charged = |copy: &RemoteCopy| copy.says_pods_are_left() || copy.is_charged_for_pods(&view.copies);
    let (job, workload) =
        (view.copy::<Job>(host, CopyRole::Placed), view.copy::<Workload>(host, CopyRole::Placed));
    // Either may be seen to end first.
    (job.is_some_and(|job| job.is_finished() && !job.shape().has_members())
        || workload.is_some_and(|copy| copy.status.is_finished()))
        && !view.on(host).any(is_charged)
}

fn with_quota(view: &WorkloadView, history: OfferHistory, status: &WorkloadStatus, claims: &mut QuotaClaims) {
    let (config, requested) = (view.context.config, view.requested(status));
    if !view.is_offering(status) {
        // It waits for another check, and the room is kept as its quota is.
        let chosen = WorkerChoice::of(status).filter(|_| config.is_queueing && !view.may_run_elsewhere());
        if let Some((worker, _)) = chosen.and_then(|chosen| view.fleet.get_key_value(chosen.worker.as_str()))
        {
            let share = view.estimator(&requested, worker).and_then(|it| it.estimate().share);
            let is_kept = view.keeps_room_on(status, worker);
            claims.insert(worker.clone(), QuotaClaim { share, is_kept, ..QuotaClaim::default() });
        }
        return;
    }
    for name in status.nominated_cluster_names.iter().filter(|name| view.is_usable(history.backoffs, name)) {
        let Some((worker, _)) = view.fleet.get_key_value(name.as_str()) else { continue };
        let claim = claims.entry(worker.clone()).or_default();
        claim.ignores_flavors = view.ignores_flavors(&requested, worker);
        if config.is_queueing || config.multi_kueue.dispatcher == Dispatcher::BestFit {
            claim.is_kept = view.keeps_room_on(status, worker);
            claim.share = match claim.is_kept {
                true => view.estimator(&requested, worker).and_then(|it| it.estimate().share),
                false => share_of_offer(view, history, status, &requested, worker),
            };
            claim.is_unresponsive = view.answer(history.offers, &requested, name).is_awaited()
                && view.is_overdue(history.offers, name, &mut Plan::default());
        }
    }
}

fn share_of_offer(
    view: &WorkloadView,
    history: OfferHistory,
    status: &WorkloadStatus,
    requested: &RequestedQuota,
    worker: &str,
) -> Option<CopyUsage> {
    let (offers, is_sole) = (history.offers, status.nominated_cluster_names.len() == 1);
    let has_claim = view.fleet.get(worker)?.quota.has_claim(&requested.key);
    let is_counted_on = match view.answer(offers, requested, worker) {
        WorkerAnswer::Reserved => return None,
        WorkerAnswer::No if has_claim && view.may_reconsider(offers, requested, worker) => true,
        WorkerAnswer::No => return None,
        WorkerAnswer::Preempting => true,
        WorkerAnswer::Gated => is_sole || offers.has_turn(worker),
        WorkerAnswer::Unsent | WorkerAnswer::Silent => is_sole || offers.has_turn(worker) || has_claim,
    };
    let estimate = view.estimator(requested, worker)?.estimate();
    let is_best_fit = view.context.config.multi_kueue.dispatcher == Dispatcher::BestFit;
    let is_claimed = if is_best_fit { is_counted_on || estimate.fit.has_room() } else { has_claim };
    estimate.share.filter(|_| is_claimed && estimate.fit < Fit::Uncovered)
}

fn in_line(view: &WorkloadView, history: OfferHistory, status: &WorkloadStatus, claims: &mut QuotaClaims) {
    let is_sent = |it: &&RemoteCopy| matches!(it.role, CopyRole::Candidate | CopyRole::Probe) && !it.is_job();
    for copy in view
        .copies
        .iter()
        .filter(is_sent)
        .filter(|copy| view.copy::<Job>(copy.worker, CopyRole::Candidate).is_none())
    {
        claims.entry(copy.worker.clone()).or_default().is_unbacked = true;
    }
    let (Some(line), Some(queue)) = (view.in_line, view.cluster_queue(status)) else { return };
    for worker in line.offers {
        let (claim, now) = (claims.entry(worker.clone()).or_default(), view.context.now);
        let answer =
            view.copy::<Workload>(worker, CopyRole::Candidate).map_or(WorkerAnswer::Unsent, WorkerAnswer::of);
        let is_paused = history.withdrawals.current(worker, now).is_some();
        claim.is_unbacked = true;
        claim.is_unresponsive = answer.is_awaited()
            && !is_paused
            && view.is_overdue(history.offers, worker, &mut Plan::default());
        let has_declined =
            matches!(answer, WorkerAnswer::No | WorkerAnswer::Gated) || is_paused || claim.is_unresponsive;
        claim.refusal = has_declined.then(|| Refusal {
            cluster_queue: queue.metadata.name.clone(),
            demand: line.demand.clone(),
            priority: view.workload.priority(),
            is_against_estimate: view.is_disputed(history, worker),
        });
    }
    for worker in history.trials.unresponsive(view.context.now) {
        claims.entry(worker.clone()).or_default().is_unresponsive = true;
    }
    if let Some(kept) = line.kept {
        claims.entry(kept.worker.clone()).or_default().share.clone_from(&kept.share);
    }
}
