//! The annotations that keep jobs away from a worker.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::api::patch::{JsonPath, annotation};
use crate::api::{Key, Operation, Resource, keys};
use crate::cluster::Client;

pub const NO_REASON: &str = "no reason given";
const LONGEST_REASON: usize = 256;

/// An annotation, and the value that it is to have.
pub type Mark = (&'static str, Option<String>);

/// What undoes a cordon, a drain and being out of service.
pub const CLEARED: [Mark; 4] =
    [(keys::CORDON, None), (keys::DRAIN, None), (keys::DRAIN_AFTER, None), (keys::OUT_OF_SERVICE, None)];

/// The patch that gives a MultiKueueCluster some marks.
pub struct Marking {
    key: Key,
    patch: Value,
}

pub async fn read_worker(client: &Client, name: &str) -> Result<Value> {
    let stored = client.get(Resource::WORKER, &Key::global(name)).await?;
    stored.with_context(|| format!("there is no worker named {name}"))
}

/// Without a reason, the mark keeps the one that it has.
pub fn mark(cluster: &Value, name: &'static str, reason: Option<&str>) -> Mark {
    (name, Some(reason.or(annotation(cluster, name)).unwrap_or(NO_REASON).to_owned()))
}

pub fn parse_reason(text: &str) -> Result<String, String> {
    let is_fit = (1..=LONGEST_REASON).contains(&text.len());
    is_fit.then(|| text.to_owned()).ok_or_else(|| format!("expected 1 to {LONGEST_REASON} bytes"))
}

impl Marking {
    /// `None` if it has them already.
    pub fn of(cluster: &Value, marks: Vec<Mark>) -> Option<Self> {
        let changes: Map<_, _> = marks
            .into_iter()
            .filter(|(name, value)| annotation(cluster, name) != value.as_deref())
            .map(|(name, value)| (name.to_owned(), value.into()))
            .collect();
        (!changes.is_empty()).then(|| Self {
            key: Key::of(cluster),
            patch: json!({"metadata": {"uid": cluster.at("/metadata/uid"), "annotations": changes}}),
        })
    }

    pub async fn apply(self, client: &Client) -> Result<()> {
        let outcome = client.perform(Resource::WORKER, &self.key, &Operation::Patch(self.patch)).await;
        outcome.map(drop).with_context(|| format!("cannot annotate MultiKueueCluster {}", self.key))
    }
}
