//! Pausing, resuming, cancelling, waiting for and listing jobs.

use super::run;
use crate::harness::prelude::*;
use crate::seeing::shell::Shell;

tests![
    a_sweep_is_paused_resumed_and_cancelled_by_its_label,
    a_job_whose_pods_linger_shows_why_it_stops,
    patching_or_deleting_the_job_is_all_that_it_takes,
    resuming_does_not_undo_anothers_deactivation,
    waiting_ends_as_the_job_does,
    a_job_without_a_workload_says_why,
];

async fn a_sweep_is_paused_resumed_and_cancelled_by_its_label(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    let member = json!({"metadata": {"labels": {"sweep": "lr"}}});
    t.submit_with("done", 1, member.clone()).await?;
    t.complete("done", t.a).await?;
    for name in ["one", "two"] {
        t.submit_with(name, 1, member.clone()).await?;
        t.await_running(name, t.a).await?;
    }
    t.submit("other", 2).await?;
    t.submit_with(
        "held",
        1,
        merged(member, &json!({"metadata": {"annotations": {"mkhub.dev/paused": "true"}}})),
    )
    .await?;
    let mut watch = user.start("jobs -l sweep=lr --watch")?;
    watch.await_line("job/two").await?;

    user.does(
        "pause",
        &[
            "pause -l sweep=lr --dry-run",
            "pause -l sweep=lr",
            "pause done nothing",
            "pause -l=",
            "pause -l a=b",
        ],
    )
    .await?;
    t.await_running("other", t.a).await?;
    watch.await_line("Paused").await?;
    user.shows("paused", &["jobs", "jobs -l sweep --status paused --no-headers", "explain held"]).await?;

    // The quota is free again, and still no paused job takes it.
    t.complete("other", t.a).await?;
    t.let_hubs_act().await?;
    assert_eq!(["one", "two", "held"].map(|name| t.pod_starts(name)), [1, 1, 0]);
    assert!(user.run("resume one held").await?.ends_with("job/one resumed\njob/held resumed\n"));
    for name in ["one", "held"] {
        t.await_running(name, t.a).await?;
    }
    watch.await_line("Running").await?;

    user.does("cancel", &["cancel -l sweep=lr"]).await?;
    t.await_no_copies().await?;
    t.job(t.manager, "done").await?;
    let misspelt = json!({"metadata": {"annotations": {"mkhub.dev/paused": "yes"}}});
    let refusal = t.submit_with("odd", 1, misspelt).await.expect_err("it was accepted").to_string();
    assert!(refusal.contains("mkhub.dev/paused: must be"), "{refusal}");
    Ok(())
}

async fn a_job_whose_pods_linger_shows_why_it_stops(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    let mut pods = Vec::new();
    for name in ["held", "gone"] {
        pods.push(run(t, name, json!({"template": {"spec": {"terminationGracePeriodSeconds": 600}}})).await?);
    }
    user.run("pause held").await?;
    user.run("cancel gone").await?;
    user.shows("stopping", &["jobs", "wait gone", "cancel gone"]).await?;
    assert!(!user.says("explain held", &["Stopping", "mkhub resume"]).await?.contains("deactivated"));
    user.run("resume held").await?;
    user.says("resume held", &["job/held is not paused"]).await?;
    t.await_workload("held", "is active", |workload| workload["spec"]["active"] == true).await?;
    assert!(!user.says("explain held", &["Stopping"]).await?.contains("fix: mkhub resume"));
    for pod in &pods {
        t.sandbox.nodes.finish(t.a, pod, "Failed").await?;
    }
    user.says("jobs", &["Running"]).await?;
    let pod = t.await_pods("held", t.a, 1).await?.remove(0);
    t.sandbox.nodes.finish(t.a, &pod, "Succeeded").await
}

async fn patching_or_deleting_the_job_is_all_that_it_takes(t: &Case<'_>) -> Result<()> {
    let rules = |verb| json!([{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": [verb]}]);
    let patcher = Shell::with_rules(t, "patcher", rules("patch")).await?;
    let deleter = Shell::with_rules(t, "deleter", rules("delete")).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    assert!(patcher.run("cancel train").await?.contains("403"));
    assert!(deleter.run("pause train").await?.contains("403"));
    assert!(patcher.run("pause train").await?.ends_with("job/train paused\n"));
    t.await_no_copies().await?;
    assert!(patcher.run("resume job/train").await?.ends_with("job/train resumed\n"));
    t.await_running("train", t.a).await?;
    assert!(deleter.run("cancel train").await?.ends_with("job/train cancelled\n"));
    t.await_no_copies().await
}

async fn resuming_does_not_undo_anothers_deactivation(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    t.submit_with("train", 1, json!({"metadata": {"labels": {"kueue.x-k8s.io/max-exec-time-seconds": "1"}}}))
        .await?;
    user.says("wait train", &["job/train was stopped", "maximum execution time", "exit 1"]).await?;
    for line in ["pause train", "resume train"] {
        user.run(line).await?;
        t.let_hubs_act().await?;
        assert_eq!(t.workload("train").await?["spec"]["active"], false);
    }
    Ok(())
}

async fn waiting_ends_as_the_job_does(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    // It is deleted the moment that it ends.
    t.submit_with("brief", 1, json!({"spec": {"ttlSecondsAfterFinished": 0}})).await?;
    t.submit("doomed", 1).await?;
    let (mut brief, mut doomed) = (user.start("wait brief")?, user.start("wait doomed")?);
    for (name, waiting) in [("brief", &mut brief), ("doomed", &mut doomed)] {
        waiting.await_remark().await?;
        t.await_running(name, t.a).await?;
    }
    user.says("wait brief --timeout 100ms", &["has not ended within the timeout", "exit 2"]).await?;
    user.says("wait nothing", &["no job named nothing", "exit 2"]).await?;
    let lister = Shell::with_rules(
        t,
        "lister",
        json!([{"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["list"]}]),
    )
    .await?;
    lister.says("wait brief", &["cannot watch", "exit 2"]).await?;
    t.end_pods("brief", t.a, 1, "Succeeded").await?;
    user.run("cancel doomed").await?;
    let (code, output, _) = brief.end().await?;
    assert_eq!((code, &*output), (Some(0), "job/brief succeeded\n"));
    assert_eq!(doomed.end().await?.0, Some(1));
    Ok(())
}

async fn a_job_without_a_workload_says_why(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    t.submit_with("classless", 1, json!({"metadata": {"labels": {objects::PRIORITY_LABEL: "nowhere"}}}))
        .await?;
    t.submit_with("unlabelled", 1, json!({"metadata": {"labels": {objects::QUEUE_LABEL: null}}})).await?;
    let lines = [
        "jobs",
        "jobs -o wide",
        "explain classless",
        "explain unlabelled",
        "logs classless",
        "pause unlabelled",
    ];
    user.shows("no-workload", &lines).await
}
