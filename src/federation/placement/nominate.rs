//! Which workers are offered a Workload.

use std::time::Duration;

use super::best_fit::additions;
use super::check_message::why_unadmitted;
use super::offers::OfferHistory;
use crate::api::{CheckMessage, Plan, Time, WorkerAnswer, Workload, WorkloadStatus, keys};
use crate::config::Dispatcher;
use crate::federation::copies::view::WorkloadView;
use crate::jobs::Job;

/// How long the incremental dispatcher waits before it adds more workers.
const ROUND: Duration = Duration::from_secs(300);

/// Works on the next status, so that a reservation and its nominations are one write.
pub fn nominate(view: &WorkloadView, history: OfferHistory, status: &mut WorkloadStatus, plan: &mut Plan) {
    let is_decided = |job: &Job| job.is_finished() || job.progress.decided_outcome.is_some();
    if !view.is_offering(status) || view.job().is_none_or(is_decided) {
        return;
    }
    if !view.workload.status.has_quota() {
        // The offers that were made while it waited in line were for any flavor.
        status.nominated_cluster_names.clear();
        view.forget_workers_reasons(status);
    }
    if let Some(why) = view.why_incomplete().or_else(|| view.follow_siblings(status)) {
        return view.explain(status, &why);
    }
    add_workers(view, history, status, plan);
    for backoff in
        view.listed(status).iter().filter_map(|name| history.backoffs.current(name, view.context.now))
    {
        plan.wake_at(backoff.until);
    }
    if let Some(message) = why_unadmitted(view, history, status, plan) {
        view.explain(status, &message);
    }
}

fn add_workers(view: &WorkloadView, history: OfferHistory, status: &mut WorkloadStatus, plan: &mut Plan) {
    let dispatcher = view.context.config.multi_kueue.dispatcher;
    if dispatcher == Dispatcher::External {
        return;
    }
    let mut usable = view.allowed(status);
    let allowed = usable.len();
    // A nomination outlives an outage, so a flapping worker rewrites no Workload.
    status.nominated_cluster_names.retain(|name| usable.contains(&name));
    usable.retain(|name| view.is_usable(history.backoffs, name));
    let (asked, mut added): (Vec<&String>, Vec<_>) =
        usable.iter().partition(|name| status.nominated_cluster_names.contains(name));
    if dispatcher != Dispatcher::BestFit {
        added = by_preference(view, history, status, &asked, added, plan);
    }
    match dispatcher {
        Dispatcher::BestFit => added = additions(view, history, status, &usable, plan),
        Dispatcher::Incremental { step } => added
            .truncate(increments(status, step, allowed, view.context.now, plan).saturating_sub(asked.len())),
        Dispatcher::AllAtOnce | Dispatcher::External => {}
    }
    status.nominated_cluster_names.extend(added.into_iter().cloned());
}

/// Those of `others` that are next by the job's preference. A tier has its turn once the better ones have declined.
fn by_preference<'n>(
    view: &WorkloadView,
    history: OfferHistory,
    status: &WorkloadStatus,
    asked: &[&String],
    mut others: Vec<&'n String>,
    plan: &mut Plan,
) -> Vec<&'n String> {
    let (selectors, requested) = (view.selectors(status), view.requested(status));
    let tier = |name: &&String| selectors.tier(name).0;
    let Some(next) = others.iter().map(tier).min() else { return others };
    let has_declined = |name: &&String| {
        matches!(view.answer(history.offers, &requested, name), WorkerAnswer::No | WorkerAnswer::Gated)
            || view.is_overdue(history.offers, name, plan)
    };
    let is_due = asked.iter().filter(|name| tier(name) < next).all(has_declined);
    others.retain(|name| is_due && tier(name) == next);
    others
}

/// How many workers the incremental dispatcher wants by now.
fn increments(status: &WorkloadStatus, step: usize, allowed: usize, now: Time, plan: &mut Plan) -> usize {
    let start = status.holding(keys::QUOTA_RESERVED).map_or(now, |reserved| reserved.last_transition_time);
    let rounds =
        u32::try_from(now.since(start).as_secs() / ROUND.as_secs()).unwrap_or(u32::MAX).saturating_add(1);
    let wanted = step.saturating_mul(rounds as usize);
    if wanted < allowed {
        plan.wake_at(start + ROUND.saturating_mul(rounds));
    }
    wanted
}

impl<'a> WorkloadView<'a> {
    /// Nominates in the dispatcher's place if the Workload has to follow others. Returns what it
    /// then waits for.
    fn follow_siblings(&self, status: &mut WorkloadStatus) -> Option<CheckMessage<'a>> {
        if let Some(shared_worker) = self.siblings.shared_worker() {
            status.nominated_cluster_names = vec![shared_worker.clone()];
            return Some(CheckMessage::FollowsGroup(shared_worker));
        }
        let is_nominated = |workload: &Workload| !workload.status.nominated_cluster_names.is_empty();
        let rank = |workload: &Workload| {
            let index =
                workload.metadata.annotation(keys::COMPONENT_INDEX).and_then(|text| text.parse::<u32>().ok());
            (!is_nominated(workload), index, workload.metadata.name.clone())
        };
        let nominated = self.siblings.all().filter(|other| is_nominated(other));
        let first =
            nominated.min_by_key(|other| rank(other)).filter(|other| rank(other) < rank(self.workload))?;
        status.nominated_cluster_names.clear();
        Some(CheckMessage::FollowsWorkload(&first.metadata.name))
    }
}
