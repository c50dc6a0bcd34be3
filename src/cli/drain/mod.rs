//! `mkhub drain`: has the hub move the jobs off some workers, and reports until none may run there.

mod grace;
mod preview;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::admin::block_on;
use super::cordon;
use super::out_of_service::OutOfService;
use super::terminal::{remark, say};
use crate::api::patch::JsonPath;
use crate::api::{DrainDeadline, Key, Meta, MultiKueueCluster, Resource, Time, Workload, keys};
use crate::api::{Placement, earlier_run};
use crate::cluster::{Client, now};
use crate::config::duration;
use crate::overview::{
    self, HealthSummary, JobName, JobState, ListedJob, UnaccountedCopies, WaitingJobs, counted, drain_fault,
};
use crate::store::Store;
use crate::user::cordon::NO_REASON;
use crate::user::reading::{self, LiveStore};

const IS_OFFERED: &str = "is offered to";

/// The jobs that may still run, with their worker and what they were last seen doing.
type Holdouts = BTreeMap<(JobName, String), &'static str>;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How long to wait; 0s does not wait. The drain goes on without this command [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// Let running jobs stay for this long, and then move the rest. The worker gets no new jobs meanwhile
    #[arg(long, value_name = "DURATION", value_parser = duration::parse, conflicts_with = "out_of_service")]
    grace: Option<Duration>,
    /// Give the jobs up at once, without seeing them stop. Any that still runs there will run twice
    #[arg(long)]
    out_of_service: bool,
    #[command(flatten)]
    marking: cordon::Args,
}

/// What has been said, so that each thing is said once.
#[derive(Default)]
struct Announced {
    left: Holdouts,
    gone: usize,
    warnings: BTreeSet<String>,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let targets = &args.marking.targets;
        let (manager, workers) = (targets.manager.connect().await?, &targets.names);
        if args.out_of_service {
            let reason = args.marking.reason.as_deref();
            let surrender = OutOfService {
                manager: &manager,
                workers,
                reason: reason.unwrap_or(NO_REASON),
                is_reason_new: reason.is_some(),
                dry_run: targets.dry_run,
                patience: args.timeout.unwrap_or(Duration::MAX),
            };
            return surrender.run().await;
        }
        let client = manager.client;
        // Read before the marking, so that jobs which leave at once are seen to.
        let mut before = Store::default();
        reading::read(&client, &reading::within(Resource::WORKLOAD, None), &mut before).await?;
        let mut progress = Announced { left: holdouts(&before, workers), ..Announced::default() };
        // Such a name has no MultiKueueCluster to mark.
        for name in workers {
            if let Some(waiting_jobs) = WaitingJobs::at(&before, name).first()
                && client.get(Resource::WORKER, &Key::global(name)).await?.is_none()
            {
                bail!("{waiting_jobs}; {}", waiting_jobs.wait.fix());
            }
        }
        let deadlines = mark(&args, &client).await?;
        if targets.dry_run {
            return preview::show(&client, before, workers, &progress.left).await;
        }
        drop(before);
        for ((job, worker), doing) in &progress.left {
            match deadlines.contains_key(worker) && *doing != IS_OFFERED {
                true => say(format!("waiting for {} to end on {worker}", subject(job, doing))),
                false => say(format!("moving {} off {worker}", subject(job, doing))),
            }
        }
        if args.timeout == Some(Duration::ZERO) {
            return Ok(());
        }
        let began = Instant::now();
        let watches = Vec::from([Resource::WORKER, Resource::WORKLOAD].map(|it| reading::within(it, None)));
        let mut live = LiveStore::open(&client, watches).await.context("cannot watch the manager")?;
        loop {
            for name in workers {
                let cluster = live.store.named::<MultiKueueCluster>(name);
                let mark = cluster.and_then(|cluster| cluster.metadata.annotation(keys::DRAIN));
                ensure!(mark.is_some(), "the drain of {name} was called off");
                if let Some((fault, fix)) = cluster.and_then(drain_fault) {
                    bail!("{name} {fault}; {fix}");
                }
            }
            progress.update(&live, workers);
            let is_occupied =
                |name: &String| live.store.named(name).and_then(UnaccountedCopies::of).is_some();
            let has_unaccounted = workers.iter().any(is_occupied);
            if progress.left.is_empty() && !has_unaccounted && live.outage.is_none() {
                workers.iter().for_each(|name| say(format!("{name} drained")));
                return Ok(());
            }
            let patience = args.timeout.map_or(Duration::MAX, |limit| limit.saturating_sub(began.elapsed()));
            match timeout(patience, live.changed()).await {
                Ok(outcome) if !patience.is_zero() => outcome?,
                _ => bail!(
                    "timed out with {}{} left. The drain goes on; repeat this to wait again",
                    counted(progress.left.len(), "job"),
                    if has_unaccounted { " and some unaccounted copies" } else { "" }
                ),
            }
        }
    })
}

/// Returns the ends of the grace periods that are running, by worker.
async fn mark(args: &Args, client: &Client) -> Result<BTreeMap<String, Time>> {
    let (mut deadlines, now) = (BTreeMap::new(), now());
    let wanted = |cluster: &Value| {
        let meta = Meta::deserialize(cluster.at("/metadata")).unwrap_or_default();
        let deadline = grace::deadline(DrainDeadline::of(&meta), args.grace, now);
        deadlines.extend(deadline.filter(|deadline| *deadline > now).map(|deadline| (meta.name, deadline)));
        vec![args.marking.mark(cluster, keys::DRAIN), (keys::DRAIN_AFTER, deadline.map(|it| it.to_string()))]
    };
    args.marking.targets.annotate(client, "marked for draining", wanted).await?;
    for (worker, deadline) in &deadlines {
        say(format!("jobs that run on {worker} may stay until {deadline}"));
    }
    Ok(deadlines)
}

fn subject(job: &JobName, doing: &str) -> String {
    format!("{}{job} in {}", if doing == IS_OFFERED { "the offer of " } else { "" }, job.namespace)
}

impl Announced {
    fn update(&mut self, live: &LiveStore, workers: &[String]) {
        let store = &live.store;
        if live.outage.is_some() {
            return self.warn("the manager does not answer; trying again".into());
        }
        let before = std::mem::replace(&mut self.left, holdouts(store, workers));
        let departed = Vec::from_iter(before.keys().filter(|key| !self.left.contains_key(key)));
        let total = self.gone + departed.len() + self.left.len();
        let jobs: BTreeMap<_, _> =
            ListedJob::all(store, None).into_iter().map(|job| (job.name.clone(), job)).collect();
        for (job, worker) in departed {
            self.gone += 1;
            say(format!(
                "[{}/{total}] {job} in {} {}",
                self.gone,
                job.namespace,
                fate(jobs.get(job), worker)
            ));
        }
        for (key @ (job, worker), doing) in &self.left {
            if before.get(key) != Some(doing) {
                say(format!("[{}/{total}] {job} in {} {doing} {worker}", self.gone, job.namespace));
            }
        }
        for name in workers {
            if let Some(fault) =
                store.named(name).and_then(|cluster| HealthSummary::of_worker(cluster).fault())
            {
                self.warn(format!("the hub can stop nothing on {name}, which {fault}"));
            }
            for WaitingJobs { wait, .. } in WaitingJobs::at(store, name) {
                self.warn(format!("jobs wait for {name}, which {}; {}", wait.reason, wait.fix()));
            }
            if let Some(copies) = store.named(name).and_then(UnaccountedCopies::of) {
                self.warn(format!("{copies}; {}", copies.fix()));
            }
        }
    }

    fn warn(&mut self, text: String) {
        if self.warnings.insert(text.clone()) {
            remark(format!("warning: {text}"));
        }
    }
}

fn holdouts(store: &Store, workers: &[String]) -> Holdouts {
    let mut found = BTreeMap::new();
    for workload in store.all::<Workload>() {
        for worker in workers.iter().filter(|worker| overview::is_held_by(workload, worker)) {
            let doing = match JobState::of(workload) {
                _ if workload.metadata.is_deleting() => "is stopping on",
                _ if earlier_run::workers(&workload.status).any(|name| name == worker) => {
                    "has an earlier run on"
                }
                _ if overview::cluster_of(workload).as_ref() != Some(worker) => IS_OFFERED,
                JobState::Stopping => "is stopping on",
                _ => "runs on",
            };
            found.insert((JobName::of(workload), worker.clone()), doing);
        }
    }
    found
}

fn fate(job: Option<&ListedJob>, worker: &str) -> String {
    let Some(job) = job else { return "was deleted".into() };
    let mut placements = job.parts().filter_map(|part| Placement::of(&part.status));
    if job.state().has_ended() {
        "has ended".into()
    } else if placements.any(|placement| placement.cluster == worker && placement.is_lost()) {
        format!("was given up, and may run on {worker} until the hub reaches it again")
    } else {
        format!("has left {worker}")
    }
}
