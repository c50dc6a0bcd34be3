//! The annotations by which people take a worker out of use: cordon, drain and out of service.

use std::time::Duration;

use crate::api::{DrainDeadline, MultiKueueCluster, Plan, Time, WorkerReason, keys};
use crate::store::{Context, Store};

/// Why the worker gets no new work from anyone.
pub fn why_closed(store: &Store, worker: &str) -> Option<WorkerReason> {
    why_marked(store, worker)
        .or_else(|| annotation(store, worker, keys::CORDON).map(|why| WorkerReason::Cordoned { why }))
}

/// Why its running jobs must leave it too. During a grace period, a drain is no more than a cordon.
pub fn why_drained(Context { store, now, .. }: Context, worker: &str) -> Option<WorkerReason> {
    let deadline = DrainDeadline::of(&store.named::<MultiKueueCluster>(worker)?.metadata);
    let is_due = is_out_of_service(store, worker) || deadline.is_some_and(|it| it.has_passed(now));
    why_marked(store, worker).filter(|_| is_due)
}

/// Whether a drain's grace period has run out. If one is running, asks to be woken at its end.
pub fn is_grace_over(cluster: &MultiKueueCluster, now: Time, plan: &mut Plan) -> bool {
    let deadline = DrainDeadline::of(&cluster.metadata).and_then(DrainDeadline::time);
    deadline.is_some_and(|deadline| plan.has_elapsed(deadline, Duration::ZERO, now))
}

fn why_marked(store: &Store, worker: &str) -> Option<WorkerReason> {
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
