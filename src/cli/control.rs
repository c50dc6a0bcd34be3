//! `mkhub pause`, `resume` and `cancel`. They change only the job, so they need only the right to do that.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::StreamExt;
use serde_json::json;

use super::admin::{Scope, block_on};
use super::job_store::JobStore;
use super::terminal::{remark, say};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Key, LabelSelector, Operation, Resource, keys};
use crate::cluster::{Client, Error};
use crate::jobs::{Job, KINDS};
use crate::overview::{JobQuery, SubmittedJob, counted};

const IN_FLIGHT: usize = 16;
/// How long mkhub is given to show that it knows a kind which is not built in.
const PATIENCE: Duration = Duration::from_secs(10);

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

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Pause,
    Resume,
    Cancel,
}

/// What is done about one job.
struct Order {
    name: String,
    /// Why nothing is to be done, if so.
    excuse: Option<&'static str>,
    /// Each with its UID, unless it cannot be read.
    objects: Vec<(Resource, Key, Option<String>)>,
    /// The Workload that has to show the pause, where mkhub may not be watching the kind.
    witness: Option<Key>,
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
                Some(job) => Order::of(&job, jobs, action),
                None => Order::unseen(query, jobs, namespace),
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
        Ok(chosen.iter().map(|job| Order::of(job, jobs, action)).collect())
    }
}

impl Action {
    fn done(self) -> &'static str {
        match self {
            Self::Pause => "paused",
            Self::Resume => "resumed",
            Self::Cancel => "cancelled",
        }
    }
}

impl Order {
    fn of(job: &SubmittedJob, jobs: &JobStore, action: Action) -> Result<Self> {
        let (name, workload) = (job.name.to_string(), job.listed.as_ref().map(|it| &it.lead.metadata));
        let is_unpaused = !job.objects.is_empty() && !job.objects.iter().any(|object| object.is_paused());
        let excuses = [
            ("has ended, and is left as it is", job.result().is_some()),
            ("has been deleted", job.is_deleted()),
            ("is not paused", action == Action::Resume && is_unpaused),
        ];
        if let Some((excuse, _)) = excuses.into_iter().find(|(_, applies)| *applies) {
            return Ok(Self { name, excuse: Some(excuse), objects: Vec::new(), witness: None });
        }
        let references = match workload.filter(|_| job.objects.is_empty()) {
            Some(workload) => workload.owner_references.clone(),
            None => job.objects.iter().map(|object| object.reference(false)).collect(),
        };
        let mut objects = Vec::new();
        for owner in references {
            let kind = crate::jobs::kind_of(&jobs.kinds, &owner)
                .with_context(|| format!("{name}: its kind is not served"))?;
            objects.push((kind.resource(), Key::new(&job.name.namespace, &owner.name), Some(owner.uid)));
        }
        ensure!(!objects.is_empty(), "{name} belongs to no job; edit or delete it with kubectl");
        if action == Action::Pause {
            ensure!(job.is_queued(), "{name} is in no queue, so it cannot be paused");
            let runs_here = |object: &&Job| object.pod.is_some() && !object.is_suspended;
            ensure!(
                !job.objects.iter().any(runs_here),
                "{name} runs on this cluster, where stopping a Pod deletes it"
            );
        }
        let is_built_in =
            objects.iter().all(|(resource, ..)| KINDS.iter().any(|kind| kind.resource() == *resource));
        let witness = workload.filter(|_| action == Action::Pause && !is_built_in).map(|it| it.key());
        Ok(Self { name, excuse: None, objects, witness })
    }

    /// For a caller who may not list the kind. Without a kind, the name is taken for a Job's.
    fn unseen(query: &JobQuery, jobs: &JobStore, namespace: &str) -> Result<Self> {
        let kind =
            jobs.kinds.iter().map(|kind| kind.resource()).find(|it| query.matches(it.kind, &query.name));
        let resource =
            kind.filter(|kind| !jobs.has_read(*kind)).ok_or_else(|| anyhow!(query.not_found(namespace)))?;
        let name = format!("{}/{}", resource.kind.to_lowercase(), query.name);
        Ok(Self {
            name,
            excuse: None,
            objects: vec![(resource, Key::new(namespace, &query.name), None)],
            witness: None,
        })
    }

    async fn carry_out(&self, client: &Client, action: Action) -> Result<()> {
        for (resource, key, uid) in &self.objects {
            let mut patch = json!({"metadata": {"annotations": {keys::PAUSED: null}}});
            patch.put("/metadata/uid", uid.as_deref());
            if action == Action::Pause {
                patch.put(&annotation_path(keys::PAUSED), "true");
            }
            let outcome = match (action, uid.clone()) {
                (Action::Cancel, None) => client.delete_by_name(*resource, key).await,
                (Action::Cancel, Some(uid)) => {
                    client
                        .perform(*resource, key, &Operation::Delete { uid, version: None, foreground: false })
                        .await
                }
                _ => client.perform(*resource, key, &Operation::Patch(patch)).await,
            };
            match outcome {
                // A group goes on without a Pod that is gone.
                Err(Error::Status { is_missing_object: true, .. }) if self.objects.len() > 1 => {}
                outcome => drop(outcome?),
            }
        }
        let Some(witness) = &self.witness else { return Ok(()) };
        let seen = async {
            while client
                .get(Resource::WORKLOAD, witness)
                .await?
                .is_some_and(|it| it.at("/spec/active") != false)
            {
                tokio::time::sleep(PATIENCE / 50).await;
            }
            Ok(())
        };
        match tokio::time::timeout(PATIENCE, seen).await {
            Ok(outcome) => outcome,
            Err(_) => {
                bail!("it has the annotation {}, but goes on; mkhub does not watch its kind", keys::PAUSED)
            }
        }
    }
}

/// An unset shell variable must not select every job.
fn narrowing_selector(text: &str) -> Result<LabelSelector, String> {
    if text.trim().is_empty() { Err("it is empty".into()) } else { text.parse() }
}
