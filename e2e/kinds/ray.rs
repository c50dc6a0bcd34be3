//! What only Ray's kinds do: scaling, edits of a service, a job's own cluster, and an end in two steps.

use super::parts::{pod_template, ray_cluster_spec};
use super::rig::prelude::*;
use super::samples;
use crate::harness::QUEUE;

const REPLICAS: &str = "/spec/workerGroupSpecs/0/replicas";

pub fn tests() -> Vec<Test> {
    vec![
        Test::of(samples::of("RayCluster"), stage!(Calm, an_elastic_cluster_scales_in_place)),
        Test::of(samples::of("RayCluster"), stage!(Calm, two_groups_of_one_name_are_reported_and_do_not_run)),
        Test::of(samples::of("RayCluster"), stage!(Calm, an_edit_of_a_template_outlasts_a_stop)),
        Test::of(samples::of("RayJob"), stage!(Calm, a_retry_waits_for_the_pods_of_the_last_cluster)),
        Test::of(samples::of("RayService"), stage!(Calm, edits_reach_the_copy_or_are_refused)),
        Test::of(
            samples::of("RayJob"),
            stage!(Calm, what_a_copy_makes_is_neither_queued_nor_taken_for_a_copy),
        ),
        Test::of(samples::of("RayJob"), stage!(KeepingCopies, a_copy_that_keeps_its_cluster_does_not_stay)),
        Test::of(samples::of("RayJob"), stage!(KeepingCopies, a_job_that_has_succeeded_is_not_moved)),
    ]
}

async fn an_elastic_cluster_scales_in_place(t: &Space<'_>) -> Result<()> {
    t.submit("ray", json!({"metadata": {"annotations": {"kueue.x-k8s.io/elastic-job": "true"}}})).await?;
    t.await_running(t.a).await?;
    let before = t.jobs(t.a).get("ray").await?;
    for replicas in [3, 5, 2] {
        let change = json!([{"op": "replace", "path": REPLICAS, "value": replicas}]);
        t.jobs(t.manager).json_patch("ray", change).await?;
        eventually(&format!("both sides hold quota for {replicas} workers"), async || {
            let held = [admitted_workers(t, t.manager).await?, admitted_workers(t, t.a).await?];
            ensure!(held == [[replicas], [replicas]], "they hold {held:?}");
            Ok(())
        })
        .await?;
        t.jobs(t.a).await_field("ray", REPLICAS, json!(replicas)).await?;
    }
    assert_eq!(uid(&t.jobs(t.a).get("ray").await?), uid(&before), "it was restarted");
    t.case.await_events("Workload", &["WorkloadSliceReplaced"]).await?;
    t.end(t.a).await
}

async fn two_groups_of_one_name_are_reported_and_do_not_run(t: &Space<'_>) -> Result<()> {
    let group = &ray_cluster_spec()["workerGroupSpecs"][0];
    t.submit("ray", json!({"spec": {"workerGroupSpecs": [group, group]}})).await?;
    let events = t.case.await_events("RayCluster", &["RequestRefused"]).await?;
    let names_the_cause = |event: &Value| {
        event["reason"] == "RequestRefused" && text(event, "/message").contains("Duplicate value")
    };
    assert!(events.iter().any(names_the_cause), "there are {events:?}");
    assert_eq!(t.jobs(t.manager).get("ray").await?["spec"]["suspend"], true);
    t.workloads(t.manager).ensure_none().await?;
    t.delete_jobs().await
}

async fn an_edit_of_a_template_outlasts_a_stop(t: &Space<'_>) -> Result<()> {
    let (clusters, head) = (t.jobs(t.a), "/spec/headGroupSpec/template");
    let metadata = json!({"name": "ray", "labels": {objects::QUEUE_LABEL: QUEUE}});
    clusters.create(json!({"metadata": metadata, "spec": t.kind.spec})).await?;
    clusters.await_field("ray", "/spec/suspend", json!(false)).await?;
    let edit = json!({"metadata": {"labels": {"app": "edited"}}, "spec": {"nodeSelector": {"disk": "ssd"}}});
    let edited = clusters.patch("ray", json!({"spec": {"headGroupSpec": {"template": edit}}})).await?;
    assert_eq!(edited["spec"]["suspend"], false);

    t.drain(t.a).await?;
    clusters
        .await_field("ray", &format!("{head}/metadata/labels"), edit["metadata"]["labels"].clone())
        .await?;
    t.set_quota(t.a, PLENTY).await?;
    let resumed = clusters.await_field("ray", "/spec/suspend", json!(false)).await?;
    let workload = t.workloads(t.a).list().await?.remove(0);
    for (object, template) in [(&resumed, head), (&workload, "/spec/podSets/0/template")] {
        assert_eq!(text(object, &format!("{template}/spec/nodeSelector/disk")), "ssd");
    }
    clusters.delete("ray").await?;
    t.await_no_copy(t.a).await
}

async fn a_retry_waits_for_the_pods_of_the_last_cluster(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    let copy = t.jobs(t.a).get("train").await?;
    let spec = &copy["spec"]["rayClusterSpec"];
    let of_ray = json!({"name": "head", "labels": {"ray.io/is-ray-node": "yes"}});
    let metadata = merged(spec["headGroupSpec"]["template"]["metadata"].clone(), &of_ray);
    t.pods(t.a).create(json!({"metadata": metadata, "spec": pod_template("main")["spec"]})).await?;

    let clusters = t.objects(t.a, samples::of("RayCluster").resource);
    let next =
        json!({"metadata": {"name": "next", "ownerReferences": [controller_reference(&copy)]}, "spec": spec});
    let refusal = clusters.create(next.clone()).await.err().context("it was accepted")?.to_string();
    assert!(refusal.contains("until the pods of its last attempt have ended"), "{refusal}");
    t.pods(t.a).delete("head").await?;
    eventually("the next cluster is accepted", async || clusters.create(next.clone()).await).await?;
    t.end(t.a).await
}

/// The size of the worker group in each Workload that holds quota.
async fn admitted_workers(t: &Space<'_>, cluster: &Cluster) -> Result<Vec<u64>> {
    let mut workloads = t.workloads(cluster).list().await?;
    workloads.retain(|workload| is_true(workload, "Admitted") && !is_true(workload, "Finished"));
    Ok(workloads.iter().map(|workload| count(workload, "/spec/podSets/1/count")).collect())
}

async fn edits_reach_the_copy_or_are_refused(t: &Space<'_>) -> Result<()> {
    t.run("serve").await?;
    let before = t.jobs(t.a).get("serve").await?;
    let config = json!("applications: [new]");
    t.jobs(t.manager).patch("serve", json!({"spec": {"serveConfigV2": config}})).await?;
    let after = t.jobs(t.a).await_field("serve", "/spec/serveConfigV2", config).await?;
    assert_eq!(uid(&after), uid(&before), "it was restarted");
    assert_eq!(after["spec"]["rayClusterConfig"], before["spec"]["rayClusterConfig"]);

    let head = json!({"headGroupSpec": {"template": {"spec": {"nodeSelector": {"pool": "other"}}}}});
    let edit = t.jobs(t.manager).patch("serve", json!({"spec": {"rayClusterConfig": head}})).await;
    let refusal = edit.err().context("a new nodeSelector was accepted")?.to_string();
    assert!(refusal.contains("nodeSelector: cannot change"), "{refusal}");
    t.end(t.a).await
}

async fn what_a_copy_makes_is_neither_queued_nor_taken_for_a_copy(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    let copy = t.jobs(t.a).get("train").await?;
    // KubeRay gives the cluster all of the job's labels and annotations.
    let metadata = json!({"name": "child", "ownerReferences": [controller_reference(&copy)],
        "labels": copy["metadata"]["labels"], "annotations": copy["metadata"]["annotations"]});
    let clusters = t.objects(t.a, samples::of("RayCluster").resource);
    clusters.create(json!({"metadata": metadata, "spec": ray_cluster_spec()})).await?;
    clusters.patch("child", json!({"status": {"state": "ready"}})).await?;

    // Once later news has reached the manager, the hubs have had their turn at the child.
    t.jobs(t.a).patch("train", json!({"status": {"message": "later"}})).await?;
    t.jobs(t.manager).await_field("train", "/status/message", json!("later")).await?;
    assert_ne!(clusters.get("child").await?["spec"]["suspend"], true);
    assert_eq!(t.workloads(t.a).list().await?.len(), 1);
    t.end(t.a).await
}

async fn a_copy_that_keeps_its_cluster_does_not_stay(t: &Space<'_>) -> Result<()> {
    t.submit("train", json!({"spec": {"ttlSecondsAfterFinished": 3600}})).await?;
    t.await_running(t.a).await?;
    t.write_outcome(t.a, Outcome::Succeeded).await?;
    t.await_finished(Outcome::Succeeded).await?;
    t.await_no_copy(t.a).await
}

/// KubeRay reports the job's success some time before it marks the RayJob complete.
async fn a_job_that_has_succeeded_is_not_moved(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    t.jobs(t.a).patch("train", json!({"status": {"jobStatus": "SUCCEEDED"}})).await?;
    t.jobs(t.manager).await_field("train", "/status/jobStatus", json!("SUCCEEDED")).await?;
    t.set_quota(t.b, PLENTY).await?;
    t.jobs(t.a).delete("train").await?;
    t.await_finished(Outcome::Succeeded).await?;
    t.jobs(t.b).ensure_none().await
}
