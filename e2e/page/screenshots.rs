//! Pictures of every view, in both themes, of a fleet that is first empty and then busy. `docs/images/make.sh`
//! takes the README's from them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::try_join_all;
use libtest_mimic::Trial;
use multikueue_hub::sandbox::{DEFAULT_NODE, Kubelet, Programs, Sandbox};
use tokio::process::Command;

use super::browser::Browser;
use super::{Ui, about};
use crate::harness::prelude::*;
use crate::harness::{MKHUB, Runner, evidence_folder};
use crate::researchers::trouble::set_container;

const FLAVORS: [&str; 2] = ["a100", "h100"];
/// Each with its GPUs in each flavor.
const WORKERS: [(&str, [u32; 2]); 3] = [("eu-north", [16, 16]), ("us-east", [32, 8]), ("us-west", [8, 8])];
/// Each with its cohort too.
const TEAMS: [(&str, &str, [u32; 2]); 3] =
    [("vision", "research", [16, 8]), ("language", "research", [16, 16]), ("search", "company", [24, 8])];
/// Each is a team, a name, a flavor, and a count of pods of four GPUs.
const JOBS: [(&str, &str, &str, u32); 13] = [
    ("language", "pretrain-7b", "h100", 4),
    ("vision", "segment-large", "a100", 4),
    ("vision", "detector-v3", "a100", 3),
    ("search", "ranker-nightly", "a100", 2),
    ("search", "embed-corpus", "h100", 2),
    ("language", "distil-small", "a100", 1),
    ("vision", "depth-ablation", "h100", 1),
    ("search", "rerank-eval", "a100", 1),
    ("language", "tokenizer-sweep", "a100", 1),
    ("language", "pretrain-30b", "h100", 4),
    ("vision", "diffusion-xl", "h100", 3),
    ("vision", "video-pretrain", "h100", 6),
    ("language", "long-context", "h100", 2),
];

pub fn trial(runner: &Arc<Runner>) -> Trial {
    let runner = runner.clone();
    Trial::test("page::screenshots", move || runner.block_on(photograph_all())).with_ignored_flag(true)
}

async fn photograph_all() -> Result<()> {
    let sandbox = Sandbox::start(&Programs::locate().await?, Path::new(MKHUB), WORKERS.len()).await?;
    // Without flags, so that a failed job's pods are kept.
    let defaults = json!({});
    try_join_all(sandbox.clusters().map(|cluster| cluster.hubs.start_with(&defaults, &[]))).await?;
    let camera = Camera { browser: Browser::start(1280).await?, folder: evidence_folder("screenshots") };
    std::fs::create_dir_all(&camera.folder)?;
    let admin = serve(&sandbox, "admin", &sandbox.admin_kubeconfig()?, &[]).await?;
    camera.take(&admin, "empty-fleet", "", ("main", "No worker has joined")).await?;
    camera.take(&admin, "empty-queues", "queues", ("main", "no ClusterQueue")).await?;
    camera.take(&admin, "empty-jobs", "jobs", ("main", "no jobs yet")).await?;
    camera.take(&admin, "empty-job", &about("job", "vision", "gone"), ("main", "deleted")).await?;

    let _kubelets = build_fleet(&sandbox).await?;
    run_jobs(&sandbox).await?;
    let token = sandbox.manager.add_batch_user("vision", "researcher").await?;
    let user = serve(&sandbox, "user", &sandbox.manager.kubeconfig_with(token)?, &["-n", "vision"]).await?;
    let [moved, failed, waiting] =
        [("vision", "detector-v3"), ("language", "distil-small"), ("vision", "video-pretrain")]
            .map(|(team, name)| about("job", team, name));
    camera.take(&admin, "job-running", &moved, ("#timeline, #pods, #log", "Attempt Restarts loss")).await?;
    camera.take(&admin, "job-failed", &failed, ("#pods, #log", "OOMKilled loss")).await?;
    camera.take(&admin, "job-waiting", &waiting, ("#timeline, #pods", "Attempt present")).await?;
    camera.take(&admin, "queues", "queues", ("main", "In line")).await?;
    camera.take(&admin, "jobs", "jobs", ("main", "Paused")).await?;
    camera.take(&user, "user-fleet", "", ("main", "Newest jobs")).await?;
    camera.take(&user, "user-queues", "queues", ("main", "In line")).await?;
    sandbox.workers[2].link.cut();
    camera.take(&admin, "fleet", "", ("#attention", "waited since")).await?;
    camera.browser.resize(1280, 800).await?;
    camera.browser.click("#workers button").await?;
    camera.browser.photograph(&camera.folder.join("confirmation.png"), 800).await
}

struct Camera {
    browser: Browser,
    folder: PathBuf,
}

impl Camera {
    /// Once `selector` shows each of `words`.
    async fn take(&self, ui: &Ui, name: &str, path: &str, (selector, words): (&str, &str)) -> Result<()> {
        self.browser.client.goto(&format!("{}{path}", ui.root)).await?;
        self.browser.shows(selector, &Vec::from_iter(words.split(' '))).await?;
        for (width, theme) in [(1280, "light"), (1280, "dark"), (800, "light"), (800, "dark")] {
            self.browser.resize(width, 400).await?;
            self.browser.prefer_theme(theme).await?;
            self.browser.photograph(&self.folder.join(format!("{name}-{width}-{theme}.png")), 2000).await?;
            self.browser.ensure_sound().await.with_context(|| format!("{name} at {width} pixels"))?;
        }
        Ok(())
    }
}

async fn serve(sandbox: &Sandbox, user: &str, kubeconfig: &str, flags: &[&str]) -> Result<Ui> {
    let file = sandbox.write_file(user, kubeconfig)?;
    eventually("the page starts", async || {
        let mut command = Command::new(MKHUB);
        command.arg("ui").args(flags).env("KUBECONFIG", &file);
        Ui::start(command).await
    })
    .await
}

fn cluster_queue(name: &str, gpus: [u32; 2], checks: &[&str], mut spec: Value) -> Value {
    let flavor = |(name, gpus): (&str, u32)| {
        let resources = [("nvidia.com/gpu", gpus), ("cpu", gpus * 12)];
        json!({"name": name, "resources": resources.map(|(name, quota)| json!({"name": name, "nominalQuota": quota}))})
    };
    let flavors = Vec::from_iter(FLAVORS.into_iter().zip(gpus).map(flavor));
    spec["resourceGroups"] = json!([{"coveredResources": ["nvidia.com/gpu", "cpu"], "flavors": flavors}]);
    merged(objects::cluster_queue(name, &[], checks), &json!({"spec": spec}))
}

async fn build_fleet(sandbox: &Sandbox) -> Result<Vec<Kubelet>> {
    let (manager, mut kubelets) = (&sandbox.manager.api, Vec::new());
    for cluster in sandbox.clusters() {
        for flavor in FLAVORS {
            let spec = json!({"spec": {"nodeLabels": {"gpu": flavor}}});
            cluster.api.apply(&objects::object("ResourceFlavor", "", flavor, spec)).await?;
        }
        for (team, ..) in TEAMS {
            cluster.open_namespace(team).await?;
            let parent = if cluster.name == sandbox.manager.name { team } else { "gpus" };
            cluster.api.apply(&objects::local_queue(team, "training", parent)).await?;
        }
    }
    for (worker, (name, gpus)) in sandbox.workers.iter().zip(WORKERS) {
        worker.api.apply(&cluster_queue("gpus", gpus, &[], json!({}))).await?;
        manager.apply(&objects::kubeconfig_secret(name, &worker.hub_kubeconfig()?)).await?;
        manager.apply(&objects::multikueue_cluster(name, "Secret", name)).await?;
        let lines =
            Vec::from_iter((1..=3).map(|step| format!("step {step}00, loss {:.3}", 2.0 / f64::from(step))));
        kubelets.push(Kubelet::with_lines(worker, DEFAULT_NODE, lines).await?);
    }
    manager.apply(&objects::multikueue_config(objects::FEDERATION, &WORKERS.map(|(name, _)| name))).await?;
    manager.apply(&objects::multikueue_check(objects::FEDERATION, objects::FEDERATION)).await?;
    manager
        .apply(&objects::object("Cohort", "", "research", json!({"spec": {"parentName": "company"}})))
        .await?;
    for (team, cohort, gpus) in TEAMS {
        manager
            .apply(&cluster_queue(team, gpus, &[objects::FEDERATION], json!({"cohortName": cohort})))
            .await?;
        manager.await_true("LocalQueue", team, "training", "Active").await?;
    }
    for (name, _) in WORKERS {
        manager.await_true("MultiKueueCluster", "", name, "Active").await?;
    }
    Ok(kubelets)
}

/// One is paused and resumed, one stays paused, one fails, and the last few wait.
async fn run_jobs(sandbox: &Sandbox) -> Result<()> {
    let manager = &sandbox.manager.api;
    let await_job = async |team: &str, name: &str, pointer: &str, wanted: u64| {
        eventually(&format!("{name} has {wanted} at {pointer}"), async || {
            let job = manager.get("Job", team, name).await?;
            ensure!(count(&job, pointer) == wanted, "it has {}", job["status"]);
            Ok(job)
        })
        .await
    };
    for (number, (team, name, flavor, pods)) in JOBS.into_iter().enumerate() {
        let mut job = objects::job(team, name, "training", 0);
        let (spec, amounts) = (&mut job["spec"], json!({"nvidia.com/gpu": 4, "cpu": 32}));
        (spec["parallelism"], spec["backoffLimit"]) = (pods.into(), 0.into());
        spec["template"]["spec"]["nodeSelector"] = json!({"gpu": flavor});
        spec["template"]["spec"]["containers"][0]["resources"] = json!({"limits": amounts});
        manager.create(&job).await?;
        if number < 9 {
            await_job(team, name, "/status/ready", pods.into()).await?;
        }
    }
    for (team, name, paused, ready) in [
        ("vision", "detector-v3", Some("true"), 0),
        ("vision", "detector-v3", None, 3),
        ("search", "rerank-eval", Some("true"), 0),
    ] {
        let patch = json!({"metadata": {"annotations": {"mkhub.dev/paused": paused}}});
        manager.patch("Job", &manager.get("Job", team, name).await?, &patch).await?;
        await_job(team, name, "/status/ready", ready).await?;
    }
    for worker in &sandbox.workers {
        for pod in worker
            .api
            .list("Pod", "language")
            .await?
            .iter()
            .filter(|pod| objects::owner(pod) == "distil-small")
        {
            let killed = json!({"state": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}});
            set_container(worker, pod, killed, json!({"phase": "Failed"})).await?;
        }
    }
    await_job("language", "distil-small", "/status/failed", 1).await.map(drop)
}
