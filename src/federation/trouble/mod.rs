//! Showing on the manager what ails a job's pods on its worker, and what has made them fail.

mod inquiry;
mod run_pods;
mod summary;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use self::inquiry::Inquiry;
pub use self::run_pods::RunPods;
use self::summary::{Run, Summary};
use crate::api::{
    Event, FinishReason, Key, Plan, PodWarning, Resource, Time, Workload, WorkloadStatus, keys,
};
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::jobs::{Job, Progress};

/// Trouble that passes sooner than this is no news, and costs no write.
const SETTLING: Duration = Duration::from_secs(5);
/// While the reason stays the same, the rest of the text follows this much later.
const REWORDING: Duration = Duration::from_secs(60);
/// An Event lasts an hour, so one about trouble that lasts longer is repeated.
const REMINDER: Duration = Duration::from_mins(50);
const CLEARED: &str = "Cleared";

/// Where a Workload's pods are, and the name by which they know it.
pub type RunPlace = (Arc<str>, Key);

/// What the hub remembers of a run that it follows. Losing it delays a report by seconds.
#[derive(Default)]
pub struct TroubleState {
    /// Since when the stored reason has been wrong, and since when the stored message has.
    outdated_since: [Option<Time>; 2],
    told_at: Option<Time>,
    inquiry: Inquiry,
}

/// What a decision about trouble reads.
pub struct TroubleFacts<'a> {
    workload: &'a Workload,
    job: Option<&'a Job>,
    host: &'a Arc<str>,
    run: Run<'a>,
    /// Of the run, while it is followed.
    progress: Option<&'a Progress>,
    now: Time,
}

impl TroubleState {
    /// `warnings` is `None` if the worker has refused to list its Events.
    pub fn saw_warnings(&mut self, warnings: Option<Arc<[PodWarning]>>, now: Time) {
        self.inquiry.observe(warnings, now);
    }
}

impl<'a> WorkloadView<'a> {
    /// Set for as long as there may be something to report. A failed job's cause is final once it is stored.
    pub fn run_place(&self, next: &WorkloadStatus) -> Option<RunPlace> {
        let (meta, stored) = (&self.workload.metadata, &self.workload.status);
        let is_open = match next.finish_reason() {
            _ if !next.is_finished() => next.is_admitted() && !next.is_evicted(),
            Some(FinishReason::Failed) => {
                !(stored.is_finished() && stored.conditions.is_true(keys::POD_TROUBLE))
            }
            _ => false,
        };
        let host = self.host.filter(|host| is_open && self.on(host).next().is_some())?;
        let name = meta.annotation(keys::SLICE_NAME).unwrap_or(&meta.name);
        Some((host.clone(), Key::new(&meta.namespace, name)))
    }

    pub fn trouble_facts(
        &'a self,
        (host, _): &'a RunPlace,
        pods: &'a RunPods,
        progress: Option<&'a Progress>,
    ) -> TroubleFacts<'a> {
        let run = Run { pods, copies: self.jobs(host, CopyRole::Placed).collect() };
        TroubleFacts { workload: self.workload, job: self.job(), host, run, progress, now: self.context.now }
    }
}

/// For a Workload without a [`WorkloadView::run_place`].
pub fn end_trouble(status: &mut WorkloadStatus, now: Time) {
    let is_stopped = !status.is_admitted() || status.is_evicted();
    let is_over =
        if status.is_finished() { status.finish_reason() != Some(FinishReason::Failed) } else { is_stopped };
    if is_over {
        store(None, status, now);
    }
}

/// Edits the Workload's next status, and returns the Events that go with it.
pub fn report_trouble(
    facts: &TroubleFacts,
    state: &mut TroubleState,
    status: &mut WorkloadStatus,
    plan: &mut Plan,
) -> Vec<Event> {
    let now = facts.now;
    let summary = if facts.has_failed(status) {
        // Where no pod has failed, as when time ran out, the trouble that is stored stays.
        let Some(cause) = facts.run.cause_of_failure(now) else { return Vec::new() };
        Some(cause)
    } else {
        let Some(progress) = facts.progress else { return Vec::new() };
        let is_ready = progress.has_all_pods_ready;
        let lacks_pods = !is_ready && facts.run.pods.unended() < facts.wanted_pods();
        let Some(warnings) = state.inquiry.warnings(facts, lacks_pods, plan) else { return Vec::new() };
        let summary = facts.run.trouble((is_ready, lacks_pods), warnings, now, plan);
        if !state.is_due(summary.as_ref(), status, now, plan) {
            facts.remind(state, status, plan);
            return Vec::new();
        }
        summary
    };
    let is_news = summary.as_ref().map(|it| &*it.reason) != stored_trouble(status).map(|(reason, _)| reason);
    store(summary.as_ref(), status, now);
    if !is_news {
        return Vec::new();
    }
    state.told_at = Some(now);
    facts.events(summary.as_ref().map(|it| &*it.message))
}

impl TroubleState {
    fn is_due(
        &mut self,
        summary: Option<&Summary>,
        status: &WorkloadStatus,
        now: Time,
        plan: &mut Plan,
    ) -> bool {
        let (wanted, stored) = (summary.map(|it| (&*it.reason, &*it.message)), stored_trouble(status));
        let differences = [wanted.unzip().0 != stored.unzip().0, wanted != stored];
        let mut is_due = false;
        for ((since, differs), delay) in
            self.outdated_since.iter_mut().zip(differences).zip([SETTLING, REWORDING])
        {
            *since = differs.then(|| since.unwrap_or(now));
            is_due |= since.is_some_and(|since| plan.has_elapsed(since, delay, now));
        }
        is_due
    }
}

impl TroubleFacts<'_> {
    /// The copy knows first, and the cause is stored before the copy can be removed.
    fn has_failed(&self, status: &WorkloadStatus) -> bool {
        let has_failed = |job: &Job| {
            job.progress.decided_outcome == Some(false) || job.own_result().is_some_and(|it| !it.succeeded)
        };
        let is_whole = self.job.is_some_and(|job| !job.shape().has_members());
        status.is_finished()
            || self.job.is_some_and(has_failed)
            || (is_whole && self.run.copies.iter().copied().any(has_failed))
    }

    fn wanted_pods(&self) -> usize {
        let each = self
            .workload
            .spec
            .pod_sets
            .iter()
            .map(|it| it.count.saturating_sub(self.workload.reclaimable(&it.name)));
        usize::try_from(each.fold(0, i32::saturating_add)).unwrap_or(0)
    }

    fn remind(&self, state: &mut TroubleState, status: &WorkloadStatus, plan: &mut Plan) {
        let Some(held) = status.holding(keys::POD_TROUBLE) else { return };
        if plan.has_elapsed(state.told_at.unwrap_or(held.last_transition_time), REMINDER, self.now) {
            state.told_at = Some(self.now);
            plan.events.extend(self.events(Some(&held.message)));
            plan.wake_at(self.now + REMINDER);
        }
    }

    /// The job's is for `kubectl describe`, and the Workload's for the job's history.
    fn events(&self, trouble: Option<&str>) -> Vec<Event> {
        let (reason, message) = match trouble {
            Some(trouble) => (keys::TROUBLE_EVENT, format!("On {:?}: {trouble}", self.host)),
            None => ("PodTroubleCleared", format!("On {:?}: the pods are out of trouble", self.host)),
        };
        let of_job = self.job.map(|job| job.event(reason, &message));
        let events = of_job.into_iter().chain([Event::normal(
            Resource::WORKLOAD,
            &self.workload.metadata,
            reason,
            &message,
        )]);
        events.map(|event| Event { is_warning: trouble.is_some(), ..event }).collect()
    }
}

fn stored_trouble(status: &WorkloadStatus) -> Option<(&str, &str)> {
    status.holding(keys::POD_TROUBLE).map(|held| (&*held.reason, &*held.message))
}

/// The condition turns false and stays, since an apply cannot remove what a patch has edited.
fn store(summary: Option<&Summary>, status: &mut WorkloadStatus, now: Time) {
    match summary {
        Some(it) => status.conditions.set(keys::POD_TROUBLE, true, &it.reason, &it.message, 0, now),
        None if stored_trouble(status).is_some() => {
            status.conditions.set(keys::POD_TROUBLE, false, CLEARED, "", 0, now)
        }
        None => {}
    }
}
