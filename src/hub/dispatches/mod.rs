//! What the hub keeps about the Workloads that it dispatches, and about their copies on the workers.

mod interest;
mod leftovers;
mod scheduling;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;

use self::interest::WorkerInterestIndex;
use self::leftovers::LeftoverIndex;
use self::scheduling::SchedulingObjectIndex;
use super::index::Index;
use super::owners::OwnerIndex;
use super::work_queue::{Task, WorkQueue};
use crate::api::{Key, Plan, Resource, Site, Target, Time, Unaccounted, Workload};
use crate::config::Config;
use crate::federation;
use crate::federation::{DispatchState, Fleet, LeftoverCopies, SiblingWorkloads};
use crate::jobs::Job;
use crate::store::{Context, Delta, Store, typed};

pub use self::interest::WorkerInterest;

#[derive(Default)]
pub struct Dispatches {
    /// Boxed, as up to half of a map's slots are empty.
    states: HashMap<Key, Box<DispatchState>>,
    /// From a Workload to its copies.
    copies: Index<Key, Target>,
    interests: WorkerInterestIndex,
    /// Workloads that hold quota although every worker turns them away.
    stranded: BTreeSet<Key>,
    /// From a ClusterQueue to the Workloads that hold its quota only while no other waits, and back.
    waiting_alone: Index<String, Key>,
    alone_in: HashMap<Key, String>,
    leftovers: LeftoverIndex,
    scheduling_objects: SchedulingObjectIndex,
}

impl Dispatches {
    pub fn copies_of(&self, workload: &Key) -> Vec<Target> {
        self.copies.get(workload).cloned().collect()
    }

    pub fn workloads_with_copies(&self) -> impl Iterator<Item = &Key> {
        self.copies.keys()
    }

    pub fn all_copies(&self) -> impl Iterator<Item = &Target> {
        self.copies.values()
    }

    /// The Workloads that a change in some worker would concern.
    pub fn workloads(&self) -> impl Iterator<Item = &Key> {
        self.interests.all()
    }

    pub fn stranded(&self) -> impl Iterator<Item = &Key> {
        self.stranded.iter()
    }

    pub fn unaccounted_on(&self, worker: &str) -> Unaccounted {
        self.leftovers.unaccounted_on(worker)
    }

    pub fn siblings<'a>(
        &self,
        store: &'a Store,
        owners: &OwnerIndex,
        workload: &Workload,
        job: Option<&Job>,
    ) -> SiblingWorkloads<'a> {
        let is_other =
            |other: &&Workload| other.metadata.uid != workload.metadata.uid && !other.status.is_finished();
        let of_job = job.filter(|job| job.has_many_workloads()).map(|job| owners.workloads_of(store, job));
        let groups = workload
            .scheduling_objects()
            .into_iter()
            .filter(|(resource, _)| *resource == Resource::POD_GROUP);
        let users =
            groups.flat_map(|(resource, key)| self.scheduling_objects.users(&Target::local(resource, key)));
        SiblingWorkloads {
            of_job: of_job.into_iter().flatten().filter(is_other).collect(),
            of_pod_group: users.filter_map(|key| store.get(key)).filter(is_other).collect(),
        }
    }

    pub fn known_state(&self, workload: &Key) -> Option<&DispatchState> {
        self.states.get(workload).map(Box::as_ref)
    }

    pub fn state(&mut self, workload: &Key) -> Option<&mut DispatchState> {
        self.states.get_mut(workload).map(Box::as_mut)
    }

    /// For a reply to a request that the Workload's own decision has made.
    pub fn state_of_sender(&mut self, workload: &Key) -> &mut DispatchState {
        self.states.entry(workload.clone()).or_insert_with(|| DispatchState::of_seen_workload().into())
    }

    /// Lends the state to a decision, which hands it back through [`Self::end_decision`].
    pub fn begin_decision(&mut self, workload: &Key) -> Box<DispatchState> {
        self.states.remove(workload).unwrap_or_default()
    }

    pub fn end_decision(
        &mut self,
        workload: &Key,
        state: Box<DispatchState>,
        (interest, leftovers): (Option<WorkerInterest>, LeftoverCopies),
        now: Time,
        work: &mut WorkQueue,
    ) {
        let has_copies = self.copies.get(workload).next().is_some();
        self.interests.set(workload, interest.or(has_copies.then_some(WorkerInterest::AnyWorker)));
        if has_copies || !state.is_blank() {
            self.states.insert(workload.clone(), state);
        }
        for oldest in self.leftovers.set(workload, leftovers, now, work) {
            self.state(&oldest).into_iter().for_each(DispatchState::mark_surplus);
            work.now(Task::workload(&oldest));
        }
    }

    pub fn set_stranded(&mut self, workload: &Key, is_stranded: bool) {
        match is_stranded {
            true => self.stranded.insert(workload.clone()),
            false => self.stranded.remove(workload),
        };
    }

    pub fn set_waiting_alone(&mut self, workload: &Key, cluster_queue: Option<&str>) {
        let (old, new) = (self.alone_in.remove(workload), cluster_queue.map(str::to_owned));
        self.alone_in.extend(new.clone().map(|queue| (workload.clone(), queue)));
        self.waiting_alone.relink(workload, old, new);
    }

    pub fn waiting_alone(&self, cluster_queue: &str) -> impl Iterator<Item = &Key> + use<'_> {
        self.waiting_alone.get(&cluster_queue.to_owned())
    }

    /// For when the Workload has gone, or another has its name.
    pub fn start_over(&mut self, workload: &Key) {
        self.stranded.remove(workload);
        self.set_waiting_alone(workload, None);
        self.state(workload).into_iter().for_each(DispatchState::start_over);
    }

    /// Makes every worker worth another try for the Workloads that `worker` concerns, or for all.
    pub fn end_backoffs(&mut self, worker: Option<&str>) {
        match worker {
            None => self.states.values_mut().for_each(|state| state.end_backoffs()),
            Some(worker) => {
                for key in self.interests.of_worker(worker) {
                    self.states.get_mut(key).into_iter().for_each(|state| state.end_backoffs());
                }
            }
        }
    }

    /// Lines up, behind more urgent work, all that `worker` concerns, or that any worker does.
    pub fn sweep(&self, worker: Option<&str>, work: &mut WorkQueue) {
        let soon = |key| work.soon(Task::workload(key));
        match worker {
            None => self.interests.all().for_each(soon),
            Some(worker) => self.interests.of_worker(worker).for_each(soon),
        }
        self.scheduling_objects.with_copies().for_each(|task| work.soon(task.clone()));
    }

    /// The same for those that have no worker yet.
    pub fn sweep_unplaced(&self, work: &mut WorkQueue) {
        self.interests.of_any_worker().for_each(|key| work.soon(Task::workload(key)));
    }

    /// Returns the Workloads that the copy belonged to before and after the change.
    pub fn absorb_copy(
        &mut self,
        config: &Config,
        worker: &Arc<str>,
        target: &Target,
        delta: &Delta,
    ) -> [Option<Key>; 2] {
        let [old, new] = [&delta.old, &delta.new]
            .map(|copy| federation::workload_key_of(target.resource, copy.as_ref()?, config));
        self.copies.relink(target, old.clone(), new.clone());
        if let Some(state) = new.as_ref().and_then(|key| self.state(key)) {
            state.saw_copy(target);
        }
        let deleted =
            delta.old.as_ref().and_then(typed::<Job>).filter(|job| delta.new.is_none() && job.is_finished());
        if let Some((job, state)) = deleted.zip(old.as_ref().and_then(|key| self.state(key))) {
            state.saw_finished_job_go(worker, job);
        }
        [old, new]
    }

    /// For a Workload here or on a worker.
    pub fn absorb_workload(&mut self, site: &Site, delta: &Delta, work: &mut WorkQueue) {
        self.scheduling_objects.absorb_workload(site, delta, work);
    }

    pub fn absorb_scheduling_object(
        &mut self,
        manager: &Store,
        target: &Target,
        delta: &Delta,
        work: &mut WorkQueue,
    ) {
        let is_copy = target.site != Site::Local && delta.new.is_some();
        for user in self.scheduling_objects.absorb(manager, target, delta, work) {
            self.state(&user).filter(|_| is_copy).into_iter().for_each(|state| state.saw_copy(target));
        }
    }

    pub fn reconcile_scheduling_object(
        &self,
        context: Context,
        fleet: &Fleet,
        task: &Task,
        plan: &mut Plan,
        work: &mut WorkQueue,
    ) {
        self.scheduling_objects.reconcile(context, fleet, task, plan, work);
    }
}
