//! Answering one AdmissionReview.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::{Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::api::patch::JsonPath;
use crate::api::{ClusterQueue, Key, Resource, Workload, keys};
use crate::cluster;
use crate::jobs::{self, Job, JobKind};
use crate::queueing::webhooks;
use crate::runtime::Shared;
use crate::runtime::http::{PATIENCE, Reply, reply, text};

pub const DEFAULTING: &str = "/default";
pub const VALIDATION: &str = "/validate";
pub const PROBE: &str = "/probe";
pub const PROBE_ANSWER: &str = "mkhub is answering";
/// An API server takes objects of up to 3 MiB, and sends the old with the new.
const BODY_LIMIT: usize = 8 << 20;

pub async fn answer(shared: Arc<Shared>, request: Request<Incoming>) -> Reply {
    let (head, body) = request.into_parts();
    let too_large = || {
        text(StatusCode::PAYLOAD_TOO_LARGE, format!("the request is larger than {} MiB", BODY_LIMIT >> 20))
    };
    if body.size_hint().lower() > BODY_LIMIT as u64 {
        return too_large();
    }
    let bytes = match timeout(PATIENCE, Limited::new(body, BODY_LIMIT).collect()).await {
        Ok(Ok(whole)) => whole.to_bytes(),
        Ok(Err(_)) => return too_large(),
        Err(_) => return text(StatusCode::REQUEST_TIMEOUT, "the request came too slowly"),
    };
    let review: Value = match serde_json::from_slice(&bytes) {
        Ok(review) => review,
        Err(error) => return text(StatusCode::BAD_REQUEST, format!("not an AdmissionReview: {error}")),
    };
    let request = review.at("/request");
    let verdict = match head.uri.path() {
        DEFAULTING => default(&shared, request).await,
        VALIDATION => validate(&shared, request).map(|()| None),
        PROBE => Err(PROBE_ANSWER.to_owned()),
        _ => return text(StatusCode::NOT_FOUND, "not found"),
    };
    let mut response = match verdict {
        Ok(None) => json!({"allowed": true}),
        Ok(Some(patch)) => {
            json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())})
        }
        Err(message) => {
            json!({"allowed": false, "status": {"code": 403, "reason": "Forbidden", "message": message}})
        }
    };
    response.put("/uid", request.text("/uid"));
    let review =
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    reply(StatusCode::OK, "application/json", review.to_string())
}

async fn default(shared: &Shared, request: &Value) -> Result<Option<json_patch::Patch>, String> {
    let Some(kind) = job_kind(request) else { return Ok(None) };
    let (original, namespace) = (request.at("/object"), request.text("/namespace").unwrap_or_default());
    let job = Job::decode(kind, original).map_err(|error| error.to_string())?;
    let queue = match job.queue_name() {
        Some(name) => Some(name),
        None => has_default_queue(shared, namespace).await?.then_some(keys::DEFAULT_QUEUE),
    };
    if queue.is_none() && !shared.config.manage_jobs_without_queue_name {
        return Ok(None);
    }
    webhooks::validate_new_job(&job, original)?;
    let is_federated = match queue.filter(|_| shared.config.gates.multi_kueue) {
        Some(name) => is_federated(shared, &Key::new(namespace, name))
            .await
            .map_err(|error| format!("cannot look up the job's queue: {error}"))?,
        None => false,
    };
    let mut defaulted = original.clone();
    webhooks::default_job(&job, &mut defaulted, queue, is_federated);
    Ok(Some(json_patch::diff(original, &defaulted)).filter(|patch| !patch.is_empty()))
}

fn validate(shared: &Shared, request: &Value) -> Result<(), String> {
    let (new, old) = (request.at("/object"), request.at("/oldObject"));
    if let Some(kind) = job_kind(request) {
        let [old, new] = [old, new].map(|json| Job::decode(kind, json).map_err(|error| error.to_string()));
        let (old, new) = (old?, new?);
        if old.queue_name().or(new.queue_name()).is_none() && !shared.config.manage_jobs_without_queue_name {
            return Ok(());
        }
        let has_default_queue =
            shared.routes.contains_key(&Key::new(&new.metadata.namespace, keys::DEFAULT_QUEUE));
        return webhooks::validate_job_update(&old, &new, has_default_queue);
    }
    match request.text("/kind/kind").unwrap_or_default() {
        "Workload" => webhooks::validate_workload(
            decode::<Option<Workload>>(old).ok().flatten().as_ref(),
            &decode(new)?,
        ),
        "ClusterQueue" => webhooks::validate_cluster_queue(&decode(new)?),
        "Cohort" => webhooks::validate_cohort(&decode(new)?),
        "ResourceFlavor" => webhooks::validate_flavor(&decode(new)?),
        _ => Ok(()),
    }
}

fn job_kind(request: &Value) -> Option<&'static dyn JobKind> {
    let is_it = |resource: Resource| {
        request.at("/kind/kind") == resource.kind && request.at("/kind/group") == resource.group()
    };
    jobs::KINDS.iter().copied().find(|kind| is_it(kind.resource()))
}

fn decode<T: DeserializeOwned>(json: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| error.to_string())
}

async fn has_default_queue(shared: &Shared, namespace: &str) -> Result<bool, String> {
    let key = Key::new(namespace, keys::DEFAULT_QUEUE);
    if shared.status.is_synced() {
        return Ok(shared.routes.contains_key(&key));
    }
    let queue = shared.client.get(Resource::LOCAL_QUEUE, &key).await;
    queue.map(|queue| queue.is_some()).map_err(|error| format!("cannot look up the default queue: {error}"))
}

/// `managedBy` can never be changed, so a queue that the watches have yet to bring is read directly.
async fn is_federated(shared: &Shared, local_queue: &Key) -> Result<bool, cluster::Error> {
    if let Some(is_federated) = shared.routes.get(local_queue).and_then(|route| *route) {
        return Ok(is_federated);
    }
    let client = &shared.client;
    let local_queue = client.get(Resource::LOCAL_QUEUE, local_queue).await?.unwrap_or_default();
    let Some(name) = local_queue.text("/spec/clusterQueue") else { return Ok(false) };
    let queue = client.get(Resource::CLUSTER_QUEUE, &Key::global(name)).await?.unwrap_or_default();
    for rule in decode::<ClusterQueue>(&queue).unwrap_or_default().check_rules() {
        let check = client.get(Resource::CHECK, &Key::global(&rule.name)).await?.unwrap_or_default();
        if check.at("/spec/controllerName") == keys::MULTIKUEUE {
            return Ok(true);
        }
    }
    Ok(false)
}
