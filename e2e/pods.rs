//! Pods and groups of them, and the kinds that Kubernetes' own controllers turn into Pods or Jobs.

use jiff::{SignedDuration, Timestamp};

use crate::harness::prelude::*;

tests![
    a_group_starts_together_and_replaces_a_failed_pod,
    a_role_with_capitals_is_its_pod_set_all_the_same,
    a_preempted_pod_is_told_why_and_deleted,
    a_finished_member_does_not_run_again_after_a_move,
    a_deployment_scales_and_rolls_pod_by_pod,
    a_stateful_set_is_edited_in_place_and_scaled_through_zero,
    quota_comes_back_from_a_deleted_job_whose_kind_was_turned_off,
    a_cron_job_keeps_its_concurrency_policy_and_history,
];

const SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";

pub async fn enable_pods(t: &Case<'_>) -> Result<()> {
    t.reconfigure_all(
        json!({"integrations": {"frameworks": ["batch/job", "pod", "deployment", "statefulset"]}}),
    )
    .await
}

pub fn pod(t: &Case<'_>, name: &str, metadata: Value) -> Value {
    let job = objects::job(&t.namespace, name, QUEUE, 1);
    let fields = json!({"metadata": merged(job["metadata"].clone(), &metadata), "spec": job["spec"]["template"]["spec"]});
    objects::object("Pod", &t.namespace, name, fields)
}

pub fn member(t: &Case<'_>, name: &str) -> Value {
    pod(t, name, json!({"labels": {"kueue.x-k8s.io/pod-group-name": "pair"}, "annotations": {SIZE: "2"}}))
}

pub fn serving(t: &Case<'_>, kind: &str) -> Value {
    let (job, labels) = (objects::job(&t.namespace, "web", QUEUE, 1), json!({"app": "web"}));
    let template = merged(
        job["spec"]["template"].clone(),
        &json!({"metadata": {"labels": labels}, "spec": {"restartPolicy": "Always"}}),
    );
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": template});
    objects::object(kind, &t.namespace, "web", json!({"metadata": job["metadata"], "spec": spec}))
}

/// Waits until exactly `wanted` Pods show as running there, all of `image`. Returns them by name.
pub async fn await_running(
    t: &Case<'_>,
    cluster: &Cluster,
    wanted: usize,
    image: &str,
) -> Result<Vec<Value>> {
    eventually(&format!("{wanted} pods of {image} run on {}", cluster.name), async || {
        let mut pods = cluster.api.list("Pod", &t.namespace).await?;
        pods.retain(|pod| pod["status"]["phase"] == "Running");
        let images: Vec<_> = pods.iter().map(|pod| text(pod, "/spec/containers/0/image")).collect();
        ensure!(images == vec![image; wanted], "it has {images:?}");
        Ok(pods)
    })
    .await
}

async fn await_ready_replicas(t: &Case<'_>, kind: &str, wanted: u64) -> Result<()> {
    eventually(&format!("the manager's {kind} has {wanted} ready replicas"), async || {
        let object = t.manager.api.get(kind, &t.namespace, "web").await?;
        let counts = ["/status/replicas", "/status/readyReplicas"].map(|path| count(&object, path));
        ensure!(counts == [wanted; 2], "its status is {}", object["status"]);
        Ok(())
    })
    .await
}

fn new_image() -> Value {
    let container = json!({"name": "main", "image": "new", "resources": {"requests": {"cpu": "1"}}});
    json!({"spec": {"template": {"spec": {"containers": [container]}}}})
}

async fn a_group_starts_together_and_replaces_a_failed_pod(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    let (api, image) = (&t.manager.api, objects::JOB_IMAGE);
    t.queue(t.manager, Queue::of(2)).await?;
    let refusal =
        api.create(&merged(member(t, "odd"), &json!({"metadata": {"annotations": {SIZE: "none"}}}))).await;
    assert!(refusal.unwrap_err().to_string().contains("must be a whole number"));

    api.create(&member(t, "first")).await?;
    t.await_events("Pod", &["ErrWorkloadCompose"]).await?;
    await_running(t, t.manager, 0, image).await?;
    api.create(&member(t, "second")).await?;
    let pods = await_running(t, t.manager, 2, image).await?;
    api.create(&member(t, "excess")).await?;
    t.await_events("Pod", &["ExcessPodDeleted"]).await?;

    t.sandbox.nodes.finish(t.manager, &pods[0], "Succeeded").await?;
    t.sandbox.nodes.finish(t.manager, &pods[1], "Failed").await?;
    // A Pod that has succeeded still counts after it is deleted.
    api.delete("Pod", &t.namespace, "first").await?;
    api.create(&member(t, "third")).await?;
    let pods = await_running(t, t.manager, 1, image).await?;
    t.sandbox.nodes.finish(t.manager, &pods[0], "Succeeded").await?;
    let workload = api.await_true("Workload", &t.namespace, "pair", "Finished").await?;
    assert_eq!(condition(&workload, "Finished")["message"], "Pods succeeded: 2/2.");
    eventually("no finalizer is left", async || {
        let pods = api.list("Pod", &t.namespace).await?;
        ensure!(
            pods.len() == 2 && pods.iter().all(|pod| items(pod, "/metadata/finalizers").is_empty()),
            "{pods:?}"
        );
        Ok(())
    })
    .await
}

async fn a_role_with_capitals_is_its_pod_set_all_the_same(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    t.queue(t.manager, Queue::of(2)).await?;
    for name in ["first", "second"] {
        let role = json!({"metadata": {"annotations": {"kueue.x-k8s.io/role-hash": "Worker"}}});
        t.manager.api.create(&merged(member(t, name), &role)).await?;
    }
    let pods = await_running(t, t.manager, 2, objects::JOB_IMAGE).await?;
    t.sandbox.nodes.finish(t.manager, &pods[0], "Succeeded").await?;
    eventually("the finished Pod's quota is given back", async || {
        let status = t.manager.api.get("Workload", &t.namespace, "pair").await?["status"].take();
        ensure!(status["reclaimablePods"] == json!([{"name": "worker", "count": 1}]), "{status}");
        Ok(())
    })
    .await
}

async fn a_preempted_pod_is_told_why_and_deleted(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    let api = &t.manager.api;
    t.queue(t.manager, Queue::of(1).spec(json!({"preemption": {"withinClusterQueue": "LowerPriority"}})))
        .await?;
    let victim = api.create(&pod(t, "victim", json!({"finalizers": ["example.com/witness"]}))).await?;
    await_running(t, t.manager, 1, objects::JOB_IMAGE).await?;
    api.create(&pod(t, "urgent", json!({"labels": {objects::PRIORITY_LABEL: "high"}}))).await?;
    api.await_true("Pod", &t.namespace, "urgent", "Ready").await?;
    let stopped = api.get("Pod", &t.namespace, "victim").await?;
    assert!(text(condition(&stopped, "TerminationTarget"), "/message").starts_with("Preempted"), "{stopped}");
    assert!(stopped["metadata"]["deletionTimestamp"].is_string());
    api.patch("Pod", &victim, &json!({"metadata": {"finalizers": null}})).await.map(drop)
}

async fn a_finished_member_does_not_run_again_after_a_move(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    let (api, image) = (&t.manager.api, objects::JOB_IMAGE);
    t.queues(Queue::federated(4), 2, 0).await?;
    for name in ["first", "second"] {
        api.create(&member(t, name)).await?;
    }
    let pods = await_running(t, t.a, 2, image).await?;
    t.sandbox.nodes.finish(t.a, &pods[0], "Succeeded").await?;
    eventually("the manager shows the first result", async || {
        ensure!(api.get("Pod", &t.namespace, "first").await?["status"]["phase"] == "Succeeded", "not yet");
        Ok(())
    })
    .await?;

    t.queue(t.a, Queue::of(0)).await?;
    t.queue(t.b, Queue::of(2)).await?;
    await_running(t, t.manager, 1, image).await?;
    t.a.api.delete("Pod", &t.namespace, "second").await?;
    let pods = await_running(t, t.b, 1, image).await?;
    assert_eq!(t.b.api.list("Pod", &t.namespace).await?.len(), 1);
    t.sandbox.nodes.finish(t.b, &pods[0], "Succeeded").await?;
    let workload = api.await_true("Workload", &t.namespace, "pair", "Finished").await?;
    assert_eq!(condition(&workload, "Finished")["reason"], "Succeeded");
    t.await_no_copies().await
}

async fn a_deployment_scales_and_rolls_pod_by_pod(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    t.queues(Queue::federated(8), 8, 0).await?;
    let deployment = t.manager.api.create(&serving(t, "Deployment")).await?;
    await_ready_replicas(t, "Deployment", 2).await?;
    t.manager.api.patch("Deployment", &deployment, &json!({"spec": {"replicas": 3}})).await?;
    await_running(t, t.a, 3, objects::JOB_IMAGE).await?;
    t.manager.api.patch("Deployment", &deployment, &new_image()).await?;
    await_running(t, t.a, 3, "new").await?;
    await_ready_replicas(t, "Deployment", 3).await?;
    let shown = await_running(t, t.manager, 3, "new").await?;
    assert!(shown.iter().all(|pod| !items(pod, "/spec/schedulingGates").is_empty()), "{shown:?}");
    t.manager.api.delete("Deployment", &t.namespace, "web").await?;
    t.await_no_copies().await
}

async fn a_stateful_set_is_edited_in_place_and_scaled_through_zero(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    let api = &t.manager.api;
    t.queues(Queue::federated(8), 8, 0).await?;
    let set = api.create(&serving(t, "StatefulSet")).await?;
    await_ready_replicas(t, "StatefulSet", 2).await?;
    let copy = t.a.api.get("StatefulSet", &t.namespace, "web").await?;
    api.patch("StatefulSet", &set, &new_image()).await?;
    await_running(t, t.a, 2, "new").await?;
    assert_eq!(
        t.a.api.get("StatefulSet", &t.namespace, "web").await?["metadata"]["uid"],
        copy["metadata"]["uid"]
    );

    let scale =
        async |replicas: u32| api.patch("StatefulSet", &set, &json!({"spec": {"replicas": replicas}})).await;
    assert!(scale(3).await.unwrap_err().to_string().contains("scale to 0 first"));
    scale(0).await?;
    t.await_no_copies().await?;
    scale(3).await?;
    await_running(t, t.a, 3, "new").await?;
    await_ready_replicas(t, "StatefulSet", 3).await?;
    api.delete("StatefulSet", &t.namespace, "web").await?;
    t.await_no_copies().await
}

async fn quota_comes_back_from_a_deleted_job_whose_kind_was_turned_off(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    t.manager.api.create(&serving(t, "StatefulSet")).await?;
    await_ready_replicas(t, "StatefulSet", 2).await?;
    t.reconfigure_manager(json!({"integrations": {"frameworks": ["batch/job"]}})).await?;
    t.submit("next", 2).await?;
    t.await_condition("next", "QuotaReserved", false, "Pending").await?;

    t.manager.api.delete("StatefulSet", &t.namespace, "web").await?;
    t.complete("next", t.a).await?;
    await_running(t, t.a, 0, objects::JOB_IMAGE).await?;
    eventually("the copy is deleted", async || {
        ensure!(t.a.api.list("StatefulSet", &t.namespace).await?.is_empty());
        Ok(())
    })
    .await?;
    t.await_no_copies().await
}

async fn a_cron_job_keeps_its_concurrency_policy_and_history(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    let (api, now) = (&t.manager.api, Timestamp::now());
    // Times that have passed are due at once, so nothing waits for the clock.
    let minutes_ago = |minutes| now - SignedDuration::from_mins(minutes);
    let schedule = |minutes| minutes_ago(minutes).strftime("%-M %-H * * *").to_string();
    let job = objects::job(&t.namespace, "", QUEUE, 1);
    let spec = json!({"schedule": schedule(20), "timeZone": "Etc/UTC", "concurrencyPolicy": "Forbid", "successfulJobsHistoryLimit": 1,
        "jobTemplate": {"metadata": {"labels": job["metadata"]["labels"]}, "spec": job["spec"]}});
    let cron = api.create(&objects::object("CronJob", &t.namespace, "daily", json!({"spec": spec}))).await?;
    api.patch("CronJob", &cron, &json!({"status": {"lastScheduleTime": format!("{:.0}", minutes_ago(30))}}))
        .await?;
    let await_jobs = async |what: &str, test: &dyn Fn(&[String]) -> bool| {
        eventually(what, async || {
            let jobs = api.list("Job", &t.namespace).await?;
            let names: Vec<_> = jobs.iter().map(|job| text(job, "/metadata/name").to_owned()).collect();
            ensure!(test(&names), "it has {names:?}");
            Ok(names)
        })
        .await
    };
    let first = await_jobs("a Job is made", &|names| names.len() == 1).await?.remove(0);
    t.await_running(&first, t.a).await?;

    api.patch("CronJob", &cron, &json!({"spec": {"schedule": schedule(10)}})).await?;
    // A new schedule alone makes the controller wait for its next time.
    api.patch("CronJob", &cron, &json!({"metadata": {"labels": {"edited": "true"}}})).await?;
    t.await_events("CronJob", &["JobAlreadyActive"]).await?;
    t.complete(&first, t.a).await?;
    let second = await_jobs("the next Job is made", &|names| names.len() == 2).await?.remove(1);
    t.complete(&second, t.a).await?;
    await_jobs("the older Job is dropped", &|names| names == [second.clone()]).await?;
    api.delete("CronJob", &t.namespace, "daily").await?;
    t.await_no_copies().await
}
