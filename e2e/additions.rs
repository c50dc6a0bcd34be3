//! What is added to a pod as it is created. A LimitRange that comes after the job's start stands in for a
//! webhook, as neither shows in what was admitted.

use crate::accounting::await_charge;
use crate::harness::prelude::*;

tests![
    an_addition_is_charged_on_the_worker_and_on_the_manager,
    a_pod_with_an_addition_does_not_start_beyond_the_managers_quota,
    a_workers_default_requests_are_charged_on_the_manager,
    only_a_pod_that_asks_for_more_than_its_template_needs_mkhub,
];

fn container(name: &str, cpus: Option<&str>) -> Value {
    json!({"name": name, "image": objects::JOB_IMAGE, "resources": {"requests": cpus.map(|it| json!({"cpu": it}))}})
}

/// Two pods, one after the other, each with a container that requests nothing.
async fn submit(t: &Case<'_>) -> Result<Value> {
    let pod = json!({"containers": [container("main", Some("1")), container("proxy", None)]});
    t.submit_with("train", 1, json!({"spec": {"completions": 2, "template": {"spec": pod}}})).await
}

async fn rehearse(t: &Case<'_>, cluster: &Cluster, fields: Value) -> Result<Value> {
    let path = format!("/api/v1/namespaces/{}/pods?dryRun=All", t.namespace);
    let pod = objects::object("Pod", &t.namespace, "trial", fields);
    cluster.api.call(http::Method::POST, path, "application/json", Some(&pod)).await
}

async fn request_a_cpu_by_default(t: &Case<'_>, cluster: &Cluster) -> Result<()> {
    let spec = json!({"limits": [{"type": "Container", "defaultRequest": {"cpu": "1"}}]});
    cluster
        .api
        .create(&objects::object("LimitRange", &t.namespace, "defaults", json!({"spec": spec})))
        .await?;
    eventually("the API server applies it", async || {
        let pod = rehearse(t, cluster, json!({"spec": {"containers": [container("main", None)]}})).await?;
        ensure!(text(&pod, "/spec/containers/0/resources/requests/cpu") == "1", "it does not");
        Ok(())
    })
    .await
}

/// Lets the first pod succeed on `a`, so that the second is made with an addition.
async fn add_to_the_second_pod(t: &Case<'_>, manager_cpus: u32) -> Result<()> {
    t.queues(Queue::federated(manager_cpus), 2, 0).await?;
    submit(t).await?;
    t.await_running("train", t.a).await?;
    request_a_cpu_by_default(t, t.a).await?;
    t.end_pods("train", t.a, 1, "Succeeded").await
}

async fn an_addition_is_charged_on_the_worker_and_on_the_manager(t: &Case<'_>) -> Result<()> {
    add_to_the_second_pod(t, 2).await?;
    t.await_pods("train", t.a, 1).await?;
    for workload in [t.workload("train").await?, t.copy(t.a, "train").await?.context("it has no copy")?] {
        assert_eq!(text(&workload, "/status/admission/podSetAssignments/0/resourceUsage/cpu"), "2");
    }
    await_charge(t, t.a, "2").await?;
    t.complete("train", t.a).await?;
    assert_eq!((t.runs("train").len(), t.pod_starts("train")), (1, 2));
    Ok(())
}

async fn a_pod_with_an_addition_does_not_start_beyond_the_managers_quota(t: &Case<'_>) -> Result<()> {
    add_to_the_second_pod(t, 1).await?;
    let why = t.await_condition("train", "Evicted", true, "ChargeExceeded").await?;
    assert!(why.contains("request more than their templates"), "{why}");
    await_charge(t, t.a, "0").await?;
    assert_eq!(t.pod_starts("train"), 1);
    t.queue(t.manager, Queue::federated(2)).await?;
    t.await_running("train", t.a).await?;
    await_charge(t, t.manager, "2").await
}

async fn a_workers_default_requests_are_charged_on_the_manager(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(2), 2, 0).await?;
    request_a_cpu_by_default(t, t.a).await?;
    submit(t).await?;
    t.await_running("train", t.a).await?;
    assert_eq!(
        text(&t.workload("train").await?, "/status/admission/podSetAssignments/0/resourceUsage/cpu"),
        "2"
    );
    Ok(())
}

async fn only_a_pod_that_asks_for_more_than_its_template_needs_mkhub(t: &Case<'_>) -> Result<()> {
    t.queue(t.manager, Queue::of(2)).await?;
    t.submit("train", 1).await?;
    let marks = t.await_pods("train", t.manager, 1).await?.remove(0)["metadata"].take();
    let metadata = json!({"annotations": marks["annotations"], "ownerReferences": marks["ownerReferences"]});
    t.manager.hubs.kill_all();

    let main = |cpus| container("main", Some(cpus));
    let step = |cpus| container("step", Some(cpus));
    let sidecar = |cpus| merged(container("sidecar", Some(cpus)), &json!({"restartPolicy": "Always"}));
    let with_memory = merged(main("1"), &json!({"resources": {"requests": {"memory": "1"}}}));
    let most = Vec::from_iter((0..12).map(|index| container(&format!("c{index}"), Some("10m"))));
    for (spec, is_within) in [
        (json!({"containers": [main("1"), container("proxy", None)], "initContainers": [step("1")]}), true),
        (json!({"containers": [main("700m"), step("100m")], "initContainers": [sidecar("200m")]}), true),
        (json!({"containers": most}), true),
        (json!({"containers": [main("1"), step("1m")]}), false),
        (json!({"containers": [main("1")], "initContainers": [sidecar("1m")]}), false),
        (json!({"containers": [main("1m")], "initContainers": [sidecar("1m"), step("1")]}), false),
        (json!({"containers": [main("1")], "resources": {"requests": {"cpu": "2"}}}), false),
        (json!({"containers": [with_memory]}), false),
    ] {
        let reply = rehearse(t, t.manager, json!({"metadata": metadata, "spec": spec})).await;
        let refusal = reply.err().map(|error| error.to_string());
        let is_asked = refusal.as_ref().map(|why| why.contains("failed calling webhook"));
        assert_eq!(is_asked, (!is_within).then_some(true), "{spec}: {refusal:?}");
    }
    Ok(())
}
