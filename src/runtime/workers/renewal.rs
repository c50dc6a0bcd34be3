//! Replacing the token in a Secret that `mkhub join` made.
//!
//! The old token stays valid, and the Secret is written once, at the version that was read. So a
//! replica may die or be deposed at any point, and at worst one token goes unused.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::FutureExt;
use serde_json::json;
use tokio_util::task::AbortOnDropHandle;

use crate::api::patch::{JsonPath, annotation_path, to_json};
use crate::api::{Meta, Request, Resource, Time, backoff};
use crate::cluster::token::{self, Terms};
use crate::cluster::{Client, kubeconfig};
use crate::config::yaml;
use crate::runtime::leader::Leadership;

const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_mins(1);
/// Where `mkhub join` puts the token.
const TOKEN: &str = "/users/0/user/token";

/// The attempts to renew one token.
#[derive(Default)]
pub struct Attempts {
    running: Option<AbortOnDropHandle<Result<()>>>,
    count: u32,
    not_before: Time,
}

pub struct Renewal {
    pub manager: Client,
    pub leadership: Leadership,
    pub secret: Meta,
    pub kubeconfig: Vec<u8>,
    pub terms: Terms,
}

impl Attempts {
    /// Why the last attempt failed, if it has just done so.
    pub fn collect(&mut self, now: Time) -> Option<String> {
        let outcome = self.running.take_if(|task| task.is_finished())?.now_or_never()?;
        self.not_before = now + backoff(FIRST_RETRY, LONGEST_RETRY, self.count);
        self.count = self.count.saturating_add(1);
        outcome.ok()?.err().map(|error| format!("{error:#}"))
    }

    pub fn may_start(&self, now: Time) -> bool {
        self.running.is_none() && now >= self.not_before
    }

    pub fn start(&mut self, renewal: Renewal) {
        self.running = Some(AbortOnDropHandle::new(tokio::spawn(renewal.run())));
    }
}

impl Renewal {
    async fn run(self) -> Result<()> {
        let mut document = yaml::parse_document(&self.kubeconfig)?;
        let old = document.text(TOKEN).context("the kubeconfig's first user has no token")?.trim().to_owned();
        let worker = Client::new(kubeconfig::vet(&self.kubeconfig)?)?;
        let (new, grant) = self.terms.mint(&worker).await.map_err(|error| hiding(&old, error))?;

        document.put(TOKEN, new.as_str());
        let text = document.to_string();
        // A token that does not work must not replace one that does.
        let worker = Client::new(kubeconfig::vet(text.as_bytes())?)?;
        self.terms
            .confirm(&worker)
            .await
            .map_err(|error| hiding(&new, error))
            .context("trying the new token")?;

        let mut patch = json!({"data": {"kubeconfig": BASE64_STANDARD.encode(text)}});
        patch.put(&annotation_path(token::ANNOTATION), to_json(&grant).to_string());
        let Request { target, operation, .. } = Request::patch(Resource::SECRET, &self.secret, patch);
        ensure!(self.leadership.holds(), "this replica no longer leads");
        tracing::info!(secret = %target.key, expires_at = %grant.expires_at, "storing a new token");
        self.manager
            .perform(target.resource, &target.key, &operation)
            .await
            .context("storing the new token")?;
        Ok(())
    }
}

/// A worker's refusal ends up in an Event, and could quote the token.
fn hiding(token: &str, error: impl ToString) -> anyhow::Error {
    anyhow!(error.to_string().replace(token, "(token)"))
}
