//! Asking the API server who a token's bearer is, and whether they may read the metrics.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::json;
use tokio::sync::{Mutex, Semaphore};

use super::PATH;
use crate::api::Key;
use crate::cluster::{Client, Error, now};
use crate::runtime::access_cache::{AccessCache, AccessDecision};
use crate::runtime::reviews::{self, ACCESS_REVIEW, TOKEN_REVIEW};

/// Anyone who reaches the port can cause a review, so only this many run at once.
const REVIEWS: usize = 4;
/// A scraper whose permission is withdrawn can go on for this long.
const ALLOWED_FOR: Duration = Duration::from_secs(60);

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
            access_cache: Mutex::new(AccessCache::new(ALLOWED_FOR)),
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
            let answer = self.client.may("create", resource, &Key::default()).await;
            if answer.is_ok_and(|is_allowed| !is_allowed) {
                let right = format!("create {}.{}", resource.plural, resource.group());
                tracing::warn!(
                    "metrics are not served until mkhub may {right}: apply this release's manifests"
                );
            }
        }
    }

    async fn review(&self, token: &str) -> Result<AccessDecision, Error> {
        let Some(user) = reviews::bearer_of(&self.client, token).await? else {
            return Ok(AccessDecision::Unknown);
        };
        let question = user.question(&json!({"nonResourceAttributes": {"verb": "get", "path": PATH}}));
        Ok(reviews::is_allowed(&self.client, question).await?.into())
    }
}
