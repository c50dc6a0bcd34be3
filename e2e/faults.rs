//! Workers that are lost, or not set up for the job.

use crate::harness::prelude::*;

tests![
    failover_after_progress_reaches_the_true_success,
    failover_after_progress_reaches_the_true_failure,
    a_missing_namespace_is_named_on_the_check,
    a_missing_local_queue_is_named_on_the_check,
];

/// Loses `a` with two pods of three done, so that the copy on `b` starts with lower counts than the manager's.
async fn fail_over_after_progress(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(json!({"multiKueue": {"workerLostTimeout": "3s"}})).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit_with("train", 1, json!({"spec": {"completions": 3, "backoffLimit": 0}})).await?;
    t.end_pods("train", t.a, 2, "Succeeded").await?;
    t.await_job("train", "shows two pods done", |job| job["status"]["succeeded"] == 2).await?;
    t.queue(t.b, Queue::of(4)).await?;
    t.a.link.cut();
    t.await_running("train", t.b).await
}

async fn failover_after_progress_reaches_the_true_success(t: &Case<'_>) -> Result<()> {
    fail_over_after_progress(t).await?;
    t.end_pods("train", t.b, 3, "Succeeded").await?;
    assert_eq!(t.await_complete("train").await?["status"]["succeeded"], 3);
    t.await_condition("train", "Finished", true, "Succeeded").await?;
    t.a.link.heal();
    t.await_no_copies().await?;
    assert_eq!(t.runs("train"), ["worker1", "worker2"]);
    Ok(())
}

async fn failover_after_progress_reaches_the_true_failure(t: &Case<'_>) -> Result<()> {
    fail_over_after_progress(t).await?;
    // The superseded copy succeeds and comes back, but no longer speaks for the job.
    t.end_pods("train", t.a, 1, "Succeeded").await?;
    t.a.api.await_true("Job", &t.namespace, "train", "Complete").await?;
    t.a.link.heal();
    eventually("the old copy is gone", async || t.a.ensure_no_jobs(&t.namespace).await).await?;

    t.end_pods("train", t.b, 1, "Failed").await?;
    t.await_job("train", "has failed", |job| is_true(job, "Failed")).await?;
    t.await_condition("train", "Finished", true, "Failed").await?;
    t.await_no_copies().await
}

async fn a_missing_namespace_is_named_on_the_check(t: &Case<'_>) -> Result<()> {
    runs_once_the_obstacle_goes(t, "namespace").await
}

async fn a_missing_local_queue_is_named_on_the_check(t: &Case<'_>) -> Result<()> {
    for worker in [t.a, t.b] {
        worker.api.apply(&objects::namespace(&t.namespace)).await?;
    }
    runs_once_the_obstacle_goes(t, "LocalQueue").await
}

async fn runs_once_the_obstacle_goes(t: &Case<'_>, obstacle: &str) -> Result<()> {
    t.queue(t.manager, Queue::federated(4)).await?;
    t.submit("train", 1).await?;
    t.await_workload("train", &format!("blames the {obstacle} of worker2"), |workload| {
        let message = text(workload, "/status/admissionChecks/0/message");
        message.contains("worker2") && message.contains(obstacle)
    })
    .await?;
    t.queue(t.b, Queue::of(1)).await?;
    t.complete("train", t.b).await?;
    t.await_no_copies().await
}
