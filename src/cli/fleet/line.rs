//! A Workload's place among those that wait for the same ClusterQueue.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use anyhow::Result;
use serde::Serialize;

use super::{State, read, read_if_allowed, within};
use crate::api::{LocalQueue, Resource, Time, Workload, keys};
use crate::cluster::Client;
use crate::store::Store;

pub struct Lines<'a> {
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

impl<'a> Lines<'a> {
    /// Reads the Workloads and LocalQueues of `namespace`. If one of them is in line, reads those of the
    /// other namespaces too, where the caller may.
    pub async fn read(client: &Client, namespace: Option<&str>, store: &'a mut Store) -> Result<Self> {
        read(client, &within(Resource::WORKLOAD, namespace), store).await?;
        read_if_allowed(client, &within(Resource::LOCAL_QUEUE, namespace), store).await?;
        let is_whole = namespace.is_none()
            || (store.all().any(is_queued)
                && read_if_allowed(client, &within(Resource::LOCAL_QUEUE, None), store).await?
                && read_if_allowed(client, &within(Resource::WORKLOAD, None), store).await?);
        let store = &*store;
        let mut by_queue = HashMap::<_, Vec<_>>::new();
        for workload in store.all().filter(|workload| is_queued(workload)) {
            if let Some(queue) = cluster_queue(store, workload) {
                by_queue.entry(queue).or_default().push(workload);
            }
        }
        by_queue.values_mut().for_each(|line| line.sort_by_key(|workload| rank(workload)));
        Ok(Self { store, by_queue, is_whole })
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
        let line = self.by_queue.get(cluster_queue(self.store, workload)?)?;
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

pub fn cluster_queue<'a>(store: &'a Store, workload: &'a Workload) -> Option<&'a str> {
    let by_local_queue = || store.get::<LocalQueue>(&workload.local_queue())?.spec.cluster_queue.as_deref();
    workload.status.cluster_queue().or_else(by_local_queue)
}

fn is_queued(workload: &Workload) -> bool {
    State::of(workload) == State::Queued
}

/// The scheduler's order under the default `requeuingStrategy`, since its configuration is not known here.
fn rank(workload: &Workload) -> (Reverse<i32>, Option<Time>, &str) {
    let sent_back = workload
        .status
        .holding(keys::EVICTED)
        .filter(|eviction| matches!(eviction.reason.as_str(), keys::BY_CHECK | keys::PODS_READY_TIMEOUT));
    let since =
        sent_back.map(|eviction| eviction.last_transition_time).or(workload.metadata.creation_timestamp);
    (Reverse(workload.priority()), since, &workload.metadata.uid)
}
