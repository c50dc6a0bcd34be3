//! The manager chooses flavor, worker and victims together, and keeps its backlog.

use crate::harness::prelude::*;

tests![
    the_manager_and_the_worker_charge_the_same_flavor,
    victims_are_on_the_worker_that_the_job_can_use,
    nobody_is_evicted_for_a_job_that_the_worker_would_turn_away,
    without_a_probe_the_hub_applies_the_workers_limit_ranges,
    the_backlog_has_no_copies_and_an_urgent_job_takes_the_next_slot,
    a_job_spills_from_the_worker_that_it_prefers,
];

fn on(annotation: &str, worker: &Cluster) -> Value {
    json!({"metadata": {"annotations": {annotation: format!("kubernetes.io/metadata.name={}", worker.name)}}})
}

fn urgent() -> Value {
    json!({"metadata": {"labels": {"kueue.x-k8s.io/priority-class": "high"}}})
}

async fn the_manager_and_the_worker_charge_the_same_flavor(t: &Case<'_>) -> Result<()> {
    let (new, old) = (t.own("new"), t.own("old"));
    for (cluster, queue, quotas) in [
        (t.a, Queue::of(0), vec![(&old, 4), (&new, 4)]),
        (t.manager, Queue::federated(0), vec![(&new, 1), (&old, 1)]),
    ] {
        let mut flavors = Vec::new();
        for (name, cpus) in quotas {
            cluster.api.apply(&objects::object("ResourceFlavor", "", name, json!({}))).await?;
            flavors.push(json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpus}]}));
        }
        let groups = json!([{"coveredResources": ["cpu"], "flavors": flavors}]);
        t.queue(cluster, queue.spec(json!({"resourceGroups": groups}))).await?;
    }
    for (job, flavor) in [("one", &new), ("two", &old)] {
        t.submit(job, 1).await?;
        t.await_running(job, t.a).await?;
        let both = [t.workload(job).await?, t.copy(t.a, job).await?.context("it has no copy")?];
        assert_eq!(
            both.each_ref().map(|it| text(it, "/status/admission/podSetAssignments/0/flavors/cpu")),
            [flavor; 2]
        );
    }
    Ok(())
}

async fn victims_are_on_the_worker_that_the_job_can_use(t: &Case<'_>) -> Result<()> {
    let preemption = json!({"preemption": {"withinClusterQueue": "LowerPriority"}});
    t.queues(Queue::federated(2).spec(preemption), 1, 1).await?;
    for (job, worker) in [("older", t.a), ("newer", t.b)] {
        t.submit_with(job, 1, on("mkhub.dev/cluster-selector", worker)).await?;
        t.await_running(job, worker).await?;
    }
    t.submit_with("huge", 2, urgent()).await?;
    let says =
        |it: &Value| text(it, "/status/admissionChecks/0/message").matches("even when idle").count() == 2;
    t.await_workload("huge", "fits no worker", says).await?;
    t.submit_with("urgent", 1, merged(urgent(), &on("mkhub.dev/cluster-selector", t.a))).await?;
    t.await_running("urgent", t.a).await?;
    assert_eq!(condition(&t.workload("urgent").await?, "mkhub.dev/Chosen")["reason"], "ManagerPreemption");
    assert!(is_true(&t.workload("older").await?, "Preempted"));
    assert_eq!(t.workload("newer").await?["status"]["schedulingStats"], Value::Null);
    Ok(())
}

async fn nobody_is_evicted_for_a_job_that_the_worker_would_turn_away(t: &Case<'_>) -> Result<()> {
    let preemption = json!({"preemption": {"withinClusterQueue": "LowerPriority"}});
    t.queues(Queue::federated(1).spec(preemption.clone()), 1, 0).await?;
    t.submit("low", 1).await?;
    t.await_running("low", t.a).await?;
    let is_spared_for = async |why: &str| {
        let says = |it: &Value| text(it, "/status/admissionChecks/0/message").contains(why);
        t.await_workload("urgent", why, says).await?;
        ensure!(t.workload("low").await?["status"]["schedulingStats"].is_null(), "the job was evicted");
        Ok(())
    };
    let admit = async |labels: Value| {
        let selector = json!({"namespaceSelector": {"matchLabels": labels}});
        t.queue(t.a, Queue::of(1).spec(merged(selector, &preemption))).await?;
        eventually("the worker has seen its queue change", async || {
            let queue = t.a.api.get("ClusterQueue", "", &t.own(QUEUE)).await?;
            ensure!(condition(&queue, "Active")["observedGeneration"] == queue["metadata"]["generation"]);
            Ok(())
        })
        .await
    };

    let no_jobs = json!({"count/jobs.batch": "0"});
    let quota = objects::object("ResourceQuota", &t.namespace, "no-jobs", json!({"spec": {"hard": no_jobs}}));
    let quota = t.a.api.create(&quota).await?;
    t.a.api.patch("ResourceQuota", &quota, &json!({"status": {"hard": no_jobs, "used": no_jobs}})).await?;
    t.submit_with("urgent", 1, urgent()).await?;
    is_spared_for("exceeded quota: no-jobs").await?;

    admit(json!({"team": "other"})).await?;
    t.a.api.delete("ResourceQuota", &t.namespace, "no-jobs").await?;
    is_spared_for("namespace doesn't match").await?;

    admit(json!({})).await?;
    t.await_running("urgent", t.a).await?;
    assert_eq!(condition(&t.workload("urgent").await?, "mkhub.dev/Chosen")["reason"], "ManagerPreemption");
    Ok(())
}

async fn without_a_probe_the_hub_applies_the_workers_limit_ranges(t: &Case<'_>) -> Result<()> {
    let preemption = json!({"preemption": {"withinClusterQueue": "LowerPriority"}});
    t.queues(Queue::federated(1).spec(preemption), 1, 0).await?;
    t.submit("low", 1).await?;
    t.await_running("low", t.a).await?;
    let spec = json!({"limits": [{"type": "Container", "min": {"cpu": "2"}}]});
    t.a.api.create(&objects::object("LimitRange", &t.namespace, "large", json!({"spec": spec}))).await?;
    // No probe is sent under an external dispatcher.
    t.reconfigure_manager(json!({"multiKueue": {"dispatcherName": "example.com/own"}})).await?;

    t.submit_with("urgent", 1, urgent()).await?;
    let says = |it: &Value| text(it, "/status/admissionChecks/0/message").contains("LimitRange");
    t.await_workload("urgent", "is ruled out", says).await?;
    assert_eq!(t.workload("low").await?["status"]["schedulingStats"], Value::Null);

    t.a.api.delete("LimitRange", &t.namespace, "large").await?;
    t.await_workload("low", "is preempted", |it| is_true(it, "Preempted")).await.map(drop)
}

async fn the_backlog_has_no_copies_and_an_urgent_job_takes_the_next_slot(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(100), 1, 1).await?;
    for (job, worker) in [("first", t.a), ("second", t.b)] {
        t.submit_with(job, 1, on("mkhub.dev/cluster-selector", worker)).await?;
        t.await_running(job, worker).await?;
    }
    let is_in_line =
        |it: &Value| text(condition(it, "QuotaReserved"), "/message").contains("for a worker cluster");
    for job in (0..20).map(|index| format!("waiting-{index}")) {
        t.submit(&job, 1).await?;
        t.await_workload(&job, "waits without quota", is_in_line).await?;
    }
    t.submit_with("urgent", 1, urgent()).await?;
    eventually("only the urgent job is on offer", async || {
        let (copies, offer) = (t.a.api.list("Workload", &t.namespace).await?, t.copy(t.a, "urgent").await?);
        ensure!(copies.len() == 2 && offer.is_some(), "there are {} copies", copies.len());
        Ok(())
    })
    .await?;
    t.complete("first", t.a).await?;
    t.await_running("urgent", t.a).await.map(drop)
}

async fn a_job_spills_from_the_worker_that_it_prefers(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 1, 1).await?;
    // Once this has run, the hub knows the queue there.
    t.submit_with("probe", 1, on("mkhub.dev/cluster-selector", t.b)).await?;
    t.complete("probe", t.b).await?;
    t.await_no_copies().await?;
    for (job, worker, message) in
        [("first", t.b, r#""worker2" as preference 1"#), ("second", t.a, r#""worker1""#)]
    {
        t.submit_with(job, 1, on("mkhub.dev/cluster-preference", t.b)).await?;
        t.await_running(job, worker).await?;
        assert_eq!(condition(&t.workload(job).await?, "mkhub.dev/Chosen")["message"], message);
    }
    Ok(())
}
