//! What follows from the queues' specs, and the totals of their Workloads.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;

use super::index::Index;
use super::work_queue::{Task, WorkQueue};
use crate::api::{ClusterQueue, Key, LocalQueue, Resource, Time};
use crate::queueing::scheduler::Scheduler;
use crate::queueing::{ClusterQueueState, QueueContribution, QueueTotals};
use crate::store::{Context, Delta, Store};

/// For the webhook: whether each LocalQueue leads to a MultiKueue check, if that is known yet.
pub type Routes = Arc<DashMap<Key, Option<bool>>>;

/// Counts are gathered for this long, as they are on no job's path.
const COALESCING: Duration = Duration::from_secs(1);
/// One Workload can move every share in its tree, so shares are gathered for longer.
const SHARE_COALESCING: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Queues {
    routes: Routes,
    states: BTreeMap<String, ClusterQueueState>,
    /// Queues whose spec has changed.
    edited: BTreeSet<Task>,
    /// A flavor or check has changed, which any ClusterQueue's state may depend on.
    are_all_outdated: bool,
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

    pub fn state(&self, name: &str) -> Option<&ClusterQueueState> {
        self.states.get(name)
    }

    pub fn totals(&self, queue: &Key) -> &QueueTotals {
        self.totals_by_queue.get(queue).unwrap_or(QueueTotals::NONE)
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

    pub fn outdate_all(&mut self) {
        self.are_all_outdated = true;
    }

    pub fn touch_all(&mut self, resource: Resource) {
        self.touched.insert(resource);
    }

    /// Replaces a Workload's contribution, given with its LocalQueue, in the totals.
    pub fn book(
        &mut self,
        work: &mut WorkQueue,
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
            work.at(Task::new(Resource::LOCAL_QUEUE, local_queue), now + COALESCING);
            if let Some(queue) = cluster_queue.as_ref().or(self.parents.get(local_queue)) {
                work.at(Task::new(Resource::CLUSTER_QUEUE, queue), now + COALESCING);
            }
        }
    }

    /// For a ClusterQueue or a LocalQueue.
    pub fn absorb(&mut self, task: Task, delta: &Delta, now: Time, work: &mut WorkQueue) {
        if delta.is_beyond_status() {
            self.edited.insert(task);
        } else {
            work.at(task, now + COALESCING);
        }
    }

    /// Works out what follows from a whole batch of changes.
    pub fn refresh(
        &mut self,
        context: Context,
        mut tell_scheduler: impl FnMut(&str, Option<(&ClusterQueue, &ClusterQueueState)>),
        work: &mut WorkQueue,
    ) {
        let (mut cluster_queues, mut local_queues) = (BTreeMap::new(), BTreeSet::new());
        if std::mem::take(&mut self.are_all_outdated) {
            cluster_queues.extend(
                context.store.keys(Resource::CLUSTER_QUEUE, None).into_iter().map(|key| (key, false)),
            );
        }
        for Task { resource, key } in std::mem::take(&mut self.edited) {
            if resource == Resource::CLUSTER_QUEUE {
                cluster_queues.insert(key, true);
                self.touched.extend([Resource::FLAVOR, Resource::CHECK]);
            } else {
                local_queues.insert(key);
            }
        }
        for (key, is_edited) in cluster_queues {
            let queue = context.store.get::<ClusterQueue>(&key);
            let state = queue.map(|queue| ClusterQueueState::of(context, queue));
            if is_edited || state.as_ref() != self.state(&key.name) {
                tell_scheduler(&key.name, queue.zip(state.as_ref()));
                self.set_state(&key, state, work);
                local_queues.extend(self.children.get(&key).cloned());
            }
        }
        local_queues.iter().for_each(|key| self.refresh_local_queue(context.store, key, work));
        for resource in std::mem::take(&mut self.touched) {
            work.all(context.store, resource, None);
        }
    }

    fn set_state(&mut self, key: &Key, state: Option<ClusterQueueState>, work: &mut WorkQueue) {
        match state {
            Some(state) => self.states.insert(key.name.to_string(), state),
            None => self.states.remove(&*key.name),
        };
        self.has_usage_changed = true;
        work.outdate(self.members.get(key).cloned());
        work.now(Task::new(Resource::CLUSTER_QUEUE, key));
    }

    fn refresh_local_queue(&mut self, store: &Store, key: &Key, work: &mut WorkQueue) {
        let parent = store
            .get::<LocalQueue>(key)
            .map(|queue| Key::global(queue.spec.cluster_queue.as_deref().unwrap_or_default()));
        let earlier = match &parent {
            Some(parent) => {
                let state = self.state(&parent.name).filter(|state| state.knows_its_checks);
                self.routes.insert(key.clone(), state.map(|state| state.is_federated));
                self.parents.insert(key.clone(), parent.clone())
            }
            None => {
                self.routes.remove(key);
                self.parents.remove(key)
            }
        };
        earlier.iter().chain(&parent).for_each(|queue| work.now(Task::new(Resource::CLUSTER_QUEUE, queue)));
        self.children.relink(key, earlier, parent);
        work.outdate(self.members.get(key).cloned());
        work.now(Task::new(Resource::LOCAL_QUEUE, key));
    }

    /// If any usage has changed, sets the timer of the Cohort task without a name, which stands for all shares.
    pub fn plan_shares(&mut self, context: Context, work: &mut WorkQueue) {
        if std::mem::take(&mut self.has_usage_changed) && context.config.fair_sharing.is_some() {
            work.at(Task::new(Resource::COHORT, &Key::default()), context.now + SHARE_COALESCING);
        }
    }

    pub fn parent_of(&self, local_queue: &Key) -> Option<&Key> {
        self.parents.get(local_queue)
    }

    /// With any cycle among its cohorts, which only the scheduler knows of.
    pub fn shown_state(&self, scheduler: &Scheduler, name: &str) -> Option<ClusterQueueState> {
        Some(self.state(name)?.clone().with_cycle(scheduler.cohort_cycle(name)))
    }
}
