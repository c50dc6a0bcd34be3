//! Running one task's decision on the view that it needs.

use super::Hub;
use super::agenda::Task;
use super::concerns::Concern;
use super::flights::Cause;
use crate::api::{Key, MultiKueueCluster, Operation, Plan, Request, Resource, Site, Target, Time, Workload};
use crate::federation::{
    self, DispatchOutcome, DispatchState, LeftoverCopies, WorkloadView, scheduling_object,
};
use crate::jobs::Job;
use crate::queueing::{self, Dependents, InadmissibleReason, WorkloadFacts};
use crate::store::Owner;

impl Hub {
    pub(super) fn reconcile(&mut self, task: &Task, now: Time) {
        let (mut plan, key) = (Plan::default(), &task.key);
        let had_rival = self.rival.is_present();
        match task.resource {
            Resource::CHECK => self.reconcile_ingredient(task, now, &mut plan),
            _ if had_rival => {}
            Resource::WORKLOAD => self.reconcile_workload(key, now, &mut plan),
            Resource::WORKER => self.reconcile_worker(key, now, &mut plan),
            resource if scheduling_object::RESOURCES.contains(&resource) => {
                self.reconcile_scheduling_object(task, now, &mut plan)
            }
            Resource::CLUSTER_QUEUE if !self.basis.config.is_queueing => {
                plan.requests.extend(self.reconcile_quota_alone(key, now))
            }
            _ if !self.basis.config.is_queueing => {}
            Resource::CLUSTER_QUEUE => plan.requests.extend(self.reconcile_cluster_queue(key, now)),
            Resource::LOCAL_QUEUE => plan.requests.extend(self.reconcile_local_queue(key, now)),
            Resource::COHORT => plan.requests.extend(self.reconcile_cohort(key)),
            Resource::FLAVOR => self.reconcile_ingredient(task, now, &mut plan),
            _ => self.reconcile_job(task, now, &mut plan),
        }
        self.carry_out(task, plan, now);
        self.plan_shares(now);
        if had_rival && !self.rival.is_present() {
            self.lead(&[]);
        }
    }

    /// The copies that this manager cannot account for, as after a restore from an older backup.
    pub fn unmatched_copies(&self, now: Time) -> Vec<Target> {
        let context = self.basis.context(now);
        let unmatched = |key: &Key| {
            let copies: Vec<_> = self.copies.get(key).cloned().collect();
            let Some(workload) = context.store.get::<Workload>(key) else { return copies };
            let owner = context.owner(workload, true);
            let view = WorkloadView::new(
                context,
                &self.fleet,
                workload,
                owner,
                &copies,
                self.families.kin(context.store, &self.owned, workload, owner),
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

    fn reconcile_job(&self, task: &Task, now: Time, plan: &mut Plan) {
        let context = self.basis.context(now);
        let Some(job) = context.store.job(task.resource, &task.key) else { return };
        if self.owned.get(task).any(|key| context.store.is_unreadable(Resource::WORKLOAD, key)) {
            return;
        }
        let dependents = Dependents { workloads: self.workloads_of(job).collect(), pods: self.pods_of(task) };
        queueing::reconcile_job(context, job, &dependents, plan);
    }

    fn reconcile_worker(&mut self, key: &Key, now: Time, plan: &mut Plan) {
        let Some((cluster, remote)) =
            self.basis.store.get::<MultiKueueCluster>(key).zip(self.fleet.get_mut(&key.name))
        else {
            return;
        };
        let (before, unaccounted) = (remote.health.gist(), self.leftovers.unaccounted_on(&key.name));
        let timeout = self.basis.config.multi_kueue.worker_lost_timeout;
        remote.room.settle(now, plan);
        remote.health.reconcile(cluster, (&remote.store, &unaccounted), timeout, now, plan);
        if before != remote.health.gist() {
            self.reconcile_health_of(&key.name, now);
        }
    }

    fn reconcile_workload(&mut self, key: &Key, now: Time, plan: &mut Plan) {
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
                        self.basis.context(now),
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
        memory: &mut DispatchState,
        now: Time,
        plan: &mut Plan,
    ) -> Option<(Option<Concern>, LeftoverCopies)> {
        let context = self.basis.context(now);
        let (workload, account) = context.store.get::<Workload>(key).zip(self.accounts.get(key))?;
        let owner = context.owner(workload, account.is_owner_certain);
        if let (Owner::Unseen, Some((resource, key)), false) =
            (owner, context.owner_to_read(workload), account.is_owner_certain)
        {
            plan.send(Request::new(resource, key, Operation::Read));
        }
        let running_part = owner.job().and_then(|job| context.running_part(job, workload));
        let parts = running_part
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

        let (is_queueing, is_federating) = (context.config.is_queueing, context.config.gates.multi_kueue);
        let kin = || self.families.kin(context.store, &self.owned, workload, owner);
        let view =
            is_federating.then(|| WorkloadView::new(context, &self.fleet, workload, owner, copies, kin()));
        let mut status = workload.status.clone();
        let DispatchOutcome { mut events, needs_record, is_end_in_doubt, is_readiness_in_doubt, leftovers } =
            view.as_ref()
                .map(|view| federation::dispatch(view, memory, &mut status, plan))
                .unwrap_or_default();

        let is_behind_others = self.is_admission_blocked() && account.verdict.is_none();
        let facts = WorkloadFacts {
            context,
            workload,
            owner: owner.for_queueing(workload),
            is_job_settled,
            is_end_in_doubt,
            is_readiness_in_doubt,
            successor: self.families.successor(context.store, key),
            verdict: if workload.status.has_quota() {
                account.preemption.as_ref()
            } else {
                account.verdict.as_ref()
            },
            inadmissible: account
                .inadmissible
                .as_ref()
                .or(is_behind_others.then_some(&InadmissibleReason::OthersStarting)),
        };
        if is_queueing {
            events.extend(self.provisions.advance(context, workload, key, &mut status, plan));
            queueing::advance(&facts, &mut status, plan);
        }
        view.iter().for_each(|view| federation::nominate(view, memory, &mut status, plan));

        match view.as_ref().filter(|view| federation::is_stranded(view, memory, &status)) {
            Some(view) if self.is_in_the_way(workload) => federation::give_way(view, &mut status),
            Some(_) => drop(self.stranded.insert(key.clone())),
            None => drop(self.stranded.remove(key)),
        }

        let quota_claims =
            view.as_ref().map(|view| federation::quota_claims(view, memory, &status)).unwrap_or_default();
        let sole_worker = view.as_ref().and_then(WorkloadView::sole_worker).cloned();
        let write = if is_queueing { Request::set_workload_status } else { Request::share_workload_status };
        if let Some(request) = write(workload, &status) {
            if is_queueing {
                events.extend(queueing::events(&facts, &status));
            }
            plan.send(request.with_events(events));
        } else if let Some(request) = federation::hold_record(context, workload, owner, needs_record) {
            plan.send(request);
        } else if is_queueing {
            queueing::housekeep(&facts, needs_record, plan);
        }
        let is_dispatched = needs_record
            || (!status.is_finished() && status.has_quota() && !status.admission_checks.is_empty());
        self.book(key, quota_claims, now);
        let concern = sole_worker.map_or(Concern::AnyWorker, Concern::Only);
        Some(((is_dispatched || !copies.is_empty()).then_some(concern), leftovers))
    }
}
