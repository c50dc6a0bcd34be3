//! Jobs that wait for a worker, unaccounted copies, and the commands that end either.

use super::leaving_no_marks;
use super::shell::Shell;
use crate::harness::prelude::*;

tests![
    a_job_waits_in_plain_sight_until_its_worker_is_given_up,
    a_worker_without_a_multikueuecluster_can_be_given_up,
    unaccounted_copies_are_listed_and_go_when_discarded,
];

const CLUSTER: &str = "MultiKueueCluster";

async fn a_job_waits_in_plain_sight_until_its_worker_is_given_up(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    leaving_no_marks(t, async {
        run_on_a(t, &["train", "dropped"]).await?;
        t.a.link.cut();
        t.manager.api.delete("Job", &t.namespace, "dropped").await?;
        let wait = "for worker1, which cannot be reached: job/dropped in";
        let words = [
            "2 jobs have waited since 20",
            wait,
            "(deleted), job/train in",
            "drain worker1 --out-of-service",
        ];
        await_words(&shell, &["status", "doctor", "jobs"], &words).await?;
        await_words(
            &shell,
            &["explain train", "drain worker1 --timeout 1s"],
            &["cannot be reached", words[3]],
        )
        .await?;
        shell.run("uncordon worker1").await?;

        let lines = [
            "drain worker1 worker3 --out-of-service",
            "drain worker1 --out-of-service --dry-run",
            "drain worker1 --out-of-service --reason flooded",
            "drain worker1 --out-of-service",
        ];
        assert_eq!(t.runs("train"), ["worker1"]);
        shell.does("out-of-service", &lines).await?;
        t.await_running("train", t.b).await?;
        await_words(&shell, &["status"], &["Inactive,OutOfService", "worker1 is out of service: flooded"])
            .await?;
        t.a.link.heal();
        eventually("its copies are removed", async || t.a.ensure_no_jobs(&t.namespace).await).await?;

        shell.run("uncordon worker1").await?;
        t.submit("later", 1).await?;
        t.await_running("later", t.a).await
    })
    .await
}

async fn a_worker_without_a_multikueuecluster_can_be_given_up(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    leaving_no_marks(t, async {
        run_on_a(t, &["train"]).await?;
        t.manager.api.delete(CLUSTER, "", "worker1").await?;
        let words =
            ["for worker1, which has no MultiKueueCluster: job/train", "drain worker1 --out-of-service"];
        await_words(&shell, &["status", "doctor"], &words).await?;
        shell.shows("waiting", &["jobs", "explain train", "drain worker1", "leave worker1"]).await?;
        t.await_events("Job", &["WaitingForWorker"]).await?;
        assert_eq!(t.runs("train"), ["worker1"]);

        shell.does("placeholder", &["drain worker1 --out-of-service"; 2]).await?;
        t.await_running("train", t.b).await?;
        assert_eq!(t.manager.api.list(CLUSTER, "").await?.len(), 1, "the placeholder is left");
        t.sandbox.connect().await?;
        eventually("its copy is removed", async || t.a.ensure_no_jobs(&t.namespace).await).await
    })
    .await
}

async fn unaccounted_copies_are_listed_and_go_when_discarded(t: &Case<'_>) -> Result<()> {
    let (shell, api, namespace) = (Shell::of_admin(t)?, &t.manager.api, &t.namespace);
    leaving_no_marks(t, async {
        run_on_a(t, &["first", "second"]).await?;
        // As a restore from an earlier backup leaves the manager.
        t.manager.hubs.kill_all();
        for kind in ["Job", "Workload"] {
            api.delete_all(kind, namespace).await?;
        }
        for kind in ["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"] {
            api.delete(kind, "", "mkhub").await?;
        }
        eventually("the manager has no record", async || {
            for workload in api.list("Workload", namespace).await? {
                api.patch("Workload", &workload, &json!({"metadata": {"finalizers": null}})).await?;
            }
            t.manager.ensure_no_jobs(namespace).await
        })
        .await?;
        t.reconfigure_manager(json!({"multiKueue": {"gcInterval": "1s"}})).await?;

        let listed = format!("no record of: Job {namespace}/first, Job {namespace}/second");
        let lines = ["status", "doctor", "drain worker1 --timeout 1s"];
        await_words(&shell, &lines, &[&listed, "mkhub discard worker1"]).await?;
        let lines = [
            "discard worker1 first",
            "discard worker3 --all",
            "discard worker2 --all",
            &format!("discard worker1 {namespace}/first {namespace}/third"),
            "discard worker1 --all --dry-run",
            &format!("discard worker1 {namespace}/first"),
        ];
        shell.does("discard", &lines).await?;
        await_words(
            &shell,
            &["status"],
            &[&format!("1 copy that the manager has no record of: Job {namespace}/second")],
        )
        .await?;
        t.await_pods("second", t.a, 1).await?;

        shell.run("discard worker1 --all").await?;
        assert!(shell.run("drain worker1").await?.contains("worker1 drained\n"));
        t.await_no_copies().await
    })
    .await
}

/// Starts the jobs on `a`, and then gives `b` room for them.
pub(super) async fn run_on_a(t: &Case<'_>, jobs: &[&str]) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    for job in jobs {
        t.submit(job, 1).await?;
        t.await_running(job, t.a).await?;
    }
    t.queue(t.b, Queue::of(4)).await
}

/// For commands whose other output depends on the whole fleet, or on the cause of a failed connection.
pub(super) async fn await_words(shell: &Shell, lines: &[&str], words: &[&str]) -> Result<()> {
    for line in lines {
        eventually(&format!("`{line}` says {words:?}"), async || {
            let printed = shell.run(line).await?;
            ensure!(words.iter().all(|word| printed.contains(word)), "{printed}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
