//! `mkhub logs`, through a worker's API server to a stand-in for its kubelet.

use super::kubelet::Kubelet;
use super::shell::{Shell, compare, transcript};
use super::{annotate, leaving_no_marks};
use crate::harness::prelude::*;

tests![
    logs_come_through_the_manager_or_by_the_callers_own_access,
    following_waits_resumes_and_moves_with_the_job,
    so_does_following_with_contexts,
    a_failed_jobs_log_can_be_read_by_default,
    a_pod_group_is_one_job
];

async fn logs_come_through_the_manager_or_by_the_callers_own_access(t: &Case<'_>) -> Result<()> {
    let (admin, user) = (Shell::of_admin(t)?, Shell::of_batch_user(t).await?);
    leaving_no_marks(t, async {
        t.queues(Queue::federated(8), 0, 4).await?;
        let kubelet = Kubelet::start(t, t.b, "\x1b[31mred\x1b[0m\x07").await?;
        kubelet.add_and_hang_up("last");
        submit(t, "train", json!({})).await?;
        submit(t, "pair", json!({"parallelism": 2, "completions": 2, "completionMode": "Indexed"})).await?;
        t.submit("huge", 100).await?;
        t.await_running("train", t.b).await?;
        t.await_pods("pair", t.b, 2).await?;
        let by_address = "logs train --worker-context worker1=worker1";
        admin
            .shows("logs-by-context", &[by_address, "logs train --worker-context worker2", "logs huge"])
            .await?;
        record_address(t, t.b, 2).await?;
        admin.says(by_address, &["main: last"]).await?;

        let lines = [
            "logs train",
            "logs job/train --tail 1 --timestamps -c helper",
            "logs train --tail 1 --all-containers",
            "logs pair --pod pair-1 --prefix",
            "logs train -c none",
            "logs pair -f --max-log-requests 1",
        ];
        user.shows("logs", &lines).await?;
        assert!(user.run("logs train --raw").await?.contains("main: \x1b[31mred\x1b[0m\x07\n"));
        let both = user.run("logs pair").await?;
        assert!(both.contains("[pod/pair-0-") && both.contains("[pod/pair-1-"), "{both}");
        user.shows("logs-forbidden", &["logs train --worker-context worker2"]).await
    })
    .await
}

async fn following_waits_resumes_and_moves_with_the_job(t: &Case<'_>) -> Result<()> {
    follow(t, Shell::of_batch_user(t).await?, "logs train -f").await
}

async fn so_does_following_with_contexts(t: &Case<'_>) -> Result<()> {
    follow(t, Shell::of_admin(t)?, "logs train -f --worker-context worker1").await
}

async fn follow(t: &Case<'_>, shell: Shell, line: &str) -> Result<()> {
    leaving_no_marks(t, async {
        t.queues(Queue::federated(4), 0, 0).await?;
        let (first, second) = (
            Kubelet::start(t, t.a, "begins on worker1").await?,
            Kubelet::start(t, t.b, "begins on worker2").await?,
        );
        record_address(t, t.b, 2).await?;
        submit(t, "train", json!({})).await?;
        t.await_condition("train", "QuotaReserved", false, "Pending").await?;
        let mut logs = shell.start(line)?;
        t.queue(t.a, Queue::of(4)).await?;
        logs.await_line("begins on worker1").await?;
        first.add_and_hang_up("goes on");
        logs.await_line("goes on").await?;

        t.queue(t.b, Queue::of(4)).await?;
        t.queue(t.a, Queue::of(0)).await?;
        t.a.api.delete("Job", &t.namespace, "train").await?;
        drop(first);
        logs.await_line("begins on worker2").await?;
        t.complete("train", t.b).await?;
        drop(second);
        let (code, output, remarks) = logs.end().await?;
        assert!(remarks.ends_with("job/train: Succeeded on worker2\n"), "{remarks}");
        compare("logs-follow", &transcript("logs train -f", &output, "", code))?;
        t.await_no_copies().await?;
        shell.does("logs-gone", &["logs train"]).await
    })
    .await
}

async fn a_failed_jobs_log_can_be_read_by_default(t: &Case<'_>) -> Result<()> {
    let shell = Shell::of_admin(t)?;
    t.manager.hubs.kill_all();
    t.manager.hubs.start_with(&json!({}), &[]).await?;
    t.queues(Queue::federated(4), 0, 4).await?;
    let _kubelet = Kubelet::start(t, t.b, "out of memory").await?;
    submit(t, "train", json!({"backoffLimit": 0})).await?;
    t.end_pods("train", t.b, 1, "Failed").await?;
    t.await_condition("train", "Finished", true, "Failed").await?;
    eventually("its quota is back", async || t.b.ensure_none("Workload", &t.namespace).await).await?;
    for line in ["logs train", "logs train --worker-context worker2"] {
        assert_eq!(shell.says(line, &["out of memory"]).await?, "main: out of memory\n");
    }
    Ok(())
}

async fn a_pod_group_is_one_job(t: &Case<'_>) -> Result<()> {
    let (shell, config) =
        (Shell::of_admin(t)?, json!({"integrations": {"frameworks": ["batch/job", "pod"]}}));
    t.b.hubs.kill_all();
    tokio::try_join!(t.reconfigure_manager(config.clone()), t.b.hubs.start(&config))?;
    t.queues(Queue::federated(4), 0, 4).await?;
    let _kubelet = Kubelet::start(t, t.b, "hello").await?;
    let names = ["ring-0", "ring-1"];
    let member = json!({
        "metadata": {
            "labels": {objects::QUEUE_LABEL: QUEUE, "kueue.x-k8s.io/pod-group-name": "ring"},
            "annotations": {"kueue.x-k8s.io/pod-group-total-count": "2"},
        },
        "spec": {"restartPolicy": "Never", "terminationGracePeriodSeconds": 0,
            "nodeSelector": {"kubernetes.io/hostname": t.namespace},
            "containers": [{"name": "main", "image": objects::JOB_IMAGE, "resources": {"requests": {"cpu": "1"}}}]},
    });
    let [first, second] = names.map(|name| objects::object("Pod", &t.namespace, name, member.clone()));
    t.manager.api.create(&first).await?;
    shell.shows("pod-group-incomplete", &["explain ring"]).await?;
    t.manager.api.create(&second).await?;
    crate::pods::await_running(t, t.b, 2, objects::JOB_IMAGE).await?;
    shell.shows("pod-group", &["jobs -o wide", "logs ring --worker-context worker2", "logs ring"]).await?;
    for name in names {
        t.sandbox.nodes.finish(t.b, &t.b.api.get("Pod", &t.namespace, name).await?, "Succeeded").await?;
    }
    t.await_no_copies().await?;
    shell.shows("pod-group-ended", &["jobs"]).await?;
    // Later hubs do not know Pods.
    eventually("the hub has let go of the pods", async || {
        let pods = t.manager.api.list("Pod", &t.namespace).await?;
        ensure!(pods.iter().all(|pod| items(pod, "/metadata/finalizers").is_empty()), "{pods:?}");
        Ok(())
    })
    .await
}

/// A Job of two containers, on the Node of a [`Kubelet`].
async fn submit(t: &Case<'_>, name: &str, spec: Value) -> Result<()> {
    let container =
        |name| json!({"name": name, "image": objects::JOB_IMAGE, "resources": {"requests": {"cpu": "500m"}}});
    let pod = json!({"nodeName": t.namespace, "terminationGracePeriodSeconds": 0,
        "containers": [container("main"), container("helper")]});
    t.submit_with(name, 1, json!({"spec": merged(spec, &json!({"template": {"spec": pod}}))})).await.map(drop)
}

/// As `mkhub join` does. `index` is the worker's place in the administrator's kubeconfig.
async fn record_address(t: &Case<'_>, worker: &Cluster, index: usize) -> Result<()> {
    let file: Value = serde_json::from_str(&t.sandbox.admin_kubeconfig()?)?;
    annotate(t, worker, json!({"mkhub.dev/server": file["clusters"][index]["cluster"]["server"]})).await
}
