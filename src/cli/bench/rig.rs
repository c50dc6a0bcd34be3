//! The connected federation, and the steps that the measurements share.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt};
use indicatif::ProgressBar;
use serde_json::json;
use tokio::task::JoinSet;

use super::timeline::{Stage, Timeline};
use crate::sandbox::objects::{self, FEDERATION, text};
use crate::sandbox::{Cluster, START_UP_PATIENCE, Sandbox, within};

// Each namespace has a ClusterQueue of the same name.
pub const SINGLES: &str = "singles";
pub const BURST: &str = "burst";
pub const BACKLOG: &str = "backlog";
pub const MARKERS: &str = "markers";

const QUEUE: &str = "queue";
const SUBMITTED_TOGETHER: usize = 8;
const POLL: Duration = Duration::from_millis(20);
pub const STUCK_AFTER: Duration = Duration::from_secs(120);

pub struct Rig<'a> {
    pub sandbox: &'a Sandbox,
    pub timeline: Timeline,
    pub progress: &'a ProgressBar,
    _watches: JoinSet<()>,
}

impl<'a> Rig<'a> {
    pub async fn prepare(sandbox: &'a Sandbox, delay: Duration, progress: &'a ProgressBar) -> Result<Self> {
        progress.set_message("Starting mkhub, connecting the workers and creating queues");
        sandbox.workers.iter().try_for_each(|worker| worker.link.delay(delay))?;
        // These remove finished copies at once, so that a job's cost includes that.
        sandbox.start_hubs(&json!({})).await?;
        sandbox.connect().await?;
        for namespace in [SINGLES, BURST, MARKERS] {
            let add = |cluster, checks| add_queue(cluster, namespace, super::MOST_JOBS, checks);
            let on_workers = sandbox.workers.iter().map(|worker| add(worker, &[][..]));
            try_join_all(on_workers.chain([add(&sandbox.manager, &[FEDERATION][..])])).await?;
        }
        let timeline = Timeline::default();
        Ok(Self { sandbox, progress, _watches: timeline.follow(sandbox), timeline })
    }

    /// The process id of the manager's hub.
    pub fn hub(&self) -> Result<u32> {
        self.sandbox.manager.hubs.ids().pop().context("no hub runs on the manager")
    }

    pub async fn submit(&self, namespace: &str, name: &str) -> Result<()> {
        self.timeline.note(Stage::Submitted, name);
        let created = self.sandbox.manager.api.create(&objects::job(namespace, name, QUEUE, 1)).await;
        created.map(drop).with_context(|| format!("the manager refused Job {name}"))
    }

    pub async fn submit_many(&self, namespace: &str, count: usize) -> Result<()> {
        let submit = |number| async move {
            self.progress.set_message(format!("Submitting the {namespace}: {number} of {count}"));
            self.submit(namespace, &format!("{namespace}-{number}")).await
        };
        futures::stream::iter(1..=count).map(Ok).try_for_each_concurrent(SUBMITTED_TOGETHER, submit).await
    }

    /// Waits until `probe` counts `wanted`, for as long as the count keeps changing.
    pub async fn until(
        &self,
        what: &str,
        wanted: usize,
        mut probe: impl AsyncFnMut() -> Result<usize>,
    ) -> Result<()> {
        let (mut last, mut changed_at) = (0, Instant::now());
        loop {
            self.timeline.ensure_sound()?;
            let count = probe().await?;
            if count >= wanted {
                return Ok(());
            }
            if count != last {
                (last, changed_at) = (count, Instant::now());
            }
            ensure!(
                changed_at.elapsed() < STUCK_AFTER,
                "{what}: stuck at {count} of {wanted} for {STUCK_AFTER:?}"
            );
            self.progress.set_message(format!("{what}: {count} of {wanted}"));
            tokio::time::sleep(POLL).await;
        }
    }

    /// Returns the time at which the job reached the stage.
    pub async fn reached(&self, stage: Stage, job: &str) -> Result<Instant> {
        let time = || self.timeline.time(stage, job);
        self.until(&format!("Waiting for Job {job}"), 1, async || Ok(time().iter().count())).await?;
        time().context("a job's time is lost")
    }

    /// The hub publishes Events late, but in order. So once a new job's have come, none is still queued.
    pub async fn await_events(&self, marker: &str) -> Result<()> {
        self.submit(MARKERS, marker).await?;
        self.reached(Stage::Reported, marker).await?;
        self.progress.set_message("Waiting for the last Events");
        within(START_UP_PATIENCE, "the hub has published its Events", async || {
            let events = self.sandbox.manager.api.list("Event", MARKERS).await?;
            ensure!(
                events.iter().any(|event| text(event, "/involvedObject/name") == marker),
                "Job {marker} has none"
            );
            Ok(())
        })
        .await
    }
}

pub async fn add_queue(cluster: &Cluster, namespace: &str, cpus: u64, checks: &[&str]) -> Result<()> {
    for object in [
        objects::namespace(namespace),
        objects::flavor(),
        objects::cluster_queue(namespace, &[("cpu", cpus.to_string())], checks),
        objects::local_queue(namespace, QUEUE, namespace),
    ] {
        cluster.api.apply(&object).await?;
    }
    cluster.api.await_true("LocalQueue", namespace, QUEUE, "Active").await.map(drop)
}
