//! The annotations by which people take a worker out of use: cordon, drain and out of service.

use crate::api::{MultiKueueCluster, WorkerReason, keys};
use crate::store::Store;

/// Why the worker gets no new work from anyone.
pub fn why_closed(store: &Store, worker: &str) -> Option<WorkerReason> {
    why_drained(store, worker)
        .or_else(|| annotation(store, worker, keys::CORDON).map(|why| WorkerReason::Cordoned { why }))
}

/// Why its running jobs must leave it too.
pub fn why_drained(store: &Store, worker: &str) -> Option<WorkerReason> {
    (annotation(store, worker, keys::OUT_OF_SERVICE).map(|why| WorkerReason::OutOfService { why }))
        .or_else(|| annotation(store, worker, keys::DRAIN).map(|why| WorkerReason::Draining { why }))
}

/// Whether a person has said that nothing runs there.
pub fn is_out_of_service(store: &Store, worker: &str) -> bool {
    annotation(store, worker, keys::OUT_OF_SERVICE).is_some()
}

fn annotation(store: &Store, worker: &str, name: &str) -> Option<String> {
    store.named::<MultiKueueCluster>(worker)?.metadata.annotation(name).map(str::to_owned)
}
