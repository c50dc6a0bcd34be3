//! Keeps the scheduler and the queues' totals in step with the stored Workloads, and holds the
//! scheduler's rulings until they are stored.

use std::time::Duration;

use super::Hub;
use super::agenda::Task;
use super::flights::Cause;
use crate::api::{ClusterQueue, Key, Resource, Time, WithinClusterQueuePolicy, Workload, keys};
use crate::federation::{Placement, earlier_run};
use crate::jobs::Job;
use crate::queueing::scheduler::Verdict;
use crate::queueing::{self, InadmissibleReason, QueueContribution, UnstoredVerdict};
use crate::store::Owner;

/// Reservations made between two looks at how many requests are under way.
const RESERVATION_BATCH: usize = 1024;
/// An API server gives up on a write sooner than this.
const LATEST_LANDING: Duration = Duration::from_secs(30);
const UNWRITABLE: &str = "Writes to this Workload keep failing, so it gets no quota until they succeed";

#[derive(Default)]
pub struct Account {
    uid: String,
    local_queue: Key,
    contribution: QueueContribution,
    /// For while the Workload has no stored quota.
    pub verdict: Option<UnstoredVerdict>,
    /// The version that a reservation was made for. While it is the stored one, the write may land.
    reserved_on: String,
    /// A reservation that was given up may land until then, so its quota is nobody else's yet.
    in_doubt_until: Time,
    /// When the account changes even if nothing else does.
    pub due_at: Option<Time>,
    /// For once it has stored quota.
    pub preemption: Option<UnstoredVerdict>,
    pub inadmissible: Option<InadmissibleReason>,
    /// The job was seen or read, so if the store lacks it, it is gone.
    pub is_owner_certain: bool,
}

impl Hub {
    pub(super) fn account(&mut self, now: Time) {
        for key in std::mem::take(&mut self.unaccounted) {
            self.agenda.now(Task::workload(&key));
            let uid = self.basis.store.find(Resource::WORKLOAD, &key).map(|object| &object.meta().uid);
            if self.accounts.get(&key).is_some_and(|account| Some(&account.uid) != uid) {
                self.close_account(&key, now);
            }
            self.update_account(&key, now);
        }
    }

    /// Returns whether the scheduler ruled anything.
    pub(super) fn schedule(&mut self, now: Time) -> bool {
        let limit = match self
            .basis
            .config
            .wait_for_pods_ready
            .as_ref()
            .is_some_and(|settings| settings.block_admission)
        {
            true if self.starting.is_empty() => 1,
            true => return false,
            false => RESERVATION_BATCH,
        };
        let verdicts = self.scheduler.schedule(now, limit);
        self.count_verdicts(&verdicts);
        let has_ruled = !verdicts.is_empty();
        if verdicts.iter().any(|verdict| matches!(verdict, Verdict::Wait { .. })) {
            self.stranded.iter().for_each(|key| self.agenda.now(Task::workload(key)));
        }
        for verdict in verdicts {
            let (key, verdict) = match verdict {
                Verdict::Reserve { key, admission } => (key, UnstoredVerdict::Reserve(admission)),
                Verdict::Wait { key, message } => (key, UnstoredVerdict::Wait(message)),
                Verdict::Preempt { victim, preemptor, reason } => {
                    (victim, UnstoredVerdict::preempt(self.basis.store.get(&preemptor), reason))
                }
            };
            let (Some(account), Some(workload)) =
                (self.accounts.get_mut(&key), self.basis.store.get::<Workload>(&key))
            else {
                continue;
            };
            match verdict {
                UnstoredVerdict::Preempt { .. } => account.preemption = Some(verdict),
                UnstoredVerdict::Wait(_) => account.verdict = Some(verdict),
                UnstoredVerdict::Reserve(_) => {
                    (account.verdict, account.reserved_on) =
                        (Some(verdict), workload.metadata.resource_version.clone());
                    self.starting.insert(key.clone());
                }
            }
            self.agenda.now(Task::workload(&key));
        }
        has_ruled
    }

    pub(super) fn is_admission_blocked(&self) -> bool {
        !self.starting.is_empty()
            && self.basis.config.wait_for_pods_ready.as_ref().is_some_and(|settings| settings.block_admission)
    }

    /// Whether another Workload waits for quota in the same ClusterQueue. One that `holder` could
    /// preempt does not count, as it would be stopped again at each of `holder`'s retries.
    pub(super) fn is_in_the_way(&self, holder: &Workload) -> bool {
        let store = &self.basis.store;
        let Some(queue) = holder.status.cluster_queue().and_then(|name| store.named::<ClusterQueue>(name))
        else {
            return false;
        };
        let never_preempts = queue.spec.preemption.within_cluster_queue == WithinClusterQueuePolicy::Never;
        self.queues.workloads_of(&queue.metadata.key()).any(|key| {
            let is_waiting = match self.basis.config.is_queueing {
                true => self
                    .accounts
                    .get(key)
                    .is_some_and(|account| matches!(account.verdict, Some(UnstoredVerdict::Wait(_)))),
                false => store.get::<Workload>(key).is_some_and(|other| {
                    other.spec.active
                        && other.status.conditions.reason(keys::QUOTA_RESERVED) == Some("Pending")
                }),
            };
            is_waiting
                && (never_preempts
                    || store
                        .get::<Workload>(key)
                        .is_some_and(|waiting| waiting.priority() >= holder.priority()))
        })
    }

    fn close_account(&mut self, key: &Key, now: Time) {
        if let Some(account) = self.accounts.remove(key) {
            self.queues.book(
                &mut self.agenda,
                key,
                Some((&account.local_queue, &account.contribution)),
                None,
                now,
            );
        }
        self.scheduler.remove(key);
        self.starting.remove(key);
        self.stranded.remove(key);
        self.book(key, Vec::new(), now);
        self.provisions.forget(key);
        self.memories.get_mut(key).into_iter().for_each(|memory| memory.start_over());
    }

    fn update_account(&mut self, key: &Key, now: Time) {
        let context = self.basis.context(now);
        let Some(workload) = context.store.get::<Workload>(key) else { return };
        let account = self.accounts.entry(key.clone()).or_default();
        let (local_queue, contribution) = (workload.local_queue(), QueueContribution::of(workload));
        if account.uid.is_empty()
            || (&account.local_queue, &account.contribution) != (&local_queue, &contribution)
        {
            let old = Some((&account.local_queue, &account.contribution)).filter(|_| !account.uid.is_empty());
            self.queues.book(&mut self.agenda, key, old, Some((&local_queue, &contribution)), now);
            (account.uid, account.local_queue, account.contribution) =
                (workload.metadata.uid.clone(), local_queue, contribution);
        }
        account.due_at = None;
        let owner = context.owner(workload, account.is_owner_certain);
        account.is_owner_certain |= matches!(owner, Owner::Job(_));
        if !context.config.is_queueing {
            return;
        }
        let owner = owner.for_queueing(workload);
        // Its successor's reservation covers its pods too.
        if self.families.successor(context.store, key).is_some() {
            self.starting.remove(key);
            return self.scheduler.remove(key);
        }
        let target = Task::workload(key).target();
        let unwritable_until = self.flights.unwritable_until(&target, now);
        // Stored quota stays charged for as long as the job could use it, whether the end can be stored or not.
        let is_over = matches!(owner, Owner::Gone) || owner.job().is_some_and(Job::is_finished);
        let reservation = queueing::reservation(context, workload);
        if let Some(mut reserved) = reservation.filter(|_| !is_over || unwritable_until.is_none()) {
            (account.verdict, account.inadmissible) = (None, None);
            account.preemption.take_if(|_| reserved.evicted);
            reserved.evicted |= account.preemption.is_some();
            self.scheduler.set_reserved(reserved);
            // No timeout ends the wait for a worker or an earlier run, so it must not block the admission of others.
            let is_waiting = Placement::of(&workload.status).is_some_and(|it| it.awaited().is_some())
                || earlier_run::exists(&workload.status);
            match is_waiting || workload.status.conditions.is_true(keys::PODS_READY) {
                true => self.starting.remove(key),
                false => self.starting.insert(key.clone()),
            };
            return;
        }
        // A Workload whose writes fail must not sit on quota that others could use.
        let cause = self.flights.pause(&target, now).map(|setback| setback.cause);
        account.due_at = unwritable_until;
        let bar = match account.due_at {
            // Storing this message is the trial: once that succeeds, the Workload is back in line.
            Some(_) => Some(InadmissibleReason::Unfit(UNWRITABLE.into())),
            None => (cause == Some(Cause::Refusal)).then_some(InadmissibleReason::Resting),
        };
        let may_land = account.reserved_on == workload.metadata.resource_version;
        if matches!(account.verdict, Some(UnstoredVerdict::Reserve(_))) {
            if may_land && bar.is_none() {
                return;
            }
            account.verdict = None;
            if cause != Some(Cause::Refusal) && may_land {
                account.in_doubt_until = now + LATEST_LANDING;
            }
        }
        if may_land && now < account.in_doubt_until {
            (account.inadmissible, account.due_at) = (bar, Some(account.in_doubt_until));
            return;
        }
        account.preemption = None;
        self.starting.remove(key);
        let place = queueing::place_in_line(context, workload, owner, |name| self.queues.queue_state(name));
        match place.and_then(|pending| bar.map_or(Ok(pending), Err)) {
            Ok(mut pending) => {
                if let Some(queue) = context.store.named::<ClusterQueue>(&pending.cluster_queue) {
                    let job = owner.job().map(|job| &job.metadata);
                    pending.demand.flavors_out_of_reach =
                        crate::federation::flavors_out_of_reach(context.store, queue, job);
                }
                account.inadmissible = None;
                self.scheduler.set_pending(pending);
            }
            Err(inadmissible) => {
                (account.verdict, account.inadmissible) = (None, Some(inadmissible));
                self.scheduler.remove(key);
            }
        }
    }
}
