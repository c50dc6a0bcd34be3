//! Finding what a MultiKueueCluster names as its source of credentials.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::api::{ClusterProfile, Key, KubeConfig, LocationType, MultiKueueCluster, Resource, Secret};
use crate::cluster::kubeconfig;
use crate::config::{AccessProvider, Config};
use crate::store::Store;

/// The reason and message of a false `Active` condition.
pub type Fault = (&'static str, String);

/// Where a worker's credentials come from. Has no `Debug`, so that they cannot reach a log.
#[derive(PartialEq)]
pub enum Origin {
    Kubeconfig(Vec<u8>),
    Profile { provider: AccessProvider, cluster: Value },
}

impl Origin {
    pub fn of(cluster: &MultiKueueCluster, store: &Store, config: &Config) -> Result<Self, Fault> {
        let source = &cluster.spec.cluster_source;
        match (&source.kube_config, &source.cluster_profile_ref) {
            (Some(source), _) => {
                from_kubeconfig(source, store, config).map_err(|why| fault("BadKubeConfig", why))
            }
            (None, Some(_)) if !config.gates.cluster_profile => Err(fault(
                "MultiKueueClusterProfileFeatureDisabled",
                "the MultiKueueClusterProfile feature gate is disabled",
            )),
            (None, Some(profile)) => {
                from_profile(&profile.name, store, config).map_err(|why| fault("BadClusterProfile", why))
            }
            (None, None) => Err(fault("BadKubeConfig", "spec.clusterSource is empty")),
        }
    }

    /// A profile's settings lack credentials, which its program supplies later.
    pub fn vet(&self) -> Result<kube::Config, Fault> {
        match self {
            Self::Kubeconfig(text) => {
                kubeconfig::vet(text).map_err(|error| fault("InsecureKubeConfig", error))
            }
            Self::Profile { cluster, .. } => {
                kubeconfig::vet_parts(cluster, &json!({})).map_err(|error| fault("BadRestConfig", error))
            }
        }
    }
}

pub fn secret_of<'a>(cluster: &MultiKueueCluster, store: &'a Store, config: &Config) -> Option<&'a Secret> {
    let source = cluster.spec.cluster_source.kube_config.as_ref();
    let source = source.filter(|source| source.location_type == LocationType::Secret)?;
    store.get(&Key::new(&config.namespace, &source.location))
}

fn from_kubeconfig(source: &KubeConfig, store: &Store, config: &Config) -> Result<Origin, String> {
    let text = match source.location_type {
        LocationType::Path => {
            kubeconfig::read_path(&source.location, config.gates.kubeconfig_path_validation)
                .map_err(|error| error.to_string())
        }
        LocationType::Secret => from_secret(store, &Key::new(&config.namespace, &source.location)),
    };
    text.map(Origin::Kubeconfig)
}

fn from_secret(store: &Store, key: &Key) -> Result<Vec<u8>, String> {
    let secret = store
        .get::<Secret>(key)
        .ok_or_else(|| format!("Secret {:?} not found in namespace {}", key.name, key.namespace))?;
    let encoded = secret
        .data
        .kubeconfig
        .as_ref()
        .ok_or_else(|| format!("key \"kubeconfig\" not found in Secret {key}"))?;
    STANDARD.decode(encoded).map_err(|_| format!("Secret {key} is not in base64"))
}

/// The first configured provider that the profile offers is the one used.
fn from_profile(name: &str, store: &Store, config: &Config) -> Result<Origin, String> {
    if let Some(why) = store.why_unserved(Resource::CLUSTER_PROFILE) {
        return Err(format!("cannot read ClusterProfiles: {why}"));
    }
    let key = Key::new(&config.namespace, name);
    let profile = store
        .get::<ClusterProfile>(&key)
        .ok_or_else(|| format!("ClusterProfile.multicluster.x-k8s.io {name:?} not found"))?;
    if config.multi_kueue.access_providers.is_empty() {
        return Err("no access provider configured in multiKueue.clusterProfile".into());
    }
    let offered = |provider: &AccessProvider| {
        let cluster = profile.cluster_for(&provider.name)?.clone();
        Some(Origin::Profile { provider: provider.clone(), cluster })
    };
    let origin = config.multi_kueue.access_providers.iter().find_map(offered);
    origin.ok_or_else(|| format!("ClusterProfile {key} offers none of the configured access providers"))
}

fn fault(reason: &'static str, why: impl std::fmt::Display) -> Fault {
    (reason, format!("load client config failed: {why}"))
}
