//! Order, stop policies and status of the manager's queues.

use crate::harness::prelude::*;

tests![
    strict_fifo_holds_small_jobs_behind_a_large_one,
    best_effort_fifo_lets_small_jobs_pass,
    a_cluster_queue_can_hold_and_drain,
    a_local_queue_can_hold_and_drain,
    a_namespace_must_match_the_selector,
    queues_count_their_workloads_and_usage,
];

/// Leaves one CPU of three free, a job that needs three waiting, and a job that needs one behind it.
async fn small_job_behind_a_large_one(t: &Case<'_>, strategy: &str) -> Result<()> {
    t.queues(Queue::federated(3).spec(json!({"queueingStrategy": strategy})), 8, 0).await?;
    t.submit("running", 2).await?;
    t.await_running("running", t.a).await?;
    // Timestamps count whole seconds, so only a priority makes the order certain.
    t.submit_with("large", 3, json!({"metadata": {"labels": {objects::PRIORITY_LABEL: "high"}}})).await?;
    let message = t.await_condition("large", "QuotaReserved", false, "Pending").await?;
    assert!(message.contains("insufficient") && message.contains("cpu"), "{message}");
    t.submit("small", 1).await.map(drop)
}

async fn strict_fifo_holds_small_jobs_behind_a_large_one(t: &Case<'_>) -> Result<()> {
    small_job_behind_a_large_one(t, "StrictFIFO").await?;
    t.let_hubs_act().await?;
    assert!(!is_true(&t.workload("small").await?, "QuotaReserved"));
    t.complete("running", t.a).await?;
    t.await_running("large", t.a).await?;
    assert_eq!(t.pod_starts("small"), 0);
    t.complete("large", t.a).await?;
    t.complete("small", t.a).await
}

async fn best_effort_fifo_lets_small_jobs_pass(t: &Case<'_>) -> Result<()> {
    small_job_behind_a_large_one(t, "BestEffortFIFO").await?;
    t.complete("small", t.a).await?;
    assert_eq!(t.pod_starts("large"), 0);
    t.complete("running", t.a).await?;
    t.complete("large", t.a).await
}

async fn a_cluster_queue_can_hold_and_drain(t: &Case<'_>) -> Result<()> {
    hold_drain_and_restart(t, "ClusterQueue").await
}

async fn a_local_queue_can_hold_and_drain(t: &Case<'_>) -> Result<()> {
    hold_drain_and_restart(t, "LocalQueue").await
}

async fn hold_drain_and_restart(t: &Case<'_>, kind: &str) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("early", 1).await?;
    t.await_running("early", t.a).await?;

    t.set_stop_policy(kind, "Hold").await?;
    t.submit("late", 1).await?;
    t.await_condition("late", "QuotaReserved", false, "Inadmissible").await?;
    assert!(!is_true(&t.workload("early").await?, "Evicted"));

    t.set_stop_policy(kind, "HoldAndDrain").await?;
    t.await_condition("early", "Evicted", true, &format!("{kind}Stopped")).await?;
    t.await_no_copies().await?;
    t.await_job("early", "has stopped", |job| {
        job["spec"]["suspend"] == true && count(job, "/status/active") == 0
    })
    .await?;
    t.await_workload("early", "has no quota", |workload| !is_true(workload, "QuotaReserved")).await?;
    assert_eq!(t.pod_starts("late"), 0);

    t.set_stop_policy(kind, "None").await?;
    t.complete("early", t.a).await?;
    t.complete("late", t.a).await?;
    assert_eq!((t.runs("early").len(), t.runs("late").len()), (2, 1));
    Ok(())
}

async fn a_namespace_must_match_the_selector(t: &Case<'_>) -> Result<()> {
    let selector = json!({"namespaceSelector": {"matchLabels": {"team": "vision"}}});
    t.queues(Queue::federated(4).spec(selector), 4, 0).await?;
    t.submit("train", 1).await?;
    let refused =
        |workload: &Value| text(condition(workload, "QuotaReserved"), "/message").contains("selector");
    t.await_workload("train", "blames the selector", refused).await?;
    assert_eq!(t.pod_starts("train"), 0);

    let label = json!({"metadata": {"labels": {"team": "vision"}}});
    t.manager.api.patch("Namespace", &objects::namespace(&t.namespace), &label).await?;
    t.complete("train", t.a).await
}

async fn queues_count_their_workloads_and_usage(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(5), 2, 0).await?;
    t.submit("admitted", 2).await?;
    t.await_running("admitted", t.a).await?;
    t.submit("reserving", 2).await?;
    await_status(t, json!({"pending": 0, "reserving": 2, "admitted": 1, "reserved": "4", "used": "2"}))
        .await?;
    // A job holds quota for a full worker only while it waits alone.
    t.submit("pending", 2).await?;
    await_status(t, json!({"pending": 2, "reserving": 1, "admitted": 1, "reserved": "2", "used": "2"}))
        .await?;

    t.sandbox.nodes.finish_pods_after(Some(std::time::Duration::ZERO));
    t.complete("admitted", t.a).await?;
    t.await_complete("reserving").await?;
    t.await_complete("pending").await?;
    await_status(t, json!({"pending": 0, "reserving": 0, "admitted": 0, "reserved": "0", "used": "0"})).await
}

async fn await_status(t: &Case<'_>, wanted: Value) -> Result<()> {
    for (kind, namespace, name) in [("ClusterQueue", "", &*t.own(QUEUE)), ("LocalQueue", &t.namespace, QUEUE)]
    {
        eventually(&format!("the {kind} shows {wanted}"), async || {
            let status = &t.manager.api.get(kind, namespace, name).await?["status"];
            let shown = json!({
                "pending": count(status, "/pendingWorkloads"),
                "reserving": count(status, "/reservingWorkloads"),
                "admitted": count(status, "/admittedWorkloads"),
                "reserved": status["flavorsReservation"][0]["resources"][0]["total"],
                "used": status["flavorsUsage"][0]["resources"][0]["total"],
            });
            ensure!(shown == wanted, "its status is {status}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
