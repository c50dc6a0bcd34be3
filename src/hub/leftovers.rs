//! The copies that stay on the workers although no job is placed there: finished ones, whose number is
//! bounded, and running ones that the manager cannot account for, which are listed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;

use super::Hub;
use super::agenda::Task;
use super::rooms::COALESCING;
use crate::api::{Key, Resource, Time, Unaccounted};
use crate::federation::{LeftoverCopies, MOST_KEPT};

#[derive(Default)]
pub struct LeftoverIndex {
    of_workload: HashMap<Key, LeftoverCopies>,
    /// For each worker, the Workloads whose finished copy stays there, oldest first.
    kept: BTreeMap<Arc<str>, BTreeSet<(Time, Key)>>,
    with_unaccounted: BTreeSet<Key>,
}

impl LeftoverIndex {
    pub fn unaccounted_on(&self, worker: &str) -> Unaccounted {
        let all = self.with_unaccounted.iter().filter_map(|key| self.of_workload.get(key));
        let there = all.flat_map(|it| &it.unaccounted).filter(|(name, _)| **name == *worker);
        Unaccounted::new(there.map(|(_, copy)| copy).collect())
    }
}

impl Hub {
    pub(super) fn note_leftovers(&mut self, key: &Key, new: LeftoverCopies, now: Time) {
        let index = &mut self.leftovers;
        let old = index.of_workload.remove(key).unwrap_or_default();
        if old.unaccounted != new.unaccounted {
            for (worker, _) in old.unaccounted.iter().chain(&new.unaccounted) {
                self.agenda.at(Task::new(Resource::WORKER, &Key::global(worker)), now + COALESCING);
            }
            match new.unaccounted.is_empty() {
                true => index.with_unaccounted.remove(key),
                false => index.with_unaccounted.insert(key.clone()),
            };
        }
        for (worker, end) in &old.kept {
            index.kept.get_mut(worker).map(|kept| kept.remove(&(*end, key.clone())));
        }
        for (worker, end) in &new.kept {
            let kept = index.kept.entry(worker.clone()).or_default();
            kept.insert((*end, key.clone()));
            if kept.len() > MOST_KEPT
                && let Some((_, oldest)) = kept.pop_first()
            {
                self.memories.get_mut(&oldest).into_iter().for_each(|memory| memory.is_surplus = true);
                self.agenda.now(Task::workload(&oldest));
            }
        }
        if new != LeftoverCopies::default() {
            index.of_workload.insert(key.clone(), new);
        }
    }
}
