//! The commands by which people see and steer the fleet.

pub mod capacity;
pub mod kubelet;
pub mod logs;
pub mod shell;
pub mod steering;
pub mod waiting;

use futures::FutureExt;

use self::shell::Shell;
use crate::harness::prelude::*;

tests![
    status_jobs_and_explain_show_a_busy_fleet,
    the_commands_keep_the_habits_of_kubectl,
    a_watch_outlasts_an_outage
];

async fn status_jobs_and_explain_show_a_busy_fleet(t: &Case<'_>) -> Result<()> {
    let (admin, user) = (Shell::of_admin(t)?, Shell::of_batch_user(t).await?);
    t.queues(Queue::federated(10), 4, 2).await?;
    admin.shows("idle", &["jobs", "jobs -A -o json"]).await?;

    t.submit("train", 4).await?;
    t.await_running("train", t.a).await?;
    t.submit("done", 2).await?;
    t.complete("done", t.b).await?;
    t.submit("tune", 3).await?;
    t.await_condition("tune", "QuotaReserved", true, "QuotaReserved").await?;
    let labelled = |name: &str, value| json!({"metadata": {"labels": {name: value}}});
    for (name, class) in [("sweep", "low"), ("urgent", "high")] {
        t.submit_with(name, 4, labelled(objects::PRIORITY_LABEL, class)).await?;
    }
    t.submit_with("typo", 1, merged(labelled(objects::QUEUE_LABEL, "nowhere"), &objects::for_workers()))
        .await?;

    admin.shows("status", &["status", "status -o wide", "status -n default -o yaml"]).await?;
    let filtered = [
        "jobs -A --status queued,Blocked",
        "jobs --cluster worker1 --no-headers",
        "jobs --queue nowhere -o json",
    ];
    admin.shows("jobs", &[&["jobs", "jobs -o wide"][..], &filtered].concat()).await?;
    let explained =
        ["explain tune", "explain job/sweep", "explain typo", "explain done", "explain train -o yaml"];
    admin.shows("explain", &explained).await?;
    user.shows("batch-user", &["jobs", "explain tune", "explain sweep", "pods train", "status", "jobs -A"])
        .await?;

    // Events last an hour.
    for event in t.manager.api.list("Event", &t.namespace).await? {
        t.manager.api.delete("Event", &t.namespace, text(&event, "/metadata/name")).await?;
    }
    admin.shows("explain-without-events", &["explain train"]).await
}

async fn the_commands_keep_the_habits_of_kubectl(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    let refused =
        ["explain nothing", "logs a/b/c", "jobs -o xml", "jobs --context nowhere", "-n default jobs"];
    shell.does("refusals", &refused).await?;

    let printed = async |line, program: &str, variables: &[&str]| {
        let output =
            shell.command(line).arg0(program).envs(variables.iter().map(|name| (name, "1"))).output().await?;
        ensure!(output.status.success(), "{output:?}");
        anyhow::Ok(String::from_utf8(output.stdout)?)
    };
    assert!(printed("jobs --help", "/bin/kubectl-mkhub", &[]).await?.contains("Usage: kubectl mkhub jobs"));
    assert_eq!(printed("dr", "/bin/kubectl_complete-mkhub", &[]).await?, "drain\n:4\n");
    for name in ["completion bash", "completion zsh", "completion fish"] {
        assert!(printed(name, "mkhub", &[]).await?.contains("worker-context"));
    }
    assert!(printed("status", "mkhub", &["CLICOLOR_FORCE"]).await?.contains("\x1b[32mActive"));
    assert!(!printed("status", "mkhub", &["CLICOLOR_FORCE", "NO_COLOR"]).await?.contains('\x1b'));

    for line in ["status", "status --watch", "jobs -o json", "completion bash"] {
        let (reader, writer) = std::io::pipe()?;
        drop(reader);
        let child = shell.command(line).stdout(writer).stderr(std::process::Stdio::piped()).spawn()?;
        let end = child.wait_with_output().await?;
        assert_eq!((end.status.code(), &*String::from_utf8(end.stderr)?), (Some(0), ""), "{line}");
    }
    Ok(())
}

async fn a_watch_outlasts_an_outage(t: &Case<'_>) -> Result<()> {
    let mut watch = Shell::behind_link(t)?.start("status --watch")?;
    leaving_no_marks(t, async {
        watch.await_line("Jobs:").await?;
        t.manager.link.cut();
        assert!(watch.await_remark().await?.starts_with("warning: this is out of date"));
        annotate(t, t.a, json!({"mkhub.dev/cordon": "meanwhile"})).await?;
        t.manager.link.heal();
        watch.await_line("worker1 is cordoned: meanwhile").await
    })
    .await
}

/// Runs `test`, and then takes off the annotations that it may have put on the workers.
async fn leaving_no_marks(t: &Case<'_>, test: impl Future<Output = Result<()>>) -> Result<()> {
    let outcome = std::panic::AssertUnwindSafe(test).catch_unwind().await;
    let marks = ["cordon", "drain", "drain-after", "out-of-service", "discard", "server"];
    let cleared = Value::from_iter(marks.map(|mark| (format!("mkhub.dev/{mark}"), Value::Null)));
    for cluster in t.manager.api.list("MultiKueueCluster", "").await? {
        t.manager
            .api
            .patch("MultiKueueCluster", &cluster, &json!({"metadata": {"annotations": cleared}}))
            .await?;
    }
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn annotate(t: &Case<'_>, worker: &Cluster, annotations: Value) -> Result<()> {
    let (cluster, patch) =
        (json!({"metadata": {"name": worker.name}}), json!({"metadata": {"annotations": annotations}}));
    t.manager.api.patch("MultiKueueCluster", &cluster, &patch).await.map(drop)
}
