//! What people do to a running federation.

use crate::harness::prelude::*;

tests![
    a_deleted_copy_runs_again_only_after_an_eviction,
    a_reused_name_is_a_new_job,
    a_worker_registered_twice_runs_each_job_once,
    two_hubs_share_a_worker_under_one_origin,
];

async fn a_deleted_copy_runs_again_only_after_an_eviction(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    t.a.api.delete("Job", &t.namespace, "train").await?;
    await_pod_starts(t, "train", 2).await?;
    assert_eq!(count(&t.workload("train").await?, "/status/schedulingStats/evictions/0/count"), 1);
    t.complete("train", t.a).await?;
    t.await_no_copies().await
}

async fn a_reused_name_is_a_new_job(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    t.a.link.cut();
    t.manager.api.delete("Job", &t.namespace, "train").await?;
    t.submit("train", 1).await?;
    t.end_pods("train", t.a, 1, "Succeeded").await?;
    t.a.api.await_true("Job", &t.namespace, "train", "Complete").await?;
    t.a.link.heal();

    await_pod_starts(t, "train", 2).await?;
    assert!(!is_true(&t.job(t.manager, "train").await?, "Complete"), "the old job's result was taken");
    t.complete("train", t.a).await?;
    t.await_no_copies().await
}

async fn a_worker_registered_twice_runs_each_job_once(t: &Case<'_>) -> Result<()> {
    let api = &t.manager.api;
    let admin_of = |cluster: &Cluster| -> Result<String> {
        let mut kubeconfig: Value = serde_json::from_str(&t.sandbox.admin_kubeconfig()?)?;
        kubeconfig["current-context"] = cluster.name.as_str().into();
        Ok(kubeconfig.to_string())
    };
    // The last reaches the same worker by another address, which cannot be recognised.
    let mistakes = [
        ("zz-twin", t.a.hub_kubeconfig()?, "DuplicateCluster"),
        ("zz-self", admin_of(t.manager)?, "DuplicateCluster"),
        ("zz-alias", admin_of(t.a)?, "Active"),
    ];
    for (name, kubeconfig, reason) in &mistakes {
        api.apply(&objects::kubeconfig_secret(name, kubeconfig)).await?;
        api.apply(&objects::multikueue_cluster(name, "Secret", name)).await?;
        t.await_active("MultiKueueCluster", name, *reason == "Active", reason).await?;
    }
    api.apply(&objects::multikueue_config(
        objects::FEDERATION,
        &["zz-alias", "zz-self", "zz-twin", "worker1"],
    ))
    .await?;
    t.queues(Queue::federated(8), 8, 0).await?;
    t.sandbox.nodes.finish_pods_after(Some(std::time::Duration::from_secs(1)));
    let jobs = ["one", "two", "three", "four"];
    futures::future::try_join_all(jobs.map(|job| t.submit(job, 1))).await?;
    for job in jobs {
        t.await_complete(job).await?;
    }
    t.await_no_copies().await?;
    for (name, ..) in mistakes {
        api.delete("MultiKueueCluster", "", name).await?;
    }
    assert_eq!(jobs.map(|job| t.pod_starts(job)), [1; 4]);
    Ok(())
}

async fn two_hubs_share_a_worker_under_one_origin(t: &Case<'_>) -> Result<()> {
    let (second, name) = (&t.b.api, t.own("shared"));
    second.apply(&objects::kubeconfig_secret(&name, &t.a.hub_kubeconfig()?)).await?;
    let manager_roles: Vec<Value> =
        serde_saphyr::from_multiple(include_str!("../manifests/manager/account.yaml"))?;
    for object in &manager_roles {
        second.apply(object).await?;
    }
    t.reconfigure_manager(json!({"multiKueue": {"gcInterval": "1ms"}})).await?;
    t.b.hubs.kill_all();
    let federating = json!({"gcInterval": "1ms"});
    t.b.hubs.start(&json!({"multiKueue": federating, "featureGates": {"MultiKueue": true}})).await?;
    second.apply(&objects::multikueue_cluster(&name, "Secret", &name)).await?;
    second.apply(&objects::multikueue_config(&name, &[&name])).await?;
    second.apply(&objects::multikueue_check(&name, &name)).await?;
    t.manager.api.apply(&objects::multikueue_config(objects::FEDERATION, &["worker1"])).await?;
    tokio::try_join!(
        t.queue(t.manager, Queue::federated(4)),
        t.queue(t.a, Queue::of(4)),
        t.queue(t.b, Queue::of(4).check(&name))
    )?;

    second.create(&objects::job(&t.namespace, "theirs", QUEUE, 1)).await?;
    t.await_pods("theirs", t.a, 1).await?;
    t.submit("ours", 1).await?;
    t.complete("ours", t.a).await?;
    t.end_pods("theirs", t.a, 1, "Succeeded").await?;
    second.await_true("Job", &t.namespace, "theirs", "Complete").await?;
    eventually("no copy is left", async || t.a.ensure_no_jobs(&t.namespace).await).await?;
    assert_eq!(["ours", "theirs"].map(|job| t.pod_starts(job)), [1, 1]);
    for object in &manager_roles {
        second
            .delete(
                text(object, "/kind"),
                text(object, "/metadata/namespace"),
                text(object, "/metadata/name"),
            )
            .await?;
    }
    second.delete("MultiKueueCluster", "", &name).await
}

async fn await_pod_starts(t: &Case<'_>, job: &str, wanted: usize) -> Result<()> {
    eventually(&format!("{job} has started {wanted} pods"), async || {
        ensure!(t.pod_starts(job) == wanted, "it has started {}", t.pod_starts(job));
        Ok(())
    })
    .await
}
