//! Which decision a task stands for, and the view that it is given.

use super::Hub;
use super::work_queue::Task;
use crate::api::{
    AdmissionCheck, ClusterQueue, Cohort, FairSharingStatus, Key, LocalQueue, Plan, Request, Resource, Time,
    keys,
};
use crate::federation::scheduling_objects;
use crate::queueing::Dependents;
use crate::store::{Context, typed};
use crate::{federation, queueing};

impl Hub {
    pub(super) fn reconcile(&mut self, task: &Task, now: Time) {
        let (mut plan, key, context) = (Plan::default(), &task.key, self.local.context(now));
        let had_stock_hub = self.workers.has_stock_hub();
        match task.resource {
            Resource::CHECK => self.reconcile_flavor_or_check(task, now, &mut plan),
            _ if had_stock_hub => {}
            Resource::WORKLOAD => self.reconcile_workload(key, now, &mut plan),
            Resource::WORKER => {
                if self.workers.reconcile(context, key, &self.dispatches.unaccounted_on(&key.name), &mut plan)
                {
                    self.absorb_health(&key.name, now);
                }
            }
            resource if scheduling_objects::RESOURCES.contains(&resource) => {
                let fleet = self.workers.fleet();
                self.dispatches.reconcile_scheduling_object(context, fleet, task, &mut plan, &mut self.work)
            }
            Resource::CLUSTER_QUEUE => plan.requests.extend(self.reconcile_cluster_queue(key, now)),
            _ if self.local.kind_at(task.resource).is_some() => self.reconcile_job(task, now, &mut plan),
            _ if !context.config.is_queueing => {}
            Resource::LOCAL_QUEUE => plan.requests.extend(self.reconcile_local_queue(key, now)),
            Resource::COHORT => plan.requests.extend(self.reconcile_cohort(key)),
            Resource::NODE => self.reconcile_nodes(),
            Resource::NODE_POD => self.reconcile_pods_of(key, now, &mut plan),
            Resource::TOPOLOGY => {
                let topology = context.store.find(task.resource, key);
                plan.requests
                    .extend(topology.and_then(|it| queueing::topology_finalizer(context.store, it.meta())))
            }
            Resource::FLAVOR => self.reconcile_flavor_or_check(task, now, &mut plan),
            _ => self.reconcile_job(task, now, &mut plan),
        }
        self.carry_out(task, plan, now);
        self.queues.plan_shares(self.local.context(now), &mut self.work);
        // Every task was dropped meanwhile.
        if had_stock_hub && !self.workers.has_stock_hub() {
            self.lead(&[]);
        }
    }

    fn reconcile_job(&mut self, task: &Task, now: Time, plan: &mut Plan) {
        let (store, mut search) = (self.local.store(), self.pod_searches.remove(task));
        let Some(job) = store.job(task.resource, &task.key) else { return };
        if self.owners.workload_keys(task).any(|key| store.is_unreadable(Resource::WORKLOAD, key)) {
            return;
        }
        let (context, workloads) = (self.local.context(now), self.owners.workloads_of(store, job));
        if context.config.gates.multi_kueue {
            federation::expire(job, &workloads, now, plan);
        }
        if context.config.is_queueing {
            let draining = match job.is_elastic() {
                true => queueing::draining_pod_sets(context, job, &workloads, &mut search, plan),
                false => Vec::new(),
            };
            let dependents = Dependents { workloads, pods: self.owners.pods_of(store, task), draining };
            queueing::reconcile_job(context, job, &dependents, plan);
            if !job.is_elastic() {
                queueing::pace_replacement(job, &mut search, now, plan);
            }
            self.pod_searches.extend(search.map(|search| (task.clone(), search)));
        }
    }

    fn reconcile_cluster_queue(&mut self, key: &Key, now: Time) -> Option<Request> {
        let (context, scheduler) = (self.local.context(now), self.workloads.scheduler());
        let automation = self.workers.automate_quota(context, key, self.queues.children_of(key));
        let queue = context.store.get::<ClusterQueue>(key)?;
        let (finalizer, mut status) = if context.config.is_queueing {
            let (state, totals) = (self.queues.shown_state(scheduler, &key.name)?, self.queues.totals(key));
            let pending = self.queues.children_of(key).map(|child| self.queues.totals(child).pending).sum();
            let share = scheduler.queue_share(&key.name);
            (
                queueing::cluster_queue_finalizer(queue, totals),
                queueing::cluster_queue_status(queue, &state, totals, pending, share, now),
            )
        } else {
            // Stock Kueue writes the rest of the status.
            (None, queue.status.clone())
        };
        if let Some(report) = self.topologies.report_of(&key.name).filter(|_| context.config.is_queueing) {
            report.show(&mut status.conditions, now);
        }
        automation.show(&mut status.conditions, queue.metadata.generation, now);
        finalizer
            .or(automation.request)
            .or_else(|| Request::set_status(Resource::CLUSTER_QUEUE, &queue.metadata, &queue.status, &status))
    }

    fn reconcile_local_queue(&self, key: &Key, now: Time) -> Option<Request> {
        let (store, parent) = (self.local.store(), self.queues.parent_of(key));
        let queue = store.get::<LocalQueue>(key)?;
        let state =
            parent.and_then(|parent| self.queues.shown_state(self.workloads.scheduler(), &parent.name));
        let parent = parent.and_then(|parent| store.get(parent)).zip(state.as_ref());
        let status = queueing::local_queue_status(queue, parent, self.queues.totals(key), now);
        Request::set_status(Resource::LOCAL_QUEUE, &queue.metadata, &queue.status, &status)
    }

    /// The task without a name stands for all shares.
    fn reconcile_cohort(&mut self, key: &Key) -> Option<Request> {
        let store = self.local.store();
        if key.name.is_empty() {
            self.work.all(store, Resource::COHORT, None);
            self.work.all(store, Resource::CLUSTER_QUEUE, None);
        }
        let cohort = store.get::<Cohort>(key)?;
        let mut status = cohort.status.clone();
        status.fair_sharing = self
            .workloads
            .scheduler()
            .cohort_share(&key.name)
            .map(|weighted_share| FairSharingStatus { weighted_share });
        Request::set_status(Resource::COHORT, &cohort.metadata, &cohort.status, &status)
    }

    fn reconcile_flavor_or_check(&mut self, task: &Task, now: Time, plan: &mut Plan) {
        let context @ Context { store, config, .. } = self.local.context(now);
        let Some(object) = store.find(task.resource, &task.key) else { return };
        if config.is_queueing {
            plan.requests.extend(queueing::flavor_or_check_finalizer(store, task.resource, object.meta()));
        }
        let Some(check) = typed::<AdmissionCheck>(object) else { return };
        let status = match check.spec.controller_name.as_str() {
            keys::MULTIKUEUE => self.workers.check_status(context, check, plan),
            keys::PROVISIONING if config.is_queueing => {
                Some(queueing::provisioning::check_status(store, check, now))
            }
            _ => None,
        };
        plan.requests.extend(
            status.and_then(|status| {
                Request::set_status(task.resource, &check.metadata, &check.status, &status)
            }),
        );
    }
}
