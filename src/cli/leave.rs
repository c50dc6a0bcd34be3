//! `mkhub leave`: undoes `mkhub join`, once no job depends on the worker.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::admin::{Admin, block_on};
use super::copies::{self, Copies, Ownership};
use super::join::{account, marks, registry};
use super::membership::Membership;
use super::out_of_service::{OutOfService, is_placeholder};
use super::presence::Presence;
use super::terminal::{remark, say};
use crate::api::patch::{JsonPath, annotation};
use crate::api::{Key, MultiKueueCluster, Operation, Resource, Workload, keys};
use crate::overview::{self, HealthSummary, UnaccountedCopies, WaitingJobs, first_few};
use crate::store::Store;
use crate::user::reading;

/// Each look lists every Workload, so looks get rarer.
const FIRST_POLL: Duration = Duration::from_millis(250);
const LONGEST_POLL: Duration = Duration::from_secs(10);
/// With `--force`, the hub has this long to give the jobs up, however short `--timeout` is.
const LEAST_PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
#[command(mut_arg("timeout", |arg| arg.help("How long to wait for the worker's jobs to end")))]
pub struct Args {
    /// The context in which you administer the worker; without it, the hub's account stays there
    #[arg(long, value_name = "CONTEXT")]
    worker_context: Option<String>,
    /// Give its jobs up, as `drain --out-of-service` does. Any that cannot be stopped there will run twice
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
        Leave { args: &args, manager: &manager, worker: worker.as_ref() }.run().await
    })
}

struct Leave<'a> {
    args: &'a Args,
    manager: &'a Admin,
    worker: Option<&'a Admin>,
}

impl Leave<'_> {
    async fn run(&self) -> Result<()> {
        let (name, manager) = (&self.args.member.name, self.manager);
        let mut cluster = manager.client.get(Resource::WORKER, &Key::global(name)).await?;
        // One that an interrupted `--force` has left is removed by giving the worker up again.
        let placeholder =
            cluster.take_if(|it| MultiKueueCluster::deserialize(&*it).is_ok_and(|it| is_placeholder(&it)));
        match &cluster {
            Some(cluster) => self.vacate(cluster).await?,
            None => self.release_unregistered(placeholder.is_some()).await?,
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

    /// Ends whatever ties a job to the worker.
    async fn vacate(&self, cluster: &Value) -> Result<()> {
        self.ensure_joined(cluster).await?;
        let (member, mkhub) = (&self.args.member, Presence::read(self.manager).await?);
        let as_hub = match self.worker {
            Some(_) => None,
            None => {
                let reached = copies::reach(self.manager, &member.manager.namespace, cluster).await;
                let warn = |error: &_| {
                    remark(format!("warning: any copies on {} stay there: {error:#}", member.name))
                };
                reached.inspect_err(warn).ok()
            }
        };
        let ownership = Ownership::read(self.manager).await?;
        let copies = self.worker.or(as_hub.as_ref()).map(|worker| Copies {
            worker,
            name: &member.name,
            ownership: &ownership,
        });
        if !mkhub.is_whole && !mkhub.is_federation {
            // Stock Kueue evicts the jobs of a worker that is on no list.
            self.await_jobs(copies.as_ref()).await?;
            self.delist().await?;
        } else if self.args.force {
            self.give_up().await?;
            self.delist().await?;
        } else {
            self.delist().await?;
            self.await_jobs(copies.as_ref()).await?;
        }
        match &copies {
            Some(copies) => self.remove_copies(copies).await,
            None => Ok(()),
        }
    }

    /// Jobs go on waiting for a worker whose MultiKueueCluster was deleted by hand.
    async fn release_unregistered(&self, has_placeholder: bool) -> Result<()> {
        let (store, name) = (self.read_manager().await?, &self.args.member.name);
        if let Some(waiting_jobs) = WaitingJobs::at(&store, name).first().filter(|_| !self.args.force) {
            bail!("{waiting_jobs}; {}", waiting_jobs.wait.fix());
        }
        let is_awaited = store.all().any(|workload| overview::depends_on(workload, name));
        if has_placeholder || (self.args.force && is_awaited) { self.give_up().await } else { Ok(()) }
    }

    async fn give_up(&self) -> Result<()> {
        let member = &self.args.member;
        let surrender = OutOfService {
            manager: self.manager,
            workers: std::slice::from_ref(&member.name),
            reason: "mkhub leave --force",
            is_reason_new: false,
            dry_run: member.dry_run,
            patience: member.timeout.max(LEAST_PATIENCE),
        };
        surrender.run().await
    }

    async fn ensure_joined(&self, cluster: &Value) -> Result<()> {
        let name = &self.args.member.name;
        ensure!(marks::is_ours(cluster), "MultiKueueCluster {name} was not made by `mkhub join`");
        if let Some((worker, joined)) = self.worker.zip(annotation(cluster, marks::CLUSTER_ID)) {
            let id = worker.cluster_id().await.context("cannot identify the worker")?;
            ensure!(id == joined, "--worker-context is not the cluster that was joined as {name}");
        }
        Ok(())
    }

    /// The hub goes on following the jobs of a worker that is on no list, and sends it no more.
    async fn delist(&self) -> Result<()> {
        let worker = self.args.member.name.as_str();
        for list in self.manager.client.list(Resource::WORKER_LIST, "", "").await? {
            let name = Key::of(&list).name;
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

    async fn await_jobs(&self, copies: Option<&Copies<'_>>) -> Result<()> {
        let (name, began, mut pause) = (&self.args.member.name, Instant::now(), FIRST_POLL);
        let mut warned = BTreeSet::new();
        loop {
            let store = self.read_manager().await?;
            let workloads = dependents(&store, name, copies).await?;
            let cluster = store.named::<MultiKueueCluster>(name);
            // Out of service, they are given up already.
            let in_service = cluster.filter(|it| it.metadata.annotation(keys::OUT_OF_SERVICE).is_none());
            let unaccounted = in_service.and_then(UnaccountedCopies::of);
            let summary = match workloads.len() {
                0 if unaccounted.is_none() => return Ok(()),
                0 => format!("unaccounted copies on {name}"),
                count => {
                    let names = first_few(workloads.iter().map(Key::to_string));
                    format!("Workloads on {name} ({count} in all): {names}")
                }
            };
            let fault = cluster.and_then(|cluster| HealthSummary::of_worker(cluster).fault());
            let fault = fault.map(|fault| format!("the hub can see no job end on {name}, which {fault}"));
            let waiting =
                WaitingJobs::at(&store, name).into_iter().map(|it| format!("{it}; {}", it.wait.fix()));
            let unaccounted = unaccounted.map(|copies| format!("{copies}; {}", copies.fix()));
            for text in fault.into_iter().chain(waiting).chain(unaccounted) {
                if warned.insert(text.clone()) {
                    remark(format!("warning: {text}"));
                }
            }
            if self.args.force {
                say(format!("Not waiting for {summary}"));
                return Ok(());
            } else if self.args.member.dry_run {
                say(format!("Would wait for {summary}"));
                return Ok(());
            } else if began.elapsed() >= self.args.member.timeout {
                bail!(
                    "there are still {summary}. Repeat this when they have ended or with a longer --timeout, \
                     give them up with --force, or keep the worker with `mkhub join`"
                );
            } else if pause == FIRST_POLL {
                say(format!("Waiting for {summary}"));
            }
            sleep(pause.min(self.args.member.timeout.saturating_sub(began.elapsed()))).await;
            pause = (pause * 2).min(LONGEST_POLL);
        }
    }

    async fn read_manager(&self) -> Result<Store> {
        let mut store = Store::default();
        for resource in [Resource::WORKER, Resource::WORKLOAD] {
            reading::read(&self.manager.client, &reading::within(resource, None), &mut store).await?;
        }
        Ok(store)
    }

    /// No hub will come back for them. Only `--force` takes a job that has not ended.
    async fn remove_copies(&self, copies: &Copies<'_>) -> Result<()> {
        for (resource, job) in copies.jobs(|job| self.args.force || job.is_finished()).await? {
            self.delete(copies.worker, copies.name, resource, &job).await?;
        }
        for workload in copies.workloads().await?.into_iter().filter(|it| self.args.force || !may_run(it)) {
            if !self.args.member.dry_run {
                copies.worker.release(Resource::WORKLOAD, workload.clone(), keys::KEEP_RESULT).await?;
            }
            self.delete(copies.worker, copies.name, Resource::WORKLOAD, &workload).await?;
        }
        Ok(())
    }

    async fn delete(&self, cluster: &Admin, place: &str, resource: Resource, object: &Value) -> Result<()> {
        if !self.args.member.dry_run {
            cluster.delete(resource, object).await?;
        }
        self.report(place, &format!("delete {} {}", resource.kind, Key::of(object)));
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

/// The Workloads that may run on the worker, or whose copies the hub has yet to remove.
async fn dependents(manager: &Store, worker: &str, copies: Option<&Copies<'_>>) -> Result<BTreeSet<Key>> {
    let bound = manager.all().filter(|workload| overview::depends_on(workload, worker));
    let mut found: BTreeSet<_> = bound.map(|workload: &Workload| workload.metadata.key()).collect();
    let Some(copies) = copies else { return Ok(found) };
    let listed = copies.worker.list_all(Resource::WORKLOAD, keys::ORIGIN).await?;
    found.extend(listed.iter().map(Key::of).filter(|key| manager.get::<Workload>(key).is_some()));
    // The hub lists an unaccounted copy some seconds late.
    found.extend(copies.workloads().await?.iter().filter(|copy| may_run(copy)).map(Key::of));
    Ok(found)
}

fn may_run(copy: &Value) -> bool {
    !Workload::deserialize(copy).is_ok_and(|copy| copy.status.is_finished() || !copy.status.has_quota())
}
