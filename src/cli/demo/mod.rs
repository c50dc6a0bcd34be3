//! `mkhub demo`: a manager and two workers on this machine, and some jobs that cross them.

mod job_file;
mod keep;
mod output;
mod progress;
mod queues;
mod quota;
mod racks;
mod samples;
mod verdict;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::try_join_all;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use crate::sandbox::{Programs, Sandbox};
use output::{say, step};

const WORKERS: usize = 2;
const POD_RUN_TIME: Duration = Duration::from_secs(2);
/// The name makes it the queue of jobs that name none.
const DEFAULT_QUEUE: &str = "default";
const DEFAULT_NAMESPACE: &str = "default";

#[derive(clap::Args)]
pub struct Args {
    /// Submit the Jobs in this YAML or JSON file in place of the samples (may be repeated)
    #[arg(short, long, value_name = "FILE")]
    file: Vec<PathBuf>,
    /// Leave the clusters running until Ctrl-C, and print how to reach them with kubectl
    #[arg(long)]
    keep: bool,
    /// Use kind clusters with real pods, installed from the manifests (needs Linux, Docker and kind)
    #[arg(long, conflicts_with = "file")]
    kind: bool,
    /// Give the workers GPU nodes in racks, and place the pods by topology
    #[arg(long, conflicts_with = "kind")]
    racks: bool,
}

pub fn run(args: Args) -> Result<()> {
    let jobs = match &args.file[..] {
        [] if args.racks => racks::jobs(),
        [] => samples::jobs(),
        files => job_file::read_all(files)?,
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        // What a signal means: a failure until the jobs have run, and then the way to end `--keep`.
        let mut verdict = Err(anyhow!("interrupted"));
        let stop = stop_signal()?;
        tokio::select! {
            finished = demonstrate(&jobs, &args, &mut verdict) => finished?,
            () = stop => say(""),
        }
        verdict
    });
    // An interrupted download may still be blocked in a read.
    runtime.shutdown_background();
    outcome
}

/// Dropping this future stops the clusters.
async fn demonstrate(jobs: &[Value], args: &Args, verdict: &mut Result<()>) -> Result<()> {
    let mkhub = std::env::current_exe().context("cannot find mkhub's own binary")?;
    let (sandbox, kubectl) =
        if args.kind { (start_on_kind(&mkhub).await?, None) } else { start_locally(&mkhub).await? };
    sandbox.nodes.finish_pods_after(Some(POD_RUN_TIME));

    *verdict = while_healthy(&sandbox, run_jobs(&sandbox, jobs, args.racks)).await;
    if let Err(error) = verdict {
        offer_logs(&sandbox);
        if args.keep {
            say(format_args!("The demo failed: {error}"));
        }
    }
    if args.keep {
        let _kubelets = if args.kind { Vec::new() } else { keep::serve_logs(&sandbox).await? };
        sandbox.nodes.obey_sleep();
        let page = keep::explain_access(&sandbox, &mkhub, kubectl.as_deref()).await?;
        while_healthy(&sandbox, page.run()).await?;
    }
    Ok(())
}

/// Also returns a kubectl, if the user has none.
async fn start_locally(mkhub: &Path) -> Result<(Sandbox, Option<PathBuf>)> {
    let programs = Programs::locate().await?;
    say(format_args!(
        "A manager and {WORKERS} workers will run on this machine, each a real Kubernetes API server."
    ));
    say("Their nodes are simulated: pods start and succeed, but no container runs.");
    say("");
    let starting = format!("Starting {} control planes (Kubernetes {})", WORKERS + 1, programs.version);
    Ok((step(&starting, Sandbox::start(&programs, mkhub, WORKERS)).await?, programs.kubectl_off_path()))
}

async fn start_on_kind(mkhub: &Path) -> Result<Sandbox> {
    say(format_args!("A manager and {WORKERS} workers will run on this machine, each a kind cluster."));
    say("");
    let starting = format!("Getting the images and creating {} clusters", WORKERS + 1);
    step(&starting, Sandbox::start_on_kind(mkhub, WORKERS)).await
}

async fn run_jobs(sandbox: &Sandbox, jobs: &[Value], has_racks: bool) -> Result<()> {
    let defaults = json!({});
    let hubs = sandbox.clusters().map(|cluster| cluster.hubs.start_with(&defaults, &[]));
    step("Starting mkhub on each", try_join_all(hubs)).await?;
    step("Connecting the workers through kubeconfig Secrets", sandbox.connect()).await?;
    if has_racks {
        step(racks::DESCRIPTION, racks::add_nodes(sandbox)).await?;
        let quotas = [racks::quota(WORKERS.try_into()?), racks::quota(1)];
        step("Creating queues, with quota for all of them", queues::create(sandbox, jobs, quotas)).await?;
    } else {
        let quota = quota::Quota::covering(jobs, WORKERS)?;
        let queues = queues::create(sandbox, jobs, [quota.of_the_manager(), quota.of_a_worker()]);
        step(&format!("Creating queues, with {quota} on each worker"), queues).await?;
    }
    let reports = progress::submit_and_follow(&sandbox.manager.api, jobs).await?;
    if has_racks {
        racks::show_places(sandbox, &reports).await?;
    }
    verdict::deliver(sandbox, &reports).await
}

/// Runs `work`, but fails as soon as one of the sandbox's programs ends.
pub(super) async fn while_healthy<T>(sandbox: &Sandbox, work: impl Future<Output = Result<T>>) -> Result<T> {
    let mut work = std::pin::pin!(work);
    loop {
        if let Ok(outcome) = tokio::time::timeout(Duration::from_millis(500), &mut work).await {
            return outcome;
        }
        sandbox.clusters().try_for_each(|cluster| cluster.ensure_running())?;
    }
}

fn offer_logs(sandbox: &Sandbox) {
    if let Ok(directory) = sandbox.keep_logs() {
        say(format_args!("The programs' logs are in {}", directory.display()));
    }
}

/// Listens from the call on, not from the first poll, so that no signal is missed.
pub(super) fn stop_signal() -> Result<impl Future<Output = ()>> {
    let [Ok(mut interrupt), Ok(mut terminate), Ok(mut hangup)] =
        [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()].map(signal)
    else {
        bail!("cannot listen for signals");
    };
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
