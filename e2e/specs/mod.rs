//! What Kueue's own specs expect of the webhooks and the core controllers, where that takes an API server.

use crate::harness::prelude::*;

tests![faulty_objects_are_refused_with_their_field, queues_and_bare_workloads_show_what_kueue_shows];

const GATED_BY: &str = "kueue.x-k8s.io/admission-gated-by";

fn workload(t: &Case<'_>, name: &str, changes: Value) -> Value {
    let template = &objects::job(&t.namespace, name, QUEUE, 1)["spec"]["template"];
    let spec = json!({"queueName": QUEUE, "podSets": [{"template": template}]});
    merged(objects::object("Workload", &t.namespace, name, json!({"spec": spec})), &changes)
}

fn gated(gates: &str) -> Value {
    json!({"metadata": {"annotations": {GATED_BY: gates}}})
}

fn assert_refused(reply: Result<Value>, field: &str) {
    let why = reply.map_or_else(|error| error.to_string(), |_| "it was stored".into());
    assert!(why.contains("denied the request") && why.contains(field), "{field}: {why}");
}

async fn faulty_objects_are_refused_with_their_field(t: &Case<'_>) -> Result<()> {
    let (api, name) = (&t.manager.api, t.own("new"));
    t.queue(t.manager, Queue::of(0)).await?;
    let global = |kind, spec| objects::object(kind, "", &name, json!({"spec": spec}));
    let job = |changes| merged(objects::job(&t.namespace, "job", QUEUE, 1), &changes);
    let checks = json!({"admissionChecks": [{"name": "check", "onFlavors": ["none"]}]});
    let counting = json!({"spec": {"containers": [{"name": "main", "resources": {"limits": {"pods": 1}}}]}});
    let following = json!({"kueue.x-k8s.io/job-completions-equal-parallelism": "true"});
    for (object, field) in [
        (global("ClusterQueue", json!({"admissionChecksStrategy": checks})), "onFlavors[0]"),
        (global("Cohort", json!({"fairSharing": {"weight": "1n"}})), "spec.fairSharing.weight"),
        (global("ResourceFlavor", json!({"tolerations": [{"key": "@"}]})), "spec.tolerations[0].key"),
        (workload(t, "bare", json!({"spec": {"podSets": [{"template": counting}]}})), "limits[pods]"),
        (workload(t, "bare", gated("approval")), GATED_BY),
        (job(gated("approval")), GATED_BY),
        (job(json!({"metadata": {"annotations": following}})), "Indexed"),
    ] {
        assert_refused(api.create(&object).await, field);
    }

    let (job, bare) =
        (api.create(&job(json!({}))).await?, api.create(&workload(t, "bare", json!({}))).await?);
    let moved = json!({"metadata": {"labels": {objects::QUEUE_LABEL: "other"}}, "spec": {"suspend": false}});
    let check = json!({"name": "check", "state": "Ready", "message": "", "lastTransitionTime": objects::now(),
        "podSetUpdates": [{"name": "other"}]});
    for (object, patch, field) in [
        (&job, gated("example.com/late"), GATED_BY),
        (&job, moved, objects::QUEUE_LABEL),
        (&bare, gated("example.com/late"), GATED_BY),
        (&bare, json!({"status": {"admissionChecks": [check]}}), "podSetUpdates[0].name"),
        (&bare, json!({"status": {"clusterName": "a"}}), "status.clusterName"),
    ] {
        assert_refused(api.patch(text(object, "/kind"), object, &patch).await, field);
    }
    let replacing = json!({"kueue.x-k8s.io/workload-slice-replacement-for": format!("{}/bare", t.namespace)});
    api.create(&workload(t, "slice", json!({"metadata": {"annotations": replacing}}))).await?;
    // Stored, this would keep the Workload until that worker had been seen.
    let path =
        format!("/apis/kueue.x-k8s.io/v1beta2/namespaces/{}/workloads/slice/status?dryRun=All", t.namespace);
    let placed = json!({"status": {"clusterName": "a"}});
    api.call(http::Method::PATCH, path, "application/merge-patch+json", Some(&placed)).await?;

    for kind in ["ClusterQueue", "ResourceFlavor"] {
        let created = api.create(&global(kind, json!({}))).await?;
        assert_eq!(created["metadata"]["finalizers"], json!(["kueue.x-k8s.io/resource-in-use"]));
        api.delete(kind, "", &name).await?;
    }
    Ok(())
}

async fn await_field(t: &Case<'_>, kind: &str, name: &str, pointer: &str, wanted: u64) -> Result<()> {
    let namespace = if kind == "ClusterQueue" { "" } else { &t.namespace };
    eventually(&format!("{kind} {name} has {wanted} at {pointer}"), async || {
        let found = count(&t.manager.api.get(kind, namespace, name).await?, pointer);
        ensure!(found == wanted, "it has {found}");
        Ok(())
    })
    .await
}

async fn queues_and_bare_workloads_show_what_kueue_shows(t: &Case<'_>) -> Result<()> {
    let (api, parent) = (&t.manager.api, t.own(QUEUE));
    t.queue(t.manager, Queue::of(1)).await?;
    let class = |value| objects::object("WorkloadPriorityClass", "", &parent, json!({"value": value}));
    let reference = json!({"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": parent});
    api.apply(&class(2)).await?;
    api.create(&workload(t, "running", json!({"spec": {"priority": 2, "priorityClassRef": reference}})))
        .await?;
    api.await_true("Workload", &t.namespace, "running", "Admitted").await?;
    api.create(&workload(t, "gated", gated("example.com/approval"))).await?;
    t.await_events("Workload", &["AdmissionGated"]).await?;
    api.create(&workload(t, "waiting", json!({}))).await?;
    t.await_events("Workload", &["Pending"]).await?;
    await_field(t, "ClusterQueue", &parent, "/status/pendingWorkloads", 1).await?;

    api.apply(&class(3)).await?;
    await_field(t, "Workload", "running", "/spec/priority", 3).await?;

    t.set_stop_policy("LocalQueue", "Hold").await?;
    await_field(t, "ClusterQueue", &parent, "/status/pendingWorkloads", 0).await?;
    t.set_stop_policy("LocalQueue", "None").await?;
    await_field(t, "LocalQueue", QUEUE, "/status/pendingWorkloads", 1).await?;
    await_field(t, "LocalQueue", QUEUE, "/status/admittedWorkloads", 1).await?;

    let cleared = json!({"metadata": {"annotations": {GATED_BY: null}}});
    api.patch("Workload", &api.get("Workload", &t.namespace, "gated").await?, &cleared).await?;
    t.await_events("Workload", &["AdmissionGateCleared"]).await?;

    api.delete("ClusterQueue", "", &parent).await?;
    t.await_active("ClusterQueue", &parent, false, "Terminating").await?;
    let terminating = api.get("ClusterQueue", "", &parent).await?;
    api.patch("ClusterQueue", &terminating, &json!({"metadata": {"finalizers": null}})).await?;
    await_field(t, "LocalQueue", QUEUE, "/status/admittedWorkloads", 0).await
}
