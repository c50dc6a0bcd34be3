//! Cohort trees, flavors, fair sharing, and the features that the engine refuses.

use super::{apply, assignment, await_admitted, await_check_message, example_config};
use crate::harness::prelude::*;

tests![
    a_lender_reclaims_across_the_tree_and_a_cycle_stops_only_its_own_queues,
    the_lower_share_preempts_under_fair_sharing,
    unsupported_features_are_named,
    a_manager_leaves_topology_to_the_workers,
];

async fn a_lender_reclaims_across_the_tree_and_a_cycle_stops_only_its_own_queues(t: &Case<'_>) -> Result<()> {
    apply(t, "queue").await?;
    apply(t, "cohorts").await?;
    t.await_pods("borrower", t.manager, 1).await?;
    apply(t, "preemption").await?;
    t.await_pods("lender", t.manager, 1).await?;
    t.await_condition("borrower", "Preempted", true, "InCohortReclamation").await?;

    let cycle = objects::object("Cohort", "", "company", json!({"spec": {"parentName": "research"}}));
    t.manager.api.create(&cycle).await?;
    let message = t.await_active("ClusterQueue", "batch", false, "CohortCycle").await?;
    assert!(message.contains("company") && message.contains("research"), "{message}");
    t.end_pods("lender", t.manager, 1, "Succeeded").await?;
    t.await_condition("lender", "Finished", true, "Succeeded").await?;
    apply(t, "flavors").await?;
    let pods = t.await_pods("pair", t.manager, 2).await?;
    assert_eq!(pods[0]["spec"]["nodeSelector"], json!({"example.com/capacity": "on-demand"}));
    assert!(!is_true(&t.workload("borrower").await?, "QuotaReserved"));

    t.manager.api.delete("Cohort", "", "company").await?;
    await_admitted(t, "borrower").await.map(drop)
}

async fn the_lower_share_preempts_under_fair_sharing(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(example_config("fair-sharing")?).await?;
    apply(t, "queue").await?;
    apply(t, "fair-sharing").await?;
    t.await_pods("first", t.manager, 1).await?;
    apply(t, "fair-sharing-rival").await?;
    t.await_condition("first", "Preempted", true, "InCohortFairSharing").await?;
    eventually("the queue shows its share", async || {
        let status = &t.manager.api.get("ClusterQueue", "", "heavy").await?["status"];
        ensure!(status["fairSharing"]["weightedShare"] == 334, "its status is {status}");
        Ok(())
    })
    .await
}

async fn unsupported_features_are_named(t: &Case<'_>) -> Result<()> {
    let fair_admission = json!({"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}});
    let concurrent = json!({"concurrentAdmissionPolicy": {"migration": {"mode": "TryPreferredFlavors"}}});
    for (name, spec, feature) in [
        ("fair", fair_admission, "admission fair sharing"),
        ("concurrent", concurrent, "concurrent admission"),
    ] {
        t.apply_queue(t.manager, Queue::of(4).named(name).spec(spec)).await?;
        let message = t.await_active("ClusterQueue", &t.own(name), false, "UnsupportedFeature").await?;
        assert!(message.contains(feature), "{message}");
    }
    Ok(())
}

async fn a_manager_leaves_topology_to_the_workers(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4).spec(topology_quota(t).await?), 4, 0).await?;
    t.submit("plain", 1).await?;
    t.await_running("plain", t.a).await?;
    assert_eq!(assignment(&t.workload("plain").await?)["delayedTopologyRequest"], "Ready");

    let annotations = json!({"kueue.x-k8s.io/podset-required-topology": "example.com/rack"});
    t.submit_with("racked", 1, json!({"spec": {"template": {"metadata": {"annotations": annotations}}}}))
        .await?;
    // These workers' flavors have no topology, so the copies get no further than their queues.
    let workload = await_check_message(t, "racked", &["does not support TopologyAwareScheduling"]).await?;
    assert_eq!(assignment(&workload)["delayedTopologyRequest"], "Pending");
    Ok(())
}

/// The part of a ClusterQueue's spec that gives it quota in a flavor with a topology.
async fn topology_quota(t: &Case<'_>) -> Result<Value> {
    let (name, spec) = (t.own("racks"), json!({"topologyName": "racks", "nodeLabels": {"pool": "racks"}}));
    t.manager.api.apply(&objects::object("ResourceFlavor", "", &name, json!({"spec": spec}))).await?;
    let flavor = json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": 4}]});
    Ok(json!({"resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]}))
}
