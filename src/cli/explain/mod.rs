//! `mkhub explain`: a job's history across clusters, why it waits on each, and what would unblock it.

mod advice;
mod history;
mod obstacles;

use anyhow::{Result, bail};
use serde::Serialize;

use self::history::Entry;
use self::obstacles::Obstacle;
use super::admin::{Scope, block_on};
use super::fleet::{self, Job, JobName, JobQuery, Lines, Summary};
use super::output::Output;
use super::table::{CAUTION, Cell, HEADING, PLAIN, Table, age, counted, listed};
use super::terminal::emit;
use crate::api::{Resource, Time};
use crate::cluster::now;
use crate::store::Store;

/// Unless the output is wide.
const ENTRIES_SHOWN: usize = 15;
const NAMES_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// NAME or KIND/NAME of a job, pod group or Workload
    job: JobQuery,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    scope: Scope,
}

#[derive(Serialize)]
struct Explanation {
    #[serde(flatten)]
    summary: Summary,
    /// The first few of those ahead of it in the queue.
    ahead: Vec<JobName>,
    obstacles: Vec<Obstacle>,
    history: Vec<Entry>,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let ((client, namespace), mut store) = (args.scope.connect().await?, Store::default());
        for resource in [Resource::WORKER, Resource::CLUSTER_QUEUE] {
            fleet::read_if_allowed(&client, &fleet::within(resource, None), &mut store).await?;
        }
        let lines = Lines::read(&client, Some(&namespace), &mut store).await?;
        let Some(job) = args.job.find(lines.store(), &namespace)? else {
            let warning = history::last_warning(&client, &namespace, &args.job).await?;
            let cause =
                warning.as_deref().unwrap_or("does it exist, and have the label kueue.x-k8s.io/queue-name?");
            bail!("{}: {cause}", args.job.not_found(&namespace));
        };
        let events = history::read_events(&client, &job).await?;
        let explanation = Explanation::of(&job, &lines, history::tell(&job, &events));
        emit(args.output.render(&explanation, |is_wide| explanation.page(is_wide, now()))?)
    })
}

impl Explanation {
    fn of<'a>(job: &Job<'a>, lines: &Lines<'a>, history: Vec<Entry>) -> Self {
        let ahead = job
            .parts()
            .map(|part| lines.ahead_of(part))
            .filter(|it| !it.is_empty())
            .min_by_key(|it| it.len());
        Self {
            summary: Summary::of(job, lines),
            ahead: ahead.unwrap_or_default().iter().take(NAMES_SHOWN).map(|it| JobName::of(it)).collect(),
            obstacles: obstacles::of(job, lines.store()),
            history,
        }
    }

    fn page(&self, is_wide: bool, now: Time) -> String {
        let heading = |text: &str| format!("\n{}", Cell::styled(text, HEADING).line());
        let mut page = self.facts().render("");
        if !self.obstacles.is_empty() {
            let mut table = Table::default();
            for Obstacle { cluster, reason, free, fix, .. } in &self.obstacles {
                table.push([
                    Cell::styled(cluster.as_deref().unwrap_or("manager"), CAUTION),
                    Cell::new(reason),
                ]);
                let room = Vec::from_iter(free.iter().map(|(resource, gauge)| gauge.describe_room(resource)));
                let room = Some(format!("free: {}", room.join(", "))).filter(|_| !free.is_empty());
                for line in room.into_iter().chain(fix.iter().map(|fix| format!("fix: {fix}"))) {
                    table.push([Cell::default(), Cell::new(line)]);
                }
            }
            let waits = self.summary.status.is_waiting() || !self.summary.waits_for.is_empty();
            page += &heading(if waits { "Why it waits" } else { "Trouble" });
            page += &table.render("  ");
        }
        let hidden = if is_wide { 0 } else { self.history.len().saturating_sub(ENTRIES_SHOWN) };
        page += &heading("History");
        if hidden > 0 {
            page += &format!("  ({hidden} earlier; -o wide shows them)\n");
        }
        let mut table = Table::default();
        for Entry { time, workload, message, is_warning, .. } in self.history.iter().skip(hidden) {
            let when = if is_wide { time.to_string() } else { format!("{} ago", age(now.since(*time))) };
            let message = Cell::styled(message, if *is_warning { CAUTION } else { PLAIN });
            let workload = (is_wide || self.summary.workloads.len() > 1).then(|| Cell::new(workload));
            table.push([Cell::new(when)].into_iter().chain(workload).chain([message]));
        }
        page + &table.render("  ")
    }

    fn facts(&self) -> Table {
        let job = &self.summary;
        let queue = job.queue.as_deref().unwrap_or("none");
        let position = job.position.map(|position| {
            let among = if position.namespace_only { " in this namespace; others may be ahead" } else { "" };
            let ahead = self.ahead.iter().map(|other| match other.namespace == job.job.namespace {
                true => other.to_string(),
                false => format!("{other} in {}", other.namespace),
            });
            let ahead = listed(ahead.collect(), position.place - 1).map(|names| format!(", behind {names}"));
            format!("{} of {}{}{among}", position.place, position.length, ahead.unwrap_or_default())
        });
        let texts = [
            ("Cluster:", Some(job.where_it_runs())),
            ("Result:", job.status.has_ended().then(|| job.message.clone())),
            (
                "Queue:",
                Some(
                    job.cluster_queue
                        .as_ref()
                        .map_or(queue.into(), |it| format!("{queue} (ClusterQueue {it})")),
                ),
            ),
            ("Position:", position),
            ("Priority:", Some(job.priority.to_string())),
            ("Requests:", Some(fleet::describe(&job.requests))),
            (
                "Evicted:",
                usize::try_from(job.evictions).ok().filter(|it| *it > 0).map(|it| counted(it, "time")),
            ),
            (
                "Workload:",
                listed(job.workloads.iter().take(NAMES_SHOWN).cloned().collect(), job.workloads.len()),
            ),
        ];
        let mut table = Table::default();
        let mut push = |title, cell| table.push([Cell::styled(title, HEADING), cell]);
        push("Job:", Cell::new(format!("{} in {}", job.job, job.job.namespace)));
        push("Status:", job.status.cell());
        for (title, text) in texts {
            text.filter(|text| !text.is_empty()).into_iter().for_each(|text| push(title, Cell::new(text)));
        }
        table
    }
}

/// Leaves out what is the same in every such message about a job with one pod set.
fn brief(message: &str) -> String {
    message.replace("couldn't assign flavors to pod set main: ", "")
}
