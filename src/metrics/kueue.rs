//! Kueue v0.19.2's metrics. Dashboards depend on these names, labels and buckets.

use super::Kind::{self, Counter, Gauge, Histogram};
use super::{MOMENTS, Metric, PerQueue, metrics};

const WAIT_BOUNDS: &[f64] = &[
    1.0, 2.5, 5.0, 10.0, 20.0, 40.0, 80.0, 160.0, 320.0, 640.0, 1280.0, 2560.0, 5120.0, 10240.0, 20480.0,
    40960.0,
];
const LONG_WAITS: Kind = Histogram(WAIT_BOUNDS);
const WAITS: Kind = Histogram(WAIT_BOUNDS.split_at(14).0);
const CREATIONS: Kind = Histogram(&[0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64, 1.28, 2.56, 5.12, 10.24]);

const QUOTA: [&str; 4] = ["cohort", "cluster_queue", "flavor", "resource"];

macro_rules! per_queue {
    ($($id:ident: $cluster:expr, $local:expr, $name:literal, [$($label:literal),*], $help:literal;)+) => {
        $(pub static $id: PerQueue = PerQueue {
            cluster: Metric {
                name: concat!("kueue_", $name),
                kind: $cluster,
                labels: &["cluster_queue", $($label),*],
                help: $help,
            },
            local: Metric {
                name: concat!("kueue_local_queue_", $name),
                kind: $local,
                labels: &["name", "namespace", $($label),*],
                help: $help,
            },
        };)+
    };
}

per_queue! {
    PENDING: Gauge, Gauge, "pending_workloads", ["status"],
        "Workloads that wait for quota: active ones are in line, inadmissible ones are set aside.";
    RESERVING: Gauge, Gauge, "reserving_active_workloads", [], "Unfinished Workloads that hold quota.";
    ADMITTED: Gauge, Gauge, "admitted_active_workloads", [], "Unfinished Workloads that are admitted.";
    FINISHED: Gauge, Gauge, "finished_workloads", [], "Finished Workloads that still exist.";
    RESERVATIONS: Counter, Counter, "quota_reserved_workloads_total", ["priority_class"],
        "Reservations of quota.";
    ADMISSIONS: Counter, Counter, "admitted_workloads_total", ["priority_class"], "Admissions.";
    FINISHES: Counter, Counter, "finished_workloads_total", ["priority_class"],
        "Workloads that have finished.";
    EVICTIONS: Counter, Counter, "evicted_workloads_total", ["reason", "underlying_cause", "priority_class"],
        "Evictions of Workloads that held quota.";
    RESERVATION_WAIT: WAITS, WAITS, "quota_reserved_wait_time_seconds", ["priority_class"],
        "From creation or requeuing to the reservation of quota.";
    ADMISSION_WAIT: LONG_WAITS, WAITS, "admission_wait_time_seconds", ["priority_class"],
        "From creation or requeuing to admission.";
    CHECKS_WAIT: WAITS, WAITS, "admission_checks_wait_time_seconds", ["priority_class"],
        "From the reservation of quota to admission.";
    READY_WAIT: WAITS, WAITS, "ready_wait_time_seconds", ["priority_class"],
        "From creation or requeuing until the pods are ready.";
    ADMITTED_READY_WAIT: WAITS, WAITS, "admitted_until_ready_wait_time_seconds", ["priority_class"],
        "From admission until the pods are ready.";
}

metrics! {
    ATTEMPTS: Counter, "kueue_admission_attempts_total", ["result"],
        "Decision steps in which the scheduler ruled: success if it reserved quota.";
    ATTEMPT_DURATION: MOMENTS, "kueue_admission_attempt_duration_seconds", ["result"],
        "How long such a step took.";
    CREATION_LATENCY: CREATIONS, "kueue_workload_creation_latency_seconds", ["job_kind"],
        "From a job's creation to its Workload's.";
    GATE_REMOVAL: MOMENTS, "kueue_pod_scheduling_gate_removal_seconds", ["name", "cluster_queue", "is_group"],
        "From a Workload's admission to one of its pods being pinned to its place.";
    FIRST_EVICTIONS: Counter, "kueue_evicted_workloads_once_total",
        ["cluster_queue", "reason", "underlying_cause", "priority_class"],
        "Workloads evicted for the first time for a reason and cause.";
    READY_UNTIL_EVICTED: WAITS, "kueue_pods_ready_to_evicted_time_seconds",
        ["cluster_queue", "reason", "underlying_cause"], "From the pods being ready to an eviction.";
    EVICTION_LATENCY: WAITS, "kueue_workload_eviction_latency_seconds", ["cluster_queue", "reason"],
        "From an eviction to the release of the quota.";
    PREEMPTIONS: Counter, "kueue_preempted_workloads_total", ["preempting_cluster_queue", "reason"],
        "Workloads chosen for preemption.";

    QUEUE_STATUS: Gauge, "kueue_cluster_queue_status", ["cluster_queue", "status"],
        "1 for the ClusterQueue's status: pending, active or terminating.";
    QUEUE_INFO: Gauge, "kueue_cluster_queue_info", ["cluster_queue", "parent_cohort", "root_cohort"],
        "The ClusterQueue's place among the cohorts.";
    QUEUE_SHARE: Gauge, "kueue_cluster_queue_weighted_share", ["cluster_queue", "cohort"],
        "The ClusterQueue's share under fair sharing.";
    NOMINAL_QUOTA: Gauge, "kueue_cluster_queue_nominal_quota", QUOTA, "The nominal quota.";
    BORROWING_LIMIT: Gauge, "kueue_cluster_queue_borrowing_limit", QUOTA, "The most that may be borrowed.";
    LENDING_LIMIT: Gauge, "kueue_cluster_queue_lending_limit", QUOTA, "The most that may be lent.";
    RESERVED_AMOUNT: Gauge, "kueue_cluster_queue_resource_reservation", QUOTA, "Quota that is reserved.";
    USED_AMOUNT: Gauge, "kueue_cluster_queue_resource_usage", QUOTA, "Quota held by admitted Workloads.";
    PENDING_AMOUNT: Gauge, "kueue_cluster_queue_resource_pending", ["cluster_queue", "resource"],
        "What the pending Workloads ask for.";

    LOCAL_STATUS: Gauge, "kueue_local_queue_status", ["name", "namespace", "active"],
        "1 for the status of the LocalQueue's Active condition.";
    LOCAL_RESERVED_AMOUNT: Gauge, "kueue_local_queue_resource_reservation",
        ["name", "namespace", "flavor", "resource"], "Quota that is reserved.";
    LOCAL_USED_AMOUNT: Gauge, "kueue_local_queue_resource_usage", ["name", "namespace", "flavor", "resource"],
        "Quota held by admitted Workloads.";

    COHORT_INFO: Gauge, "kueue_cohort_info", ["cohort", "parent_cohort", "root_cohort"],
        "The cohort's place in its tree.";
    COHORT_SHARE: Gauge, "kueue_cohort_weighted_share", ["cohort"], "The cohort's share under fair sharing.";
    COHORT_QUOTA: Gauge, "kueue_cohort_subtree_quota", ["cohort", "flavor", "resource"],
        "The cohort's own quota and what its members lend to it.";
    COHORT_RESERVED_AMOUNT: Gauge, "kueue_cohort_subtree_resource_reservations",
        ["cohort", "flavor", "resource"], "Quota that is reserved beneath the cohort.";
    COHORT_ADMITTED: Gauge, "kueue_cohort_subtree_admitted_active_workloads", ["cohort"],
        "Unfinished Workloads that are admitted beneath the cohort.";
    COHORT_ADMISSIONS: Counter, "kueue_cohort_subtree_admitted_workloads_total", ["cohort", "priority_class"],
        "Admissions beneath the cohort.";

    DISPATCHES: Counter, "multikueue_workloads_dispatched_total", ["cluster_queue", "cluster"],
        "Workload copies created on a worker.";
    WINS: Counter, "multikueue_workloads_admitted_total", ["cluster_queue", "cluster"],
        "Workloads placed on a worker that admitted their copy.";
}
