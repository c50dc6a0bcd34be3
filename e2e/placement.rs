//! Best-fit, and the annotations that steer it.

use crate::harness::prelude::*;

tests![
    jobs_fill_the_workers_in_order_and_their_quota_shows,
    a_job_preempts_on_one_worker_through_its_gate,
    malformed_annotations_are_refused,
    automated_quota_is_the_sum_of_the_workers,
];

const PREFERENCE: &str = "mkhub.dev/cluster-preference";
const SELECTOR: &str = "mkhub.dev/cluster-selector";

async fn jobs_fill_the_workers_in_order_and_their_quota_shows(t: &Case<'_>) -> Result<()> {
    let quota = |amount: u32| {
        let resources =
            json!([{"name": "cpu", "nominalQuota": 4}, {"name": "example.com/fill", "nominalQuota": amount}]);
        let flavors = json!([{"name": text(&objects::flavor(), "/metadata/name"), "resources": resources}]);
        json!({"resourceGroups": [{"coveredResources": ["cpu", "example.com/fill"], "flavors": flavors}]})
    };
    t.queue(t.a, Queue::of(4).spec(quota(1))).await?;
    t.queue(t.b, Queue::of(4).spec(quota(2))).await?;
    t.queue(t.manager, Queue::federated(4).spec(quota(3))).await?;
    for (name, worker) in [("first", t.a), ("second", t.b)] {
        let mut job = objects::job(&t.namespace, name, QUEUE, 1);
        job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] =
            json!({"example.com/fill": 1});
        t.manager.api.create(&job).await?;
        t.await_workload(name, "has its worker", |it| it["status"]["clusterName"] == *worker.name).await?;
    }
    eventually("the manager shows the worker's quota", async || {
        let cluster = t.manager.api.get("MultiKueueCluster", "", &t.b.name).await?;
        let shown = condition(&cluster, "mkhub.dev/Quota");
        ensure!(text(shown, "/message").contains("example.com/fill=1/2"), "it has {shown}");
        Ok(())
    })
    .await
}

async fn a_job_preempts_on_one_worker_through_its_gate(t: &Case<'_>) -> Result<()> {
    t.queue(t.manager, Queue::federated(4)).await?;
    for worker in [t.a, t.b] {
        t.queue(worker, Queue::of(1).spec(json!({"preemption": {"withinClusterQueue": "LowerPriority"}})))
            .await?;
        worker.api.create(&objects::job(&t.namespace, "resident", QUEUE, 1)).await?;
        t.await_pods("resident", worker, 1).await?;
    }
    let labels = json!({"kueue.x-k8s.io/priority-class": "high"});
    t.submit_with("urgent", 1, json!({"metadata": {"labels": labels}})).await?;
    let workload = t.await_workload("urgent", "is admitted", |it| is_true(it, "Admitted")).await?;
    let (winner, other) =
        if workload["status"]["clusterName"] == *t.a.name { (t.a, t.b) } else { (t.b, t.a) };
    t.await_running("urgent", winner).await?;

    let copy = t.copy(winner, "urgent").await?.context("it has no copy")?;
    assert_eq!(copy["status"]["preemptionGates"][0]["position"], "Open");
    let spared = other.api.list("Workload", &t.namespace).await?;
    assert!(spared.iter().all(|workload| workload["status"]["schedulingStats"].is_null()), "{spared:?}");
    Ok(())
}

async fn malformed_annotations_are_refused(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    let annotated = |key: &str, value: &str| json!({"metadata": {"annotations": {key: value}}});
    let job = t.submit_with("good", 1, annotated("mkhub.dev/failover", "never")).await?;
    let queue = t.manager.api.get("ClusterQueue", "", &t.own(QUEUE)).await?;
    let (api, bad) = (&t.manager.api, annotated(SELECTOR, "region in (eu"));
    for (outcome, key) in [
        (
            t.submit_with("bad", 1, annotated("mkhub.dev/failover", "sometimes")).await.err(),
            "mkhub.dev/failover",
        ),
        (t.submit_with("bad", 1, annotated(PREFERENCE, "a=b; region in")).await.err(), PREFERENCE),
        (api.patch("ClusterQueue", &queue, &annotated(PREFERENCE, "region in")).await.err(), PREFERENCE),
        (t.submit_with("bad", 1, bad.clone()).await.err(), SELECTOR),
        (api.patch("Job", &job, &bad).await.err(), SELECTOR),
        (api.patch("ClusterQueue", &queue, &bad).await.err(), SELECTOR),
        (api.patch("ResourceFlavor", &objects::flavor(), &bad).await.err(), SELECTOR),
    ] {
        let refusal = outcome.context("it was accepted")?.to_string();
        assert!(refusal.contains(&format!("annotation {key}: ")), "{refusal}");
    }
    Ok(())
}

async fn automated_quota_is_the_sum_of_the_workers(t: &Case<'_>) -> Result<()> {
    let (check, api) = (t.own("automated"), &t.manager.api);
    let list = objects::multikueue_config(&check, &["worker1", "worker2"]);
    api.apply(&merged(list, &json!({"spec": {"quotaManagement": "Automated"}}))).await?;
    api.apply(&objects::multikueue_check(&check, &check)).await?;
    t.queues(Queue::of(0).check(&check), 1, 2).await?;
    t.submit("train", 2).await?;
    t.await_running("train", t.b).await?;
    eventually("the quota is the sum", async || {
        let queue = api.get("ClusterQueue", "", &t.own(QUEUE)).await?;
        let quota = text(&queue, "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota");
        ensure!(quota == "3" && is_true(&queue, "MultiKueueManagerQuotaAutomation"), "it is {queue}");
        Ok(())
    })
    .await
}
