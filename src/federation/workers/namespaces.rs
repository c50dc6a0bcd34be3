//! What a worker's queue demands of a Workload's namespace, and that namespace of its pods.

use crate::api::{ClusterQueue, Namespace, PendingReason, Resource, Workload};
use crate::quota::check_limit_ranges;
use crate::store::Store;

/// Read on a worker where the hub may, for trials in which no probe is answered.
pub const NAMESPACE_KINDS: [Resource; 2] = [Resource::NAMESPACE, Resource::LIMIT_RANGE];

/// Why the worker would not admit the Workload even with room. What the hub cannot read rules nothing out.
pub fn why_ruled_out(worker: &Store, workload: &Workload) -> Option<PendingReason> {
    let name = &workload.metadata.namespace;
    let queue = worker.cluster_queue_of(workload).and_then(|name| worker.named::<ClusterQueue>(name));
    if let Some((queue, namespace)) = queue.zip(worker.named::<Namespace>(name))
        && !queue.selects(namespace)
    {
        return Some(PendingReason::NamespaceMismatch);
    }
    check_limit_ranges(workload, worker.within(name).collect()).err().map(Into::into)
}
