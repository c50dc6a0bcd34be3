//! Throughput and cost: many jobs at once, until each is complete on the manager and no copy is left.

use std::time::Instant;

use anyhow::Result;
use futures::future::try_join_all;
use serde::Serialize;

use super::requests::{Requests, Tally};
use super::rig::{BURST, Rig};
use super::timeline::Stage;
use super::usage::cpu_ms;
use crate::sandbox::Cluster;
use crate::sandbox::objects::{is_true, items};

#[derive(Serialize)]
pub struct Burst {
    pub jobs: usize,
    pub jobs_per_s: f64,
    pub manager_cpu_ms_per_job: Option<f64>,
    pub apiserver_cpu_ms_per_job: Option<f64>,
    pub requests_to_manager: Requests,
    pub requests_to_workers: Requests,
}

pub async fn measure(rig: &Rig<'_>, jobs: usize) -> Result<Burst> {
    let (manager, workers) = (&rig.sandbox.manager, &rig.sandbox.workers);
    let hub = [rig.hub()?];
    let servers = rig.sandbox.clusters().map(Cluster::api_server_id).collect::<Result<Vec<_>>>()?;
    let (mut to_manager, mut to_workers) = (Tally::begin([manager])?, Tally::begin(workers)?);
    let reported = || rig.timeline.count(Stage::Reported);
    let (earlier, hub_before, servers_before, began) =
        (reported(), cpu_ms(&hub), cpu_ms(&servers), Instant::now());

    rig.submit_many(BURST, jobs).await?;
    rig.until("Jobs complete", jobs, async || Ok(reported() - earlier)).await?;
    for kind in ["Workload", "Job"] {
        rig.until(&format!("Workers with no {kind} left"), workers.len(), async || {
            let emptied = try_join_all(workers.iter().map(|worker| worker.api.is_empty(kind, BURST))).await?;
            Ok(emptied.into_iter().filter(|&is_empty| is_empty).count())
        })
        .await?;
    }
    let seconds = began.elapsed().as_secs_f64();
    let per_job = |before: Option<f64>, processes| Some((cpu_ms(processes)? - before?) / jobs as f64);
    let manager_cpu_ms_per_job = per_job(hub_before, &hub[..]);
    let apiserver_cpu_ms_per_job = per_job(servers_before, &servers[..]);
    to_manager.read_burst()?;
    to_workers.read_burst()?;

    rig.until("Workloads finished", jobs, async || {
        let workloads = manager.api.list("Workload", BURST).await?;
        let open = workloads
            .iter()
            .filter(|it| !is_true(it, "Finished") || !items(it, "/metadata/finalizers").is_empty());
        Ok(jobs.saturating_sub(open.count()))
    })
    .await?;
    rig.await_events("after-the-burst").await?;
    // An API server logs a request after storing its object.
    let events = manager.api.count("Event", BURST).await?;
    rig.until("Events in the audit log", events, async || {
        to_manager.read_stragglers()?;
        Ok(to_manager.events())
    })
    .await?;
    to_workers.read_stragglers()?;
    Ok(Burst {
        jobs,
        jobs_per_s: jobs as f64 / seconds,
        manager_cpu_ms_per_job,
        apiserver_cpu_ms_per_job,
        requests_to_manager: to_manager.summary(jobs, seconds),
        requests_to_workers: to_workers.summary(jobs, seconds),
    })
}
