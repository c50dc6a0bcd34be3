//! `mkhub jobs`: where each job runs, or its place in the queue.

use anyhow::Result;
use serde_json::json;

use super::admin::{Scope, block_on};
use super::cells;
use super::output::Output;
use super::reading;
use super::table::{Cell, Table, age};
use super::terminal::{emit, remark};
use crate::cluster::now;
use crate::overview::{self, JobState, JobSummary, ListedJob, WaitingJobs};
use crate::store::Store;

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
    /// Leave out the columns' titles
    #[arg(long)]
    no_headers: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let ((client, namespace), mut store) = (args.scope.connect().await?, Store::default());
        let namespace = Some(&*namespace).filter(|_| !args.all_namespaces);
        let order = reading::read_queue_order(&client, namespace, &mut store).await?;
        let jobs = ListedJob::all(order.store(), namespace);
        let (items, jobs): (Vec<_>, Vec<_>) = jobs
            .iter()
            .map(|job| (JobSummary::of(job, &order), job))
            .filter(|(it, _)| args.wants(it))
            .unzip();
        if items.is_empty() && args.output.is_for_people() {
            remark(
                namespace
                    .map_or("No jobs found.".into(), |name| format!("No jobs found in namespace {name}.")),
            );
            return Ok(());
        }
        emit(args.output.render(&json!({"items": items}), |is_wide| args.page(&items, is_wide))?)?;
        if args.output.is_for_people() {
            for waiting_jobs in WaitingJobs::all(jobs.iter().flat_map(|job| job.workloads.iter().copied())) {
                remark(format!("warning: {waiting_jobs}"));
                remark(format!("    fix: {}", waiting_jobs.wait.fix()));
            }
        }
        Ok(())
    })
}

impl Args {
    fn wants(&self, job: &JobSummary) -> bool {
        self.cluster.as_ref().is_none_or(|name| {
            job.clusters.contains(name) || job.waits_for.iter().any(|wait| wait.cluster == *name)
        }) && (self.queue.is_none() || self.queue == job.queue || self.queue == job.cluster_queue)
            && (self.status.is_empty() || self.status.contains(&job.status))
    }

    fn page(&self, jobs: &[JobSummary], is_wide: bool) -> String {
        let (mut table, now) = (Table::default(), now());
        if !self.no_headers {
            let wide = WIDE_TITLES.into_iter().filter(|_| is_wide);
            table.head(self.all_namespaces.then_some("NAMESPACE").into_iter().chain(TITLES).chain(wide));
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
                    Cell::or_dash(Some(&job.message)),
                ]);
            }
            table.push(row);
        }
        table.render("")
    }
}
