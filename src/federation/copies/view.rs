//! One Workload of the manager with its job and its copies: all that a decision about it may look at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::remote_copy::{CopyRole, RemoteCopy};
use super::siblings::SiblingWorkloads;
use crate::api::{
    Admission, AdmissionCheck, AdmissionCheckState, CheckState, Key, Meta, Namespace, Placement, PodGroup,
    Resource, Site, Stamp, Target, Workload, WorkloadStatus, earlier_run, given_up, keys,
};
use crate::federation::workers::check::worker_list;
use crate::federation::workers::fleet::Fleet;
use crate::federation::workers::maintenance::is_out_of_service;
use crate::jobs::Job;
use crate::quota::PlaceInLine;
use crate::store::{Context, Object, Owner, typed};

pub struct WorkloadView<'a> {
    pub context: Context<'a>,
    pub fleet: &'a Fleet,
    pub workload: &'a Workload,
    pub owner: Owner<'a>,
    pub placement: Option<Placement>,
    /// The worker through which the placed copies are watched.
    pub host: Option<&'a Arc<str>>,
    pub copies: Vec<RemoteCopy<'a>>,
    pub siblings: SiblingWorkloads<'a>,
    pub scheduling_objects: BTreeSet<(Resource, Key)>,
    /// While mkhub's scheduler has it waiting.
    pub in_line: Option<PlaceInLine<'a>>,
    /// It holds quota, and others wait in its ClusterQueue.
    pub has_rivals: bool,
    /// A reservation that is not stored yet, with its worker.
    pub chosen: Option<(&'a str, &'a Admission)>,
}

impl<'a> WorkloadView<'a> {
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
    pub fn unmatched(&self) -> impl Iterator<Item = Target> {
        let unmatched = self.copies.iter().filter(|copy| match copy.role {
            CopyRole::Superseded | CopyRole::Unaccounted => true,
            CopyRole::Candidate => copy.job().is_some() && !self.is_offering(&self.workload.status),
            CopyRole::Placed | CopyRole::Probe | CopyRole::Aliased | CopyRole::Shared => false,
        });
        unmatched.map(|copy| Target {
            site: Site::Worker(copy.worker.clone()),
            resource: copy.resource,
            key: copy.meta().key(),
        })
    }

    /// The manager's job, or the Pod of its group, that `copy` runs for.
    pub fn original_of(&self, copy: &Job) -> Option<&'a Job> {
        let job = self.job()?;
        if !job.shape().has_members() {
            return Some(job);
        }
        let member = self.context.store.job(Resource::POD, &copy.metadata.key())?;
        let is_same = copy.metadata.annotation(keys::ORIGIN_UID).is_none_or(|uid| uid == member.origin_uid());
        Some(member).filter(|member| is_same && (member.is_finished() || !member.metadata.is_deleting()))
    }

    pub fn on(&self, worker: &str) -> impl Iterator<Item = &RemoteCopy<'a>> {
        self.copies.iter().filter(move |copy| **copy.worker == *worker)
    }

    pub fn jobs(&self, worker: &str, role: CopyRole) -> impl Iterator<Item = &'a Job> {
        self.on(worker).filter(move |copy| copy.role == role).filter_map(RemoteCopy::job)
    }

    /// Each object that is to have a copy on `host`, with the copy's address and the copy.
    pub fn pairs(&self, host: &Arc<str>, role: CopyRole) -> Vec<(&'a Job, Target, Option<&'a Job>)> {
        let placed: BTreeMap<_, _> = self.jobs(host, role).map(|copy| (&copy.metadata.name, copy)).collect();
        let parts = self.job().into_iter().flat_map(Job::parts).filter(|part| !part.metadata.is_deleting());
        parts.map(|part| (part, target_of(part, host), placed.get(&part.metadata.name).copied())).collect()
    }

    /// The manager's objects whose status shows the run.
    pub fn shown(&self) -> impl Iterator<Item = &'a Job> + use<'a> {
        let running_part = self.job().and_then(|job| self.context.running_part(job, self.workload));
        let is_shown = |part: &&Job| !part.is_finished() && !part.metadata.is_deleting();
        running_part.into_iter().flat_map(Job::parts).filter(is_shown)
    }

    pub fn stamp<'s>(&'s self, cluster: &'s str, attempt: i64) -> Stamp<'s> {
        Stamp { uid: &self.workload.metadata.uid, attempt, cluster }
    }

    pub fn copy<T: Object>(&self, worker: &str, role: CopyRole) -> Option<&'a T> {
        self.on(worker).filter(|copy| copy.role == role).find_map(|copy| typed(copy.object))
    }

    /// The manager's job, if MultiKueue manages it.
    pub fn job(&self) -> Option<&'a Job> {
        let is_held = |job: &Job| {
            self.context.config.is_queueing
                && job.is_behind_gate()
                && (self.placement.is_some() || self.context.is_dispatched(self.workload))
        };
        self.owner.job().filter(|job| job.is_federated || (job.shape().is_gated() && is_held(job)))
    }

    pub fn job_targets(&self, worker: &Arc<str>) -> Vec<Target> {
        self.owner.job().into_iter().flat_map(Job::parts).map(|part| target_of(part, worker)).collect()
    }

    pub fn workload_target(&self, worker: &Arc<str>) -> Target {
        Target {
            site: Site::Worker(worker.clone()),
            resource: Resource::WORKLOAD,
            key: self.workload.metadata.key(),
        }
    }

    /// Where all its copies would be on the worker: the job's, then the Workload's.
    pub fn copy_targets(&self, worker: &Arc<str>) -> Vec<Target> {
        let mut targets = self.job_targets(worker);
        targets.push(self.workload_target(worker));
        targets
    }

    /// The kind of its job, if that is watched.
    pub fn kind(&self) -> Option<Resource> {
        let own = self.owner.job().and_then(|job| job.parts().next()).map(Job::resource);
        own.or_else(|| Some(self.context.owner_to_read(self.workload)?.0))
    }

    pub fn holds(&self, target: &Target) -> bool {
        let Site::Worker(name) = &target.site else { return false };
        self.fleet.get(name).is_some_and(|remote| remote.store.find(target.resource, &target.key).is_some())
    }

    /// Why the worker does not show jobs of this kind, if it does not.
    pub fn why_unserved(&self, worker: &str) -> Option<&'a str> {
        let store = &self.fleet.get(worker)?.store;
        let scheduling_objects =
            self.scheduling_objects().map(|(resource, _)| resource).filter(|_| !self.may_run_elsewhere());
        self.kind().into_iter().chain(scheduling_objects).find_map(|resource| store.why_unserved(resource))
    }

    pub fn is_up(&self, worker: &str) -> bool {
        self.fleet.get(worker).is_some_and(|remote| remote.health.is_up())
            && self.why_unserved(worker).is_none()
    }

    /// The Workload's MultiKueue check. If its AdmissionCheck was deleted, the message gives it away.
    pub fn check<'s>(&self, status: &'s WorkloadStatus) -> Option<&'s AdmissionCheckState> {
        status.admission_checks.iter().find(|check| match self.context.controller_of(&check.name) {
            Some(controller) => controller == keys::MULTIKUEUE,
            None => check.says_admitted(),
        })
    }

    pub fn check_mut<'s>(&self, status: &'s mut WorkloadStatus) -> Option<&'s mut AdmissionCheckState> {
        let name = self.check(status)?.name.clone();
        status.check_mut(&name)
    }

    /// The workers that may get new work, in order.
    pub fn listed(&self, status: &WorkloadStatus) -> &'a [String] {
        let store = self.context.store;
        let check = self.check(status).and_then(|check| store.named::<AdmissionCheck>(&check.name));
        check.and_then(|check| worker_list(store, check).ok()).map_or(&[], |config| &config.spec.clusters)
    }

    /// Whether `status` lets the job run, here or anywhere.
    pub fn is_entitled(&self, status: &WorkloadStatus) -> bool {
        status.has_quota()
            && !status.is_evicted()
            && !status.is_finished()
            && !status.conditions.is_true(keys::DEACTIVATION_TARGET)
            && self.workload.spec.active
            && !self.workload.metadata.is_deleting()
            && self
                .check(status)
                .is_some_and(|check| matches!(check.state, CheckState::Pending | CheckState::Ready))
    }

    /// Whether workers are to be offered the Workload: it needs a winner, and no earlier run is left.
    pub fn is_offering(&self, status: &WorkloadStatus) -> bool {
        self.awaits_winner(status) && !Placement::of(status).is_some_and(|placement| placement.is_live())
    }

    /// Whether only its MultiKueue check keeps it from being admitted.
    pub fn awaits_winner(&self, status: &WorkloadStatus) -> bool {
        let own = self.check(status).map(|check| &check.name);
        self.is_entitled(status)
            && status.cluster_name.is_none()
            && status
                .admission_checks
                .iter()
                .all(|check| check.state == CheckState::Ready || Some(&check.name) == own)
    }

    /// The PodGroups, scheduling Workloads and claim templates that are to be copied with it.
    pub fn scheduling_objects(&self) -> impl Iterator<Item = (Resource, Key)> + use<'a, '_> {
        let store = self.context.store;
        let with_its_own = move |(resource, key): &(Resource, Key)| {
            let group = store.get::<PodGroup>(key).filter(|_| *resource == Resource::POD_GROUP);
            group.into_iter().flat_map(PodGroup::scheduling_objects).chain([(*resource, key.clone())])
        };
        self.scheduling_objects.iter().flat_map(with_its_own).filter(move |(resource, key)| match *resource {
            Resource::CLAIM_TEMPLATE => {
                let is_labelled = |meta: &Meta| meta.label(keys::PROPAGATE) == Some("true");
                self.may_propagate()
                    && store.find(*resource, key).is_some_and(|template| is_labelled(template.meta()))
            }
            // Where the manager does not serve the API, whoever made the job sees to them.
            _ => store.why_unserved(*resource).is_none(),
        })
    }

    /// Whether an administrator lets the namespace's objects follow its jobs.
    pub fn may_propagate(&self) -> bool {
        let namespace = self.context.store.named::<Namespace>(&self.workload.metadata.namespace);
        namespace.is_some_and(|namespace| namespace.metadata.label(keys::PROPAGATE) == Some("true"))
    }

    pub fn is_host_out_of_service(&self) -> bool {
        self.host.is_some_and(|host| is_out_of_service(self.context.store, host))
    }

    /// Whether it was made for this very Workload.
    pub fn is_stamped(&self, copy: &Meta) -> bool {
        copy.annotation(keys::STAMP_UID) == Some(&self.workload.metadata.uid)
    }

    /// False only for a copy that names another job as its original.
    pub fn may_be_of_this_job(&self, copy: &Meta) -> bool {
        copy.annotation(keys::ORIGIN_UID).is_none_or(|uid| {
            self.workload.metadata.is_owned_by(uid)
                || self.owner.job().into_iter().flat_map(Job::parts).any(|part| part.origin_uid() == uid)
        })
    }

    /// The Workload copy that an elastic job's copy runs under.
    pub fn current_slice(&self, host: &str) -> Option<&'a Workload> {
        let job = self.copy::<Job>(host, CopyRole::Placed).filter(|job| job.is_elastic())?;
        self.fleet.get(host)?.store.get(&Key::new(&job.metadata.namespace, job.prebuilt_workload()?))
    }

    /// Whether the manager holds the job's result, or proof that the job was deleted.
    pub fn is_over(&self) -> bool {
        let (is_deleting, is_finished) =
            (self.workload.metadata.is_deleting(), self.workload.status.is_finished());
        match self.owner {
            // Only its Workload can tell that an external job has ended.
            Owner::Job(job) if !job.shape().has_readable_status() && is_finished => true,
            Owner::Job(job) => job.is_over(),
            // In a restore the job vanishes a moment before its Workload, which takes no write then.
            Owner::Gone => is_deleting || is_finished,
            Owner::Foreign(_) => is_deleting,
            Owner::Unseen => {
                is_deleting && self.kind().is_some_and(|kind| self.context.store.why_unserved(kind).is_some())
            }
            Owner::Nobody => false,
        }
    }
}

fn target_of(job: &Job, worker: &Arc<str>) -> Target {
    Target { site: Site::Worker(worker.clone()), resource: job.resource(), key: job.metadata.key() }
}
