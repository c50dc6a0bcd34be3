//! Giving workers up, for `drain --out-of-service` and `leave --force`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use tokio::time::{Instant, timeout};

use super::admin::Admin;
use super::terminal::say;
use crate::api::earlier_run;
use crate::api::patch::to_json;
use crate::api::{Key, MultiKueueCluster, Operation, Resource, Workload, keys};
use crate::overview::{self, JobName, UnaccountedCopies, counted};
use crate::store::Store;
use crate::user::reading::{self, LiveStore};

/// The Secret that a placeholder names, and by which it is known.
const NO_SECRET: &str = "mkhub-out-of-service-placeholder";

pub struct OutOfService<'a> {
    pub manager: &'a Admin,
    pub workers: &'a [String],
    pub reason: &'a str,
    /// Whether `reason` also replaces one that was given before.
    pub is_reason_new: bool,
    pub dry_run: bool,
    /// How long the hub has to give the jobs up. With zero, nothing is waited for.
    pub patience: Duration,
}

impl OutOfService<'_> {
    pub async fn run(&self) -> Result<()> {
        let watches = Vec::from([Resource::WORKER, Resource::WORKLOAD].map(|it| reading::within(it, None)));
        let mut store = Store::default();
        for watch in &watches {
            reading::read(&self.manager.client, watch, &mut store).await?;
        }
        // All are looked up first, so that a misspelt name changes nothing.
        for name in self.workers {
            let is_known =
                store.named::<MultiKueueCluster>(name).is_some() || !jobs_on(&store, name).is_empty();
            ensure!(is_known, "there is no worker named {name}, and no job waits for one");
        }
        for name in self.workers {
            name_risks(&store, name);
            self.mark(name, store.named(name)).await?;
        }
        drop(store);
        if self.dry_run || self.patience.is_zero() {
            return Ok(());
        }
        let mut live =
            LiveStore::open(&self.manager.client, watches).await.context("cannot watch the manager")?;
        self.await_release(&mut live).await?;
        for name in self.workers {
            say(format!("no job waits for {name}"));
            if let Some(cluster) = live.store.named(name).filter(|cluster| is_placeholder(cluster)) {
                self.manager.delete(Resource::WORKER, &to_json(cluster)).await?;
            }
        }
        Ok(())
    }

    async fn mark(&self, name: &str, cluster: Option<&MultiKueueCluster>) -> Result<()> {
        let given = cluster.and_then(|cluster| cluster.metadata.annotation(keys::OUT_OF_SERVICE));
        if given.is_some_and(|given| given == self.reason || !self.is_reason_new) {
            say(format!("{name} already marked out of service"));
            return Ok(());
        }
        let (resource, annotations) = (Resource::WORKER, json!({keys::OUT_OF_SERVICE: self.reason}));
        let operation = match cluster {
            Some(cluster) => Operation::Patch(
                json!({"metadata": {"uid": cluster.metadata.uid, "annotations": annotations}}),
            ),
            // Only a MultiKueueCluster can carry the mark.
            None => Operation::Create(json!({
                "apiVersion": resource.api_version,
                "kind": resource.kind,
                "metadata": {"name": name, "annotations": annotations},
                "spec": {"clusterSource": {"kubeConfig": {"locationType": "Secret", "location": NO_SECRET}}},
            })),
        };
        if !self.dry_run {
            let outcome = self.manager.client.perform(resource, &Key::global(name), &operation).await;
            outcome.with_context(|| format!("cannot write MultiKueueCluster {name}"))?;
        }
        let place = if cluster.is_none() { ", in a placeholder MultiKueueCluster" } else { "" };
        say(format!("{name} marked out of service{place}{}", if self.dry_run { " (dry run)" } else { "" }));
        Ok(())
    }

    async fn await_release(&self, live: &mut LiveStore) -> Result<()> {
        let began = Instant::now();
        loop {
            let left: usize = self.workers.iter().map(|name| jobs_on(&live.store, name).len()).sum();
            if left == 0 && live.outage.is_none() {
                return Ok(());
            }
            for name in self.workers {
                let cluster = live.store.named::<MultiKueueCluster>(name);
                let mark = cluster.and_then(|cluster| cluster.metadata.annotation(keys::OUT_OF_SERVICE));
                ensure!(mark.is_some(), "{name} is no longer marked out of service");
            }
            let patience = self.patience.saturating_sub(began.elapsed());
            match timeout(patience, live.changed()).await {
                Ok(outcome) if !patience.is_zero() => outcome?,
                _ => bail!(
                    "no hub has given up {} yet; is mkhub running on the manager? The mark stays; repeat this to finish",
                    counted(left, "job")
                ),
            }
        }
    }
}

pub fn is_placeholder(cluster: &MultiKueueCluster) -> bool {
    cluster.spec.cluster_source.kube_config.as_ref().is_some_and(|source| source.location == NO_SECRET)
}

fn name_risks(store: &Store, worker: &str) {
    for (job, workload) in jobs_on(store, worker) {
        let risk = if workload.metadata.is_deleting() || workload.status.is_finished() {
            format!("may go on running on {worker}")
        } else if overview::cluster_of(workload).is_some_and(|host| host == worker)
            || earlier_run::workers(&workload.status).any(|name| name == worker)
        {
            format!("may run twice: it starts elsewhere even if it still runs on {worker}")
        } else {
            // It is only offered there, or has failed over already.
            continue;
        };
        say(format!("{job} in {} {risk}", job.namespace));
    }
    if let Some(copies) = store.named(worker).and_then(UnaccountedCopies::of) {
        say(format!("{copies}. They are removed if it answers"));
    }
}

fn jobs_on<'a>(store: &'a Store, worker: &str) -> BTreeMap<JobName, &'a Workload> {
    let workloads = store.all().filter(|workload| overview::depends_on(workload, worker));
    workloads.map(|workload| (JobName::of(workload), workload)).collect()
}
