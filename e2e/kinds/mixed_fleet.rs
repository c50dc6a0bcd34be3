//! Workers whose APIs differ from the manager's. These tests change CRDs, so they have a fleet of their own.

use super::parts::{job_set_spec, pod_template};
use super::rig::prelude::*;
use super::rig::{Fleet, POD_GROUP, SCHEDULING_WORKLOAD, install_pod_group_api};
use super::samples;

pub fn tests() -> Vec<Test> {
    let stages = [
        stage!(Calm, pod_groups_go_ahead_to_a_worker_that_serves_them),
        stage!(Calm, a_field_that_a_worker_drops_is_reported),
    ];
    stages.map(|stage| Test { fleet: Fleet::Mixed, ..Test::of(samples::of("JobSet"), stage) }).into()
}

async fn pod_groups_go_ahead_to_a_worker_that_serves_them(t: &Space<'_>) -> Result<()> {
    let pod = merged(pod_template("main"), &json!({"spec": {"schedulingGroup": {"podGroupName": "gang"}}}));
    let in_the_gang = json!({"spec": job_set_spec(pod)});
    t.set_quota(t.b, PLENTY).await?;
    t.submit("first", in_the_gang.clone()).await?;
    await_check_message(t, "it waits for its PodGroup", |message| message.contains("PodGroup")).await?;
    assert!(!is_true(&t.workloads(t.manager).list().await?[0], "QuotaReserved"));

    let policy = json!({"gang": {"minCount": 2}});
    let plan = json!({"podGroupTemplates": [{"name": "all", "schedulingPolicy": policy}]});
    let gang = json!({"schedulingPolicy": policy,
        "podGroupTemplateRef": {"workload": {"workloadName": "plan", "podGroupTemplateName": "all"}}});
    t.objects(t.manager, SCHEDULING_WORKLOAD)
        .create(json!({"metadata": {"name": "plan"}, "spec": plan}))
        .await?;
    t.objects(t.manager, POD_GROUP).create(json!({"metadata": {"name": "gang"}, "spec": gang})).await?;
    await_check_message(t, "no worker serves it", |message| message.matches("does not serve").count() == 2)
        .await?;

    install_pod_group_api(t.b).await?;
    t.await_running(t.b).await?;
    let (groups, plans) = (t.objects(t.b, POD_GROUP), t.objects(t.b, SCHEDULING_WORKLOAD));
    let copy = groups.get("gang").await?;
    assert_eq!(copy["spec"], gang);
    assert_eq!(plans.list().await?.len(), 1);

    t.submit("second", in_the_gang).await?;
    eventually("the second job joins the first", async || t.jobs(t.b).get("second").await).await?;
    t.jobs(t.manager).delete("first").await?;
    eventually("the first job goes", async || {
        ensure!(t.jobs(t.b).list().await?.iter().all(|job| name(job) != "first"), "its copy is still there");
        Ok(())
    })
    .await?;
    t.await_running(t.b).await?;
    assert_eq!(uid(&groups.get("gang").await?), uid(&copy), "the PodGroup was made anew");

    t.end(t.b).await?;
    eventually("both go after the last job", async || {
        groups.ensure_none().await.and(plans.ensure_none().await)
    })
    .await
}

async fn await_check_message(t: &Space<'_>, what: &str, test: impl Fn(&str) -> bool) -> Result<()> {
    eventually(what, async || {
        let workloads = t.workloads(t.manager).list().await?;
        let message =
            text(workloads.first().context("it has no Workload")?, "/status/admissionChecks/0/message");
        ensure!(test(message), "its admission check says {message:?}");
        Ok(())
    })
    .await
}

async fn a_field_that_a_worker_drops_is_reported(t: &Space<'_>) -> Result<()> {
    let network = json!({"network": {"subdomain": "train"}});
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/network";
    let removal = json!([{"op": "remove", "path": field}]);
    t.objects(t.a, Resource::CRD).json_patch(&t.kind.resource.crd_name(), removal).await?;
    let trial = json!({"metadata": {"name": "trial"}, "spec": merged(t.kind.spec.clone(), &network)});
    eventually("the worker drops the field", async || {
        ensure!(t.jobs(t.a).dry_run(trial.clone()).await?["spec"]["network"].is_null(), "it keeps it");
        Ok(())
    })
    .await?;

    t.submit("train", json!({"spec": network})).await?;
    t.await_running(t.a).await?;
    t.case.await_events("JobSet", &["FieldDropped"]).await?;
    t.end(t.a).await
}
