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

use super::{edits, jobs, owners, pods};
use crate::api::Workload;
use crate::api::patch::JsonPath;
use crate::queueing::webhooks;
use crate::runtime::Shared;
use crate::runtime::http::{PATIENCE, Reply, reply, text};

pub const DEFAULTING: &str = "/default";
pub const VALIDATION: &str = "/validate";
pub const EDIT: &str = "/edit";
pub const PART: &str = "/part";
pub const PART_DELETION: &str = "/part-deletion";
pub const POD_CHARGE: &str = "/pod-charge";
pub const RESIZE: &str = "/resize";
pub const SCALE: &str = "/scale";
pub const ELASTIC_POD: &str = "/elastic-pod";
pub const SET_STATUS: &str = "/set-status";
pub const IN_USE: &str = "/in-use";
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
        DEFAULTING => jobs::default(&shared, request).await.map(|new| difference(request, new)),
        EDIT => edits::default(&shared, request).await.map(|new| difference(request, new)),
        PART => edits::validate_part(&shared, request).await.map(|()| None),
        PART_DELETION => owners::validate_deletion(&shared, request).await.map(|()| None),
        POD_CHARGE => pods::validate(&shared, request).await.map(|()| None),
        RESIZE => edits::validate_resize(&shared, request).await.map(|()| None),
        SCALE => edits::validate_scale(&shared, request).await.map(|()| None),
        ELASTIC_POD => Ok(difference(request, Some(jobs::label_elastic_pod(request)))),
        SET_STATUS => Ok(difference(request, jobs::keep_status_of_copy(&shared, request))),
        IN_USE => Ok(difference(request, Some(webhooks::with_finalizer(request.at("/object").clone())))),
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

fn difference(request: &Value, new: Option<Value>) -> Option<json_patch::Patch> {
    Some(json_patch::diff(request.at("/object"), &new?)).filter(|patch| !patch.is_empty())
}

fn validate(shared: &Shared, request: &Value) -> Result<(), String> {
    let (new, old) = (request.at("/object"), request.at("/oldObject"));
    if let Some(kind) = jobs::kind_of(shared, request) {
        return jobs::validate(shared, kind, old, new);
    }
    match request.text("/kind/kind").unwrap_or_default() {
        "Workload" => check(old, new, |old: Option<&Workload>, new| {
            webhooks::validate_gates(&shared.config, old.map(|old| &old.metadata), &new.metadata)?;
            webhooks::validate_workload(old, new)
        }),
        "ClusterQueue" => check(old, new, webhooks::validate_cluster_queue),
        "Cohort" => check(old, new, webhooks::validate_cohort),
        "ResourceFlavor" => check(old, new, webhooks::validate_flavor),
        _ => Ok(()),
    }
}

/// An old object that cannot be read counts as none.
fn check<T: DeserializeOwned>(
    old: &Value,
    new: &Value,
    rules: impl Fn(Option<&T>, &T) -> Result<(), String>,
) -> Result<(), String> {
    rules(decode::<Option<T>>(old).ok().flatten().as_ref(), &decode(new)?)
}

pub(super) fn decode<T: DeserializeOwned>(json: &Value) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| error.to_string())
}
