//! `mkhub explain`: a job's history across clusters, why it waits on each, and what would unblock it.

use anyhow::Result;

use super::admin::{Scope, block_on};
use super::cells;
use super::job_store::JobStore;
use super::output::Output;
use super::table::{CAUTION, Cell, HEADING, PLAIN, Table};
use super::terminal::{emit, remark};
use crate::api::{Resource, Time};
use crate::cluster::now;
use crate::overview::{Explanation, HistoryEntry, JobName, JobObstacle, JobQuery, JobSummary, age};
use crate::user::{events, positions, reading};

/// Unless the output is wide.
const ENTRIES_SHOWN: usize = 15;

#[derive(clap::Args)]
pub struct Args {
    /// NAME or KIND/NAME of a job, pod group or Workload
    job: JobQuery,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let (client, namespace) = args.scope.connect().await?;
        let mut jobs = JobStore::of_workloads(&client, Some(&namespace)).await?;
        for resource in [Resource::WORKER, Resource::CLUSTER_QUEUE] {
            reading::read_if_allowed(&client, &reading::within(resource, None), &mut jobs.store).await?;
        }
        if args.job.find(&jobs.store, &namespace)?.is_none() {
            jobs.add_objects(&client, Some(&namespace)).await;
        }
        let job = jobs.find(&args.job, &namespace)?;
        let refusals = events::refusals(&client, Some(&namespace), std::slice::from_ref(&job)).await?;
        let (positions, warning) = positions::read(&client, std::slice::from_ref(&job)).await;
        let summary = JobSummary::of(&job, &jobs.store, &positions, &refusals);
        let ahead = positions::ahead_of(&client, &summary).await;
        let ahead = ahead.iter().map(|workload| JobName::of_pending(workload, &jobs.store)).collect();
        let events = match &job.listed {
            Some(listed) => events::of_job(&client, listed).await?,
            None => Vec::new(),
        };
        let explanation = Explanation::of(&job, summary, &jobs.store, ahead, &events);
        emit(args.output.render(&explanation, |is_wide| page(&explanation, is_wide, now()))?)?;
        warning
            .filter(|_| args.output.is_for_people())
            .into_iter()
            .for_each(|it| remark(format!("warning: {it}")));
        Ok(())
    })
}

fn page(explanation: &Explanation, is_wide: bool, now: Time) -> String {
    let heading = |text: &str| format!("\n{}", Cell::styled(text, HEADING).line());
    let mut page = facts(explanation).render("");
    if !explanation.obstacles.is_empty() {
        let mut table = Table::default();
        for obstacle @ JobObstacle { cluster, reason, fix, .. } in &explanation.obstacles {
            table.push([Cell::styled(cluster.as_deref().unwrap_or("manager"), CAUTION), Cell::new(reason)]);
            let room = obstacle.room().map(|room| format!("free: {room}"));
            for line in room.into_iter().chain(fix.iter().map(|fix| format!("fix: {fix}"))) {
                table.push([Cell::default(), Cell::new(line)]);
            }
        }
        page += &heading(explanation.title_of_obstacles());
        page += &table.render("  ");
    }
    if explanation.history.is_empty() {
        return page;
    }
    let hidden = if is_wide { 0 } else { explanation.history.len().saturating_sub(ENTRIES_SHOWN) };
    page += &heading("History");
    if hidden > 0 {
        page += &format!("  ({hidden} earlier; -o wide shows them)\n");
    }
    let mut table = Table::default();
    for HistoryEntry { time, workload, message, is_warning, .. } in explanation.history.iter().skip(hidden) {
        let when = if is_wide { time.to_string() } else { format!("{} ago", age(now.since(*time))) };
        let message = Cell::styled(message, if *is_warning { CAUTION } else { PLAIN });
        let workload = (is_wide || explanation.summary.workloads.len() > 1).then(|| Cell::new(workload));
        table.push([Cell::new(when)].into_iter().chain(workload).chain([message]));
    }
    page + &table.render("  ")
}

fn facts(explanation: &Explanation) -> Table {
    let job = &explanation.summary;
    let mut table = Table::default();
    let mut push = |title: &str, cell| table.push([Cell::styled(format!("{title}:"), HEADING), cell]);
    push("Job", Cell::new(format!("{} in {}", job.job, job.job.namespace)));
    push("Status", cells::state(job.status));
    explanation.facts().into_iter().for_each(|(title, text)| push(title, Cell::new(text)));
    table
}
