//! What follows from the queues' specs, and the totals of their Workloads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::agenda::{Agenda, Task};
use super::index::Index;
use super::{Hub, Routes};
use crate::api::{
    AdmissionCheck, ClusterQueue, Cohort, FairSharingStatus, Key, LocalQueue, Plan, Request, Resource, Time,
    keys,
};
use crate::federation;
use crate::queueing::scheduler::QueueMode;
use crate::queueing::{self, ClusterQueueState, QueueContribution, QueueTotals};
use crate::store::Delta;

/// Counts are gathered for this long, as they are on no job's path.
const COALESCING: Duration = Duration::from_secs(1);
/// One Workload can move every share in its tree, so shares are gathered for longer.
const SHARE_COALESCING: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Queues {
    routes: Routes,
    queue_states: BTreeMap<String, ClusterQueueState>,
    /// Queues whose spec has changed.
    edited: BTreeSet<Task>,
    /// A flavor or check has changed, which any standing may depend on.
    are_all_doubted: bool,
    /// Kinds whose every status may have changed.
    touched: BTreeSet<Resource>,
    /// From a ClusterQueue to its LocalQueues, and back.
    children: Index<Key, Key>,
    parents: BTreeMap<Key, Key>,
    /// From a queue of either kind to its Workloads.
    members: Index<Key, Key>,
    totals_by_queue: BTreeMap<Key, QueueTotals>,
    has_usage_changed: bool,
}

impl Queues {
    pub fn new(routes: Routes) -> Self {
        routes.clear();
        Self { routes, ..Self::default() }
    }

    pub fn queue_state(&self, name: &str) -> Option<&ClusterQueueState> {
        self.queue_states.get(name)
    }

    pub fn totals(&self, queue: &Key) -> Option<&QueueTotals> {
        self.totals_by_queue.get(queue)
    }

    pub fn members_of(&self, queue: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.members.get(queue)
    }

    /// The Workloads of all LocalQueues that lead to the ClusterQueue.
    pub fn workloads_of(&self, cluster_queue: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.children.get(cluster_queue).flat_map(|child| self.members.get(child))
    }

    pub fn children_of(&self, cluster_queue: &Key) -> impl Iterator<Item = &Key> + use<'_> {
        self.children.get(cluster_queue)
    }

    pub fn doubt_all(&mut self) {
        self.are_all_doubted = true;
    }

    pub fn touch_all(&mut self, resource: Resource) {
        self.touched.insert(resource);
    }

    /// Replaces a Workload's entry, given with its LocalQueue, in the totals.
    pub fn book(
        &mut self,
        agenda: &mut Agenda,
        workload: &Key,
        old: Option<(&Key, &QueueContribution)>,
        new: Option<(&Key, &QueueContribution)>,
        now: Time,
    ) {
        let queues_of = |booking: Option<(&Key, &QueueContribution)>| {
            let cluster_queue =
                booking.and_then(|(_, contribution)| contribution.cluster_queue()).map(Key::global);
            [cluster_queue, booking.map(|(local_queue, _)| local_queue.clone())]
        };
        for (old, new) in queues_of(old).into_iter().zip(queues_of(new)).filter(|(old, new)| old != new) {
            self.members.relink(workload, old, new);
        }
        for (booking, times) in [(old, -1), (new, 1)] {
            let Some((local_queue, contribution)) = booking else { continue };
            let cluster_queue = contribution.cluster_queue().map(Key::global);
            self.has_usage_changed |= cluster_queue.is_some();
            for queue in cluster_queue.iter().chain([local_queue]) {
                let totals = self.totals_by_queue.entry(queue.clone()).or_default();
                totals.add(contribution, times);
                if totals.is_empty() {
                    self.totals_by_queue.remove(queue);
                }
            }
            agenda.at(Task::new(Resource::LOCAL_QUEUE, local_queue), now + COALESCING);
            if let Some(queue) = cluster_queue.as_ref().or(self.parents.get(local_queue)) {
                agenda.at(Task::new(Resource::CLUSTER_QUEUE, queue), now + COALESCING);
            }
        }
    }
}

impl Hub {
    pub(super) fn absorb_queue(&mut self, task: Task, delta: &Delta, now: Time) {
        if delta.is_beyond_status() {
            self.queues.edited.insert(task);
        } else {
            self.agenda.at(task, now + COALESCING);
        }
    }

    pub(super) fn refresh_queues(&mut self, now: Time) {
        let (mut cluster_queues, mut local_queues) = (BTreeMap::new(), BTreeSet::new());
        if std::mem::take(&mut self.queues.are_all_doubted) {
            cluster_queues.extend(
                self.basis.store.keys(Resource::CLUSTER_QUEUE, None).into_iter().map(|key| (key, false)),
            );
        }
        for Task { resource, key } in std::mem::take(&mut self.queues.edited) {
            if resource == Resource::CLUSTER_QUEUE {
                cluster_queues.insert(key, true);
                self.queues.touched.extend([Resource::FLAVOR, Resource::CHECK]);
            } else {
                local_queues.insert(key);
            }
        }
        for (key, is_edited) in cluster_queues {
            if self.refresh_cluster_queue(&key, is_edited, now) {
                local_queues.extend(self.queues.children.get(&key).cloned());
            }
        }
        local_queues.iter().for_each(|key| self.refresh_local_queue(key));
        for resource in std::mem::take(&mut self.queues.touched) {
            self.reconcile_all(resource, None);
        }
    }

    /// Returns whether its Workloads are affected.
    fn refresh_cluster_queue(&mut self, key: &Key, is_edited: bool, now: Time) -> bool {
        let queue = self.basis.store.get::<ClusterQueue>(key);
        let queue_state = queue.map(|queue| ClusterQueueState::of(self.basis.context(now), queue));
        if !is_edited && queue_state.as_ref() == self.queues.queue_state(&key.name) {
            return false;
        }
        match queue.zip(queue_state) {
            Some((queue, queue_state)) => {
                self.scheduler.set_cluster_queue(
                    queue,
                    QueueMode { active: queue_state.fault.is_none(), federated: queue_state.is_federated },
                );
                self.queues.queue_states.insert(key.name.to_string(), queue_state);
            }
            None => {
                self.scheduler.remove_cluster_queue(&key.name);
                self.queues.queue_states.remove(&*key.name);
            }
        }
        self.queues.has_usage_changed = true;
        self.unaccounted.extend(self.queues.members.get(key).cloned());
        self.agenda.now(Task::new(Resource::CLUSTER_QUEUE, key));
        true
    }

    fn refresh_local_queue(&mut self, key: &Key) {
        let queues = &mut self.queues;
        let parent = self
            .basis
            .store
            .get::<LocalQueue>(key)
            .map(|queue| Key::global(queue.spec.cluster_queue.as_deref().unwrap_or_default()));
        let earlier = match &parent {
            Some(parent) => {
                let queue_state =
                    queues.queue_state(&parent.name).filter(|queue_state| queue_state.knows_its_checks);
                queues.routes.insert(key.clone(), queue_state.map(|queue_state| queue_state.is_federated));
                queues.parents.insert(key.clone(), parent.clone())
            }
            None => {
                queues.routes.remove(key);
                queues.parents.remove(key)
            }
        };
        earlier
            .iter()
            .chain(&parent)
            .for_each(|queue| self.agenda.now(Task::new(Resource::CLUSTER_QUEUE, queue)));
        queues.children.relink(key, earlier, parent);
        self.unaccounted.extend(queues.members.get(key).cloned());
        self.agenda.now(Task::new(Resource::LOCAL_QUEUE, key));
    }

    pub(super) fn plan_shares(&mut self, now: Time) {
        if std::mem::take(&mut self.queues.has_usage_changed) && self.basis.config.fair_sharing.is_some() {
            self.agenda.at(Task::new(Resource::COHORT, &Key::default()), now + SHARE_COALESCING);
        }
    }

    pub(super) fn reconcile_cluster_queue(&mut self, key: &Key, now: Time) -> Option<Request> {
        let mut automation = self.automate_quota(key, now);
        let (queue, queue_state) = self.shown_state(key)?;
        let nothing = QueueTotals::default();
        let totals = self.queues.totals_by_queue.get(key).unwrap_or(&nothing);
        let in_use = !queue.metadata.is_deleting()
            || (totals.reserving > 0 && queue.metadata.has_finalizer(keys::IN_USE));
        Request::set_in_use(Resource::CLUSTER_QUEUE, &queue.metadata, in_use)
            .or(automation.request.take())
            .or_else(|| {
                let pending = self
                    .queues
                    .children
                    .get(key)
                    .filter_map(|child| self.queues.totals_by_queue.get(child))
                    .map(|totals| totals.pending)
                    .sum();
                let mut status = queueing::cluster_queue_status(
                    queue,
                    &queue_state,
                    totals,
                    pending,
                    self.scheduler.queue_share(&key.name),
                    now,
                );
                automation.show(&mut status.conditions, queue.metadata.generation, now);
                Request::set_status(Resource::CLUSTER_QUEUE, &queue.metadata, &queue.status, &status)
            })
    }

    pub(super) fn reconcile_local_queue(&self, key: &Key, now: Time) -> Option<Request> {
        let queue = self.basis.store.get::<LocalQueue>(key)?;
        let parent = self.queues.parents.get(key).and_then(|parent| self.shown_state(parent));
        let parent = parent.as_ref().map(|(queue, queue_state)| (*queue, queue_state));
        let status = queueing::local_queue_status(
            queue,
            parent,
            self.queues.totals_by_queue.get(key).unwrap_or(&QueueTotals::default()),
            now,
        );
        Request::set_status(Resource::LOCAL_QUEUE, &queue.metadata, &queue.status, &status)
    }

    /// The task without a name stands for all shares.
    pub(super) fn reconcile_cohort(&mut self, key: &Key) -> Option<Request> {
        if key.name.is_empty() {
            self.reconcile_all(Resource::COHORT, None);
            self.reconcile_all(Resource::CLUSTER_QUEUE, None);
        }
        let cohort = self.basis.store.get::<Cohort>(key)?;
        let mut status = cohort.status.clone();
        status.fair_sharing =
            self.scheduler.cohort_share(&key.name).map(|weighted_share| FairSharingStatus { weighted_share });
        Request::set_status(Resource::COHORT, &cohort.metadata, &cohort.status, &status)
    }

    /// A flavor or a check stays for as long as a ClusterQueue names it.
    pub(super) fn reconcile_ingredient(&mut self, task: &Task, now: Time, plan: &mut Plan) {
        let (store, name) = (&self.basis.store, &*task.key.name);
        let Some(meta) = store.find(task.resource, &task.key).map(|object| object.meta()) else { return };
        let names_it = |queue: &ClusterQueue| match task.resource {
            Resource::FLAVOR => queue.flavors().any(|flavor| flavor.name == name),
            _ => queue.check_rules().iter().any(|rule| rule.name == name),
        };
        let in_use = !meta.is_deleting() || (meta.has_finalizer(keys::IN_USE) && store.all().any(names_it));
        let is_queueing = self.basis.config.is_queueing;
        plan.requests.extend(Request::set_in_use(task.resource, meta, in_use).filter(|_| is_queueing));
        let check = store.get::<AdmissionCheck>(&task.key).filter(|_| task.resource == Resource::CHECK);
        let Some(check) = check else { return };
        let status = match check.spec.controller_name.as_str() {
            keys::MULTIKUEUE if !is_queueing => self.rival.reconcile(
                check,
                federation::check_status(store, &self.fleet, check, now),
                now,
                plan,
            ),
            keys::MULTIKUEUE if self.basis.config.gates.multi_kueue => {
                federation::check_status(store, &self.fleet, check, now)
            }
            keys::PROVISIONING if is_queueing => queueing::provisioning::check_status(store, check, now),
            _ => return,
        };
        plan.requests.extend(Request::set_status(task.resource, meta, &check.status, &status));
    }

    pub(super) fn shown_state(&self, key: &Key) -> Option<(&ClusterQueue, ClusterQueueState)> {
        let queue_state =
            self.queues.queue_state(&key.name)?.clone().with_cycle(self.scheduler.cohort_cycle(&key.name));
        Some((self.basis.store.get(key)?, queue_state))
    }
}
