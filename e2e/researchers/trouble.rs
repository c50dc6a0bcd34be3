//! What ails a job's pods reaches the manager.

use super::run;
use crate::harness::prelude::*;
use crate::seeing::shell::Shell;

tests![
    trouble_shows_everywhere_as_plain_text_and_clears,
    pods_that_cannot_be_created_or_mounted_say_why,
    the_cause_of_a_failure_outlives_the_pod_the_copy_and_the_hub,
];

const TROUBLE: &str = "mkhub.dev/PodTrouble";
const HOSTILE: &str = "no \x1b]0;title\x07\x1b[2Jsuch\r\nimage\u{9b}\u{202e}";

async fn trouble_shows_everywhere_as_plain_text_and_clears(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    let pod = run(t, "train", json!({"template": {"spec": {"nodeName": null}}})).await?;
    run(t, "healthy", json!({})).await?;
    set_container(
        t.a,
        &pod,
        json!({"state": {"waiting": {"reason": "ErrImagePull", "message": HOSTILE}}}),
        json!({}),
    )
    .await?;

    let told =
        format!("ImagePullBackOff in pod {}, container main: no such image", text(&pod, "/metadata/name"));
    assert_eq!(t.await_condition("train", TROUBLE, true, "ImagePullBackOff").await?, told);
    let events = t.await_events("Job", &["PodTrouble"]).await?;
    assert!(
        events.iter().any(|it| it["type"] == "Warning" && it["message"] == format!("On \"worker1\": {told}"))
    );
    user.shows("trouble", &["jobs", "explain train", "pods train", "pods train -o json", "logs train"])
        .await?;
    warn(t, "Pod", &pod, "Failed", HOSTILE).await?;
    for line in ["pods train --events", "pods train --events -o json", "pods train -o wide", "jobs -o wide"] {
        let printed = user.says(line, &["such"]).await?;
        assert!(!printed.contains(['\x1b', '\x07', '\r', '\u{9b}', '\u{202e}']), "{printed:?}");
    }

    set_container(t.a, &pod, json!({"state": {"running": {}}}), json!({})).await?;
    t.await_condition("train", TROUBLE, false, "Cleared").await?;
    t.await_events("Job", &["PodTroubleCleared"]).await?;
    assert!(!user.run("jobs").await?.contains("ImagePullBackOff"));
    t.complete("healthy", t.a).await?;
    assert_eq!(*condition(&t.workload("healthy").await?, TROUBLE), Value::Null);
    Ok(())
}

async fn pods_that_cannot_be_created_or_mounted_say_why(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    t.submit_with("lost", 1, json!({"spec": {"template": {"spec": {"serviceAccountName": "nobody"}}}}))
        .await?;
    let pod = run(t, "stuck", json!({})).await?;
    let creating = json!({"state": {"waiting": {"reason": "ContainerCreating"}}});
    set_container(t.a, &pod, creating, json!({"phase": "Pending"})).await?;
    warn(t, "Pod", &pod, "FailedMount", "secret \"data\" not found").await?;

    assert!(t.await_condition("lost", TROUBLE, true, "FailedCreate").await?.contains("\"nobody\" not found"));
    assert!(
        t.await_condition("stuck", TROUBLE, true, "FailedMount")
            .await?
            .ends_with("secret \"data\" not found")
    );
    user.says("pods lost", &["job/lost has no pods (Running): FailedCreate in Job lost"]).await?;
    assert!(!user.says("pods lost --events", &["FailedCreate"]).await?.contains("FailedMount"));

    // A stopped job has no pods to be in trouble.
    user.run("pause lost").await?;
    t.await_condition("lost", TROUBLE, false, "Cleared").await.map(drop)
}

/// Under `OnFailure`, the Job controller deletes the pod before it fails the Job.
async fn the_cause_of_a_failure_outlives_the_pod_the_copy_and_the_hub(t: &Case<'_>) -> Result<()> {
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(4), 4, 0).await?;
    let once = run(t, "once", json!({"backoffLimit": 0})).await?;
    let again =
        run(t, "again", json!({"backoffLimit": 1, "template": {"spec": {"restartPolicy": "OnFailure"}}}))
            .await?;
    let mut waiting = user.start("wait once")?;
    waiting.await_remark().await?;
    let exit = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "at step 7"}});
    set_container(t.a, &once, json!({"state": exit}), json!({"phase": "Failed"})).await?;
    let looping =
        json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": exit, "restartCount": 2});
    set_container(t.a, &again, looping, json!({})).await?;
    let (code, output, _) = waiting.end().await?;
    assert!(code == Some(1) && output.starts_with("job/once failed"), "{code:?} {output}");

    t.await_no_copies().await?;
    t.reconfigure_manager(json!({})).await?;
    t.let_hubs_act().await?;
    for (job, pod, reason) in [("once", once, "OOMKilled"), ("again", again, "CrashLoopBackOff")] {
        let place =
            format!("{reason} in pod {}, container main, exit code 137", text(&pod, "/metadata/name"));
        user.says(&format!("explain {job}"), &["Failed", &place, "OOMKilled", "at step 7"]).await?;
        user.says(&format!("wait {job}"), &[&place, "exit 1"]).await?;
    }
    Ok(())
}

/// As the kubelet would. `status` has the pod's other fields.
pub async fn set_container(worker: &Cluster, pod: &Value, container: Value, status: Value) -> Result<()> {
    let plain = json!({"name": "main", "image": objects::JOB_IMAGE, "imageID": "", "ready": false, "restartCount": 0});
    let status = merged(json!({"containerStatuses": [merged(plain, &container)]}), &status);
    worker.api.patch("Pod", pod, &json!({"status": status})).await.map(drop)
}

pub async fn warn(t: &Case<'_>, kind: &str, object: &Value, reason: &str, message: &str) -> Result<()> {
    let (name, uid) = (text(object, "/metadata/name"), text(object, "/metadata/uid"));
    let about = json!({"apiVersion": "v1", "kind": kind, "namespace": t.namespace, "name": name, "uid": uid});
    let event = json!({"involvedObject": about, "type": "Warning", "reason": reason, "message": message});
    t.a.api
        .create(&objects::object("Event", &t.namespace, &format!("{name}.{}", reason.to_lowercase()), event))
        .await
        .map(drop)
}
