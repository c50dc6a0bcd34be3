//! Who chooses the workers that get a copy.

use crate::harness::prelude::*;

tests![
    all_at_once_offers_a_waiting_job_everywhere,
    incremental_starts_with_the_first_step,
    an_external_dispatcher_is_waited_for_and_obeyed,
];

async fn all_at_once_offers_a_waiting_job_everywhere(t: &Case<'_>) -> Result<()> {
    let dispatcher = json!({"dispatcherName": "kueue.x-k8s.io/multikueue-dispatcher-all-at-once"});
    t.reconfigure_manager(json!({"multiKueue": dispatcher})).await?;
    t.queues(Queue::federated(4), 1, 1).await?;
    for worker in [t.a, t.b] {
        worker.api.create(&objects::job(&t.namespace, "local", QUEUE, 1)).await?;
        t.await_pods("local", worker, 1).await?;
    }
    t.submit("train", 1).await?;
    await_copy(t, t.a).await?;
    await_copy(t, t.b).await?;
    assert_eq!(t.workload("train").await?["status"]["nominatedClusterNames"], json!(["worker1", "worker2"]));

    t.b.api.delete("Job", &t.namespace, "local").await?;
    t.await_running("train", t.b).await?;
    t.a.api.delete("Job", &t.namespace, "local").await?;
    t.complete("train", t.b).await?;
    t.await_no_copies().await
}

async fn incremental_starts_with_the_first_step(t: &Case<'_>) -> Result<()> {
    let dispatcher = json!({
        "dispatcherName": "kueue.x-k8s.io/multikueue-dispatcher-incremental",
        "incrementalDispatcherConfig": {"stepSize": 1},
    });
    t.reconfigure_manager(json!({"multiKueue": dispatcher})).await?;
    // Against the alphabet, to show that the list's order counts.
    let (check, api) = (t.own("reversed"), &t.manager.api);
    api.apply(&objects::multikueue_config(&check, &["worker2", "worker1"])).await?;
    api.apply(&objects::multikueue_check(&check, &check)).await?;
    t.queues(Queue::of(4).check(&check), 4, 0).await?;

    t.submit("train", 1).await?;
    await_copy(t, t.b).await?;
    assert_eq!(t.workload("train").await?["status"]["nominatedClusterNames"], json!(["worker2"]));
    assert_eq!(t.copy(t.a, "train").await?, None);

    t.queue(t.b, Queue::of(1)).await?;
    t.complete("train", t.b).await?;
    assert_eq!(t.runs("train"), ["worker2"]);
    Ok(())
}

async fn an_external_dispatcher_is_waited_for_and_obeyed(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(json!({"multiKueue": {"dispatcherName": "example.com/dispatcher"}})).await?;
    t.queues(Queue::federated(4), 4, 4).await?;
    t.submit("first", 1).await?;
    t.submit("second", 1).await?;

    nominate(t, "second", t.b).await?;
    t.complete("second", t.b).await?;
    assert!(items(&t.workload("first").await?, "/status/nominatedClusterNames").is_empty());
    assert_eq!((t.copy(t.a, "first").await?, t.copy(t.b, "first").await?), (None, None));

    nominate(t, "first", t.a).await?;
    t.complete("first", t.a).await?;
    t.await_no_copies().await
}

async fn await_copy(t: &Case<'_>, worker: &Cluster) -> Result<Value> {
    let what = format!("{} has a copy", worker.name);
    eventually(&what, async || t.copy(worker, "train").await?.context("it has none")).await
}

/// Does what Kueue asks of an external dispatcher: applies the whole status as `kueue-admission`.
async fn nominate(t: &Case<'_>, job: &str, worker: &Cluster) -> Result<()> {
    let workload = t.await_workload(job, "has quota", |workload| is_true(workload, "QuotaReserved")).await?;
    let status = merged(workload["status"].clone(), &json!({"nominatedClusterNames": [worker.name]}));
    let name = text(&workload, "/metadata/name");
    let nomination = objects::object("Workload", &t.namespace, name, json!({"status": status}));
    t.manager.api.apply_status("kueue-admission", &nomination).await.map(drop)
}
