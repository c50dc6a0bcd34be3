//! The runs of a job that were given up. The job itself keeps them, since a Workload can be deleted or
//! replaced, and to the next one such a run would look like one that a restore has made it forget.

use std::time::Duration;

use serde_json::json;

use super::copy::Stamp;
use super::dispatch::Dispatch;
use super::view::{CopyRole, WorkloadView};
use crate::api::keys::LOST_RUNS;
use crate::api::{Meta, Request};
use crate::jobs::Job;

/// How long a job that does not take the annotation holds up its failover.
const PATIENCE: Duration = Duration::from_secs(30);

fn entries(job: &Meta) -> impl Iterator<Item = &str> {
    job.annotation(LOST_RUNS).into_iter().flat_map(|all| all.split(','))
}

fn entry(Stamp { uid, attempt, cluster }: Stamp) -> String {
    format!("{uid}/{attempt}/{cluster}")
}

impl WorkloadView<'_> {
    pub(super) fn was_lost(&self, stamp: Stamp) -> bool {
        self.job().is_some_and(|job| entries(&job.metadata).any(|known| known == entry(stamp)))
    }

    /// An elastic job's copy keeps the stamp of an earlier slice, which the hub may not have known.
    pub(super) fn may_be_lost_slice(&self, worker: &str, copy: &Meta) -> bool {
        let is_there = |known: &str| known.rsplit('/').next() == Some(worker);
        !self.is_stamped(copy)
            && self.job().is_some_and(|job| job.is_elastic() && entries(&job.metadata).any(is_there))
    }

    /// The write that records the placed run, if that is lost.
    fn loss_to_record(&self) -> Option<Request> {
        // Pods go with their Workload, and a set has no result.
        let outlives_workload = |job: &&Job| !job.shape().is_gated();
        let placement = self.placement.as_ref().filter(|it| it.is_lost() && !self.is_over())?;
        let job = self.job().filter(outlives_workload)?;
        let placed = self.copies.iter().find(|copy| copy.is_job() && copy.role == CopyRole::Placed);
        let stamp = placed.and_then(|copy| Stamp::of(copy.meta()));
        let new = entry(stamp.unwrap_or(self.stamp(&placement.cluster, placement.attempt)));
        entries(&job.metadata).all(|known| known != new).then(|| {
            let all = Vec::from_iter(entries(&job.metadata).chain([&*new])).join(",");
            Request::patch(
                job.resource(),
                &job.metadata,
                json!({"metadata": {"annotations": {LOST_RUNS: all}}}),
            )
        })
    }
}

impl Dispatch<'_> {
    /// Returns whether the placement is still the only record of the loss, and so must stay.
    pub(super) fn record_loss(&mut self) -> bool {
        let (request, now) = (self.view.loss_to_record(), self.view.context.now);
        self.memory.recording_since = request.as_ref().map(|_| self.memory.recording_since.unwrap_or(now));
        let is_due =
            self.memory.recording_since.is_some_and(|since| !self.plan.has_elapsed(since, PATIENCE, now));
        self.plan.requests.extend(request.filter(|_| is_due));
        is_due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let job = json!({"annotations": {"mkhub.dev/lost-runs": "u1/0/a,u2/3/eu-1"}});
        let job: Meta = serde_json::from_value(job).unwrap();
        let stamps =
            [Stamp { uid: "u1", attempt: 0, cluster: "a" }, Stamp { uid: "u2", attempt: 3, cluster: "eu-1" }];
        assert_eq!(Vec::from_iter(entries(&job)), stamps.map(entry));
    }
}
