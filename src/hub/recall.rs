//! A manager replaces a Workload copy that its worker has evicted, and the new one lacks the worker's marks.
//! If the worker forgot what it adds to the pods, it would admit and evict such a job for ever.

use std::collections::VecDeque;
use std::time::Duration;

use foldhash::HashMap;

use crate::api::{AddedRequests, Key, PodSet, Time, Workload, keys};

const PERIOD: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct RecalledAdditions {
    by_workload: HashMap<Key, Evicted>,
    oldest_first: VecDeque<(Key, Time)>,
}

struct Evicted {
    pod_sets: Vec<PodSet>,
    added: AddedRequests,
    seen_at: Time,
}

impl RecalledAdditions {
    /// Notes what an evicted copy has, and returns what an earlier one with the same templates had.
    pub fn observe(&mut self, workload: &Workload, now: Time) -> AddedRequests {
        while let Some((key, seen_at)) = self.oldest_first.pop_front_if(|(_, at)| now.since(*at) >= PERIOD) {
            if self.by_workload.get(&key).is_some_and(|it| it.seen_at == seen_at) {
                self.by_workload.remove(&key);
            }
        }
        let (meta, pod_sets) = (&workload.metadata, &workload.spec.pod_sets);
        if meta.label(keys::ORIGIN).is_none() {
            return AddedRequests::default();
        }
        let (key, own) = (meta.key(), AddedRequests::of(meta));
        let is_alike = |it: &&Evicted| workload.has_templates_of(&it.pod_sets);
        let recalled =
            self.by_workload.get(&key).filter(is_alike).map(|it| it.added.clone()).unwrap_or_default();
        if workload.status.is_evicted() && !own.is_empty() {
            let evicted = Evicted { pod_sets: pod_sets.clone(), added: own.with(&recalled), seen_at: now };
            self.by_workload.insert(key.clone(), evicted);
            self.oldest_first.push_back((key, now));
        }
        recalled
    }
}
