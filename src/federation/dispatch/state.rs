//! What the hub remembers of one Workload between decisions. Losing it costs a retry, never a job.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::phase::{Phase, RunEnd};
use crate::api::{Time, Workload, WorkloadStatus};
use crate::federation::copies::host::VerifiedHost;
use crate::federation::copies::mirror::StatusWrites;
use crate::federation::copies::orphans::WorkloadHistory;
use crate::federation::copies::pods::PodSearches;
use crate::federation::copies::replies::{CopyReplies, FreshReads};
use crate::federation::copies::view::WorkloadView;
use crate::federation::placement::backoff::WorkerBackoffs;
use crate::federation::placement::letdowns::Letdowns;
use crate::federation::placement::offers::{OfferHistory, Offers};
use crate::federation::placement::trials::Trials;
use crate::jobs::Job;

/// The fields are grouped by how long they hold, and [`Self::enter`] ends those that no longer do.
#[derive(Default)]
pub struct DispatchState {
    pub(super) phase: Phase,
    /// Holds for one phase. That a copy was absent, for one, says nothing once it may be created again.
    pub(super) replies: CopyReplies,
    /// Holds for as long as each decision asks for it.
    pub(super) fresh_reads: Option<FreshReads>,
    /// Holds for as long as the stored placement is followed.
    pub(super) verified_host: Option<VerifiedHost>,
    /// Holds until the job is over.
    pub(super) job: UnfinishedJob,
    /// Outlives the Workload.
    pub(super) history: WorkloadHistory,
}

/// What no phase owns, as it spans several runs. Whatever is about one run names its attempt.
#[derive(Default)]
pub(super) struct UnfinishedJob {
    pub backoffs: WorkerBackoffs,
    /// Pauses the offers that are made without quota.
    pub withdrawals: WorkerBackoffs,
    pub letdowns: Letdowns,
    pub trials: Trials,
    /// By name: the last state of a finished job copy that someone deleted, and its worker.
    pub deleted_copies: BTreeMap<String, (Arc<str>, Job)>,
    /// By name: finished copies whose result counts, until the manager holds it.
    pub results: BTreeMap<String, Job>,
    pub status_writes: StatusWrites,
    /// By the original's UID: the job copies that have been seen, and so must not be created again.
    pub seen_copies: BTreeMap<String, SeenCopy>,
    /// The attempt whose winner this hub chose, and whether the job may have been sent there.
    pub sent: Option<(i64, JobSent)>,
    /// The attempt whose copies this hub has begun to delete.
    pub stopped_attempt: Option<i64>,
    /// Since when the hub has tried to record a lost run on the job.
    pub recording_since: Option<Time>,
    /// The pods of runs that the manager had no record of.
    pub earlier_pods: PodSearches,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobSent {
    Never,
    /// A request that got no answer may have created the copy too.
    Possibly,
}

pub(super) struct SeenCopy {
    pub attempt: i64,
    pub since: Time,
    /// The edition of the original that the copy is known to match.
    pub matched_edition: Option<u64>,
}

impl DispatchState {
    pub fn of_seen_workload() -> Self {
        Self { history: WorkloadHistory { was_seen: true, deleted_uid: None }, ..Self::default() }
    }

    /// For when the Workload has gone, or another has its name.
    pub fn start_over(&mut self) {
        *self = Self { history: std::mem::take(&mut self.history), ..Self::default() };
    }

    /// Begins a decision about a Workload that exists.
    pub(super) fn resume(&mut self, view: &WorkloadView) {
        if matches!(self.phase, Phase::Orphaned(_)) {
            self.start_over();
        }
        let meta = &view.workload.metadata;
        self.history =
            WorkloadHistory { was_seen: true, deleted_uid: meta.is_deleting().then(|| meta.uid.clone()) };
        self.verified_host.take_if(|host| !view.may_run_elsewhere() && view.returned(Some(host)).is_none());
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        if self.phase.advance_to(phase) {
            self.replies = CopyReplies::default();
            if matches!(self.phase, Phase::Done(_)) {
                self.job = UnfinishedJob::default();
            }
        }
    }

    /// Whether nothing in it matters once the Workload has no copies.
    pub fn is_blank(&self) -> bool {
        let is_quiet = self.replies.is_empty() && self.verified_host.is_none();
        let is_phase_blank = match &self.phase {
            Phase::Running(..) | Phase::Stopping(..) | Phase::Found(_) | Phase::Unchecked(_) => false,
            Phase::Waiting(waiting) => is_quiet && !waiting.has_warned_of_bypass,
            Phase::Offering(offering) => {
                is_quiet && offering.offers.is_empty() && offering.dependencies.is_empty()
            }
            Phase::Unknown => is_quiet,
            Phase::Done(done) => done.run == RunEnd::NotAwaited,
            Phase::Replaced | Phase::Orphaned(_) => true,
        };
        let job = &self.job;
        is_phase_blank
            && job.backoffs.is_empty()
            && job.withdrawals.is_empty()
            && job.letdowns.is_empty()
            && job.trials.is_empty()
            && job.results.is_empty()
            && job.status_writes.overwrites.is_empty()
            && job.earlier_pods.is_empty()
            && job.recording_since.is_none()
    }

    pub fn has_passed_trial(&self, workload: &Workload, worker: &str, now: Time) -> bool {
        self.job.trials.has_passed(workload, worker, now)
    }

    /// `status` may be ahead of the phase. An offer's time begins anew when quota comes or goes.
    pub(super) fn offer_history(&self, status: &WorkloadStatus) -> OfferHistory<'_> {
        let offers = match &self.phase {
            Phase::Offering(offering) if offering.has_quota == status.has_quota() => &offering.offers,
            _ => Offers::NONE,
        };
        let UnfinishedJob { backoffs, withdrawals, letdowns, trials, .. } = &self.job;
        OfferHistory { offers, backoffs, withdrawals, letdowns, trials }
    }
}
