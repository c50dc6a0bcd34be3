//! A Workload's place among those that wait for the same ClusterQueue.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::state::JobState;
use crate::api::{EvictionReason, Time, Workload, keys};
use crate::store::Store;

pub struct QueueOrder<'a> {
    store: &'a Store,
    by_queue: HashMap<&'a str, Vec<&'a Workload>>,
    is_whole: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Position {
    /// From 1.
    pub place: usize,
    pub length: usize,
    /// Other namespaces could not be read, so both numbers may be higher.
    pub namespace_only: bool,
}

impl<'a> QueueOrder<'a> {
    /// `is_whole` if the store has the Workloads and LocalQueues of every namespace.
    pub fn new(store: &'a Store, is_whole: bool) -> Self {
        let mut by_queue = HashMap::<_, Vec<_>>::new();
        for workload in store.all().filter(|workload| is_queued(workload)) {
            if let Some(queue) = store.cluster_queue_of(workload) {
                by_queue.entry(queue).or_default().push(workload);
            }
        }
        by_queue.values_mut().for_each(|line| line.sort_by_key(|workload| rank(workload)));
        Self { store, by_queue, is_whole }
    }

    pub fn store(&self) -> &'a Store {
        self.store
    }

    pub fn position(&self, workload: &'a Workload) -> Option<Position> {
        let (line, index) = self.locate(workload)?;
        Some(Position { place: index + 1, length: line.len(), namespace_only: !self.is_whole })
    }

    /// The head of the line comes first.
    pub fn ahead_of(&self, workload: &'a Workload) -> &[&'a Workload] {
        self.locate(workload).and_then(|(line, index)| line.get(..index)).unwrap_or_default()
    }

    fn locate(&self, workload: &'a Workload) -> Option<(&[&'a Workload], usize)> {
        let line = self.by_queue.get(self.store.cluster_queue_of(workload)?)?;
        Some((line, line.binary_search_by_key(&rank(workload), |other| rank(other)).ok()?))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace_only {
            true => write!(f, ">={}", self.place),
            false => write!(f, "{}/{}", self.place, self.length),
        }
    }
}

pub fn is_queued(workload: &Workload) -> bool {
    JobState::of(workload) == JobState::Queued
}

/// The scheduler's order under the default `requeuingStrategy`, since its configuration is not known here.
fn rank(workload: &Workload) -> (Reverse<i32>, Option<Time>, &str) {
    let is_sent_back = matches!(
        workload.status.eviction_reason(),
        Some(EvictionReason::AdmissionCheck | EvictionReason::PodsReadyTimeout)
    );
    let sent_back = workload.status.holding(keys::EVICTED).filter(|_| is_sent_back);
    let since =
        sent_back.map(|eviction| eviction.last_transition_time).or(workload.metadata.creation_timestamp);
    (Reverse(workload.priority()), since, &workload.metadata.uid)
}
