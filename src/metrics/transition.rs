//! What the difference between two stored versions of a Workload adds to the queues' metrics.

use super::{PerQueue, Series, kueue};
use crate::api::{Condition, Key, Time, Workload, keys};

pub struct Transition<'a> {
    pub old: &'a Workload,
    pub new: &'a Workload,
    pub now: Time,
}

/// Where a Workload is counted.
pub struct CountedQueues<'a> {
    pub cluster: &'a str,
    /// Unset if the LocalQueue has no metrics.
    pub local: Option<Key>,
}

impl Transition<'_> {
    pub fn turned_true(&self, type_: &str) -> Option<&Condition> {
        self.new.status.holding(type_).filter(|_| !self.old.status.conditions.is_true(type_))
    }

    pub fn priority_class(&self) -> &str {
        self.new.spec.priority_class_ref.as_ref().map_or("", |class| &class.name)
    }

    pub fn count(&self, queues: &CountedQueues, series: &mut Series) {
        let (status, class) = (&self.new.status, [self.priority_class()]);
        let mut add = |metric, value| queues.add(series, metric, &class, value);
        let queued = status.conditions.get(keys::REQUEUED).map(|requeued| requeued.last_transition_time);
        let waited = self.seconds_since(queued.or(self.new.metadata.creation_timestamp));
        if self.turned_true(keys::QUOTA_RESERVED).is_some() {
            add(&kueue::RESERVATIONS, 1.0);
            add(&kueue::RESERVATION_WAIT, waited);
        }
        if self.turned_true(keys::ADMITTED).is_some() {
            add(&kueue::ADMISSIONS, 1.0);
            add(&kueue::ADMISSION_WAIT, waited);
            if !status.admission_checks.is_empty() {
                add(&kueue::CHECKS_WAIT, self.seconds_held(keys::QUOTA_RESERVED).unwrap_or(0.0));
            }
        }
        // Pods that recover from a failure have not waited in the queue again.
        if self.turned_true(keys::PODS_READY).is_some_and(|ready| ready.reason != keys::RECOVERED) {
            add(&kueue::READY_WAIT, waited);
            add(&kueue::ADMITTED_READY_WAIT, self.seconds_held(keys::ADMITTED).unwrap_or(0.0));
        }
        if self.turned_true(keys::FINISHED).is_some() {
            add(&kueue::FINISHES, 1.0);
        }
        if self.old.status.has_quota() || status.has_quota() {
            self.count_evictions(queues, series);
        }
    }

    /// Reads `schedulingStats`, which keeps apart the reason and cause that the `Evicted` condition joins.
    fn count_evictions(&self, queues: &CountedQueues, series: &mut Series) {
        let (old, new, class) = (&self.old.status, &self.new.status, self.priority_class());
        for entry in new.scheduling_stats.iter().flat_map(|stats| &stats.evictions) {
            let (reason, cause) = (entry.reason.as_str(), entry.underlying_cause.as_str());
            let before = (old.scheduling_stats.iter().flat_map(|stats| &stats.evictions))
                .find(|earlier| earlier.reason == reason && earlier.underlying_cause == cause)
                .map_or(0, |earlier| earlier.count);
            if entry.count <= before {
                continue;
            }
            let added = f64::from(entry.count) - f64::from(before);
            queues.add(series, &kueue::EVICTIONS, &[reason, cause, class], added);
            if before == 0 {
                series.add(&kueue::FIRST_EVICTIONS, &[queues.cluster, reason, cause, class], 1.0);
            }
            if let Some(seconds) = self.seconds_held(keys::PODS_READY) {
                series.add(&kueue::READY_UNTIL_EVICTED, &[queues.cluster, reason, cause], seconds);
            }
        }
        if let Some(eviction) = new.holding(keys::EVICTED).filter(|_| old.has_quota() && !new.has_quota()) {
            let seconds = self.seconds_held(keys::EVICTED).unwrap_or(0.0);
            series.add(&kueue::EVICTION_LATENCY, &[queues.cluster, &eviction.reason], seconds);
        }
    }

    /// For how long the condition was true before this change, if it was.
    fn seconds_held(&self, type_: &str) -> Option<f64> {
        self.old.status.holding(type_).map(|held| self.seconds_since(Some(held.last_transition_time)))
    }

    fn seconds_since(&self, start: Option<Time>) -> f64 {
        start.map_or(0.0, |start| self.now.since(start).as_secs_f64())
    }
}

impl CountedQueues<'_> {
    pub fn add(&self, series: &mut Series, metric: &'static PerQueue, rest: &[&str], value: f64) {
        series.add_for_cluster_queue(metric, self.cluster, rest, value);
        if let Some(key) = &self.local {
            series.add_for_local_queue(metric, key, rest, value);
        }
    }
}
