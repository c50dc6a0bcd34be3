//! `mkhub wait`: ends when a job does, and tells how by its exit code.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::admin::{Scope, block_on};
use super::job_store::JobStore;
use super::terminal::{remark, say};
use crate::api::{Meta, Resource, keys};
use crate::config::duration;
use crate::overview::{JobName, JobQuery, NoWorkload, Refusals, SubmittedJob};
use crate::store::{Store, Watch};
use crate::user::reading::LiveStore;

/// Whether the job succeeds is not known. Bad flags give this code too.
const UNKNOWN: u8 = 2;

#[derive(clap::Args)]
pub struct Args {
    /// NAME or KIND/NAME of a job, pod group or Workload
    job: JobQuery,
    /// Give up after this long, such as 2h; the job goes on [default: never]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,
    #[command(flatten)]
    scope: Scope,
}

/// Where the job stands, in words.
enum Standing {
    Ended { succeeded: bool, text: String },
    Going(String),
}

pub fn run(args: Args) -> ExitCode {
    let mut succeeded = false;
    let outcome = block_on(async {
        succeeded = wait(&args).await?;
        Ok(())
    });
    match outcome {
        Ok(()) => ExitCode::from(u8::from(!succeeded)),
        Err(error) => {
            super::report(&error);
            ExitCode::from(UNKNOWN)
        }
    }
}

async fn wait(args: &Args) -> Result<bool> {
    let (client, namespace) = args.scope.connect().await?;
    let jobs = JobStore::of_all_readable(&client, &namespace).await?;
    let job = jobs.find(&args.job, &namespace)?;
    let (name, kind) = (job.name.clone(), job.objects.first().map(|object| object.resource()));
    let mut last = String::new();
    if let Some(succeeded) = tell(&name, &jobs.store, &mut last) {
        return Ok(succeeded);
    }
    let is_needed = |resource| resource == Resource::WORKLOAD || Some(resource) == kind;
    // A kind that stops being served must not look as if the job had been deleted.
    let needed = jobs.watches.iter().filter(|watch| is_needed(watch.resource));
    let watches = needed.map(|watch| Watch { is_optional: false, ..watch.clone() }).collect();
    drop(jobs);
    let following = async {
        let mut live = LiveStore::open(&client, watches).await.context("cannot watch the manager")?;
        loop {
            match (&live.outage, tell(&name, &live.store, &mut last)) {
                (_, Some(succeeded)) => return Ok(succeeded),
                (Some(why), _) => remark(format!("warning: the manager does not answer: {why}")),
                _ => {}
            }
            // Each state is looked at, since a job may be deleted the moment that it has ended.
            let was_out = live.outage.is_some();
            while live
                .step()
                .await?
                .map_or(was_out && live.outage.is_some(), |it| !concerns(&name, it.meta()))
            {}
        }
    };
    let limited = tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), following).await;
    limited.unwrap_or_else(|_| Err(anyhow!("{name} has not ended within the timeout")))
}

/// Prints what is new. Returns whether the job has succeeded, once that is known.
fn tell(name: &JobName, store: &Store, last: &mut String) -> Option<bool> {
    match standing(SubmittedJob::named(store, name).as_ref()) {
        Standing::Ended { succeeded, text } => {
            say(format!("{name} {text}"));
            return Some(succeeded);
        }
        Standing::Going(text) if text == *last => {}
        Standing::Going(text) => {
            remark(format!("{name}: {text}"));
            *last = text;
        }
    }
    None
}

fn standing(job: Option<&SubmittedJob>) -> Standing {
    let Some(job) = job.filter(|job| !job.is_deleted()) else {
        return Standing::Ended { succeeded: false, text: "was deleted".into() };
    };
    let trouble = job.listed.as_ref().and_then(|job| job.trouble()).map(|(_, trouble)| &*trouble.message);
    let told = |start: &str, details: &[Option<&str>]| {
        let details = details.iter().flatten().copied().filter(|it| !it.is_empty());
        Vec::from_iter([start].into_iter().chain(details)).join(": ")
    };
    match (job.result(), job.why_given_up(), &job.listed) {
        (Some(result), ..) if result.succeeded => {
            Standing::Ended { succeeded: true, text: "succeeded".into() }
        }
        (Some(result), ..) => {
            Standing::Ended { succeeded: false, text: told("failed", &[Some(&result.message), trouble]) }
        }
        (_, Some(why), _) => Standing::Ended { succeeded: false, text: told("was stopped", &[Some(why)]) },
        (.., Some(listed)) => {
            let place =
                listed.clusters().into_iter().next().map(|it| format!(" on {it}")).unwrap_or_default();
            Standing::Going(told(&format!("{:?}{place}", listed.state()), &[trouble]))
        }
        (.., None) => {
            Standing::Going(told("NoWorkload", &[Some(&NoWorkload::of(job, &Refusals::default()).message())]))
        }
    }
}

/// Whether it may be the job, one of its Pods or one of its Workloads.
fn concerns(job: &JobName, object: &Meta) -> bool {
    let owners = object.owner_references.iter().map(|owner| &*owner.name);
    owners.chain([&*object.name]).chain(object.identifier(keys::GROUP_NAME)).any(|name| name == job.name)
}
