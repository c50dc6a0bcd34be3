//! `mkhub leave`: undoes `mkhub join`, once no job depends on the worker.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::admin::{Admin, block_on, key_of};
use super::fleet::is_bound_to;
use super::join::{account, marks, registry};
use super::membership::Membership;
use super::presence::Presence;
use super::terminal::say;
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource, WorkloadStatus, keys};

/// Each look lists every Workload, so looks get rarer.
const FIRST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(10);
const NAMES_SHOWN: usize = 5;

#[derive(clap::Args)]
#[command(mut_arg("timeout", |arg| arg.help("How long to wait for the worker's jobs to end")))]
pub struct Args {
    /// The context in which you administer the worker; without it, the hub's account stays there
    #[arg(long, value_name = "CONTEXT")]
    worker_context: Option<String>,
    /// Do not wait. Jobs on the worker run on unwatched, and start again elsewhere after workerLostTimeout
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    member: Membership,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let manager = args.member.manager.connect().await?;
        let worker = match &args.worker_context {
            Some(context) => Some(args.member.connect_worker(context).await?),
            None => None,
        };
        Departure { args: &args, manager: &manager, worker: worker.as_ref() }.run().await
    })
}

struct Departure<'a> {
    args: &'a Args,
    manager: &'a Admin,
    worker: Option<&'a Admin>,
}

impl Departure<'_> {
    async fn run(&self) -> Result<()> {
        let (name, manager) = (&self.args.member.name, self.manager);
        let cluster = manager.client.get(Resource::WORKER, &Key::global(name)).await?;
        if let Some(cluster) = &cluster {
            self.ensure_joined(cluster).await?;
            // Stock Kueue evicts the jobs of a worker that is on no list.
            let mkhub = Presence::read(manager).await?;
            if mkhub.is_whole || mkhub.is_federation {
                self.delist().await?;
                self.await_jobs().await?;
            } else {
                self.await_jobs().await?;
                self.delist().await?;
            }
        }
        match self.worker {
            Some(worker) => {
                for (resource, object) in
                    account::existing(worker, name, &manager.cluster_id().await?).await?
                {
                    self.delete(worker, name, resource, &object).await?;
                }
            }
            None => say("The hub's account stays on the worker until you repeat this with --worker-context."),
        }
        if let Some(cluster) = &cluster {
            self.delete(manager, "manager", Resource::WORKER, cluster).await?;
        }
        let namespace = &self.args.member.manager.namespace;
        for secret in manager.client.list(Resource::SECRET, namespace, &marks::selector(name)).await? {
            self.delete(manager, "manager", Resource::SECRET, &secret).await?;
        }
        match cluster {
            None => say(format!("The manager has no worker named {name}.")),
            Some(_) if self.args.member.dry_run => {}
            Some(_) => say(format!("{name} has left.")),
        }
        Ok(())
    }

    async fn ensure_joined(&self, cluster: &Value) -> Result<()> {
        let name = &self.args.member.name;
        ensure!(marks::is_ours(cluster), "MultiKueueCluster {name} was not made by `mkhub join`");
        if let Some((worker, joined)) = self.worker.zip(marks::annotation(cluster, marks::CLUSTER_ID)) {
            let id = worker.cluster_id().await.context("cannot identify the worker")?;
            ensure!(id == joined, "--worker-context is not the cluster that was joined as {name}");
        }
        Ok(())
    }

    /// The hub goes on following the jobs of a worker that is on no list, and sends it no more.
    async fn delist(&self) -> Result<()> {
        let worker = self.args.member.name.as_str();
        for list in self.manager.client.list(Resource::WORKER_LIST, "", "").await? {
            let name = key_of(&list).name;
            let action = match delisting(&list, worker) {
                Some(Operation::Delete { .. }) => {
                    format!("delete MultiKueueConfig {name}, which lists no other")
                }
                Some(_) => format!("take {worker} off MultiKueueConfig {name}"),
                None if registry::members(&list).contains(&worker) => {
                    format!("keep {worker} on MultiKueueConfig {name}, which may not be empty")
                }
                None => continue,
            };
            if !self.args.member.dry_run {
                let edit = |stored: Option<&Value>| Ok(stored.and_then(|list| delisting(list, worker)));
                registry::edit_list(self.manager, &name, edit).await?;
            }
            self.report("manager", &action);
        }
        Ok(())
    }

    async fn await_jobs(&self) -> Result<()> {
        let (name, began, mut pause) = (&self.args.member.name, Instant::now(), FIRST_POLL);
        loop {
            let workloads = self.dependents().await?;
            if workloads.is_empty() {
                return Ok(());
            }
            let shown: Vec<_> = workloads.iter().take(NAMES_SHOWN).map(Key::to_string).collect();
            let summary = format!("Workloads on {name} ({} in all): {}", workloads.len(), shown.join(", "));
            if self.args.force {
                say(format!("Not waiting for {summary}"));
                return Ok(());
            } else if self.args.member.dry_run {
                say(format!("Would wait for {summary}"));
                return Ok(());
            } else if began.elapsed() >= self.args.member.timeout {
                bail!(
                    "there are still {summary}. Repeat this when they have ended or with a longer --timeout, \
                     abandon them with --force, or keep the worker with `mkhub join`"
                );
            } else if pause == FIRST_POLL {
                say(format!("Waiting for {summary}"));
            }
            sleep(pause.min(self.args.member.timeout.saturating_sub(began.elapsed()))).await;
            pause = (pause * 2).min(LONGEST_POLL);
        }
    }

    /// The manager's Workloads that may run on the worker, or whose copies the hub has yet to remove.
    async fn dependents(&self) -> Result<BTreeSet<Key>> {
        let copies: BTreeSet<Key> = match self.worker {
            Some(worker) => match worker.client.list(Resource::WORKLOAD, "", keys::ORIGIN).await {
                // Its CRDs have been removed already.
                Err(error) if error.code() == Some(404) => BTreeSet::new(),
                listed => listed.context("cannot list the worker's Workloads")?.iter().map(key_of).collect(),
            },
            None => BTreeSet::new(),
        };
        let workloads = self.manager.client.list(Resource::WORKLOAD, "", "").await?;
        let depends = |workload: &&Value| {
            copies.contains(&key_of(workload)) || may_run_on(workload, &self.args.member.name)
        };
        Ok(workloads.iter().filter(depends).map(key_of).collect())
    }

    async fn delete(&self, cluster: &Admin, place: &str, resource: Resource, object: &Value) -> Result<()> {
        if !self.args.member.dry_run {
            cluster.delete(resource, object).await?;
        }
        self.report(place, &format!("delete {} {}", resource.kind, key_of(object)));
        Ok(())
    }

    fn report(&self, place: &str, action: &str) {
        say(format!("{place}: {}{action}", if self.args.member.dry_run { "would " } else { "" }));
    }
}

/// A list may not be empty, so the last worker takes it along, provided that `join` made it.
fn delisting(list: &Value, worker: &str) -> Option<Operation> {
    let (own, others): (Vec<_>, Vec<_>) =
        registry::members(list).into_iter().partition(|name| *name == worker);
    if own.is_empty() {
        None
    } else if others.is_empty() {
        let uid = list.text("/metadata/uid")?.to_owned();
        let version = list.text("/metadata/resourceVersion").map(str::to_owned);
        marks::is_ours(list).then_some(Operation::Delete { uid, version, foreground: false })
    } else {
        Some(registry::relisting(list, &others))
    }
}

fn may_run_on(workload: &Value, worker: &str) -> bool {
    let Ok(status) = WorkloadStatus::deserialize(workload.at("/status")) else {
        return workload.at("/status/clusterName") == worker;
    };
    is_bound_to(&status, worker)
}
