//! Jobs as their owners know them: the objects that they submitted, with or without Workloads.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::Result;

use super::job::{JobName, JobQuery, ListedJob, POD_GROUP};
use super::state::{JobState, is_deleted, is_paused};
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
        Self::among(ListedJob::all(store, None), store.jobs())
    }

    /// It puts no other job together, so it is far quicker than [`Self::all`].
    pub fn named(store: &'a Store, name: &JobName) -> Option<Self> {
        let listed = ListedJob::named(store, name);
        let workloads = listed.iter().flat_map(|job| &job.workloads);
        let owners: HashSet<_> =
            workloads.flat_map(|it| &it.metadata.owner_references).map(|owner| owner.uid.as_str()).collect();
        let is_meant = |job: &&Job| {
            let meta = &job.metadata;
            owners.contains(meta.uid.as_str())
                || meta.namespace == name.namespace && (meta.name == name.name || job.pod.is_some())
        };
        let objects = Vec::from_iter(store.jobs().filter(is_meant));
        Self::among(Vec::from_iter(listed), objects.into_iter()).into_iter().find(|job| job.name == *name)
    }

    fn among(listed: Vec<ListedJob<'a>>, objects: impl Iterator<Item = &'a Job>) -> Vec<Self> {
        let mut objects: HashMap<_, _> = objects.map(|job| (job.metadata.uid.as_str(), job)).collect();
        let mut all = BTreeMap::new();
        for job in listed {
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

    /// A job that has ended outside the queues is left out of lists.
    pub fn is_worth_listing(&self) -> bool {
        self.is_queued() || self.result().is_none()
    }

    pub fn is_paused(&self) -> bool {
        match &self.objects[..] {
            [] => self.listed.as_ref().is_some_and(|job| is_paused(job.lead)),
            objects => objects.iter().any(|object| object.is_paused()),
        }
    }

    /// Tells it from a later job of the same name.
    pub fn uid(&self) -> &'a str {
        let of_workload = self.listed.as_ref().map(|job| &job.lead.metadata);
        self.objects.first().map(|object| &object.metadata).or(of_workload).map_or("", |meta| &meta.uid)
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Resource;
    use crate::overview::tests::Manager;

    #[test]
    fn a_job_that_is_found_by_name_is_as_in_the_whole_list() {
        let mut manager = Manager::new(&[]);
        let job = jobs::KINDS.iter().map(|kind| kind.resource()).find(|it| it.kind == "Job").unwrap();
        let owner =
            |kind, name, uid| json!({"kind": kind, "name": name, "uid": uid, "controller": kind == "Job"});
        let group = json!({keys::GROUP_NAME: "ring"});
        for (resource, name, mut metadata) in [
            (job, "train", json!({"uid": "j1"})),
            (Resource::WORKLOAD, "job-train", json!({"ownerReferences": [owner("Job", "train", "j1")]})),
            (job, "again", json!({"uid": "j2"})),
            (Resource::WORKLOAD, "job-again", json!({"ownerReferences": [owner("Job", "again", "deleted")]})),
            (Resource::POD, "train", json!({"uid": "p0"})),
            (Resource::POD, "ring-a", json!({"uid": "p1", "labels": group})),
            (Resource::POD, "ring-b", json!({"uid": "p2", "labels": group})),
            (
                Resource::WORKLOAD,
                "ring",
                json!({"annotations": {keys::GROUP_WORKLOAD: "true"}, "ownerReferences": [owner("Pod", "ring-a", "p1")]}),
            ),
        ] {
            metadata["namespace"] = "team".into();
            manager.put(resource, name, json!({"metadata": metadata}));
        }
        let describe = |job: &SubmittedJob| {
            format!("{} {} {} {}", job.name, job.uid(), job.listed.is_some(), job.objects.len())
        };
        let all = SubmittedJob::all(&manager.0);
        let expected = [
            "job/again j2 false 1",
            "podgroup/ring p1 true 2",
            "job/train j1 true 1",
            "pod/train p0 false 1",
        ];
        assert_eq!(Vec::from_iter(all.iter().map(describe)), expected);
        let named = all.iter().filter_map(|job| SubmittedJob::named(&manager.0, &job.name));
        assert_eq!(Vec::from_iter(named.map(|job| describe(&job))), expected);
        assert!(
            SubmittedJob::named(&manager.0, &JobName { namespace: "other".into(), ..all[0].name.clone() })
                .is_none()
        );
    }
}
