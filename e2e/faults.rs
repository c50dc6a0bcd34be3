//! Workers that are lost, or not set up for the job.

use crate::harness::prelude::*;

tests![
    failover_after_progress_reaches_the_true_success,
    failover_after_progress_reaches_the_true_failure,
    a_lost_workers_run_is_taken_back_and_its_result_counts,
    a_workers_resource_quota_sends_the_job_elsewhere,
    a_job_that_no_worker_takes_leaves_the_quota_to_the_next,
    a_job_runs_once_a_worker_has_its_namespace,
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
    // The superseded copy fails and comes back, but only its success would speak for the job.
    t.end_pods("train", t.a, 1, "Failed").await?;
    t.a.api.await_true("Job", &t.namespace, "train", "Failed").await?;
    t.a.link.heal();
    eventually("the old copy is gone", async || t.a.ensure_no_jobs(&t.namespace).await).await?;
    assert!(!is_true(&t.job(t.manager, "train").await?, "Failed"));

    t.end_pods("train", t.b, 1, "Failed").await?;
    t.await_job("train", "has failed", |job| is_true(job, "Failed")).await?;
    t.await_condition("train", "Finished", true, "Failed").await?;
    t.await_no_copies().await
}

async fn a_job_runs_once_a_worker_has_its_namespace(t: &Case<'_>) -> Result<()> {
    runs_once_its_queue_exists(t).await
}

async fn a_missing_local_queue_is_named_on_the_check(t: &Case<'_>) -> Result<()> {
    for worker in [t.a, t.b] {
        worker.api.apply(&objects::namespace(&t.namespace)).await?;
    }
    runs_once_its_queue_exists(t).await
}

async fn runs_once_its_queue_exists(t: &Case<'_>) -> Result<()> {
    t.queue(t.manager, Queue::federated(4)).await?;
    t.submit("train", 1).await?;
    t.await_workload("train", "blames the LocalQueue of worker2", |workload| {
        let message = text(workload, "/status/admissionChecks/0/message");
        message.contains("worker2") && message.contains("LocalQueue")
    })
    .await?;
    t.queue(t.b, Queue::of(1)).await?;
    t.complete("train", t.b).await?;
    t.await_no_copies().await
}

async fn a_lost_workers_run_is_taken_back_and_its_result_counts(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(json!({"multiKueue": {"workerLostTimeout": "2s"}})).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    for job in ["goes-on", "ends"] {
        t.submit(job, 1).await?;
        t.await_running(job, t.a).await?;
    }
    t.a.link.cut();
    for job in ["goes-on", "ends"] {
        t.await_condition(job, "mkhub.dev/Placed", false, "Lost").await?;
        t.await_condition(job, "Requeued", true, "BackoffFinished").await?;
    }
    t.end_pods("ends", t.a, 1, "Succeeded").await?;
    t.a.api.await_true("Job", &t.namespace, "ends", "Complete").await?;
    t.a.link.heal();

    t.await_complete("ends").await?;
    t.complete("goes-on", t.a).await?;
    assert_eq!(["goes-on", "ends"].map(|job| t.pod_starts(job)), [1, 1]);
    t.await_no_copies().await
}

async fn a_workers_resource_quota_sends_the_job_elsewhere(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let no_jobs = json!({"count/jobs.batch": "0"});
    let quota = objects::object("ResourceQuota", &t.namespace, "no-jobs", json!({"spec": {"hard": no_jobs}}));
    let quota = t.a.api.create(&quota).await?;
    t.a.api.patch("ResourceQuota", &quota, &json!({"status": {"hard": no_jobs, "used": no_jobs}})).await?;
    t.submit("train", 1).await?;
    t.await_workload("train", "names the quota", |workload| {
        text(workload, "/status/admissionChecks/0/message").contains("exceeded quota: no-jobs")
    })
    .await?;
    t.queue(t.b, Queue::of(1)).await?;
    t.complete("train", t.b).await?;
    t.await_no_copies().await
}

async fn a_job_that_no_worker_takes_leaves_the_quota_to_the_next(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    t.manager.api.apply(&objects::local_queue(&t.namespace, "only-here", &t.own(QUEUE))).await?;
    t.submit_with("stranded", 1, json!({"metadata": {"labels": {objects::QUEUE_LABEL: "only-here"}}}))
        .await?;
    t.await_workload("stranded", "names the missing queue", |workload| {
        text(workload, "/status/admissionChecks/0/message").contains("LocalQueue only-here doesn't exist")
    })
    .await?;

    t.submit("next", 1).await?;
    t.await_running("next", t.a).await?;

    t.a.api.apply(&objects::local_queue(&t.namespace, "only-here", &t.own(QUEUE))).await?;
    t.complete("next", t.a).await?;
    t.complete("stranded", t.a).await
}
