//! Broken watches, large objects, and Workloads that cannot be written.

use kube::config::{KubeConfigOptions, Kubeconfig};
use objects::SYSTEM_NAMESPACE;

use crate::harness::prelude::*;

tests![
    a_cut_link_resumes_its_watches_and_a_new_secret_lists_afresh,
    the_hub_watches_and_lists_many_large_jobs,
    a_job_too_large_for_a_workload_says_so,
    a_workload_that_cannot_be_written_gives_its_quota_to_the_next,
    a_finished_job_frees_its_quota_although_its_workload_cannot_be_written,
];

const HOOKS: &str = "ValidatingWebhookConfiguration";

/// How often a worker has been asked for the Jobs of all namespaces, by its own account.
async fn full_lists(t: &Case<'_>, worker: &Cluster) -> Result<u32> {
    let context = KubeConfigOptions { context: Some(worker.name.clone()), ..KubeConfigOptions::default() };
    let kubeconfig = Kubeconfig::from_yaml(&t.sandbox.admin_kubeconfig()?)?;
    let mut config = kube::Config::from_custom_kubeconfig(kubeconfig, &context).await?;
    config.proxy_url = None;
    let client = kube::Client::try_from(config)?;
    let metrics = client.request_text(http::Request::get("/metrics").body(Vec::new())?).await?;
    let words = ["apiserver_request_total{", r#"resource="jobs""#, r#"scope="cluster""#, r#"verb="LIST""#];
    let lines = metrics.lines().filter(|line| words.iter().all(|word| line.contains(word)));
    Ok(lines.filter_map(|line| line.rsplit(' ').next()?.parse::<u32>().ok()).sum())
}

async fn a_cut_link_resumes_its_watches_and_a_new_secret_lists_afresh(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("edits a worker's kubeconfig")?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    let before = full_lists(t, t.a).await?;
    t.a.link.cut();
    t.await_active("MultiKueueCluster", "worker1", false, "ClientConnectionFailed").await?;
    t.end_pods("train", t.a, 1, "Succeeded").await?;
    t.a.api.await_true("Job", &t.namespace, "train", "Complete").await?;
    t.a.link.heal();
    t.await_complete("train").await?;
    assert_eq!(full_lists(t, t.a).await?, before);

    t.manager.api.apply(&objects::kubeconfig_secret("worker1", &(t.a.hub_kubeconfig()? + "\n"))).await?;
    eventually("the Jobs are listed again", async || {
        ensure!(full_lists(t, t.a).await? > before, "they are not");
        Ok(())
    })
    .await
}

fn with_argument(mut job: Value, argument: String) -> Value {
    job["spec"]["template"]["spec"]["containers"][0]["args"] = json!([argument]);
    job
}

async fn the_hub_watches_and_lists_many_large_jobs(t: &Case<'_>) -> Result<()> {
    const NAMES: [&str; 4] = ["a", "b", "c", "d"];
    t.queues(Queue::federated(4), 4, 0).await?;
    // In JSON a `<` takes six bytes, so these are 9 MB each, and more than a page together.
    for name in NAMES {
        let job = objects::job(SYSTEM_NAMESPACE, &t.own(name), QUEUE, 1);
        let job = merged(job, &json!({"metadata": {"labels": null}, "spec": {"suspend": true}}));
        t.manager.api.create(&with_argument(job, "<".repeat(1_500_000))).await?;
    }
    t.submit("before", 1).await?;
    t.complete("before", t.a).await?;
    t.reconfigure_manager(json!({})).await?;
    t.submit("after", 1).await?;
    t.complete("after", t.a).await?;
    for name in NAMES {
        t.manager.api.delete("Job", SYSTEM_NAMESPACE, &t.own(name)).await?;
    }
    Ok(())
}

async fn a_job_too_large_for_a_workload_says_so(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    for (name, length) in [("large", 250_000), ("fits", 235_000)] {
        let job = objects::job(&t.namespace, name, QUEUE, 1);
        t.manager.api.create(&with_argument(job, "<".repeat(length))).await?;
    }
    t.await_events("Job", &["ErrWorkloadCompose"]).await?;
    t.complete("fits", t.a).await?;
    assert!(t.workload("large").await.is_err());
    Ok(())
}

/// Has the status of the Workload of `stuck` wait for a webhook that never answers.
async fn fail_writes(t: &Case<'_>, job: &Value) -> Result<std::net::TcpListener> {
    let api = &t.manager.api;
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let hook = json!({"name": "silent.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "timeoutSeconds": 1, "clientConfig": {"url": format!("https://{}/", silent.local_addr()?)},
        "objectSelector": {"matchLabels": {"kueue.x-k8s.io/job-uid": job["metadata"]["uid"]}},
        "rules": [{"apiGroups": ["kueue.x-k8s.io"], "apiVersions": ["*"], "operations": ["UPDATE"],
            "resources": ["workloads/status"]}]});
    api.create(&objects::object(HOOKS, "", &t.namespace, json!({"webhooks": [hook]}))).await?;
    eventually("writes fail", async || {
        let written = api.patch("Workload", &t.workload("stuck").await?, &json!({"status": {}})).await;
        written.err().context("they succeed")
    })
    .await?;
    Ok(silent)
}

async fn a_finished_job_frees_its_quota_although_its_workload_cannot_be_written(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("has the API server call a port of the test's")?;
    t.queues(Queue::federated(1), 1, 0).await?;
    let job = t.submit("stuck", 1).await?;
    t.await_condition("stuck", "PodsReady", true, "Started").await?;
    let _silent = fail_writes(t, &job).await?;
    t.submit("next", 1).await?;
    t.complete("stuck", t.a).await?;
    t.complete("next", t.a).await?;
    t.manager.api.delete(HOOKS, "", &t.namespace).await?;
    t.await_condition("stuck", "Finished", true, "Succeeded").await.map(drop)
}

async fn a_workload_that_cannot_be_written_gives_its_quota_to_the_next(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("has the API server call a port of the test's")?;
    let api = &t.manager.api;
    t.queues(Queue::federated(0), 1, 0).await?;
    let job = t.submit("stuck", 1).await?;
    t.await_condition("stuck", "QuotaReserved", false, "Pending").await?;
    let _silent = fail_writes(t, &job).await?;

    t.queue(t.manager, Queue::federated(1)).await?;
    t.await_events("Job", &["RequestFailed"]).await?;
    t.submit("next", 1).await?;
    t.complete("next", t.a).await?;
    api.delete(HOOKS, "", &t.namespace).await?;
    t.complete("stuck", t.a).await
}
