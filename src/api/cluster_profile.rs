//! The Cluster Inventory API's ClusterProfile, cut down to how a cluster is reached.

use serde::Deserialize;
use serde_json::Value;

use super::{Meta, or_default};

#[derive(Deserialize)]
pub struct ClusterProfile {
    pub metadata: Meta,
    #[serde(default, deserialize_with = "or_default")]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[serde(deserialize_with = "or_default")]
    access_providers: Vec<Access>,
    /// The deprecated name of the same list.
    #[serde(deserialize_with = "or_default")]
    credential_providers: Vec<Access>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Access {
    name: String,
    cluster: Value,
}

impl ClusterProfile {
    /// The kubeconfig `cluster` entry that goes with a provider. It has not been vetted.
    pub fn cluster_for(&self, provider: &str) -> Option<&Value> {
        let mut all = self.status.access_providers.iter().chain(&self.status.credential_providers);
        all.find(|access| access.name == provider).map(|access| &access.cluster)
    }
}
