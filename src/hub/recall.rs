//! A manager replaces a Workload copy that its worker has evicted, and the new one lacks the worker's marks.
//! If the worker forgot what it adds to the pods, it would admit and evict such a job for ever.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use crate::api::{AddedRequests, Key, Time, Workload, keys};

const PERIOD: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct RecalledAdditions {
    by_workload: HashMap<Key, (AddedRequests, Time)>,
    oldest_first: VecDeque<(Key, Time)>,
}

impl RecalledAdditions {
    /// Notes what an evicted copy has, and returns what any other lacks.
    pub fn observe(&mut self, workload: &Workload, now: Time) -> AddedRequests {
        while let Some((key, noted_at)) = self.oldest_first.pop_front_if(|(_, at)| now.since(*at) >= PERIOD) {
            if self.by_workload.get(&key).is_some_and(|(_, at)| *at == noted_at) {
                self.by_workload.remove(&key);
            }
        }
        let meta = &workload.metadata;
        if meta.label(keys::ORIGIN).is_none() {
            return AddedRequests::default();
        }
        let (key, own) = (meta.key(), AddedRequests::of(meta));
        let recalled = self.by_workload.get(&key).map(|(added, _)| added.clone()).unwrap_or_default();
        if workload.status.is_evicted() && !own.is_empty() {
            self.by_workload.insert(key.clone(), (own.with(&recalled), now));
            self.oldest_first.push_back((key, now));
        }
        recalled
    }
}
