//! A wrapped Deployment's pods are made by controllers that know nothing of its quota.

use super::parts::two_replicas;
use super::rig::prelude::*;
use super::samples;

pub fn tests() -> Vec<Test> {
    vec![Test::of(
        samples::of("AppWrapper"),
        stage!(Calm, a_wrapped_deployment_runs_no_more_pods_than_are_charged),
    )]
}

async fn await_pods(t: &Space<'_>, count: usize) -> Result<Vec<Value>> {
    eventually(&format!("{count} pods run, and none terminates"), async || {
        let (all, running) = (t.pods(t.a).list().await?.len(), t.running_pods(t.a).await?);
        ensure!((all, running.len()) == (count, count), "{} of {all} run", running.len());
        Ok(running)
    })
    .await
}

/// Waits until the ReplicaSet has been refused a pod while it wants `replicas`, and checks the count.
async fn await_refusal(t: &Space<'_>, replicas: u64) -> Result<()> {
    eventually("a pod is refused", async || {
        let sets = t.objects(t.a, Resource::new("apps/v1", "ReplicaSet", "replicasets")).list().await?;
        let set = sets.first().context("it has no ReplicaSet")?;
        let why = text(condition(set, "ReplicaFailure"), "/message");
        ensure!(count(set, "/spec/replicas") == replicas && why.contains("charged for 2 such pods"), "{set}");
        // A pod that is still remembered as new would keep its place after it has ended.
        let workload = t.workloads(t.a).list().await?.pop().context("it has no Workload")?;
        let new_pods = &workload["metadata"]["annotations"]["mkhub.dev/new-pods"];
        ensure!(new_pods.is_null(), "it still remembers {new_pods}");
        Ok(())
    })
    .await?;
    assert_eq!(t.pods(t.a).list().await?.len(), 2);
    Ok(())
}

/// Ends each pod once it has been deleted, as its grace period outlasts the test.
async fn end_pods(t: &Space<'_>) -> Result<()> {
    eventually("its pods go", async || {
        let pods = t.pods(t.a).list().await?;
        for pod in pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_string()) {
            t.case.sandbox.nodes.finish(t.a, pod, "Failed").await?;
        }
        t.a.ensure_none("Pod", &t.case.namespace).await
    })
    .await
}

async fn a_wrapped_deployment_runs_no_more_pods_than_are_charged(t: &Space<'_>) -> Result<()> {
    let spec =
        merged(two_replicas(), &json!({"template": {"spec": {"terminationGracePeriodSeconds": 3600}}}));
    let wrapped = objects::object("Deployment", &t.case.namespace, "web", json!({"spec": spec}));
    t.submit("serve", json!({"spec": {"components": [{"template": wrapped}]}})).await?;
    let copy = eventually("its copy starts", async || {
        let copy = t.jobs(t.a).get("serve").await?;
        ensure!(!t.kind.is_suspended(&copy), "it is suspended");
        Ok(copy)
    })
    .await?;
    let info = &copy["spec"]["components"][0]["podSetInfos"][0];
    let marks = json!({"metadata": {"labels": info["labels"], "annotations": info["annotations"]}});
    // Its own queue label must not get its pods queued a second time.
    let metadata =
        json!({"ownerReferences": [controller_reference(&copy)], "labels": {objects::QUEUE_LABEL: QUEUE}});
    let made = json!({"metadata": metadata, "spec": {"template": marks}});
    let deployment = t.a.api.create(&merged(wrapped, &made)).await?;
    let first = await_pods(t, 2).await?.remove(0);

    t.a.api.delete("Pod", &t.case.namespace, name(&first)).await?;
    await_refusal(t, 2).await?;
    t.case.sandbox.nodes.finish(t.a, &first, "Failed").await?;
    await_pods(t, 2).await?;

    let scale = async |count: u64| {
        t.a.api.patch("Deployment", &deployment, &json!({"spec": {"replicas": count}})).await
    };
    scale(3).await?;
    await_refusal(t, 3).await?;

    // After the first pod, the ReplicaSet makes two at once.
    scale(0).await?;
    end_pods(t).await?;
    scale(9).await?;
    await_pods(t, 2).await?;
    await_refusal(t, 9).await?;

    t.a.api.delete("Deployment", &t.case.namespace, "web").await?;
    end_pods(t).await?;
    t.end(t.a).await
}
