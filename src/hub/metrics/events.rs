//! Counting what happens: stored changes, replies, and the scheduler's verdicts.

use std::time::Duration;

use super::{DELETIONS_PER_SWEEP, Meter, meters_local_queue};
use crate::api::{Intent, Key, Outcome, Placement, Resource, Site, Target, Workload, keys};
use crate::hub::in_flight::PendingRequest;
use crate::hub::reader::Reply;
use crate::metrics::{CountedQueues, Transition, kueue, own};
use crate::queueing::scheduler::{Scheduler, Verdict};
use crate::quota::NodeKind;
use crate::store::{Context, Delta, Store};
use crate::topology::NodePod;

impl Meter {
    /// The store reports each change once, whether a reply or the watch brought it.
    pub fn count_change(&mut self, context: Context, scheduler: &Scheduler, target: &Target, delta: &Delta) {
        if target.site != Site::Local {
            return;
        }
        match target.resource {
            Resource::WORKLOAD => self.count_workload(context, scheduler, delta),
            Resource::NODE_POD => self.count_gate_removal(context, scheduler, delta),
            Resource::CLUSTER_QUEUE | Resource::LOCAL_QUEUE | Resource::COHORT | Resource::WORKER
                if delta.new.is_none() =>
            {
                self.deletions += 1;
                if self.deletions >= DELETIONS_PER_SWEEP {
                    self.sweep_series(context.store, context.config, scheduler);
                }
            }
            _ => {}
        }
    }

    pub fn count_reply(
        &mut self,
        context: Context,
        target: &Target,
        pending: &PendingRequest,
        outcome: &Outcome<Reply>,
    ) {
        let verb = pending.verb.split(' ').next().unwrap_or_default();
        let result = match outcome {
            Outcome::Stored(_) | Outcome::Gone => "success",
            Outcome::Conflict => "conflict",
            Outcome::Refused(_) => "refused",
            Outcome::Failed(_) => "failed",
        };
        let (series, seconds) = (&mut self.series, context.now.since(pending.sent_at).as_secs_f64());
        let Site::Worker(worker) = &target.site else {
            series.add(&own::LOCAL_REQUESTS, &[verb, result], 1.0);
            return series.add(&own::LOCAL_LATENCY, &[verb], seconds);
        };
        series.add(&own::WORKER_REQUESTS, &[worker, verb, result], 1.0);
        series.add(&own::WORKER_LATENCY, &[worker, verb], seconds);

        let Some(task) = pending.tasks.first().filter(|_| result == "success") else { return };
        let workload = context.store.get::<Workload>(&task.key);
        if pending.intent == Intent::Delete {
            let reason = match workload {
                _ if task.resource != Resource::WORKLOAD => "unwanted",
                None => "orphaned",
                Some(workload) if workload.status.is_finished() => "finished",
                // The copies may go before the Workload has caught up with its job.
                Some(workload)
                    if context.owner(workload, false).job().is_some_and(|job| job.is_finished()) =>
                {
                    "finished"
                }
                Some(_) => "unwanted",
            };
            series.add(&own::COLLECTED, &[worker, target.resource.kind, reason], 1.0);
        } else if let Some(queue) =
            workload.and_then(|it| it.status.cluster_queue().or_else(|| context.store.cluster_queue_of(it)))
            && (pending.intent, target.resource) == (Intent::Create, Resource::WORKLOAD)
        {
            series.add(&kueue::DISPATCHES, &[queue, worker], 1.0);
        }
    }

    /// A preemption is counted here, because nothing that is stored names the preemptor's queue.
    pub fn count_verdicts(&mut self, store: &Store, verdicts: &[Verdict]) {
        for verdict in
            verdicts.iter().filter(|it| !matches!(it, Verdict::Offer { .. } | Verdict::Place { .. }))
        {
            *self.attempt.get_or_insert(false) |= matches!(verdict, Verdict::Reserve { .. });
            if let Verdict::Preempt { preemptor, reason, .. } = verdict
                && let Some(queue) =
                    store.get(preemptor).and_then(|workload| store.cluster_queue_of(workload))
            {
                self.series.add(&kueue::PREEMPTIONS, &[queue, reason.as_str()], 1.0);
            }
        }
    }

    /// `duration` is that of the hub's last round of decisions.
    pub fn count_step(&mut self, duration: Duration) {
        if let Some(has_reserved) = self.attempt.take() {
            let result = [if has_reserved { "success" } else { "inadmissible" }];
            self.series.add(&kueue::ATTEMPTS, &result, 1.0);
            self.series.add(&kueue::ATTEMPT_DURATION, &result, duration.as_secs_f64());
        }
    }

    fn count_workload(&mut self, context: Context, scheduler: &Scheduler, delta: &Delta) {
        let [old, new] = delta.both::<Workload>();
        if let Some(usage) = &mut self.usage {
            usage.observe(&delta.key, new, context.now);
        }
        match (old, new) {
            (Some(old), Some(new)) if old.metadata.uid == new.metadata.uid => {
                let transition = Transition { old, new, now: context.now };
                self.count_dispatch(&delta.key, &transition);
                if context.config.is_queueing {
                    self.count_queueing(context, scheduler, &transition);
                }
            }
            (_, new) => {
                self.reserved_at.remove(&delta.key);
                new.into_iter().for_each(|workload| self.count_creation(context, workload));
            }
        }
    }

    fn count_gate_removal(&mut self, context: Context, scheduler: &Scheduler, delta: &Delta) {
        if let [Some(old), Some(new)] = delta.both::<NodePod>()
            && let (Some(gate), None, Some(queued)) =
                (old.placement_gate(), new.placement_gate(), &new.queued)
            && let Some(key) = scheduler.nodes().placed_as(&queued.workload).first()
            && let Some(workload) = context.store.get::<Workload>(key).filter(|it| it.status.is_admitted())
            && let Some((queue, admitted)) =
                workload.status.cluster_queue().zip(workload.status.conditions.get(keys::ADMITTED))
        {
            let is_group = workload.metadata.annotation(keys::GROUP_WORKLOAD).is_some().to_string();
            let seconds = context.now.since(admitted.last_transition_time).as_secs_f64();
            self.series.add(&kueue::GATE_REMOVAL, &[gate, queue, &is_group], seconds);
        }
    }

    fn count_creation(&mut self, context: Context, workload: &Workload) {
        // A Workload with conditions is only new to this hub, and an edited job's is not its first.
        if context.config.is_queueing
            && context.config.gates.creation_latency_metric
            && workload.status.conditions.is_empty()
            && let Some(job) = context.owner(workload, false).job().filter(|job| job.metadata.generation <= 1)
            && let Some((start, end)) =
                job.metadata.creation_timestamp.zip(workload.metadata.creation_timestamp)
        {
            let seconds = end.since(start).as_secs_f64();
            self.series.add(&kueue::CREATION_LATENCY, &[job.kind.resource().kind], seconds);
        }
    }

    fn count_queueing(&mut self, context: Context, scheduler: &Scheduler, transition: &Transition) {
        let (store, Transition { old, new, .. }) = (context.store, transition);
        let held = new.status.cluster_queue().or(old.status.cluster_queue());
        let Some(cluster) = held.or_else(|| store.cluster_queue_of(new)) else { return };
        let local = Some(new.local_queue())
            .filter(|key| store.get(key).is_some_and(|queue| meters_local_queue(context.config, queue)));
        let series = &mut self.series;
        transition.count(&CountedQueues { cluster, local }, series);
        if context.config.gates.cohort_metrics && transition.turned_true(keys::ADMITTED).is_some() {
            for cohort in scheduler.cohorts_above(NodeKind::Queue, cluster) {
                series.add(&kueue::COHORT_ADMISSIONS, &[cohort, transition.priority_class()], 1.0);
            }
        }
    }

    fn count_dispatch(&mut self, key: &Key, transition: &Transition) {
        let (old, new) = (&transition.old.status, &transition.new.status);
        if let Some(winner) = new.cluster_name.as_deref().filter(|_| new.cluster_name != old.cluster_name) {
            let stored = old.holding(keys::QUOTA_RESERVED).map(|reserved| reserved.last_transition_time);
            let start = self.reserved_at.remove(key).or(stored).unwrap_or(transition.now);
            self.series.add(&own::DISPATCH_DURATION, &[winner], transition.now.since(start).as_secs_f64());
            self.series.add(&kueue::WINS, &[new.cluster_queue().unwrap_or_default(), winner], 1.0);
        } else if !new.has_quota() || new.is_admitted() || new.is_finished() {
            self.reserved_at.remove(key);
        } else if !old.has_quota() {
            self.reserved_at.insert(key.clone(), transition.now);
        }
        let lost = |status| Placement::of(status).filter(Placement::is_lost);
        if let Some(placement) = lost(new).filter(|placement| lost(old).as_ref() != Some(placement)) {
            self.series.add(&own::FAILOVERS, &[&placement.cluster], 1.0);
        }
    }
}
