//! Growth: many jobs that wait for quota on the manager, and a restart among them.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tokio::time::sleep;

use super::page::{self, Page};
use super::rig::{BACKLOG, Rig, add_queue};
use super::singles::{self, Singles};
use super::usage::{peak_mib, resident_mib};
use crate::sandbox::objects::{FEDERATION, count};

/// Memory counts as steady after this long with nothing to do.
const REST: Duration = Duration::from_secs(10);

#[derive(Serialize)]
pub struct Backlog {
    pub jobs: usize,
    pub rss_mib: Option<f64>,
    /// Above the idle hub, since the backlog may reuse memory that the burst has freed.
    pub kib_per_job: Option<f64>,
    pub singles: Option<Singles>,
    pub plain_list_s: f64,
    pub restart_to_ready_s: f64,
    pub restart_peak_mib: Option<f64>,
    pub restart_rss_mib: Option<f64>,
    pub page: Page,
}

pub async fn measure(rig: &Rig<'_>, jobs: usize, singles: usize, idle_mib: Option<f64>) -> Result<Backlog> {
    let manager = &rig.sandbox.manager;
    add_queue(manager, BACKLOG, 0, &[FEDERATION]).await?;
    rig.submit_many(BACKLOG, jobs).await?;
    rig.until("Jobs queued", jobs, async || {
        let queue = manager.api.get("ClusterQueue", "", BACKLOG).await?;
        Ok(count(&queue, "/status/pendingWorkloads").try_into()?)
    })
    .await?;
    let rss_mib = steady_mib(rig, "after-the-backlog").await?;
    let singles = singles::measure(rig, "beside-the-backlog", singles).await?;

    rig.progress.set_message("Listing the Jobs and Workloads");
    manager.hubs.terminate(rig.hub()?).await?;
    let began = Instant::now();
    tokio::try_join!(manager.api.count("Job", ""), manager.api.count("Workload", ""))?;
    let plain_list_s = began.elapsed().as_secs_f64();
    let restart_to_ready_s = start_hub(rig).await?.as_secs_f64();
    let restart_rss_mib = steady_mib(rig, "after-the-restart").await?;
    Ok(Backlog {
        jobs,
        rss_mib,
        kib_per_job: rss_mib.zip(idle_mib).map(|(full, idle)| (full - idle) * 1024.0 / jobs as f64),
        singles,
        plain_list_s,
        restart_to_ready_s,
        restart_peak_mib: peak_mib(rig.hub()?),
        restart_rss_mib,
        page: page::measure(rig).await?,
    })
}

async fn steady_mib(rig: &Rig<'_>, marker: &str) -> Result<Option<f64>> {
    rig.await_events(marker).await?;
    rig.progress.set_message("Letting the hub's memory settle");
    sleep(REST).await;
    Ok(resident_mib(rig.hub()?))
}

/// Returns the time until it was ready.
async fn start_hub(rig: &Rig<'_>) -> Result<Duration> {
    rig.progress.set_message("Restarting the hub");
    let (hubs, config, began) = (&rig.sandbox.manager.hubs, json!({}), Instant::now());
    // `start` looks too seldom to time anything.
    let ready = async {
        while hubs.ask("/readyz").await.is_err() {
            sleep(Duration::from_millis(10)).await;
        }
        Ok(began.elapsed())
    };
    Ok(tokio::try_join!(hubs.start(&config), ready)?.1)
}
