//! Uninstalling, and what is left afterwards.

use tokio::process::Command;

use crate::harness::MKHUB;
use crate::harness::prelude::*;

tests![uninstalling_is_refused_while_a_hub_leads_or_a_job_is_away, after_uninstalling_nothing_is_blocked];

const WEBHOOKS: &str = "MutatingWebhookConfiguration";

async fn uninstalling_is_refused_while_a_hub_leads_or_a_job_is_away(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(json!({"leaderElection": {"leaderElect": true}})).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    let registration = t.manager.api.get(WEBHOOKS, "", "mkhub").await?;

    let said = uninstall(t, &[], false).await?;
    assert!(said.contains("still holds Lease") && said.contains("/job-train-"), "{said}");
    let said = uninstall(t, &["--context", &t.a.name], false).await?;
    assert!(said.contains("would be stranded"), "{said}");
    let said = uninstall(t, &["--force", "--dry-run"], true).await?;
    assert!(said.contains("Would remove the finalizer"), "{said}");

    assert_eq!(
        t.manager.api.get(WEBHOOKS, "", "mkhub").await?["metadata"]["uid"],
        registration["metadata"]["uid"]
    );
    assert!(!items(&t.workload("train").await?, "/metadata/finalizers").is_empty());
    t.complete("train", t.a).await?;
    t.await_no_copies().await
}

async fn after_uninstalling_nothing_is_blocked(t: &Case<'_>) -> Result<()> {
    let api = &t.manager.api;
    t.queue(t.manager, Queue::of(1)).await?;
    t.submit("running", 1).await?;
    t.await_pods("running", t.manager, 1).await?;
    t.submit("waiting", 1).await?;
    t.await_condition("waiting", "QuotaReserved", false, "Pending").await?;
    let finalizers =
        json!({"metadata": {"finalizers": ["example.com/other", "kueue.x-k8s.io/resource-in-use"]}});
    let flavor = api.create(&objects::object("ResourceFlavor", "", &t.own("flavor"), finalizers)).await?;
    eventually("the earlier tests' jobs are gone", async || {
        let is_own = |workload: &Value| workload["metadata"]["namespace"] == t.namespace;
        ensure!(
            api.list("Workload", "")
                .await?
                .iter()
                .all(|workload| is_own(workload) || is_true(workload, "Finished"))
        );
        Ok(())
    })
    .await?;
    t.manager.hubs.kill_all();
    assert!(t.submit("blocked", 1).await.is_err(), "the webhook blocked nothing to begin with");

    uninstall(t, &[], true).await?;
    let said = uninstall(t, &[], true).await?;
    assert!(!said.contains("Removed"), "{said}");

    let flavor = api.get("ResourceFlavor", "", text(&flavor, "/metadata/name")).await?;
    assert_eq!(flavor["metadata"]["finalizers"], json!(["example.com/other"]));
    eventually("a Job can be created", async || t.submit("afterwards", 1).await).await?;
    for (kind, name) in [("ClusterQueue", &t.own(QUEUE)), ("Namespace", &t.namespace)] {
        api.delete(kind, "", name).await?;
        eventually(&format!("the {kind} is gone"), async || {
            ensure!(api.list(kind, "").await?.iter().all(|object| object["metadata"]["name"] != **name));
            Ok(())
        })
        .await?;
    }
    Ok(())
}

/// What the command printed, if it succeeded or failed as expected.
async fn uninstall(t: &Case<'_>, flags: &[&str], should_succeed: bool) -> Result<String> {
    let kubeconfig = t.sandbox.write_file("uninstall.kubeconfig", &t.sandbox.admin_kubeconfig()?)?;
    let output =
        Command::new(MKHUB).arg("uninstall").arg("--kubeconfig").arg(kubeconfig).args(flags).output().await?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(output.status.success() == should_succeed, "uninstall {flags:?} gave {}: {said}", output.status);
    Ok(said)
}
