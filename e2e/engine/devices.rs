//! Quota for Dynamic Resource Allocation.

use super::{
    apply, apply_where, assignment, await_admitted, await_check_message, example_config, reconfigure,
};
use crate::harness::prelude::*;

tests![claims_are_charged_per_pod, a_worker_without_the_devices_is_passed_over];

const GPUS: &str = "example.com/gpus";

async fn claims_are_charged_per_pod(t: &Case<'_>) -> Result<()> {
    t.reconfigure_manager(example_config("devices")?).await?;
    apply(t, "queue").await?;
    apply(t, "devices").await?;
    assert_eq!(assignment(&await_admitted(t, "per-pod").await?)["resourceUsage"][GPUS], "8");

    // The API server answers for `scheduling.k8s.io` itself, so no CRD can stand in for PodGroups here.
    apply_where(t, t.manager, "pod-group", |kind| kind == "Workload").await?;
    eventually("pods whose group is unknown ask for 8", async || {
        let status = &t.manager.api.get("Workload", &t.namespace, "shared").await?["status"];
        ensure!(status["resourceRequests"][0]["resources"][GPUS] == "8", "its status is {status}");
        Ok(())
    })
    .await?;
    t.manager.api.delete("Workload", &t.namespace, "shared").await?;
    t.manager.api.delete("DeviceClass", "", "gpu.example.com").await
}

async fn a_worker_without_the_devices_is_passed_over(t: &Case<'_>) -> Result<()> {
    let config = example_config("devices")?;
    let flavor = json!({"name": objects::flavor()["metadata"]["name"], "resources": [{"name": GPUS, "nominalQuota": 8}]});
    let quota = json!({"resourceGroups": [{"coveredResources": [GPUS], "flavors": [flavor]}]});
    for (cluster, queue, kind) in [
        (t.manager, Queue::federated(0), "ResourceClaimTemplate"),
        (t.a, Queue::of(0), "DeviceClass"),
        (t.b, Queue::of(0), "ResourceClaimTemplate"),
    ] {
        reconfigure(cluster, &config).await?;
        t.queue(cluster, queue.named("gpus").spec(quota.clone())).await?;
        apply_where(t, cluster, "devices", |held| held == kind).await?;
    }
    apply_where(t, t.manager, "devices", |kind| kind == "Job").await?;
    let reasons = ["ResourceClaimTemplate two-gpus not found", "DeviceClass gpu.example.com not found"];
    await_check_message(t, "per-pod", &reasons).await?;

    apply_where(t, t.b, "devices", |kind| kind == "DeviceClass").await?;
    t.await_running("per-pod", t.b).await
}
