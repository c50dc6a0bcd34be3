//! A copy, as last seen on a worker.

use std::sync::Arc;

use super::view::{CopyRole, Fleet};
use crate::api::{Meta, Resource, Site, Target, Workload};
use crate::jobs::Job;
use crate::store::{Object, typed};

#[derive(Clone)]
pub struct RemoteCopy<'a> {
    pub worker: &'a Arc<str>,
    pub resource: Resource,
    pub object: &'a Arc<dyn Object>,
    pub role: CopyRole,
    /// Otherwise this is only the last that was heard of it.
    pub is_reachable: bool,
    /// Otherwise its kind is turned off, and it is known from a read.
    pub is_watched: bool,
}

impl<'a> RemoteCopy<'a> {
    pub fn meta(&self) -> &'a Meta {
        self.object.meta()
    }

    /// Whether it can be decoded or not.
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
pub fn held<'a>(fleet: &'a Fleet, targets: &[Target]) -> Vec<RemoteCopy<'a>> {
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
