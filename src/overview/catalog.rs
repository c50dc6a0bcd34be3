//! Jobs as their owners know them: the objects that they submitted, with or without Workloads.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::job::{JobName, JobQuery, ListedJob, POD_GROUP};
use super::state::{JobState, is_deleted};
use crate::api::{EvictionReason, FinishReason, LabelSelector, Time, keys};
use crate::jobs::{self, Job, JobResult};
use crate::store::Store;

pub struct SubmittedJob<'a> {
    pub name: JobName,
    /// Unless it has no Workload.
    pub listed: Option<ListedJob<'a>>,
    /// The job, or the Pods of a group. There are none if the caller may not read the kind.
    pub objects: Vec<&'a Job>,
}

impl<'a> SubmittedJob<'a> {
    /// In order of namespace and name.
    pub fn all(store: &'a Store) -> Vec<Self> {
        let mut objects: HashMap<_, _> = store.jobs().map(|job| (job.metadata.uid.as_str(), job)).collect();
        let mut all = BTreeMap::new();
        for job in ListedJob::all(store, None) {
            let owners = job.workloads.iter().flat_map(|workload| &workload.metadata.owner_references);
            let mut objects = Vec::from_iter(owners.filter_map(|owner| objects.remove(owner.uid.as_str())));
            // Under stock Kueue, a set's Pods own its Workloads too.
            if objects.iter().any(|object| object.pod.is_none()) {
                objects.retain(|object| object.pod.is_none());
            }
            all.insert(job.name.clone(), Self { name: job.name.clone(), listed: Some(job), objects });
        }
        let is_part = |job: &Job| {
            job.metadata.controller().is_some_and(|owner| jobs::kind_of(jobs::KINDS, owner).is_some())
        };
        for object in objects.into_values().filter(|object| !is_part(object)) {
            let name = JobName::of_object(object);
            let job = all.entry(name.clone()).or_insert(Self { name, listed: None, objects: Vec::new() });
            // Any Workload under its name is then that of a deleted namesake.
            job.listed.take_if(|_| job.name.kind != POD_GROUP);
            job.objects.push(object);
        }
        all.values_mut().for_each(|job| job.objects.sort_by_key(|object| &object.metadata.name));
        all.into_values().collect()
    }

    pub fn find(query: &JobQuery, store: &'a Store) -> Result<Option<Self>> {
        let has_part = |job: &Self| {
            job.listed.as_ref().is_some_and(|listed| query.names_part_of(listed))
                || job.objects.iter().any(|it| query.matches(it.resource().kind, &it.metadata.name))
        };
        query.choose(Self::all(store), |job| &job.name, has_part)
    }

    /// By the labels of what was submitted, or of its Workload if that cannot be read.
    pub fn matches(&self, selector: &LabelSelector) -> bool {
        let of_workload =
            self.listed.as_ref().filter(|_| self.objects.is_empty()).map(|it| &it.lead.metadata);
        self.objects
            .iter()
            .map(|it| &it.metadata)
            .chain(of_workload)
            .any(|meta| selector.matches(&meta.labels))
    }

    /// A namesake that was deleted may still have a Workload.
    pub fn created_at(&self) -> Time {
        let of_objects = self.objects.iter().filter_map(|object| object.metadata.creation_timestamp).min();
        of_objects.or(self.listed.as_ref().map(ListedJob::created_at)).unwrap_or_default()
    }

    /// Whether it has, or has asked for, a place in a queue.
    pub fn is_queued(&self) -> bool {
        self.listed.is_some() || self.objects.iter().any(|object| object.queue_name().is_some())
    }

    /// What the job itself says, or else its Workload.
    pub fn result(&self) -> Option<JobResult> {
        let results = || self.objects.iter().map(|object| object.own_result()).collect::<Option<Vec<_>>>();
        let own = match &self.listed {
            Some(_) if self.name.kind == POD_GROUP => None,
            _ => results().and_then(|all| all.into_iter().min_by_key(|result| result.succeeded).cloned()),
        };
        own.or_else(|| {
            let end = self.listed.as_ref()?.lead.status.holding(keys::FINISHED)?;
            let reason = FinishReason::of(end);
            // Neither says how the job has ended.
            (!matches!(reason, Some(FinishReason::OwnerNotFound | FinishReason::SliceReplaced))).then(|| {
                JobResult { succeeded: reason == Some(FinishReason::Succeeded), message: end.message.clone() }
            })
        })
    }

    /// Whether only a Workload is left of it. While the job is in the store, its watch may have a result to tell.
    pub fn is_deleted(&self) -> bool {
        self.objects.is_empty() && self.listed.as_ref().is_some_and(|job| job.parts().all(is_deleted))
    }

    /// Why a controller has stopped it for good, such as for running out of time.
    pub fn why_given_up(&self) -> Option<&'a str> {
        let lead = self.listed.as_ref().filter(|job| job.state() == JobState::Inactive)?.lead;
        let eviction = lead.status.holding(keys::EVICTED)?;
        matches!(EvictionReason::of(eviction), Some(EvictionReason::Deactivated(Some(_))))
            .then_some(&eviction.message)
    }
}
