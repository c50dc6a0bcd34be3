//! The little that is kept of each pod: the room that it takes, and what its gate waits for.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{BETWEEN_LEVELS, Key, Meta, PodRequests, keys};
use crate::quota;

#[derive(Debug)]
pub struct NodePod {
    /// Without annotations and owners. Only a queued pod keeps its labels, which give its rank.
    pub metadata: Meta,
    pub node: Option<Arc<str>>,
    pub requests: PodRequests,
    pub has_ended: bool,
    pub queued: Option<Box<QueuedPod>>,
}

/// Of a pod that a Workload has started.
#[derive(Debug, PartialEq)]
pub struct QueuedPod {
    /// See [`crate::api::Workload::key_for_pods`].
    pub workload: Key,
    pub gates: Vec<String>,
    pub node_selector: BTreeMap<String, String>,
    pub index_offset: Option<String>,
}

impl NodePod {
    pub fn decode(pod: &Value) -> serde_json::Result<Self> {
        let meta = Meta::deserialize(pod.at("/metadata"))?;
        let workload = meta.annotation(keys::SLICE_NAME).or(meta.annotation(keys::POD_WORKLOAD));
        let queued = workload.filter(|_| meta.label(keys::POD_SET).is_some()).map(|workload| {
            let gates = pod.items("/spec/schedulingGates").iter().filter_map(|gate| gate.text("/name"));
            Box::new(QueuedPod {
                workload: Key::new(&meta.namespace, workload),
                gates: gates.map(str::to_owned).collect(),
                node_selector: Deserialize::deserialize(pod.at("/spec/nodeSelector")).unwrap_or_default(),
                index_offset: meta.annotation(keys::INDEX_OFFSET).map(str::to_owned),
            })
        });
        let (annotations, owner_references) = Default::default();
        let labels = if queued.is_some() { meta.labels.clone() } else { Default::default() };
        Ok(Self {
            metadata: Meta { labels, annotations, owner_references, ..meta },
            node: pod.text("/spec/nodeName").filter(|name| !name.is_empty()).map(Arc::from),
            requests: quota::requests_of_pod(pod)?,
            has_ended: matches!(pod.text("/status/phase"), Some("Succeeded" | "Failed")),
            queued,
        })
    }

    pub fn is_of(&self, pod_set: &str) -> bool {
        self.metadata.label(keys::POD_SET) == Some(pod_set)
    }

    pub fn gates(&self) -> &[String] {
        self.queued.as_ref().map_or(&[], |queued| &queued.gates)
    }

    /// The gate that keeps it from a node until it has been given a leaf. A Pod that was created without the
    /// topology's cannot be given that, so its admission gate serves.
    pub fn placement_gate(&self) -> Option<&'static str> {
        [keys::TOPOLOGY_GATE, keys::ADMISSION_GATE].into_iter().find(|gate| self.has_gate(gate))
    }

    /// Whether it is its turn for a leaf, as nothing else of Kueue's holds it back.
    pub fn awaits_leaf(&self) -> bool {
        let of_kueue = [keys::TOPOLOGY_GATE, keys::ADMISSION_GATE, keys::ELASTIC_JOB];
        self.placement_gate().is_some()
            && of_kueue.into_iter().filter(|gate| self.has_gate(gate)).count() == 1
            && !self.metadata.is_deleting()
    }

    /// The leaf that it has been pinned to.
    pub fn leaf(&self, levels: &[String]) -> Option<String> {
        let selector = &self.queued.as_ref().filter(|_| self.placement_gate().is_none())?.node_selector;
        let values: Option<Vec<_>> =
            levels.iter().map(|level| selector.get(level).map(String::as_str)).collect();
        Some(values?.join(BETWEEN_LEVELS))
    }

    fn has_gate(&self, gate: &str) -> bool {
        self.gates().iter().any(|name| name == gate)
    }
}
