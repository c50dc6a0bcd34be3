//! Uninstalling, and what is left afterwards.

use tokio::process::Command;

use crate::harness::MKHUB;
use crate::harness::prelude::*;

tests![
    uninstalling_is_refused_while_a_hub_leads_or_a_job_is_away,
    after_uninstalling_nothing_is_blocked,
    beside_stock_kueue_only_mkhubs_own_webhooks_go,
    going_back_to_kueue_leaves_the_jobs_and_nothing_that_only_mkhub_removes,
];

const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
const MANAGED: &str = "kueue.x-k8s.io/managed";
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
    let finalizers = json!({"metadata": {"finalizers": ["example.com/other", IN_USE]}});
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
    let grouped = json!({
        "metadata": {"labels": {MANAGED: "true"}, "finalizers": [MANAGED]},
        "spec": {"containers": [{"name": "main", "image": objects::JOB_IMAGE}]},
    });
    api.create(&objects::object("Pod", &t.namespace, "grouped", grouped)).await?;
    api.await_true("APIService", "", "v1alpha1.fleet.mkhub.dev", "Available").await?;
    t.manager.hubs.kill_all();
    assert!(t.submit("blocked", 1).await.is_err(), "the webhook blocked nothing to begin with");

    let said = uninstall(t, &[], true).await?;
    assert!(said.starts_with("Removed APIService") && said.matches("APIService").count() == 2, "{said}");
    assert_eq!(api.get("Pod", &t.namespace, "grouped").await?["metadata"]["finalizers"], Value::Null);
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

async fn beside_stock_kueue_only_mkhubs_own_webhooks_go(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("starts mkhub with other flags")?;
    let (api, kinds) = (&t.manager.api, [WEBHOOKS, "ValidatingWebhookConfiguration"]);
    t.queue(t.manager, Queue::of(1)).await?;
    t.manager.hubs.kill_all();
    for kind in kinds {
        api.delete(kind, "", "mkhub").await?;
        api.create(&objects::object(kind, "", "mkhub-federation", json!({}))).await?;
    }
    let said = mkhub(t, &["doctor"], false).await?;
    assert!(said.contains("stock Kueue is not here to do the queueing"), "{said}");
    assert!(mkhub(t, &["takeover"], true).await?.contains("without --controllers federation"));

    add_stock_webhooks(t.manager).await?;
    let said = uninstall(t, &["--force"], true).await?;
    assert_eq!(said.matches("WebhookConfiguration mkhub-federation").count(), 2, "{said}");
    let queue = api.get("ClusterQueue", "", &t.own(QUEUE)).await?;
    assert!(!items(&queue, "/metadata/finalizers").is_empty(), "{said}");

    // Once the whole of mkhub has taken over, they are leftovers.
    api.create(&objects::object(WEBHOOKS, "", "mkhub-federation", json!({}))).await?;
    t.reconfigure_manager(json!({})).await?;
    assert!(mkhub(t, &["doctor"], false).await?.contains("--controllers federation left"));
    mkhub(t, &["takeover"], true).await?;
    let left = api.list(WEBHOOKS, "").await?;
    assert_eq!(Vec::from_iter(left.iter().map(|hooks| text(hooks, "/metadata/name"))), ["mkhub"]);
    Ok(())
}

async fn going_back_to_kueue_leaves_the_jobs_and_nothing_that_only_mkhub_removes(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("has workers that the hub's kubeconfigs reach from here")?;
    let api = &t.manager.api;
    t.manager.hubs.kill_all();
    t.manager.hubs.start_with(&json!({}), &[]).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("done", 1).await?;
    t.complete("done", t.a).await?;
    eventually("only the job's copy is kept", async || t.a.ensure_none("Workload", &t.namespace).await)
        .await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    // As beside stock Kueue.
    let held = json!({"metadata": {"finalizers": [IN_USE, "mkhub.dev/stop-copies"]}});
    api.patch("Workload", &t.workload("train").await?, &held).await?;
    t.manager.hubs.kill_all();
    let keeps_result = async || {
        let copy = t.copy(t.a, "train").await?.context("it has no copy")?;
        anyhow::Ok(items(&copy, "/metadata/finalizers").contains(&json!("mkhub.dev/keep-result")))
    };

    assert!(uninstall(t, &["--to-kueue"], false).await?.contains("install it first"));
    add_stock_webhooks(t.manager).await?;
    t.a.link.cut();
    let said = uninstall(t, &["--to-kueue"], true).await?;
    assert!(said.contains("Workloads on worker1 may keep the finalizer") && keeps_result().await?, "{said}");
    t.a.link.heal();
    let said = uninstall(t, &["--to-kueue"], true).await?;
    assert!(said.contains("the copies of 1 finished job on worker1") && !keeps_result().await?, "{said}");
    assert_eq!(t.workload("train").await?["metadata"]["finalizers"], json!([IN_USE]));
    assert!(t.job(t.a, "done").await.is_err());
    t.await_pods("train", t.a, 1).await?;
    api.delete(WEBHOOKS, "", "stock").await
}

/// Without the rules that would have them called.
async fn add_stock_webhooks(cluster: &Cluster) -> Result<()> {
    let hook = |kind| {
        json!({"name": format!("m{kind}.kb.io"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": objects::SYSTEM_NAMESPACE, "name": "gone"}}})
    };
    let stock = ["workload", "clusterqueue", "resourceflavor"].map(hook);
    cluster.api.create(&objects::object(WEBHOOKS, "", "stock", json!({"webhooks": stock}))).await.map(drop)
}

async fn uninstall(t: &Case<'_>, flags: &[&str], should_succeed: bool) -> Result<String> {
    mkhub(t, &[&["uninstall"], flags].concat(), should_succeed).await
}

/// What the command printed, if it succeeded or failed as expected.
async fn mkhub(t: &Case<'_>, words: &[&str], should_succeed: bool) -> Result<String> {
    let kubeconfig = t.sandbox.write_file("uninstall.kubeconfig", &t.sandbox.admin_kubeconfig()?)?;
    let output = Command::new(MKHUB).args(words).arg("--kubeconfig").arg(kubeconfig).output().await?;
    let said = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(output.status.success() == should_succeed, "{words:?} gave {}: {said}", output.status);
    Ok(said)
}
