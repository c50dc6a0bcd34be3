//! Asking the API server who a token's bearer is, and whether they may read the metrics.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::{Value, json};
use tokio::sync::{Mutex, Semaphore};

use super::PATH;
use super::access_cache::{AccessCache, AccessDecision};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource};
use crate::cluster::{Client, Error, now};

const TOKEN_REVIEW: Resource = Resource::new("authentication.k8s.io/v1", "TokenReview", "tokenreviews");
const ACCESS_REVIEW: Resource =
    Resource::new("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");
const OWN_ACCESS_REVIEW: Resource =
    Resource::new("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");
/// Anyone who reaches the port can cause a review, so only this many run at once.
const REVIEWS: usize = 4;

pub struct Gate {
    client: Client,
    access_cache: Mutex<AccessCache>,
    slots: Semaphore,
    is_failing: AtomicBool,
}

impl Gate {
    pub fn new(client: Client) -> Self {
        Self {
            client,
            access_cache: Mutex::default(),
            slots: Semaphore::new(REVIEWS),
            is_failing: false.into(),
        }
    }

    /// `None` if the API server would not say. That is logged once, however often it is tried.
    pub async fn judge(&self, token: &str) -> Option<AccessDecision> {
        if let Some(decision) = self.access_cache.lock().await.get(token, now()) {
            return Some(decision);
        }
        let _slot = self.slots.acquire().await;
        let reviewed = self.review(token).await;
        let was_failing = self.is_failing.swap(reviewed.is_err(), Relaxed);
        match &reviewed {
            Ok(decision) => self.access_cache.lock().await.insert(token, *decision, now()),
            Err(_) if was_failing => {}
            Err(error) => tracing::warn!(%error, "metrics are not served: cannot review a scraper's token"),
        }
        reviewed.ok()
    }

    /// Says at start-up what would otherwise show only when somebody scrapes.
    pub async fn warn_of_missing_rights(&self) {
        for resource in [TOKEN_REVIEW, ACCESS_REVIEW] {
            let wish = json!({"verb": "create", "group": resource.group(), "resource": resource.plural});
            let answer = self.ask(OWN_ACCESS_REVIEW, json!({"resourceAttributes": wish})).await;
            if answer.is_ok_and(|answer| answer.at("/status/allowed") != true) {
                let right = format!("create {}.{}", resource.plural, resource.group());
                tracing::warn!(
                    "metrics are not served until mkhub may {right}: apply this release's manifests"
                );
            }
        }
    }

    async fn review(&self, token: &str) -> Result<AccessDecision, Error> {
        let identity = self.ask(TOKEN_REVIEW, json!({"token": token})).await?;
        if identity.at("/status/authenticated") != true {
            return Ok(AccessDecision::Unknown);
        }
        let user = identity.at("/status/user");
        let question = json!({
            "user": user.at("/username"),
            "uid": user.at("/uid"),
            "groups": user.at("/groups"),
            "extra": user.at("/extra"),
            "nonResourceAttributes": {"verb": "get", "path": PATH},
        });
        let is_allowed = self.ask(ACCESS_REVIEW, question).await?.at("/status/allowed") == true;
        Ok(if is_allowed { AccessDecision::Allowed } else { AccessDecision::Forbidden })
    }

    async fn ask(&self, resource: Resource, spec: Value) -> Result<Value, Error> {
        let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "spec": spec});
        self.client.perform(resource, &Key::default(), &Operation::Create(body)).await
    }
}
