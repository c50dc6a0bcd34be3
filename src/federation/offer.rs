//! Offering a Workload to the nominated workers, and choosing the winner.

use std::sync::Arc;
use std::time::Duration;

use super::copy::{Stamp, refresh, workload_copy};
use super::dispatch::Dispatch;
use super::garbage::remove;
use super::held::RemoteCopy;
use super::placement::{Placement, PlacementState};
use super::run::{is_admitted, why_deactivated};
use super::steering::{is_out_of_service, why_drained};
use super::view::{CopyRole, WorkerCluster, WorkloadView};
use super::{earlier_run, identity};
use crate::api::patch::JsonPath;
use crate::api::{CheckState, DelayedTopologyRequestState, Event, Request, Resource, Workload, keys, quoted};
use crate::jobs::Job;
use crate::store::Owner;

/// How long a prebuilt Workload may hold quota before a job adopts it.
const ADOPTION_PERIOD: Duration = Duration::from_secs(30);
/// How long a worker that is being connected to may hold up jobs that could be running there.
const CONNECTION_PERIOD: Duration = Duration::from_secs(15);

impl<'a> WorkloadView<'a> {
    /// The nominated workers that the job may go to.
    fn offered(&self) -> impl Iterator<Item = &'a Arc<str>> {
        let (stored, fleet) = (&self.workload.status, self.fleet);
        let is_nominated = |name: &&String| stored.nominated_cluster_names.contains(name);
        // A worker that is off the list or cordoned keeps its running jobs, and so takes the rest of them.
        let anchor = self.kin.anchor();
        let names = match &anchor {
            Some(anchor) if why_drained(self.context.store, anchor).is_some() => Vec::new(),
            Some(anchor) => Vec::from_iter(Some(anchor).filter(is_nominated)),
            None => {
                let (selectors, nominated) =
                    (self.selectors(stored), self.listed(stored).iter().filter(is_nominated));
                nominated.filter(|name| selectors.why_barred(name).is_none()).collect()
            }
        };
        let known = names.into_iter().filter_map(|name| Some(fleet.get_key_value(name.as_str())?.0));
        Vec::from_iter(known).into_iter()
    }

    /// A superseded or unaccounted copy that may still have pods. No new run starts beside it.
    pub(super) fn lingering(&self) -> Option<&RemoteCopy<'a>> {
        // Only a worker that has been sent the Workload, or its job, may hold it up.
        let was_sent = |copy: &RemoteCopy| {
            Stamp::of(copy.meta()).is_some_and(|stamp| stamp.uid == self.workload.metadata.uid)
                || (copy.meta().annotation(keys::ORIGIN_UID).is_some()
                    && self.may_be_of_this_job(copy.meta()))
                || self.offered().any(|worker| worker == copy.worker)
        };
        self.copies.iter().find(|copy| match copy.role {
            CopyRole::Unaccounted => self.may_be_of_this_job(copy.meta()),
            CopyRole::Superseded => {
                copy.is_reachable
                    && copy.may_have_pods()
                    && was_sent(copy)
                    && !is_out_of_service(self.context.store, copy.worker)
            }
            _ => false,
        })
    }

    /// Whether the job's name is taken there by this hub's copy of an earlier job.
    pub(super) fn is_blocked(&self, worker: &str) -> bool {
        let is_ours = [CopyRole::Candidate, CopyRole::Placed]
            .iter()
            .any(|role| self.copy::<Job>(worker, *role).is_some())
            || self.kin.has_sibling_running_on(worker);
        let mut parts = self.owner.job().into_iter().flat_map(Job::parts);
        let is_taken = |remote: &WorkerCluster| parts.any(|part| remote.store.has_namesake(part));
        !is_ours && self.fleet.get(worker).is_some_and(is_taken)
    }
}

impl Dispatch<'_> {
    pub(super) fn offer(&mut self, may_choose: bool) {
        let view = self.view;
        if !self.is_dispatchable() {
            return;
        }
        self.show_stopped();
        if let Some((placement, host)) = view.returned(self.memory) {
            return self.take_back(&placement, &host);
        }
        // An earlier run may last for days, and offers would keep the workers' quota idle meanwhile.
        let has_earlier_run = earlier_run::exists(self.status);
        let is_of_use =
            |worker: &str| !has_earlier_run || view.copy::<Job>(worker, CopyRole::Candidate).is_some();
        let offered: Vec<_> =
            view.offered().filter(|worker| view.is_up(worker) && is_of_use(worker)).collect();
        for worker in &offered {
            let has_copy = view.copies.iter().any(|copy| copy.worker == *worker);
            self.memory.offers.note(worker, has_copy, view.context.now);
        }
        let held_back = self.take_turns(&offered);
        let contenders: Vec<_> = offered
            .iter()
            .filter(|worker| !held_back.contains(worker))
            .filter_map(|worker| Some((*worker, self.tend(worker)?)))
            .collect();
        let is_unwanted = |copy: &RemoteCopy| match copy.role {
            CopyRole::Candidate => {
                // One that someone else deletes waits for the hub's finalizer.
                copy.meta().is_deleting()
                    || !offered.contains(&copy.worker)
                    || self.memory.shun_of(copy.worker, view.context.now).is_some()
            }
            role => role == CopyRole::Superseded,
        };
        remove(&view.copies, is_unwanted, self.plan);

        // Stock Kueue creates the job before it stores the winner, so one may be running already.
        let rank = |(worker, copy): &(&Arc<str>, &Workload)| {
            let admitted_at =
                copy.status.holding(keys::ADMITTED).map(|admitted| admitted.last_transition_time);
            (view.copy::<Job>(worker, CopyRole::Candidate).is_none(), admitted_at)
        };
        let has_other_job = |winner: &Arc<str>| {
            view.copies.iter().any(|copy| {
                copy.is_reachable
                    && copy.role == CopyRole::Candidate
                    && copy.job().is_some()
                    && copy.worker != winner
            }) && view.copy::<Job>(winner, CopyRole::Candidate).is_none()
        };
        let may_run_already = has_earlier_run || view.lingering().is_some();
        match contenders.into_iter().min_by_key(rank) {
            Some((winner, copy))
                if !may_run_already && !has_other_job(winner) && view.kin.may_assign(winner) =>
            {
                if may_choose && !self.may_run_on_untried_worker() {
                    self.choose(winner, copy);
                }
            }
            _ => self.give_up_if_all_refuse(),
        }
    }

    /// A restored manager does not know which of its waiting jobs run already.
    fn may_run_on_untried_worker(&mut self) -> bool {
        let (view, created) = (self.view, self.view.workload.metadata.creation_timestamp.unwrap_or_default());
        let untried = view.fleet.values().map(|remote| &remote.health).filter(|health| health.is_new());
        let mut later = untried.map(|health| health.tried_since()).filter(|since| created <= *since);
        later.any(|since| !self.plan.has_elapsed(since, CONNECTION_PERIOD, view.context.now))
    }

    fn choose(&mut self, winner: &Arc<str>, copy: &Workload) {
        let (view, attempt) = (self.view, self.view.workload.status.attempt());
        self.memory.forget_placement();
        self.status.conditions.remove(keys::WORKER_IDENTITY);
        if let Some(remote) = view.fleet.get(winner) {
            identity::record(self.status, &remote.store, copy, view.context.now);
        }
        let may_have_job = view.copy::<Job>(winner, CopyRole::Candidate).is_some()
            || view.job().is_some_and(Job::has_many_workloads)
            || self.memory.delivery == Some((attempt, true));
        self.memory.delivery = Some((attempt, may_have_job));
        self.assign(&Placement { cluster: winner.to_string(), attempt, state: PlacementState::Assigned });
    }

    fn is_dispatchable(&mut self) -> bool {
        let (view, stored) = (self.view, &self.view.workload.status);
        let no_adapter = "No multikueue adapter found";
        let (state, why) = match view.owner {
            _ if view.check(stored).is_some_and(|check| check.state == CheckState::Ready) => (
                CheckState::Retry,
                "Admission check is Ready but no admitting cluster is recorded; this is unexpected, please report it".to_owned(),
            ),
            Owner::Job(_) if view.job().is_some() => return true,
            Owner::Job(job) if job.shape().is_gated() => {
                let gate = if view.context.config.is_queueing { keys::ADMISSION_GATE } else { keys::FEDERATED_GATE };
                (CheckState::Rejected, format!("The pods lack the scheduling gate {gate}, so they would run on the manager too"))
            }
            Owner::Job(job) => {
                let (path, json) = (job.kind.managed_by_path(), job.to_value());
                let (field, value) = (path.trim_start_matches('/').replace('/', "."), json.text(path).unwrap_or_default());
                (CheckState::Rejected, format!("The owner is not managed by Kueue: Expecting {field} to be {:?} not {value:?}", keys::MULTIKUEUE))
            }
            Owner::Foreign(owner) => (CheckState::Rejected, format!("{no_adapter} for owner kind \"{}, Kind={}\"", owner.api_version, owner.kind)),
            Owner::Nobody | Owner::Unseen | Owner::Gone => {
                let reserved = stored.holding(keys::QUOTA_RESERVED).map(|held| held.last_transition_time).unwrap_or_default();
                if !self.plan.has_elapsed(reserved, ADOPTION_PERIOD, view.context.now) {
                    return false;
                }
                (CheckState::Rejected, no_adapter.to_owned())
            }
        };
        self.fail_check(state, &why);
        false
    }

    /// Keeps one worker's offer up to date. Returns its copy if that could win.
    fn tend<'v>(&mut self, worker: &Arc<str>) -> Option<&'v Workload>
    where
        Self: 'v,
    {
        let (view, now) = (self.view, self.view.context.now);
        if self.memory.shun_of(worker, now).is_some() {
            return None;
        }
        let Some(copy) = view.copy::<Workload>(worker, CopyRole::Candidate) else {
            self.send_offer(worker);
            return None;
        };
        if let Some(why) = why_deactivated(copy) {
            self.memory.shun(worker, format!("deactivated the Workload: {why}"), true, now);
        } else if let Some(end) = copy
            .status
            .holding(keys::FINISHED)
            .filter(|_| view.copy::<Job>(worker, CopyRole::Candidate).is_none())
        {
            self.memory.shun(
                worker,
                format!("ended the Workload as {}: {}", end.reason, quoted(&end.message)),
                false,
                now,
            );
        } else if !copy.metadata.is_deleting() {
            self.plan.requests.extend(refresh(view, copy).map(|request| request.on_worker(worker)));
            return Some(copy).filter(|copy| {
                is_admitted(copy) && !view.is_blocked(worker) && self.can_take_dependencies(worker)
            });
        }
        None
    }

    fn send_offer(&mut self, worker: &Arc<str>) {
        let (view, workload) = (self.view, self.view.workload);
        if !view.holds(&view.workload_target(worker))
            && !view.is_blocked(worker)
            && self.send_scheduling_objects(worker)
        {
            let stamp = view.stamp(worker, workload.status.attempt());
            self.create_or_shun(workload_copy(workload, stamp, None, view.context), worker);
        }
    }

    pub(super) fn create_or_shun(&mut self, creation: Request, worker: &Arc<str>) {
        let creation = creation.on_worker(worker);
        let target = creation.target.clone();
        if let Err(why) = self.memory.create(creation, self.plan) {
            self.memory.forget_rejection(&target);
            self.memory.shun(worker, why, false, self.view.context.now);
        }
    }

    fn give_up_if_all_refuse(&mut self) {
        let verdict = |name: &String| {
            let shun = self.memory.shun_of(name, self.view.context.now).filter(|shun| shun.is_final)?;
            Some(format!("{name:?} {}", shun.why))
        };
        let (listed, selectors) = (self.view.listed(self.status).iter(), self.view.selectors(self.status));
        let verdicts: Option<Vec<_>> =
            listed.filter(|name| selectors.why_outside(name).is_none()).map(verdict).collect();
        if let Some(verdicts) = verdicts.filter(|verdicts| !verdicts.is_empty()) {
            self.fail_check(
                CheckState::Rejected,
                &format!("No worker cluster takes the workload: {}", verdicts.join("; ")),
            );
        }
    }

    /// A lost worker is back before anyone else has won. Its run goes on if it is intact.
    fn take_back(&mut self, placement: &Placement, host: &str) {
        let view = self.view;
        let is_intact = view.copy::<Workload>(host, CopyRole::Placed).is_some_and(is_admitted)
            && view.copy::<Job>(host, CopyRole::Placed).is_some_and(|job| !job.metadata.is_deleting())
            && view.kin.anchor().is_none_or(|anchor| anchor == placement.cluster);
        if !is_intact {
            placement.record(PlacementState::Assigned, self.status, view.context.now);
        } else {
            self.assign_again(placement);
        }
    }

    /// Makes a run that is under way the winner, which has to be among the nominated first.
    pub(super) fn assign_again(&mut self, placement: &Placement) {
        if self.view.workload.status.nominated_cluster_names.contains(&placement.cluster) {
            self.assign(placement);
        } else {
            self.status.nominated_cluster_names = vec![placement.cluster.clone()];
        }
    }

    fn assign(&mut self, placement: &Placement) {
        placement.record(PlacementState::Assigned, self.status, self.view.context.now);
        self.status.cluster_name = Some(placement.cluster.clone());
        self.status.nominated_cluster_names.clear();
        self.memory.forget_absence();
        self.memory.forget_rejections();
        self.mark_ready(placement);
    }

    pub(super) fn mark_ready(&mut self, placement: &Placement) {
        let Some(check) = self.view.check_mut(self.status).filter(|check| check.state == CheckState::Pending)
        else {
            return;
        };
        let message = format!("{} {:?}", keys::ADMITTED_ON, placement.cluster);
        check.set(CheckState::Ready, &message, self.view.context.now);
        // mkhub's own queueing says this in the Event `Admitted`.
        let event = Event::normal(Resource::WORKLOAD, &self.view.workload.metadata, "MultiKueue", message);
        self.events.extend((!self.view.context.config.is_queueing).then_some(event));
        // The winner has placed the pods; its topology assignment means nothing on the manager.
        for assignment in
            self.status.admission.iter_mut().flat_map(|admission| &mut admission.pod_set_assignments)
        {
            assignment.delayed_topology_request =
                assignment.delayed_topology_request.map(|_| DelayedTopologyRequestState::Ready);
        }
    }
}
