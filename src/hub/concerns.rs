//! Which Workloads a change in a worker concerns, so that one worker's trouble costs only its own jobs.

use std::sync::Arc;

use foldhash::HashMap;

use super::index::Index;
use crate::api::Key;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Concern {
    AnyWorker,
    /// It is placed there, and has no copy elsewhere.
    Only(Arc<str>),
}

#[derive(Default)]
pub struct Concerns {
    of_workload: HashMap<Key, Concern>,
    workloads: Index<Concern, Key>,
}

impl Concerns {
    pub fn set(&mut self, workload: &Key, concern: Option<Concern>) {
        if self.of_workload.get(workload) != concern.as_ref() {
            let old = match concern.clone() {
                Some(new) => self.of_workload.insert(workload.clone(), new),
                None => self.of_workload.remove(workload),
            };
            self.workloads.relink(workload, old, concern);
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.workloads.keys().flat_map(|concern| self.workloads.get(concern))
    }

    pub fn of_worker(&self, worker: &str) -> impl Iterator<Item = &Key> + use<'_> {
        self.workloads.get(&Concern::AnyWorker).chain(self.workloads.get(&Concern::Only(worker.into())))
    }
}
