//! Running both controller sets' decisions about one Workload. They edit one draft of its status, which
//! goes out as one write.

use super::Hub;
use super::dispatches::WorkerInterest;
use super::troubles::Troubles;
use super::work_queue::Task;
use crate::api::{ClusterQueue, Key, Operation, Plan, Request, Resource, Site, Target, Time, Workload};
use crate::federation::{
    DispatchOutcome, DispatchState, LeftoverCopies, Prospect, QuotaClaims, WorkloadView,
};
use crate::jobs::Job;
use crate::queueing::{LeftoverPods, Taken, WorkloadFacts};
use crate::store::{Context, Owner, PodSearch};
use crate::{federation, queueing};

impl Hub {
    pub(super) fn reconcile_workload(&mut self, key: &Key, now: Time, plan: &mut Plan) {
        if self.refresh_reach(key, now)
            || self.workloads.scheduler().place_in_line(key).is_some_and(|it| it.demand.reach.is_some())
        {
            self.workloads.retry_preemptor(key);
            self.schedule(now);
        }
        let (mut copies, mut state) = (self.dispatches.copies_of(key), self.dispatches.begin_decision(key));
        let mut search = self.pod_searches.remove(&Task::workload(key));
        let outcome = if self.local.store().find(Resource::WORKLOAD, key).is_some() {
            // A view borrows the whole hub.
            let mut troubles = std::mem::take(&mut self.troubles);
            let outcome =
                self.advance_workload(key, &copies, (&mut state, &mut search, &mut troubles), now, plan);
            self.troubles = troubles;
            outcome.unwrap_or_default()
        } else {
            copies.retain(|copy| !self.is_left_to_other_workloads(copy));
            let (context, fleet) = (self.local.context(now), self.workers.fleet());
            (None, federation::collect_orphans(context, fleet, &copies, &mut state, plan))
        };
        self.pod_searches.extend(search.map(|search| (Task::workload(key), search)));
        self.dispatches.end_decision(key, state, outcome, now, &mut self.work);
        // The decision may have passed a worker over.
        if self.dispatches.known_state(key).is_some() && self.refresh_reach(key, now) {
            self.work.now(Task::workload(key));
        }
    }

    /// The copies that this manager cannot account for, as after a restore from an older backup.
    pub fn unmatched_copies(&self, now: Time) -> Vec<Target> {
        let context = self.local.context(now);
        let unmatched = |key: &Key| {
            let copies = self.dispatches.copies_of(key);
            let Some(workload) = context.store.get::<Workload>(key) else { return copies };
            self.view(context, workload, context.owner(workload, true), &copies).unmatched().collect()
        };
        self.dispatches.workloads_with_copies().flat_map(unmatched).collect()
    }

    fn advance_workload(
        &mut self,
        key: &Key,
        copies: &[Target],
        (state, search, troubles): (&mut DispatchState, &mut Option<PodSearch>, &mut Troubles),
        now: Time,
        plan: &mut Plan,
    ) -> Option<(Option<WorkerInterest>, LeftoverCopies)> {
        let context = self.local.context(now);
        let (workload, tracked) = context.store.get::<Workload>(key).zip(self.workloads.get(key))?;
        let owner = context.owner(workload, tracked.is_owner_certain);
        if matches!(owner, Owner::Unseen)
            && !tracked.is_owner_certain
            && let Some((resource, key)) = context.owner_to_read(workload)
        {
            plan.send(Request::new(resource, key, Operation::Read));
        }
        let own_pause = self.in_flight.pause(&Task::workload(key).target(), now).map(|setback| setback.until);
        own_pause.into_iter().chain(tracked.queueing.due_at()).for_each(|time| plan.wake_at(time));

        plan.requests.extend(owner.job().and_then(|job| queueing::pause(job, workload)));

        let is_queueing = context.config.is_queueing;
        let view = context.config.gates.multi_kueue.then(|| self.view(context, workload, owner, copies));
        let mut status = workload.status.clone();
        let outcome: DispatchOutcome = view
            .as_ref()
            .map(|view| federation::dispatch(view, state, &mut status, plan))
            .unwrap_or_default();
        let (mut events, needs_record) = (outcome.events, outcome.needs_record);

        let leftover_pods = match outcome.has_pods_left {
            true => LeftoverPods::on_worker(owner),
            false if is_queueing => queueing::leftover_pods(context, workload, owner, search, plan),
            false => LeftoverPods::None,
        };
        let has_room = |usage: &_| self.workloads.scheduler().has_room(key, usage);
        let facts = WorkloadFacts {
            context,
            workload,
            owner: owner.for_queueing(workload),
            is_job_settled: self.is_job_settled(context, workload, owner, plan),
            is_end_in_doubt: outcome.is_end_in_doubt,
            is_readiness_in_doubt: outcome.is_readiness_in_doubt,
            leftover_pods,
            remote_progress: outcome.progress.as_ref(),
            successor: self.owners.successor(context.store, key),
            verdict: tracked.queueing.verdict(workload),
            inadmissible: tracked.queueing.inadmissible(),
            has_followed_run: tracked.queueing.has_followed_run,
            recalled: &tracked.queueing.recalled,
            has_room: &has_room,
            nodes: self.workloads.scheduler().nodes(),
            places: tracked.queueing.places(),
            why_unplaced: tracked.queueing.why_unplaced(),
        };
        let mut taken = Taken::default();
        if is_queueing {
            events.extend(self.provisions.advance(context, workload, key, &mut status, plan));
            taken = queueing::advance(&facts, &mut status, plan);
            status.keep_shortage_of(&workload.status);
        }

        let (mut is_stranded, mut claims) = (false, QuotaClaims::new());
        if let Some(view) = &view {
            match federation::choose_workers(view, state, &mut status, plan) {
                Prospect::Keep => {}
                Prospect::GiveBack => queueing::give_back(&facts, &mut status, plan),
                Prospect::Stranded => is_stranded = true,
            }
            if is_stranded && self.is_in_the_way(context, workload) {
                federation::give_way(view, &mut status);
            }
            claims = federation::claimed_quota(view, state, &status);
            events.extend(troubles.report(view, outcome.progress.as_ref(), &mut status, plan));
        }

        let write = if is_queueing { Request::set_workload_status } else { Request::share_workload_status };
        if let Some(request) = write(workload, &status) {
            if is_queueing {
                events.extend(queueing::events(&facts, &status));
            }
            plan.send(request.with_events(events));
        } else if let Some(request) = federation::hold_record(context, workload, owner, needs_record) {
            plan.send(request);
        } else if let Some(request) = owner.job().and_then(|job| queueing::resume(job, workload)) {
            plan.send(request);
        } else if is_queueing {
            queueing::housekeep(&facts, needs_record, plan);
        }

        let is_dispatched = needs_record
            || status.awaits_worker()
            || !status.nominated_cluster_names.is_empty()
            || (!status.is_finished() && status.has_quota() && !status.admission_checks.is_empty());
        let interest = view
            .as_ref()
            .and_then(WorkloadView::sole_worker)
            .cloned()
            .map_or(WorkerInterest::AnyWorker, WorkerInterest::Only);
        let waits_alone = view.as_ref().is_some_and(|view| view.waits_alone(&status));
        let follows_run = facts.follows_run(&status);
        if let Some(state) = self.workloads.queueing_state(key) {
            state.has_followed_run |= follows_run;
            if taken.usage.is_some() || taken.places.is_some() {
                taken.usage.into_iter().for_each(|usage| state.hold_growth(usage, workload));
                taken.places.into_iter().for_each(|places| state.hold_places(places, workload));
                self.update_workload(key, None, now);
            }
        }
        self.dispatches.set_stranded(key, is_stranded);
        self.dispatches.set_waiting_alone(key, status.cluster_queue().filter(|_| waits_alone));
        self.workers.set_claims(key, claims, now);
        Some(((is_dispatched || !copies.is_empty()).then_some(interest), outcome.leftovers))
    }

    pub(super) fn view<'a>(
        &'a self,
        context: Context<'a>,
        workload: &'a Workload,
        owner: Owner<'a>,
        copies: &[Target],
    ) -> WorkloadView<'a> {
        let siblings = self.dispatches.siblings(context.store, &self.owners, workload, owner.job());
        let mut view = WorkloadView::new(context, self.workers.fleet(), workload, owner, copies, siblings);
        let key = workload.metadata.key();
        if workload.status.has_quota() {
            view.has_rivals = self.workloads.scheduler().has_rivals(&key);
        } else {
            view.in_line =
                self.workloads.scheduler().place_in_line(&key).filter(|it| it.demand.reach.is_some());
            view.chosen = self.workloads.get(&key).and_then(|tracked| tracked.queueing.chosen());
        }
        view
    }

    /// Whether no request is under way, or in doubt, for the objects that run for the Workload.
    fn is_job_settled(&self, context: Context, workload: &Workload, owner: Owner, plan: &mut Plan) -> bool {
        let running_part = owner.job().and_then(|job| context.running_part(job, workload));
        let parts = running_part
            .into_iter()
            .flat_map(Job::parts)
            .map(|part| Target::local(part.resource(), part.metadata.key()));
        parts.filter(|part| !self.in_flight.is_settled(part, context.now, plan)).count() == 0
    }

    /// Finds those that wait for the same ClusterQueue, for the decision of this name.
    fn is_in_the_way(&self, context: Context, holder: &Workload) -> bool {
        let Some(queue) =
            holder.status.cluster_queue().and_then(|name| context.store.named::<ClusterQueue>(name))
        else {
            return false;
        };
        let waiting = self.queues.workloads_of(&queue.metadata.key()).filter_map(|key| {
            let (other, tracked) = context.store.get(key).zip(self.workloads.get(key))?;
            tracked.queueing.waits_for_quota(context.config, other).then_some(other)
        });
        federation::is_in_the_way(holder, queue, waiting)
    }

    /// Whether a job copy is shared with Workloads that still exist, which then decide about it.
    fn is_left_to_other_workloads(&self, copy: &Target) -> bool {
        let (Site::Worker(name), store) = (&copy.site, self.local.store()) else { return false };
        let held =
            self.workers.fleet().get(name).and_then(|remote| remote.store.job(copy.resource, &copy.key));
        held.zip(store.job(copy.resource, &copy.key)).is_some_and(|(held, job)| {
            federation::is_shared_copy(held, job)
                && self.owners.workloads_of(store, job).iter().any(|it| !it.status.is_finished())
        })
    }
}
