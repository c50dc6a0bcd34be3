//! `mkhub.dev/best-fit`: one worker that has room, and all the others if that comes to nothing.

use std::sync::Arc;

use super::offers::OfferHistory;
use crate::api::{Plan, WorkerAnswer, WorkloadStatus};
use crate::config::{Dispatcher, TieBreak};
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::CopyUsage;
use crate::federation::workers::quota::{Fit, RequestedQuota};

/// What a decision means for the estimate of one worker's free quota.
pub struct QuotaClaim {
    pub worker: Arc<str>,
    /// What the copy is about to take there.
    pub claim: Option<CopyUsage>,
    /// The worker has let its time pass without a word.
    pub is_unresponsive: bool,
}

/// The workers to add to those nominated. `usable` are all that could be asked now, in order.
pub(super) fn additions<'n>(
    view: &WorkloadView,
    history: OfferHistory,
    status: &WorkloadStatus,
    usable: &[&'n String],
    plan: &mut Plan,
) -> Vec<&'n String> {
    let (asked, others): (Vec<_>, Vec<_>) =
        usable.iter().copied().partition(|name| status.nominated_cluster_names.contains(name));
    if others.is_empty() {
        return others;
    }
    let requested = RequestedQuota::of(view.workload, status);
    if asked.is_empty() {
        return choose(view, history, &requested, &others).map_or(others, |chosen| vec![chosen]);
    }
    let mut has_failed = |name: &&String| match view.answer(history.offers, &requested, name) {
        WorkerAnswer::No => true,
        WorkerAnswer::Gated if !history.offers.has_turn(name) && may_have_room(view, &requested, &others) => {
            true
        }
        _ => view.is_overdue(history.offers, name, plan),
    };
    if asked.iter().all(&mut has_failed) { others } else { Vec::new() }
}

/// Whether any of the workers might take the Workload without preempting.
pub(super) fn may_have_room(view: &WorkloadView, requested: &RequestedQuota, workers: &[&String]) -> bool {
    workers.iter().any(|name| matches!(view.fit(requested, name), Fit::Free | Fit::Borrowing | Fit::Unknown))
}

fn choose<'n>(
    view: &WorkloadView,
    history: OfferHistory,
    requested: &RequestedQuota,
    workers: &[&'n String],
) -> Option<&'n String> {
    let key = view.workload.metadata.key();
    let by_load = view.context.config.multi_kueue.best_fit.tie_break == TieBreak::Emptiest;
    let mut is_settled = false;
    let rank = |name: &'n String| {
        let remote = view.fleet.get(name.as_str())?;
        // A choice whose write is still under way stands.
        let is_new = !remote.quota.has_claim(&key);
        if is_settled && is_new {
            return None;
        }
        let estimate = remote.quota.estimate(&remote.store, requested, view.queue_for_new_teams(name));
        let is_doubted = view.context.now < remote.quota.doubted_until || history.backoffs.has_failed(name);
        // Further down the list, only such a choice can outrank free quota.
        is_settled |= !by_load && !is_doubted && estimate.fit == Fit::Free;
        let load = if by_load { estimate.load } else { 0 };
        Some(((estimate.fit > Fit::Borrowing, is_doubted, estimate.fit, is_new, load), name))
    };
    let ranked: Vec<_> = workers.iter().copied().filter_map(rank).collect();
    let is_any_unknown = ranked.iter().any(|((_, _, fit, ..), _)| *fit == Fit::Unknown);
    let worst = if is_any_unknown { Fit::Borrowing } else { Fit::Preempting };
    let with_room = ranked.into_iter().filter(|((_, _, fit, ..), _)| *fit <= worst);
    with_room.min_by_key(|(rank, _)| *rank).map(|(_, name)| name)
}

/// Counts what has been sent, or is about to be, so that the next choice sees it.
pub fn quota_claims(view: &WorkloadView, history: OfferHistory, status: &WorkloadStatus) -> Vec<QuotaClaim> {
    if view.context.config.multi_kueue.dispatcher != Dispatcher::BestFit || !view.is_offering(status) {
        return Vec::new();
    }
    let (requested, offers, key) =
        (RequestedQuota::of(view.workload, status), history.offers, view.workload.metadata.key());
    let nominated = &status.nominated_cluster_names;
    let book = |name: &String| {
        let (worker, remote) =
            view.fleet.get_key_value(name.as_str()).filter(|_| view.is_usable(history.backoffs, name))?;
        let answer = view.answer(offers, &requested, name);
        let is_counted_on = match answer {
            WorkerAnswer::No | WorkerAnswer::Reserved => return None,
            WorkerAnswer::Preempting => true,
            WorkerAnswer::Gated => nominated.len() == 1 || offers.has_turn(name),
            WorkerAnswer::Unsent | WorkerAnswer::Silent => {
                nominated.len() == 1 || offers.has_turn(name) || remote.quota.has_claim(&key)
            }
        };
        let estimate = remote.quota.estimate(&remote.store, &requested, view.queue_for_new_teams(name));
        Some(QuotaClaim {
            worker: worker.clone(),
            claim: estimate.share.filter(|_| is_counted_on || estimate.fit <= Fit::Borrowing),
            is_unresponsive: answer.is_awaited() && view.is_overdue(offers, name, &mut Plan::default()),
        })
    };
    nominated.iter().filter_map(book).collect()
}
