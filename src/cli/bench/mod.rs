//! `mkhub bench`: what a manager and its workers on this machine achieve, and at what cost.

mod backlog;
mod burst;
mod page;
mod report;
mod requests;
mod rig;
mod singles;
mod timeline;
mod usage;

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clap::builder::RangedU64ValueParser;
use indicatif::ProgressBar;

use super::demo::{stop_signal, while_healthy};
use crate::sandbox::{Programs, Sandbox};
use report::Report;
use rig::Rig;

/// As many as one MultiKueueConfig holds.
const MOST_WORKERS: u64 = 20;
const MOST_JOBS: u64 = 200_000;
/// A TLS handshake takes several delays, and has to end before the hub gives up on it.
const LONGEST_DELAY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    /// Worker clusters, up to 20
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = between(1, MOST_WORKERS))]
    workers: usize,
    /// Jobs to submit one at a time, for the latencies
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = between(0, MOST_JOBS))]
    singles: usize,
    /// Jobs to submit at once, for throughput, CPU and requests
    #[arg(long, value_name = "N", default_value_t = 300, value_parser = between(0, MOST_JOBS))]
    burst: usize,
    /// Jobs to leave waiting for quota, for memory, the time that a restart takes, and the web page
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = between(0, MOST_JOBS))]
    backlog: usize,
    /// Latency to add to every request from the hub to a worker, such as 100ms
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = delay)]
    worker_delay: Duration,
    /// How to print the figures
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

fn between(least: u64, most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=most)
}

fn delay(text: &str) -> Result<Duration> {
    let delay = crate::config::duration::parse(text)?;
    anyhow::ensure!(delay <= LONGEST_DELAY, "must be at most {LONGEST_DELAY:?}");
    Ok(delay)
}

pub fn run(args: Args) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    // On standard error, and only if that is a terminal.
    let progress = ProgressBar::new_spinner();
    let report = runtime.block_on(async {
        let stop = stop_signal()?;
        tokio::select! {
            report = start_and_measure(&args, &progress) => report,
            () = stop => Err(anyhow!("interrupted")),
        }
    });
    progress.finish_and_clear();
    // An interrupted download may still be blocked in a read.
    runtime.shutdown_background();
    match args.output {
        Format::Table => report?.print_table(),
        Format::Json => report?.print_json()?,
    }
    Ok(())
}

/// Dropping this future stops the clusters.
async fn start_and_measure(args: &Args, progress: &ProgressBar) -> Result<Report> {
    let mkhub = std::env::current_exe().context("cannot find mkhub's own binary")?;
    let programs = Programs::locate().await?;
    progress.enable_steady_tick(Duration::from_millis(200));
    progress.set_message(format!("Starting {} control planes", args.workers + 1));
    let sandbox = Sandbox::start_measured(&programs, &mkhub, args.workers).await?;
    let report = while_healthy(&sandbox, measure(args, &sandbox, programs.version, progress)).await;
    report.map_err(|error| match sandbox.keep_logs() {
        Ok(logs) => anyhow!("{error:#}\nThe programs' logs are in {}", logs.display()),
        Err(_) => error,
    })
}

async fn measure(
    args: &Args,
    sandbox: &Sandbox,
    kubernetes: String,
    progress: &ProgressBar,
) -> Result<Report> {
    let rig = Rig::prepare(sandbox, args.worker_delay, progress).await?;
    let mut report = Report {
        kubernetes,
        is_release_build: !cfg!(debug_assertions),
        workers: args.workers,
        worker_delay_ms: args.worker_delay.as_secs_f64() * 1e3,
        idle_rss_mib: usage::resident_mib(rig.hub()?),
        singles: singles::measure(&rig, "single", args.singles).await?,
        burst: None,
        backlog: None,
    };
    if args.burst > 0 {
        report.burst = Some(burst::measure(&rig, args.burst).await?);
    }
    if args.backlog > 0 {
        report.backlog = Some(backlog::measure(&rig, args.backlog, args.singles, report.idle_rss_mib).await?);
    }
    rig.timeline.ensure_sound()?;
    Ok(report)
}
