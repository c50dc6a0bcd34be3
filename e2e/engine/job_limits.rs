//! What a job is charged, and for how long it may wait, run and stay.

use super::{apply, apply_where, assignment, await_admitted, await_none, example_config, reconfigure};
use crate::harness::prelude::*;

tests![limits_hold_on_one_cluster, limits_hold_through_the_federation, retention_removes_what_has_ended];

async fn limits_hold_on_one_cluster(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(example_config("requests")?).await?;
    apply(t, "queue").await?;
    run_the_examples(t, t.manager).await
}

async fn limits_hold_through_the_federation(t: &Case<'_>) -> Result<()> {
    let config = example_config("requests")?;
    tokio::try_join!(reconfigure(t.manager, &config), reconfigure(t.a, &config))?;
    t.queues(Queue::federated(4), 4, 0).await?;
    run_the_examples(t, t.a).await
}

/// One after the other in a queue of 4 CPUs, with their pods on `host`.
async fn run_the_examples(t: &Case<'_>, host: &Cluster) -> Result<()> {
    apply(t, "partial-admission").await?;
    assert_eq!(assignment(&await_admitted(t, "shrinkable").await?)["count"], 4);
    t.await_pods("shrinkable", host, 4).await?;
    assert_eq!(t.job(host, "shrinkable").await?["spec"]["parallelism"], 4);
    t.manager.api.delete("Job", &t.namespace, "shrinkable").await?;

    apply(t, "reclaimable-pods").await?;
    apply(t, "gates").await?;
    t.await_condition("gated", "QuotaReserved", false, "AdmissionGated").await?;
    t.await_pods("tapering", host, 4).await?;
    lift_gate(t).await?;
    t.await_condition("gated", "QuotaReserved", false, "Pending").await?;
    t.end_pods("tapering", host, 3, "Succeeded").await?;
    t.await_pods("gated", host, 1).await?;
    let reclaimable = &t.workload("tapering").await?["status"]["reclaimablePods"];
    assert_eq!(*reclaimable, json!([{"name": "main", "count": 1}]));
    t.manager.api.delete("Job", &t.namespace, "tapering").await?;

    apply(t, "execution-time").await?;
    apply_where(t, host, "requests", |kind| kind != "Job").await?;
    apply_where(t, t.manager, "requests", |kind| kind != "Job").await?;
    // The worker's timer starts first, and then the manager only passes on why.
    let is_out_of_time = |workload: &Value| {
        text(condition(workload, "Evicted"), "/message").contains("exceeding the maximum execution time")
            && workload["spec"]["active"] == false
            && !is_true(workload, "QuotaReserved")
    };
    t.await_workload("limited", "has run out of time", is_out_of_time).await?;

    apply(t, "requests").await?;
    assert_eq!(assignment(&await_admitted(t, "licensed").await?)["resourceUsage"], json!({"cpu": "1750m"}));
    t.await_pods("licensed", host, 1).await.map(drop)
}

async fn retention_removes_what_has_ended(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(example_config("retention")?).await?;
    for name in ["queue", "execution-time", "gates"] {
        apply(t, name).await?;
    }
    lift_gate(t).await?;
    t.end_pods("gated", t.manager, 1, "Succeeded").await?;
    await_none(t, t.manager, "Workload").await?;
    let jobs = t.manager.api.list("Job", &t.namespace).await?;
    assert_eq!(Vec::from_iter(jobs.iter().map(|job| text(job, "/metadata/name"))), ["gated"]);
    Ok(())
}

async fn lift_gate(t: &Case<'_>) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {"kueue.x-k8s.io/admission-gated-by": null}}});
    t.manager.api.patch("Job", &t.job(t.manager, "gated").await?, &patch).await.map(drop)
}
