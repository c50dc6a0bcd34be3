//! Which components, and which decisions, a change in a cluster concerns.

use std::sync::Arc;

use super::Hub;
use super::work_queue::Task;
use crate::api::{Key, Resource, Site, Target, Time, Workload};
use crate::federation;
use crate::federation::scheduling_objects;
use crate::jobs::Job;
use crate::queueing::ON_NODES;
use crate::store::{Change, Delta, Link, Object, Store, typed};

impl Hub {
    pub fn observe(&mut self, site: &Site, resource: Resource, change: Change, now: Time) {
        let change = match site {
            // From a watch that has just been stopped.
            Site::Local if ON_NODES.contains(&resource) && !self.local.is_watching(resource) => return,
            Site::Local => change,
            Site::Worker(worker) if resource == Resource::REMOTE_POD => {
                return self.troubles.observe(self.local.context(now), worker, change, &mut self.work);
            }
            Site::Worker(_) => self.without_other_managers(change),
        };
        if let (Site::Local, Resource::WORKLOAD, Change::Deleted(workload)) = (site, resource, &change)
            && let Some(state) = self.dispatches.state(&workload.meta().key())
        {
            state.saw_deletion(workload.meta());
        }
        let Some(store) = self.store_at(site) else { return };
        let was_served = store.why_unserved(resource).is_none();
        let is_list = matches!(change, Change::Listed { .. });
        let deltas = store.table(resource).observe(change);
        let has_turned = was_served != store.why_unserved(resource).is_none();
        if has_turned {
            match site {
                Site::Local if resource == Resource::TOPOLOGY || ON_NODES.contains(&resource) => {
                    self.outdate_queues()
                }
                Site::Local => self.queue_checks_and_their_workloads(),
                Site::Worker(worker) => self.dispatches.sweep(Some(worker), &mut self.work),
            }
        }
        for delta in deltas {
            self.absorb(site, resource, &delta, now);
        }
        if let Site::Worker(worker) = site
            && (is_list || has_turned)
        {
            self.workers.take_stock(worker, now, &mut self.work);
        }
    }

    pub fn observe_link(&mut self, worker: &str, link: Link, now: Time) {
        let has_new_credentials = link == Link::Connecting;
        let Some(has_health_changed) = self.workers.observe_link(worker, link, now) else { return };
        if has_health_changed {
            self.absorb_health(worker, now);
        }
        if has_new_credentials {
            self.dispatches.end_backoffs(Some(worker));
            self.dispatches.sweep(Some(worker), &mut self.work);
        }
        self.work.now(Task::worker(worker));
    }

    /// Nothing is decided while the local cluster cannot be reached, since the view of it is stale.
    pub fn observe_local_link(&mut self, is_up: bool) {
        if self.local.observe_link(is_up) {
            self.workers.distrust_failures();
        }
    }

    pub(super) fn store_at(&mut self, site: &Site) -> Option<&mut Store> {
        match site {
            Site::Local => Some(self.local.store_mut()),
            Site::Worker(name) => self.workers.store_mut(name),
        }
    }

    /// For a change that the store at `site` holds already, whether a watch or a reply brought it.
    pub(super) fn absorb(&mut self, site: &Site, resource: Resource, delta: &Delta, now: Time) {
        let (target, task) = (
            Target { site: site.clone(), resource, key: delta.key.clone() },
            Task::new(resource, &delta.key),
        );
        let context = self.local.context(now);
        self.in_flight.saw_change(&target);
        if self.is_metering() {
            self.meter.count_change(context, self.workloads.scheduler(), &target, delta);
        }
        if resource == Resource::WORKLOAD {
            self.dispatches.absorb_workload(site, delta, &mut self.work);
        }
        match site {
            _ if scheduling_objects::RESOURCES.contains(&resource) => {
                if *site == Site::Local {
                    self.absorb_setting(task, delta, now);
                }
                self.dispatches.absorb_scheduling_object(self.local.store(), &target, delta, &mut self.work);
            }
            // Only trials read these, and a failed one is repeated anyway.
            Site::Worker(_) if federation::NAMESPACE_KINDS.contains(&resource) => {}
            Site::Worker(worker) => {
                self.workers.absorb(worker, resource, delta, now, &mut self.work);
                if resource == Resource::WORKLOAD && self.is_leading {
                    self.workers.note_end(context.store, worker, delta);
                }
                self.absorb_team_queue(worker, resource, delta);
                match federation::is_quota_kind(resource) {
                    true => self.absorb_worker_queue(delta, now),
                    false => self.absorb_copy(worker, &target, delta),
                }
            }
            Site::Local if resource == Resource::WORKLOAD => self.absorb_workload(delta, now),
            Site::Local if resource == Resource::NODE => self.absorb_node(delta, now),
            Site::Local if resource == Resource::NODE_POD => self.absorb_node_pod(delta, now),
            Site::Local if resource == Resource::ELASTIC_POD => {
                self.owners.absorb_pod(context, &task, delta, &mut self.work)
            }
            Site::Local if self.local.kind_at(resource).is_some() => {
                self.owners.absorb_pod(context, &task, delta, &mut self.work);
                self.absorb_job(task, delta)
            }
            Site::Local => self.absorb_setting(task, delta, now),
        }
    }

    pub(super) fn absorb_health(&mut self, worker: &str, now: Time) {
        self.workers.note_eligibility();
        self.dispatches.sweep(Some(worker), &mut self.work);
        self.workers.queue_automated(now, &mut self.work);
        self.work.all(self.local.store(), Resource::CHECK, None);
    }

    /// Managers may share an origin label. No decision ever sees another's copies.
    fn without_other_managers(&self, change: Change) -> Change {
        let is_foreign =
            |copy: &Arc<dyn Object>| federation::is_another_managers(copy.meta(), self.local.store());
        match change {
            Change::Updated(copy) if is_foreign(&copy) => Change::Deleted(copy),
            Change::Listed { mut objects, version } => {
                objects.retain(|copy| !is_foreign(copy));
                Change::Listed { objects, version }
            }
            change => change,
        }
    }

    fn absorb_worker_queue(&mut self, delta: &Delta, now: Time) {
        if delta.is_beyond_status() {
            self.workers.queue_automated(now, &mut self.work);
            self.dispatches.sweep_unplaced(&mut self.work);
        }
    }

    fn absorb_copy(&mut self, worker: &Arc<str>, target: &Target, delta: &Delta) {
        let workloads = self.dispatches.absorb_copy(self.local.config(), worker, target, delta);
        let job = delta.new.as_ref().or(delta.old.as_ref()).and_then(typed::<Job>);
        // If the copy has gone, a later job of the same name may have waited for the place.
        if delta.new.is_none()
            || job.is_some_and(|job| job.shape().concerns_all_workloads(delta.is_beyond_status()))
        {
            self.owners.queue_workloads_of(
                self.local.store(),
                &Task::new(target.resource, &target.key),
                &mut self.work,
            );
        }
        // The Pods of a set's copy are not copies, but their readiness is shown.
        self.work.workloads(&job.and_then(Job::group_key));
        self.work.workloads(workloads.iter().flatten());
        // The scheduler must hear of a worker's answer before it gives the room to another.
        let is_waiting = |key: &Key| self.workloads.scheduler().place_in_line(key).is_some();
        self.work.outdate(workloads.into_iter().flatten().filter(is_waiting));
    }

    fn absorb_workload(&mut self, delta: &Delta, now: Time) {
        let context = self.local.context(now);
        let owners = self.owners.absorb_workload(context, delta, &mut self.work);
        let [old, new] = delta.both::<Workload>();
        if let Some(workload) = new.or(old) {
            let job =
                owners.iter().flatten().last().and_then(|job| context.store.job(job.resource, &job.key));
            let siblings = self.dispatches.siblings(context.store, &self.owners, workload, job);
            if federation::concerns_siblings(old, new, &siblings) {
                siblings.all().for_each(|other| self.work.now(Task::workload(&other.metadata.key())));
            }
            // A set's copy is filed under its first Workload, which may have gone before this last one.
            let is_short = context.config.gates.short_workload_names;
            let job = job.filter(|_| new.is_none() && siblings.of_job.is_empty());
            let first = job.and_then(|job| job.shape().first_workload_name(job, is_short));
            self.work.workloads(&first.map(|name| Key::new(&delta.key.namespace, name)));
        }
        self.owners.queue_jobs_of(context, delta, owners, &mut self.work);
    }

    fn absorb_job(&mut self, task: Task, delta: &Delta) {
        self.owners.absorb_job(&task, delta, &mut self.work);
        let delegators = self.local.kinds().iter().filter(|kind| kind.delegate() == Some(task.resource));
        for kind in delegators.filter(|_| delta.is_beyond_status()) {
            self.work.now(Task::new(kind.resource(), &task.key));
        }
        // A finished job may have outlived its Workload, and its kept copy goes with it.
        if self.owners.workload_keys(&task).next().is_none()
            && delta.old.is_some()
            && delta.is_beyond_status()
        {
            for copy in
                self.workers.fleet().values().filter_map(|remote| remote.store.find(task.resource, &task.key))
            {
                self.work.workloads(&federation::workload_key_of(task.resource, copy, self.local.config()));
            }
        }
        let is_unattended = |job: Option<&Job>| job.is_some_and(|job| job.shape().runs_unattended(job));
        if delta.is_beyond_status() || !delta.both().into_iter().all(is_unattended) {
            self.work.now(task);
        }
    }
}
