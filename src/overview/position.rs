//! A Workload's place among those that wait for the same ClusterQueue, as the visibility API tells it.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use crate::api::{Key, PendingWorkloadsSummary, Workload, keys};

#[derive(Clone, Default, PartialEq)]
pub struct Positions(HashMap<Key, Position>);

#[derive(Clone, Copy, PartialEq, Serialize)]
pub struct Position {
    /// From 1.
    pub place: usize,
    /// Stock Kueue does not tell it.
    pub length: Option<usize>,
}

impl Positions {
    pub fn add(&mut self, page: &PendingWorkloadsSummary) {
        let length = page.metadata.annotation(keys::QUEUE_LENGTH).and_then(|text| text.parse().ok());
        for item in &page.items {
            let place = item.position_in_cluster_queue.saturating_add(1);
            self.0.insert(item.metadata.key(), Position { place, length });
        }
    }

    pub fn of(&self, workload: &Workload) -> Option<Position> {
        self.0.get(&workload.metadata.key()).copied().filter(|_| may_be_in_line(workload))
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.place)?;
        self.length.map_or(Ok(()), |length| write!(f, "/{length}"))
    }
}

pub fn may_be_in_line(workload: &Workload) -> bool {
    workload.spec.active && !workload.status.has_quota() && !workload.status.is_finished()
}
