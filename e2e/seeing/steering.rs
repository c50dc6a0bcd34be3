//! `mkhub cordon`, `uncordon` and `drain`, seen through `status --watch`.

use super::shell::{Shell, compare, transcript};
use super::waiting::{await_words, run_on_a};
use super::{annotate, leaving_no_marks};
use crate::harness::prelude::*;

tests![
    a_cordon_is_shown_and_explained,
    drain_reports_until_the_copy_has_stopped,
    a_grace_period_outlasts_the_command_and_the_hub
];

async fn a_cordon_is_shown_and_explained(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    leaving_no_marks(t, async {
        t.queues(Queue::federated(4), 4, 4).await?;
        let mut watch = shell.start("status --watch")?;
        watch.await_line("Jobs:").await?;
        let lines = [
            "cordon worker1 worker3",
            "cordon worker1 --dry-run",
            "cordon worker1 --reason kernel",
            "cordon worker1 worker2",
        ];
        shell.does("cordon", &lines).await?;
        watch.await_line("Active,Cordoned").await?;

        shell.run("cordon worker2 --reason \x1b[2J\u{9b}\nforged").await?;
        watch.await_line(r"worker2 is cordoned: \u{1b}[2J\u{9b}\nforged").await?;
        for line in ["status -o json", "status -o yaml"] {
            let printed = shell.run(line).await?;
            assert!(printed.contains("forged") && !printed.contains(['\x1b', '\u{9b}']), "{printed}");
        }
        t.submit("train", 1).await?;
        shell.shows("explain-cordon", &["explain train"]).await?;

        let mut unread = watch.stop_reading();
        shell.does("uncordon", &["uncordon worker2", "uncordon worker2"]).await?;
        t.await_running("train", t.b).await?;
        let end =
            eventually("the watch ends with its reader", async || unread.try_wait()?.context("it runs"))
                .await?;
        ensure!(end.success(), "it ended with {end}");
        Ok(())
    })
    .await
}

async fn drain_reports_until_the_copy_has_stopped(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    leaving_no_marks(t, async {
        t.queues(Queue::federated(4), 4, 0).await?;
        t.submit("train", 1).await?;
        t.await_running("train", t.a).await?;
        t.queue(t.b, Queue::of(4)).await?;
        await_words(&shell, &["drain worker1 --dry-run"], &["it can go to worker2"]).await?;
        shell
            .does("drain-nothing", &["drain worker1 --dry-run", "drain worker2", "uncordon worker2"])
            .await?;

        // A pod that is slow to stop.
        let pod = t.await_pods("train", t.a, 1).await?.remove(0);
        t.a.api.patch("Pod", &pod, &json!({"metadata": {"finalizers": ["example.com/slow"]}})).await?;
        let mut drain = shell.start("drain worker1 --reason upgrade")?;
        drain.await_line("is stopping on worker1").await?;
        assert!(shell.run("status").await?.contains("Active,Draining"));
        shell.does("drain-timeout", &["drain worker1 --timeout 1s", "jobs"]).await?;
        assert_eq!(t.runs("train"), ["worker1"]);

        t.a.api.patch("Pod", &pod, &json!({"metadata": {"finalizers": null}})).await?;
        let (code, output, errors) = drain.end().await?;
        compare("drain", &transcript("drain worker1 --reason upgrade", &output, &errors, code))?;
        t.await_running("train", t.b).await?;
        assert!(shell.run("status").await?.contains("Active,Drained"));
        eventually("the history has both workers", async || {
            let printed = shell.run("explain train").await?;
            let steps = [r#"admitted on "worker1""#, "is being drained: upgrade", r#"admitted on "worker2""#];
            let places = steps.map(|step| printed.find(step));
            ensure!(places[0].is_some() && places.is_sorted(), "{printed}");
            Ok(())
        })
        .await
    })
    .await
}

async fn a_grace_period_outlasts_the_command_and_the_hub(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    let deadline = async || {
        let cluster = t.manager.api.get("MultiKueueCluster", "", "worker1").await?;
        anyhow::Ok(cluster["metadata"]["annotations"]["mkhub.dev/drain-after"].as_str().map(str::to_owned))
    };
    leaving_no_marks(t, async {
        run_on_a(t, &["short", "long"]).await?;
        let refused = ["drain worker1 --grace soon", "drain worker1 --grace 1h --out-of-service"];
        shell.does("drain-grace", &[refused[0], refused[1], "drain worker1 --grace 1h --timeout 0s"]).await?;
        let first = deadline().await?.context("no deadline is stored")?;
        shell.run("drain worker1 --grace 2h --timeout 0s").await?;
        await_words(&shell, &["status"], &["Active,Draining", &format!("stay until {first}")]).await?;
        t.submit("new", 1).await?;
        t.await_running("new", t.b).await?;
        t.complete("short", t.a).await?;

        let mut drain = shell.start("drain worker1 --grace 1h")?;
        drain.await_line("waiting for job/long").await?;
        annotate(t, t.a, json!({"mkhub.dev/drain-after": "tonight"})).await?;
        let (code, _, errors) = drain.end().await?;
        let fault = r#"keeps its running jobs, since mkhub.dev/drain-after is "tonight" and not a time"#;
        assert!(code == Some(1) && errors.contains(fault), "{errors}");
        await_words(&shell, &["status", "doctor"], &[fault, "mkhub drain worker1 --grace DURATION"]).await?;
        t.let_hubs_act().await?;
        t.await_running("long", t.a).await?;
        shell.run("uncordon worker1").await?;
        assert_eq!(deadline().await?, None);

        shell.run("drain worker1 --grace 10s --timeout 0s").await?;
        let last = deadline().await?.context("no deadline is stored")?;
        t.reconfigure_manager(json!({})).await?;
        t.await_running("long", t.b).await?;
        let moved_at =
            text(condition(&t.workload("long").await?, "Admitted"), "/lastTransitionTime").to_owned();
        assert!(moved_at >= last, "it moved at {moved_at}, before {last}");
        assert_eq!([t.runs("short"), t.runs("long")], [&["worker1"][..], &["worker1", "worker2"]]);
        Ok(())
    })
    .await
}
