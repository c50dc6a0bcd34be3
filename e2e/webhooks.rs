//! What the API server lets through, with a hub and without one.

use tokio::io::AsyncReadExt;

use crate::harness::prelude::*;
use crate::pods::{await_running, enable_pods, member, pod, serving};

tests![
    queued_jobs_are_suspended_and_others_left_alone,
    jobs_of_every_shape_run_once_their_queue_exists,
    a_job_that_could_never_run_in_its_queue_is_refused,
    without_a_hub_only_system_namespaces_take_jobs,
    oversized_deep_and_silent_requests_are_turned_away
];

async fn queued_jobs_are_suspended_and_others_left_alone(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let queued = t.submit("queued", 1).await?;
    assert_eq!(queued["spec"]["suspend"], true);
    assert_eq!(queued["spec"]["managedBy"], "kueue.x-k8s.io/multikueue");

    let plain = t.submit_with("plain", 1, json!({"metadata": {"labels": null}})).await?;
    assert_eq!((&plain["spec"]["suspend"], &plain["spec"]["managedBy"]), (&json!(false), &Value::Null));
    t.await_pods("plain", t.manager, 1).await?;

    t.await_running("queued", t.a).await?;
    let elsewhere = json!({"metadata": {"labels": {objects::QUEUE_LABEL: "elsewhere"}}});
    let refusal = t.manager.api.patch("Job", &queued, &elsewhere).await.err().context("the queue changed")?;
    assert!(refusal.to_string().contains(objects::QUEUE_LABEL), "{refusal}");
    Ok(())
}

fn in_queue(name: &str) -> Value {
    json!({"metadata": {"labels": {objects::QUEUE_LABEL: name}}})
}

async fn jobs_of_every_shape_run_once_their_queue_exists(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    let api = &t.manager.api;
    t.queue(t.a, Queue::of(12)).await?;
    for (suffix, queue) in [("early", QUEUE), ("typo", "qeueu")] {
        let name = |shape: &str| format!("{shape}-{suffix}");
        let group = json!({"metadata": {"labels": {"kueue.x-k8s.io/pod-group-name": name("group")}}});
        let labels = json!({"app": suffix});
        let set = json!({"metadata": {"name": name("set")},
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}});
        for job in [
            merged(objects::job(&t.namespace, &name("job"), queue, 1), &objects::for_workers()),
            pod(t, &name("pod"), json!({})),
            merged(member(t, &name("first")), &group),
            merged(member(t, &name("second")), &group),
            merged(serving(t, "StatefulSet"), &set),
        ] {
            api.create(&merged(job, &in_queue(queue))).await?;
        }
    }
    eventually("all wait for their queues", async || {
        let workloads = api.list("Workload", &t.namespace).await?;
        let reasons =
            Vec::from_iter(workloads.iter().map(|it| text(condition(it, "QuotaReserved"), "/reason")));
        ensure!(reasons == ["Inadmissible"; 8], "their reasons are {reasons:?}");
        Ok(())
    })
    .await?;

    t.queue(t.manager, Queue::federated(12)).await?;
    await_running(t, t.a, 6, objects::JOB_IMAGE).await?;
    for (kind, shape) in
        [("Job", "job"), ("Pod", "pod"), ("Pod", "first"), ("Pod", "second"), ("StatefulSet", "set")]
    {
        let job = api.get(kind, &t.namespace, &format!("{shape}-typo")).await?;
        api.patch(kind, &job, &in_queue(QUEUE)).await?;
    }
    await_running(t, t.a, 12, objects::JOB_IMAGE).await.map(drop)
}

async fn a_job_that_could_never_run_in_its_queue_is_refused(t: &Case<'_>) -> Result<()> {
    // With no local queue in sight, this one may still turn out to be the first.
    t.manager.api.delete_all("ClusterQueue", "").await?;
    eventually("earlier tests' queues are gone", async || t.manager.ensure_none("ClusterQueue", "").await)
        .await?;
    let early = t.submit_with("local", 1, in_queue("here")).await;
    let refusal = early.err().context("it is unknown where the job will run")?;
    assert!(refusal.to_string().contains("LocalQueue here doesn't exist"), "{refusal}");

    t.queue(t.manager, Queue::of(0).named("here")).await?;
    t.queue(t.manager, Queue::federated(1)).await?;
    let local = t.submit_with("local", 1, in_queue("here")).await?;
    let refusal = t.manager.api.patch("Job", &local, &in_queue(QUEUE)).await.err().context("it has moved")?;
    assert!(refusal.to_string().contains("sends jobs to workers"), "{refusal}");
    Ok(())
}

async fn without_a_hub_only_system_namespaces_take_jobs(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.manager.hubs.kill_all();

    let refusal = t.submit("train", 1).await.err().context("a job got past the dead webhook")?;
    assert!(refusal.to_string().contains("failed calling webhook"), "{refusal}");
    for namespace in ["kube-system", objects::SYSTEM_NAMESPACE] {
        let job = t.manager.api.create(&objects::job(namespace, &t.own("repair"), QUEUE, 1)).await?;
        assert_eq!(job["spec"]["suspend"], false);
        t.manager.api.delete("Job", namespace, &t.own("repair")).await?;
    }

    t.manager.hubs.start(&json!({})).await?;
    t.submit("train", 1).await?;
    t.complete("train", t.a).await
}

async fn oversized_deep_and_silent_requests_are_turned_away(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 0, 0).await?;
    let port = t.manager.hubs.webhook_port()?;
    let mut silent = tokio::net::TcpStream::connect(("127.0.0.1", port)).await?;
    let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
    config.accept_invalid_certs = true;
    let client = kube::Client::try_from(config)?;

    let deep = http::Request::post("/validate").body("[".repeat(100_000).into_bytes().into())?;
    assert_eq!(client.send(deep).await?.status(), 400);
    let announced =
        http::Request::post("/validate").header("content-length", 9 << 20).body(Vec::new().into())?;
    assert_eq!(client.send(announced).await?.status(), 413);

    t.submit("train", 1).await.context("beside a silent client")?;
    let closed = tokio::time::timeout(std::time::Duration::from_secs(60), silent.read(&mut [0])).await;
    assert_eq!(closed.context("the silent client was never dropped")?.unwrap_or(0), 0);
    Ok(())
}
