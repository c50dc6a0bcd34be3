//! Upgrading from format 1 with one job running, one offered and one queued.
//!
//! The objects are those that the released binary stored, less what an API server generates. With `MKHUB_PREVIOUS` set to that binary, it
//! makes them afresh, and runs on until each cluster's turn comes.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use super::*;

tests![the_manager_is_upgraded_first, the_workers_are_upgraded_first];

const JOBS: [&str; 3] = ["running", "offered", "queued"];
/// By cluster, in the order in which their UIDs are needed.
const STORED: &str = include_str!("format-1.json");
const STORED_NAMESPACE: &str = "format-1";

async fn the_manager_is_upgraded_first(t: &Case<'_>) -> Result<()> {
    start_in_format_1(t).await?;
    upgrade(t.manager).await?;
    await_adoption(t).await?;
    tokio::try_join!(upgrade(t.a), upgrade(t.b))?;
    finish_all(t).await
}

async fn the_workers_are_upgraded_first(t: &Case<'_>) -> Result<()> {
    start_in_format_1(t).await?;
    tokio::try_join!(upgrade(t.a), upgrade(t.b))?;
    t.queue(t.a, Queue::of(1).named("probe")).await?;
    upgrade(t.manager).await?;
    await_adoption(t).await?;
    finish_all(t).await
}

async fn upgrade(cluster: &Cluster) -> Result<()> {
    cluster.hubs.kill_all();
    cluster.hubs.start(&json!({})).await.map(drop)
}

async fn start_in_format_1(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("replaces every hub")?;
    t.queues(Queue::federated(2), 1, 0).await?;
    match std::env::var_os("MKHUB_PREVIOUS").map(PathBuf::from) {
        Some(binary) => run_previous(t, &binary).await?,
        None => load_stored(t).await?,
    }
    t.await_running("running", t.a).await?;
    let copy = t.copy(t.a, "running").await?.context("it has no copy")?;
    ensure!(copy["metadata"]["annotations"]["mkhub.dev/manager"].is_null(), "it is not of format 1");
    Ok(())
}

async fn run_previous(t: &Case<'_>, binary: &std::path::Path) -> Result<()> {
    for cluster in t.sandbox.clusters() {
        cluster.hubs.kill_all();
        cluster.hubs.start_binary(binary, &json!({})).await?;
    }
    t.submit("running", 1).await?;
    t.await_running("running", t.a).await?;
    t.await_condition("running", "PodsReady", true, "Started").await?;
    t.submit("offered", 1).await?;
    await_check_message(t, "offered", "has no room").await?;
    await_next_second().await?;
    t.submit("queued", 1).await?;
    t.await_condition("queued", "QuotaReserved", false, "Pending").await?;
    Ok(())
}

/// Workloads of one second are queued in the order of their UIDs, which is random.
async fn await_next_second() -> Result<()> {
    let second = || UNIX_EPOCH.elapsed().map(|time| time.as_secs());
    let began = second()?;
    eventually("the next second begins", async || {
        ensure!(second()? > began, "it has not");
        Ok(())
    })
    .await
}

/// API servers give out new UIDs, so each mention of an old one is rewritten.
async fn load_stored(t: &Case<'_>) -> Result<()> {
    for cluster in t.sandbox.clusters() {
        remove_hub(t, cluster).await?;
    }
    let mut stored = STORED.replace(STORED_NAMESPACE, &t.namespace);
    let entries = |stored: &str| -> Result<Vec<(&Cluster, Value)>> {
        let find = |entry: Value| {
            let cluster = t.sandbox.clusters().find(|cluster| entry["cluster"] == *cluster.name);
            Ok((cluster.context("no such cluster")?, entry["object"].clone()))
        };
        serde_json::from_str::<Vec<Value>>(stored)?.into_iter().map(find).collect()
    };
    for at in 0..entries(&stored)?.len() {
        let (cluster, object) = entries(&stored)?.swap_remove(at);
        if object["kind"] == "Workload" && objects::owner(&object) == "queued" {
            await_next_second().await?;
        }
        let bare = json!({"metadata": {"uid": null, "ownerReferences": null}, "status": null});
        let created = cluster.api.create(&merged(object.clone(), &bare)).await?;
        stored = stored.replace(text(&object, "/metadata/uid"), text(&created, "/metadata/uid"));
    }
    for (cluster, object) in entries(&stored)? {
        let (kind, meta) = (text(&object, "/kind"), &object["metadata"]);
        if kind == "Workload" {
            let owned = json!({"labels": meta["labels"], "ownerReferences": meta["ownerReferences"]});
            cluster.api.patch(kind, &object, &json!({"metadata": owned})).await?;
            let status =
                objects::object(kind, &t.namespace, text(meta, "/name"), json!({"status": object["status"]}));
            cluster.api.apply_status("kueue-admission", &status).await?;
        } else if cluster.name == t.manager.name {
            cluster.api.patch(kind, &object, &json!({"status": object["status"]})).await?;
        }
    }
    Ok(())
}

async fn await_adoption(t: &Case<'_>) -> Result<()> {
    let manager = t.manager.api.get("Namespace", "", "kube-system").await?;
    for (worker, job) in [(t.a, "running"), (t.a, "offered")] {
        eventually(&format!("the copy of {job} on {} is adopted", worker.name), async || {
            let meta = t.copy(worker, job).await?.context("there is none")?["metadata"].take();
            let is_marked = meta["annotations"]["mkhub.dev/manager"] == manager["metadata"]["uid"];
            ensure!(is_marked && meta["finalizers"] == json!(["mkhub.dev/keep-result"]), "it has {meta}");
            Ok(())
        })
        .await?;
    }
    eventually("the offer that could never be taken is withdrawn", async || {
        t.b.ensure_none("Workload", &t.namespace).await
    })
    .await?;
    t.await_condition("running", "mkhub.dev/WorkerIdentity", true, "Recorded").await.map(drop)
}

async fn finish_all(t: &Case<'_>) -> Result<()> {
    for job in JOBS {
        t.complete(job, t.a).await?;
        assert_eq!(t.workload(job).await?["status"]["schedulingStats"], Value::Null, "{job} was evicted");
    }
    assert_eq!(JOBS.map(|job| t.pod_starts(job)), [1; 3]);
    t.await_no_copies().await
}
