//! What every decision may look at.

use serde_json::Value;

use super::Store;
use crate::api::{AdmissionCheck, Key, Meta, OwnerReference, Resource, ResourceFlavor, Time, Workload, keys};
use crate::config::Config;
use crate::jobs::{self, Job, JobKind, PodSetSource};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub kinds: &'a [&'static dyn JobKind],
    pub now: Time,
}

/// The job that a Workload stands for, as far as the store can tell.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Job(&'a Job),
    /// A prebuilt Workload that no job has adopted.
    Nobody,
    /// A kind that another controller starts and stops.
    Foreign(&'a OwnerReference),
    /// Unreadable, or not in the store, whose watch may only be behind.
    Unseen,
    Gone,
}

impl<'a> Context<'a> {
    /// Where the Workload's job would be stored.
    pub fn job_key(&self, workload: &Meta) -> Option<(Resource, Key)> {
        let (kind, reference) = self.reference(workload)?;
        Some(match kind.shape().is_pod() && !reference.controller {
            true => (Resource::GROUPED_PODS, workload.key()),
            false => (kind.resource(), Key::new(&workload.namespace, &reference.name)),
        })
    }

    /// The object to read, to learn whether the Workload's job exists.
    pub fn owner_to_read(&self, workload: &Workload) -> Option<(Resource, Key)> {
        let (kind, reference) = self.reference(&workload.metadata)?;
        Some((kind.resource(), Key::new(&workload.metadata.namespace, &reference.name)))
    }

    /// A job that is absent counts as gone only if `is_absence_certain`.
    pub fn owner(&self, workload: &'a Workload, is_absence_certain: bool) -> Owner<'a> {
        let meta = &workload.metadata;
        let Some(first) = meta.main_owner() else {
            // Deleting a job with `--cascade=orphan` leaves only this label.
            return if meta.label(keys::JOB_UID).is_some() { Owner::Gone } else { Owner::Nobody };
        };
        let Some(((kind, reference), (resource, key))) = self.reference(meta).zip(self.job_key(meta)) else {
            return Owner::Foreign(first);
        };
        let is_meant = |job: &&Job| job.shape().has_members() || job.metadata.uid == reference.uid;
        let is_hidden = || {
            self.store.why_unserved(kind.resource()).is_some()
                || self.store.is_unreadable(kind.resource(), &Key::new(&meta.namespace, &reference.name))
        };
        match self.store.job(resource, &key).filter(is_meant) {
            Some(job) => Owner::Job(job),
            None if is_absence_certain && !is_hidden() => Owner::Gone,
            None => Owner::Unseen,
        }
    }

    /// Whether mkhub could queue this kind but is not told to, and no other controller is named for it.
    pub fn is_turned_off(&self, owner: &OwnerReference) -> bool {
        jobs::kind_of(jobs::KINDS, owner).is_some()
            && jobs::kind_of(self.kinds, owner).is_none()
            && !self.config.is_external(owner)
    }

    /// What runs for a Workload: the job itself, or one group of Pods of a StatefulSet or the like.
    pub fn running_part(&self, job: &'a Job, workload: &Workload) -> Option<&'a Job> {
        match job.shape().runs_as_pod_groups() {
            true => self.store.job(Resource::GROUPED_PODS, &workload.metadata.key()),
            false => Some(job),
        }
    }

    /// Fails if the job's templates are in an object that does not exist.
    pub fn pod_set_sources(&self, job: &Job, json: &Value) -> Result<Vec<PodSetSource>, String> {
        let made = self.delegate(job).map(|made| made.pod_set_sources(&made.to_value(), &Value::Null));
        match (self.runtime(job, json), made) {
            (Err(why), made) => made.ok_or(why),
            (Ok(runtime), made) => {
                let mut sources = job.pod_set_sources(json, &runtime);
                made.into_iter().for_each(|made| jobs::follow_delegate(&mut sources, made));
                Ok(sources)
            }
        }
    }

    /// Whether pods of the job may run again although they are done.
    pub fn may_rerun_pods(&self, job: &Job) -> bool {
        let job = self.delegate(job).unwrap_or(job);
        let json = job.to_value();
        self.runtime(job, &json).ok().is_none_or(|runtime| job.kind.may_rerun_pods(&json, &runtime))
    }

    /// The spec of the object that holds the job's templates, or `Null` if the job does itself.
    fn runtime(&self, job: &Job, json: &Value) -> Result<Value, String> {
        let Some((resource, key)) = job.kind.runtime(json) else { return Ok(Value::Null) };
        let runtime = self.store.document(resource, &key);
        Ok(runtime.ok_or_else(|| format!("{} {:?} not found", resource.kind, key.name))?.spec.to_value())
    }

    fn delegate(&self, job: &Job) -> Option<&'a Job> {
        let namesake = self.store.job(job.kind.delegate()?, &job.metadata.key());
        namesake.filter(|made| made.metadata.is_owned_by(&job.metadata.uid))
    }

    /// The Workload of an elastic job that this one is to take over from, while that is still to happen.
    pub fn predecessor(&self, workload: &Workload) -> Option<&'a Workload> {
        let earlier = self.store.get::<Workload>(&workload.replaces()?)?;
        Some(earlier)
            .filter(|earlier| earlier.metadata.is_marked(keys::ELASTIC_JOB) && !earlier.status.is_finished())
    }

    /// Whether the Workload's pods are to run on a worker, or may still run there.
    pub fn is_dispatched(&self, workload: &Workload) -> bool {
        let status = &workload.status;
        status.cluster_name.is_some()
            || status.conditions.get(keys::PLACED).is_some_and(|_| !status.conditions.is_false(keys::PLACED))
            || status
                .admission_checks
                .iter()
                .any(|check| self.controller_of(&check.name) == Some(keys::MULTIKUEUE))
    }

    /// The reference to the Workload's job. A StatefulSet or a group's Pods own it without controlling it.
    fn reference<'w>(&self, meta: &'w Meta) -> Option<(&'static dyn JobKind, &'w OwnerReference)> {
        let known = |reference: &'w OwnerReference| Some((jobs::kind_of(self.kinds, reference)?, reference));
        if let Some(controller) = meta.controller() {
            return known(controller);
        }
        let owners = || meta.owner_references.iter().filter_map(known);
        let set = owners().find(|(kind, _)| kind.shape().runs_as_pod_groups());
        set.or_else(|| owners().find(|(kind, _)| kind.shape().is_pod()))
    }

    /// The name of the flavor's Topology, unless the configuration turns topologies off.
    pub fn topology_of(&self, flavor: &str) -> Option<&'a str> {
        self.store
            .named::<ResourceFlavor>(flavor)?
            .spec
            .topology_name
            .as_deref()
            .filter(|_| self.config.gates.topology)
    }

    pub fn controller_of(&self, check: &str) -> Option<&'a str> {
        self.store.named::<AdmissionCheck>(check).map(|check| check.spec.controller_name.as_str())
    }
}

impl<'a> Owner<'a> {
    /// An external kind is dispatched by mkhub, but started and stopped by another controller.
    pub fn for_queueing(self, workload: &'a Workload) -> Self {
        match (self, workload.metadata.controller()) {
            (Self::Job(job), Some(reference)) if !job.shape().is_queued_by_mkhub() => {
                Self::Foreign(reference)
            }
            _ => self,
        }
    }

    pub fn job(self) -> Option<&'a Job> {
        match self {
            Self::Job(job) => Some(job),
            _ => None,
        }
    }
}
