//! `--racks`: workers with GPU nodes in racks, and jobs whose pods have to share one.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::output::say;
use super::progress::Report;
use super::{DEFAULT_NAMESPACE, DEFAULT_QUEUE};
use crate::api::keys;
use crate::sandbox::objects::{FLAVOR, job, merged, owner, text};
use crate::sandbox::racks::RACK;
use crate::sandbox::{RUN_SECONDS_ANNOTATION, Sandbox};

const GPU: &str = "nvidia.com/gpu";
const NODE: [(&str, u64, &str); 4] = [(GPU, 8, ""), ("cpu", 96, ""), ("memory", 1, "Ti"), ("pods", 110, "")];
/// For each worker, how many nodes each rack has. Both have six, so quota cannot tell them apart.
const RACKS: [&[u64]; 2] = [&[2, 2, 2], &[4, 2]];
const NODES_PER_WORKER: u64 = 6;

pub const DESCRIPTION: &str =
    "Adding nodes of 8 GPUs: three racks of 2 on worker1, and racks of 4 and 2 on worker2";

/// Only one rack of the fleet can hold the first two, so one of them has to wait.
pub fn jobs() -> Vec<Value> {
    let sample = |name, pods: u32, gpus: u32, request: &str| {
        let annotations = json!({request: RACK, RUN_SECONDS_ANNOTATION: "3"});
        let spec = json!({"parallelism": pods, "completions": pods, "completionMode": "Indexed",
            "template": {"metadata": {"annotations": annotations}}});
        let mut job = merged(job(DEFAULT_NAMESPACE, name, DEFAULT_QUEUE, 8), &json!({"spec": spec}));
        job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = json!({GPU: gpus});
        job
    };
    vec![
        sample("pretrain", 4, 8, keys::REQUIRED_TOPOLOGY),
        sample("distill", 3, 8, keys::REQUIRED_TOPOLOGY),
        sample("finetune", 4, 4, keys::REQUIRED_TOPOLOGY),
        sample("evaluate", 6, 4, keys::PREFERRED_TOPOLOGY),
    ]
}

/// All that the nodes of so many workers have.
pub fn quota(workers: u64) -> Vec<(&'static str, String)> {
    NODE.iter()
        .map(|(name, amount, unit)| (*name, format!("{}{unit}", amount * NODES_PER_WORKER * workers)))
        .collect()
}

pub async fn add_nodes(sandbox: &Sandbox) -> Result<()> {
    let room = Value::from_iter(NODE.map(|(name, amount, unit)| (name, format!("{amount}{unit}"))));
    for (worker, racks) in sandbox.workers.iter().zip(RACKS) {
        worker.add_racked_flavor(FLAVOR).await?;
        for (rack, nodes) in (1..).zip(racks) {
            for node in 1..=*nodes {
                worker
                    .add_node(FLAVOR, ["b1", &format!("r{rack}"), &format!("r{rack}-n{node}")], &room)
                    .await?;
            }
        }
    }
    Ok(())
}

/// Says where each job's pods were bound, and checks those that required a rack.
pub async fn show_places(sandbox: &Sandbox, reports: &[Report]) -> Result<()> {
    for Report { job, cluster, .. } in reports {
        let Some(worker) = sandbox.workers.iter().find(|worker| worker.name == *cluster) else { continue };
        let (name, pods) =
            (text(job, "/metadata/name"), worker.api.list("Pod", text(job, "/metadata/namespace")).await?);
        let nodes = BTreeSet::from_iter(
            pods.iter().filter(|pod| owner(pod) == name).map(|pod| text(pod, "/spec/nodeName")),
        );
        let racks = BTreeSet::from_iter(nodes.iter().filter_map(|node| node.split('-').next()));
        say(format_args!("  {name} ran on {cluster}, on the nodes {}", Vec::from_iter(nodes).join(", ")));
        let is_required = job["spec"]["template"]["metadata"]["annotations"][keys::REQUIRED_TOPOLOGY] == RACK;
        ensure!(!is_required || racks.len() <= 1, "{name} required one rack, and ran in {}", racks.len());
    }
    say("");
    Ok(())
}
