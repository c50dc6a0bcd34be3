//! Telling from the stored Workload and its copies what a decision has to do.

use std::sync::Arc;

use super::phase::{Done, Offering, Phase, Running, Stopping, Waiting};
use super::step::Dispatch;
use crate::api::{CheckState, Placement, keys};
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::siblings::runs_on;
use crate::federation::copies::view::WorkloadView;
use crate::jobs::Job;
use crate::store::Owner;

pub enum Next<'a> {
    Phase(Phase),
    /// The current phase keeps its data meanwhile, and goes on afterwards if the job is not over.
    Interruption(Interruption<'a>),
}

pub enum Interruption<'a> {
    /// It is not known whether the job exists.
    OwnerUnseen,
    /// The job has vanished, which the Workload has yet to confirm.
    OwnerGone,
    /// It may be running, and its kind has been turned off.
    KindTurnedOff,
    /// The copy, or some Pods of a group, have a result that the manager does not hold yet.
    Reporting(Vec<Job>),
    /// Only a Workload copy of this role, on this worker, has the result.
    Concluding(Arc<str>, CopyRole),
    /// Whether it succeeds is decided, and its last pods are ending.
    Ending(&'a Job, bool),
}

impl<'a> Dispatch<'a> {
    pub(super) fn next(&mut self) -> Next<'a> {
        let view = self.view;
        let interruption = match view.owner {
            _ if view.is_over() => return Next::Phase(Phase::Done(Done::default())),
            Owner::Gone if view.placement.is_some() || !view.copies.is_empty() => {
                Some(Interruption::OwnerGone)
            }
            Owner::Unseen | Owner::Gone => Some(Interruption::OwnerUnseen),
            _ if view.workload.status.is_replaced() => return Next::Phase(Phase::Replaced),
            Owner::Foreign(_) if view.may_run_elsewhere() => Some(Interruption::KindTurnedOff),
            _ => self.arriving_result(),
        };
        interruption.map_or_else(|| Next::Phase(view.phase()), Next::Interruption)
    }

    fn arriving_result(&mut self) -> Option<Interruption<'a>> {
        let copies = self.unreported();
        if !copies.is_empty() {
            return Some(Interruption::Reporting(copies));
        }
        if let Some((job, succeeds)) =
            self.view.job().and_then(|job| Some((job, job.progress.decided_outcome?)))
        {
            return Some(Interruption::Ending(job, succeeds));
        }
        self.late_result_holder().map(|copy| Interruption::Concluding(copy.worker.clone(), copy.role))
    }
}

impl WorkloadView<'_> {
    /// For a job that exists and has no result.
    fn phase(&self) -> Phase {
        let stored = &self.workload.status;
        match self.placement.clone().filter(Placement::is_live).or_else(|| self.found()) {
            Some(placement) if placement.is_found() && self.must_stop_found(&placement) => {
                Phase::Stopping(placement, Stopping::default())
            }
            Some(placement) if placement.is_found() => Phase::Found(placement),
            Some(placement) if self.is_assigned(&placement) && self.is_entitled(stored) => {
                Phase::Running(placement, Running::default())
            }
            Some(placement) if self.is_slice_without_check() => Phase::Unchecked(placement),
            Some(placement) => Phase::Stopping(placement, Stopping::default()),
            None if self.is_offering(stored) || self.is_offering_ahead(stored) => {
                Phase::Offering(Offering { has_quota: stored.has_quota(), ..Offering::default() })
            }
            None => Phase::Waiting(Waiting::default()),
        }
    }

    /// An eviction erases `clusterName`, but so may a writer that does not know the field.
    fn is_assigned(&self, placement: &Placement) -> bool {
        let stored = &self.workload.status;
        let is_ready = || self.check(stored).is_some_and(|check| check.state == CheckState::Ready);
        stored.cluster_name.is_some()
            || (stored.is_admitted() && placement.attempt == stored.attempt() && is_ready())
    }

    /// Stock Kueue can give a new slice quota, and the old slice's worker, before it adds the check.
    fn is_slice_without_check(&self) -> bool {
        let (workload, stored) = (self.workload, &self.workload.status);
        workload.metadata.annotation(keys::REPLACEMENT_FOR).is_some()
            && runs_on(workload).is_some()
            && !stored.is_admitted()
            && self.check(stored).is_none()
    }
}
