//! `mkhub jobs`: where each job runs, or its place in the queue.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::admin::{Scope, block_on};
use super::job_store::JobStore;
use super::output::{Format, Output};
use super::reading::LiveStore;
use super::table::{Cell, Table, age};
use super::terminal::{emit, remark};
use super::{cells, events, positions};
use crate::api::LabelSelector;
use crate::api::patch::to_json;
use crate::cluster::{Client, now};
use crate::overview::{self, JobState, JobSummary, SubmittedJob, WaitingJobs};
use crate::store::Store;

/// Other namespaces' jobs move a job in its queue, and no watch tells of them.
const REFRESH: Duration = Duration::from_secs(5);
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
            return args.keep_listing(&client, namespace, live).await;
        }
        let Listing { items, warnings } = args.list(&client, namespace, &jobs.store).await?;
        if items.is_empty() && args.output.is_for_people() {
            remark(
                namespace
                    .map_or("No jobs found.".into(), |name| format!("No jobs found in namespace {name}.")),
            );
            return Ok(());
        }
        emit(args.output.render(&json!({"items": items}), |is_wide| args.page(&items, is_wide))?)?;
        warnings.iter().for_each(remark);
        Ok(())
    })
}

impl Args {
    async fn list(&self, client: &Client, namespace: Option<&str>, store: &Store) -> Result<Listing> {
        let mut jobs = SubmittedJob::all(store);
        jobs.retain(|job| {
            (job.is_queued() || job.result().is_none())
                && self.selector.as_ref().is_none_or(|it| job.matches(it))
        });
        let refusals = events::refusals(client, namespace, &jobs).await?;
        let (positions, warning) = positions::read(client, &jobs).await;
        let summaries = jobs.iter().map(|job| (JobSummary::of(job, store, &positions, &refusals), job));
        let (items, jobs): (Vec<_>, Vec<_>) = summaries.filter(|(it, _)| self.wants(it)).unzip();
        let workloads = jobs.iter().flat_map(|job| &job.listed).flat_map(|job| job.workloads.iter().copied());
        let waits = WaitingJobs::all(workloads).into_iter();
        let waits = waits.flat_map(|it| [format!("warning: {it}"), format!("    fix: {}", it.wait.fix())]);
        Ok(Listing {
            items,
            warnings: warning.into_iter().chain(waits).filter(|_| self.output.is_for_people()).collect(),
        })
    }

    /// As kubectl does: every job once, and then each that changes.
    async fn keep_listing(
        &self,
        client: &Client,
        namespace: Option<&str>,
        mut live: LiveStore,
    ) -> Result<()> {
        let (mut shown, mut warned, mut has_title) = (BTreeMap::new(), Vec::new(), !self.no_headers);
        loop {
            let listing = match &live.outage {
                None => self.list(client, namespace, &live.store).await,
                Some(why) => Err(anyhow::anyhow!("{why}")),
            };
            let warnings = match listing {
                Ok(Listing { items, warnings }) => {
                    let earlier = std::mem::replace(
                        &mut shown,
                        items.iter().map(|it| (it.job.clone(), to_json(it))).collect(),
                    );
                    let is_new =
                        Vec::from_iter(items.iter().map(|it| earlier.get(&it.job) != shown.get(&it.job)));
                    if is_new.contains(&true) {
                        self.print_changes(&items, &is_new, std::mem::take(&mut has_title))?;
                    }
                    let gone = earlier.keys().filter(|job| !shown.contains_key(job));
                    gone.for_each(|job| remark(format!("{job} is no longer listed")));
                    warnings
                }
                Err(error) => {
                    vec![format!("warning: this is out of date until the manager answers again: {error:#}")]
                }
            };
            warnings.iter().filter(|warning| !warned.contains(*warning)).for_each(remark);
            warned = warnings;
            tokio::time::timeout(REFRESH, live.changed()).await.unwrap_or(Ok(()))?;
        }
    }

    /// The whole table is laid out, so that the columns stay where they were.
    fn print_changes(&self, items: &[JobSummary], is_new: &[bool], has_title: bool) -> Result<()> {
        let changed =
            Vec::from_iter(items.iter().zip(is_new).filter(|(_, is_new)| **is_new).map(|(it, _)| it));
        let rows = |is_wide| {
            let is_shown = (!self.no_headers).then_some(has_title).into_iter().chain(is_new.iter().copied());
            let page = self.page(items, is_wide);
            page.split_inclusive('\n')
                .zip(is_shown)
                .filter(|(_, is_shown)| *is_shown)
                .map(|(row, _)| row)
                .collect()
        };
        let separator = if self.output.format == Some(Format::Yaml) { "---\n" } else { "" };
        emit(separator.to_owned() + &self.output.render(&json!({"items": changed}), rows)?)
    }

    fn wants(&self, job: &JobSummary) -> bool {
        self.cluster.as_ref().is_none_or(|name| {
            job.clusters.contains(name) || job.waits_for.iter().any(|wait| wait.cluster == *name)
        }) && (self.queue.is_none() || self.queue == job.queue || self.queue == job.cluster_queue)
            && (self.status.is_empty() || self.status.contains(&job.status))
    }

    fn page(&self, jobs: &[JobSummary], is_wide: bool) -> String {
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
        table.render("")
    }
}
