//! A LeaderWorkerSet has a Workload for each group, and they must not part.

use super::rig::prelude::*;
use super::samples;

pub fn tests() -> Vec<Test> {
    vec![Test::of(samples::of("LeaderWorkerSet"), stage!(Calm, all_groups_stay_on_one_worker))]
}

async fn all_groups_stay_on_one_worker(t: &Space<'_>) -> Result<()> {
    t.set_quota(t.b, PLENTY).await?;
    t.submit("serve", json!({})).await?;
    let (host, other) = eventually("a worker wins", async || {
        let workloads = t.workloads(t.manager).list().await?;
        let winner = workloads.iter().find_map(|workload| workload["status"]["clusterName"].as_str());
        Ok(if winner.context("none has")? == t.a.name { (t.a, t.b) } else { (t.b, t.a) })
    })
    .await?;
    t.await_running(host).await?;
    let before = t.jobs(host).get("serve").await?;

    // A group takes two CPUs, so a third one fits only on the other worker.
    t.set_quota(host, 4).await?;
    t.jobs(t.manager).patch("serve", json!({"spec": {"replicas": 3}})).await?;
    eventually("the third group waits beside the others", async || {
        let groups = t.workloads(host).list().await?.len();
        ensure!(groups == 3, "{} has {groups} Workloads", host.name);
        Ok(())
    })
    .await?;
    t.set_quota(host, 6).await?;
    t.jobs(host).await_field("serve", "/spec/replicas", json!(3)).await?;
    t.await_running(host).await?;

    t.jobs(t.manager).patch("serve", json!({"spec": {"replicas": 1}})).await?;
    eventually("one group is left", async || {
        let (groups, pods) = (t.workloads(host).list().await?.len(), t.running_pods(host).await?.len());
        ensure!((groups, pods) == (1, 2), "{} has {groups} Workloads and {pods} pods", host.name);
        Ok(())
    })
    .await?;
    t.await_running(host).await?;
    assert_eq!(uid(&t.jobs(host).get("serve").await?), uid(&before), "it was restarted");
    t.await_no_copy(other).await?;
    t.end(host).await
}
