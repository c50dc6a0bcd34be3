//! Connecting to workers, and what the manager says about it.

use crate::harness::prelude::*;

tests![
    a_kubeconfig_file_is_read_once_it_appears,
    a_cluster_says_why_it_is_inactive,
    a_check_sums_up_its_clusters
];

const CLUSTER: &str = "MultiKueueCluster";

async fn a_kubeconfig_file_is_read_once_it_appears(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("shares its files with the hub")?;
    let path = t.sandbox.write_file(&t.own("kubeconfig"), "")?;
    std::fs::remove_file(&path)?;
    t.manager.api.apply(&objects::multikueue_cluster("worker2", "Path", &path.to_string_lossy())).await?;
    t.manager.api.delete("Secret", objects::SYSTEM_NAMESPACE, "worker2").await?;
    t.await_active(CLUSTER, "worker2", false, "BadKubeConfig").await?;

    std::fs::write(&path, t.b.hub_kubeconfig()?)?;
    t.await_active(CLUSTER, "worker2", true, "Active").await?;
    t.queues(Queue::federated(4), 0, 4).await?;
    t.submit("train", 1).await?;
    t.complete("train", t.b).await?;
    t.await_no_copies().await
}

async fn a_cluster_says_why_it_is_inactive(t: &Case<'_>) -> Result<()> {
    let (api, kubeconfig) = (&t.manager.api, t.a.hub_kubeconfig()?);
    assert_eq!(t.await_active(CLUSTER, "worker1", true, "Active").await?, "Connected");

    api.delete("Secret", objects::SYSTEM_NAMESPACE, "worker1").await?;
    let message = t.await_active(CLUSTER, "worker1", false, "BadKubeConfig").await?;
    assert!(message.starts_with("load client config failed: "), "{message}");

    let mut insecure: Value = serde_json::from_str(&kubeconfig)?;
    insecure["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = true.into();
    api.apply(&objects::kubeconfig_secret("worker1", &insecure.to_string())).await?;
    let message = t.await_active(CLUSTER, "worker1", false, "InsecureKubeConfig").await?;
    assert!(message.contains("insecure-skip-tls-verify"), "{message}");

    let token = text(&insecure, "/users/0/user/token");
    api.apply(&objects::kubeconfig_secret("worker1", &kubeconfig.replace(token, "revoked-token"))).await?;
    let message = t.await_active(CLUSTER, "worker1", false, "ClientConnectionFailed").await?;
    assert!(!message.contains("revoked-token"), "{message}");

    api.apply(&objects::kubeconfig_secret("worker1", &kubeconfig)).await?;
    t.await_active(CLUSTER, "worker1", true, "Active").await?;
    t.a.link.cut();
    t.await_active(CLUSTER, "worker1", false, "ClientConnectionFailed").await?;
    t.a.link.heal();
    t.await_active(CLUSTER, "worker1", true, "Active").await.map(drop)
}

async fn a_check_sums_up_its_clusters(t: &Case<'_>) -> Result<()> {
    let (api, check, broken) = (&t.manager.api, t.own("check"), t.own("broken"));
    api.apply(&objects::multikueue_check(&check, &check)).await?;
    let message = t.await_active("AdmissionCheck", &check, false, "BadConfig").await?;
    assert!(message.starts_with("Cannot load the AdmissionChecks parameters: "), "{message}");
    t.apply_queue(t.manager, Queue::of(1).check(&check)).await?;
    t.await_active("ClusterQueue", &t.own(QUEUE), false, "AdmissionCheckInactive").await?;

    api.apply(&objects::multikueue_cluster(&broken, "Secret", "no-such-secret")).await?;
    t.await_active(CLUSTER, &broken, false, "BadKubeConfig").await?;
    for (clusters, active, reason, message) in [
        (
            ["absent", &broken],
            false,
            "NoUsableClusters",
            &*format!("Missing clusters: [absent], Inactive clusters: [{broken}]"),
        ),
        (["absent", "worker1"], true, "SomeActiveClusters", "Missing clusters: [absent]"),
        (["worker1", "worker2"], true, "Active", "The admission check is active"),
    ] {
        api.apply(&objects::multikueue_config(&check, &clusters)).await?;
        assert_eq!(t.await_active("AdmissionCheck", &check, active, reason).await?, message);
    }
    t.await_active("ClusterQueue", &t.own(QUEUE), true, "Ready").await?;
    api.delete(CLUSTER, "", &broken).await
}
