//! What the API server lets through, with a hub and without one.

use tokio::io::AsyncReadExt;

use crate::harness::prelude::*;

tests![
    queued_jobs_are_suspended_and_others_left_alone,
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
