//! What a change to anything but a job or a Workload concerns: queues, flavors, checks, workers and the
//! like. These are few and change seldom, so each may cost a pass over all that it could affect.

use super::Hub;
use super::work_queue::Task;
use crate::api::{MultiKueueCluster, Resource, Site, Time, keys};
use crate::jobs;
use crate::store::{Change, Delta, typed};

impl Hub {
    pub(super) fn absorb_setting(&mut self, task: Task, delta: &Delta, now: Time) {
        let (resource, name, is_edited) = (task.resource, &*delta.key.name, delta.is_beyond_status());
        let namespace = Some(&*delta.key.namespace).filter(|namespace| !namespace.is_empty());
        if is_edited
            && matches!(
                resource,
                Resource::FLAVOR
                    | Resource::CHECK
                    | Resource::WORKER_LIST
                    | Resource::WORKER
                    | Resource::CLUSTER_QUEUE
            )
        {
            self.absorb_reach(resource);
            self.topologies.outdate();
        }
        let store = self.local.store();
        match resource {
            Resource::CLUSTER_QUEUE | Resource::LOCAL_QUEUE => {
                self.queues.absorb(task, delta, now, &mut self.work)
            }
            Resource::COHORT if is_edited => {
                self.workloads.set_cohort(name, delta.new.as_ref().and_then(typed));
                for kind in [Resource::COHORT, Resource::CLUSTER_QUEUE, Resource::LOCAL_QUEUE] {
                    self.queues.touch_all(kind);
                }
            }
            Resource::FLAVOR => {
                self.workloads.set_flavor(name, delta.new.as_ref().and_then(typed));
                self.queues.outdate_all();
                self.queues.touch_all(Resource::TOPOLOGY);
                self.work.now(task);
            }
            Resource::TOPOLOGY => {
                self.outdate_queues();
                self.work.now(task);
            }
            Resource::CHECK => {
                self.queues.outdate_all();
                self.work.now(task);
                if is_edited {
                    self.dispatches.end_backoffs(None);
                    self.dispatches.sweep(None, &mut self.work);
                }
            }
            Resource::WORKER_LIST => {
                self.dispatches.end_backoffs(None);
                self.queue_checks_and_their_workloads();
            }
            Resource::WORKER => self.absorb_worker(task, delta, now),
            Resource::PROVISIONING_CONFIG => self.queue_checks_and_their_workloads(),
            Resource::PROVISIONING_REQUEST | Resource::POD_TEMPLATE => {
                self.provisions.absorb(store, resource, delta, &mut self.work)
            }
            Resource::NAMESPACE => {
                self.work.outdate(store.keys(Resource::WORKLOAD, Some(name)));
                self.queue_jobs(Some(name));
            }
            Resource::WORKLOAD_PRIORITY => {
                self.work.all(store, Resource::WORKLOAD, None);
                self.queue_jobs(None);
            }
            Resource::POD_PRIORITY => self.queue_jobs(None),
            _ if jobs::RUNTIMES.contains(&resource) && is_edited => self.queue_jobs(namespace),
            Resource::LIMIT_RANGE
            | Resource::CLAIM_TEMPLATE
            | Resource::POD_GROUP
            | Resource::RUNTIME_CLASS
            | Resource::DEVICE_CLASS
                if is_edited =>
            {
                self.work.outdate(store.keys(Resource::WORKLOAD, namespace))
            }
            _ => {}
        }
    }

    /// For a change to whether pods can be placed.
    pub(super) fn outdate_queues(&mut self) {
        self.queues.outdate_all();
        self.topologies.outdate();
    }

    pub(super) fn queue_checks_and_their_workloads(&mut self) {
        self.work.all(self.local.store(), Resource::CHECK, None);
        self.dispatches.sweep(None, &mut self.work);
    }

    /// For a change to which workers a check leads, or to which of them a cluster selector lets through.
    fn absorb_reach(&mut self, resource: Resource) {
        self.workers.note_eligibility();
        match resource {
            Resource::CLUSTER_QUEUE => {}
            Resource::FLAVOR => self.dispatches.sweep_unplaced(&mut self.work),
            _ => self.work.all(self.local.store(), Resource::CLUSTER_QUEUE, None),
        }
    }

    fn absorb_worker(&mut self, task: Task, delta: &Delta, now: Time) {
        let name = &delta.key.name;
        let [old_uid, new_uid] =
            [&delta.old, &delta.new].map(|cluster| cluster.as_ref().map(|cluster| &cluster.meta().uid));
        if old_uid != new_uid {
            // Empty lists take all that the old worker held out of every index.
            for watch in self.worker_watches() {
                let nothing = Change::Listed { objects: Vec::new(), version: String::new() };
                self.observe(&Site::Worker(name.clone()), watch.resource, nothing, now);
            }
            self.workers.replace(name, new_uid.is_some());
            self.troubles.forget_worker(name);
        }
        self.absorb_team_annotation(delta);
        self.work.now(task);
        // The hub's own reports of a worker's quota concern no job.
        let [old, new] =
            delta.both::<MultiKueueCluster>().map(|cluster| cluster?.status.conditions.get(keys::ACTIVE));
        if delta.is_beyond_status() || old != new {
            self.work.all(self.local.store(), Resource::CHECK, None);
            self.dispatches.sweep(Some(name), &mut self.work);
        }
    }

    fn queue_jobs(&mut self, namespace: Option<&str>) {
        for resource in self.local.kinds().iter().map(|kind| kind.resource()).chain([Resource::GROUPED_PODS])
        {
            self.work.all(self.local.store(), resource, namespace);
        }
    }
}
