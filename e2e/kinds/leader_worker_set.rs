//! What only a LeaderWorkerSet has: a Workload for each group, and an operator that also runs on a manager.

use super::rig::prelude::*;
use super::samples;

pub fn tests() -> Vec<Test> {
    let stages = [
        stage!(Calm, all_groups_stay_on_one_worker),
        stage!(Calm, an_exclusive_set_shows_its_copys_status_whatever_the_managers_operator_writes),
    ];
    stages.map(|stage| Test::of(samples::of("LeaderWorkerSet"), stage)).into()
}

async fn an_exclusive_set_shows_its_copys_status_whatever_the_managers_operator_writes(
    t: &Space<'_>,
) -> Result<()> {
    let annotations = json!({"leaderworkerset.sigs.k8s.io/exclusive-topology": "rack"});
    t.submit("serve", json!({"metadata": {"annotations": annotations}})).await?;
    let status = |ready| json!({"status": {"hpaPodSelector": "leaders", "readyReplicas": ready}});
    t.jobs(t.manager).patch("serve", status(0)).await?;
    t.await_running(t.a).await?;
    t.jobs(t.a).patch("serve", status(2)).await?;
    let shown = t.jobs(t.manager).await_field("serve", "/status/readyReplicas", json!(2)).await?;
    assert_eq!(shown["status"]["hpaPodSelector"], "leaders");
    assert_eq!(t.jobs(t.manager).patch("serve", status(0)).await?["status"], shown["status"]);
    t.end(t.a).await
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
