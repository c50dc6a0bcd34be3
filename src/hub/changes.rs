//! Which decisions a change in a cluster calls for.

use std::sync::Arc;

use super::Hub;
use super::agenda::Task;
use crate::api::{Cohort, Key, MultiKueueCluster, Resource, ResourceFlavor, Site, Target, Time, keys};
use crate::federation::{self, WorkerCluster, scheduling_object};
use crate::jobs::{self, Job};
use crate::store::{Change, Delta, Link, Object, Store, typed};

impl Hub {
    pub fn observe(&mut self, site: &Site, resource: Resource, change: Change, now: Time) {
        let change = match site {
            Site::Local => change,
            Site::Worker(_) => self.without_other_managers(change),
        };
        if let (Site::Local, Resource::WORKLOAD, Change::Deleted(workload)) = (site, resource, &change)
            && let Some(memory) = self.memories.get_mut(&workload.meta().key())
        {
            memory.deleted_uid = Some(workload.meta().uid.clone());
        }
        let Some(store) = self.store_at(site) else { return };
        let was_served = store.why_unserved(resource).is_none();
        let is_list = matches!(change, Change::Listed { .. });
        let deltas = store.table(resource).observe(change);
        let has_turned = was_served != store.why_unserved(resource).is_none();
        if has_turned {
            match site {
                Site::Local => self.reconcile_provisioning(),
                Site::Worker(worker) => self.reconcile_dispatched_to(worker),
            }
        }
        for delta in deltas {
            self.absorb(site, resource, &delta, now);
        }
        if let Site::Worker(worker) = site
            && (is_list || has_turned)
        {
            self.take_stock(worker, now);
        }
    }

    pub fn observe_link(&mut self, worker: &str, link: Link, now: Time) {
        let Some(WorkerCluster { health, store, .. }) = self.fleet.get_mut(worker) else { return };
        let (before, has_new_credentials) = (health.gist(), link == Link::Connecting);
        health.observe(link, now);
        if has_new_credentials {
            store.expect_another_cluster();
        }
        if before != health.gist() {
            self.reconcile_health_of(worker, now);
        }
        if has_new_credentials {
            for key in self.concerns.of_worker(worker) {
                self.memories.get_mut(key).into_iter().for_each(|memory| memory.forgive());
            }
            self.reconcile_dispatched_to(worker);
        }
        self.agenda.now(Task::new(Resource::WORKER, &Key::global(worker)));
    }

    pub(super) fn reconcile_health_of(&mut self, worker: &str, now: Time) {
        self.reconcile_dispatched_to(worker);
        self.reconcile_automated_quota(now);
        self.reconcile_all(Resource::CHECK, None);
    }

    /// Managers may share an origin label. No decision ever sees another's copies.
    fn without_other_managers(&self, change: Change) -> Change {
        let is_foreign =
            |copy: &Arc<dyn Object>| federation::is_another_managers(copy.meta(), &self.basis.store);
        match change {
            Change::Updated(copy) if is_foreign(&copy) => Change::Deleted(copy),
            Change::Listed { mut objects, version } => {
                objects.retain(|copy| !is_foreign(copy));
                Change::Listed { objects, version }
            }
            change => change,
        }
    }

    /// Nothing is decided while the local cluster cannot be reached, since the view of it is stale.
    pub fn observe_local_link(&mut self, is_up: bool) {
        if is_up && self.is_cut_off {
            self.fleet.values_mut().for_each(|remote| remote.health.distrust_failures());
        }
        self.is_cut_off = !is_up;
    }

    pub(super) fn store_at(&mut self, site: &Site) -> Option<&mut Store> {
        match site {
            Site::Local => Some(&mut self.basis.store),
            Site::Worker(name) => self.fleet.get_mut(name).map(|remote| &mut remote.store),
        }
    }

    pub(super) fn absorb(&mut self, site: &Site, resource: Resource, delta: &Delta, now: Time) {
        let target = Target { site: site.clone(), resource, key: delta.key.clone() };
        self.flights.saw_change(&target);
        self.count_change(&target, delta, now);
        if resource == Resource::WORKLOAD {
            self.absorb_relative(&target, delta);
        }
        match site {
            _ if scheduling_object::RESOURCES.contains(&resource) => {
                self.absorb_scheduling_object(&target, delta, now)
            }
            Site::Worker(worker) => {
                self.absorb_room(worker, resource, delta, now);
                if !federation::is_quota_kind(resource) {
                    self.absorb_copy(worker, &target, delta);
                }
            }
            Site::Local if resource == Resource::WORKLOAD => self.absorb_workload(delta, now),
            Site::Local if resource == Resource::ELASTIC_POD => self.absorb_pod(&target, delta),
            Site::Local if self.basis.kind_at(resource).is_some() => {
                self.absorb_pod(&target, delta);
                self.absorb_job(Task::new(resource, &delta.key), delta)
            }
            Site::Local => self.absorb_setting(resource, delta, now),
        }
    }

    fn forgive_workers(&mut self) {
        self.memories.values_mut().for_each(|memory| memory.forgive());
        self.reconcile_dispatched();
    }

    fn absorb_copy(&mut self, worker: &Arc<str>, target: &Target, delta: &Delta) {
        let key_of = |copy: &Option<Arc<dyn Object>>| {
            federation::workload_key_of(target.resource, copy.as_ref()?, &self.basis.config)
        };
        let (old, new) = (key_of(&delta.old), key_of(&delta.new));
        self.copies.relink(target, old.clone(), new.clone());
        if let Some(memory) = new.as_ref().and_then(|key| self.memories.get_mut(key)) {
            memory.saw_copy(target);
        }
        if delta.new.is_none() {
            let finished = delta.old.as_ref().and_then(typed::<Job>).filter(|job| job.is_finished());
            if let (Some(job), Some(memory)) =
                (finished, old.as_ref().and_then(|key| self.memories.get_mut(key)))
            {
                memory.saw_finished_job_go(worker, job);
            }
        }
        let job = delta.new.as_ref().or(delta.old.as_ref()).and_then(typed::<Job>);
        let is_shared = job.is_some_and(|job| job.shape().concerns_all_workloads(delta.is_beyond_status()));
        // A later job of the same name may have waited for the place.
        if delta.new.is_none() || is_shared {
            let original = self.basis.store.job(target.resource, &target.key).and_then(Job::group_key);
            let owners = self.owned.get(&Task::new(target.resource, &target.key));
            owners.chain(&original).for_each(|key| self.agenda.now(Task::workload(key)));
        }
        // The Pods of a set's copy are not copies, but their readiness is shown.
        job.and_then(Job::group_key).into_iter().for_each(|key| self.agenda.now(Task::workload(&key)));
        old.iter().chain(&new).for_each(|key| self.agenda.now(Task::workload(key)));
    }

    fn absorb_workload(&mut self, delta: &Delta, now: Time) {
        let context = self.basis.context(now);
        let job_of = |object: &Option<Arc<dyn Object>>| {
            let (resource, key) = context.job_key(object.as_ref()?.meta())?;
            Some(Task { resource, key })
        };
        let (old, new) = (job_of(&delta.old), job_of(&delta.new));
        self.owned.relink(&delta.key, old.clone(), new.clone());
        self.reconcile_kin(new.as_ref().or(old.as_ref()), delta);
        self.unaccounted.insert(delta.key.clone());
        let group = Some(Task::new(Resource::GROUPED_PODS, &delta.key));
        let group = group.filter(|group| self.basis.store.find(group.resource, &group.key).is_some());
        for job in old.into_iter().chain(new).chain(group).chain(self.adopters.get(&delta.key).cloned()) {
            self.agenda.now(job);
        }
        // A set's copy takes up Workloads that name it before they have any owner.
        self.basis.set_named_by(delta).into_iter().for_each(|set| self.agenda.now(set));
    }

    fn absorb_job(&mut self, task: Task, delta: &Delta) {
        let prebuilt = |object: &Option<Arc<dyn Object>>| {
            let job = typed::<Job>(object.as_ref()?).filter(|job| job.group_key().is_none())?;
            Some(Key::new(&delta.key.namespace, job.prebuilt_workload()?))
        };
        self.adopters.relink(&task, prebuilt(&delta.old), prebuilt(&delta.new));
        self.unaccounted.extend(self.owned.get(&task).cloned());
        // A finished job may have outlived its Workload, and its kept copy goes with it.
        if self.owned.get(&task).next().is_none() && delta.old.is_some() && delta.is_beyond_status() {
            for copy in self.fleet.values().filter_map(|remote| remote.store.find(task.resource, &task.key)) {
                let key = federation::workload_key_of(task.resource, copy, &self.basis.config);
                key.iter().for_each(|key| self.agenda.now(Task::workload(key)));
            }
        }
        // A running job's progress is its Workload's business.
        let is_running = |object: &Option<Arc<dyn Object>>| {
            let job = object.as_ref().and_then(typed::<Job>);
            job.is_some_and(|job| job.shape().runs_unattended(job))
        };
        if delta.is_beyond_status() || !is_running(&delta.old) || !is_running(&delta.new) {
            self.agenda.now(task);
        }
    }

    /// These are few and change seldom, so they may cost a pass over all that they could affect.
    pub(super) fn absorb_setting(&mut self, resource: Resource, delta: &Delta, now: Time) {
        let (name, task) = (&*delta.key.name, Task::new(resource, &delta.key));
        if matches!(resource, Resource::FLAVOR | Resource::CHECK | Resource::WORKER_LIST | Resource::WORKER)
            && delta.is_beyond_status()
        {
            self.reconcile_steering(resource, delta);
        }
        match resource {
            Resource::CLUSTER_QUEUE | Resource::LOCAL_QUEUE => self.absorb_queue(task, delta, now),
            Resource::COHORT if delta.is_beyond_status() => {
                match delta.new.as_ref().and_then(typed::<Cohort>) {
                    Some(cohort) => self.scheduler.set_cohort(cohort),
                    None => self.scheduler.remove_cohort(name),
                }
                [Resource::COHORT, Resource::CLUSTER_QUEUE, Resource::LOCAL_QUEUE]
                    .into_iter()
                    .for_each(|kind| self.queues.touch_all(kind));
            }
            Resource::FLAVOR => {
                match delta.new.as_ref().and_then(typed::<ResourceFlavor>) {
                    Some(flavor) => self.scheduler.set_flavor(flavor),
                    None => self.scheduler.remove_flavor(name),
                }
                self.queues.doubt_all();
                self.agenda.now(task);
            }
            Resource::CHECK => {
                self.queues.doubt_all();
                self.agenda.now(task);
                if delta.is_beyond_status() {
                    self.forgive_workers();
                }
            }
            Resource::WORKER_LIST => {
                self.reconcile_all(Resource::CHECK, None);
                self.forgive_workers();
            }
            Resource::WORKER => self.absorb_worker(task, delta, now),
            Resource::PROVISIONING_CONFIG | Resource::PROVISIONING_REQUEST | Resource::POD_TEMPLATE => {
                self.absorb_provision(resource, delta)
            }
            Resource::NAMESPACE => {
                self.reconcile_jobs(Some(name));
                self.unaccounted.extend(self.basis.store.keys(Resource::WORKLOAD, Some(name)));
            }
            Resource::WORKLOAD_PRIORITY | Resource::POD_PRIORITY => self.reconcile_jobs(None),
            _ if jobs::RUNTIMES.contains(&resource) && delta.is_beyond_status() => {
                self.reconcile_jobs(Some(&*delta.key.namespace).filter(|namespace| !namespace.is_empty()))
            }
            Resource::LIMIT_RANGE
            | Resource::CLAIM_TEMPLATE
            | Resource::POD_GROUP
            | Resource::RUNTIME_CLASS
            | Resource::DEVICE_CLASS
                if delta.is_beyond_status() =>
            {
                let namespace = Some(&*delta.key.namespace).filter(|namespace| !namespace.is_empty());
                self.unaccounted.extend(self.basis.store.keys(Resource::WORKLOAD, namespace));
            }
            _ => {}
        }
    }

    fn absorb_worker(&mut self, task: Task, delta: &Delta, now: Time) {
        let name = &delta.key.name;
        let [old_uid, new_uid] =
            [&delta.old, &delta.new].map(|cluster| cluster.as_ref().map(|cluster| &cluster.meta().uid));
        if old_uid != new_uid {
            let site = Site::Worker(name.clone());
            for watch in self.worker_watches() {
                self.observe(
                    &site,
                    watch.resource,
                    Change::Listed { objects: Vec::new(), version: String::new() },
                    now,
                );
            }
            match new_uid {
                Some(_) => self.fleet.insert(name.clone(), WorkerCluster::default()),
                None => self.fleet.remove(name),
            };
        }
        self.agenda.now(task);
        // The hub's own reports of a worker's quota concern no job.
        let [old, new] = [&delta.old, &delta.new].map(|cluster| {
            cluster.as_ref().and_then(typed::<MultiKueueCluster>)?.status.conditions.get(keys::ACTIVE)
        });
        if delta.is_beyond_status() || old != new {
            self.reconcile_all(Resource::CHECK, None);
            self.reconcile_dispatched_to(name);
        }
    }

    pub(super) fn reconcile_all(&mut self, resource: Resource, namespace: Option<&str>) {
        for key in self.basis.store.keys(resource, namespace) {
            self.agenda.now(Task { resource, key });
        }
    }

    fn reconcile_jobs(&mut self, namespace: Option<&str>) {
        for kind in self.basis.kinds.clone() {
            self.reconcile_all(kind.resource(), namespace);
        }
        self.reconcile_all(Resource::GROUPED_PODS, namespace);
    }
}
