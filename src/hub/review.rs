//! Running one task's decision on the view that it needs.

use super::Hub;
use super::agenda::Task;
use super::flights::Cause;
use crate::api::{Key, MultiKueueCluster, Operation, Plan, Request, Resource, Site, Target, Time, Workload};
use crate::federation::{self, Memory, View};
use crate::queueing::{self, Case, Hindrance};
use crate::store::Owner;

impl Hub {
    pub(super) fn review(&mut self, task: &Task, now: Time) {
        let (mut plan, key) = (Plan::default(), &task.key);
        match task.resource {
            Resource::WORKLOAD => self.review_workload(key, now, &mut plan),
            Resource::CLUSTER_QUEUE => plan.requests.extend(self.review_cluster_queue(key, now)),
            Resource::LOCAL_QUEUE => plan.requests.extend(self.review_local_queue(key, now)),
            Resource::COHORT => plan.requests.extend(self.review_cohort(key)),
            Resource::FLAVOR | Resource::CHECK => self.review_ingredient(task, now, &mut plan),
            Resource::WORKER => self.review_worker(key, now, &mut plan),
            _ => self.review_job(task, now, &mut plan),
        }
        self.carry_out(task, plan, now);
        self.plan_shares(now);
    }

    /// The copies that this manager cannot account for, as after a restore from an older backup.
    pub fn unmatched_copies(&self, now: Time) -> Vec<Target> {
        let scene = self.basis.scene(now);
        let unmatched = |key: &Key| {
            let copies: Vec<_> = self.copies.get(key).cloned().collect();
            let Some(workload) = scene.store.get::<Workload>(key) else { return copies };
            let view = View::new(scene, &self.fleet, workload, scene.owner(workload, true), &copies);
            view.unmatched()
                .map(|copy| Target {
                    site: Site::Worker(copy.worker.clone()),
                    resource: copy.resource,
                    key: copy.meta().key(),
                })
                .collect()
        };
        self.copies.keys().flat_map(unmatched).collect()
    }

    fn review_job(&self, task: &Task, now: Time, plan: &mut Plan) {
        let scene = self.basis.scene(now);
        let Some(job) = scene.store.job(task.resource, &task.key) else { return };
        let is_owned = |workload: &&Workload| {
            workload.metadata.controller().is_some_and(|owner| owner.uid == job.metadata.uid)
        };
        let owned: Vec<_> =
            self.owned.get(task).filter_map(|key| scene.store.get(key)).filter(is_owned).collect();
        queueing::review_job(scene, job, &owned, plan);
    }

    fn review_worker(&mut self, key: &Key, now: Time, plan: &mut Plan) {
        let Some((cluster, remote)) =
            self.basis.store.get::<MultiKueueCluster>(key).zip(self.fleet.get_mut(&key.name))
        else {
            return;
        };
        let was_lost = remote.health.is_lost();
        remote.health.review(cluster, self.basis.config.multi_kueue.worker_lost_timeout, now, plan);
        if was_lost != remote.health.is_lost() {
            self.review_dispatched();
        }
    }

    fn review_workload(&mut self, key: &Key, now: Time, plan: &mut Plan) {
        let copies: Vec<_> = self.copies.get(key).cloned().collect();
        let mut memory = self.memories.remove(key).unwrap_or_default();
        match self.basis.store.find(Resource::WORKLOAD, key) {
            Some(_) => self.advance_workload(key, &copies, &mut memory, now, plan),
            None => {
                federation::collect_orphans(self.basis.scene(now), &self.fleet, &copies, &mut memory, plan)
            }
        }
        if !copies.is_empty() || !memory.is_blank() {
            self.memories.insert(key.clone(), memory);
        }
    }

    /// Both controller sets edit one draft of the status, which goes out as one write.
    fn advance_workload(
        &mut self,
        key: &Key,
        copies: &[Target],
        memory: &mut Memory,
        now: Time,
        plan: &mut Plan,
    ) {
        let scene = self.basis.scene(now);
        let Some((workload, account)) = scene.store.get::<Workload>(key).zip(self.accounts.get(key)) else {
            return;
        };
        let owner = scene.owner(workload, account.is_owner_certain);
        let job = scene.job_key(workload).map(|(resource, key)| Target::local(resource, key));
        if let (Owner::Unseen, Some(job), false) = (owner, &job, account.is_owner_certain) {
            plan.send(Request::new(job.resource, job.key.clone(), Operation::Read));
        }
        let job_doubt = job
            .as_ref()
            .and_then(|job| self.flights.pause(job, now))
            .filter(|setback| setback.cause == Cause::Doubt);
        let own_pause = self.flights.pause(&Task::workload(key).target(), now);
        job_doubt.iter().chain(&own_pause).for_each(|setback| plan.wake_at(setback.until));

        let is_behind_others = self.is_admission_blocked() && account.ruling.is_none();
        let case = Case {
            scene,
            workload,
            owner,
            is_job_settled: job_doubt.is_none() && job.is_none_or(|job| !self.flights.is_under_way(&job)),
            ruling: if workload.status.has_quota() {
                account.preemption.as_ref()
            } else {
                account.ruling.as_ref()
            },
            hindrance: account.hindrance.as_ref().or(is_behind_others.then_some(&Hindrance::OthersStarting)),
        };
        let view =
            scene.config.gates.multi_kueue.then(|| View::new(scene, &self.fleet, workload, owner, copies));
        let mut status = workload.status.clone();
        let mut notes = view
            .as_ref()
            .map(|view| federation::dispatch(view, memory, &mut status, plan))
            .unwrap_or_default();
        notes.extend(self.provisions.advance(scene, workload, key, &mut status, plan));
        queueing::advance(&case, &mut status, plan);
        view.iter().for_each(|view| federation::nominate(view, memory, &mut status, plan));

        match view.as_ref().filter(|view| federation::is_stranded(view, memory, &status)) {
            Some(view) if self.is_in_the_way(workload) => federation::give_way(view, &mut status),
            Some(_) => drop(self.stranded.insert(key.clone())),
            None => drop(self.stranded.remove(key)),
        }

        let may_run_elsewhere = view.is_some_and(|view| view.may_run_elsewhere());
        match Request::set_workload_status(workload, &status) {
            Some(request) => {
                notes.extend(queueing::notes(&case, &status));
                plan.send(request.noting(notes));
            }
            None => queueing::tidy(&case, may_run_elsewhere, plan),
        }
        if !status.is_finished()
            && (may_run_elsewhere || (status.has_quota() && !status.admission_checks.is_empty()))
        {
            self.dispatched.insert(key.clone());
        } else {
            self.dispatched.remove(key);
        }
    }
}
