//! Kueue's own examples, from the folder that `MKHUB_KUEUE_EXAMPLES` names. Each file with a job is one test.

use std::path::{Path, PathBuf};

use super::rig::prelude::*;
use super::{samples, topology};

pub const FOLDER_VARIABLE: &str = "MKHUB_KUEUE_EXAMPLES";
/// The level that the examples require, if any.
const RACK: &str = "cloud.provider.com/topology-rack";

const CLAIM_TEMPLATE: Resource =
    Resource::new("resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates");

/// `None` if no folder is named.
pub fn tests() -> Result<Option<Vec<Test>>> {
    let Some(folder) = std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from) else { return Ok(None) };
    let mut tests = Vec::new();
    for file in yaml_files(&folder).with_context(|| format!("cannot read {}", folder.display()))? {
        tests.extend(test_of(&folder, &file).with_context(|| format!("cannot read {}", file.display()))?);
    }
    ensure!(!tests.is_empty(), "{} has no example of a job", folder.display());
    Ok(Some(tests))
}

/// `None` if the file has no job. The queues that it may define are left out.
fn test_of(folder: &Path, file: &Path) -> Result<Option<Test>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(&std::fs::read_to_string(file)?)?;
    let jobs: Vec<Value> = documents.iter().filter_map(as_job).collect();
    let Some(first) = jobs.first() else { return Ok(None) };
    let queue =
        first["metadata"]["labels"][objects::QUEUE_LABEL].as_str().context("it names no queue")?.to_owned();

    let mut kind = samples::of(text(first, "/kind"));
    let claim_templates = documents.into_iter().filter(|document| document["kind"] == CLAIM_TEMPLATE.kind);
    kind.on_every_cluster.extend(claim_templates.map(|template| (CLAIM_TEMPLATE, template)));
    let racked_queue = first.to_string().contains(RACK).then(|| queue.clone());
    let stage =
        Stage::new("example", Phase::Calm, move |t| Box::pin(run(t, jobs.clone(), racked_queue.clone())));
    let name = file.strip_prefix(folder)?.with_extension("").display().to_string().replace('/', "::");
    Ok(Some(Test { queue, ..Test::new(kind, &format!("examples::{name}"), vec![stage]) }))
}

fn as_job(document: &Value) -> Option<Value> {
    match text(document, "/kind") {
        // As `kubectl create job --from` does. Another test covers the schedule.
        "CronJob" => {
            let identity = json!({"kind": "Job", "metadata": {"name": "now"}});
            Some(merged(document["spec"]["jobTemplate"].clone(), &identity))
        }
        // The default that the operator's own webhook would set.
        "LeaderWorkerSet" => {
            Some(merged(json!({"spec": {"rolloutStrategy": {"type": "RollingUpdate"}}}), document))
        }
        kind => samples::find(kind).map(|_| document.clone()),
    }
}

async fn run(t: &Space<'_>, jobs: Vec<Value>, racked_queue: Option<String>) -> Result<()> {
    if let Some(queue) = &racked_queue {
        topology::add_one_host(t, queue, RACK).await?;
    }
    // A job that requests no CPU would fit on `b` too.
    t.drain(t.b).await?;
    for mut job in jobs {
        adapt_pods(&mut job);
        t.jobs(t.manager).create(job).await?;
    }
    t.await_running(t.a).await?;
    if racked_queue.is_some() {
        topology::ensure_placed(t).await?;
    }
    t.end(t.a).await
}

/// The default grace period would have each example wait half a minute for its pods to go. And Kubernetes
/// refuses a pod that requests a GPU without a limit, as one example's do.
fn adapt_pods(value: &mut Value) {
    match value {
        Value::Object(pod) if pod.contains_key("containers") => {
            pod.insert("terminationGracePeriodSeconds".to_owned(), json!(1));
            for container in pod["containers"].as_array_mut().into_iter().flatten() {
                if let Some(gpus) = container.pointer("/resources/requests/nvidia.com~1gpu").cloned() {
                    container["resources"]["limits"][topology::GPU] = gpus;
                }
            }
        }
        Value::Object(fields) => fields.values_mut().for_each(adapt_pods),
        Value::Array(entries) => entries.iter_mut().for_each(adapt_pods),
        _ => {}
    }
}

fn yaml_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(yaml_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "yaml") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
