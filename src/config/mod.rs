//! Kueue's `Configuration` file, checked and resolved into the settings that mkhub runs with.
//!
//! Every key is honoured, documented as having no effect, warned about by name, or refused.

pub mod duration;
pub mod field;
mod gates;
mod inactive;
mod jobs;
mod leader_election;
mod metrics;
mod multi_kueue;
mod providers;
mod queueing;
mod resources;
mod servers;
#[cfg(test)]
mod tests;
pub mod yaml;

use std::net::SocketAddr;
use std::path::Path;

use serde_json::Value;

use self::field::{Field, FieldError};
pub use self::gates::Gates;
pub use self::jobs::ExternalKind;
pub use self::leader_election::LeaderElection;
pub use self::metrics::Metrics;
pub use self::multi_kueue::{BestFit, Dispatcher, MultiKueue, TieBreak};
pub use self::providers::AccessProvider;
pub use self::queueing::{FairSharing, PreemptionStrategy, Retention, WaitForPodsReady};
#[cfg(test)]
pub use self::resources::Transformation;
pub use self::resources::{DeviceClassMapping, Resources};
pub use self::servers::{Health, Webhook};
use self::yaml::YamlError;
use crate::api::names::is_dns_label;
use crate::api::{LabelSelector, Meta, OwnerReference, group_of, keys};

/// The name of the Lease and of the webhook configurations beside stock Kueue.
pub const FEDERATION_NAME: &str = "mkhub-federation";
const API_VERSION: &str = "config.kueue.x-k8s.io/v1beta2";
const DEFAULT_NAMESPACE: &str = "kueue-system";
const POD_NAMESPACE_FILE: &str = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

const TOP_LEVEL_KEYS: [&str; 23] = [
    "apiVersion",
    "kind",
    "admissionFairSharing",
    "clientConnection",
    "controller",
    "fairSharing",
    "featureGates",
    "health",
    "integrations",
    "internalCertManagement",
    "leaderElection",
    "manageJobsWithoutQueueName",
    "managedJobsNamespaceSelector",
    "metrics",
    "multiKueue",
    "namespace",
    "objectRetentionPolicies",
    "pprofBindAddress",
    "resources",
    "tls",
    "visibilityServer",
    "waitForPodsReady",
    "webhook",
];

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Yaml(#[from] YamlError),
    #[error(transparent)]
    Field(#[from] FieldError),
}

#[derive(Clone, Debug)]
pub struct Config {
    /// Where mkhub's own objects and the workers' kubeconfig Secrets live.
    pub namespace: String,
    pub manage_jobs_without_queue_name: bool,
    pub managed_jobs_namespace_selector: LabelSelector,
    pub health: Health,
    pub metrics: Metrics,
    pub webhook: Webhook,
    pub visibility_address: Option<SocketAddr>,
    pub leader_election: Option<LeaderElection>,
    pub label_keys_to_copy: Vec<String>,
    pub frameworks: Vec<String>,
    /// Kinds that another controller queues, together with whatever they own.
    pub external_kinds: Vec<ExternalKind>,
    /// False beside stock Kueue, which then does the queueing.
    pub is_queueing: bool,
    pub multi_kueue: MultiKueue,
    pub wait_for_pods_ready: Option<WaitForPodsReady>,
    pub fair_sharing: Option<FairSharing>,
    pub resources: Resources,
    pub retention: Retention,
    pub gates: Gates,
    /// One line for each thing that the file asks for and mkhub does not do yet.
    pub warnings: Vec<String>,
}

impl Default for Config {
    fn default() -> Self {
        Self::defaults_in(DEFAULT_NAMESPACE)
    }
}

impl Config {
    /// Reads a file. Inside a pod, `namespace` defaults to the pod's own.
    ///
    /// `known_frameworks` are the names that `integrations.frameworks` may list: `jobs::frameworks()`.
    pub fn load(path: &Path, known_frameworks: &[&str]) -> Result<Self, ConfigError> {
        Self::from_document(&yaml::parse_document(&yaml::read_file(path)?)?, known_frameworks)
    }

    /// As [`Self::load`], for a file that is already parsed.
    pub fn from_document(document: &Value, known_frameworks: &[&str]) -> Result<Self, ConfigError> {
        Ok(Self::resolve(document, known_frameworks, pod_namespace().as_deref())?)
    }

    /// The settings when no file is given: the defaults, in the pod's own namespace.
    pub fn load_defaults() -> Self {
        pod_namespace().map_or_else(Self::default, |namespace| Self::defaults_in(&namespace))
    }

    /// For running beside stock Kueue, whose own file this may be: with its `MultiKueue` gate off,
    /// and the names of its Lease, Service and Secret.
    pub fn beside_stock_kueue(mut self) -> Self {
        (self.is_queueing, self.gates.multi_kueue) = (false, true);
        (self.gates.visibility, self.visibility_address) = (false, None);
        if let Some(election) = &mut self.leader_election {
            election.lease_name = FEDERATION_NAME.into();
        }
        let (webhook, stock) = (&mut self.webhook, Webhook::default());
        if webhook.service_name == stock.service_name {
            webhook.service_name = "mkhub-webhook".into();
        }
        if webhook.secret_name == stock.secret_name {
            webhook.secret_name = "mkhub-webhook-cert".into();
        }
        self
    }

    /// Whether a job is to be queued, if its namespace is selected and it is no part of another.
    pub fn asks_for_queueing(&self, job: &Meta) -> bool {
        self.manage_jobs_without_queue_name
            || job.label(keys::QUEUE_NAME).is_some_and(|name| !name.is_empty())
    }

    /// Whether another controller queues objects of this kind, and so their children.
    pub fn is_external(&self, owner: &OwnerReference) -> bool {
        let mut kinds = self.external_kinds.iter().chain(&self.multi_kueue.external_kinds);
        kinds.any(|kind| kind.kind == owner.kind && kind.group == group_of(&owner.api_version))
    }

    /// Unlike [`Self::load`], gives the same result wherever it runs.
    #[cfg(test)]
    pub fn parse(bytes: &[u8], known_frameworks: &[&str]) -> Result<Self, ConfigError> {
        Ok(Self::resolve(&yaml::parse_document(bytes)?, known_frameworks, None)?)
    }

    fn defaults_in(namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            manage_jobs_without_queue_name: false,
            managed_jobs_namespace_selector: jobs::default_namespace_selector(namespace),
            health: Health::default(),
            metrics: Metrics::default(),
            webhook: Webhook::default(),
            visibility_address: None,
            leader_election: Some(LeaderElection::defaults_in(namespace)),
            label_keys_to_copy: Vec::new(),
            frameworks: vec![jobs::DEFAULT_FRAMEWORK.to_owned()],
            external_kinds: Vec::new(),
            is_queueing: true,
            multi_kueue: MultiKueue::default(),
            wait_for_pods_ready: Some(WaitForPodsReady::default()),
            fair_sharing: None,
            resources: Resources::default(),
            retention: Retention::default(),
            gates: Gates::default(),
            warnings: Vec::new(),
        }
    }

    fn resolve(
        document: &Value,
        known_frameworks: &[&str],
        pod_namespace: Option<&str>,
    ) -> Result<Self, FieldError> {
        let root = Field::root(document);
        root.mapping()?;
        for (key, expected) in [("kind", "Configuration"), ("apiVersion", API_VERSION)] {
            let field = root.get(key);
            field.require(field.value() == expected, format_args!("must be {expected}"))?;
        }
        root.allow_only(&TOP_LEVEL_KEYS)?;

        let mut warnings = Vec::new();
        let namespace = root.get("namespace").name(is_dns_label, "a DNS label")?;
        let namespace = namespace.as_deref().or(pod_namespace).unwrap_or(DEFAULT_NAMESPACE);
        let gates = gates::read(&root.get("featureGates"), &mut warnings)?;
        let integrations = jobs::read_integrations(&root.get("integrations"), known_frameworks)?;
        let wait_for_pods_ready = WaitForPodsReady::read(&root.get("waitForPodsReady"))?;
        inactive::check(&root, &mut warnings)?;
        // Stock Kueue looks for the Lease beside its pod whatever `namespace` says, and both must find the same one.
        let lease_namespace = pod_namespace.unwrap_or(namespace);

        Ok(Self {
            namespace: namespace.to_owned(),
            manage_jobs_without_queue_name: root.get("manageJobsWithoutQueueName").boolean()? == Some(true),
            managed_jobs_namespace_selector: jobs::read_namespace_selector(
                &root.get("managedJobsNamespaceSelector"),
                namespace,
            )?,
            health: Health::read(&root.get("health"))?,
            metrics: Metrics::read(&root.get("metrics"), &mut warnings)?,
            webhook: Webhook::read(&root)?,
            visibility_address: servers::visibility_address(&root.get("visibilityServer"))?,
            leader_election: LeaderElection::read(&root.get("leaderElection"), lease_namespace)?,
            label_keys_to_copy: integrations.label_keys_to_copy,
            frameworks: integrations.frameworks,
            external_kinds: integrations.external,
            is_queueing: true,
            multi_kueue: MultiKueue::read(&root.get("multiKueue"))?,
            wait_for_pods_ready: (!gates.is_on("DisableWaitForPodsReady")).then_some(wait_for_pods_ready),
            fair_sharing: FairSharing::read(&root.get("fairSharing"))?,
            resources: Resources::read(&root.get("resources"))?,
            retention: Retention::read(&root.get("objectRetentionPolicies"))?,
            gates: gates.honoured(),
            warnings,
        })
    }
}

fn pod_namespace() -> Option<String> {
    let text = std::fs::read_to_string(POD_NAMESPACE_FILE).ok()?;
    Some(text.trim().to_owned()).filter(|namespace| !namespace.is_empty())
}
