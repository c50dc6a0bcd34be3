//! What follows a job to its worker, and what stays there after it.

use crate::harness::prelude::*;

tests![
    labelled_objects_follow_the_winner_and_go_after_the_last_job,
    nothing_follows_until_the_namespace_is_granted,
    a_strangers_object_rules_its_worker_out,
    a_claim_template_goes_ahead_of_its_job,
    a_finished_copy_is_kept_without_quota,
];

const PROPAGATE: &str = "mkhub.dev/propagate";

/// As docs/dependencies.md says.
pub async fn grant(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("knows the name of the hub's account")?;
    for cluster in t.sandbox.clusters() {
        let (account, verbs) = match cluster.name == t.manager.name {
            true => ("mkhub", json!(["get"])),
            false => ("mkhub-hub", json!(["get", "create", "patch", "delete"])),
        };
        let rules =
            json!({"rules": [{"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": verbs}]});
        let binding = json!({"roleRef": {"kind": "Role", "name": "propagate"},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": objects::SYSTEM_NAMESPACE}]});
        cluster.api.create(&objects::object("Role", &t.namespace, "propagate", rules)).await?;
        cluster.api.create(&objects::object("RoleBinding", &t.namespace, "propagate", binding)).await?;
    }
    t.manager.api.patch("Namespace", &objects::namespace(&t.namespace), &labelled(json!({}))).await?;
    t.let_hubs_act().await
}

pub fn labelled(fields: Value) -> Value {
    merged(fields, &json!({"metadata": {"labels": {PROPAGATE: "true"}}}))
}

async fn create(t: &Case<'_>, cluster: &Cluster, kind: &str, name: &str, fields: Value) -> Result<Value> {
    cluster.api.create(&objects::object(kind, &t.namespace, name, fields)).await
}

async fn submit(t: &Case<'_>, name: &str) -> Result<Value> {
    let secrets =
        ["key", "private", "token"].map(|name| json!({"name": name, "secret": {"secretName": name}}));
    let maps = ["settings", "late"].map(|name| json!({"name": name, "configMap": {"name": name}}));
    t.submit_with(
        name,
        1,
        json!({"spec": {"template": {"spec": {"volumes": Vec::from_iter(secrets.iter().chain(&maps))}}}}),
    )
    .await
}

async fn await_names(t: &Case<'_>, cluster: &Cluster, kinds: &[&str], wanted: &[&str]) -> Result<Vec<Value>> {
    eventually(&format!("{} has the {kinds:?} {wanted:?}", cluster.name), async || {
        let mut held = Vec::new();
        for kind in kinds {
            held.extend(cluster.api.list(kind, &t.namespace).await?);
        }
        let names: Vec<_> = held.iter().map(|object| text(object, "/metadata/name")).collect();
        ensure!(names == wanted, "it has {names:?}");
        Ok(held)
    })
    .await
}

async fn labelled_objects_follow_the_winner_and_go_after_the_last_job(t: &Case<'_>) -> Result<()> {
    const BOTH: &[&str] = &["ConfigMap", "Secret"];
    t.queues(Queue::federated(4), 4, 0).await?;
    grant(t).await?;
    let settings =
        create(t, t.manager, "ConfigMap", "settings", labelled(json!({"data": {"rate": "1"}}))).await?;
    create(t, t.manager, "Secret", "key", labelled(json!({"data": {"key": "c2VjcmV0"}}))).await?;
    create(t, t.manager, "Secret", "private", json!({})).await?;
    let token = json!({"type": "kubernetes.io/service-account-token", "metadata": {"annotations": {"kubernetes.io/service-account.name": "a"}}});
    create(t, t.manager, "Secret", "token", labelled(token)).await?;
    submit(t, "first").await?;
    t.await_running("first", t.a).await?;
    let held = await_names(t, t.a, BOTH, &["settings", "key"]).await?;
    assert_eq!([text(&held[0], "/data/rate"), text(&held[1], "/data/key")], ["1", "c2VjcmV0"]);
    await_names(t, t.b, BOTH, &[]).await?;

    t.manager.api.patch("ConfigMap", &settings, &json!({"data": {"rate": "2"}})).await?;
    submit(t, "second").await?;
    t.await_running("second", t.a).await?;
    t.complete("first", t.a).await?;
    eventually("only the second job owns them", async || {
        let shared = t.a.api.get("ConfigMap", &t.namespace, "settings").await?;
        assert_eq!(
            (&shared["metadata"]["uid"], text(&shared, "/data/rate")),
            (&held[0]["metadata"]["uid"], "2")
        );
        ensure!(items(&shared, "/metadata/ownerReferences").len() == 1, "{shared}");
        Ok(())
    })
    .await?;
    t.complete("second", t.a).await?;
    await_names(t, t.a, BOTH, &[]).await?;

    // A pod that waits for its volume is never ready, and meanwhile the hub looks again.
    let waiting = json!({"template": {"spec": {"schedulingGates": [{"name": "example.com/volume"}],
        "volumes": [{"name": "late", "configMap": {"name": "late"}}]}}});
    t.submit_with("early", 1, json!({"spec": waiting})).await?;
    t.await_job("early", "has pods", |job| count(job, "/status/active") > 0).await?;
    create(t, t.manager, "ConfigMap", "late", labelled(json!({}))).await?;
    await_names(t, t.a, BOTH, &["late"]).await.map(drop)
}

async fn nothing_follows_until_the_namespace_is_granted(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    create(t, t.manager, "ConfigMap", "settings", labelled(json!({}))).await?;
    submit(t, "first").await?;
    t.await_running("first", t.a).await?;
    await_names(t, t.a, &["ConfigMap"], &[]).await?;
    t.complete("first", t.a).await?;

    t.manager.api.patch("Namespace", &objects::namespace(&t.namespace), &labelled(json!({}))).await?;
    t.let_hubs_act().await?;
    submit(t, "second").await?;
    let says_why =
        |workload: &Value| text(workload, "/status/admissionChecks/0/message").starts_with("Cannot read");
    t.await_workload("second", "says that the permission is missing", says_why).await?;
    grant(t).await?;
    t.await_running("second", t.a).await?;
    await_names(t, t.a, &["ConfigMap"], &["settings"]).await.map(drop)
}

async fn a_strangers_object_rules_its_worker_out(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    grant(t).await?;
    create(t, t.manager, "Secret", "key", labelled(json!({"data": {"key": "b3Vycw=="}}))).await?;
    let theirs = create(t, t.a, "Secret", "key", json!({"data": {"key": "dGhlaXJz"}})).await?;
    submit(t, "train").await?;
    let says_why = |workload: &Value| {
        text(workload, "/status/admissionChecks/0/message").contains("key that is not this hub's")
    };
    t.await_workload("train", "names the clash", says_why).await?;
    t.queue(t.b, Queue::of(4)).await?;
    t.complete("train", t.b).await?;
    assert_eq!((t.runs("train").len(), t.a.api.get("Secret", &t.namespace, "key").await?), (1, theirs));
    Ok(())
}

async fn a_claim_template_goes_ahead_of_its_job(t: &Case<'_>) -> Result<()> {
    const KIND: &str = "ResourceClaimTemplate";
    let resources = json!({"quotaCheckStrategy": "IgnoreUndeclared", "deviceClassMappings": [{"name": "gpus", "deviceClassNames": ["sent.example.com"]}]});
    t.reconfigure_all(json!({"resources": resources})).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    grant(t).await?;
    t.a.api.apply(&objects::object("DeviceClass", "", "sent.example.com", json!({"spec": {}}))).await?;
    let request = json!({"name": "gpu", "exactly": {"deviceClassName": "sent.example.com"}});
    let template = create(
        t,
        t.manager,
        KIND,
        "gpu",
        labelled(json!({"spec": {"spec": {"devices": {"requests": [request]}}}})),
    )
    .await?;
    let claims = json!({"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]});
    t.submit_with("train", 1, json!({"spec": {"template": {"spec": claims}}})).await?;
    t.await_running("train", t.a).await?;
    assert_eq!(await_names(t, t.a, &[KIND], &["gpu"]).await?[0]["spec"], template["spec"]);
    await_names(t, t.b, &[KIND], &[]).await?;
    t.complete("train", t.a).await?;
    await_names(t, t.a, &[KIND], &[]).await.map(drop)
}

async fn a_finished_copy_is_kept_without_quota(t: &Case<'_>) -> Result<()> {
    let keep_for = async |period: &str| {
        t.manager.hubs.kill_all();
        t.manager.hubs.start_with(&json!({}), &["--keep-finished-copies", period]).await
    };
    t.sandbox.require_local("runs the hub with other flags")?;
    keep_for("1h").await?;
    t.queues(Queue::federated(1), 1, 0).await?;
    for name in ["first", "second"] {
        t.submit(name, 1).await?;
        t.complete(name, t.a).await?;
    }
    await_names(t, t.a, &["Workload", "Job"], &["first", "second"]).await?;
    assert_eq!(t.a.api.list("Pod", &t.namespace).await?.len(), 2);
    t.manager.api.delete("Job", &t.namespace, "first").await?;
    await_names(t, t.a, &["Job"], &["second"]).await?;
    keep_for("1s").await?;
    t.await_no_copies().await
}
