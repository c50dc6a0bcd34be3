//! `waitForPodsReady`, and what the manager makes of a worker that gives up on a job.

use std::time::Duration;

use super::{apply, await_admitted, example_config, reconfigure};
use crate::harness::prelude::*;

tests![
    one_loss_of_readiness_is_one_eviction,
    an_unready_job_blocks_admission_and_its_timers_survive_restarts,
    a_job_that_is_never_ready_on_its_worker_ends_up_deactivated,
    the_manager_shows_that_a_worker_deactivated_the_copy,
];

async fn one_loss_of_readiness_is_one_eviction(t: &Case<'_>) -> Result<()> {
    let strategy = json!({"backoffLimitCount": 1, "backoffBaseSeconds": 1});
    let settings = json!({"timeout": "30m", "recoveryTimeout": "10ms", "requeuingStrategy": strategy});
    t.reconfigure_manager(json!({"waitForPodsReady": settings})).await?;
    t.queue(t.manager, Queue::of(1)).await?;
    t.submit("train", 1).await?;
    // A second run that was timed as recovering would be evicted long before its pod is ready.
    for requeues in [0, 1] {
        let has_started = |workload: &Value| {
            condition(workload, "PodsReady")["reason"] == "Started"
                && !is_true(workload, "Evicted")
                && count(workload, "/status/requeueState/count") == requeues
        };
        let workload = t.await_workload("train", "has started", has_started).await?;
        assert_eq!(evictions(&workload, "WaitForRecovery"), requeues);
        let unready = json!({"status": {"conditions": [{"type": "Ready", "status": "False"}]}});
        t.manager.api.patch("Pod", &t.await_pods("train", t.manager, 1).await?[0], &unready).await?;
    }
    t.await_condition("train", "Evicted", true, "DeactivatedDueToRequeuingLimitExceeded").await?;
    assert_eq!(t.pod_starts("train"), 2);
    Ok(())
}

async fn an_unready_job_blocks_admission_and_its_timers_survive_restarts(t: &Case<'_>) -> Result<()> {
    let config = |timeout| {
        let strategy = json!({"backoffBaseSeconds": 3600});
        json!({"waitForPodsReady": {"timeout": timeout, "blockAdmission": true, "requeuingStrategy": strategy}})
    };
    t.reconfigure_manager(config("2h")).await?;
    t.queue(t.manager, Queue::of(4)).await?;
    apply(t, "pods-ready").await?;
    let stuck = await_admitted(t, "stuck").await?;
    t.submit("next", 1).await?;
    t.await_condition("next", "QuotaReserved", false, "Waiting").await?;

    let mut conditions = items(&stuck, "/status/conditions").to_vec();
    let an_hour_ago = json!(format!("{:.0}", jiff::Timestamp::now() - Duration::from_secs(3600)));
    conditions.iter_mut().for_each(|condition| condition["lastTransitionTime"] = an_hour_ago.clone());
    t.manager.api.patch("Workload", &stuck, &json!({"status": {"conditions": conditions}})).await?;
    // A timer that began again with the hub would have half an hour to go.
    t.reconfigure_manager(config("30m")).await?;
    t.await_pods("next", t.manager, 1).await?;
    let evicted = t.workload("stuck").await?;
    assert_eq!(evictions(&evicted, "WaitForStart"), 1);

    t.reconfigure_manager(config("30m")).await?;
    t.submit("last", 1).await?;
    t.await_pods("last", t.manager, 1).await?;
    assert_eq!(t.workload("stuck").await?["status"], evicted["status"]);
    Ok(())
}

async fn a_job_that_is_never_ready_on_its_worker_ends_up_deactivated(t: &Case<'_>) -> Result<()> {
    let config = example_config("pods-ready")?;
    tokio::try_join!(reconfigure(t.a, &config), reconfigure(t.b, &config))?;
    t.queues(Queue::federated(4), 4, 4).await?;
    apply(t, "pods-ready").await?;
    let has_ended = |workload: &Value| {
        workload["spec"]["active"] == false
            && text(condition(workload, "Evicted"), "/reason").starts_with("Deact")
    };
    let workload = t.await_workload("stuck", "is deactivated", has_ended).await?;
    let message = text(condition(&workload, "Evicted"), "/message");
    assert!(message.contains("worker"), "{message}");
    t.await_no_copies().await
}

async fn the_manager_shows_that_a_worker_deactivated_the_copy(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    let copy = t.copy(t.a, "train").await?.context("there is no copy")?;
    t.a.api.patch("Workload", &copy, &json!({"spec": {"active": false}})).await?;
    let message = t.await_condition("train", "Evicted", true, "DeactivatedDueToAdmissionCheck").await?;
    assert!(message.contains(&format!("deactivated on worker cluster {:?}", t.a.name)), "{message}");
    t.await_no_copies().await?;
    assert_eq!(t.pod_starts("train"), 1);
    Ok(())
}

fn evictions(workload: &Value, cause: &str) -> u64 {
    let entries = items(workload, "/status/schedulingStats/evictions").iter();
    entries.filter(|entry| entry["underlyingCause"] == cause).map(|entry| count(entry, "/count")).sum()
}
