//! Naming an owner is no way past the queue.

use multikueue_hub::sandbox::Api;

use crate::accounting::await_charge;
use crate::harness::prelude::*;
use crate::pods;

tests![
    a_job_that_names_another_as_its_owner_is_queued_all_the_same,
    a_pod_runs_on_a_jobs_quota_only_if_its_operator_makes_it,
    only_an_external_kinds_controller_makes_its_parts,
];

/// A user of the manager who may create Jobs and Pods, and whatever `more` allows.
async fn user(t: &Case<'_>, name: &str, more: &[Value]) -> Result<Api> {
    let rule =
        json!({"apiGroups": ["", "batch"], "resources": ["pods", "jobs"], "verbs": ["list", "create"]});
    let rules = json!({"rules": ([&[rule], more].concat())});
    let binding =
        json!({"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "User", "name": name}]});
    t.manager.api.create(&objects::object("Role", &t.namespace, name, rules)).await?;
    t.manager.api.create(&objects::object("RoleBinding", &t.namespace, name, binding)).await?;
    let api = t.manager.api.impersonating(name);
    eventually("the role applies", async || api.list("Job", &t.namespace).await).await?;
    Ok(api)
}

fn owned_by(api_version: &str, kind: &str, owner: &Value) -> Value {
    json!({"ownerReferences": [{"apiVersion": api_version, "kind": kind, "controller": true,
        "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]}]})
}

async fn a_job_that_names_another_as_its_owner_is_queued_all_the_same(t: &Case<'_>) -> Result<()> {
    t.queue(t.manager, Queue::of(2)).await?;
    let parent = t.submit("parent", 1).await?;
    t.await_pods("parent", t.manager, 1).await?;
    let child = t.submit_with("child", 1, json!({"metadata": owned_by("batch/v1", "Job", &parent)})).await?;
    assert_eq!(child["spec"]["suspend"], true);
    t.await_pods("child", t.manager, 1).await?;
    await_charge(t, t.manager, "2").await
}

async fn a_pod_runs_on_a_jobs_quota_only_if_its_operator_makes_it(t: &Case<'_>) -> Result<()> {
    pods::enable_pods(t).await?;
    t.queue(t.manager, Queue::of(1).named("default")).await?;
    let job = t.submit_with("train", 1, json!({"metadata": {"labels": null}})).await?;
    let running = t.await_pods("train", t.manager, 1).await?.remove(0);
    let (dana, unlabelled) = (user(t, "dana", &[]).await?, json!({"labels": null}));
    let pod = |name, owner| merged(pods::pod(t, name, owner), &json!({"metadata": unlabelled}));

    let reply = dana.create(&pod("forged", owned_by("batch/v1", "Job", &job))).await;
    let refusal = reply.err().context("it was stored")?.to_string();
    assert!(refusal.contains("only the operator of Job train"), "{refusal}");
    let missing = json!({"metadata": {"name": "missing", "uid": "0"}});
    let reply = dana.create(&pod("orphan", owned_by("batch/v1", "Job", &missing))).await?;
    assert!(!items(&reply, "/spec/schedulingGates").is_empty());

    // As a Spark driver makes its executors.
    let executor = dana.create(&pod("executor", owned_by("v1", "Pod", &running))).await?;
    assert!(!items(&executor, "/spec/schedulingGates").is_empty());
    let of_queued_pod = dana.create(&pod("helper", owned_by("v1", "Pod", &executor))).await?;
    assert!(!items(&of_queued_pod, "/spec/schedulingGates").is_empty());
    Ok(())
}

async fn only_an_external_kinds_controller_makes_its_parts(t: &Case<'_>) -> Result<()> {
    let integrations = json!({"frameworks": ["batch/job"], "externalFrameworks": ["Gadget.v1.example.com"]});
    t.reconfigure_manager(json!({"integrations": integrations})).await?;
    let owner = owned_by("example.com/v1", "Gadget", &json!({"metadata": {"name": "one", "uid": "0"}}));
    let part = merged(objects::job(&t.namespace, "part", QUEUE, 1), &json!({"metadata": owner}));
    let refusal = user(t, "dana", &[]).await?.create(&part).await.err().context("it was stored")?.to_string();
    assert!(refusal.contains("only the operator of Gadget one"), "{refusal}");
    let status = json!({"apiGroups": ["example.com"], "resources": ["gadgets/status"], "verbs": ["patch"]});
    assert_eq!(user(t, "operator", &[status]).await?.create(&part).await?["spec"]["suspend"], false);
    Ok(())
}
