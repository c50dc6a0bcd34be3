//! Creates, on every cluster, the queues and whatever else the jobs name.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::{DEFAULT_NAMESPACE, DEFAULT_QUEUE};
use crate::sandbox::objects::{self, FEDERATION, PRIORITY_LABEL, QUEUE_LABEL, object, text};
use crate::sandbox::{Cluster, Sandbox};

const CLUSTER_QUEUE: &str = "demo";

/// The quotas are the manager's and each worker's.
pub async fn create(
    sandbox: &Sandbox,
    jobs: &[Value],
    [whole, each]: [Vec<(&str, String)>; 2],
) -> Result<()> {
    let on_manager = objects::cluster_queue(CLUSTER_QUEUE, &whole, &[FEDERATION]);
    let on_worker = objects::cluster_queue(CLUSTER_QUEUE, &each, &[]);
    let workers = sandbox.workers.iter().map(|worker| prepare(worker, &on_worker, jobs));
    try_join_all(workers.chain([prepare(&sandbox.manager, &on_manager, jobs)])).await.map(drop)
}

async fn prepare(cluster: &Cluster, cluster_queue: &Value, jobs: &[Value]) -> Result<()> {
    let mut queues: BTreeSet<_> =
        jobs.iter().map(|job| (text(job, "/metadata/namespace"), label(job, QUEUE_LABEL))).collect();
    queues.insert((DEFAULT_NAMESPACE, DEFAULT_QUEUE));

    let mut wanted = vec![cluster_queue.clone()];
    wanted.extend(cluster.api.is_empty("ResourceFlavor", "").await?.then(objects::flavor));
    wanted.extend(class_stand_ins(jobs));
    for (namespace, queue) in &queues {
        wanted.extend([objects::namespace(namespace), objects::local_queue(namespace, queue, CLUSTER_QUEUE)]);
    }
    wanted.extend(service_accounts(jobs));
    for object in &wanted {
        let failure =
            || format!("cannot create {} {:?}", text(object, "/kind"), text(object, "/metadata/name"));
        cluster.api.apply(object).await.map_err(super::output::escaped_error).with_context(failure)?;
    }
    for (namespace, queue) in queues {
        cluster.api.await_true("LocalQueue", namespace, queue, "Active").await?;
    }
    Ok(())
}

/// The classes that the jobs' own cluster would have. Their real values are unknown, so none outranks another.
fn class_stand_ins(jobs: &[Value]) -> impl Iterator<Item = Value> {
    let classes = jobs.iter().flat_map(|job| {
        [
            ("WorkloadPriorityClass", label(job, PRIORITY_LABEL)),
            ("PriorityClass", text(job, "/spec/template/spec/priorityClassName")),
            ("RuntimeClass", text(job, "/spec/template/spec/runtimeClassName")),
        ]
    });
    classes.collect::<BTreeSet<_>>().into_iter().filter_map(|(kind, name)| match kind {
        _ if name.is_empty() => None,
        "PriorityClass" if name.starts_with("system-") => None,
        "RuntimeClass" => Some(object(kind, "", name, json!({"handler": "simulated"}))),
        _ => Some(object(kind, "", name, json!({"value": 0}))),
    })
}

/// A pod is refused unless the ServiceAccount that it names exists.
fn service_accounts(jobs: &[Value]) -> impl Iterator<Item = Value> {
    jobs.iter().map(|job| {
        let mut names = ["serviceAccountName", "serviceAccount"]
            .into_iter()
            .filter_map(|field| job["spec"]["template"]["spec"][field].as_str());
        let name = names.find(|name| !name.is_empty()).unwrap_or("default");
        object("ServiceAccount", text(job, "/metadata/namespace"), name, json!({}))
    })
}

fn label<'a>(job: &'a Value, key: &str) -> &'a str {
    job["metadata"]["labels"][key].as_str().unwrap_or_default()
}
