//! `drain --dry-run`: which jobs would move, and which have nowhere to go.

use anyhow::Result;

use super::{Holdouts, subject};
use crate::api::Resource;
use crate::cli::routing;
use crate::cli::terminal::{remark, say};
use crate::cluster::Client;
use crate::overview::{Relocation, counted, would_move};
use crate::store::Store;
use crate::user::reading::{read_if_allowed, within};

/// `store` has the Workloads.
pub async fn show(client: &Client, mut store: Store, workers: &[String], jobs: &Holdouts) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let mut is_allowed = true;
    for resource in [Resource::WORKER, Resource::CLUSTER_QUEUE, Resource::LOCAL_QUEUE] {
        is_allowed &= read_if_allowed(client, &within(resource, None), &mut store).await?;
    }
    routing::read(client, None, &mut store, |workload| would_move(workload, workers)).await?;
    let relocations = Relocation::of_all(&store, workers).filter(|_| is_allowed);
    for ((job, worker), doing) in jobs {
        let outlook = relocations.as_ref().and_then(|all| all.get(job)).map(|it| format!("; {it}"));
        say(format!("would move {} off {worker}{}", subject(job, doing), outlook.unwrap_or_default()));
    }
    match relocations.map(|all| all.values().filter(|it| matches!(it, Relocation::Nowhere(_))).count()) {
        Some(0) => {}
        Some(stuck) => say(format!("{} would wait with nowhere to go", counted(stuck, "job"))),
        None => remark(
            "warning: to be told where the jobs can go, you must be allowed to list the queues, \
             ResourceFlavors, AdmissionChecks, MultiKueueConfigs and MultiKueueClusters",
        ),
    }
    Ok(())
}
