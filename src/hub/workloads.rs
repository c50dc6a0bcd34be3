//! What the hub tracks of each Workload of the local cluster. Keeps the scheduler and the queues' totals in
//! step with what is stored, and holds the scheduler's verdicts until they are stored too.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use super::in_flight::InFlight;
use super::owners::OwnerIndex;
use super::queues::Queues;
use super::recall::RecalledAdditions;
use super::work_queue::{Task, WorkQueue};
use super::workers::WorkerNews;
use crate::api::{ClusterQueue, Cohort, Key, Resource, ResourceFlavor, Workload};
use crate::config::Config;
use crate::queueing::scheduler::{FleetView, QueueMode, Scheduler, Verdict};
use crate::queueing::{
    ClusterQueueState, QueueContribution, QueueingState, SchedulerUpdate, UnstoredVerdict,
};
use crate::quota::Reach;
use crate::store::{Context, Owner, Store};
use crate::topology::Nodes;
use crate::{federation, queueing};

pub struct TrackedWorkloads {
    scheduler: Scheduler,
    /// Boxed, as up to half of a map's slots are empty.
    by_workload: HashMap<Key, Box<TrackedWorkload>>,
    /// Workloads that hold quota and whose pods are not ready.
    starting: BTreeSet<Key>,
    recalled: RecalledAdditions,
}

#[derive(Default)]
pub struct TrackedWorkload {
    uid: String,
    local_queue: Key,
    contribution: QueueContribution,
    pub queueing: QueueingState,
    /// The job was seen or read, so if the store lacks it, it is gone.
    pub is_owner_certain: bool,
}

impl TrackedWorkloads {
    pub fn new(config: &Config) -> Self {
        Self {
            scheduler: Scheduler::new(config),
            by_workload: HashMap::default(),
            starting: BTreeSet::new(),
            recalled: RecalledAdditions::default(),
        }
    }

    pub fn get(&self, workload: &Key) -> Option<&TrackedWorkload> {
        self.by_workload.get(workload).map(Box::as_ref)
    }

    pub fn starting(&self) -> impl Iterator<Item = &Key> {
        self.starting.iter()
    }

    pub fn scheduler(&self) -> &Scheduler {
        &self.scheduler
    }

    pub fn set_cluster_queue(&mut self, name: &str, queue: Option<(&ClusterQueue, &ClusterQueueState)>) {
        match queue {
            Some((queue, state)) => self.scheduler.set_cluster_queue(
                queue,
                QueueMode {
                    active: state.fault.is_none(),
                    federated: state.is_federated,
                    provisioned: state.provisioned.clone(),
                },
            ),
            None => self.scheduler.remove_cluster_queue(name),
        }
    }

    pub fn nodes_mut(&mut self) -> &mut Nodes {
        self.scheduler.nodes_mut()
    }

    pub fn note_nodes(&mut self) {
        self.scheduler.note_nodes();
    }

    pub fn set_cohort(&mut self, name: &str, cohort: Option<&Cohort>) {
        match cohort {
            Some(cohort) => self.scheduler.set_cohort(cohort),
            None => self.scheduler.remove_cohort(name),
        }
    }

    pub fn set_flavor(&mut self, name: &str, flavor: Option<&ResourceFlavor>) {
        match flavor {
            Some(flavor) => self.scheduler.set_flavor(flavor),
            None => self.scheduler.remove_flavor(name),
        }
    }

    /// After a read of a Workload's job, the store's word on that job is final.
    pub fn confirm_owner(&mut self, workload: &Key, work: &mut WorkQueue) {
        if let Some(tracked) = self.by_workload.get_mut(workload) {
            tracked.is_owner_certain = true;
            work.outdate([workload.clone()]);
        }
    }

    /// Forgets the Workload if it has gone, or another has the name. Returns whether it did.
    pub fn forget_if_gone(
        &mut self,
        context: Context,
        key: &Key,
        queues: &mut Queues,
        work: &mut WorkQueue,
    ) -> bool {
        let uid = context.store.find(Resource::WORKLOAD, key).map(|object| &object.meta().uid);
        let Some(tracked) = self.get(key).filter(|tracked| Some(&tracked.uid) != uid) else { return false };
        queues.book(work, key, Some((&tracked.local_queue, &tracked.contribution)), None, context.now);
        self.by_workload.remove(key);
        self.scheduler.remove(key);
        self.starting.remove(key);
        true
    }

    /// Takes in the Workload as it is stored now, and tells the scheduler.
    pub fn update(
        &mut self,
        context: Context,
        (key, reach): (&Key, Option<Reach>),
        (owners, in_flight): (&OwnerIndex, &InFlight),
        queues: &mut Queues,
        work: &mut WorkQueue,
    ) {
        let Some(workload) = context.store.get::<Workload>(key) else { return };
        let tracked = self.by_workload.entry(key.clone()).or_default();
        let (local_queue, contribution) = (workload.local_queue(), QueueContribution::of(workload));
        let (old, new) = (
            Some((&tracked.local_queue, &tracked.contribution)).filter(|_| !tracked.uid.is_empty()),
            Some((&local_queue, &contribution)),
        );
        if old != new {
            queues.book(work, key, old, new, context.now);
            (tracked.uid, tracked.local_queue, tracked.contribution) =
                (workload.metadata.uid.clone(), local_queue, contribution);
        }
        let owner = context.owner(workload, tracked.is_owner_certain);
        tracked.is_owner_certain |= matches!(owner, Owner::Job(_));
        if !context.config.is_queueing {
            return;
        }
        let (owner, has_successor) =
            (owner.for_queueing(workload), owners.successor(context.store, key).is_some());
        let recalled = self.recalled.observe(workload, context.now);
        if !recalled.is_empty() {
            tracked.queueing.recalled = recalled;
        }
        let writes = in_flight.failed_writes(&Task::workload(key).target(), context.now);
        let is_starting =
            match tracked
                .queueing
                .update(context, (workload, owner), has_successor, &writes, |name| queues.state(name))
            {
                SchedulerUpdate::Keep => return,
                SchedulerUpdate::Reserved { reserved, is_starting } => {
                    self.scheduler.set_reserved(reserved);
                    is_starting
                }
                SchedulerUpdate::Pending(mut pending) => {
                    pending.demand.reach = reach.map(Arc::new);
                    self.scheduler.set_pending(pending);
                    false
                }
                SchedulerUpdate::Remove => {
                    self.scheduler.remove(key);
                    false
                }
            };
        match is_starting {
            true => self.starting.insert(key.clone()),
            false => self.starting.remove(key),
        };
    }

    /// The scheduler learns of a change by the next [`Self::update`].
    pub fn queueing_state(&mut self, workload: &Key) -> Option<&mut QueueingState> {
        self.by_workload.get_mut(workload).map(|tracked| &mut tracked.queueing)
    }

    pub fn retry_preemptor(&mut self, key: &Key) {
        self.scheduler.retry_preemptor(key);
    }

    pub fn note_workers(&mut self, store: &Store, news: WorkerNews) {
        match news {
            WorkerNews::Any => self.scheduler.note_workers(|_| true),
            WorkerNews::Of(workers) if workers.is_empty() => {}
            WorkerNews::Of(workers) => {
                self.scheduler.note_workers(|queue| federation::lists_any(store, queue, &workers))
            }
        }
    }

    /// Each verdict must be handed to [`Self::take_verdict`].
    pub fn schedule(&mut self, context: Context, fleet: &mut dyn FleetView) -> Vec<Verdict> {
        self.scheduler.schedule(context.now, self.reservation_limit(context.config), fleet)
    }

    pub fn take_verdict(&mut self, store: &Store, verdict: Verdict, work: &mut WorkQueue) {
        let (key, verdict) = match verdict {
            Verdict::Reserve { key, admission, choice } => (key, UnstoredVerdict::Reserve(admission, choice)),
            Verdict::Place { key, places } => {
                let tracked = self.by_workload.get_mut(&key).zip(store.get(&key));
                tracked
                    .into_iter()
                    .for_each(|(it, workload)| it.queueing.take_places(places.clone(), workload));
                return work.now(Task::workload(&key));
            }
            Verdict::Offer { key } => return work.now(Task::workload(&key)),
            Verdict::Wait { key, reason } => (key, UnstoredVerdict::Wait(reason)),
            Verdict::Preempt { victim, preemptor, reason } => {
                let paths = [&preemptor, &victim].map(|key| self.scheduler.path_of(key));
                let message = reason.message(store.get::<Workload>(&preemptor).map(|it| &it.metadata), paths);
                (victim, UnstoredVerdict::Preempt { reason, message })
            }
        };
        let Some((tracked, workload)) = self.by_workload.get_mut(&key).zip(store.get(&key)) else { return };
        if matches!(verdict, UnstoredVerdict::Reserve(..)) {
            self.starting.insert(key.clone());
        }
        tracked.queueing.take_verdict(verdict, workload);
        work.now(Task::workload(&key));
    }

    fn reservation_limit(&self, config: &Config) -> usize {
        queueing::reservation_limit(config, !self.starting.is_empty())
    }
}
