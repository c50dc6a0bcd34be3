//! `mkhub jobs`: where each job runs, or its place in the queue.

mod watch;

use anyhow::{Context, Result};
use serde_json::json;

use super::admin::{Scope, block_on};
use super::cells;
use super::job_store::JobStore;
use super::output::Output;
use super::table::{Cell, Table};
use super::terminal::{emit, remark};
use crate::api::LabelSelector;
use crate::cluster::{Client, now};
use crate::overview::{self, JobFilter, JobState, JobSummary, SubmittedJob, WaitingJobs, age};
use crate::store::Store;
use crate::user::reading::LiveStore;
use crate::user::{events, positions};

const TITLES: [&str; 6] = ["NAME", "QUEUE", "STATUS", "CLUSTER", "POSITION", "AGE"];
const WIDE_TITLES: [&str; 4] = ["PRIORITY", "REQUESTS", "EVICTIONS", "MESSAGE"];

#[derive(clap::Args)]
pub struct Args {
    /// List the jobs of every namespace
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    /// Only jobs that run, or ended, on this worker
    #[arg(long, value_name = "NAME")]
    cluster: Option<String>,
    /// Only jobs of this LocalQueue or ClusterQueue
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
    /// Only jobs in one of these states
    #[arg(long, value_name = "A,B", value_delimiter = ',', ignore_case = true)]
    status: Vec<JobState>,
    /// Only jobs with these labels, such as sweep=lr
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    selector: Option<LabelSelector>,
    /// Keep running, and print each job again when it changes
    #[arg(long, short)]
    watch: bool,
    /// Leave out the columns' titles
    #[arg(long)]
    no_headers: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    scope: Scope,
}

/// The jobs that the flags ask for.
struct Listing {
    items: Vec<JobSummary>,
    warnings: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let (client, namespace) = args.scope.connect().await?;
        let namespace = Some(&*namespace).filter(|_| !args.all_namespaces);
        let mut jobs = JobStore::of_workloads(&client, namespace).await?;
        jobs.add_objects(&client, namespace).await;
        if args.watch {
            let live = LiveStore::open(&client, jobs.watches).await.context("cannot watch the manager")?;
            return watch::keep_listing(&args, &client, namespace, live).await;
        }
        let Listing { items, warnings } = args.list(&client, namespace, &jobs.store).await?;
        if items.is_empty() && args.output.is_for_people() {
            let is_filtered = args.cluster.is_some()
                || args.queue.is_some()
                || args.selector.is_some()
                || !args.status.is_empty();
            let place = namespace.map(|name| format!(" in namespace {name}")).unwrap_or_default();
            remark(format!("No {}jobs found{place}.", if is_filtered { "matching " } else { "" }));
            return Ok(());
        }
        emit(
            args.output.render(&json!({"items": items}), |is_wide| args.table(&items, is_wide).render(""))?,
        )?;
        warnings.iter().for_each(remark);
        Ok(())
    })
}

impl Args {
    async fn list(&self, client: &Client, namespace: Option<&str>, store: &Store) -> Result<Listing> {
        let mut jobs = SubmittedJob::all(store);
        jobs.retain(|job| job.is_worth_listing() && self.selector.as_ref().is_none_or(|it| job.matches(it)));
        let refusals = events::refusals(client, namespace, &jobs).await?;
        let (positions, warning) = positions::read(client, &jobs).await;
        let filter = JobFilter {
            cluster: self.cluster.clone(),
            queue: self.queue.clone(),
            states: self.status.clone(),
            ..JobFilter::default()
        };
        let summaries = jobs.iter().map(|job| (JobSummary::of(job, store, &positions, &refusals), job));
        let (items, jobs): (Vec<_>, Vec<_>) = summaries.filter(|(it, _)| filter.takes(it)).unzip();
        let workloads = jobs.iter().flat_map(|job| &job.listed).flat_map(|job| job.workloads.iter().copied());
        let waits = WaitingJobs::all(workloads).into_iter();
        let waits = waits.flat_map(|it| [format!("warning: {it}"), format!("    fix: {}", it.wait.fix())]);
        let warning = warning.map(|it| format!("warning: {it}"));
        Ok(Listing {
            items,
            warnings: warning.into_iter().chain(waits).filter(|_| self.output.is_for_people()).collect(),
        })
    }

    fn table(&self, jobs: &[JobSummary], is_wide: bool) -> Table {
        let (mut table, now) = (Table::default(), now());
        if !self.no_headers {
            let last = if is_wide { &WIDE_TITLES[..] } else { &["REASON"] };
            table.head(
                self.all_namespaces
                    .then_some("NAMESPACE")
                    .into_iter()
                    .chain(TITLES)
                    .chain(last.iter().copied()),
            );
        }
        for job in jobs {
            let mut row = Vec::from_iter(self.all_namespaces.then(|| Cell::new(&job.job.namespace)));
            row.extend([
                Cell::new(&job.job),
                Cell::or_dash(job.queue.as_ref()),
                cells::state(job.status),
                Cell::or_dash(Some(job.where_it_runs())),
                Cell::or_dash(job.position),
                Cell::new(age(now.since(job.created_at))),
            ]);
            if is_wide {
                row.extend([
                    Cell::new(job.priority),
                    Cell::or_dash(Some(overview::describe(&job.requests))),
                    Cell::new(job.evictions),
                    Cell::or_dash(Some(job.full_message())),
                ]);
            } else {
                row.push(Cell::or_dash(job.reason.as_ref()));
            }
            table.push(row);
        }
        table
    }
}
