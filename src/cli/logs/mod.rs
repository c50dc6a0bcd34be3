//! `mkhub logs`: a job's logs, from whichever cluster runs it.

mod containers;
mod follow;
mod reader;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;

use self::reader::Reader;
use super::admin::{Scope, block_on};
use super::job_pods::{Contexts, PodFinder, WorkerAccess};
use super::job_store::JobStore;
use super::reading::{self, LiveStore};
use super::terminal::remark;
use crate::api::Resource;
use crate::config::duration;
use crate::overview::{JobQuery, ListedJob, counted};

#[derive(clap::Args)]
pub struct Args {
    /// NAME or KIND/NAME of a job, pod group or Workload; for one of its pods, add --pod
    job: JobQuery,
    /// Wait for the job to start, and follow it from pod to pod and worker to worker until it ends
    #[arg(long, short)]
    follow: bool,
    /// Only the pods whose names begin with this
    #[arg(long, value_name = "PREFIX")]
    pod: Option<String>,
    /// Which container [default: as kubectl chooses]
    #[arg(long, short, value_name = "NAME")]
    container: Option<String>,
    /// Every container, with the init containers
    #[arg(long, conflicts_with = "container")]
    all_containers: bool,
    /// The log from before the container's last restart
    #[arg(long, short, conflicts_with = "follow")]
    previous: bool,
    /// Only the last lines of each log; -1 means all
    #[arg(long, value_name = "LINES", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(-1..))]
    tail: Option<i64>,
    /// Only the lines newer than this, such as 10m
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    since: Option<Duration>,
    /// Begin each line with its time
    #[arg(long)]
    timestamps: bool,
    /// Begin each line with its pod and container, even if there is only one
    #[arg(long)]
    prefix: bool,
    /// Keep colours and other control characters
    #[arg(long)]
    raw: bool,
    /// The most logs to follow at once
    #[arg(long, value_name = "COUNT", default_value_t = 64)]
    max_log_requests: usize,
    #[command(flatten)]
    workers: WorkerAccess,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let (client, namespace) = args.scope.connect().await?;
        let contexts = Contexts::new(&args.workers, &args.scope.access, &client);
        let mut finder = PodFinder { manager: &client, contexts };
        let jobs = JobStore::with_workloads_of(&client, &namespace, &args.job).await?;
        let job = jobs.find_listed(&args.job, &namespace)?;
        if !args.follow {
            return print_once(&args, &job, &mut finder).await;
        }
        let workloads = reading::within(Resource::WORKLOAD, Some(&namespace));
        let live = LiveStore::open(&client, vec![workloads]).await.context("cannot watch the manager")?;
        follow::follow(&args, &job.name, live, finder).await
    })
}

/// One log that cannot be read does not keep the others back.
async fn print_once(args: &Args, job: &ListedJob<'_>, finder: &mut PodFinder<'_>) -> Result<()> {
    let (found, mut failures) = (containers::find(args, job, finder).await?, 0);
    if found.is_empty() {
        bail!(why_no_pods(args, job));
    }
    let is_one_of_many = found.len() > 1;
    for container in found {
        let mut reader = Reader::default();
        let mut lines = reader.open(args, &container, false);
        while let Some(line) = lines.next().await {
            match line {
                Ok(line) => reader.print(args, &line, &container.label(args, is_one_of_many))?,
                Err(error) => {
                    remark(format!("warning: cannot read {container}: {error}"));
                    failures += 1;
                    break;
                }
            }
        }
    }
    ensure!(failures == 0, "{} could not be read", counted(failures, "log"));
    Ok(())
}

fn why_no_pods(args: &Args, job: &ListedJob) -> String {
    let (name, state) = (&job.name, job.state());
    if state.is_waiting() && job.clusters().is_empty() {
        format!("{name} is not running ({state:?}); `mkhub explain` says why, and -f waits for it")
    } else if args.pod.is_some() || args.container.is_some() {
        format!("no started container of {name} matches --pod and --container")
    } else if state.has_ended() {
        format!(
            "{name} has ended and its pods are gone: its controller deleted them, or the time for keeping them is over"
        )
    } else if let Some((_, trouble)) = job.trouble() {
        format!("no pod of {name} has started: {}", trouble.message)
    } else {
        format!("no pod of {name} has started yet; -f waits for one")
    }
}
