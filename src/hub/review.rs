//! Running one task's decision on the view that it needs.

use super::Hub;
use super::agenda::Task;
use super::concerns::Concern;
use super::flights::Cause;
use crate::api::{Key, MultiKueueCluster, Operation, Plan, Request, Resource, Site, Target, Time, Workload};
use crate::federation::{self, Dispatched, Leftovers, Memory, View, companion};
use crate::jobs::Job;
use crate::queueing::{self, Belongings, Case, Hindrance};
use crate::store::Owner;

impl Hub {
    pub(super) fn review(&mut self, task: &Task, now: Time) {
        let (mut plan, key) = (Plan::default(), &task.key);
        let had_rival = self.rival.is_present();
        match task.resource {
            Resource::CHECK => self.review_ingredient(task, now, &mut plan),
            _ if had_rival => {}
            Resource::WORKLOAD => self.review_workload(key, now, &mut plan),
            Resource::WORKER => self.review_worker(key, now, &mut plan),
            resource if companion::RESOURCES.contains(&resource) => {
                self.review_companion(task, now, &mut plan)
            }
            Resource::CLUSTER_QUEUE if !self.basis.config.is_queueing => {
                plan.requests.extend(self.review_quota_alone(key, now))
            }
            _ if !self.basis.config.is_queueing => {}
            Resource::CLUSTER_QUEUE => plan.requests.extend(self.review_cluster_queue(key, now)),
            Resource::LOCAL_QUEUE => plan.requests.extend(self.review_local_queue(key, now)),
            Resource::COHORT => plan.requests.extend(self.review_cohort(key)),
            Resource::FLAVOR => self.review_ingredient(task, now, &mut plan),
            _ => self.review_job(task, now, &mut plan),
        }
        self.carry_out(task, plan, now);
        self.plan_shares(now);
        if had_rival && !self.rival.is_present() {
            self.lead(&[]);
        }
    }

    /// The copies that this manager cannot account for, as after a restore from an older backup.
    pub fn unmatched_copies(&self, now: Time) -> Vec<Target> {
        let scene = self.basis.scene(now);
        let unmatched = |key: &Key| {
            let copies: Vec<_> = self.copies.get(key).cloned().collect();
            let Some(workload) = scene.store.get::<Workload>(key) else { return copies };
            let owner = scene.owner(workload, true);
            let view = View::new(
                scene,
                &self.fleet,
                workload,
                owner,
                &copies,
                self.families.kin(scene.store, &self.owned, workload, owner),
            );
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
        if self.owned.get(task).any(|key| scene.store.is_unreadable(Resource::WORKLOAD, key)) {
            return;
        }
        let belongings = Belongings { workloads: self.workloads_of(job).collect(), pods: self.pods_of(task) };
        queueing::review_job(scene, job, &belongings, plan);
    }

    fn review_worker(&mut self, key: &Key, now: Time, plan: &mut Plan) {
        let Some((cluster, remote)) =
            self.basis.store.get::<MultiKueueCluster>(key).zip(self.fleet.get_mut(&key.name))
        else {
            return;
        };
        let (before, unaccounted) = (remote.health.gist(), self.leftovers.unaccounted_on(&key.name));
        let timeout = self.basis.config.multi_kueue.worker_lost_timeout;
        remote.room.settle(now, plan);
        remote.health.review(cluster, (&remote.store, &unaccounted), timeout, now, plan);
        if before != remote.health.gist() {
            self.review_health_of(&key.name, now);
        }
    }

    fn review_workload(&mut self, key: &Key, now: Time, plan: &mut Plan) {
        let copies: Vec<_> = self.copies.get(key).cloned().collect();
        let mut memory = self.memories.remove(key).unwrap_or_default();
        let (concern, leftovers) = match self.basis.store.find(Resource::WORKLOAD, key) {
            Some(_) => self.advance_workload(key, &copies, &mut memory, now, plan).unwrap_or_default(),
            None => {
                let orphans: Vec<_> =
                    copies.iter().filter(|copy| !self.has_other_keepers(copy)).cloned().collect();
                (
                    None,
                    federation::collect_orphans(
                        self.basis.scene(now),
                        &self.fleet,
                        &orphans,
                        &mut memory,
                        plan,
                    ),
                )
            }
        };
        self.concerns.set(key, concern.or((!copies.is_empty()).then_some(Concern::AnyWorker)));
        if !copies.is_empty() || !memory.is_blank() {
            self.memories.insert(key.clone(), memory);
        }
        self.note_leftovers(key, leftovers, now);
    }

    /// Both controller sets edit one draft of the status, which goes out as one write.
    fn advance_workload(
        &mut self,
        key: &Key,
        copies: &[Target],
        memory: &mut Memory,
        now: Time,
        plan: &mut Plan,
    ) -> Option<(Option<Concern>, Leftovers)> {
        let scene = self.basis.scene(now);
        let (workload, account) = scene.store.get::<Workload>(key).zip(self.accounts.get(key))?;
        let owner = scene.owner(workload, account.is_owner_certain);
        if let (Owner::Unseen, Some((resource, key)), false) =
            (owner, scene.witness(workload), account.is_owner_certain)
        {
            plan.send(Request::new(resource, key, Operation::Read));
        }
        let runner = owner.job().and_then(|job| scene.runner(job, workload));
        let parts = runner
            .into_iter()
            .flat_map(Job::parts)
            .map(|part| Target::local(part.resource(), part.metadata.key()));
        let mut is_job_settled = true;
        for part in parts {
            let doubt = self.flights.pause(&part, now).filter(|setback| setback.cause == Cause::Doubt);
            doubt.iter().for_each(|setback| plan.wake_at(setback.until));
            is_job_settled &= doubt.is_none() && !self.flights.is_under_way(&part);
        }
        let own_pause = self.flights.pause(&Task::workload(key).target(), now);
        own_pause.iter().for_each(|setback| plan.wake_at(setback.until));
        account.due_at.into_iter().for_each(|time| plan.wake_at(time));

        let (is_queueing, is_federating) = (scene.config.is_queueing, scene.config.gates.multi_kueue);
        let kin = || self.families.kin(scene.store, &self.owned, workload, owner);
        let view = is_federating.then(|| View::new(scene, &self.fleet, workload, owner, copies, kin()));
        let mut status = workload.status.clone();
        let Dispatched { mut notes, needs_record, is_end_in_doubt, is_readiness_in_doubt, leftovers } = view
            .as_ref()
            .map(|view| federation::dispatch(view, memory, &mut status, plan))
            .unwrap_or_default();

        let is_behind_others = self.is_admission_blocked() && account.ruling.is_none();
        let case = Case {
            scene,
            workload,
            owner: owner.for_queueing(workload),
            is_job_settled,
            is_end_in_doubt,
            is_readiness_in_doubt,
            successor: self.families.successor(scene.store, key),
            ruling: if workload.status.has_quota() {
                account.preemption.as_ref()
            } else {
                account.ruling.as_ref()
            },
            hindrance: account.hindrance.as_ref().or(is_behind_others.then_some(&Hindrance::OthersStarting)),
        };
        if is_queueing {
            notes.extend(self.provisions.advance(scene, workload, key, &mut status, plan));
            queueing::advance(&case, &mut status, plan);
        }
        view.iter().for_each(|view| federation::nominate(view, memory, &mut status, plan));

        match view.as_ref().filter(|view| federation::is_stranded(view, memory, &status)) {
            Some(view) if self.is_in_the_way(workload) => federation::give_way(view, &mut status),
            Some(_) => drop(self.stranded.insert(key.clone())),
            None => drop(self.stranded.remove(key)),
        }

        let bookings =
            view.as_ref().map(|view| federation::bookings(view, memory, &status)).unwrap_or_default();
        let sole_worker = view.as_ref().and_then(View::sole_worker).cloned();
        let write = if is_queueing { Request::set_workload_status } else { Request::share_workload_status };
        if let Some(request) = write(workload, &status) {
            if is_queueing {
                notes.extend(queueing::notes(&case, &status));
            }
            plan.send(request.noting(notes));
        } else if let Some(request) = federation::hold_record(scene, workload, owner, needs_record) {
            plan.send(request);
        } else if is_queueing {
            queueing::tidy(&case, needs_record, plan);
        }
        let is_dispatched = needs_record
            || (!status.is_finished() && status.has_quota() && !status.admission_checks.is_empty());
        self.book(key, bookings, now);
        let concern = sole_worker.map_or(Concern::AnyWorker, Concern::Only);
        Some(((is_dispatched || !copies.is_empty()).then_some(concern), leftovers))
    }
}
