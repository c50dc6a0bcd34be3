//! `mkhub pause`, `resume` and `cancel`. They change only the job, so they need only the right to do that.

use anyhow::{Context, Result, anyhow, ensure};
use futures::StreamExt;

use super::admin::{Scope, block_on};
use super::job_store::JobStore;
use super::terminal::{remark, say};
use crate::api::{Key, LabelSelector};
use crate::overview::{JobQuery, SubmittedJob, counted};
use crate::user::control::{Action, Order};

const IN_FLIGHT: usize = 16;

#[derive(clap::Args)]
pub struct Args {
    /// NAME or KIND/NAME of a job, pod group or Workload
    #[arg(value_name = "JOB", required_unless_present = "selector", conflicts_with = "selector")]
    jobs: Vec<JobQuery>,
    /// Every unfinished job with these labels, such as sweep=lr
    #[arg(long, short = 'l', value_name = "SELECTOR", value_parser = narrowing_selector)]
    selector: Option<LabelSelector>,
    /// Change nothing; say which jobs would be changed
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args, action: Action) -> Result<()> {
    block_on(async {
        let (client, namespace) = args.scope.connect().await?;
        let jobs = JobStore::of_all_readable(&client, &namespace).await?;
        let orders = args.orders(&jobs, &namespace, action)?;
        if orders.is_empty() {
            remark(format!("No unfinished job matches in namespace {namespace}."));
        }
        let carry_out = async |order: Result<Order>| {
            let order = order?;
            if let Some(excuse) = order.excuse {
                return Ok(format!("{} {excuse}", order.name));
            }
            if !args.dry_run {
                order.carry_out(&client, action).await.with_context(|| order.name.clone())?;
            }
            anyhow::Ok(format!(
                "{} {}{}",
                order.name,
                action.done(),
                if args.dry_run { " (dry run)" } else { "" }
            ))
        };
        // One job that cannot be changed does not keep the others back.
        let (total, mut failures) = (orders.len(), 0);
        // Whichever is resumed first takes the free quota.
        let in_flight = if action == Action::Resume { 1 } else { IN_FLIGHT };
        let mut outcomes = futures::stream::iter(orders).map(&carry_out).buffered(in_flight);
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(line) => say(line),
                Err(error) if total == 1 => return Err(error),
                Err(error) => {
                    remark(format!("error: {error:#}"));
                    failures += 1;
                }
            }
        }
        ensure!(failures == 0, "{} could not be {}", counted(failures, "job"), action.done());
        Ok(())
    })
}

impl Args {
    fn orders(&self, jobs: &JobStore, namespace: &str, action: Action) -> Result<Vec<Result<Order>>> {
        let Some(selector) = &self.selector else {
            let order = |query| match SubmittedJob::find(query, &jobs.store)? {
                Some(job) => Order::of(&job, &jobs.kinds, action),
                None => unseen(query, jobs, namespace),
            };
            return Ok(self.jobs.iter().map(order).collect());
        };
        ensure!(jobs.watches.iter().any(|watch| watch.kind.is_some()), "-l needs the right to list jobs");
        // A Workload does not have its job's labels, so a job that cannot be read could match by their absence.
        let is_chosen =
            |job: &SubmittedJob| !job.objects.is_empty() && job.matches(selector) && job.result().is_none();
        let mut chosen = Vec::from_iter(SubmittedJob::all(&jobs.store).into_iter().filter(is_chosen));
        match action {
            Action::Resume => chosen.sort_by_key(SubmittedJob::created_at),
            // Those that wait would otherwise start in the room that the others leave.
            _ => chosen.sort_by_key(|job| job.listed.as_ref().is_some_and(|it| it.lead.status.has_quota())),
        }
        Ok(chosen.iter().map(|job| Order::of(job, &jobs.kinds, action)).collect())
    }
}

/// For a caller who may not list the kind. Without a kind, the name is taken for a Job's.
fn unseen(query: &JobQuery, jobs: &JobStore, namespace: &str) -> Result<Order> {
    let kind = jobs.kinds.iter().map(|kind| kind.resource()).find(|it| query.matches(it.kind, &query.name));
    let resource =
        kind.filter(|kind| !jobs.has_read(*kind)).ok_or_else(|| anyhow!(query.not_found(namespace)))?;
    Ok(Order::by_name(resource, Key::new(namespace, &query.name)))
}

/// An unset shell variable must not select every job.
fn narrowing_selector(text: &str) -> Result<LabelSelector, String> {
    if text.trim().is_empty() { Err("it is empty".into()) } else { text.parse() }
}
