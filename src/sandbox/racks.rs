//! Nodes in blocks and racks, and the flavor that has them.

use anyhow::Result;
use serde_json::{Value, json};

use super::Cluster;
use super::nodes::HOST_LABEL;
use super::objects::{now, object};

pub const BLOCK: &str = "example.com/block";
pub const RACK: &str = "example.com/rack";
const TOPOLOGY: &str = "racks";
const FLAVOR_LABEL: &str = "example.com/flavor";

impl Cluster {
    /// Makes a flavor whose nodes are grouped by block, rack and host.
    pub async fn add_racked_flavor(&self, flavor: &str) -> Result<()> {
        let levels = [BLOCK, RACK, HOST_LABEL].map(|label| json!({"nodeLabel": label}));
        self.api.apply(&object("Topology", "", TOPOLOGY, json!({"spec": {"levels": levels}}))).await?;
        let spec = json!({"topologyName": TOPOLOGY, "nodeLabels": {FLAVOR_LABEL: flavor}});
        self.api.apply(&object("ResourceFlavor", "", flavor, json!({"spec": spec}))).await.map(drop)
    }

    /// Adds a ready Node to that flavor.
    pub async fn add_node(
        &self,
        flavor: &str,
        [block, rack, name]: [&str; 3],
        room: &Value,
    ) -> Result<Value> {
        let labels = json!({FLAVOR_LABEL: flavor, BLOCK: block, RACK: rack, HOST_LABEL: name});
        let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": now()});
        let status = json!({"allocatable": room, "capacity": room, "conditions": [ready]});
        let node = object("Node", "", name, json!({"metadata": {"labels": labels}, "status": status}));
        // The API server taints each new Node, and no controller runs here that would undo it.
        self.api.patch("Node", &self.api.create(&node).await?, &json!({"spec": {"taints": null}})).await
    }
}
