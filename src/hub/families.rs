//! What belongs together: Pods with their group, set or elastic job, and Workloads with the slices
//! that replace them, with the others of their job, and with their PodGroups.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::agenda::Task;
use super::index::Index;
use super::{Basis, Hub};
use crate::api::{Key, Plan, PodGroup, Resource, Site, Target, Time, Workload, keys};
use crate::federation::{Placement, SiblingWorkloads, runs_on, scheduling_object};
use crate::jobs::{self, Job};
use crate::store::{Delta, Object, Owner, Store, typed};

#[derive(Default)]
pub struct Families {
    /// From a group, a set or an elastic job to its Pods.
    pods: Index<Task, Task>,
    /// Groups whose members have changed.
    changed_groups: BTreeSet<Key>,
    /// From a slice to those that are to replace it.
    successors: Index<Key, Key>,
    /// From a PodGroup or claim template, here or on a worker, to the Workloads there that name it.
    /// Of the manager's, only those that may be dispatched.
    users: Index<Target, Key>,
    /// From a companion to the workers that hold a copy.
    scheduling_objects: Index<Task, Site>,
}

impl Families {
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

    pub fn scheduling_objects(&self) -> impl Iterator<Item = &Task> {
        self.scheduling_objects.keys()
    }

    pub fn kin<'a>(
        &self,
        store: &'a Store,
        owned: &Index<Task, Key>,
        workload: &Workload,
        owner: Owner,
    ) -> SiblingWorkloads<'a> {
        let other = |key: &Key| {
            store
                .get::<Workload>(key)
                .filter(|other| other.metadata.uid != workload.metadata.uid && !other.status.is_finished())
        };
        let job = owner.job().filter(|job| job.has_many_workloads());
        let of_job = |job: &Job| {
            Vec::from_iter(owned.get(&task_of(job)).filter_map(other).filter(|other| is_owned(other, job)))
        };
        let groups = workload
            .scheduling_objects()
            .into_iter()
            .filter(|(resource, _)| *resource == Resource::POD_GROUP);
        let users = groups.flat_map(|(resource, key)| self.users.get(&Target::local(resource, key)));
        SiblingWorkloads {
            siblings: job.map(of_job).unwrap_or_default(),
            partners: users.filter_map(other).collect(),
        }
    }
}

impl Basis {
    /// The set that a Workload's annotations name.
    pub(super) fn set_named_by(&self, delta: &Delta) -> Option<Task> {
        let meta = delta.new.as_ref()?.meta();
        let (api_version, kind) = meta.annotation(keys::OWNER_KIND)?.split_once(", Kind=")?;
        let resource = self
            .kinds
            .iter()
            .map(|kind| kind.resource())
            .find(|resource| resource.is_named_by(api_version, kind))?;
        Some(Task { resource, key: Key::new(&meta.namespace, meta.annotation(keys::OWNER_NAME)?) })
    }
}

impl Hub {
    pub(super) fn workloads_of<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a Workload> {
        self.owned
            .get(&task_of(job))
            .filter_map(|key| self.basis.store.get(key))
            .filter(|workload| is_owned(workload, job))
    }

    pub(super) fn pods_of(&self, parent: &Task) -> Vec<&Job> {
        self.families
            .pods
            .get(parent)
            .filter_map(|pod| self.basis.store.job(pod.resource, &pod.key))
            .collect()
    }

    /// Whether a job copy is shared with Workloads that still exist, which then decide about it.
    pub(super) fn has_other_keepers(&self, copy: &Target) -> bool {
        let Site::Worker(name) = &copy.site else { return false };
        let held = self.fleet.get(name).and_then(|remote| remote.store.job(copy.resource, &copy.key));
        let original = self.basis.store.job(copy.resource, &copy.key).filter(|job| job.has_many_workloads());
        original.zip(held).is_some_and(|(job, held)| {
            held.metadata.annotation(keys::ORIGIN_UID).is_none_or(|uid| uid == job.origin_uid())
                && self.workloads_of(job).any(|workload| !workload.status.is_finished())
        })
    }

    pub(super) fn absorb_pod(&mut self, target: &Target, delta: &Delta) {
        let parent_of = |object: &Option<Arc<dyn Object>>| {
            let pod = typed::<Job>(object.as_ref()?).filter(|job| job.pod.is_some())?;
            let (resource, key) = if target.resource == Resource::ELASTIC_POD {
                let owner = pod.metadata.controller()?;
                (
                    jobs::kind_of(&self.basis.kinds, owner)?.resource(),
                    Key::new(&pod.metadata.namespace, &owner.name),
                )
            } else {
                let group = pod.group_key().map(|key| (Resource::GROUPED_PODS, key));
                group.or_else(|| jobs::set::parent_of(&pod.metadata))?
            };
            Some(Task { resource, key })
        };
        let (old, new) = (parent_of(&delta.old), parent_of(&delta.new));
        self.families.pods.relink(&Task::new(target.resource, &target.key), old.clone(), new.clone());
        for parent in old.into_iter().chain(new) {
            if parent.resource == Resource::GROUPED_PODS {
                self.families.changed_groups.insert(parent.key.clone());
            }
            self.agenda.now(parent);
        }
    }

    /// Groups are put together once for a whole batch of changes to their Pods.
    pub(super) fn regroup(&mut self) {
        for key in std::mem::take(&mut self.families.changed_groups) {
            let (store, task) = (&mut self.basis.store, Task::new(Resource::GROUPED_PODS, &key));
            let members =
                self.families.pods.get(&task).filter_map(|pod| store.shared_job(pod.resource, &pod.key));
            let group = Job::group(&key, members.collect());
            store.table(task.resource).derive(&key, group.map(|group| Arc::new(group) as Arc<dyn Object>));
            self.unaccounted.insert(key);
        }
    }

    /// For a Workload here or on a worker.
    pub(super) fn absorb_relative(&mut self, target: &Target, delta: &Delta) {
        let [old, new] = [&delta.old, &delta.new].map(|object| object.as_ref().and_then(typed::<Workload>));
        let is_user = |workload: &&Workload| {
            let status = &workload.status;
            target.site != Site::Local
                || (!status.is_finished() && (status.has_quota() || Placement::of(status).is_some()))
        };
        let [were, are] = [old, new]
            .map(|workload| workload.filter(is_user).map(Workload::scheduling_objects).unwrap_or_default());
        for named @ (resource, key) in were.union(&are) {
            let scheduling_object =
                Target { site: target.site.clone(), resource: *resource, key: key.clone() };
            self.families.users.relink(
                &target.key,
                Some(scheduling_object.clone()),
                are.contains(named).then_some(scheduling_object),
            );
            self.agenda.now(Task::new(*resource, key));
        }
        if target.site == Site::Local {
            let [was, is] = [old, new].map(|workload| workload.and_then(Workload::replaces));
            self.families.successors.relink(&delta.key, was.clone(), is.clone());
            self.unaccounted
                .extend(was.into_iter().chain(is).chain(self.families.successors.get(&delta.key).cloned()));
        }
    }

    /// Tells a Workload's kin if where they may go, or who looks after the job's copy, has changed.
    pub(super) fn reconcile_kin(&mut self, job: Option<&Task>, delta: &Delta) {
        let [old, new] = [&delta.old, &delta.new].map(|object| object.as_ref().and_then(typed::<Workload>));
        let Some(workload) = new.or(old) else { return };
        let store = &self.basis.store;
        let job = job.and_then(|job| store.job(job.resource, &job.key));
        let SiblingWorkloads { siblings, partners } =
            self.families.kin(store, &self.owned, workload, job.map_or(Owner::Nobody, Owner::Job));
        let whereabouts = |workload: &Workload| {
            let is_nominated = !workload.status.nominated_cluster_names.is_empty();
            (
                Placement::of(&workload.status),
                runs_on(workload).is_some(),
                is_nominated,
                workload.status.is_finished(),
            )
        };
        let kin = || siblings.iter().chain(&partners);
        // While another runs, that one settles both.
        if kin().next().is_some()
            && old.map(whereabouts) != new.map(whereabouts)
            && !kin().any(|other| runs_on(other).is_some())
        {
            kin().for_each(|other| self.agenda.now(Task::workload(&other.metadata.key())));
        }
        if new.is_none() && siblings.is_empty() {
            // The set's copy is listed under its first Workload, which may have gone earlier.
            let first = job.and_then(|job| {
                job.shape().first_workload_name(job, self.basis.config.gates.short_workload_names)
            });
            first
                .into_iter()
                .for_each(|name| self.agenda.now(Task::workload(&Key::new(&delta.key.namespace, name))));
        }
    }

    /// For a companion, here or on a worker.
    pub(super) fn absorb_scheduling_object(&mut self, target: &Target, delta: &Delta, now: Time) {
        let task = Task::new(target.resource, &target.key);
        let worker = match &target.site {
            Site::Local => {
                self.absorb_setting(target.resource, delta, now);
                None
            }
            site => {
                self.families.scheduling_objects.relink(
                    site,
                    Some(task.clone()),
                    delta.new.as_ref().map(|_| task.clone()),
                );
                Some(site)
            }
        };
        let names_it = |group: &&PodGroup| {
            group.scheduling_objects().any(|named| named == (task.resource, task.key.clone()))
        };
        let groups = self
            .basis
            .store
            .within(&task.key.namespace)
            .filter(|_| task.resource != Resource::POD_GROUP)
            .filter(names_it);
        let named = groups
            .map(|group| Target::local(Resource::POD_GROUP, group.metadata.key()))
            .chain([task.target()]);
        for user in named.flat_map(|named| self.families.users.get(&named)) {
            if let Some(memory) =
                self.memories.get_mut(user).filter(|_| worker.is_some() && delta.new.is_some())
            {
                memory.saw_copy(target);
            }
            self.agenda.now(Task::workload(user));
        }
        let freed =
            delta.old.as_ref().and_then(typed::<PodGroup>).into_iter().flat_map(PodGroup::scheduling_objects);
        freed.for_each(|(resource, key)| self.agenda.now(Task { resource, key }));
        self.agenda.now(task);
    }

    pub(super) fn reconcile_scheduling_object(&mut self, task: &Task, now: Time, plan: &mut Plan) {
        let context = self.basis.context(now);
        scheduling_object::collect(
            context,
            &self.fleet,
            (task.resource, &task.key),
            |named| self.families.users.get(&named),
            plan,
        );
        let group = context.store.get::<PodGroup>(&task.key).filter(|_| task.resource == Resource::POD_GROUP);
        group
            .into_iter()
            .flat_map(PodGroup::scheduling_objects)
            .for_each(|(resource, key)| self.agenda.now(Task { resource, key }));
    }
}

fn task_of(job: &Job) -> Task {
    Task { resource: job.resource(), key: job.metadata.key() }
}

fn is_owned(workload: &Workload, job: &Job) -> bool {
    workload.metadata.owner_references.iter().any(|owner| owner.uid == job.metadata.uid)
}
