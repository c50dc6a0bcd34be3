//! Counting what happens: stored changes, replies, and the scheduler's verdicts.

use std::time::Duration;

use super::DELETIONS_PER_SWEEP;
use crate::api::{Key, Outcome, Resource, Site, Target, Time, Workload, keys};
use crate::federation::Placement;
use crate::hub::flights::{Flight, Intent};
use crate::hub::{Hub, Reply};
use crate::metrics::{Queues, Transition, kueue, own};
use crate::queueing::scheduler::Verdict;
use crate::quota::NodeKind;
use crate::store::{Delta, Store, typed};

impl Hub {
    /// The store reports each change once, whether a reply or the watch brought it.
    pub(in crate::hub) fn count_change(&mut self, target: &Target, delta: &Delta, now: Time) {
        if !self.is_metering() || target.site != Site::Local {
            return;
        }
        match target.resource {
            Resource::WORKLOAD => self.count_workload(delta, now),
            Resource::CLUSTER_QUEUE | Resource::LOCAL_QUEUE | Resource::COHORT | Resource::WORKER
                if delta.new.is_none() =>
            {
                self.meter.deletions += 1;
                if self.meter.deletions >= DELETIONS_PER_SWEEP {
                    self.sweep_series();
                }
            }
            _ => {}
        }
    }

    pub(in crate::hub) fn count_reply(
        &mut self,
        target: &Target,
        flight: &Flight,
        outcome: &Outcome<Reply>,
        now: Time,
    ) {
        if !self.is_metering() {
            return;
        }
        let verb = flight.verb.split(' ').next().unwrap_or_default();
        let result = match outcome {
            Outcome::Stored(_) | Outcome::Gone => "success",
            Outcome::Conflict => "conflict",
            Outcome::Refused(_) => "refused",
            Outcome::Failed(_) => "failed",
        };
        let (series, seconds) = (&mut self.meter.series, now.since(flight.sent_at).as_secs_f64());
        let Site::Worker(worker) = &target.site else {
            series.add(&own::LOCAL_REQUESTS, &[verb, result], 1.0);
            return series.add(&own::LOCAL_LATENCY, &[verb], seconds);
        };
        series.add(&own::WORKER_REQUESTS, &[worker, verb, result], 1.0);
        series.add(&own::WORKER_LATENCY, &[worker, verb], seconds);

        let Some(task) = flight.tasks.first().filter(|_| result == "success") else { return };
        let context = self.basis.context(now);
        let workload = context.store.get::<Workload>(&task.key);
        if flight.intent == Intent::Delete {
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
        } else if let Some(queue) = workload.and_then(|workload| workload.status.cluster_queue())
            && (flight.intent, target.resource) == (Intent::Create, Resource::WORKLOAD)
        {
            series.add(&kueue::DISPATCHES, &[queue, worker], 1.0);
        }
    }

    /// A preemption is counted here, because nothing that is stored names the preemptor's queue.
    pub(in crate::hub) fn count_verdicts(&mut self, verdicts: &[Verdict]) {
        if !self.is_metering() {
            return;
        }
        let store = &self.basis.store;
        for verdict in verdicts {
            *self.meter.attempt.get_or_insert(false) |= matches!(verdict, Verdict::Reserve { .. });
            if let Verdict::Preempt { preemptor, reason, .. } = verdict
                && let Some(queue) =
                    store.get(preemptor).and_then(|workload| cluster_queue_of(store, workload))
            {
                self.meter.series.add(&kueue::PREEMPTIONS, &[queue, reason], 1.0);
            }
        }
    }

    /// Tells how long the last [`Hub::poll`] took, since the hub has no clock.
    pub fn count_step(&mut self, duration: Duration) {
        if let Some(has_reserved) = self.meter.attempt.take() {
            let result = [if has_reserved { "success" } else { "inadmissible" }];
            self.meter.series.add(&kueue::ATTEMPTS, &result, 1.0);
            self.meter.series.add(&kueue::ATTEMPT_DURATION, &result, duration.as_secs_f64());
        }
    }

    fn count_workload(&mut self, delta: &Delta, now: Time) {
        let [old, new] = [&delta.old, &delta.new].map(|object| object.as_ref().and_then(typed::<Workload>));
        match (old, new) {
            (Some(old), Some(new)) if old.metadata.uid == new.metadata.uid => {
                let transition = Transition { old, new, now };
                self.count_dispatch(&delta.key, &transition);
                if self.basis.config.is_queueing {
                    self.count_queueing(&transition);
                }
            }
            (_, new) => {
                self.meter.reserved_at.remove(&delta.key);
                new.into_iter().for_each(|workload| self.count_creation(workload, now));
            }
        }
    }

    fn count_creation(&mut self, workload: &Workload, now: Time) {
        let context = self.basis.context(now);
        // A Workload with conditions is only new to this hub, and an edited job's is not its first.
        if context.config.is_queueing
            && context.config.gates.creation_latency_metric
            && workload.status.conditions.is_empty()
            && let Some(job) = context.owner(workload, false).job().filter(|job| job.metadata.generation <= 1)
            && let Some((start, end)) =
                job.metadata.creation_timestamp.zip(workload.metadata.creation_timestamp)
        {
            let seconds = end.since(start).as_secs_f64();
            self.meter.series.add(&kueue::CREATION_LATENCY, &[job.kind.resource().kind], seconds);
        }
    }

    fn count_queueing(&mut self, transition: &Transition) {
        let (store, Transition { old, new, .. }) = (&self.basis.store, transition);
        let held = new.status.cluster_queue().or(old.status.cluster_queue());
        let Some(cluster) = held.or_else(|| cluster_queue_of(store, new)) else { return };
        let local = Some(new.local_queue())
            .filter(|key| store.get(key).is_some_and(|queue| self.meters_local_queue(queue)));
        let series = &mut self.meter.series;
        transition.count(&Queues { cluster, local }, series);
        if self.basis.config.gates.cohort_metrics && transition.turned_true(keys::ADMITTED).is_some() {
            for cohort in self.scheduler.cohorts_above(NodeKind::Queue, cluster) {
                series.add(&kueue::COHORT_ADMISSIONS, &[cohort, transition.priority_class()], 1.0);
            }
        }
    }

    fn count_dispatch(&mut self, key: &Key, transition: &Transition) {
        let (meter, old, new) = (&mut self.meter, &transition.old.status, &transition.new.status);
        if let Some(winner) = new.cluster_name.as_deref().filter(|_| new.cluster_name != old.cluster_name) {
            let stored = old.holding(keys::QUOTA_RESERVED).map(|reserved| reserved.last_transition_time);
            let start = meter.reserved_at.remove(key).or(stored).unwrap_or(transition.now);
            meter.series.add(&own::DISPATCH_DURATION, &[winner], transition.now.since(start).as_secs_f64());
            meter.series.add(&kueue::WINS, &[new.cluster_queue().unwrap_or_default(), winner], 1.0);
        } else if !new.has_quota() || new.is_admitted() || new.is_finished() {
            meter.reserved_at.remove(key);
        } else if !old.has_quota() {
            meter.reserved_at.insert(key.clone(), transition.now);
        }
        let lost = |status| Placement::of(status).filter(Placement::is_lost);
        if let Some(placement) = lost(new).filter(|placement| lost(old).as_ref() != Some(placement)) {
            meter.series.add(&own::FAILOVERS, &[&placement.cluster], 1.0);
        }
    }
}

/// The ClusterQueue that the Workload's LocalQueue leads to.
fn cluster_queue_of<'a>(store: &'a Store, workload: &Workload) -> Option<&'a str> {
    store.local_queue_of(workload)?.spec.cluster_queue.as_deref()
}
