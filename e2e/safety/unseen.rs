//! Not seeing a copy is no proof that it has gone.

use super::*;
use crate::dependencies::{grant, labelled};
use crate::pods::{enable_pods, pod};

tests![
    a_secret_that_leads_to_another_cluster_starts_no_second_run,
    a_changed_origin_starts_no_second_run,
    a_deleted_multikueue_cluster_starts_no_second_run,
    pods_that_outlive_their_copy_hold_up_the_next_run,
    a_job_requeued_during_an_outage_gets_its_secret_on_the_next_worker,
    an_evicted_pod_ends_before_it_starts_elsewhere,
    an_unreadable_workload_leaves_its_job_running,
];

/// Every job may fail over at once, but not for these reasons.
fn impatient() -> Value {
    json!({"multiKueue": {"workerLostTimeout": "2s", "gcInterval": "1ms"}})
}

/// Waits until `train` is said to wait, and shows that it still does after a restart.
async fn await_blocked(t: &Case<'_>, reason: &str, config: Value) -> Result<()> {
    t.await_condition("train", PLACED, false, reason).await?;
    t.reconfigure_manager(config).await?;
    t.let_hubs_act().await?;
    t.await_condition("train", PLACED, false, reason).await.map(drop)
}

async fn complete_in_one_run(t: &Case<'_>) -> Result<()> {
    t.await_condition("train", PLACED, true, "Assigned").await?;
    t.complete("train", t.a).await?;
    assert_eq!(t.pod_starts("train"), 1);
    t.await_no_copies().await
}

async fn a_secret_that_leads_to_another_cluster_starts_no_second_run(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(impatient()).await?;
    run_on_a(t, &[("train", json!({}))]).await?;
    // By an address of its own, or it would be recognised as a second name for `b`.
    let mut elsewhere: Value = serde_json::from_str(&t.sandbox.admin_kubeconfig()?)?;
    elsewhere["current-context"] = t.b.name.as_str().into();
    t.manager.api.apply(&objects::multikueue_config(objects::FEDERATION, &["worker2"])).await?;
    t.manager.api.apply(&objects::kubeconfig_secret(&t.a.name, &elsewhere.to_string())).await?;
    await_blocked(t, "OtherCluster", impatient()).await?;
    t.sandbox.connect().await?;
    complete_in_one_run(t).await
}

async fn a_changed_origin_starts_no_second_run(t: &Case<'_>) -> Result<()> {
    run_on_a(t, &[("train", json!({}))]).await?;
    let renamed = merged(impatient(), &json!({"multiKueue": {"origin": "renamed"}}));
    t.reconfigure_manager(renamed.clone()).await?;
    await_blocked(t, "OtherOrigin", renamed).await?;
    eventually("the probe's copy is gone", async || t.b.ensure_no_jobs(&t.namespace).await).await?;
    t.reconfigure_manager(json!({})).await?;
    complete_in_one_run(t).await
}

async fn a_deleted_multikueue_cluster_starts_no_second_run(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(impatient()).await?;
    run_on_a(t, &[("train", json!({}))]).await?;
    t.manager.api.delete("MultiKueueCluster", "", &t.a.name).await?;
    await_blocked(t, "Unregistered", impatient()).await?;
    t.sandbox.connect().await?;
    complete_in_one_run(t).await
}

/// A deletion in the background leaves pods behind, as an operator that removes them later does.
async fn pods_that_outlive_their_copy_hold_up_the_next_run(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("plays the kubelet")?;
    run_on_a(t, &[("train", json!({"spec": {"template": {"spec": slow_to_end()}}}))]).await?;
    let pods = t.await_pods("train", t.a, 1).await?;
    t.queue(t.a, Queue::of(0)).await?;
    t.a.api.delete("Job", &t.namespace, "train").await?;
    await_check_message(t, "train", "whose pods have yet to end").await?;
    t.let_hubs_act().await?;
    assert_eq!(t.runs("train"), ["worker1"]);
    end_grace_period(t, t.a, &pods[0]).await?;
    t.complete("train", t.b).await?;
    t.await_no_copies().await
}

/// It has quota again by the time its first run is seen to stop, so it never waits in between.
async fn a_job_requeued_during_an_outage_gets_its_secret_on_the_next_worker(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(8), 8, 0).await?;
    grant(t).await?;
    t.manager.api.create(&objects::object("Secret", &t.namespace, "key", labelled(json!({})))).await?;
    let pod = json!({"imagePullSecrets": [{"name": "key"}]});
    run_on_a(t, &[("train", json!({"spec": {"template": {"spec": pod}}}))]).await?;
    t.a.link.cut();
    t.await_condition("train", PLACED, false, "Unreachable").await?;
    let set_active = async |is_active: bool| {
        let edit = json!({"spec": {"active": is_active}});
        t.manager.api.patch("Workload", &t.workload("train").await?, &edit).await
    };
    set_active(false).await?;
    t.await_workload("train", "has no quota", |it| !is_true(it, "QuotaReserved")).await?;
    set_active(true).await?;
    t.await_condition("train", "Requeued", true, "Reactivated").await?;
    t.queue(t.a, Queue::of(0)).await?;
    t.a.link.heal();
    t.await_running("train", t.b).await?;
    t.b.api.get("Secret", &t.namespace, "key").await.context("the job runs without its Secret")?;
    t.complete("train", t.b).await
}

async fn an_evicted_pod_ends_before_it_starts_elsewhere(t: &Case<'_>) -> Result<()> {
    enable_pods(t).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    let solo = merged(pod(t, "solo", json!({})), &json!({"spec": slow_to_end()}));
    t.manager.api.create(&solo).await?;
    let copy = crate::pods::await_running(t, t.a, 1, objects::JOB_IMAGE).await?.remove(0);
    t.queue(t.b, Queue::of(4)).await?;
    while_marked(t, "mkhub.dev/drain", "upgrade", async {
        await_deleting(t, t.a, "Pod", &copy).await?;
        await_check_message(t, "solo", "which is being removed").await?;
        t.let_hubs_act().await?;
        ensure!(t.b.api.get("Pod", &t.namespace, "solo").await.is_err(), "it has started again");
        end_grace_period(t, t.a, &copy).await?;
        let again = crate::pods::await_running(t, t.b, 1, objects::JOB_IMAGE).await?;
        t.sandbox.nodes.finish(t.b, &again[0], "Succeeded").await
    })
    .await
}

async fn an_unreadable_workload_leaves_its_job_running(t: &Case<'_>) -> Result<()> {
    run_on_a(t, &[("train", json!({}))]).await?;
    let workload = t.workload("train").await?;
    let mut too_deep = workload["spec"]["podSets"].clone();
    too_deep[0]["template"]["spec"]["nested"] = (0..200).fold(json!({}), |inner, _| json!({"a": inner}));
    let set = async |pod_sets: &Value| {
        t.manager.api.patch("Workload", &workload, &json!({"spec": {"podSets": pod_sets}})).await
    };
    remove_hub(t, t.manager).await?;
    // The reply is too deep for this client as well.
    ensure!(
        set(&too_deep).await.is_err_and(|error| error.to_string().contains("recursion")),
        "it is readable"
    );
    t.reconfigure_manager(json!({})).await?;
    t.submit("later", 1).await?;
    // Whichever worker the new hub reaches first takes it.
    let host = eventually("a worker has it", async || match t.job(t.a, "later").await {
        Ok(_) => Ok(t.a),
        Err(_) => t.job(t.b, "later").await.map(|_| t.b),
    })
    .await?;
    t.end_pods("later", host, 1, "Succeeded").await?;
    t.await_complete("later").await?;
    assert_eq!(t.job(t.manager, "train").await?["spec"]["suspend"], false);
    remove_hub(t, t.manager).await?;
    set(&workload["spec"]["podSets"]).await?;
    t.reconfigure_manager(json!({})).await?;
    complete_in_one_run(t).await
}
