//! Joins the scheduler to the workers: what it is told of them, and of each Workload that waits for one.

use super::Hub;
use super::dispatches::Dispatches;
use super::workers::Workers;
use crate::api::{Key, Target, Time, Workload};
use crate::federation::{self, DispatchState};
use crate::queueing::scheduler::FleetView;
use crate::quota::{Applicant, Opening, Reach, WorkerRoom};
use crate::store::Context;

pub struct SchedulersFleet<'a> {
    pub context: Context<'a>,
    pub workers: &'a mut Workers,
    pub dispatches: &'a Dispatches,
}

impl FleetView for SchedulersFleet<'_> {
    fn openings(&self, applicant: &Applicant, is_one_enough: bool) -> Vec<Opening> {
        federation::openings(self.context, self.workers.fleet(), applicant, is_one_enough)
    }

    fn room(&self, workload: &Key, priority: i32, worker: &str) -> Option<WorkerRoom<'_>> {
        Some(self.workers.fleet().get(worker)?.quota.room(workload, priority))
    }

    fn ended(&self) -> Vec<&Key> {
        self.workers.ended().iter().collect()
    }

    fn has_passed_trial(&self, workload: &Key, worker: &str) -> bool {
        let known = self.dispatches.known_state(workload).zip(self.context.store.get(workload));
        known.is_some_and(|(state, workload)| state.has_passed_trial(workload, worker, self.context.now))
    }

    fn claim(&mut self, workload: &Key, opening: &Opening) {
        self.workers.claim(workload, opening);
    }
}

impl Hub {
    /// For a Workload without quota in a queue that leads to workers.
    pub(super) fn reach_of(&self, key: &Key, state: Option<&DispatchState>, now: Time) -> Option<Reach> {
        let context = self.local.context(now);
        let workload = context
            .store
            .get::<Workload>(key)
            .filter(|it| context.config.is_queueing && !it.status.has_quota())?;
        self.queues.state(context.store.cluster_queue_of(workload)?).filter(|queue| queue.is_federated)?;
        let copies: Vec<Target> = self.dispatches.copies_of(key);
        let view = self.view(context, workload, context.owner(workload, false), &copies);
        federation::reach(&view, state.unwrap_or(&DispatchState::default()))
    }

    /// Claims are not stored, so after a restart or an outage they are made again before others get the room.
    pub(super) fn renew_claims(&mut self, now: Time) {
        let (context, blank) = (self.local.context(now), DispatchState::default());
        let claims_of = |key: &Key| {
            let workload = context.store.get::<Workload>(key)?;
            (workload.status.has_quota() && workload.status.cluster_name.is_none()).then_some(())?;
            let view =
                self.view(context, workload, context.owner(workload, false), &self.dispatches.copies_of(key));
            let state = self.dispatches.known_state(key).unwrap_or(&blank);
            Some((key.clone(), federation::claimed_quota(&view, state, &workload.status)))
        };
        let starting = self.workloads.starting().filter(|_| !self.workers.fleet().is_empty());
        for (key, claims) in Vec::from_iter(starting.filter_map(claims_of)) {
            self.workers.set_claims(&key, claims, now);
        }
    }

    /// Brings what the scheduler knows of a waiting Workload up to date. Returns whether that was behind.
    pub(super) fn refresh_reach(&mut self, key: &Key, now: Time) -> bool {
        let Some(line) = self.workloads.scheduler().place_in_line(key) else { return false };
        let reach = self.reach_of(key, self.dispatches.known_state(key), now);
        let is_behind = line.demand.reach.as_deref() != reach.as_ref();
        if is_behind {
            self.update_workload(key, reach, now);
        }
        is_behind
    }
}
