//! Giving each of a Workload's copies its [`CopyRole`], by its stamp and by where it is.

use std::sync::Arc;

use super::remote_copy::{CopyRole, RemoteCopy, copies_at};
use super::siblings::{SiblingWorkloads, runs_on};
use super::view::WorkloadView;
use crate::api::{Meta, Placement, PlacementState, Resource, Stamp, Target, Workload, keys};
use crate::federation::workers::fleet::Fleet;
use crate::jobs::Job;
use crate::store::{Context, Owner};

impl<'a> WorkloadView<'a> {
    pub fn new(
        context: Context<'a>,
        fleet: &'a Fleet,
        workload: &'a Workload,
        owner: Owner<'a>,
        copies: &[Target],
        siblings: SiblingWorkloads<'a>,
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
            copies: copies_at(fleet, copies),
            siblings,
            scheduling_objects,
            in_line: None,
            has_rivals: false,
            chosen: None,
        };
        // A shared copy names at most one of its Workloads.
        if owner.job().is_some_and(Job::has_many_workloads) {
            let unlisted: Vec<_> = fleet
                .keys()
                .flat_map(|worker| view.job_targets(worker))
                .filter(|target| !copies.contains(target))
                .collect();
            let mut shared = copies_at(fleet, &unlisted);
            shared.retain(|copy| view.is_shared(copy.meta()));
            view.copies.extend(shared);
        }
        view.host = view.find_host();
        view.copies.extend(view.copy_under_earlier_slice(copies));
        let roles: Vec<_> =
            view.copies.iter().map(|copy| view.role(copy.worker, copy.job(), copy.meta())).collect();
        view.copies.iter_mut().zip(roles).for_each(|(copy, role)| copy.role = role);
        view.spare_unaccounted();
        view
    }

    pub fn role(&self, worker: &Arc<str>, job: Option<&Job>, copy: &Meta) -> CopyRole {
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
        if job.is_none() && copy.is_marked(keys::PROBE) {
            let generation = self.workload.metadata.generation.to_string();
            let is_current = is_current && copy.annotation(keys::STAMP_GENERATION) == Some(&generation);
            if is_current { CopyRole::Probe } else { CopyRole::Superseded }
        } else if is_placed {
            if is_on_host { CopyRole::Placed } else { CopyRole::Aliased }
        } else if is_current && *stamp.cluster == **worker {
            CopyRole::Candidate
        } else if is_current && self.is_up(stamp.cluster) && !self.may_run_elsewhere() {
            CopyRole::Aliased
        } else {
            CopyRole::Superseded
        }
    }

    /// The copy of a deleted elastic job that has yet to grow into this slice. The slice that it names has
    /// no finalizer any more, so only this one shows that the job was deleted.
    fn copy_under_earlier_slice(&self, listed: &[Target]) -> Option<RemoteCopy<'a>> {
        let host =
            self.host.filter(|_| matches!(self.owner, Owner::Gone) && self.workload.replaces().is_some())?;
        let (resource, key) = self.context.owner_to_read(self.workload)?;
        let target =
            Some(Target { resource, key, ..self.workload_target(host) }).filter(|it| !listed.contains(it))?;
        let is_its = |uid: &str| self.workload.metadata.is_owned_by(uid);
        copies_at(self.fleet, &[target])
            .pop()
            .filter(|it| it.meta().annotation(keys::ORIGIN_UID).is_some_and(is_its))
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
        let is_left_to_others =
            runs_on(self.workload).is_none() && self.siblings.has_sibling_running_on(worker);
        if self.workload.status.is_replaced() || is_left_to_others {
            Some(CopyRole::Shared)
        } else if is_on_host {
            Some(CopyRole::Placed)
        } else if self.siblings.has_sibling_placed_on(worker) {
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
}
