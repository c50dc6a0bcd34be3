//! The metrics that Kueue does not have.

use super::Kind::{self, Counter, Gauge, Histogram};
use super::{MOMENTS, metrics};

/// These buckets span from a dispatch to a worker with room, to an hour's wait for one.
const DISPATCHES: Kind =
    Histogram(&[0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0]);

metrics! {
    BUILD: Gauge, "mkhub_build_info", ["version"], "The release of mkhub.";
    SYNCED: Gauge, "mkhub_synced", [], "1 while the replica's view of its own cluster is current.";
    LOCAL_REQUESTS: Counter, "mkhub_local_requests_total", ["verb", "result"],
        "Requests that decisions made of the replica's own cluster.";
    LOCAL_LATENCY: MOMENTS, "mkhub_local_request_duration_seconds", ["verb"],
        "From deciding on such a request to its outcome.";

    WITHOUT_WORKER: Gauge, "mkhub_pending_workloads_without_worker", ["cluster_queue"],
        "Pending Workloads that the ClusterQueue has quota for, and no worker has room for.";

    USAGE: Counter, "mkhub_resource_seconds_total",
        ["workload_namespace", "cluster_queue", "flavor", "resource", "cluster"],
        "The quota that admitted Workloads have held, times the seconds for which they held it.";
    USAGE_LOST: Counter, "mkhub_evicted_resource_seconds_total",
        ["workload_namespace", "cluster_queue", "flavor", "resource", "cluster", "reason"],
        "The resource-seconds of the runs that an eviction has ended.";

    WORKER_UP: Gauge, "mkhub_worker_up", ["cluster"], "1 while the worker is connected and can take jobs.";
    WORKER_LOST: Gauge, "mkhub_worker_lost", ["cluster"],
        "1 while the worker has been down for longer than workerLostTimeout.";
    WORKER_PLACED: Gauge, "mkhub_worker_placed_workloads", ["cluster"],
        "Unfinished Workloads that are placed on the worker.";
    WORKER_COPIES: Gauge, "mkhub_worker_copies", ["cluster"], "Copies last seen on the worker.";
    WORKER_AWAITED: Gauge, "mkhub_worker_awaiting_workloads", ["cluster"],
        "Workloads that wait for the worker, because the hub cannot see their run there.";
    WORKER_UNACCOUNTED: Gauge, "mkhub_worker_unaccounted_copies", ["cluster"],
        "Running copies on the worker that the manager has no record of.";
    WORKER_REQUESTS: Counter, "mkhub_worker_requests_total", ["cluster", "verb", "result"],
        "Requests that decisions made of the worker.";
    WORKER_LATENCY: MOMENTS, "mkhub_worker_request_duration_seconds", ["cluster", "verb"],
        "From deciding on such a request to its outcome.";
    DISPATCH_DURATION: DISPATCHES, "mkhub_dispatch_duration_seconds", ["cluster"],
        "From the reservation on the manager until this worker is stored as the winner.";
    FAILOVERS: Counter, "mkhub_failovers_total", ["cluster"], "Runs given up because their worker was lost.";
    COLLECTED: Counter, "mkhub_collected_copies_total", ["cluster", "kind", "reason"],
        "Copies deleted from the worker.";
}
