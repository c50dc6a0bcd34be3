//! Keeping an offer to the flavors that the manager has charged it for.

use crate::api::{CopyFlavors, Request, Workload, keys};
use crate::federation::copies::build::is_outdated;
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::RequestedQuota;
use crate::jobs::Job;

impl WorkloadView<'_> {
    pub fn copy_flavors(&self, requested: &RequestedQuota, worker: &str) -> CopyFlavors {
        self.estimator(requested, worker).map(|it| it.flavors.for_copy()).unwrap_or_default()
    }

    /// The write that has a waiting copy name the flavors of the present reservation, or none.
    pub fn redirect(&self, requested: &RequestedQuota, worker: &str) -> Option<Request> {
        let copy = self.copy::<Workload>(worker, CopyRole::Candidate)?;
        let is_due = !copy.status.has_quota()
            && !copy.metadata.is_deleting()
            && self.is_misdirected(requested, worker);
        let wanted = is_due.then(|| self.copy_flavors(requested, worker).to_annotation())?;
        Some(Request::annotate_workload(&copy.metadata, keys::FLAVORS, wanted.as_deref()))
    }

    /// Whether the copy does not name the flavors that it should.
    pub fn is_misdirected(&self, requested: &RequestedQuota, worker: &str) -> bool {
        let copy = self.copy::<Workload>(worker, CopyRole::Candidate);
        copy.is_some_and(|copy| CopyFlavors::of(&copy.metadata) != self.copy_flavors(requested, worker))
    }

    /// Whether the copy holds flavors that the manager has not charged. A job that is there already stays.
    pub fn is_mischarged(&self, requested: &RequestedQuota, worker: &str) -> bool {
        let copy = self.copy::<Workload>(worker, CopyRole::Candidate).filter(|copy| copy.status.has_quota());
        copy.is_some_and(|copy| {
            self.copy::<Job>(worker, CopyRole::Candidate).is_none()
                && self.estimator(requested, worker).is_some_and(|it| !it.flavors.pays_for(copy))
        })
    }

    /// Whether the offer has to be made anew, as it is older than an edit or than the choice of flavors.
    pub fn is_stale(&self, requested: &RequestedQuota, worker: &str) -> bool {
        let Some(copy) = self.copy::<Workload>(worker, CopyRole::Candidate) else { return false };
        (self.copy::<Job>(worker, CopyRole::Candidate).is_none()
            && is_outdated(self.workload, copy, self.context))
            || (self.workload.status.has_quota()
                && self.is_mischarged(requested, worker)
                && self.is_misdirected(requested, worker))
    }

    /// Stock Kueue does.
    pub(super) fn ignores_flavors(&self, requested: &RequestedQuota, worker: &str) -> bool {
        self.is_mischarged(requested, worker) && !self.is_misdirected(requested, worker)
    }
}
