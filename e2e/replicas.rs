//! Hubs that stop, die and hand over.

use std::time::{Duration, Instant};

use futures::future::try_join_all;

use crate::harness::Pair;
use crate::harness::prelude::*;

tests![
    sigterm_is_a_clean_exit_that_leaves_jobs_running,
    a_leader_killed_in_a_burst_starts_every_job_once,
    sigterm_hands_the_lease_over,
    a_leader_that_could_not_renew_becomes_a_standby,
    a_paused_hub_lists_unmatched_copies_and_changes_nothing,
];

async fn sigterm_is_a_clean_exit_that_leaves_jobs_running(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    for cluster in [t.manager, t.a] {
        assert_eq!(cluster.hubs.terminate(cluster.hubs.ids()[0]).await?.code(), Some(0));
    }
    for cluster in [t.manager, t.a] {
        cluster.hubs.start(&json!({})).await?;
    }
    t.complete("train", t.a).await?;
    assert_eq!(t.pod_starts("train"), 1);
    Ok(())
}

async fn a_leader_killed_in_a_burst_starts_every_job_once(t: &Case<'_>) -> Result<()> {
    let election = json!({"leaseDuration": "10s", "renewDeadline": "8s", "retryPeriod": "1s"});
    let pair = Pair::start(t, json!({"leaderElection": election})).await?;
    // The manager's quota keeps some of the burst waiting, however fast the leader is.
    t.queues(Queue::federated(30), 20, 20).await?;
    t.sandbox.nodes.finish_pods_after(Some(Duration::from_secs(1)));
    let names: Vec<_> = (0..40).map(|number| format!("job-{number}")).collect();
    let started = || names.iter().filter(|name| t.pod_starts(name) > 0).count();
    t.set_stop_policy("ClusterQueue", "Hold").await?;
    try_join_all(names.iter().map(|name| t.submit(name, 1))).await?;

    let kill_at_first_start = async {
        eventually("a job has started", async || (started() > 0).then_some(()).context("none has")).await?;
        print!("killed with {} of {} started ... ", started(), names.len());
        pair.replace_leader().await
    };
    tokio::try_join!(t.set_stop_policy("ClusterQueue", "None"), kill_at_first_start)?;

    for name in &names {
        t.await_complete(name).await?;
    }
    t.await_no_copies().await?;
    let not_once: Vec<_> = names.iter().filter(|name| t.pod_starts(name) != 1).collect();
    assert!(not_once.is_empty(), "not started exactly once: {not_once:?}");
    Ok(())
}

async fn sigterm_hands_the_lease_over(t: &Case<'_>) -> Result<()> {
    // A lease that outlasts the test: the standby can lead only if the leader lets go.
    let pair = Pair::start(t, json!({"leaderElection": {"leaseDuration": "1h"}})).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("before", 1).await?;
    t.await_running("before", t.a).await?;
    let holder = pair.holder().await?;

    let signalled = Instant::now();
    assert_eq!(t.manager.hubs.terminate(pair.leader()).await?.code(), Some(0));
    t.submit("after", 1).await?;
    eventually("the next job is dispatched", async || t.job(t.a, "after").await).await?;
    print!("next dispatch {:.2} s after SIGTERM ... ", signalled.elapsed().as_secs_f64());

    assert_ne!(pair.holder().await?, holder);
    for job in ["before", "after"] {
        t.complete(job, t.a).await?;
        assert_eq!(t.pod_starts(job), 1);
    }
    Ok(())
}

async fn a_leader_that_could_not_renew_becomes_a_standby(t: &Case<'_>) -> Result<()> {
    let election = json!({"leaseDuration": "8s", "renewDeadline": "6s", "retryPeriod": "1s"});
    let pair = Pair::start(t, json!({"leaderElection": election})).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    let (hubs, first) = (&t.manager.hubs, pair.holder().await?);
    let holder_is_first = async |wanted| {
        eventually("the Lease changes hands", async || {
            let holder = pair.holder().await?;
            ensure!(!holder.is_empty() && (holder == first) == wanted, "{holder:?} holds it");
            Ok(())
        })
        .await
    };

    hubs.freeze(pair.leader(), true)?;
    holder_is_first(false).await?;
    hubs.freeze(pair.leader(), false)?;
    hubs.terminate(hubs.ids()[1]).await?;
    holder_is_first(true).await?;
    t.complete("train", t.a).await?;
    assert_eq!(t.pod_starts("train"), 1);
    Ok(())
}

async fn a_paused_hub_lists_unmatched_copies_and_changes_nothing(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    for job in ["known", "forgotten"] {
        t.submit(job, 1).await?;
        t.await_running(job, t.a).await?;
    }
    // To the hub, a backup from before a job was submitted looks like this.
    let (api, hubs) = (&t.manager.api, &t.manager.hubs);
    hubs.kill_all();
    let workload = t.workload("forgotten").await?;
    api.delete("Job", &t.namespace, "forgotten").await?;
    eventually("the Workload is removed", async || {
        api.patch("Workload", &workload, &json!({"metadata": {"finalizers": null}})).await
    })
    .await?;

    let eager = json!({"multiKueue": {"gcInterval": "1ms"}});
    hubs.start_with(&eager, &["--paused"]).await?;
    t.submit("new", 1).await?;
    let report = eventually("the report names the copy", async || {
        let report = hubs.ask("/paused").await?;
        ensure!(
            report.contains(&format!("unmatched: Job {}/forgotten on worker1", t.namespace)),
            "it says {report}"
        );
        Ok(report)
    })
    .await?;
    assert!(!report.contains("known"), "{report}");
    assert_eq!(t.job(t.a, "forgotten").await?["metadata"]["deletionTimestamp"], Value::Null);
    assert!(t.workload("new").await.is_err(), "a paused hub made a Workload");

    t.reconfigure_manager(eager).await?;
    for job in ["known", "new"] {
        t.complete(job, t.a).await?;
        assert_eq!(t.pod_starts(job), 1);
    }
    t.end_pods("forgotten", t.a, 1, "Succeeded").await?;
    t.await_no_copies().await
}
