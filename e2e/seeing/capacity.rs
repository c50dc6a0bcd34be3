//! What `status`, `explain`, `doctor` and `drain --dry-run` make of unequal workers.

use super::leaving_no_marks;
use super::shell::Shell;
use super::waiting::await_words;
use crate::harness::prelude::*;

tests![
    status_and_doctor_match_the_workers_flavors_with_the_managers,
    explain_tells_the_recorded_choice,
    a_dry_run_names_the_jobs_that_have_nowhere_to_go,
];

/// Gives the cluster's queue these flavors, each with a name, a node label and so many CPUs.
async fn flavored(
    t: &Case<'_>,
    cluster: &Cluster,
    queue: Queue,
    flavors: &[(&str, &str, u32)],
) -> Result<()> {
    let mut quotas = Vec::new();
    for (name, label, cpus) in flavors {
        let spec = json!({"spec": {"nodeLabels": {"example.com/gpu": label}}});
        cluster.api.apply(&objects::object("ResourceFlavor", "", &t.own(name), spec)).await?;
        quotas.push(json!({"name": t.own(name), "resources": [{"name": "cpu", "nominalQuota": cpus}]}));
    }
    let groups = json!([{"coveredResources": ["cpu"], "flavors": quotas}]);
    t.queue(cluster, queue.spec(json!({"resourceGroups": groups}))).await
}

fn pinned_to(worker: &str) -> Value {
    let selector = format!("kubernetes.io/metadata.name={worker}");
    json!({"metadata": {"annotations": {"mkhub.dev/cluster-selector": selector}}})
}

async fn status_and_doctor_match_the_workers_flavors_with_the_managers(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    let (h100, a100, pool) = (t.own("h100"), t.own("a100"), t.own("pool"));
    flavored(t, t.manager, Queue::federated(0), &[("h100", "h", 9), ("a100", "a", 0), ("tpu", "t", 0)])
        .await?;
    flavored(t, t.a, Queue::of(0), &[("h100", "h", 4)]).await?;
    flavored(t, t.b, Queue::of(0), &[("pool", "a", 2)]).await?;
    let findings = [
        &format!("problem: no worker can serve flavor {} of ClusterQueue {}", t.own("tpu"), t.own(QUEUE)),
        &format!(
            "note: the quota of cpu in flavor {h100} is far above the workers': 9 here, and at most 4 there"
        ),
        &format!(
            "note: the quota of cpu in flavor {a100} is far below the workers': 0 here, and at least 2 there"
        ),
        "exit 1",
    ];
    await_words(&shell, &["doctor"], &findings).await?;

    // The manager has no quota left, so the others stay in its queue.
    flavored(t, t.manager, Queue::federated(0), &[("h100", "h", 3), ("a100", "a", 0)]).await?;
    t.submit("train", 3).await?;
    t.await_running("train", t.a).await?;
    let mut watch = shell.start("status --watch")?;
    t.submit("small", 1).await?;
    t.submit("large", 4).await?;
    t.submit_with("pinned", 2, pinned_to("worker2")).await?;
    let rows = [format!("{h100} 2 cpu ████████░░ 3 1 4 5"), format!("{pool} 2 cpu ░░░░░░░░░░ 0 2 2 3")];
    eventually("the table has what is free and what waits", async || {
        let printed = shell.run("status").await?;
        let words = Vec::from_iter(printed.split_whitespace()).join(" ");
        ensure!(rows.iter().all(|row| words.contains(row)), "{printed}");
        Ok(())
    })
    .await?;
    let status: Value = serde_json::from_slice(&shell.command("status -o json").output().await?.stdout)?;
    let quota = json!({"cpu": {"used": "3", "free": "1", "nominal": "4"}});
    let waiting = json!({"jobs": 2, "requests": {"cpu": "5"}});
    assert_eq!(status["clusters"][0]["flavors"][&h100], json!({"quota": quota, "waiting": waiting}));
    // A watch reads the jobs' selectors by another path.
    let table = shell.run("status").await?;
    watch.await_line(table.lines().find(|line| line.contains(&h100)).context("the row has gone")?).await?;

    flavored(t, t.manager, Queue::federated(0), &[("h100", "h", 4), ("a100", "a", 2)]).await?;
    let printed = shell.run("doctor").await?;
    assert!(![h100, a100, t.own("tpu")].iter().any(|name| printed.contains(name)), "{printed}");
    Ok(())
}

async fn explain_tells_the_recorded_choice(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    let choice = json!({"type": "mkhub.dev/Chosen", "status": "True", "reason": "Borrowing",
        "message": "\"worker1\" as preference 2", "lastTransitionTime": objects::now()});
    let name = text(&t.workload("train").await?, "/metadata/name").to_owned();
    let status =
        objects::object("Workload", &t.namespace, &name, json!({"status": {"conditions": [choice]}}));
    t.manager.api.apply_status("test", &status).await?;
    let lines = [
        "Flavor:    simulated\n",
        "Chosen:    worker1, because the job could borrow quota there; it matches selector 2 of the cluster-preference\n",
    ];
    await_words(&shell, &["explain train"], &lines).await?;

    t.set_stop_policy("ClusterQueue", "HoldAndDrain").await?;
    t.await_workload("train", "has lost its quota", |it| !is_true(it, "QuotaReserved")).await?;
    let printed = shell.run("explain train").await?;
    assert!(!printed.contains("Chosen:") && !printed.contains("Flavor:"), "{printed}");
    Ok(())
}

async fn a_dry_run_names_the_jobs_that_have_nowhere_to_go(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    leaving_no_marks(t, async {
        t.queues(Queue::federated(8), 8, 0).await?;
        t.submit("small", 1).await?;
        t.submit("large", 3).await?;
        t.submit_with("pinned", 1, pinned_to("worker1")).await?;
        for job in ["small", "large", "pinned"] {
            t.await_running(job, t.a).await?;
        }
        t.queue(t.b, Queue::of(2)).await?;
        let lines = ["drain worker1 --dry-run", "drain worker1 worker2 --grace 1h --dry-run"];
        shell.shows("drain-dry-run", &lines).await?;
        let cluster = t.manager.api.get("MultiKueueCluster", "", "worker1").await?;
        assert!(!cluster["metadata"]["annotations"].to_string().contains("drain"), "{cluster}");

        shell.run("cordon worker2").await?;
        await_words(&shell, &lines[..1], &["it has nowhere to go: worker2 is cordoned", "3 jobs would wait"])
            .await
    })
    .await
}
