//! The metrics endpoint: who may read it, and what it shows.

use std::net::TcpListener;
use std::path::Path;

use http_body_util::BodyExt;
use jiff::Timestamp;
use multikueue_hub::sandbox::free_port;

use crate::harness::LEASE;
use crate::harness::prelude::*;

tests![
    only_a_bearer_of_the_reader_role_gets_the_metrics,
    a_scrape_tells_what_became_of_the_jobs_and_forgets_what_is_deleted,
    a_new_leader_counts_the_usage_since_the_last_scrape,
    a_job_that_waits_for_its_worker_is_counted,
    jobs_for_which_no_worker_has_room_are_counted,
    a_deleted_job_that_waits_for_an_earlier_worker_is_counted,
    an_upgrade_without_the_new_rights_or_the_default_port_still_runs_jobs,
];

const SERVICE_AND_ROLE: &str = include_str!("../manifests/monitoring/service.yaml");
/// `.ci/check_monitoring.py` holds the dashboard and the alerts against this file.
const SAVED_SCRAPE: &str = "metrics-scrape.txt";

async fn only_a_bearer_of_the_reader_role_gets_the_metrics(t: &Case<'_>) -> Result<()> {
    let endpoint = Endpoint::start(t, json!({})).await?;
    // The manager knows this account, but gives it no role.
    let token = token_in(&t.manager.hub_kubeconfig()?)?;
    for (token, path, expected) in [
        (None, "/metrics", 401),
        (Some("made-up"), "/metrics", 401),
        (Some(&*token), "/metrics", 403),
        (Some(&*endpoint.token), "/other", 404),
    ] {
        let (code, body) = endpoint.get(path, token).await?;
        assert!(code == expected && !body.contains("mkhub_"), "{code}, not {expected}: {body}");
    }

    let shipped: Vec<Value> = serde_saphyr::from_multiple(SERVICE_AND_ROLE)?;
    let role = shipped.iter().find(|object| object["kind"] == "ClusterRole").context("no role")?;
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role["metadata"]["name"]},
        "subjects": [{"kind": "ServiceAccount", "name": "mkhub-hub", "namespace": objects::SYSTEM_NAMESPACE}],
    });
    t.manager.api.apply(role).await?;
    t.manager.api.apply(&objects::object("ClusterRoleBinding", "", &t.own("reader"), binding)).await?;
    Endpoint { token, ..endpoint }
        .await_sums(&[("mkhub_synced", r#"replica_role="standalone""#, 1.0)])
        .await?;
    t.manager.api.delete("ClusterRoleBinding", "", &t.own("reader")).await
}

async fn a_scrape_tells_what_became_of_the_jobs_and_forgets_what_is_deleted(t: &Case<'_>) -> Result<()> {
    let config =
        json!({"metrics": {"enableClusterQueueResources": true}, "multiKueue": {"workerLostTimeout": "3s"}});
    let endpoint = Endpoint::start(t, config).await?;
    let spec = json!({"cohortName": t.own("cohort"), "preemption": {"withinClusterQueue": "LowerPriority"}});
    t.queues(Queue::federated(1).spec(spec), 1, 0).await?;
    let class = |name: &str| json!({"metadata": {"labels": {objects::PRIORITY_LABEL: name}}});
    let [queue, local_queue, a, b] = [
        ("cluster_queue", &t.own(QUEUE)),
        ("namespace", &t.namespace),
        ("cluster", &t.a.name),
        ("cluster", &t.b.name),
    ]
    .map(|(label, value)| format!("{label}=\"{value}\""));

    t.submit_with("low", 1, class("low")).await?;
    t.await_running("low", t.a).await?;
    t.submit_with("high", 1, class("high")).await?;
    t.await_running("high", t.a).await?;
    endpoint
        .await_sums(&[
            ("kueue_pending_workloads", &queue, 1.0),
            ("kueue_admitted_active_workloads", &queue, 1.0),
            ("kueue_cluster_queue_resource_usage", &queue, 1.0),
            ("kueue_preempted_workloads_total", &queue, 1.0),
            ("mkhub_worker_placed_workloads", &a, 1.0),
            ("mkhub_worker_up", "", 2.0),
        ])
        .await?;

    t.complete("high", t.a).await?;
    t.await_running("low", t.a).await?;
    t.queue(t.b, Queue::of(1)).await?;
    t.a.link.cut();
    t.await_running("low", t.b).await?;
    endpoint.await_sums(&[("mkhub_worker_up", &a, 0.0), ("mkhub_worker_lost", &a, 1.0)]).await?;
    t.a.link.heal();
    t.complete("low", t.b).await?;
    t.await_no_copies().await?;
    let scrape = endpoint
        .await_sums(&[
            ("kueue_admitted_workloads_total", &queue, 4.0),
            ("kueue_admission_wait_time_seconds_count", &queue, 4.0),
            ("kueue_admission_checks_wait_time_seconds_count", &queue, 4.0),
            ("kueue_evicted_workloads_total", &queue, 2.0),
            ("kueue_finished_workloads", &queue, 2.0),
            ("kueue_local_queue_finished_workloads_total", &local_queue, 2.0),
            ("kueue_workload_creation_latency_seconds_count", r#"job_kind="Job""#, 2.0),
            ("kueue_cluster_queue_resource_usage", &queue, 0.0),
            // One was the probe before the preemption.
            ("multikueue_workloads_dispatched_total", &format!("{queue},{a}"), 4.0),
            ("multikueue_workloads_admitted_total", &a, 3.0),
            ("mkhub_dispatch_duration_seconds_count", &b, 1.0),
            ("mkhub_failovers_total", &a, 1.0),
            ("mkhub_failovers_total", &b, 0.0),
            ("mkhub_collected_copies_total", &format!(r#"{b},kind="Job",reason="finished""#), 1.0),
            ("mkhub_worker_copies", "", 0.0),
            ("mkhub_worker_awaiting_workloads", &a, 0.0),
            ("mkhub_worker_unaccounted_copies", &a, 0.0),
        ])
        .await?;
    std::fs::write(Path::new(env!("CARGO_TARGET_TMPDIR")).join(SAVED_SCRAPE), scrape)?;

    let scrape = endpoint.scrape().await?;
    let account = |worker: &str| {
        format!(r#"workload_{local_queue},{queue},flavor="simulated",resource="cpu",{worker}"#)
    };
    let [used, lost] = ["mkhub_resource_seconds_total", "mkhub_evicted_resource_seconds_total"];
    let sum = |name, labels: &str| values(&scrape, name, labels).map(|all| all.iter().sum::<f64>());
    // The run that failed over held its CPU for at least `workerLostTimeout`.
    let failed_over = sum(lost, &format!(r#"{},reason="AdmissionCheck""#, account(&a)))?;
    assert!(failed_over >= 3.0 && sum(used, &account(&a))? >= 3.0, "{scrape}");
    assert!(sum(lost, &format!(r#"{},reason="Preempted""#, account(&a)))? > 0.0, "{scrape}");
    assert!(sum(used, &account(&b))? > 0.0 && sum(lost, &b)? == 0.0, "{scrape}");

    t.manager.api.delete("LocalQueue", &t.namespace, QUEUE).await?;
    t.manager.api.delete("ClusterQueue", "", &t.own(QUEUE)).await?;
    t.manager.api.delete("MultiKueueCluster", "", &t.a.name).await?;
    eventually("their series are gone", async || {
        let scrape = endpoint.scrape().await?;
        let gone = [&queue, &local_queue, &a, &t.own("cohort")];
        let mut lines = scrape.lines().filter(|line| !line.starts_with(used) && !line.starts_with(lost));
        let left = lines.find(|line| gone.iter().any(|label| line.contains(*label)));
        ensure!(left.is_none() && scrape.contains(&b), "{left:?} is left");
        Ok(())
    })
    .await
}

async fn a_new_leader_counts_the_usage_since_the_last_scrape(t: &Case<'_>) -> Result<()> {
    let election =
        json!({"leaderElect": true, "leaseDuration": "4s", "renewDeadline": "3s", "retryPeriod": "500ms"});
    let config = json!({"leaderElection": election});
    let endpoint = Endpoint::start(t, config.clone()).await?;
    t.queues(Queue::federated(2), 2, 0).await?;
    t.submit("train", 2).await?;
    t.await_running("train", t.a).await?;
    let used = async |endpoint: &Endpoint| {
        let namespace = format!(r#"workload_namespace="{}""#, t.namespace);
        let used: f64 =
            values(&endpoint.scrape().await?, "mkhub_resource_seconds_total", &namespace)?.iter().sum();
        ensure!(used > 0.0, "nothing is counted");
        Ok(used)
    };
    let scraped_at = async || {
        let lease = t.manager.api.get("Lease", objects::SYSTEM_NAMESPACE, LEASE).await?;
        anyhow::Ok(text(&lease, "/metadata/annotations/mkhub.dev~1usage-scraped-at").parse::<Timestamp>()?)
    };
    let running_at = Timestamp::now();
    eventually("the Lease tells of a scrape of the running job", async || {
        used(&endpoint).await?;
        ensure!(scraped_at().await? > running_at, "it tells of an earlier one");
        Ok(())
    })
    .await?;

    // The first leader is killed, so nobody leads until its Lease has run out.
    let endpoint = Endpoint::start(t, config).await?;
    let since = scraped_at().await?;
    let held = || 2.0 * Timestamp::now().duration_since(since).as_secs_f64();
    let (least, used, most) =
        eventually("the next leader counts", async || Ok((held(), used(&endpoint).await?, held()))).await?;
    assert!((least..=most).contains(&used), "{used} is not between {least} and {most}");
    Ok(())
}

async fn a_job_that_waits_for_its_worker_is_counted(t: &Case<'_>) -> Result<()> {
    let endpoint = Endpoint::start(t, json!({})).await?;
    t.queues(Queue::federated(1), 1, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    // The alert must fire for a worker that is no longer registered, too.
    t.manager.api.delete("MultiKueueCluster", "", &t.a.name).await?;
    endpoint.await_sums(&[("mkhub_worker_awaiting_workloads", r#"cluster="worker1""#, 1.0)]).await?;
    t.sandbox.connect().await?;
    endpoint.await_sums(&[("mkhub_worker_awaiting_workloads", "", 0.0)]).await.map(drop)
}

async fn jobs_for_which_no_worker_has_room_are_counted(t: &Case<'_>) -> Result<()> {
    let endpoint = Endpoint::start(t, json!({})).await?;
    t.queues(Queue::federated(4), 1, 1).await?;
    for (job, cpus) in [("above-each-worker", 2), ("above-the-manager", 5)] {
        t.submit(job, cpus).await?;
    }
    let queue = format!(r#"cluster_queue="{}""#, t.own(QUEUE));
    let counts = [("kueue_pending_workloads", 2.0), ("mkhub_pending_workloads_without_worker", 1.0)];
    endpoint.await_sums(&counts.map(|(name, count)| (name, &*queue, count))).await.map(drop)
}

async fn a_deleted_job_that_waits_for_an_earlier_worker_is_counted(t: &Case<'_>) -> Result<()> {
    let endpoint = Endpoint::start(t, json!({"multiKueue": {"workerLostTimeout": "3s"}})).await?;
    t.queues(Queue::federated(1), 1, 0).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.a).await?;
    t.queue(t.b, Queue::of(1)).await?;
    t.a.link.cut();
    t.await_running("train", t.b).await?;
    t.manager.api.delete("Job", &t.namespace, "train").await?;
    endpoint.await_sums(&[("mkhub_worker_awaiting_workloads", r#"cluster="worker1""#, 1.0)]).await?;
    t.a.link.heal();
    endpoint.await_sums(&[("mkhub_worker_awaiting_workloads", "", 0.0)]).await?;
    t.await_no_copies().await
}

async fn an_upgrade_without_the_new_rights_or_the_default_port_still_runs_jobs(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("takes a port from the hub")?;
    t.queues(Queue::federated(1), 1, 0).await?;
    // If this fails, the port is taken all the same.
    let _occupant = TcpListener::bind("127.0.0.1:8443");
    t.reconfigure_manager(json!({"metrics": {"bindAddress": null}})).await?;
    await_log(t, "cannot listen on 0.0.0.0:8443 (metrics.bindAddress)").await?;
    t.submit("without-port", 1).await?;
    t.complete("without-port", t.a).await?;
    let named = t.reconfigure_manager(json!({"metrics": {"bindAddress": "127.0.0.1:8443"}})).await;
    assert!(named.is_err(), "it started without the address that it was given");

    let role = t.manager.api.get("ClusterRole", "", "mkhub").await?;
    let is_old = |rule: &&Value| !text(rule, "/resources/0").ends_with("reviews");
    let old_rules = Vec::from_iter(items(&role, "/rules").iter().filter(is_old));
    t.manager.api.patch("ClusterRole", &role, &json!({"rules": old_rules})).await?;
    let without_rights = async {
        let endpoint = Endpoint::start(t, json!({})).await?;
        await_log(t, "metrics are not served until mkhub may create tokenreviews").await?;
        let (code, body) = endpoint.get("/metrics", Some(&endpoint.token)).await?;
        ensure!(code == 500 && !body.contains("mkhub_"), "{code}: {body}");
        t.submit("without-rights", 1).await?;
        t.complete("without-rights", t.a).await.map(|()| endpoint)
    };
    let endpoint = without_rights.await;
    t.manager.api.patch("ClusterRole", &role, &json!({"rules": role["rules"]})).await?;
    endpoint?.await_sums(&[("mkhub_synced", "", 1.0)]).await.map(drop)
}

struct Endpoint {
    port: u16,
    /// An administrator's, unless the test replaces it.
    token: String,
}

impl Endpoint {
    /// Replaces the manager's hub with one that serves metrics.
    async fn start(t: &Case<'_>, config: Value) -> Result<Self> {
        t.sandbox.require_local("reaches the hub's metrics port")?;
        let port = free_port()?;
        let address = json!({"metrics": {"bindAddress": format!("127.0.0.1:{port}")}});
        t.reconfigure_manager(merged(config, &address)).await?;
        Ok(Self { port, token: token_in(&t.sandbox.admin_kubeconfig()?)? })
    }

    async fn get(&self, path: &str, token: Option<&str>) -> Result<(u16, String)> {
        let mut config = kube::Config::new(format!("https://127.0.0.1:{}", self.port).parse()?);
        (config.accept_invalid_certs, config.default_retry) = (true, false);
        config.auth_info.token = token.map(Into::into);
        let request = http::Request::get(path).body(kube::client::Body::empty())?;
        let (head, body) = kube::Client::try_from(config)?.send(request).await?.into_parts();
        Ok((head.status.as_u16(), String::from_utf8(body.collect().await?.to_bytes().into())?))
    }

    async fn scrape(&self) -> Result<String> {
        let (code, body) = self.get("/metrics", Some(&self.token)).await?;
        ensure!(code == 200, "{code}: {body}");
        Ok(body)
    }

    /// Waits for a scrape in which each metric's series that have those labels add up to the value.
    async fn await_sums(&self, expected: &[(&str, &str, f64)]) -> Result<String> {
        eventually("the scrape shows the values", async || {
            let scrape = self.scrape().await?;
            for (name, labels, value) in expected {
                let values = values(&scrape, name, labels)?;
                ensure!(
                    !values.is_empty() && values.iter().sum::<f64>() == *value,
                    "{name}{{{labels}}} has {values:?}"
                );
            }
            Ok(scrape)
        })
        .await
    }
}

/// Of the metric's series that have those labels.
fn values(scrape: &str, name: &str, labels: &str) -> Result<Vec<f64>> {
    let series = scrape.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('{'));
    let values = series.filter(|rest| rest.contains(labels)).filter_map(|rest| rest.rsplit(' ').next());
    Ok(values.map(str::parse).collect::<Result<_, _>>()?)
}

/// The first user's, which is the manager's in a kubeconfig of several clusters.
fn token_in(kubeconfig: &str) -> Result<String> {
    Ok(text(&serde_saphyr::from_str(kubeconfig)?, "/users/0/user/token").to_owned())
}

async fn await_log(t: &Case<'_>, words: &str) -> Result<()> {
    eventually(&format!("a log says {words:?}"), async || {
        let directory = tempfile::tempdir()?;
        t.sandbox.save_logs(directory.path())?;
        let mut logs =
            directory.path().read_dir()?.flatten().flat_map(|file| std::fs::read_to_string(file.path()));
        ensure!(logs.any(|log| log.contains(words)));
        Ok(())
    })
    .await
}
