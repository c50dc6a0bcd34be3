//! Each kind's way through failure, both sorts of eviction, a restore, the loss of a worker, and success.

use super::rig::prelude::*;
use super::samples;
use crate::seeing::shell::Shell;

pub fn tests() -> Vec<Test> {
    let journey = |kind: Kind| {
        let mut stages = vec![
            stage!(Calm, seeing_and_pausing),
            stage!(Calm, eviction_on_the_manager),
            stage!(Restored, restore),
            stage!(Restored, eviction_on_the_worker),
            stage!(WorkerLost, worker_loss),
            stage!(WorkerBack, success),
        ];
        if kind.operator.ends() {
            stages.insert(0, stage!(Calm, failure));
            stages.push(stage!(KeepingCopies, keeping));
        }
        Test::new(kind, "journey", stages)
    };
    samples::all().into_iter().map(journey).collect()
}

async fn failure(t: &Space<'_>) -> Result<()> {
    t.run("bad").await?;
    t.finish(t.a, Outcome::Failed).await?;
    Shell::of_admin(&t.case)?.says("wait bad", &["failed", "exit 1"]).await?;
    t.await_no_copy(t.a).await
}

/// A Deployment's Pods are each a job.
async fn seeing_and_pausing(t: &Space<'_>) -> Result<()> {
    let shell = Shell::of_admin(&t.case)?;
    t.run("good").await?;
    let listed = shell.says("jobs --status running --no-headers", &["good"]).await?;
    let jobs = Vec::from_iter(listed.lines().filter_map(|line| line.split(' ').next()));
    eventually("`mkhub pods` shows the pods that run", async || {
        let mut shown = String::new();
        for job in &jobs {
            shown += &shell.run(&format!("pods {job} --no-headers")).await?;
        }
        let pods = t.running_pods(t.a).await?;
        ensure!(
            shown.matches(" Running ").count() == pods.len()
                && pods.iter().all(|pod| shown.contains(name(pod))),
            "{shown}"
        );
        Ok(())
    })
    .await?;
    assert_eq!(
        shell.run(&format!("pause {}", jobs.join(" "))).await?.matches(" paused\n").count(),
        jobs.len()
    );
    t.await_no_copy(t.a).await?;
    shell.says("jobs --status paused --no-headers", &jobs).await?;
    shell.run(&format!("resume {}", jobs.join(" "))).await?;
    t.await_running(t.a).await
}

async fn eviction_on_the_manager(t: &Space<'_>) -> Result<()> {
    set_active(t, false).await?;
    t.await_no_copy(t.a).await?;
    eventually("the quota is back", async || {
        let workloads = t.open_workloads().await?;
        ensure!(!workloads.iter().any(|workload| is_true(workload, "QuotaReserved")), "it is still reserved");
        Ok(())
    })
    .await?;
    set_active(t, true).await?;
    t.await_running(t.a).await?;
    t.uids_before_restore.replace(uids_on_a(t).await?);
    Ok(())
}

/// The manager has forgotten where the job runs, and must find it there.
async fn restore(t: &Space<'_>) -> Result<()> {
    t.await_running(t.a).await?;
    assert_eq!(uids_on_a(t).await?, t.uids_before_restore.take(), "it was restarted");
    Ok(())
}

async fn eviction_on_the_worker(t: &Space<'_>) -> Result<()> {
    t.set_quota(t.b, PLENTY).await?;
    t.drain(t.a).await?;
    t.await_running(t.b).await?;
    t.await_no_copy(t.a).await?;
    t.set_quota(t.a, PLENTY).await
}

/// The job runs on `b`, which is now cut off.
async fn worker_loss(t: &Space<'_>) -> Result<()> {
    t.await_running(t.a).await
}

async fn success(t: &Space<'_>) -> Result<()> {
    t.await_no_copy(t.b).await?;
    t.end(t.a).await?;
    if t.kind.operator.ends() {
        let said = Shell::of_admin(&t.case)?.run("wait good").await?;
        assert!(said.ends_with("/good succeeded\n"), "{said}");
    }
    Ok(())
}

/// A finished copy holds no quota, and stays until its job is deleted.
async fn keeping(t: &Space<'_>) -> Result<()> {
    t.drain(t.b).await?;
    t.run("kept").await?;
    t.finish(t.a, Outcome::Failed).await?;
    eventually("the worker's quota is back", async || t.workloads(t.a).ensure_none().await).await?;
    ensure!(!t.jobs(t.a).list().await?.is_empty(), "the finished copy is gone");
    t.delete_jobs().await?;
    t.await_no_copy(t.a).await
}

async fn set_active(t: &Space<'_>, is_active: bool) -> Result<()> {
    for workload in t.open_workloads().await? {
        t.workloads(t.manager).patch(name(&workload), json!({"spec": {"active": is_active}})).await?;
    }
    Ok(())
}

/// Of the job's copies and their pods, in order.
async fn uids_on_a(t: &Space<'_>) -> Result<Vec<String>> {
    let objects = [t.jobs(t.a).list().await?, t.pods(t.a).list().await?].concat();
    Ok(objects.iter().map(|object| uid(object).to_owned()).collect())
}
