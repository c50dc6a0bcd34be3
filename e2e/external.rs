//! An external kind, whose controllers the test plays, with CRDs that are broken or differ.

use objects::SYSTEM_NAMESPACE;

use crate::harness::prelude::*;

tests![
    a_kind_that_cannot_be_listed_costs_only_itself,
    a_job_that_cannot_be_decoded_is_not_taken_for_deleted,
    a_status_that_is_pruned_or_refused_loses_no_result
];

const CRD: &str = "CustomResourceDefinition";
const WIDGETS: &str = "widgets.example.com";

fn config() -> Value {
    json!({"multiKueue": {"externalFrameworks": [{"name": "Widget.v1.example.com"}]}})
}

fn anything() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

/// Widgets are stored in another version than the hub reads, so that each read needs a conversion.
async fn define(cluster: &Cluster, status: Value, conversion: Value) -> Result<()> {
    let schema = json!({"type": "object", "properties": {"spec": anything(), "status": status}});
    let versions = ["v1", "v1alpha1"].map(|name| {
        json!({"name": name, "served": true, "storage": name != "v1", "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": schema}})
    });
    let spec = json!({"group": "example.com", "scope": "Namespaced", "versions": versions,
        "names": {"kind": "Widget", "plural": "widgets"}, "conversion": conversion});
    cluster.api.apply(&objects::object(CRD, "", WIDGETS, json!({"spec": spec}))).await?;
    cluster.api.await_true(CRD, "", WIDGETS, "Established").await.map(drop)
}

/// Dispatches a Widget to `a`, and returns the copy. `status` is the manager's schema for that.
async fn dispatch_widget(t: &Case<'_>, status: Value) -> Result<Value> {
    t.sandbox.require_local("grants the hub more than the manifests do")?;
    for (cluster, status, account) in [(t.manager, status, "mkhub"), (t.a, anything(), "mkhub-hub")] {
        define(cluster, status, json!({"strategy": "None"})).await?;
        let rules = json!({"rules": [{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["*"]}]});
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "widgets"},
            "subjects": [{"kind": "ServiceAccount", "namespace": SYSTEM_NAMESPACE, "name": account}]});
        cluster.api.apply(&objects::object("ClusterRole", "", "widgets", rules)).await?;
        cluster.api.apply(&objects::object("ClusterRoleBinding", "", "widgets", binding)).await?;
    }
    t.reconfigure_manager(config()).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    let job = objects::job(&t.namespace, "widget", QUEUE, 1);
    let fields = json!({"metadata": job["metadata"], "spec": {}});
    let widget = t.manager.api.create(&objects::object("Widget", &t.namespace, "widget", fields)).await?;
    let owner = json!({"apiVersion": "example.com/v1", "kind": "Widget", "name": "widget",
        "uid": widget["metadata"]["uid"], "controller": true});
    let pod_set = json!({"name": "main", "count": 1, "template": job["spec"]["template"]});
    let fields =
        json!({"metadata": {"ownerReferences": [owner]}, "spec": {"queueName": QUEUE, "podSets": [pod_set]}});
    t.manager.api.create(&objects::object("Workload", &t.namespace, "widget", fields)).await?;
    eventually("the Widget has a copy", async || t.a.api.get("Widget", &t.namespace, "widget").await).await
}

/// Ends the copy with `status`, and returns the manager's once the Workload has finished.
async fn end_widget(t: &Case<'_>, copy: &Value, status: Value) -> Result<Value> {
    t.a.api.patch("Widget", copy, &json!({"status": status})).await?;
    let workload = t.a.api.get("Workload", &t.namespace, "widget").await?;
    let end = json!({"type": "Finished", "status": "True", "reason": "Succeeded", "message": "done",
        "lastTransitionTime": objects::now()});
    let conditions = [items(&workload, "/status/conditions"), &[end]].concat();
    t.a.api.patch("Workload", &workload, &json!({"status": {"conditions": conditions}})).await?;
    t.await_condition("widget", "Finished", true, "Succeeded").await?;
    let widget = t.manager.api.get("Widget", &t.namespace, "widget").await?;
    eventually("the copy is gone", async || t.a.ensure_none("Widget", &t.namespace).await).await?;
    t.manager.api.delete("Widget", &t.namespace, "widget").await?;
    Ok(widget["status"].clone())
}

async fn a_kind_that_cannot_be_listed_costs_only_itself(t: &Case<'_>) -> Result<()> {
    let copy = dispatch_widget(t, anything()).await?;
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let client = json!({"url": format!("https://{}/", silent.local_addr()?)});
    let broken = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client}});
    for cluster in [t.manager, t.a] {
        define(cluster, anything(), broken.clone()).await?;
        eventually("Widgets cannot be listed", async || {
            cluster.api.list("Widget", &t.namespace).await.err().context("they can")
        })
        .await?;
    }
    t.submit("before", 1).await?;
    t.complete("before", t.a).await?;
    t.reconfigure_manager(config()).await?;
    t.submit("after", 1).await?;
    t.complete("after", t.a).await?;

    for cluster in [t.manager, t.a] {
        define(cluster, anything(), json!({"strategy": "None"})).await?;
    }
    let survivor = eventually("it can be read", async || t.a.api.get("Widget", &t.namespace, "widget").await);
    assert_eq!(survivor.await?["metadata"]["uid"], copy["metadata"]["uid"]);
    assert_eq!(end_widget(t, &copy, json!({"phase": "Done"})).await?, json!({"phase": "Done"}));
    Ok(())
}

async fn a_job_that_cannot_be_decoded_is_not_taken_for_deleted(t: &Case<'_>) -> Result<()> {
    let copy = dispatch_widget(t, anything()).await?;
    let too_deep = json!({"status": {"tree": (0..200).fold(json!(0), |inner, _| json!([inner]))}});
    let mended = json!({"status": {"tree": null}});
    // The test cannot decode the replies either.
    t.a.api.patch("Widget", &copy, &too_deep).await.err().context("the copy can be decoded")?;
    t.await_condition("widget", "mkhub.dev/Placed", false, "Unreadable").await?;
    t.manager.api.patch("Widget", &copy, &too_deep).await.err().context("the job can be decoded")?;
    t.let_hubs_act().await?;

    t.manager.api.patch("Widget", &copy, &mended).await?;
    assert_eq!(t.a.api.patch("Widget", &copy, &mended).await?["metadata"]["uid"], copy["metadata"]["uid"]);
    assert_eq!(end_widget(t, &copy, json!({"phase": "Done"})).await?, json!({"phase": "Done"}));
    Ok(())
}

async fn a_status_that_is_pruned_or_refused_loses_no_result(t: &Case<'_>) -> Result<()> {
    let known = json!({"phase": {"type": "string"}, "attempts": {"type": "integer", "maximum": 3}});
    let copy = dispatch_widget(t, json!({"type": "object", "properties": known})).await?;
    let status = json!({"phase": "Done", "attempts": 4, "unknown": true});
    assert_eq!(end_widget(t, &copy, status).await?, json!({"phase": "Done"}));
    Ok(())
}
