//! A running copy is removed only for a reason that the manager holds.

use super::*;

tests![
    runs_that_a_backup_lacks_go_on_until_they_end_or_are_discarded,
    pods_of_a_discarded_run_hold_up_the_next,
    a_run_that_the_backup_shows_as_queued_is_taken_up,
    a_deleted_job_is_stopped_after_an_outage_and_a_restart,
    a_deleted_job_is_stopped_although_its_kind_is_turned_off,
    a_job_that_became_ready_unseen_is_not_evicted,
];

/// What a restore does to an object that is newer than the backup.
async fn forget(t: &Case<'_>, job: &str) -> Result<()> {
    let workload = t.workload(job).await?;
    t.manager.api.patch("Workload", &workload, &json!({"metadata": {"finalizers": null}})).await?;
    t.manager.api.delete("Job", &t.namespace, job).await
}

async fn await_listed(t: &Case<'_>, wanted: &[&str]) -> Result<()> {
    eventually(&format!("{wanted:?} are listed as unaccounted"), async || {
        let cluster = t.manager.api.get("MultiKueueCluster", "", &t.a.name).await?;
        let listed = text(condition(&cluster, "mkhub.dev/Unaccounted"), "/message");
        let has_each = wanted.iter().all(|job| listed.contains(&format!("Job {}/{job} (", t.namespace)));
        ensure!(has_each && listed.matches('/').count() == wanted.len(), "it lists {listed:?}");
        Ok(())
    })
    .await
}

async fn runs_that_a_backup_lacks_go_on_until_they_end_or_are_discarded(t: &Case<'_>) -> Result<()> {
    run_on_a(t, &[("ends", json!({})), ("unwanted", json!({}))]).await?;
    t.queues(Queue::federated(16), 8, 0).await?;
    t.submit("waiting", 9).await?;
    await_check_message(t, "waiting", "has no room").await?;
    remove_hub(t, t.manager).await?;
    for job in ["ends", "unwanted", "waiting"] {
        forget(t, job).await?;
    }
    await_none(t, t.manager, "Workload").await?;
    t.reconfigure_manager(json!({"multiKueue": {"gcInterval": "1ms"}})).await?;

    await_listed(t, &["ends", "unwanted"]).await?;
    await_none(t, t.b, "Workload").await?;
    let unwanted = t.job(t.a, "unwanted").await?;
    while_marked(t, "mkhub.dev/discard", text(&unwanted, "/metadata/uid"), await_listed(t, &["ends"]))
        .await?;
    t.end_pods("ends", t.a, 1, "Succeeded").await?;
    t.await_no_copies().await?;
    assert_eq!(["ends", "unwanted"].map(|job| t.pod_starts(job)), [1, 1]);
    await_listed(t, &[]).await
}

async fn pods_of_a_discarded_run_hold_up_the_next(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("plays the kubelet")?;
    run_on_a(t, &[("train", json!({"spec": {"template": {"spec": slow_to_end()}}}))]).await?;
    // Like a Ray cluster's pods, this one does not keep its job from going. Nor would a stock worker's Workload.
    let pod = t.await_pods("train", t.a, 1).await?.remove(0);
    for (kind, part) in [("Pod", &pod), ("Workload", &t.copy(t.a, "train").await?.context("it has no copy")?)]
    {
        let owner =
            merged(part["metadata"]["ownerReferences"][0].clone(), &json!({"blockOwnerDeletion": false}));
        t.a.api.patch(kind, part, &json!({"metadata": {"ownerReferences": [owner]}})).await?;
    }
    t.queue(t.a, Queue::of(0)).await?;
    remove_hub(t, t.manager).await?;
    let workload = t.workload("train").await?;
    t.manager.api.patch("Workload", &workload, &json!({"metadata": {"finalizers": null}})).await?;
    t.manager.api.delete("Workload", &t.namespace, text(&workload, "/metadata/name")).await?;
    // The waiting job keeps no other from being admitted, and takes no worker's quota.
    t.reconfigure_manager(json!({"waitForPodsReady": {"timeout": "1h", "blockAdmission": true}})).await?;
    await_check_message(t, "train", "Waiting for an earlier run").await?;
    t.let_hubs_act().await?;
    await_none(t, t.b, "Workload").await?;

    let copy = t.job(t.a, "train").await?;
    while_marked(t, "mkhub.dev/discard", text(&copy, "/metadata/uid"), await_none(t, t.a, "Job")).await?;
    t.reconfigure_manager(json!({})).await?;
    t.let_hubs_act().await?;
    assert_eq!(t.runs("train"), ["worker1"]);

    t.a.link.cut();
    await_check_message(t, "train", "mkhub drain worker1 --out-of-service").await?;
    t.await_events("Job", &["WaitingForWorker"]).await?;
    end_grace_period(t, t.a, &pod).await?;
    t.let_hubs_act().await?;
    assert_eq!(t.runs("train"), ["worker1"]);
    t.a.link.heal();
    t.complete("train", t.b).await?;
    t.await_no_copies().await
}

async fn a_run_that_the_backup_shows_as_queued_is_taken_up(t: &Case<'_>) -> Result<()> {
    run_on_a(t, &[("runs", json!({})), ("failed", json!({"spec": {"backoffLimit": 0}}))]).await?;
    remove_hub(t, t.manager).await?;
    t.end_pods("failed", t.a, 1, "Failed").await?;
    t.a.api.await_true("Job", &t.namespace, "failed", "Failed").await?;
    for job in ["runs", "failed"] {
        let blank =
            json!({"conditions": null, "admission": null, "admissionChecks": null, "clusterName": null});
        t.manager.api.patch("Workload", &t.workload(job).await?, &json!({"status": blank})).await?;
    }
    // A job without a record would go to the first worker that has room.
    t.manager.api.apply(&objects::multikueue_config(objects::FEDERATION, &["worker2", "worker1"])).await?;
    t.reconfigure_manager(json!({})).await?;

    t.await_condition("failed", "Finished", true, "Failed").await?;
    t.complete("runs", t.a).await?;
    assert_eq!(["runs", "failed"].map(|job| t.pod_starts(job)), [1, 1]);
    t.await_no_copies().await
}

async fn delete_while_cut_off(t: &Case<'_>, config: Value) -> Result<()> {
    run_on_a(t, &[("train", json!({}))]).await?;
    let workload = t.workload("train").await?;
    t.a.link.cut();
    t.reconfigure_manager(config.clone()).await?;
    t.manager.api.delete("Job", &t.namespace, "train").await?;
    // Its quota comes back at once.
    t.manager.api.await_true("Workload", &t.namespace, text(&workload, "/metadata/name"), "Finished").await?;
    t.reconfigure_manager(config).await?;
    t.a.link.heal();
    t.await_no_copies().await?;
    await_none(t, t.manager, "Workload").await
}

async fn a_deleted_job_is_stopped_after_an_outage_and_a_restart(t: &Case<'_>) -> Result<()> {
    delete_while_cut_off(t, json!({"multiKueue": {"workerLostTimeout": "1s"}})).await
}

async fn a_deleted_job_is_stopped_although_its_kind_is_turned_off(t: &Case<'_>) -> Result<()> {
    delete_while_cut_off(t, json!({"integrations": {"frameworks": ["pod"]}})).await
}

async fn a_job_that_became_ready_unseen_is_not_evicted(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("plays the kubelet")?;
    let config = |recovery| json!({"waitForPodsReady": {"timeout": "1h", "recoveryTimeout": recovery, "blockAdmission": true}});
    let set_ready = async |job: &str, status: &str| {
        let patch = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
        t.a.api.patch("Pod", &t.await_pods(job, t.a, 1).await?[0], &patch).await
    };
    t.reconfigure_manager(config("1h")).await?;
    run_on_a(t, &[("recovers", json!({})), ("stuck", json!({}))]).await?;
    for job in ["recovers", "stuck"] {
        t.await_condition(job, "PodsReady", true, "Started").await?;
        set_ready(job, "False").await?;
        t.await_condition(job, "PodsReady", false, "WaitForRecovery").await?;
    }
    t.a.link.cut();
    set_ready("recovers", "True").await?;
    eventually("the copy is ready", async || {
        ensure!(t.job(t.a, "recovers").await?["status"]["ready"] == 1, "it is not");
        Ok(())
    })
    .await?;
    t.reconfigure_manager(config("10ms")).await?;
    // This job starts only because jobs that wait for a worker block no admission.
    t.let_hubs_act().await?;
    ensure!(t.workload("stuck").await?["status"]["schedulingStats"].is_null(), "it was evicted unseen");

    t.a.link.heal();
    t.await_condition("stuck", "Evicted", true, "PodsReadyTimeout").await?;
    t.await_condition("recovers", "PodsReady", true, "Recovered").await?;
    assert_eq!(t.pod_starts("recovers"), 1);
    Ok(())
}
