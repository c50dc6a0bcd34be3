//! Placing pods on nodes: on one cluster, for which the manager stands in, and through the federation.

use multikueue_hub::sandbox::REAL_SCHEDULER;
use multikueue_hub::sandbox::racks::RACK;

use crate::harness::prelude::*;
use crate::page::Ui;
use crate::seeing::shell::Shell;

tests![
    kube_scheduler_binds_the_manuals_job_to_its_hosts_by_rank,
    a_malformed_request_is_refused,
    pods_of_failed_nodes_move_and_the_others_run_on,
    an_elastic_job_grows_onto_further_hosts,
    pods_that_repel_each_other_start_grow_and_move_onto_a_host_each,
    the_manager_chooses_the_worker_whose_rack_fits_and_shows_the_racks,
    an_urgent_job_clears_one_rack_of_the_fleet,
];

const REQUIRED: &str = "kueue.x-k8s.io/podset-required-topology";
const INDEX: &str = "batch.kubernetes.io/job-completion-index";

async fn kube_scheduler_binds_the_manuals_job_to_its_hosts_by_rank(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("makes up nodes")?;
    let _scheduler = t.manager.start_scheduler().await?;
    for (block, rack, hosts) in [
        ("b1", "r1", &[("n1", 4), ("n2", 3), ("n3", 1)][..]),
        ("b1", "r2", &[("n4", 2), ("n5", 2)]),
        ("b2", "r3", &[("n6", 6)]),
        ("b2", "r4", &[("n7", 3), ("n8", 2)]),
    ] {
        for (host, cpus) in hosts {
            t.manager.add_node("racked", [block, rack, host], &room(*cpus)).await?;
        }
    }
    let blocks = include_str!("../docs/topology.md").split("```").filter_map(|it| it.strip_prefix("yaml"));
    for mut object in serde_saphyr::from_multiple::<Value>(&Vec::from_iter(blocks).join("---"))? {
        if object["kind"] == "Job" {
            let pod = json!({"schedulerName": REAL_SCHEDULER, "terminationGracePeriodSeconds": 1});
            object = merged(object, &json!({"spec": {"template": {"spec": pod}}}));
        }
        if matches!(text(&object, "/kind"), "Job" | "LocalQueue") {
            object["metadata"]["namespace"] = json!(t.namespace);
        }
        t.manager.api.apply(&object).await?;
    }
    assert_eq!(await_hosts(t, t.manager, "train", 5).await?, ["n7", "n7", "n7", "n8", "n8"]);
    let events = t.await_events("Pod", &["Scheduled"]).await?;
    assert!(events.iter().any(|event| event["reportingComponent"] == REAL_SCHEDULER), "{events:?}");
    Ok(())
}

async fn a_malformed_request_is_refused(t: &Case<'_>) -> Result<()> {
    t.queue(t.manager, Queue::of(4)).await?;
    let slices = "kueue.x-k8s.io/podset-slice-required-topology";
    for (annotations, words) in [
        (json!({REQUIRED: RACK, "kueue.x-k8s.io/podset-preferred-topology": RACK}), "more than one"),
        (json!({REQUIRED: "no label"}), REQUIRED),
        (json!({slices: RACK}), "podset-slice-size"),
        (json!({slices: RACK, "kueue.x-k8s.io/podset-slice-size": "3"}), "podset-slice-size"),
        (json!({format!("{slices}-constraints"): "[{"}), "constraints"),
    ] {
        let refusal = t.submit_with("bad", 1, pods(2, annotations)).await.err().context("it is accepted")?;
        assert!(format!("{refusal:#}").contains(words), "{refusal:#}");
    }
    Ok(())
}

async fn pods_of_failed_nodes_move_and_the_others_run_on(t: &Case<'_>) -> Result<()> {
    add_racks(t, t.manager, Queue::of(9), "f", &[&[1; 5], &[1, 1]]).await?;
    t.submit_with("train", 1, pods(3, json!({REQUIRED: RACK}))).await?;
    assert_eq!(await_hosts(t, t.manager, "train", 3).await?, ["f0-0", "f0-1", "f0-2"]);
    let running = t.await_pods("train", t.manager, 3).await?;
    for pod in &running[1..] {
        t.manager.api.delete("Node", "", text(pod, "/spec/nodeName")).await?;
    }
    for pod in &running[1..] {
        t.sandbox.nodes.finish(t.manager, pod, "Failed").await?;
    }
    t.await_events("Workload", &["NodesReplaced"]).await?;
    let mut hosts = await_hosts(t, t.manager, "train", 3).await?;
    hosts.sort();
    assert_eq!(hosts, ["f0-0", "f0-3", "f0-4"]);
    let survivor = &t.await_pods("train", t.manager, 3).await?[0];
    assert_eq!(survivor["metadata"]["uid"], running[0]["metadata"]["uid"]);
    Ok(())
}

async fn an_elastic_job_grows_onto_further_hosts(t: &Case<'_>) -> Result<()> {
    add_racks(t, t.manager, Queue::of(9), "e", &[&[2, 2]]).await?;
    let elastic = json!({"metadata": {"annotations": {"kueue.x-k8s.io/elastic-job": "true"}},
        "spec": {"parallelism": 2, "completions": 9}});
    let job = t.submit_with("grow", 1, merged(pods(2, json!({})), &elastic)).await?;
    assert_eq!(await_hosts(t, t.manager, "grow", 2).await?, ["e0-0", "e0-0"]);
    t.manager.api.patch("Job", &job, &json!({"spec": {"parallelism": 4}})).await?;
    assert_eq!(await_hosts(t, t.manager, "grow", 4).await?, ["e0-0", "e0-0", "e0-1", "e0-1"]);
    assert_eq!(t.pod_starts("grow"), 4);
    Ok(())
}

async fn pods_that_repel_each_other_start_grow_and_move_onto_a_host_each(t: &Case<'_>) -> Result<()> {
    add_racks(t, t.manager, Queue::of(9), "p", &[&[4; 4]]).await?;
    let term = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"job-name": "apart"}}});
    let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    let elastic = json!({"metadata": {"annotations": {"kueue.x-k8s.io/elastic-job": "true"}},
        "spec": {"completions": 9, "template": {"spec": {"affinity": affinity}}}});
    let job = t.submit_with("apart", 1, merged(pods(2, json!({})), &elastic)).await?;
    assert_eq!(await_hosts(t, t.manager, "apart", 2).await?, ["p0-0", "p0-1"]);
    t.manager.api.patch("Job", &job, &json!({"spec": {"parallelism": 3}})).await?;
    assert_eq!(await_hosts(t, t.manager, "apart", 3).await?, ["p0-0", "p0-1", "p0-2"]);

    let lost = &t.await_pods("apart", t.manager, 3).await?[2];
    t.manager.api.delete("Node", "", text(lost, "/spec/nodeName")).await?;
    t.sandbox.nodes.finish(t.manager, lost, "Failed").await?;
    t.await_events("Workload", &["NodesReplaced"]).await?;
    assert_eq!(await_hosts(t, t.manager, "apart", 3).await?, ["p0-0", "p0-1", "p0-3"]);
    Ok(())
}

async fn the_manager_chooses_the_worker_whose_rack_fits_and_shows_the_racks(t: &Case<'_>) -> Result<()> {
    // By quota alone, `a` is the better one.
    add_racks(t, t.a, Queue::of(20), "a", &[&[3], &[3], &[3]]).await?;
    add_racks(t, t.b, Queue::of(8), "b", &[&[2, 2], &[1]]).await?;
    t.queue(t.manager, Queue::federated(20)).await?;
    let shell = Shell::of_admin(t)?;
    shell.says("status", &["MOST FREE", "b1/a2", "b1/b0"]).await?;
    Ui::of_case(t, &shell).await?.shows("", &["b1/a2", "b1/b0"]).await?;

    t.submit_with("first", 1, pods(4, json!({REQUIRED: RACK}))).await?;
    assert_eq!(await_hosts(t, t.b, "first", 4).await?, ["b0-0", "b0-0", "b0-1", "b0-1"]);
    let events = t.a.api.list("Event", &t.namespace).await?;
    assert!(events.is_empty(), "a was asked: {events:?}");

    t.submit_with("second", 1, pods(4, json!({REQUIRED: RACK}))).await?;
    shell.says("explain job/second", &["is b1/b0, with room for 0 pod(s) beside job-first-"]).await?;
    t.end_pods("first", t.b, 4, "Succeeded").await?;
    t.await_running("second", t.b).await
}

async fn an_urgent_job_clears_one_rack_of_the_fleet(t: &Case<'_>) -> Result<()> {
    let preempting = || json!({"preemption": {"withinClusterQueue": "LowerPriority"}});
    let with_priority = |class, count| {
        let labels = json!({"metadata": {"labels": {"kueue.x-k8s.io/priority-class": class}}});
        merged(pods(count, json!({REQUIRED: RACK})), &labels)
    };
    add_racks(t, t.a, Queue::of(20).spec(preempting()), "c", &[&[2], &[2]]).await?;
    add_racks(t, t.b, Queue::of(20).spec(preempting()), "d", &[&[4], &[2]]).await?;
    t.queue(t.manager, Queue::federated(20).spec(preempting())).await?;
    Shell::of_admin(t)?.says("status", &["b1/c0", "b1/d0"]).await?;
    t.submit_with("wide", 1, with_priority("low", 3)).await?;
    t.await_running("wide", t.b).await?;
    let bystanders = ["one", "two", "three"];
    for name in bystanders {
        t.submit_with(name, 1, with_priority("low", 2)).await?;
        t.await_job(name, "runs", |job| count(job, "/status/ready") == 2).await?;
    }

    t.submit_with("urgent", 1, with_priority("high", 4)).await?;
    assert_eq!(await_hosts(t, t.b, "urgent", 4).await?, ["d0-0"; 4]);
    for name in bystanders {
        let status = t.workload(name).await?["status"].take();
        assert!(status["schedulingStats"].is_null() && t.pod_starts(name) == 2, "{name} has {status}");
    }
    Ok(())
}

/// Gives the queue a flavor of its own, with each host's CPUs by rack. With the prefix `x`, host `x1-0` is the
/// first of the second rack, `x1`.
async fn add_racks(
    t: &Case<'_>,
    cluster: &Cluster,
    queue: Queue,
    prefix: &str,
    racks: &[&[u32]],
) -> Result<()> {
    t.sandbox.require_local("makes up nodes")?;
    let flavor = format!("racks-{prefix}");
    cluster.add_racked_flavor(&flavor).await?;
    for (rack, hosts) in racks.iter().enumerate().map(|(number, hosts)| (format!("{prefix}{number}"), hosts))
    {
        for (number, cpus) in hosts.iter().enumerate() {
            cluster.add_node(&flavor, ["b1", &rack, &format!("{rack}-{number}")], &room(*cpus)).await?;
        }
    }
    t.queue(cluster, queue.flavor(&flavor)).await
}

fn room(cpus: u32) -> Value {
    json!({"cpu": cpus.to_string(), "memory": "8Gi", "pods": "110"})
}

/// What makes a Job an indexed one.
fn pods(count: u32, annotations: Value) -> Value {
    json!({"spec": {"completionMode": "Indexed", "parallelism": count, "completions": count,
        "template": {"metadata": {"annotations": annotations}}}})
}

/// By rank.
async fn await_hosts(t: &Case<'_>, cluster: &Cluster, job: &str, wanted: usize) -> Result<Vec<String>> {
    let mut pods = t.await_pods(job, cluster, wanted).await?;
    pods.sort_by_key(|pod| pod["metadata"]["labels"][INDEX].to_string());
    Ok(pods.iter().map(|pod| text(pod, "/spec/nodeName").to_owned()).collect())
}
