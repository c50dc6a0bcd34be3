//! `mkhub cordon`, `uncordon` and `drain`, seen through `status --watch`.

use super::leaving_no_marks;
use super::shell::{Shell, compare, transcript};
use crate::harness::prelude::*;

tests![a_cordon_is_shown_and_explained, drain_reports_until_the_copy_has_stopped];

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
