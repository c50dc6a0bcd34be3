//! A second admission check beside the federation's, played by the test.

use crate::harness::prelude::*;

tests![nomination_waits_for_the_other_check, retry_evicts_and_starts_over, rejected_deactivates_the_workload];

async fn nomination_waits_for_the_other_check(t: &Case<'_>) -> Result<()> {
    submit_under_a_second_check(t).await?;
    answer(t, "Pending").await?;
    let events = t.await_events("Job", &["UpdatedAdmissionCheck"]).await?;
    let told =
        events.iter().find(|event| event["reason"] == "UpdatedAdmissionCheck").context("it has gone")?;
    assert_eq!(text(told, "/message"), format!("{}: It is Pending", t.own("budget")));
    t.let_hubs_act().await?;
    assert!(items(&t.workload("train").await?, "/status/nominatedClusterNames").is_empty());
    assert_eq!(t.copy(t.a, "train").await?, None);

    answer(t, "Ready").await?;
    t.complete("train", t.a).await
}

async fn retry_evicts_and_starts_over(t: &Case<'_>) -> Result<()> {
    submit_under_a_second_check(t).await?;
    answer(t, "Ready").await?;
    t.await_running("train", t.a).await?;

    answer(t, "Retry").await?;
    t.await_no_copies().await?;
    let workload = t
        .await_workload("train", "has quota again and is not admitted", |workload| {
            is_true(workload, "QuotaReserved")
                && !is_true(workload, "Evicted")
                && !is_true(workload, "Admitted")
        })
        .await?;
    assert_eq!(workload["status"]["schedulingStats"]["evictions"][0]["reason"], "AdmissionCheck");
    let check =
        items(&workload, "/status/admissionChecks").iter().find(|check| check["name"] == t.own("budget"));
    let check = check.context("the check is gone")?;
    assert_eq!((text(check, "/state"), count(check, "/retryCount")), ("Pending", 1));

    answer(t, "Ready").await?;
    t.complete("train", t.a).await?;
    assert_eq!(t.runs("train"), ["worker1", "worker1"]);
    Ok(())
}

async fn rejected_deactivates_the_workload(t: &Case<'_>) -> Result<()> {
    submit_under_a_second_check(t).await?;
    answer(t, "Rejected").await?;
    t.await_condition("train", "Evicted", true, "DeactivatedDueToAdmissionCheck").await?;
    let workload =
        t.await_workload("train", "has no quota", |workload| !is_true(workload, "QuotaReserved")).await?;
    assert_eq!(workload["spec"]["active"], false);
    assert_eq!(t.job(t.manager, "train").await?["spec"]["suspend"], true);
    t.await_no_copies().await?;
    assert_eq!(t.pod_starts("train"), 0);
    Ok(())
}

async fn submit_under_a_second_check(t: &Case<'_>) -> Result<()> {
    let spec = json!({"spec": {"controllerName": "example.com/budget"}});
    let check = t.manager.api.apply(&objects::object("AdmissionCheck", "", &t.own("budget"), spec)).await?;
    let active = json!({
        "type": "Active", "status": "True", "reason": "Active", "message": "", "lastTransitionTime": objects::now(),
    });
    t.manager.api.patch("AdmissionCheck", &check, &json!({"status": {"conditions": [active]}})).await?;
    t.queues(Queue::federated(4).check(&t.own("budget")), 4, 0).await?;
    t.submit("train", 1).await?;
    t.await_condition("train", "QuotaReserved", true, "QuotaReserved").await.map(drop)
}

/// Applies only its own entry, as a check's controller does.
async fn answer(t: &Case<'_>, state: &str) -> Result<()> {
    let workload = t.workload("train").await?;
    let check = json!({"name": t.own("budget"), "state": state, "message": format!("It is {state}"),
         "lastTransitionTime": objects::now()});
    let status = json!({"status": {"admissionChecks": [check]}});
    let answer = objects::object("Workload", &t.namespace, text(&workload, "/metadata/name"), status);
    t.manager.api.apply_status("budget", &answer).await.map(drop)
}
