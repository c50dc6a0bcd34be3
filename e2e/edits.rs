//! Changing a job that is running.

use crate::harness::prelude::*;

tests![
    an_edit_reaches_the_running_copy,
    an_elastic_job_scales_on_its_worker,
    an_elastic_job_gets_no_more_pods_than_quota
];

fn elastic() -> Value {
    json!({"metadata": {"annotations": {"kueue.x-k8s.io/elastic-job": "true"}}, "spec": {"parallelism": 2, "completions": 10}})
}

async fn scale(t: &Case<'_>, job: &Value, parallelism: u32) -> Result<()> {
    t.manager.api.patch("Job", job, &json!({"spec": {"parallelism": parallelism}})).await.map(drop)
}

/// Waits until so many pods run and so many wait there, and the queue is charged for the former.
async fn await_size(t: &Case<'_>, cluster: &Cluster, running: usize, gated: usize) -> Result<()> {
    eventually(&format!("{running} pods run on {} and {gated} wait", cluster.name), async || {
        let pods = cluster.api.list("Pod", &t.namespace).await?;
        let counts = ["Running", "Pending"]
            .map(|phase| pods.iter().filter(|pod| pod["status"]["phase"] == phase).count());
        let queue = cluster.api.get("ClusterQueue", "", &t.own(QUEUE)).await?;
        let used = text(&queue, "/status/flavorsReservation/0/resources/0/total");
        ensure!(
            counts == [running, gated] && used == running.to_string(),
            "it has {counts:?}, and {used} CPUs in use"
        );
        Ok(())
    })
    .await
}

async fn an_edit_reaches_the_running_copy(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let job = t.submit_with("train", 1, json!({"metadata": {"labels": {"old": "x"}}})).await?;
    t.await_running("train", t.a).await?;
    let edit =
        json!({"metadata": {"labels": {"old": null, "new": "y"}}, "spec": {"activeDeadlineSeconds": 3600}});
    t.manager.api.patch("Job", &job, &edit).await?;
    let copy = eventually("the copy has the deadline", async || {
        let copy = t.job(t.a, "train").await?;
        ensure!(copy["spec"]["activeDeadlineSeconds"] == 3600, "it has none");
        Ok(copy)
    })
    .await?;
    assert_eq!([text(&copy, "/metadata/labels/old"), text(&copy, "/metadata/labels/new")], ["", "y"]);
    t.complete("train", t.a).await?;
    assert_eq!(t.pod_starts("train"), 1);
    Ok(())
}

async fn an_elastic_job_scales_on_its_worker(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(8), 3, 0).await?;
    let job = t.submit_with("train", 1, elastic()).await?;
    await_size(t, t.a, 2, 0).await?;
    t.queue(t.b, Queue::of(8)).await?;
    scale(t, &job, 3).await?;
    await_size(t, t.a, 3, 0).await?;

    scale(t, &job, 5).await?;
    eventually("the manager says why it does not grow", async || {
        let workloads = Value::from(t.manager.api.list("Workload", &t.namespace).await?).to_string();
        ensure!(workloads.contains("Running at its earlier size"), "{workloads}");
        Ok(())
    })
    .await?;
    await_size(t, t.a, 3, 0).await?;
    t.queue(t.a, Queue::of(5)).await?;
    await_size(t, t.a, 5, 0).await?;
    scale(t, &job, 1).await?;
    await_size(t, t.a, 1, 0).await?;
    t.await_job("train", "shows one pod", |job| job["status"]["active"] == 1).await?;
    assert_eq!((t.runs("train").len(), t.pod_starts("train")), (1, 5));

    t.a.api
        .patch(
            "ClusterQueue",
            &json!({"metadata": {"name": t.own(QUEUE)}}),
            &json!({"spec": {"stopPolicy": "HoldAndDrain"}}),
        )
        .await?;
    await_size(t, t.b, 1, 0).await?;
    t.manager.api.delete("Job", &t.namespace, "train").await?;
    t.await_no_copies().await
}

async fn an_elastic_job_gets_no_more_pods_than_quota(t: &Case<'_>) -> Result<()> {
    t.queue(t.manager, Queue::of(3)).await?;
    let job = t.submit_with("train", 1, elastic()).await?;
    await_size(t, t.manager, 2, 0).await?;
    scale(t, &job, 4).await?;
    await_size(t, t.manager, 2, 2).await?;
    // The admitted slice still replaces its own pods.
    t.end_pods("train", t.manager, 1, "Succeeded").await?;
    await_size(t, t.manager, 2, 2).await?;
    scale(t, &job, 3).await?;
    await_size(t, t.manager, 3, 0).await?;
    let workloads = t.manager.api.list("Workload", &t.namespace).await?;
    let mut ends: Vec<_> =
        workloads.iter().map(|slice| text(condition(slice, "Finished"), "/reason")).collect();
    ends.sort_unstable();
    assert_eq!(ends, ["", "WorkloadSliceReplaced"]);
    Ok(())
}
