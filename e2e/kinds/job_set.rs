//! A JobSet's Jobs run on its quota, and so are only its operator's to make and to enlarge.

use multikueue_hub::sandbox::Api;

use super::parts::pod_template;
use super::rig::prelude::*;
use super::samples;
use crate::seeing::shell::Shell;

pub fn tests() -> Vec<Test> {
    vec![
        Test::of(samples::of("JobSet"), stage!(Calm, a_part_that_cannot_make_its_pods_is_the_sets_trouble)),
        Test::of(samples::of("JobSet"), stage!(Calm, a_user_can_neither_add_a_part_nor_enlarge_one)),
        Test::of(
            samples::of("JobSet"),
            stage!(Calm, a_job_whose_quota_has_come_back_stays_until_the_set_ends),
        ),
    ]
}

async fn with_role(t: &Space<'_>, user: &str, kind: &str, role: &str) -> Result<Api> {
    let (namespace, api) = (&t.case.namespace, t.a.api.impersonating(user));
    let binding =
        json!({"roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "User", "name": user}]});
    t.a.api.create(&objects::object("RoleBinding", namespace, user, binding)).await?;
    eventually("the role applies", async || api.list("Job", namespace).await).await?;
    Ok(api)
}

async fn a_user_can_neither_add_a_part_nor_enlarge_one(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    let namespace = &t.case.namespace;
    let user = with_role(t, "dana", "ClusterRole", "mkhub-batch-user").await?;
    let rules = json!({"rules": [
        {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["list", "create", "patch"]},
        {"apiGroups": ["jobset.x-k8s.io"], "resources": ["jobsets/status"], "verbs": ["update"]},
    ]});
    t.a.api.create(&objects::object("Role", namespace, "operator", rules)).await?;
    let operator = with_role(t, "operator", "Role", "operator").await?;

    let owner = controller_reference(&t.jobs(t.a).get("train").await?);
    let job = |name: &str, owner: &Value| {
        let spec = json!({"suspend": true, "parallelism": 2, "template": pod_template("main")});
        objects::object(
            "Job",
            namespace,
            name,
            json!({"metadata": {"ownerReferences": [owner]}, "spec": spec}),
        )
    };
    let part = operator.create(&job("part", &owner)).await?;
    let by_another_version = merged(owner.clone(), &json!({"apiVersion": "jobset.x-k8s.io/v9"}));
    for reply in [
        user.create(&job("forged", &owner)).await,
        user.create(&job("forged", &by_another_version)).await,
        user.patch("Job", &part, &json!({"spec": {"parallelism": 3}})).await,
        user.patch("Job", &part, &json!({"spec": {"suspend": false}})).await,
    ] {
        let refusal = reply.map_or_else(|error| error.to_string(), |_| "it was stored".into());
        assert!(refusal.contains("only the operator of JobSet train"), "{refusal}");
    }
    user.patch("Job", &part, &json!({"spec": {"parallelism": 1}})).await?;
    operator.patch("Job", &part, &json!({"spec": {"parallelism": 2}})).await?;

    // Naming one of its pods as the owner makes no part of it.
    let pod = t.running_pods(t.a).await?.remove(0);
    let of_pod = controller_reference(&merged(pod, &json!({"apiVersion": "v1", "kind": "Pod"})));
    let queued = json!({"metadata": {"labels": {objects::QUEUE_LABEL: "other"}}, "spec": {"suspend": false}});
    assert_eq!(user.create(&merged(job("own", &of_pod), &queued)).await?["spec"]["suspend"], true);
    t.a.api.delete("Job", namespace, "own").await?;
    t.end(t.a).await
}

async fn a_job_whose_quota_has_come_back_stays_until_the_set_ends(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    let (namespace, set) = (&t.case.namespace, t.jobs(t.a).get("train").await?);
    let spec = &set["spec"]["replicatedJobs"][0]["template"]["spec"];
    let fields = json!({"metadata": {"ownerReferences": [controller_reference(&set)]}, "spec": spec});
    t.a.api.create(&objects::object("Job", namespace, "part", fields)).await?;
    t.case.end_pods("part", t.a, 1, "Succeeded").await?;
    t.a.api.await_true("Job", namespace, "part", "Complete").await?;
    let refusal = t.a.api.delete("Job", namespace, "part").await.err().context("it was deleted")?.to_string();
    assert!(refusal.contains("JobSet train would run it again"), "{refusal}");
    t.end(t.a).await?;
    eventually("it goes with its owner", async || t.a.ensure_none("Job", namespace).await).await
}

async fn a_part_that_cannot_make_its_pods_is_the_sets_trouble(t: &Space<'_>) -> Result<()> {
    t.submit("train", json!({})).await?;
    let set = eventually("its copy is started", async || {
        Some(t.jobs(t.a).get("train").await?)
            .filter(|set| !t.kind.is_suspended(set))
            .context("it is suspended")
    })
    .await?;
    let part = set["spec"]["replicatedJobs"][0]["template"]["spec"].clone();
    for (name, owners) in
        [("train-part", json!([controller_reference(&set)])), ("train-unrelated", Value::Null)]
    {
        let spec = merged(part.clone(), &json!({"template": {"spec": {"serviceAccountName": "nobody"}}}));
        let fields = json!({"metadata": {"ownerReferences": owners}, "spec": spec});
        t.a.api.create(&objects::object("Job", &t.case.namespace, name, fields)).await?;
    }
    t.await_workload_saying("FailedCreate in Job train-part: ").await?;
    let events = Shell::of_admin(&t.case)?.says("pods train --events", &["job/train-part"]).await?;
    assert!(!events.contains("unrelated"), "{events}");
    t.a.api.delete("Job", &t.case.namespace, "train-unrelated").await?;
    t.delete_jobs().await?;
    t.await_no_copy(t.a).await
}
