//! The runs of a job that were given up. The job itself keeps them, since a Workload can be deleted or
//! replaced, and to the next one such a run would look like one that a restore has made it forget.

use std::time::Duration;

use serde_json::json;

use super::step::Dispatch;
use crate::api::{Meta, Request, Stamp, keys, lost_runs};
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::jobs::Job;

/// How long a job that does not take the annotation holds up its failover.
const PATIENCE: Duration = Duration::from_secs(30);

impl WorkloadView<'_> {
    /// An elastic job's copy keeps the stamp of an earlier slice, which the hub may not have known.
    pub(super) fn may_be_lost_slice(&self, worker: &str, copy: &Meta) -> bool {
        !self.is_stamped(copy)
            && self.job().is_some_and(|job| job.is_elastic() && lost_runs::has_any_on(&job.metadata, worker))
    }

    /// The write that records the placed run, if that is lost.
    fn loss_to_record(&self) -> Option<Request> {
        // Pods go with their Workload, and a set has no result.
        let outlives_workload = |job: &&Job| !job.shape().is_gated();
        let placement = self.placement.as_ref().filter(|it| it.is_lost() && !self.is_over())?;
        let job = self.job().filter(outlives_workload)?;
        let placed = self.copies.iter().find(|copy| copy.is_job() && copy.role == CopyRole::Placed);
        let stamp = placed.and_then(|copy| Stamp::of(copy.meta()));
        let run = stamp.unwrap_or(self.stamp(&placement.cluster, placement.attempt));
        (!lost_runs::has(&job.metadata, run)).then(|| {
            let all = lost_runs::with(&job.metadata, run);
            Request::patch(
                job.resource(),
                &job.metadata,
                json!({"metadata": {"annotations": {keys::LOST_RUNS: all}}}),
            )
        })
    }
}

impl Dispatch<'_> {
    /// Returns whether the placement is still the only record of the loss, and so must stay.
    pub(super) fn record_loss(&mut self) -> bool {
        let (request, now) = (self.view.loss_to_record(), self.view.context.now);
        self.state.job.recording_since =
            request.as_ref().map(|_| self.state.job.recording_since.unwrap_or(now));
        let is_due =
            self.state.job.recording_since.is_some_and(|since| !self.plan.has_elapsed(since, PATIENCE, now));
        self.plan.requests.extend(request.filter(|_| is_due));
        is_due
    }
}
