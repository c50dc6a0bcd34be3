//! What runs is what is charged, where that rests on the webhooks and on Kubernetes' own controllers.

use crate::harness::prelude::*;
use crate::pods;

tests![
    quota_is_held_until_the_pods_are_gone,
    a_pod_that_comes_during_a_foreground_deletion_goes_too,
    a_deleted_pod_is_replaced_once_it_has_ended,
    a_deleted_member_of_a_group_is_replaced_once_it_has_ended,
    an_edit_is_charged_before_it_takes_effect,
    a_pod_is_resized_only_within_its_charge,
    a_moved_job_is_charged_and_admitted_afresh,
    a_waiting_job_is_shown_as_suspended_and_can_be_exported,
];

const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";

pub async fn await_charge(t: &Case<'_>, cluster: &Cluster, cpus: &str) -> Result<()> {
    eventually(&format!("{} charges {cpus} CPUs", cluster.name), async || {
        let queue = cluster.api.get("ClusterQueue", "", &t.own(QUEUE)).await?;
        let total = text(&queue, "/status/flavorsReservation/0/resources/0/total");
        ensure!(total == cpus, "it charges {total}");
        Ok(())
    })
    .await
}

fn sized(pods: u32) -> Value {
    json!({"spec": {"parallelism": pods, "completions": 4}})
}

fn slow_to_end() -> Value {
    json!({"spec": {"terminationGracePeriodSeconds": 3600}})
}

async fn quota_is_held_until_the_pods_are_gone(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    t.submit_with("slow", 1, json!({"spec": {"template": slow_to_end()}})).await?;
    let pod = t.await_pods("slow", t.a, 1).await?.remove(0);
    let name = text(&t.workload("slow").await?, "/metadata/name").to_owned();
    t.submit("next", 1).await?;
    t.manager.api.delete("Job", &t.namespace, "slow").await?;
    for cluster in [t.a, t.manager] {
        cluster.api.await_true("Workload", &t.namespace, &name, "mkhub.dev/PodsLeft").await?;
        await_charge(t, cluster, "1").await?;
    }
    t.let_hubs_act().await?;
    assert!(!is_true(&t.workload("next").await?, "QuotaReserved"));
    t.sandbox.nodes.finish(t.a, &pod, "Failed").await?;
    t.complete("next", t.a).await
}

/// The Job controller may make a pod just after the garbage collector has looked for them.
async fn a_pod_that_comes_during_a_foreground_deletion_goes_too(t: &Case<'_>) -> Result<()> {
    let api = &t.manager.api;
    t.queue(t.manager, Queue::of(1)).await?;
    t.submit("train", 1).await?;
    let first = t.await_pods("train", t.manager, 1).await?.remove(0);
    let (marks, spec) = (&first["metadata"], &t.job(t.manager, "train").await?["spec"]["template"]["spec"]);
    let metadata = json!({"labels": {"kueue.x-k8s.io/podset": "main"}, "annotations": marks["annotations"]});
    let late = objects::object("Pod", &t.namespace, "late", json!({"metadata": metadata, "spec": spec}));
    let late = api.create(&late).await?;

    let path = format!("/apis/batch/v1/namespaces/{}/jobs/train?propagationPolicy=Foreground", t.namespace);
    api.call(http::Method::DELETE, path, "application/json", None).await?;
    eventually("the first pod goes", async || {
        ensure!(api.list("Pod", &t.namespace).await?.len() == 1, "it is still there");
        Ok(())
    })
    .await?;
    t.let_hubs_act().await?;
    api.patch("Pod", &late, &json!({"metadata": {"ownerReferences": marks["ownerReferences"]}})).await?;
    await_charge(t, t.manager, "0").await?;
    eventually("no pod is left", async || t.manager.ensure_none("Pod", &t.namespace).await).await
}

async fn a_deleted_pod_is_replaced_once_it_has_ended(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    t.submit_with("slow", 1, json!({"spec": {"backoffLimit": 1, "template": slow_to_end()}})).await?;
    let pod = t.await_pods("slow", t.a, 1).await?.remove(0);
    let hasty = json!({"spec": {"podReplacementPolicy": "TerminatingOrFailed"}});
    t.a.api.patch("Job", &t.job(t.a, "slow").await?, &hasty).await?;
    t.a.api.delete("Pod", &t.namespace, text(&pod, "/metadata/name")).await?;
    let job = t.await_job("slow", "shows the deletion", |job| count(job, "/status/terminating") == 1).await?;
    // A Job that does not wait counts the pod as failed at once, and replaces it after its backoff.
    assert_eq!((count(&job, "/status/failed"), count(&job, "/status/active")), (0, 0));
    assert_eq!(job["spec"]["podReplacementPolicy"], "TerminatingOrFailed");
    t.sandbox.nodes.finish(t.a, &pod, "Succeeded").await?;
    t.await_complete("slow").await?;
    assert_eq!(t.pod_starts("slow"), 1);
    Ok(())
}

async fn a_deleted_member_of_a_group_is_replaced_once_it_has_ended(t: &Case<'_>) -> Result<()> {
    pods::enable_pods(t).await?;
    let api = &t.manager.api;
    t.queue(t.manager, Queue::of(2)).await?;
    let first = api.create(&merged(pods::member(t, "first"), &slow_to_end())).await?;
    api.create(&pods::member(t, "second")).await?;
    pods::await_running(t, t.manager, 2, objects::JOB_IMAGE).await?;
    api.delete("Pod", &t.namespace, "first").await?;
    api.create(&pods::member(t, "third")).await?;
    t.let_hubs_act().await?;
    assert!(!items(&api.get("Pod", &t.namespace, "third").await?, "/spec/schedulingGates").is_empty());
    t.sandbox.nodes.finish(t.manager, &first, "Failed").await?;
    api.await_true("Pod", &t.namespace, "third", "Ready").await.map(drop)
}

async fn an_edit_is_charged_before_it_takes_effect(t: &Case<'_>) -> Result<()> {
    let edit =
        async |name, patch: Value| t.manager.api.patch("Job", &t.job(t.manager, name).await?, &patch).await;
    t.queue(t.manager, Queue::of(3)).await?;
    t.submit_with("train", 1, sized(2)).await?;
    t.await_pods("train", t.manager, 2).await?;
    assert_eq!(edit("train", sized(4)).await?["spec"]["suspend"], true);
    t.await_workload("train", "waits", |it| count(it, "/spec/podSets/0/count") == 4).await?;
    assert_eq!(edit("train", json!({"spec": {"suspend": false}})).await?["spec"]["suspend"], true);
    assert_eq!(t.pod_starts("train"), 2);

    let partial = json!({"metadata": {"annotations": {MIN_PARALLELISM: "2"}}});
    t.submit_with("part", 1, merged(sized(4), &partial)).await?;
    t.await_pods("part", t.manager, 3).await?;
    let applied = edit("part", sized(4)).await?;
    assert_eq!((count(&applied, "/spec/parallelism"), &applied["spec"]["suspend"]), (3, &json!(false)));
    let refusal = edit("part", sized(2)).await.err().context("another size was accepted")?.to_string();
    assert!(refusal.contains("spec.parallelism"), "{refusal}");
    Ok(())
}

async fn a_pod_is_resized_only_within_its_charge(t: &Case<'_>) -> Result<()> {
    t.queue(t.manager, Queue::of(8)).await?;
    t.submit("train", 2).await?;
    let pod = t.await_pods("train", t.manager, 1).await?.remove(0);
    let path = format!("/api/v1/namespaces/{}/pods/{}/resize", t.namespace, text(&pod, "/metadata/name"));
    let resize = async |cpus: &str| {
        let patch =
            json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpus}}}]}});
        let strategic = "application/strategic-merge-patch+json";
        t.manager.api.call(http::Method::PATCH, path.clone(), strategic, Some(&patch)).await
    };
    resize("1").await?;
    resize("2").await?;
    let refusal = resize("3").await.err().context("the pod has outgrown its charge")?.to_string();
    assert!(refusal.contains("more cpu than its Workload is charged"), "{refusal}");
    Ok(())
}

async fn a_moved_job_is_charged_and_admitted_afresh(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(3), 9, 0).await?;
    let partial = json!({"metadata": {"annotations": {MIN_PARALLELISM: "3"}}});
    t.submit_with("train", 1, merged(sized(4), &partial)).await?;
    t.await_pods("train", t.a, 3).await?;
    assert_eq!(count(&t.job(t.a, "train").await?, "/spec/parallelism"), 3);
    t.end_pods("train", t.a, 3, "Succeeded").await?;
    await_charge(t, t.manager, "1").await?;

    t.queue(t.b, Queue::of(9)).await?;
    t.apply_queue(t.a, Queue::of(9).spec(json!({"stopPolicy": "HoldAndDrain"}))).await?;
    t.await_pods("train", t.b, 3).await?;
    await_charge(t, t.manager, "3").await?;
    assert_eq!(count(&t.job(t.b, "train").await?, "/spec/parallelism"), 3);
    Ok(())
}

async fn a_waiting_job_is_shown_as_suspended_and_can_be_exported(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(0), 1, 0).await?;
    t.submit("train", 1).await?;
    t.await_job("train", "is shown as suspended", |job| is_true(job, "Suspended")).await?;
    t.queue(t.manager, Queue::federated(1)).await?;
    t.await_running("train", t.a).await?;
    assert!(!is_true(&t.job(t.manager, "train").await?, "Suspended"));

    // The copy has all the marks of an admission, and they name the worker's queue.
    let mut template = t.job(t.a, "train").await?["spec"]["template"].clone();
    let labels = template["metadata"]["labels"].as_object_mut().context("it has no labels")?;
    labels.retain(|name, _| name.starts_with("kueue.x-k8s.io/"));
    labels.insert("kueue.x-k8s.io/cluster-queue-name".into(), "earlier".into());
    t.complete("train", t.a).await?;
    t.submit_with("again", 1, json!({"spec": {"template": template}})).await?;
    t.complete("again", t.a).await
}
