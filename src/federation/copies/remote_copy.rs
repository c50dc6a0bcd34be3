//! A copy, as last seen on a worker.

use std::sync::Arc;

use crate::api::{Meta, Resource, Site, Target, Workload, keys, quoted};
use crate::federation::workers::fleet::Fleet;
use crate::jobs::Job;
use crate::store::{Object, typed};

/// What a copy is to the manager's Workload, which decides whether it stays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CopyRole {
    /// Belongs to the stored placement. Only these report status.
    Placed,
    /// Offered in the current attempt.
    Candidate,
    /// Sent for a trial. It never wins.
    Probe,
    /// A live copy, seen through a second name for the same worker.
    Aliased,
    /// A job copy that another Workload of the same job looks after.
    Shared,
    /// Part of a run that the manager has no record of, and no reason to stop.
    Unaccounted,
    /// Of an earlier attempt or another Workload. It never wins, and is removed.
    Superseded,
}

#[derive(Clone)]
pub struct RemoteCopy<'a> {
    pub worker: &'a Arc<str>,
    pub resource: Resource,
    pub object: &'a Arc<dyn Object>,
    pub role: CopyRole,
    /// If its worker cannot be reached, this is only the last that was heard of it.
    pub is_reachable: bool,
    /// If not, its kind is turned off, and it is known from a single read.
    pub is_watched: bool,
}

impl<'a> RemoteCopy<'a> {
    pub fn meta(&self) -> &'a Meta {
        self.object.meta()
    }

    /// Also true of a job that cannot be decoded, for which [`Self::job`] gives nothing.
    pub fn is_job(&self) -> bool {
        self.resource != Resource::WORKLOAD
    }

    pub fn job(&self) -> Option<&'a Job> {
        typed(self.object)
    }

    pub fn workload(&self) -> Option<&'a Workload> {
        typed(self.object)
    }

    pub fn may_have_pods(&self) -> bool {
        self.is_job() && self.job().is_none_or(Job::may_have_pods)
    }

    /// Whether it is a Workload that its worker charges for a job, among `copies`, that may have pods.
    pub fn is_charged_for_pods(&self, copies: &[Self]) -> bool {
        let is_its_job = |job: &&Job| self.meta().is_owned_by(&job.metadata.uid);
        let mut jobs = copies.iter().filter_map(Self::job).filter(is_its_job).peekable();
        let has_ended =
            jobs.peek().is_some() && jobs.all(|job| job.is_finished() && job.kind.ends_with_its_pods());
        !has_ended
            && !self.meta().owner_references.is_empty()
            && self.workload().is_some_and(|workload| workload.status.is_charged())
    }

    pub fn says_pods_are_left(&self) -> bool {
        self.workload().is_some_and(|workload| workload.status.conditions.is_true(keys::PODS_LEFT))
    }

    /// Only its Workload, which is among `copies`, can tell that an external job has ended.
    pub fn is_finished(&self, copies: &[Self]) -> bool {
        let is_finished = |copy: &Self| copy.workload().is_some_and(|it| it.status.is_finished());
        match self.job() {
            Some(job) if !job.shape().has_readable_status() => {
                copies.iter().any(|other| other.worker == self.worker && is_finished(other))
            }
            Some(job) => job.is_finished(),
            None => is_finished(self),
        }
    }

    /// Whether it stops, or has stopped, without any more help from the hub.
    pub fn has_ended(&self, copies: &[Self]) -> bool {
        self.meta().is_deleting() || self.is_finished(copies)
    }
}

/// The copies at `targets`, all counted as superseded.
pub fn copies_at<'a>(fleet: &'a Fleet, targets: &[Target]) -> Vec<RemoteCopy<'a>> {
    let find = |target: &Target| {
        let Site::Worker(name) = &target.site else { return None };
        let (worker, remote) = fleet.get_key_value(name)?;
        let (resource, object) = (target.resource, remote.store.find(target.resource, &target.key)?);
        Some(RemoteCopy {
            worker,
            resource,
            object,
            role: CopyRole::Superseded,
            is_reachable: remote.health.is_connected(),
            is_watched: remote.store.is_listed(resource),
        })
    };
    targets.iter().filter_map(find).collect()
}

pub fn is_admitted(copy: &Workload) -> bool {
    copy.status.is_admitted()
        && !copy.status.is_evicted()
        && !copy.metadata.is_deleting()
        && why_deactivated(copy).is_none()
}

pub fn why_deactivated(copy: &Workload) -> Option<&str> {
    let mark = copy.status.holding(keys::DEACTIVATION_TARGET);
    let why = mark
        .or(copy.status.holding(keys::EVICTED))
        .map_or("spec.active is false", |condition| quoted(&condition.message));
    (mark.is_some() || !copy.spec.active).then_some(why)
}
