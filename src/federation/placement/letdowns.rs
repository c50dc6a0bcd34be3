//! What is remembered of the times that a Workload has given its quota back.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::backoff::SPARING;
use crate::api::{Plan, Time, backoff};

/// How long a letdown counts for.
const MEMORY: Duration = Duration::from_secs(300);
/// Each costs two writes, so those that follow closely on another are paced.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Letdowns {
    /// How many came before the last, its time, and the `resourceVersion` that it was decided on.
    last: Option<(u32, Time, String)>,
    /// Workers that have declined the Workload although the estimate said that they had room.
    disputes: BTreeMap<Arc<str>, Dispute>,
}

struct Dispute {
    since: Time,
    /// The worker has said that its quota is in use, so victims might help.
    is_about_room: bool,
}

impl Letdowns {
    pub fn is_empty(&self) -> bool {
        self.last.is_none() && self.disputes.is_empty()
    }

    /// Counts one, if it is due, and returns how many came shortly before. A decision can be repeated.
    pub fn begin(&mut self, version: &str, now: Time, plan: &mut Plan) -> Option<u32> {
        let earlier = match self.last.as_ref().filter(|(_, time, _)| now.since(*time) < MEMORY) {
            Some((earlier, _, decided_on)) if decided_on == version => return Some(*earlier),
            Some((earlier, time, _)) => plan
                .has_elapsed(*time, backoff(FIRST_PAUSE, LONGEST_PAUSE, *earlier), now)
                .then_some(earlier.saturating_add(1))?,
            None => 0,
        };
        self.last = Some((earlier, now, version.to_owned()));
        Some(earlier)
    }

    pub fn dispute(&mut self, worker: Arc<str>, is_about_room: bool, now: Time) {
        self.disputes.insert(worker, Dispute { since: now, is_about_room });
    }

    pub fn settle(&mut self, worker: &str) {
        self.disputes.remove(worker);
    }

    /// A dispute does not run out while the worker `has_copy`, and so can say itself that it has room.
    pub fn is_disputed(&self, worker: &str, has_copy: bool, now: Time) -> bool {
        self.disputes.get(worker).is_some_and(|it| has_copy || now < it.since + MEMORY)
    }

    pub fn spares(&self, worker: &str, has_copy: bool, now: Time) -> bool {
        self.disputes
            .get(worker)
            .is_some_and(|it| !it.is_about_room && (has_copy || now < it.since + SPARING))
    }

    pub fn ends(&self) -> impl Iterator<Item = Time> {
        self.disputes.values().flat_map(|it| [it.since + MEMORY, it.since + SPARING])
    }
}
