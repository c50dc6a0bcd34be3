//! Passing over, for a while, the workers that have failed one Workload.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::api::{Time, WorkerReason, backoff};

const FIRST: Duration = Duration::from_secs(2);
const LONGEST: Duration = Duration::from_secs(300);
/// The most of a worker's own requeuing delay that is honoured.
const LONGEST_PROLONGED: Duration = Duration::from_secs(3600);
/// How long nobody is evicted for a Workload on a worker that would probably turn it away again.
pub const SPARING: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct WorkerBackoffs(BTreeMap<Arc<str>, WorkerBackoff>);

pub struct WorkerBackoff {
    pub why: WorkerReason,
    pub until: Time,
    count: u32,
    /// The worker has since considered a new copy.
    is_made_good: bool,
}

impl WorkerBackoff {
    /// Whether the worker would do the same again.
    pub fn is_final(&self) -> bool {
        matches!(self.why, WorkerReason::Deactivated { .. })
    }

    /// Whether a trial would show it, if the worker is about to do the same again.
    fn is_refusal(&self) -> bool {
        matches!(
            self.why,
            WorkerReason::Refused { .. } | WorkerReason::NameTaken { .. } | WorkerReason::NoTeam(_)
        )
    }

    /// One failure may have been a mishap, and a worker that evicts a job has taken it.
    fn spares_until(&self) -> Option<Time> {
        (self.count > 0 && !matches!(self.why, WorkerReason::Evicted { .. })).then(|| self.until + SPARING)
    }
}

impl WorkerBackoffs {
    /// Changes nothing while the worker is passed over already, so a decision can be repeated.
    pub fn start(&mut self, worker: &Arc<str>, why: WorkerReason, now: Time) {
        if self.current(worker, now).is_none() {
            let count = self.0.get(worker).map_or(0, |earlier| earlier.count.saturating_add(1));
            let mut new = WorkerBackoff {
                why,
                until: now + backoff(FIRST, LONGEST, count),
                count,
                is_made_good: false,
            };
            if new.is_final() {
                new.until = now + LONGEST;
            }
            self.0.insert(worker.clone(), new);
        }
    }

    pub fn prolong(&mut self, worker: &str, wanted: Duration, now: Time) {
        if let Some(backoff) = self.0.get_mut(worker) {
            backoff.until = backoff.until.max(now + wanted.min(LONGEST_PROLONGED));
        }
    }

    pub fn current(&self, worker: &str, now: Time) -> Option<&WorkerBackoff> {
        self.0.get(worker).filter(|backoff| now < backoff.until)
    }

    /// Also if its time is up.
    pub fn has_failed(&self, worker: &str) -> bool {
        self.0.contains_key(worker)
    }

    /// Whether it has failed, and has considered no copy since.
    pub fn is_in_doubt(&self, worker: &str) -> bool {
        self.last_failure(worker).is_some()
    }

    pub fn last_failure(&self, worker: &str) -> Option<&WorkerReason> {
        self.0.get(worker).filter(|backoff| !backoff.is_made_good).map(|backoff| &backoff.why)
    }

    pub fn make_good(&mut self, worker: &str) {
        self.0.get_mut(worker).into_iter().for_each(|backoff| backoff.is_made_good = true);
    }

    /// Refusals are left to a trial, unless the worker `has_passed` one and refused all the same.
    pub fn spares(&self, worker: &str, has_passed: bool, now: Time) -> bool {
        let backoff = self.0.get(worker).filter(|backoff| has_passed || !backoff.is_refusal());
        backoff.and_then(WorkerBackoff::spares_until).is_some_and(|until| now < until)
    }

    pub fn forget_refusal(&mut self, worker: &str) {
        self.0.retain(|name, backoff| **name != *worker || !backoff.is_refusal());
    }

    pub fn forget(&mut self, worker: &str) {
        self.0.remove(worker);
    }

    pub fn workers(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.keys()
    }

    pub fn ends(&self) -> impl Iterator<Item = Time> {
        self.0.values().flat_map(|backoff| [backoff.until].into_iter().chain(backoff.spares_until()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
