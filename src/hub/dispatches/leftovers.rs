//! The copies that stay on the workers although no job is placed there: finished ones, whose number is
//! bounded, and running ones that the manager cannot account for, which are listed.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::api::{Key, Time, Unaccounted};
use crate::federation::{KeptByWorker, LeftoverCopies};
use crate::hub::work_queue::{Task, WorkQueue};
use crate::hub::workers::COALESCING;

#[derive(Default)]
pub struct LeftoverIndex {
    of_workload: HashMap<Key, LeftoverCopies>,
    kept: KeptByWorker,
    with_unaccounted: BTreeSet<Key>,
}

impl LeftoverIndex {
    /// Returns the Workloads whose finished copy must go, because its worker now has too many.
    pub fn set(&mut self, key: &Key, new: LeftoverCopies, now: Time, work: &mut WorkQueue) -> Vec<Key> {
        let old = self.of_workload.remove(key).unwrap_or_default();
        if old.unaccounted != new.unaccounted {
            for (worker, _) in old.unaccounted.iter().chain(&new.unaccounted) {
                work.at(Task::worker(worker), now + COALESCING);
            }
            match new.unaccounted.is_empty() {
                true => self.with_unaccounted.remove(key),
                false => self.with_unaccounted.insert(key.clone()),
            };
        }
        for (worker, end) in &old.kept {
            self.kept.remove(worker, *end, key);
        }
        let surplus =
            new.kept.iter().filter_map(|(worker, end)| self.kept.insert(worker, *end, key)).collect();
        if new != LeftoverCopies::default() {
            self.of_workload.insert(key.clone(), new);
        }
        surplus
    }

    pub fn unaccounted_on(&self, worker: &str) -> Unaccounted {
        let all = self.with_unaccounted.iter().filter_map(|key| self.of_workload.get(key));
        let there = all.flat_map(|it| &it.unaccounted).filter(|(name, _)| **name == *worker);
        Unaccounted::new(there.map(|(_, copy)| copy).collect())
    }
}
