//! `mkhub logs`: a job's logs, from whichever cluster runs it.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;

use super::admin::{Scope, block_on};
use super::contexts::{Contexts, WorkerAccess};
use super::job_store::JobStore;
use super::terminal::{emit, printable, remark};
use crate::api::Resource;
use crate::config::duration;
use crate::overview::{JobName, JobQuery};
use crate::user::logs::{self, LogNews, LogOptions, NoLogs, Piece, PodChoice, harmless};
use crate::user::reading::{self, LiveStore};

/// The pieces that may wait to be printed.
const BACKLOG: usize = 16;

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
        let finder = Contexts::finder(&args.workers, &args.scope.access, &client);
        let jobs = JobStore::with_workloads_of(&client, &namespace, &args.job).await?;
        let job = jobs.find_listed(&args.job, &namespace)?;
        let (options, (sender, news)) = (args.options(), mpsc::channel(BACKLOG));
        let reading = async {
            if !args.follow {
                return logs::read_once(&options, &job, finder, sender).await;
            }
            let workloads = reading::within(Resource::WORKLOAD, Some(&namespace));
            let mut live =
                LiveStore::open(&client, vec![workloads]).await.context("cannot watch the manager")?;
            let latest = || {
                live.catch_up();
                Arc::new(live.store.clone())
            };
            logs::follow(&options, &job.name, latest, finder, sender).await
        };
        // What was read before a failure is still printed.
        let (outcome, ()) = tokio::try_join!(async { Ok(reading.await) }, args.print(news))?;
        outcome?.map_or(Ok(()), |why| bail!(explain(why, &job.name)))
    })
}

impl Args {
    fn options(&self) -> LogOptions {
        LogOptions {
            pod: self.pod.clone().map(PodChoice::Prefixed),
            container: self.container.clone(),
            all_containers: self.all_containers,
            previous: self.previous,
            tail: self.tail,
            since: self.since,
            timestamps: self.timestamps,
            most_logs: self.max_log_requests,
        }
    }

    async fn print(&self, mut news: mpsc::Receiver<LogNews>) -> Result<()> {
        while let Some(news) = news.recv().await {
            match news {
                LogNews::Piece(Piece { source, is_one_of_many, starts_line, bytes }) => {
                    let is_labelled = (self.prefix || is_one_of_many) && (starts_line || !self.raw);
                    let label = if is_labelled { printable(&format!("[{source}] ")) } else { String::new() };
                    emit(if self.raw {
                        [label.as_bytes(), &bytes].concat()
                    } else {
                        harmless(&bytes, &label).into()
                    })?;
                }
                LogNews::Remark(text) => remark(text),
                LogNews::TooMany => bail!(
                    "there are more than {} logs to follow; choose with --pod, or raise --max-log-requests",
                    self.max_log_requests
                ),
            }
        }
        Ok(())
    }
}

fn explain(why: NoLogs, name: &JobName) -> String {
    match why {
        NoLogs::NotRunning(state) => {
            format!("{name} is not running ({state:?}); `mkhub explain` says why, and -f waits for it")
        }
        NoLogs::NoMatch => format!("no started container of {name} matches --pod and --container"),
        NoLogs::PodsGone => format!(
            "{name} has ended and its pods are gone: its controller deleted them, or the time for keeping them is over"
        ),
        NoLogs::NotStarted(Some(trouble)) => format!("no pod of {name} has started: {trouble}"),
        NoLogs::NotStarted(None) => format!("no pod of {name} has started yet; -f waits for one"),
    }
}
