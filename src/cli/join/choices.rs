//! The flags that a repeated `join` remembers, so that asking for a new token changes nothing else.
//!
//! They are kept on the manager, because a worker must not choose which check's jobs it gets.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Args, labels, marks};
use crate::api::keys;
use crate::api::patch::annotation;

const WEEK: u32 = 7 * 24 * 3600;

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Choices {
    pub worker_namespace: String,
    /// `None` follows the context's address.
    pub server: Option<String>,
    /// Where the hub may create and delete; everywhere if empty.
    pub namespaces: Vec<String>,
    pub check: String,
    /// `None` for a token that never expires.
    pub token_seconds: Option<u32>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// It has an annotation of its own, which people may edit.
    #[serde(skip)]
    pub cluster_queue: Option<String>,
}

impl Default for Choices {
    fn default() -> Self {
        Self {
            worker_namespace: "kueue-system".into(),
            server: None,
            namespaces: Vec::new(),
            check: "multikueue".into(),
            token_seconds: Some(WEEK),
            labels: BTreeMap::new(),
            cluster_queue: None,
        }
    }
}

impl Choices {
    /// `cluster` is the MultiKueueCluster of an earlier `join`, if there was one.
    pub fn new(args: &Args, cluster: Option<&Value>) -> Result<Self> {
        let stored = cluster.and_then(|cluster| annotation(cluster, marks::CHOICES));
        let earlier: Self = serde_json::from_str(stored.unwrap_or("{}")).with_context(|| {
            format!("the annotation {} of {} is malformed", marks::CHOICES, args.member.name)
        })?;
        let annotated = cluster.and_then(|cluster| annotation(cluster, keys::CLUSTER_QUEUE));
        let cluster_queue = args.cluster_queue.as_deref().or(annotated).filter(|_| !args.no_cluster_queue);
        let keeps_namespaces = args.namespaces.is_empty() && !args.all_namespaces;
        Ok(Self {
            worker_namespace: args.worker_namespace.clone().unwrap_or(earlier.worker_namespace),
            server: args.server.clone().or(earlier.server),
            namespaces: if keeps_namespaces { earlier.namespaces } else { args.namespaces.clone() },
            check: args.check.clone().unwrap_or(earlier.check),
            token_seconds: args.token_lifetime.or(earlier.token_seconds).filter(|_| !args.long_lived_token),
            labels: labels::wanted(&earlier.labels, cluster, &args.labels)?,
            cluster_queue: cluster_queue.map(str::to_owned),
        })
    }
}
