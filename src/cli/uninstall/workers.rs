//! What a manager's hub leaves on its workers, and would have removed in time.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::Value;

use super::Args;
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource, keys};
use crate::cli::admin::Admin;
use crate::cli::copies::{self, Copies, Ownership};
use crate::cli::terminal::{remark, say};
use crate::overview::counted;

/// Returns whether every worker was reached.
pub async fn tidy(args: &Args, manager: &Admin) -> Result<bool> {
    let (ownership, mut is_complete) = (Ownership::read(manager).await?, true);
    for cluster in manager.list_all(Resource::WORKER, "").await? {
        let name = &*Key::of(&cluster).name;
        let outcome = async {
            let worker = copies::reach(manager, &args.cluster.namespace, &cluster).await?;
            tidy_one(args, &Copies { worker: &worker, name, ownership: &ownership }).await
        };
        if let Err(error) = outcome.await {
            remark(format!(
                "warning: Workloads on {name} may keep the finalizer {} ({error:#}); repeat this later",
                keys::KEEP_RESULT
            ));
            is_complete = false;
        }
    }
    Ok(is_complete)
}

async fn tidy_one(args: &Args, copies: &Copies<'_>) -> Result<()> {
    let (workloads, place) = (copies.workloads().await?, format!(" on {}", copies.name));
    // While its Workload is there, the manager may lack a job's result.
    let owners = workloads.iter().flat_map(|workload| workload.items("/metadata/ownerReferences"));
    let unreported: HashSet<_> = owners.filter_map(|owner: &Value| owner.text("/uid")).collect();
    let kept = copies.jobs(|job| job.is_finished() && !unreported.contains(&*job.metadata.uid)).await?;
    args.release_all(copies.worker, Resource::WORKLOAD, workloads, keys::KEEP_RESULT, &place).await?;
    for (resource, job) in kept.iter().filter(|_| !args.dry_run) {
        copies.worker.delete(*resource, job).await?;
    }
    if !kept.is_empty() {
        say(format!("{} the copies of {}{place}", args.verb(), counted(kept.len(), "finished job")));
    }
    Ok(())
}
