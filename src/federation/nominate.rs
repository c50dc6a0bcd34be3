//! Which workers are offered a Workload.

use std::time::Duration;

use super::best_fit;
use super::explain::why_unadmitted;
use super::memory::DispatchState;
use super::view::WorkloadView;
use crate::api::{Plan, Time, WorkloadStatus, keys};
use crate::config::Dispatcher;
use crate::jobs::Job;

/// How long the incremental dispatcher waits before it adds more workers.
const ROUND: Duration = Duration::from_secs(300);

/// Works on the next status, so that a reservation and its nominations are one write.
pub fn nominate(view: &WorkloadView, memory: &DispatchState, status: &mut WorkloadStatus, plan: &mut Plan) {
    let is_decided = |job: &Job| job.is_finished() || job.progress.decided_outcome.is_some();
    if !view.is_offering(status) || view.job().is_none_or(is_decided) || view.returned(memory).is_some() {
        return;
    }
    if let Some(why) = view.missing_scheduling_object().or_else(|| view.follow_siblings(status)) {
        return view.explain(status, why);
    }
    dispatch(view, memory, status, plan);
    for shun in view.listed(status).iter().filter_map(|name| memory.shun_of(name, view.context.now)) {
        plan.wake_at(shun.until);
    }
    if let Some(message) = why_unadmitted(view, memory, status, plan) {
        view.explain(status, message);
    }
}

fn dispatch(view: &WorkloadView, memory: &DispatchState, status: &mut WorkloadStatus, plan: &mut Plan) {
    let dispatcher = view.context.config.multi_kueue.dispatcher;
    if dispatcher == Dispatcher::External {
        return;
    }
    let mut usable = view.allowed(status);
    let allowed = usable.len();
    // A nomination outlives an outage, so a flapping worker rewrites no Workload.
    status.nominated_cluster_names.retain(|name| usable.contains(&name));
    usable.retain(|name| view.is_usable(memory, name));
    let (asked, mut added): (Vec<&String>, Vec<_>) =
        usable.iter().partition(|name| status.nominated_cluster_names.contains(name));
    match dispatcher {
        Dispatcher::BestFit => added = best_fit::additions(view, memory, status, &usable, plan),
        Dispatcher::Incremental { step } => added
            .truncate(increments(status, step, allowed, view.context.now, plan).saturating_sub(asked.len())),
        Dispatcher::AllAtOnce | Dispatcher::External => {}
    }
    status.nominated_cluster_names.extend(added.into_iter().cloned());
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
