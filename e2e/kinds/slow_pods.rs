//! Pods that outlive their job, for the kinds whose operators make and remove the pods.

use super::parts::pod_template;
use super::rig::prelude::*;
use super::samples;

const ON_WORKER_LABEL: &str = "kueue.x-k8s.io/multikueue-worker-workload-pod";

pub fn tests() -> Vec<Test> {
    // First, because the hub gives the operator half a minute to remove the pod, and the rest can run meanwhile.
    let mut tests = vec![Test::of(
        samples::of("PyTorchJob"),
        stage!(KeepingCopies, a_copy_whose_pods_run_on_does_not_stay),
    )];
    let kinds = samples::all().into_iter().filter(|kind| matches!(kind.operator, Operator::Batch { .. }));
    tests.extend(kinds.map(|kind| Test::of(kind, stage!(KeepingCopies, its_pods_hold_up_the_next_run))));
    tests.push(Test::of(
        samples::of("JobSet"),
        stage!(Calm, the_manager_charges_pods_that_the_worker_does_not),
    ));
    tests.push(Test::of(samples::of("TrainJob"), stage!(Calm, a_copy_is_suspended_before_it_is_deleted)));
    tests
}

/// As on a stock worker, whose Workload goes as soon as its job is deleted.
async fn the_manager_charges_pods_that_the_worker_does_not(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    leave_a_pod(t).await?;
    t.jobs(t.manager).delete("train").await?;
    eventually("the copies go", async || {
        t.jobs(t.a).ensure_none().await?;
        t.workloads(t.a).ensure_none().await
    })
    .await?;
    let workload = t.workloads(t.manager).list().await?.pop().context("the manager's Workload has gone")?;
    assert!(is_true(&workload, "mkhub.dev/PodsLeft"), "{}", workload["status"]);
    t.pods(t.a).delete("left").await?;
    eventually("its Workload goes", async || t.workloads(t.manager).ensure_none().await).await
}

/// Trainer would make the JobSet again, and a stock worker would let its pods start.
async fn a_copy_is_suspended_before_it_is_deleted(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    let finalizers = |names: &[&str]| json!({"metadata": {"finalizers": names}});
    t.jobs(t.a).patch("train", finalizers(&["example.com/witness"])).await?;
    t.jobs(t.manager).delete("train").await?;
    let copy = eventually("the copy is deleted", async || {
        let copy = t.jobs(t.a).get("train").await?;
        ensure!(copy["metadata"]["deletionTimestamp"].is_string(), "it is not");
        Ok(copy)
    })
    .await?;
    assert_eq!(copy["spec"]["suspend"], true);
    t.jobs(t.a).patch("train", finalizers(&[])).await?;
    t.await_no_copy(t.a).await
}

async fn its_pods_hold_up_the_next_run(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    leave_a_pod(t).await?;
    t.set_quota(t.b, PLENTY).await?;
    t.drain(t.a).await?;
    t.await_workload_saying("whose pods have yet to end").await?;
    t.jobs(t.b).ensure_none().await?;
    t.pods(t.a).delete("left").await?;
    t.await_running(t.b).await
}

async fn a_copy_whose_pods_run_on_does_not_stay(t: &Space<'_>) -> Result<()> {
    t.run("train").await?;
    leave_a_pod(t).await?;
    t.write_outcome(t.a, Outcome::Succeeded).await?;
    t.await_finished(Outcome::Succeeded).await?;
    eventually("the copy goes", async || t.jobs(t.a).ensure_none().await).await
}

/// Makes a pod with the marks that the operator is told to give. It has no owner, so no deletion waits for it.
async fn leave_a_pod(t: &Space<'_>) -> Result<()> {
    let workloads = t.workloads(t.a).list().await?;
    let workload = name(workloads.first().context("the worker has no Workload")?);
    let spec = t.jobs(t.a).get("train").await?["spec"].to_string();
    ensure!(
        spec.contains(ON_WORKER_LABEL) && spec.contains(workload),
        "its pods would have no marks: {spec}"
    );
    let metadata = json!({"name": "left", "labels": {ON_WORKER_LABEL: "true"},
        "annotations": {"kueue.x-k8s.io/workload": workload}});
    t.pods(t.a).create(json!({"metadata": metadata, "spec": pod_template("main")["spec"]})).await.map(drop)
}
