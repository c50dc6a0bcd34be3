//! Results and logs stay.

use super::*;

tests![
    a_decided_job_is_not_moved_while_its_last_pod_ends,
    a_result_outlives_a_copy_that_is_deleted_while_the_hub_is_down,
    a_finished_copy_stays_without_quota_until_its_job_goes,
    a_finished_copy_goes_when_its_time_is_up,
];

async fn a_decided_job_is_not_moved_while_its_last_pod_ends(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("plays the kubelet")?;
    let pair = json!({"parallelism": 2, "completions": 2, "completionMode": "Indexed", "backoffLimit": 0,
        "successPolicy": {"rules": [{"succeededCount": 1}]}, "template": {"spec": slow_to_end()}});
    let jobs = [("wins", "Succeeded", "SuccessCriteriaMet"), ("loses", "Failed", "FailureTarget")];
    run_on_a(t, &jobs.map(|(job, ..)| (job, json!({"spec": pair})))).await?;
    let mut last_pods = Vec::new();
    for (job, phase, verdict) in jobs {
        let mut pods = t.await_pods(job, t.a, 2).await?;
        t.sandbox.nodes.finish(t.a, &pods[0], phase).await?;
        t.await_job(job, "is decided", |job| is_true(job, verdict)).await?;
        last_pods.extend(pods.pop());
    }
    while_marked(t, "mkhub.dev/drain", "upgrade", async {
        t.set_stop_policy("LocalQueue", "HoldAndDrain").await?;
        t.await_condition("wins", "Evicted", true, "LocalQueueStopped").await?;
        t.set_stop_policy("LocalQueue", "None").await?;
        t.let_hubs_act().await?;
        for ((job, phase, _), pod) in jobs.iter().zip(&last_pods) {
            ensure!(t.job(t.a, job).await?["metadata"]["deletionTimestamp"].is_null(), "{job} was stopped");
            end_grace_period(t, t.a, pod).await?;
            t.await_condition(job, "Finished", true, phase).await?;
            assert_eq!(t.runs(job), ["worker1"]);
        }
        Ok(())
    })
    .await
}

async fn a_result_outlives_a_copy_that_is_deleted_while_the_hub_is_down(t: &Case<'_>) -> Result<()> {
    run_on_a(t, &[("train", json!({"spec": {"backoffLimit": 0}}))]).await?;
    let workload = t.workload("train").await?;
    t.manager.hubs.kill_all();
    t.end_pods("train", t.a, 1, "Failed").await?;
    t.a.api.await_true("Workload", &t.namespace, text(&workload, "/metadata/name"), "Finished").await?;
    t.a.api.delete("Job", &t.namespace, "train").await?;
    await_deleting(t, t.a, "Workload", &workload).await?;
    t.reconfigure_manager(json!({})).await?;
    t.await_job("train", "has failed", |job| is_true(job, "Failed")).await?;
    assert_eq!(t.pod_starts("train"), 1);
    t.await_no_copies().await
}

async fn restart_with(t: &Case<'_>, config: Value, flags: &[&str]) -> Result<()> {
    t.manager.hubs.kill_all();
    t.manager.hubs.start_with(&config, flags).await.map(drop)
}

async fn a_finished_copy_stays_without_quota_until_its_job_goes(t: &Case<'_>) -> Result<()> {
    // The copy must not depend on the manager's Workload, which may be deleted long before the job.
    let config = json!({"objectRetentionPolicies": {"workloads": {"afterFinished": "0s"}}, "multiKueue": {"gcInterval": "1ms"}});
    restart_with(t, config.clone(), &[]).await?;
    t.queues(Queue::federated(1), 1, 0).await?;
    for starts in [1, 2] {
        t.submit("train", 1).await?;
        t.complete("train", t.a).await?;
        await_none(t, t.manager, "Workload").await?;
        await_none(t, t.a, "Workload").await?;
        restart_with(t, config.clone(), &[]).await?;
        t.let_hubs_act().await?;
        assert!(is_true(&t.job(t.a, "train").await?, "Complete"));
        assert_eq!(t.pod_starts("train"), starts);
        t.manager.api.delete("Job", &t.namespace, "train").await?;
    }
    eventually("the copy is gone", async || t.a.ensure_no_jobs(&t.namespace).await).await
}

async fn a_finished_copy_goes_when_its_time_is_up(t: &Case<'_>) -> Result<()> {
    restart_with(t, json!({}), &[]).await?;
    t.queues(Queue::federated(1), 1, 0).await?;
    t.submit("train", 1).await?;
    t.complete("train", t.a).await?;
    await_none(t, t.a, "Workload").await?;
    t.job(t.a, "train").await?;
    restart_with(t, json!({}), &["--keep-finished-copies=3s"]).await?;
    t.await_no_copies().await
}
