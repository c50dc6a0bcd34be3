//! A Job's way from the manager to a worker and back.

use crate::harness::prelude::*;

tests![
    success_is_reported_with_events,
    failure_is_reported_with_its_cause,
    a_parallel_job_shows_its_progress,
    an_indexed_job_shows_its_indexes,
    a_new_priority_reaches_the_copies,
    preemption_stops_the_copy_before_a_restart,
    a_prebuilt_workload_is_adopted_and_dispatched,
];

async fn success_is_reported_with_events(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.complete("train", t.a).await?;

    let job = t.job(t.manager, "train").await?;
    assert_eq!((count(&job, "/status/succeeded"), count(&job, "/status/active")), (1, 0));
    assert!(job["status"]["startTime"].is_string() && job["status"]["completionTime"].is_string(), "{job}");
    t.await_condition("train", "Finished", true, "Succeeded").await?;
    t.await_no_copies().await?;
    assert_eq!(t.runs("train"), ["worker1"]);
    t.await_events("Workload", &["QuotaReserved", "MultiKueue"]).await?;
    t.await_events("Job", &["CreatedWorkload", "Started"]).await?;
    Ok(())
}

async fn failure_is_reported_with_its_cause(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 4, 0).await?;
    t.submit_with("train", 1, json!({"spec": {"backoffLimit": 0}})).await?;
    t.await_running("train", t.a).await?;
    t.end_pods("train", t.a, 1, "Failed").await?;

    let job = t.await_job("train", "has failed", |job| is_true(job, "Failed")).await?;
    assert_eq!(condition(&job, "Failed")["reason"], "BackoffLimitExceeded");
    assert_eq!(job["status"]["failed"], 1);
    t.await_condition("train", "Finished", true, "Failed").await?;
    t.await_events("Job", &["FinishedWorkload"]).await?;
    t.await_no_copies().await?;

    t.submit("next", 1).await?;
    t.complete("next", t.a).await?;
    assert_eq!(t.pod_starts("train"), 1);
    Ok(())
}

async fn a_parallel_job_shows_its_progress(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit_with("sweep", 1, json!({"spec": {"parallelism": 3, "completions": 4}})).await?;
    for (succeeded, active) in [(0, 3), (1, 3), (2, 2), (3, 1)] {
        let progress = |job: &Value| {
            ["succeeded", "active", "ready"].map(|field| count(job, &format!("/status/{field}")))
        };
        let what = format!("shows {succeeded} pods done and {active} running");
        t.await_job("sweep", &what, |job| progress(job) == [succeeded, active, active]).await?;
        t.end_pods("sweep", t.a, 1, "Succeeded").await?;
    }
    assert_eq!(t.await_complete("sweep").await?["status"]["succeeded"], 4);
    t.await_no_copies().await?;
    assert_eq!((t.runs("sweep").len(), t.pod_starts("sweep")), (1, 4));
    Ok(())
}

async fn an_indexed_job_shows_its_indexes(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let spec = json!({"completionMode": "Indexed", "parallelism": 3, "completions": 3});
    t.submit_with("shards", 1, json!({"spec": spec})).await?;
    let pods = t.await_pods("shards", t.a, 3).await?;
    for (index, shown) in [(2, "2"), (0, "0,2"), (1, "0-2")] {
        t.sandbox.nodes.finish(t.a, &pods[index], "Succeeded").await?;
        t.await_job("shards", &format!("shows {shown}"), |job| job["status"]["completedIndexes"] == shown)
            .await?;
    }
    t.await_complete("shards").await?;
    t.await_no_copies().await?;
    assert_eq!(t.pod_starts("shards"), 3);
    Ok(())
}

async fn a_new_priority_reaches_the_copies(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 1, 0).await?;
    let job = t.submit_with("train", 1, priority("low")).await?;
    t.await_running("train", t.a).await?;
    let before = t.copy(t.a, "train").await?.context("no copy")?;
    assert_eq!(before["spec"]["priority"], 1);

    t.manager.api.patch("Job", &job, &priority("high")).await?;
    eventually("the copy has the new priority", async || {
        let copy = t.copy(t.a, "train").await?.context("no copy")?;
        ensure!(copy["spec"]["priority"] == 100, "it has {}", copy["spec"]["priority"]);
        Ok(())
    })
    .await?;

    // The worker must not undo it from the label on its own copy of the Job.
    t.let_hubs_act().await?;
    let after = t.copy(t.a, "train").await?.context("no copy")?;
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
    assert_eq!(after["spec"]["priorityClassRef"]["name"], "high");
    t.complete("train", t.a).await?;
    assert_eq!(t.pod_starts("train"), 1);
    Ok(())
}

async fn preemption_stops_the_copy_before_a_restart(t: &Case<'_>) -> Result<()> {
    let preempting =
        |cpus| Queue::federated(cpus).spec(json!({"preemption": {"withinClusterQueue": "LowerPriority"}}));
    t.queues(preempting(1), 1, 0).await?;
    t.submit_with("victim", 1, priority("low")).await?;
    t.await_running("victim", t.a).await?;
    // A finalizer makes the pod as slow to stop as the test likes.
    let pod = t.await_pods("victim", t.a, 1).await?.remove(0);
    let finalizers = json!(["batch.kubernetes.io/job-tracking", "example.com/slow-to-stop"]);
    t.a.api.patch("Pod", &pod, &json!({"metadata": {"finalizers": finalizers}})).await?;
    t.queue(t.a, Queue::of(0)).await?;
    t.queue(t.b, Queue::of(2)).await?;

    t.submit_with("urgent", 1, priority("high")).await?;
    eventually("the victim's pod is told to stop", async || {
        let pod = t.a.api.get("Pod", &t.namespace, text(&pod, "/metadata/name")).await?;
        ensure!(pod["metadata"]["deletionTimestamp"].is_string(), "it is not being deleted");
        Ok(())
    })
    .await?;
    let evictions = &t.workload("victim").await?["status"]["schedulingStats"]["evictions"];
    assert_eq!((&evictions[0]["reason"], &evictions[0]["count"]), (&json!("Preempted"), &json!(1)));

    t.queue(t.manager, preempting(2)).await?;
    t.await_running("urgent", t.b).await?;
    t.let_hubs_act().await?;
    assert_eq!(t.runs("victim"), ["worker1"], "it restarted while its old pod was still there");

    t.a.api.patch("Pod", &pod, &json!({"metadata": {"finalizers": null}})).await?;
    t.complete("victim", t.b).await?;
    assert_eq!(t.runs("victim"), ["worker1", "worker2"]);
    Ok(())
}

async fn a_prebuilt_workload_is_adopted_and_dispatched(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let label = json!({"metadata": {"labels": {"kueue.x-k8s.io/prebuilt-workload-name": "ready-made"}}});
    let job = t.submit_with("train", 1, label).await?;
    t.let_hubs_act().await?;
    assert!(t.workload("train").await.is_err(), "a Workload was generated");
    assert_eq!(t.job(t.manager, "train").await?["spec"]["suspend"], true);

    let pod_set = json!({"name": "main", "count": 1, "template": {"spec": job["spec"]["template"]["spec"]}});
    let spec = json!({"spec": {"queueName": QUEUE, "podSets": [pod_set]}});
    t.manager.api.create(&objects::object("Workload", &t.namespace, "ready-made", spec)).await?;
    t.complete("train", t.a).await?;
    let workload = t.workload("train").await?;
    assert_eq!(workload["metadata"]["name"], "ready-made");
    assert_eq!(workload["metadata"]["labels"]["kueue.x-k8s.io/job-uid"], job["metadata"]["uid"]);
    t.await_no_copies().await
}

fn priority(class: &str) -> Value {
    json!({"metadata": {"labels": {objects::PRIORITY_LABEL: class}}})
}
