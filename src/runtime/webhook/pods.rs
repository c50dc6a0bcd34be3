//! Holds a new pod of a started job back until its Workload is charged for it.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use super::edits::{job, workload};
use super::owners::{Ancestor, ancestor};
use super::review::decode;
use crate::api::patch::JsonPath;
use crate::api::{ClusterQueue, Key, Resource, Workload, keys};
use crate::jobs::{Job, LONGEST_ANCESTRY, Pod};
use crate::queueing::webhooks;
use crate::runtime::Shared;
use crate::store::UNENDED;

/// Half the API server's patience. After a refusal, the pod's controller tries again.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(50);
const DELETED: &str = "its Workload has been deleted";

pub async fn validate(shared: &Shared, request: &Value) -> Result<(), String> {
    let pod = job(&Pod, request.at("/object"))?;
    let is_trial = request.at("/dryRun") == true;
    let Some(workload) = own_workload(shared, &pod).await?.filter(|_| !is_trial) else { return Ok(()) };
    let (name, deadline) = (workload.metadata.name.clone(), Instant::now() + LONGEST_WAIT);
    await_charge(shared, &pod, workload, deadline).await?;
    if webhooks::is_of_a_job(&pod) { Ok(()) } else { take_place(shared, &pod, &name, deadline).await }
}

/// `None` if the pod is no queued job's. Its template may have been copied from one, marks and all.
async fn own_workload(shared: &Shared, pod: &Job) -> Result<Option<Workload>, String> {
    let (meta, name) = (&pod.metadata, pod.metadata.annotation(keys::POD_WORKLOAD).unwrap_or_default());
    let (named, mut part) = (workload(shared, pod, name).await?, None::<Box<Job>>);
    // A part may name a queue too, as a RayJob's cluster does.
    for _ in 0..LONGEST_ANCESTRY {
        match ancestor(shared, &meta.namespace, part.as_deref().unwrap_or(pod)).await? {
            Ancestor::Queued(job)
                if named.as_ref().is_some_and(|it| it.metadata.is_owned_by(&job.metadata.uid)) =>
            {
                return Ok(named);
            }
            Ancestor::Queued(job) => part = Some(job),
            Ancestor::Gone(..) if named.is_none() => break,
            Ancestor::Unknown | Ancestor::Gone(..) => return Ok(named),
            Ancestor::Nobody if part.is_some() => break,
            Ancestor::Nobody | Ancestor::External => return Ok(None),
        }
    }
    Err(format!("{name:?} is not the Workload of a job above it"))
}

async fn take_place(shared: &Shared, pod: &Job, name: &str, deadline: Instant) -> Result<(), String> {
    let _turn =
        timeout_at(deadline, shared.counting.lock()).await.map_err(|_| "too many pods are being counted")?;
    let labels = format!("{}={}", keys::POD_SET, pod.metadata.label(keys::POD_SET).unwrap_or_default());
    let namespace = Key::new(&pod.metadata.namespace, "");
    loop {
        let stored = workload(shared, pod, name).await?.ok_or(DELETED)?;
        let others = shared.client.list_metadata(Resource::POD, &namespace, (&labels, UNENDED)).await;
        let others = others.map_err(|error| format!("cannot look up its Workload's pods: {error}"))?;
        let place = webhooks::take_place(pod, &stored, &others, Timestamp::now().into())?;
        let Some(write) = place.write else { return place.verdict };
        match shared.client.perform(Resource::WORKLOAD, &write.target.key, &write.operation).await {
            Err(error) if error.code() == Some(409) && Instant::now() < deadline => {}
            reply => {
                return place
                    .verdict
                    .and(reply.map(drop).map_err(|error| format!("cannot count it: {error}")));
            }
        }
    }
}

/// Only the leader knows what quota is free, so it is asked by way of the Workload.
async fn await_charge(
    shared: &Shared,
    pod: &Job,
    mut stored: Workload,
    deadline: Instant,
) -> Result<(), String> {
    if webhooks::awaited_charge(&shared.config, pod, &stored, None)?.is_none() {
        return Ok(());
    }
    let (queue, mut why) = (cluster_queue(shared, &stored).await?, String::new());
    loop {
        let awaited = webhooks::awaited_charge(&shared.config, pod, &stored, Some(&queue))?;
        let (Some(added), name) = (awaited, &stored.metadata.name) else { return Ok(()) };
        if Instant::now() >= deadline {
            return Err(format!(
                "it requests more than its template, which its Workload {name} is not charged yet{why}"
            ));
        }
        if let Some(write) = added.record(&stored.metadata) {
            let reply = shared.client.perform(Resource::WORKLOAD, &write.target.key, &write.operation).await;
            why = reply.err().map(|error| format!(": {error}")).unwrap_or_default();
        }
        sleep(PAUSE).await;
        stored = workload(shared, pod, name).await?.ok_or(DELETED)?;
    }
}

async fn cluster_queue(shared: &Shared, workload: &Workload) -> Result<ClusterQueue, String> {
    let name = workload.status.cluster_queue();
    let name = name.ok_or_else(|| format!("its Workload {} holds no quota", workload.metadata.name))?;
    let stored = shared.client.get(Resource::CLUSTER_QUEUE, &Key::global(name)).await;
    let stored = stored.map_err(|error| format!("cannot look up its ClusterQueue: {error}"))?;
    stored.map_or(Ok(ClusterQueue::default()), |json| decode(&json))
}
