//! What the user may see and do. It decides only what is offered: the API server judges each request.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dashmap::DashMap;
use tokio::time::{Instant, timeout};

use crate::api::{Key, Resource};
use crate::cluster::Client;

const REMEMBERED_FOR: Duration = Duration::from_secs(30);
const MOST_REMEMBERED: usize = 4096;
/// A page goes out without a button rather than wait longer.
const PATIENCE: Duration = Duration::from_secs(1);

/// A verb and its object.
type Question = (&'static str, Resource, Key);

pub struct Rights {
    client: Client,
    /// With the time of asking.
    answers: Arc<DashMap<Question, (bool, Instant)>>,
}

/// `None` for all of them.
pub async fn visible_namespace(
    client: &Client,
    wanted: Option<String>,
    of_context: &str,
) -> Result<Option<String>> {
    let may_list = async |namespace: &str| {
        let answer = client.may("list", Resource::WORKLOAD, &Key::new(namespace, "")).await;
        answer.context("cannot ask the manager what you may see")
    };
    if wanted.is_none() && may_list("").await? {
        return Ok(None);
    }
    let namespace =
        wanted.unwrap_or_else(|| if of_context.is_empty() { "default" } else { of_context }.into());
    ensure!(
        may_list(&namespace).await?,
        "you may not list Workloads in namespace {namespace}; name yours with -n"
    );
    Ok(Some(namespace))
}

impl Rights {
    pub fn new(client: Client) -> Self {
        Self { client, answers: Arc::default() }
    }

    /// Most roles name no objects, so one answer serves for them all.
    pub async fn may(&self, verb: &'static str, resource: Resource, key: &Key) -> bool {
        self.ask((verb, resource, Key::new(&key.namespace, ""))).await
            || self.ask((verb, resource, key.clone())).await
    }

    /// An old answer stands until the new one has come.
    async fn ask(&self, question: Question) -> bool {
        let known = self.answers.get(&question).map(|entry| *entry);
        let was_allowed = known.is_some_and(|(is_allowed, _)| is_allowed);
        if known.is_some_and(|(_, asked_at)| asked_at.elapsed() < REMEMBERED_FOR) {
            return was_allowed;
        }
        if self.answers.len() >= MOST_REMEMBERED {
            self.answers.clear();
        }
        self.answers.insert(question.clone(), (was_allowed, Instant::now()));
        let (client, answers) = (self.client.clone(), self.answers.clone());
        let asking = tokio::spawn(async move {
            let is_allowed = client.may(question.0, question.1, &question.2).await.unwrap_or(was_allowed);
            answers.insert(question, (is_allowed, Instant::now()));
            is_allowed
        });
        if known.is_some() { was_allowed } else { matches!(timeout(PATIENCE, asking).await, Ok(Ok(true))) }
    }
}
