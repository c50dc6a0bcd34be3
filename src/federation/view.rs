//! One Workload and its copies, each judged by its stamp.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::check::worker_list;
use super::copy::Stamp;
use super::health::Health;
use super::held::{RemoteCopy, held};
use super::kin::{SiblingWorkloads, runs_on};
use super::placement::{Placement, PlacementState};
use super::room::QuotaTracker;
use super::{earlier_run, given_up};
use crate::api::{
    AdmissionCheck, AdmissionCheckState, Key, Meta, Resource, Site, Target, Workload, WorkloadStatus, keys,
};
use crate::jobs::Job;
use crate::store::{Context, Object, Owner, Store, typed};

pub type Fleet = BTreeMap<Arc<str>, WorkerCluster>;

/// A worker: its connection's health, its queues and this hub's copies on it.
#[derive(Default)]
pub struct WorkerCluster {
    pub health: Health,
    pub store: Store,
    pub room: QuotaTracker,
}

pub struct WorkloadView<'a> {
    pub(super) context: Context<'a>,
    pub(super) fleet: &'a Fleet,
    pub(super) workload: &'a Workload,
    pub(super) owner: Owner<'a>,
    pub(super) placement: Option<Placement>,
    /// The worker through which the placed copies are watched.
    pub(super) host: Option<&'a Arc<str>>,
    pub(super) copies: Vec<RemoteCopy<'a>>,
    pub(super) kin: SiblingWorkloads<'a>,
    pub(super) scheduling_objects: BTreeSet<(Resource, Key)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CopyRole {
    /// Belongs to the stored placement. Only these report status.
    Placed,
    /// Offered in the current attempt.
    Candidate,
    /// A live copy, seen through a second name for the same worker.
    Aliased,
    /// A job copy that another Workload of the same job looks after.
    Shared,
    /// Part of a run that the manager has no record of, and no reason to stop.
    Unaccounted,
    Superseded,
}

impl<'a> WorkloadView<'a> {
    pub fn new(
        context: Context<'a>,
        fleet: &'a Fleet,
        workload: &'a Workload,
        owner: Owner<'a>,
        copies: &[Target],
        kin: SiblingWorkloads<'a>,
    ) -> Self {
        let (placement, scheduling_objects) =
            (Placement::of(&workload.status), workload.scheduling_objects());
        let mut view = Self {
            context,
            fleet,
            workload,
            owner,
            placement,
            host: None,
            copies: held(fleet, copies),
            kin,
            scheduling_objects,
        };
        // A shared copy names at most one of its Workloads.
        if owner.job().is_some_and(Job::has_many_workloads) {
            let unlisted: Vec<_> = fleet
                .keys()
                .flat_map(|worker| view.job_targets(worker))
                .filter(|target| !copies.contains(target))
                .collect();
            let mut shared = held(fleet, &unlisted);
            shared.retain(|copy| view.is_shared(copy.meta()));
            view.copies.extend(shared);
        }
        view.host = view.find_host();
        let roles: Vec<_> =
            view.copies.iter().map(|copy| view.role(copy.worker, copy.job(), copy.meta())).collect();
        view.copies.iter_mut().zip(roles).for_each(|(copy, role)| copy.role = role);
        view.spare_unaccounted();
        view
    }

    /// Whether a copy may be running that only this Workload's record leads to.
    pub fn may_run_elsewhere(&self) -> bool {
        self.placement.as_ref().is_some_and(Placement::is_live)
    }

    /// The worker that it was placed on, if no other worker's state matters to it.
    pub fn sole_worker(&self) -> Option<&'a Arc<str>> {
        let status = &self.workload.status;
        self.host.filter(|host| {
            status.cluster_name.as_deref() == Some(host)
                && given_up::workers(status).chain(earlier_run::workers(status)).next().is_none()
                && !self.owner.job().is_some_and(Job::has_many_workloads)
                && self.copies.iter().all(|copy| copy.worker == *host)
        })
    }

    /// The copies that may be running although the record does not lead to them.
    pub fn unmatched(&self) -> impl Iterator<Item = &RemoteCopy<'a>> {
        self.copies.iter().filter(|copy| match copy.role {
            CopyRole::Superseded | CopyRole::Unaccounted => true,
            CopyRole::Candidate => copy.job().is_some() && !self.is_offering(&self.workload.status),
            CopyRole::Placed | CopyRole::Aliased | CopyRole::Shared => false,
        })
    }

    pub(super) fn role(&self, worker: &Arc<str>, job: Option<&Job>, copy: &Meta) -> CopyRole {
        let status = &self.workload.status;
        let open = self.placement.as_ref().filter(|placement| placement.state != PlacementState::Stopped);
        let is_on_host = open.is_some() && self.host == Some(worker);
        if job.is_some_and(|job| job.pod.is_some() && self.has_lost_its_member(job)) {
            return CopyRole::Superseded;
        }
        if job.is_some() && self.is_shared(copy) {
            if let Some(role) = self.shared_role(worker, copy, is_on_host) {
                return role;
            } else if Stamp::of(copy).is_some() {
                return CopyRole::Superseded;
            }
        }
        let Some(stamp) = Stamp::of(copy) else {
            let is_nominated = status.nominated_cluster_names.iter().any(|name| **name == **worker);
            return match (is_on_host, is_nominated) {
                (true, _) => CopyRole::Placed,
                (false, true) => CopyRole::Candidate,
                (false, false) => CopyRole::Superseded,
            };
        };
        let is_placed =
            open.is_some_and(|placement| stamp == self.stamp(&placement.cluster, placement.attempt));
        let is_current = stamp.uid == self.workload.metadata.uid && stamp.attempt == status.attempt();
        if is_placed {
            if is_on_host { CopyRole::Placed } else { CopyRole::Aliased }
        } else if is_current && *stamp.cluster == **worker {
            CopyRole::Candidate
        } else if is_current && self.is_up(stamp.cluster) && !self.may_run_elsewhere() {
            CopyRole::Aliased
        } else {
            CopyRole::Superseded
        }
    }

    /// Whether it is a copy of this very job, and the job has Workloads besides this one.
    fn is_shared(&self, copy: &Meta) -> bool {
        let is_same = |job: &Job| match copy.annotation(keys::ORIGIN_UID) {
            Some(uid) => uid == job.origin_uid(),
            None => Stamp::of(copy).is_none(),
        };
        self.owner.job().is_some_and(|job| job.has_many_workloads() && is_same(job))
    }

    /// A shared copy outlives the attempt that it is stamped with, so it is judged by where it is.
    fn shared_role(&self, worker: &str, copy: &Meta, is_on_host: bool) -> Option<CopyRole> {
        let is_left_to_others = runs_on(self.workload).is_none() && self.kin.has_sibling_running_on(worker);
        if self.workload.status.is_replaced() || is_left_to_others {
            Some(CopyRole::Shared)
        } else if is_on_host {
            Some(CopyRole::Placed)
        } else if self.kin.has_sibling_placed_on(worker) {
            Some(CopyRole::Shared)
        } else {
            Stamp::of(copy)
                .filter(|stamp| stamp.cluster != worker && self.is_up(stamp.cluster))
                .map(|_| CopyRole::Aliased)
        }
    }

    fn has_lost_its_member(&self, copy: &Job) -> bool {
        self.job().is_some_and(|job| job.shape().has_members())
            && self.original_of(copy).is_none()
            && !self.context.store.is_unreadable(Resource::POD, &copy.metadata.key())
    }

    /// The manager's job, or the Pod of its group, that `copy` runs for.
    pub(super) fn original_of(&self, copy: &Job) -> Option<&'a Job> {
        let job = self.job()?;
        if !job.shape().has_members() {
            return Some(job);
        }
        let member = self.context.store.job(Resource::POD, &copy.metadata.key())?;
        let is_same = copy.metadata.annotation(keys::ORIGIN_UID).is_none_or(|uid| uid == member.origin_uid());
        Some(member).filter(|member| is_same && (member.is_finished() || !member.metadata.is_deleting()))
    }

    pub(super) fn on(&self, worker: &str) -> impl Iterator<Item = &RemoteCopy<'a>> {
        self.copies.iter().filter(move |copy| **copy.worker == *worker)
    }

    pub(super) fn jobs(&self, worker: &str, role: CopyRole) -> impl Iterator<Item = &'a Job> {
        self.on(worker).filter(move |copy| copy.role == role).filter_map(RemoteCopy::job)
    }

    /// Each object that is to have a copy on `host`, with the copy's address and the copy.
    pub(super) fn pairs(&self, host: &Arc<str>, role: CopyRole) -> Vec<(&'a Job, Target, Option<&'a Job>)> {
        let placed: BTreeMap<_, _> = self.jobs(host, role).map(|copy| (&copy.metadata.name, copy)).collect();
        let parts = self.job().into_iter().flat_map(Job::parts).filter(|part| !part.metadata.is_deleting());
        parts.map(|part| (part, target_of(part, host), placed.get(&part.metadata.name).copied())).collect()
    }

    /// The manager's objects whose status shows the run.
    pub(super) fn shown(&self) -> impl Iterator<Item = &'a Job> + use<'a> {
        let running_part = self.job().and_then(|job| self.context.running_part(job, self.workload));
        let is_shown = |part: &&Job| !part.is_finished() && !part.metadata.is_deleting();
        running_part.into_iter().flat_map(Job::parts).filter(is_shown)
    }

    pub(super) fn stamp<'s>(&'s self, cluster: &'s str, attempt: i64) -> Stamp<'s> {
        Stamp { uid: &self.workload.metadata.uid, attempt, cluster }
    }

    pub(super) fn copy<T: Object>(&self, worker: &str, role: CopyRole) -> Option<&'a T> {
        self.on(worker).filter(|copy| copy.role == role).find_map(|copy| typed(copy.object))
    }

    /// The manager's job, if MultiKueue manages it.
    pub(super) fn job(&self) -> Option<&'a Job> {
        let is_held = |job: &Job| {
            self.context.config.is_queueing
                && job.is_behind_gate()
                && (self.placement.is_some() || self.context.is_dispatched(self.workload))
        };
        self.owner.job().filter(|job| job.is_federated || (job.shape().is_gated() && is_held(job)))
    }

    pub(super) fn job_targets(&self, worker: &Arc<str>) -> Vec<Target> {
        self.owner.job().into_iter().flat_map(Job::parts).map(|part| target_of(part, worker)).collect()
    }

    pub(super) fn workload_target(&self, worker: &Arc<str>) -> Target {
        Target {
            site: Site::Worker(worker.clone()),
            resource: Resource::WORKLOAD,
            key: self.workload.metadata.key(),
        }
    }

    /// The kind of its job, if that is watched.
    pub(super) fn kind(&self) -> Option<Resource> {
        let own = self.owner.job().and_then(|job| job.parts().next()).map(Job::resource);
        own.or_else(|| Some(self.context.owner_to_read(self.workload)?.0))
    }

    pub(super) fn holds(&self, target: &Target) -> bool {
        let Site::Worker(name) = &target.site else { return false };
        self.fleet.get(name).is_some_and(|remote| remote.store.find(target.resource, &target.key).is_some())
    }

    /// Why the worker does not show jobs of this kind, if it does not.
    pub(super) fn why_unserved(&self, worker: &str) -> Option<&'a str> {
        let store = &self.fleet.get(worker)?.store;
        let scheduling_objects =
            self.scheduling_objects().map(|(resource, _)| resource).filter(|_| !self.may_run_elsewhere());
        self.kind().into_iter().chain(scheduling_objects).find_map(|resource| store.why_unserved(resource))
    }

    pub(super) fn is_up(&self, worker: &str) -> bool {
        self.fleet.get(worker).is_some_and(|remote| remote.health.is_up())
            && self.why_unserved(worker).is_none()
    }

    /// The Workload's MultiKueue check. If its AdmissionCheck was deleted, the message gives it away.
    pub(super) fn check<'s>(&self, status: &'s WorkloadStatus) -> Option<&'s AdmissionCheckState> {
        status.admission_checks.iter().find(|check| match self.context.controller_of(&check.name) {
            Some(controller) => controller == keys::MULTIKUEUE,
            None => check.message.starts_with(keys::ADMITTED_ON),
        })
    }

    pub(super) fn check_mut<'s>(
        &self,
        status: &'s mut WorkloadStatus,
    ) -> Option<&'s mut AdmissionCheckState> {
        let name = self.check(status)?.name.clone();
        status.check_mut(&name)
    }

    /// The workers that may get new work, in order.
    pub(super) fn listed(&self, status: &WorkloadStatus) -> &'a [String] {
        let store = self.context.store;
        let check = self.check(status).and_then(|check| store.named::<AdmissionCheck>(&check.name));
        check.and_then(|check| worker_list(store, check).ok()).map_or(&[], |config| &config.spec.clusters)
    }
}

fn target_of(job: &Job, worker: &Arc<str>) -> Target {
    Target { site: Site::Worker(worker.clone()), resource: job.resource(), key: job.metadata.key() }
}
