//! Stands in for schedulers and kubelets: pods are bound, change phase and take their grace period to end,
//! and no container runs.
//! On kind they are real, and this only notes their starts and tells them when to exit.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::api::{Api, Change};
use super::cluster::Cluster;
use super::kind::Node;
use super::objects::{count, items, now, object, owner, text};

/// On a pod: the seconds after which it succeeds, whatever [`Nodes::finish_pods_after`] says.
pub const RUN_SECONDS_ANNOTATION: &str = "mkhub.dev/simulated-seconds";
/// A pod that selects a node by this label is bound to the node of that name.
pub(super) const HOST_LABEL: &str = "kubernetes.io/hostname";
pub const DEFAULT_NODE: &str = "simulated";
/// A pod with this `schedulerName` is left for kube-scheduler to bind.
pub const REAL_SCHEDULER: &str = "real";

#[derive(Clone, Debug)]
pub struct PodStart {
    pub cluster: String,
    /// Tells apart two copies of a job that ran on the same cluster, one after the other.
    job_uid: String,
    pod_uid: String,
}

#[derive(Default)]
struct Ledger {
    run_time: Option<Duration>,
    obeys_sleep: bool,
    /// By namespace and job, oldest first.
    starts: HashMap<(String, String), Vec<PodStart>>,
}

pub struct Nodes {
    ledger: Arc<Mutex<Ledger>>,
    _watches: JoinSet<()>,
}

impl Nodes {
    pub(super) fn simulate<'a>(clusters: impl Iterator<Item = &'a Cluster>) -> Self {
        let (ledger, mut watches) = (Arc::<Mutex<Ledger>>::default(), JoinSet::new());
        for cluster in clusters {
            watches.spawn(run_pods(
                cluster.name.clone(),
                cluster.api.clone(),
                cluster.node().cloned(),
                ledger.clone(),
            ));
        }
        Self { ledger, _watches: watches }
    }

    /// How long pods that start from now on take to succeed. With `None`, they run until [`Self::finish`].
    pub fn finish_pods_after(&self, run_time: Option<Duration>) {
        lock(&self.ledger).run_time = run_time;
    }

    /// From now on, a pod whose command has `sleep SECONDS` takes that long.
    pub fn obey_sleep(&self) {
        lock(&self.ledger).obeys_sleep = true;
    }

    /// Ends a pod in the phase `Succeeded` or `Failed`.
    pub async fn finish(&self, cluster: &Cluster, pod: &Value, phase: &str) -> Result<()> {
        match cluster.node() {
            Some(node) => node.end_pod(&cluster.api, pod, phase).await,
            None => set_phase(&cluster.api, pod, phase).await,
        }
    }

    /// Every pod that the job has ever started, on any cluster.
    pub fn pod_starts(&self, namespace: &str, job: &str) -> Vec<PodStart> {
        lock(&self.ledger).starts.get(&(namespace.to_owned(), job.to_owned())).cloned().unwrap_or_default()
    }

    /// The cluster of each copy of the job that has started a pod, oldest first.
    pub fn runs(&self, namespace: &str, job: &str) -> Vec<String> {
        let mut seen = std::collections::HashSet::new();
        let first_of_its_copy = |start: &PodStart| seen.insert(start.job_uid.clone());
        self.pod_starts(namespace, job)
            .into_iter()
            .filter(first_of_its_copy)
            .map(|start| start.cluster)
            .collect()
    }
}

impl Ledger {
    /// Whether the pod is new.
    fn record(&mut self, cluster: &str, pod: &Value) -> bool {
        let job = (text(pod, "/metadata/namespace").to_owned(), owner(pod).to_owned());
        let (starts, pod_uid) = (self.starts.entry(job).or_default(), text(pod, "/metadata/uid"));
        let is_new = starts.iter().all(|start| start.pod_uid != pod_uid);
        if is_new {
            let job_uid = text(pod, "/metadata/ownerReferences/0/uid").to_owned();
            starts.push(PodStart { cluster: cluster.to_owned(), job_uid, pod_uid: pod_uid.to_owned() });
        }
        is_new
    }
}

async fn run_pods(cluster: String, api: Api, node: Option<Node>, ledger: Arc<Mutex<Ledger>>) {
    // By the pod's UID. A pod's next task cancels its last one.
    let mut tasks = HashMap::new();
    api.follow("Pod", |change| {
        let pod = match change {
            Change::Stored(pod) => pod,
            Change::Deleted(pod) => return drop(tasks.remove(text(&pod, "/metadata/uid"))),
        };
        let (uid, is_pending) =
            (text(&pod, "/metadata/uid").to_owned(), text(&pod, "/status/phase") == "Pending");
        let can_start = match node {
            Some(_) => !is_pending,
            None if pod["spec"]["schedulerName"] == REAL_SCHEDULER => {
                is_pending && pod["spec"]["nodeName"].is_string()
            }
            None => is_pending && items(&pod, "/spec/schedulingGates").is_empty(),
        };
        let mut ledger = lock(&ledger);
        let task = if node.is_none() && pod["metadata"]["deletionTimestamp"].is_string() {
            tokio::spawn(stop_pod(api.clone(), pod))
        } else if can_start && ledger.record(&cluster, &pod) {
            let run_time = requested_run_time(&pod)
                .or(sleep_time(&pod).filter(|_| ledger.obeys_sleep))
                .or(ledger.run_time);
            tokio::spawn(run_pod(api.clone(), node.clone(), pod, run_time))
        } else {
            return;
        };
        tasks.insert(uid, AbortOnDropHandle::new(task));
    })
    .await;
}

/// Fails when the pod is deleted meanwhile, which leaves nothing to do.
async fn run_pod(api: Api, node: Option<Node>, pod: Value, run_time: Option<Duration>) -> Result<()> {
    if node.is_none() {
        bind(&api, &pod).await?;
        set_phase(&api, &pod, "Running").await?;
    }
    let Some(run_time) = run_time else { return Ok(()) };
    tokio::time::sleep(run_time).await;
    match node {
        Some(node) => node.order_exit(&pod, "Succeeded").await,
        None => set_phase(&api, &pod, "Succeeded").await,
    }
}

/// The API server gives a grace period only to a pod that has a node. The Node itself need not exist.
async fn bind(api: &Api, pod: &Value) -> Result<()> {
    if !text(pod, "/spec/nodeName").is_empty() {
        return Ok(());
    }
    let node = pod["spec"]["nodeSelector"][HOST_LABEL].as_str().unwrap_or(DEFAULT_NODE);
    let binding = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "target": {"name": node}});
    let (namespace, name) = (text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
    api.create(&object("Binding", namespace, name, binding)).await.map(drop)
}

/// Takes a deleted pod one step on. It ignores SIGTERM, fails when its grace period is over, and then goes.
async fn stop_pod(api: Api, pod: Value) -> Result<()> {
    // It never had a node, or only a finalizer keeps it.
    if count(&pod, "/metadata/deletionGracePeriodSeconds") == 0 {
        return Ok(());
    }
    if matches!(text(&pod, "/status/phase"), "Succeeded" | "Failed") {
        // Beyond the reach of a cancellation: the API server takes two writes, and would stop after the first.
        return tokio::spawn(async move { api.remove_pod(&pod).await }).await?;
    }
    let end: Timestamp = text(&pod, "/metadata/deletionTimestamp").parse()?;
    tokio::time::sleep(Timestamp::now().duration_until(end).try_into().unwrap_or_default()).await;
    set_phase(&api, &pod, "Failed").await
}

fn requested_run_time(pod: &Value) -> Option<Duration> {
    let seconds = pod["metadata"]["annotations"][RUN_SECONDS_ANNOTATION].as_str()?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}

fn sleep_time(pod: &Value) -> Option<Duration> {
    let parts =
        ["command", "args"].into_iter().flat_map(|list| items(pod, &format!("/spec/containers/0/{list}")));
    let mut words = parts.filter_map(Value::as_str).flat_map(|part| part.split([' ', ';']));
    words.find(|word| *word == "sleep")?;
    words.next()?.parse().ok().map(Duration::from_secs)
}

async fn set_phase(api: &Api, pod: &Value, phase: &str) -> Result<()> {
    let ready = if phase == "Running" { "True" } else { "False" };
    let conditions = json!([{"type": "Ready", "status": ready, "lastTransitionTime": now()}]);
    // The UID spares a later pod of the same name, as a StatefulSet makes.
    let patch = json!({"metadata": {"uid": pod["metadata"]["uid"]}, "status": {"phase": phase, "conditions": conditions}});
    api.patch_pod_status(pod, &patch).await
}

fn lock(ledger: &Mutex<Ledger>) -> MutexGuard<'_, Ledger> {
    ledger.lock().unwrap_or_else(PoisonError::into_inner)
}
