//! A request that is not served, as a Kubernetes Status.

use http::StatusCode;
use serde_json::{Value, json};

use crate::api::patch::JsonPath;
use crate::cluster::Error;
use crate::runtime::http::{Reply, reply};
use crate::runtime::reviews::User;

#[derive(Debug)]
pub struct Refusal {
    pub code: StatusCode,
    pub message: String,
    /// Names the object that is missing, which tells that from a path that is not served.
    details: Value,
}

impl Refusal {
    pub fn new(code: StatusCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), details: json!({}) }
    }

    pub fn not_found(kind: &str, name: &str) -> Self {
        let message = format!("{kind} {name:?} not found");
        Self { code: StatusCode::NOT_FOUND, message, details: json!({"kind": kind, "name": name}) }
    }

    pub fn forbidden(user: &User, permission: &Value) -> Self {
        let [verb, resource, subresource, namespace] = ["/verb", "/resource", "/subresource", "/namespace"]
            .map(|field| permission.at("/resourceAttributes").text(field).unwrap_or_default());
        let scope = match namespace {
            "" => "at the cluster scope".to_owned(),
            _ => format!("in the namespace {namespace:?}"),
        };
        let resource = format!("{resource}/{subresource}");
        let what = format!("{verb} resource {:?} {scope}", resource.trim_end_matches('/'));
        Self::new(StatusCode::FORBIDDEN, format!("User {:?} cannot {what} on the manager", user.name))
    }

    pub fn unreviewed(error: Error) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, format!("mkhub cannot review the request: {error}"))
    }

    /// For an error of the hub's own request to a worker.
    pub fn by_worker(worker: &str, error: Error) -> Self {
        match error {
            Error::Status { code: code @ StatusCode::FORBIDDEN, message, .. } => Self::new(
                code,
                format!(
                    "the hub lacks a permission on {worker}, which an administrator grants by repeating `mkhub join`: {message}"
                ),
            ),
            // Such as for a container that has not started.
            Error::Status { code: code @ StatusCode::BAD_REQUEST, message, .. } => Self::new(code, message),
            error => Self::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the hub cannot read from {worker}: {error}"),
            ),
        }
    }

    pub fn into_reply(self) -> Reply {
        let reason = match self.code {
            StatusCode::GATEWAY_TIMEOUT => "Timeout".to_owned(),
            code => code.canonical_reason().unwrap_or_default().replace(' ', ""),
        };
        let status = json!({"apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": self.code.as_u16(), "reason": reason, "message": self.message, "details": self.details});
        reply(self.code, "application/json", status.to_string())
    }
}
