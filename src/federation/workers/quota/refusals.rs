//! The offers that one worker has declined and still holds. They speak for the jobs behind them in line.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::api::Key;
use crate::quota::{Demand, WINDOW};

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// The manager's.
    pub cluster_queue: String,
    pub demand: Demand,
    pub priority: i32,
    /// The estimate had promised room, and went on doing so.
    pub is_against_estimate: bool,
}

#[derive(Default)]
pub struct Refusals {
    by_queue: HashMap<String, BTreeMap<Key, Refusal>>,
    queue_of: HashMap<Key, String>,
}

impl Refusals {
    /// Returns whether that is news.
    pub(super) fn set(&mut self, workload: &Key, new: Option<Refusal>) -> bool {
        let mut old = None;
        if let Some(queue) = self.queue_of.remove(workload)
            && let Some(refusals) = self.by_queue.get_mut(&queue)
        {
            old = refusals.remove(workload);
            if refusals.is_empty() {
                self.by_queue.remove(&queue);
            }
        }
        let is_news = old != new;
        if let Some(new) = new {
            self.queue_of.insert(workload.clone(), new.cluster_queue.clone());
            self.by_queue.entry(new.cluster_queue.clone()).or_default().insert(workload.clone(), new);
        }
        is_news
    }

    /// Whether the worker has said no to such a Workload, or has as many offers as it is to get.
    pub fn has_answered(&self, queue: &str, demand: &Demand, priority: i32) -> bool {
        self.by_queue.get(queue).is_some_and(|all| all.len() >= WINDOW)
            || self.speaking_for(queue, demand, priority).next().is_some()
    }

    /// Whether room by the estimate has turned out to be none for such a Workload.
    pub fn disputes(&self, queue: &str, demand: &Demand, priority: i32) -> bool {
        self.speaking_for(queue, demand, priority).any(|refusal| refusal.is_against_estimate)
    }

    fn speaking_for(&self, queue: &str, demand: &Demand, priority: i32) -> impl Iterator<Item = &Refusal> {
        let local_queue = |demand: &Demand| demand.reach.as_ref().map(|reach| reach.local_queue.clone());
        self.by_queue.get(queue).into_iter().flat_map(BTreeMap::values).filter(move |refusal| {
            priority <= refusal.priority
                && local_queue(demand) == local_queue(&refusal.demand)
                && demand.is_at_least(&refusal.demand)
        })
    }
}
