//! The ProvisioningRequest check, with the test as the autoscaler.

use super::{apply, apply_where, assignment, await_check_message, await_none, reconfigure};
use crate::harness::prelude::*;

tests![
    a_job_starts_once_a_retry_is_provisioned,
    a_worker_wins_only_once_it_is_provisioned,
    a_job_is_placed_on_the_nodes_that_are_provisioned_for_it,
];

const REQUEST: &str = "ProvisioningRequest";

async fn a_job_starts_once_a_retry_is_provisioned(t: &Case<'_>) -> Result<()> {
    apply(t, "queue").await?;
    apply(t, "provisioning").await?;
    let message = t.await_active("AdmissionCheck", "nodes", false, "KindNotServed").await?;
    assert!(message.contains(REQUEST), "{message}");
    install_requests(t.manager).await?;

    let first = await_request(t, t.manager, 1).await?;
    assert_eq!(first["spec"]["parameters"], json!({"ValidUntilSeconds": "600"}));
    answer(t.manager, &first, "Failed").await?;
    let second = await_request(t, t.manager, 2).await?;
    eventually("only the second request has a template", async || {
        let templates = t.manager.api.list("PodTemplate", &t.namespace).await?;
        let owners = Vec::from_iter(templates.iter().map(objects::owner));
        ensure!(owners == [text(&second, "/metadata/name")], "the owners are {owners:?}");
        Ok(())
    })
    .await?;
    assert_eq!(t.pod_starts("scale-up"), 0);

    t.reconfigure_manager(json!({})).await?;
    answer(t.manager, &second, "Provisioned").await?;
    let pods = t.await_pods("scale-up", t.manager, 1).await?;
    let consumed = &pods[0]["metadata"]["annotations"]["autoscaling.x-k8s.io/consume-provisioning-request"];
    assert_eq!(*consumed, second["metadata"]["name"]);

    answer(t.manager, &second, "CapacityRevoked").await?;
    t.await_condition("scale-up", "Evicted", true, "DeactivatedDueToAdmissionCheck").await?;
    await_none(t, t.manager, REQUEST).await?;
    await_none(t, t.manager, "PodTemplate").await
}

async fn a_worker_wins_only_once_it_is_provisioned(t: &Case<'_>) -> Result<()> {
    let prepare = async |worker| {
        install_requests(worker).await?;
        // Spares the wait for the hub's next look at the kinds that it was missing.
        reconfigure(worker, &json!({})).await?;
        apply_where(t, worker, "provisioning", |kind| kind.ends_with("Config") || kind.ends_with("Check"))
            .await?;
        t.queue(worker, Queue::of(4).named("autoscaled").check("nodes")).await
    };
    tokio::try_join!(
        prepare(t.a),
        prepare(t.b),
        t.queue(t.manager, Queue::federated(4).named("autoscaled"))
    )?;
    apply_where(t, t.manager, "provisioning", |kind| kind == "Job").await?;
    await_request(t, t.a, 1).await?;
    let request = await_request(t, t.b, 1).await?;
    assert_eq!(request["spec"]["parameters"], json!({"ValidUntilSeconds": "600"}));
    let waiting = await_check_message(t, "scale-up", &["waits for its admission check \"nodes\""]).await?;
    assert!(waiting["status"]["clusterName"].is_null());

    answer(t.b, &request, "Provisioned").await?;
    t.await_running("scale-up", t.b).await?;
    await_none(t, t.a, REQUEST).await?;
    t.complete("scale-up", t.b).await?;
    await_none(t, t.b, REQUEST).await?;
    assert_eq!(t.runs("scale-up"), [&*t.b.name]);
    Ok(())
}

async fn a_job_is_placed_on_the_nodes_that_are_provisioned_for_it(t: &Case<'_>) -> Result<()> {
    let flavor = t.own("racked");
    install_requests(t.manager).await?;
    t.reconfigure_manager(json!({})).await?;
    apply_where(t, t.manager, "provisioning", |kind| kind.ends_with("Config") || kind.ends_with("Check"))
        .await?;
    t.manager.add_racked_flavor(&flavor).await?;
    t.queue(t.manager, Queue::of(4).flavor(&flavor).check("nodes")).await?;
    t.submit("scale-up", 1).await?;
    answer(t.manager, &await_request(t, t.manager, 1).await?, "Provisioned").await?;
    t.await_events("Workload", &["SecondPassFailed"]).await?;
    t.await_condition("scale-up", "Admitted", false, "PendingDelayedTopologyRequests").await?;

    t.manager.add_node(&flavor, ["b1", "r1", "provisioned"], &json!({"cpu": "1", "pods": "9"})).await?;
    assert_eq!(t.await_pods("scale-up", t.manager, 1).await?[0]["spec"]["nodeName"], "provisioned");
    assert_eq!(assignment(&t.workload("scale-up").await?)["delayedTopologyRequest"], "Ready");
    t.manager.api.delete("ClusterQueue", "", &t.own(QUEUE)).await
}

async fn await_request(t: &Case<'_>, cluster: &Cluster, attempt: u32) -> Result<Value> {
    eventually(&format!("{} has request number {attempt}", cluster.name), async || {
        let name = format!("{}-nodes-{attempt}", text(&t.workload("scale-up").await?, "/metadata/name"));
        cluster.api.get(REQUEST, &t.namespace, &name).await
    })
    .await
}

async fn answer(cluster: &Cluster, request: &Value, kind: &str) -> Result<()> {
    let condition = json!({"type": kind, "status": "True", "reason": kind, "message": kind, "lastTransitionTime": objects::now()});
    cluster.api.patch(REQUEST, request, &json!({"status": {"conditions": [condition]}})).await.map(drop)
}

async fn install_requests(cluster: &Cluster) -> Result<()> {
    let name = json!({"type": "string"});
    let pods = json!({"count": {"type": "integer", "minimum": 1}, "podTemplateRef": record(&["name"], json!({"name": name}))});
    let properties = json!({
        "provisioningClassName": name,
        "parameters": {"type": "object", "additionalProperties": name},
        "podSets": {"type": "array", "minItems": 1, "items": record(&["count", "podTemplateRef"], pods)},
    });
    let spec = record(&["provisioningClassName", "podSets"], properties);
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let version = json!({
        "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": record(&["spec"], json!({"spec": spec, "status": status}))},
    });
    let names = json!({"kind": REQUEST, "plural": "provisioningrequests"});
    let crd = json!({"group": "autoscaling.x-k8s.io", "scope": "Namespaced", "names": names, "versions": [version]});
    let (kind, name) = ("CustomResourceDefinition", "provisioningrequests.autoscaling.x-k8s.io");
    cluster.api.apply(&objects::object(kind, "", name, json!({"spec": crd}))).await?;
    cluster.api.await_true(kind, "", name, "Established").await.map(drop)
}

fn record(required: &[&str], properties: Value) -> Value {
    json!({"type": "object", "required": required, "properties": properties})
}
