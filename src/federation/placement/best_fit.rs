//! `mkhub.dev/best-fit`: one worker that has room, and the others if that comes to nothing.

use super::offers::OfferHistory;
use crate::api::{ChoiceReason, Plan, WorkerAnswer, WorkerChoice, WorkloadStatus};
use crate::config::TieBreak;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::RequestedQuota;
use crate::quota::{Fit, Waits};

/// The workers to add to those nominated. `usable` are all that could be asked now, in order.
pub(super) fn additions<'n>(
    view: &WorkloadView,
    history: OfferHistory,
    status: &WorkloadStatus,
    usable: &[&'n String],
    plan: &mut Plan,
) -> Vec<&'n String> {
    let (asked, mut others): (Vec<_>, Vec<_>) =
        usable.iter().copied().partition(|name| status.nominated_cluster_names.contains(name));
    if others.is_empty() {
        return others;
    }
    let (requested, is_in_line) = (view.requested(status), view.waits(status) == Waits::InLine);
    if asked.is_empty() {
        // The scheduler has claimed room there, unless time has passed on other checks.
        let chosen = WorkerChoice::of(status).filter(|_| view.context.config.is_queueing);
        let chosen = chosen.and_then(|chosen| others.iter().copied().find(|name| **name == chosen.worker));
        if let Some(chosen) = chosen.filter(|_| is_in_line) {
            return vec![chosen];
        }
        others = best_tier(view, status, &requested, others, is_in_line);
        return choose(view, history, &requested, &others).map_or(others, |chosen| vec![chosen]);
    }
    // To go elsewhere would make the evictions pointless.
    let emptied = WorkerChoice::of(status).filter(|it| it.reason == ChoiceReason::ManagerPreemption);
    if emptied.is_some_and(|it| {
        asked.contains(&&it.worker)
            && view.is_about_to_have_room(history.offers, &requested, &it.worker, plan)
    }) {
        return Vec::new();
    }
    let mut has_failed = |name: &&String| match view.answer(history.offers, &requested, name) {
        WorkerAnswer::No => true,
        WorkerAnswer::Gated if !history.offers.has_turn(name) && may_have_room(view, &requested, &others) => {
            true
        }
        _ => view.is_overdue(history.offers, name, plan),
    };
    if asked.iter().all(&mut has_failed) {
        best_tier(view, status, &requested, others, is_in_line)
    } else {
        Vec::new()
    }
}

/// Whether any of the workers might take the Workload without preempting.
pub(super) fn may_have_room(view: &WorkloadView, requested: &RequestedQuota, workers: &[&String]) -> bool {
    workers.iter().any(|name| might_take(view.fit(requested, name)))
}

fn might_take(fit: Fit) -> bool {
    fit.has_room() || fit == Fit::Unknown
}

/// Leaves out the workers that the job prefers less than one which may have room. A Workload that can go back
/// `in_line` is not offered to full workers at all.
fn best_tier<'n>(
    view: &WorkloadView,
    status: &WorkloadStatus,
    requested: &RequestedQuota,
    workers: Vec<&'n String>,
    is_in_line: bool,
) -> Vec<&'n String> {
    let selectors = view.selectors(status);
    let rated = Vec::from_iter(
        workers.into_iter().map(|name| (name, selectors.tier(name).0, view.fit(requested, name))),
    );
    let best = rated.iter().filter(|(.., fit)| might_take(*fit)).map(|(_, tier, _)| *tier).min();
    let is_worth_it =
        |tier, fit| best.is_none_or(|best| tier <= best) && (!is_in_line || fit <= Fit::Unknown);
    rated.into_iter().filter(|(_, tier, fit)| is_worth_it(*tier, *fit)).map(|(name, ..)| name).collect()
}

fn choose<'n>(
    view: &WorkloadView,
    history: OfferHistory,
    requested: &RequestedQuota,
    workers: &[&'n String],
) -> Option<&'n String> {
    let by_load = view.context.config.multi_kueue.best_fit.tie_break == TieBreak::Emptiest;
    let rank = |name: &'n String| {
        let remote = view.fleet.get(name.as_str())?;
        // A choice whose write is still under way stands.
        let is_new = !remote.quota.has_claim(&requested.key);
        let estimate = view.estimator(requested, name)?.estimate();
        let is_doubted = view.context.now < remote.quota.doubted_until || history.backoffs.has_failed(name);
        let load = if by_load { estimate.load } else { 0 };
        Some(((estimate.fit > Fit::Borrowing, is_doubted, estimate.fit, is_new, load), name))
    };
    let ranked: Vec<_> = workers.iter().copied().filter_map(rank).collect();
    let is_any_unknown = ranked.iter().any(|((_, _, fit, ..), _)| *fit == Fit::Unknown);
    let worst = if is_any_unknown { Fit::Borrowing } else { Fit::Preempting };
    let with_room = ranked.into_iter().filter(|((_, _, fit, ..), _)| *fit <= worst);
    with_room.min_by_key(|(rank, _)| *rank).map(|(_, name)| name)
}
