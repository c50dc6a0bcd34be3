//! Which Workloads a change in a worker concerns, so that one worker's trouble costs only its own jobs.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;

use crate::api::Key;
use crate::hub::index::Index;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WorkerInterest {
    AnyWorker,
    /// It is placed there, and has no copy elsewhere.
    Only(Arc<str>),
}

#[derive(Default)]
pub struct WorkerInterestIndex {
    of_workload: HashMap<Key, WorkerInterest>,
    workloads: Index<WorkerInterest, Key>,
}

impl WorkerInterestIndex {
    pub fn set(&mut self, workload: &Key, interest: Option<WorkerInterest>) {
        if self.of_workload.get(workload) != interest.as_ref() {
            let old = match interest.clone() {
                Some(new) => self.of_workload.insert(workload.clone(), new),
                None => self.of_workload.remove(workload),
            };
            self.workloads.relink(workload, old, interest);
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.workloads.keys().flat_map(|interest| self.workloads.get(interest))
    }

    pub fn of_any_worker(&self) -> impl Iterator<Item = &Key> {
        self.workloads.get(&WorkerInterest::AnyWorker)
    }

    pub fn of_worker(&self, worker: &str) -> impl Iterator<Item = &Key> + use<'_> {
        self.workloads
            .get(&WorkerInterest::AnyWorker)
            .chain(self.workloads.get(&WorkerInterest::Only(worker.into())))
    }
}
