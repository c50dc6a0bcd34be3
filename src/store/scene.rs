//! What every decision may look at.

use super::Store;
use crate::api::{AdmissionCheck, Key, OwnerReference, Resource, Time, Workload, keys};
use crate::config::Config;
use crate::jobs::{self, Job, JobKind};

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub store: &'a Store,
    pub config: &'a Config,
    pub kinds: &'a [&'static dyn JobKind],
    pub now: Time,
}

/// What a Workload stands for.
#[derive(Clone, Copy)]
pub enum Owner<'a> {
    Job(&'a Job),
    /// A prebuilt Workload that no job has adopted.
    Nobody,
    /// A kind that another controller starts and stops.
    Foreign(&'a OwnerReference),
    /// Not in the store, whose watch may only be behind.
    Unseen,
    Gone,
}

impl<'a> Scene<'a> {
    /// Where the Workload's job would be stored.
    pub fn job_key(&self, workload: &Workload) -> Option<(Resource, Key)> {
        let owner = workload.metadata.controller()?;
        let kind = jobs::kind_of(self.kinds, owner)?;
        Some((kind.resource(), Key::new(&workload.metadata.namespace, &owner.name)))
    }

    /// A job that is absent counts as gone only if `is_absence_certain`.
    pub fn owner(&self, workload: &'a Workload, is_absence_certain: bool) -> Owner<'a> {
        let meta = &workload.metadata;
        let Some(reference) = meta.controller().or(meta.owner_references.first()) else {
            // Deleting a job with `--cascade=orphan` leaves only this label.
            return if meta.label(keys::JOB_UID).is_some() { Owner::Gone } else { Owner::Nobody };
        };
        let Some((resource, key)) = self.job_key(workload) else { return Owner::Foreign(reference) };
        match self.store.job(resource, &key).filter(|job| job.metadata.uid == reference.uid) {
            Some(job) => Owner::Job(job),
            None if is_absence_certain && self.store.why_unserved(resource).is_none() => Owner::Gone,
            None => Owner::Unseen,
        }
    }

    pub fn controller_of(&self, check: &str) -> Option<&'a str> {
        self.store.named::<AdmissionCheck>(check).map(|check| check.spec.controller_name.as_str())
    }
}

impl<'a> Owner<'a> {
    pub fn job(self) -> Option<&'a Job> {
        match self {
            Self::Job(job) => Some(job),
            _ => None,
        }
    }
}
