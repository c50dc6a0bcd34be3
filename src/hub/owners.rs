//! What belongs together in the local cluster: jobs with their Workloads, Pods with their group, set or
//! elastic job, and slices with those that replace them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::index::Index;
use super::work_queue::{Task, WorkQueue};
use crate::api::{Key, Resource, Workload, keys};
use crate::jobs;
use crate::jobs::Job;
use crate::store::{Context, Delta, Object, Store};

#[derive(Default)]
pub struct OwnerIndex {
    /// From a job to the Workloads that it owns.
    workloads: Index<Task, Key>,
    /// From a Workload to the jobs that name it as prebuilt.
    adopters: Index<Key, Task>,
    /// From a group, a set or an elastic job to its Pods.
    pods: Index<Task, Task>,
    /// Groups whose members have changed.
    changed_groups: BTreeSet<Key>,
    /// From a slice to those that are to replace it.
    successors: Index<Key, Key>,
}

impl OwnerIndex {
    /// The Workloads that name a job of this name as their owner, whatever its UID.
    pub fn workload_keys(&self, job: &Task) -> impl Iterator<Item = &Key> + use<'_> {
        self.workloads.get(job)
    }

    pub fn workloads_of<'a>(&self, store: &'a Store, job: &Job) -> Vec<&'a Workload> {
        let is_owned = |workload: &&Workload| workload.metadata.is_owned_by(&job.metadata.uid);
        self.workloads
            .get(&Task { resource: job.resource(), key: job.metadata.key() })
            .filter_map(|key| store.get(key))
            .filter(is_owned)
            .collect()
    }

    pub fn pods_of<'a>(&self, store: &'a Store, parent: &Task) -> Vec<&'a Job> {
        self.pods.get(parent).filter_map(|pod| store.job(pod.resource, &pod.key)).collect()
    }

    /// The slice that has been given quota in this one's place.
    pub fn successor<'a>(&self, store: &'a Store, slice: &Key) -> Option<&'a Workload> {
        let has_taken_over = |next: &&Workload| next.status.has_quota() && !next.metadata.is_deleting();
        let is_elastic =
            || store.get::<Workload>(slice).is_some_and(|slice| slice.metadata.is_marked(keys::ELASTIC_JOB));
        self.successors
            .get(slice)
            .filter_map(|key| store.get(key))
            .find(has_taken_over)
            .filter(|_| is_elastic())
    }

    /// Lines up the Workloads of the job at `job`, or of the group that it is a member of.
    pub fn queue_workloads_of(&self, store: &Store, job: &Task, work: &mut WorkQueue) {
        let group = store.job(job.resource, &job.key).and_then(Job::group_key);
        work.workloads(self.workloads.get(job).chain(&group));
    }

    /// Returns the Workload's job before and after the change.
    pub fn absorb_workload(
        &mut self,
        context: Context,
        delta: &Delta,
        work: &mut WorkQueue,
    ) -> [Option<Task>; 2] {
        let [was, is] = delta.both::<Workload>().map(|workload| workload?.replaces());
        self.successors.relink(&delta.key, was.clone(), is.clone());
        work.outdate(
            was.into_iter().chain(is).chain(self.successors.get(&delta.key).chain([&delta.key]).cloned()),
        );
        let [old, new] = [&delta.old, &delta.new].map(|object| {
            let (resource, key) = context.job_key(object.as_ref()?.meta())?;
            Some(Task { resource, key })
        });
        self.workloads.relink(&delta.key, old.clone(), new.clone());
        [old, new]
    }

    /// Lines up the jobs that a changed Workload belongs to, or may come to belong to.
    pub fn queue_jobs_of(
        &self,
        context: Context,
        delta: &Delta,
        owners: [Option<Task>; 2],
        work: &mut WorkQueue,
    ) {
        let group = Some(Task::new(Resource::GROUPED_PODS, &delta.key));
        let group = group.filter(|group| context.store.find(group.resource, &group.key).is_some());
        // A set's copy takes up Workloads that name it before they have any owner.
        let set = delta.new.as_ref().and_then(|workload| {
            let (api_version, kind, name) = workload.meta().annotated_owner()?;
            let kind = context.kinds.iter().find(|it| it.resource().is_named_by(api_version, kind))?;
            Some(Task { resource: kind.resource(), key: Key::new(&delta.key.namespace, name) })
        });
        let adopters = self.adopters.get(&delta.key).cloned();
        owners.into_iter().flatten().chain(group).chain(adopters).chain(set).for_each(|job| work.now(job));
    }

    pub fn absorb_job(&mut self, job: &Task, delta: &Delta, work: &mut WorkQueue) {
        let [old, new] = delta.both::<Job>().map(|job| {
            let name = job.filter(|job| job.group_key().is_none())?.prebuilt_workload()?;
            Some(Key::new(&delta.key.namespace, name))
        });
        self.adopters.relink(job, old, new);
        work.outdate(self.workloads.get(job).cloned());
    }

    /// Does nothing for a job that is not a Pod.
    pub fn absorb_pod(&mut self, context: Context, task: &Task, delta: &Delta, work: &mut WorkQueue) {
        let [old, new] = delta.both::<Job>().map(|job| {
            let pod = job.filter(|job| job.pod.is_some())?;
            let (resource, key) = if task.resource == Resource::ELASTIC_POD {
                let owner = pod.metadata.controller()?;
                (
                    jobs::kind_of(context.kinds, owner)?.resource(),
                    Key::new(&pod.metadata.namespace, &owner.name),
                )
            } else {
                let group = pod.group_key().map(|key| (Resource::GROUPED_PODS, key));
                group.or_else(|| jobs::set::parent_of(&pod.metadata))?
            };
            Some(Task { resource, key })
        });
        self.pods.relink(task, old.clone(), new.clone());
        for parent in old.into_iter().chain(new) {
            if parent.resource == Resource::GROUPED_PODS {
                self.changed_groups.insert(parent.key.clone());
            }
            work.now(parent);
        }
    }

    /// Puts each group into the store as one job, once for a whole batch of changes to its Pods.
    pub fn regroup(&mut self, store: &mut Store, work: &mut WorkQueue) {
        for key in std::mem::take(&mut self.changed_groups) {
            let task = Task::new(Resource::GROUPED_PODS, &key);
            let members = self.pods.get(&task).filter_map(|pod| store.shared_job(pod.resource, &pod.key));
            let group = Job::group(&key, members.collect());
            store.table(task.resource).derive(&key, group.map(|group| Arc::new(group) as Arc<dyn Object>));
            work.outdate([key]);
        }
    }
}
