//! Telling whose an object on a worker is.
//!
//! A watch selects copies by the hub's origin label, and [`is_another_managers`] filters what it brings. A
//! reply to a request can hold anybody's object, so [`CopyOwner::of`] makes both tests for it.

use std::sync::Arc;

use crate::api::{Key, Meta, Resource, keys};
use crate::config::Config;
use crate::jobs::Job;
use crate::store::{Context, Object, Store, typed};

#[derive(Clone, Copy, PartialEq)]
pub enum CopyOwner {
    ThisHub,
    /// It has the Workload's stamp, but not the hub's origin label, so no watch shows it.
    ThisWorkloadUnlabelled,
    SomeoneElse,
}

impl CopyOwner {
    /// `workload` is the manager's, for whose sake the worker was asked.
    pub fn of(copy: &Meta, workload: Option<&Meta>, context: Context) -> Self {
        if copy.label(keys::ORIGIN) == Some(&context.config.multi_kueue.origin)
            && !is_another_managers(copy, context.store)
        {
            Self::ThisHub
        } else if workload.is_some_and(|workload| copy.annotation(keys::STAMP_UID) == Some(&workload.uid)) {
            Self::ThisWorkloadUnlabelled
        } else {
            Self::SomeoneElse
        }
    }
}

/// A copy that names no manager is stock Kueue's, or older than the mark, and may be anyone's.
pub fn is_another_managers(copy: &Meta, manager: &Store) -> bool {
    copy.annotation(keys::STAMP_MANAGER).is_some_and(|uid| Some(uid) != manager.identity())
}

/// The manager's Workload that a copy of either sort belongs to.
pub fn workload_key_of(resource: Resource, copy: &Arc<dyn Object>, config: &Config) -> Option<Key> {
    let meta = copy.meta();
    if resource == Resource::WORKLOAD {
        return Some(meta.key());
    }
    // What a copy's controller makes may inherit its marks, but goes with it.
    if meta.controller().is_some() {
        return None;
    }
    let first_group = || {
        let job = typed::<Job>(copy)?;
        job.shape().first_workload_name(job, config.gates.short_workload_names)
    };
    let name = meta.identifier(keys::PREBUILT_WORKLOAD).map(str::to_owned).or_else(first_group);
    Some(Key::new(&meta.namespace, name?))
}

/// Whether `copy` is shared by the Workloads of `job`, so that any of them may decide about it.
pub fn is_shared_copy(copy: &Job, job: &Job) -> bool {
    job.has_many_workloads()
        && copy.metadata.annotation(keys::ORIGIN_UID).is_none_or(|uid| uid == job.origin_uid())
}
