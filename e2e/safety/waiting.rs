//! A worker that cannot be reached is waited for.

use super::*;
use crate::pods::{await_running, enable_pods, serving};

tests![
    only_jobs_that_chose_failover_leave_a_lost_worker,
    a_success_on_a_cut_off_worker_ends_the_rerun,
    a_superseded_run_stays_so_when_its_workload_is_deleted,
    a_brief_outage_rewrites_no_waiting_workload,
];

const FAILOVER: &str = "mkhub.dev/failover";

async fn only_jobs_that_chose_failover_leave_a_lost_worker(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    t.queues(Queue::federated(8), 8, 0).await?;
    t.manager.api.create(&serving(t, "Deployment")).await?;
    await_running(t, t.a, 2, objects::JOB_IMAGE).await?;
    run_on_a(t, &[("waits", json!({})), ("moves", annotated(FAILOVER, "always"))]).await?;
    t.a.link.cut();
    t.await_active("MultiKueueCluster", &t.a.name, false, "ClientConnectionFailed").await?;
    // The outage began long before the default timeout.
    t.manager.hubs.kill_all();
    let cluster = t.manager.api.get("MultiKueueCluster", "", &t.a.name).await?;
    let long_ago = json!({"lastTransitionTime": "2020-01-01T00:00:00Z"});
    let active = merged(condition(&cluster, "Active").clone(), &long_ago);
    t.manager.api.patch("MultiKueueCluster", &cluster, &json!({"status": {"conditions": [active]}})).await?;
    t.reconfigure_manager(json!({"integrations": {"frameworks": ["batch/job", "deployment"]}})).await?;

    t.await_running("moves", t.b).await?;
    // The other two are the Deployment's.
    await_running(t, t.b, 3, objects::JOB_IMAGE).await?;
    t.await_condition("waits", PLACED, false, "Unreachable").await?;
    await_check_message(t, "waits", "since 2020-01-01T00:00:01Z").await?;
    await_check_message(t, "waits", "mkhub drain worker1 --out-of-service").await?;
    t.await_events("Job", &["WaitingForWorker"]).await?;
    t.let_hubs_act().await?;
    assert_eq!(t.runs("waits"), ["worker1"]);

    while_marked(t, OUT_OF_SERVICE, "flooded", async {
        t.await_running("waits", t.b).await?;
        t.a.link.heal();
        eventually("the old copies are gone", async || t.a.ensure_no_jobs(&t.namespace).await).await
    })
    .await
}

async fn a_success_on_a_cut_off_worker_ends_the_rerun(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(json!({"multiKueue": {"workerLostTimeout": "2s"}})).await?;
    run_on_a(t, &[("kept", json!({})), ("cleaned-up", json!({}))]).await?;
    t.a.link.cut();
    for job in ["kept", "cleaned-up"] {
        t.await_running(job, t.b).await?;
        t.end_pods(job, t.a, 1, "Succeeded").await?;
        let workload = t.workload(job).await?;
        t.a.api.await_true("Workload", &t.namespace, text(&workload, "/metadata/name"), "Finished").await?;
    }
    t.a.api.delete("Job", &t.namespace, "cleaned-up").await?;
    t.a.link.heal();
    for job in ["kept", "cleaned-up"] {
        t.await_complete(job).await?;
    }
    t.await_no_copies().await
}

async fn a_superseded_run_stays_so_when_its_workload_is_deleted(t: &Case<'_>) -> Result<()> {
    let (config, jobs) = (json!({"multiKueue": {"workerLostTimeout": "2s"}}), ["failed", "running"]);
    t.reconfigure_manager(config.clone()).await?;
    run_on_a(t, &jobs.map(|job| (job, json!({"spec": {"backoffLimit": 0}})))).await?;
    t.a.link.cut();
    for job in jobs {
        t.await_running(job, t.b).await?;
    }
    t.end_pods("failed", t.a, 1, "Failed").await?;
    t.a.api.await_true("Job", &t.namespace, "failed", "Failed").await?;
    t.queue(t.b, Queue::of(0)).await?;
    t.manager.api.delete_all("Workload", &t.namespace).await?;
    for job in jobs {
        await_check_message(t, job, "has no room").await?;
    }

    t.reconfigure_manager(config).await?;
    t.a.link.heal();
    for job in jobs {
        eventually("it starts again", async || {
            ensure!(t.runs(job) == ["worker1", "worker2", "worker1"], "it ran on {:?}", t.runs(job));
            Ok(())
        })
        .await?;
        t.complete(job, t.a).await?;
    }
    t.await_no_copies().await
}

async fn a_brief_outage_rewrites_no_waiting_workload(t: &Case<'_>) -> Result<()> {
    // With one worker, the outage could make the check and so the queue inactive.
    t.manager.api.apply(&objects::multikueue_config(objects::FEDERATION, &["worker1"])).await?;
    t.queues(Queue::federated(2), 1, 0).await?;
    t.submit("running", 1).await?;
    t.await_condition("running", "PodsReady", true, "Started").await?;
    // Of two equal Workloads from the same second, either could be first in line.
    t.submit_with("offered", 1, json!({"metadata": {"labels": {objects::PRIORITY_LABEL: "high"}}})).await?;
    await_check_message(t, "offered", "has no room").await?;
    t.submit("queued", 1).await?;
    // The first has held quota for as long as it waited alone.
    for job in ["offered", "queued"] {
        let awaits_worker =
            |it: &Value| text(condition(it, "QuotaReserved"), "/message").starts_with("Waiting for a worker");
        t.await_workload(job, "waits for a worker", awaits_worker).await?;
        await_check_message(t, job, "has no room").await?;
    }
    let before = [t.workload("offered").await?, t.workload("queued").await?];

    t.a.link.cut();
    t.await_active("AdmissionCheck", objects::FEDERATION, true, "SomeActiveClusters").await?;
    t.a.link.heal();
    t.await_active("AdmissionCheck", objects::FEDERATION, true, "Active").await?;
    assert_eq!([t.workload("offered").await?, t.workload("queued").await?], before);
    Ok(())
}
