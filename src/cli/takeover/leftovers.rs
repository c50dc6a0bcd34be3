//! What stock Kueue leaves in a cluster that fails once it no longer runs.

use std::fmt;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::api::patch::{JsonPath, to_json};
use crate::api::{self, Key, Operation, Resource};
use crate::cli::admin::Admin;
use crate::cli::presence::Presence;
use crate::config::FEDERATION_NAME;
use crate::runtime::{WEBHOOK_CONFIGURATIONS, is_registered_by_mkhub};

pub const CRD: Resource =
    Resource::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");
pub const CURRENT_VERSION: &str = "v1beta2";
const DEPLOYMENT: Resource = Resource::new("apps/v1", "Deployment", "deployments");
const STOCK_DEPLOYMENT: &str = "app.kubernetes.io/name=kueue,control-plane=controller-manager";

#[derive(Default)]
pub struct Survey {
    /// CRDs that may have objects stored in an older version.
    pub unmigrated: Vec<Value>,
    pub leftovers: Vec<Leftover>,
    /// The name of stock's Deployment, while it has or wants pods.
    pub stock_deployment: Option<String>,
    /// Only the whole of mkhub has webhooks that hold back new jobs.
    pub mkhub: Presence,
}

pub enum Leftover {
    Conversion(Value),
    Webhooks(Resource, Value),
    Visibility(Value),
    /// From when mkhub ran beside stock Kueue.
    Federation(Resource, Value),
}

impl Survey {
    pub async fn take(cluster: &Admin, namespace: &str) -> Result<Self> {
        let (client, mut survey) = (&cluster.client, Self::default());
        for own in api::crds() {
            let crd = client.get(CRD, &Key::of(&to_json(&own))).await.context("cannot read the CRDs")?;
            let Some(crd) = crd else { continue };
            if crd.items("/status/storedVersions").iter().any(|version| version != CURRENT_VERSION) {
                survey.unmigrated.push(crd.clone());
            }
            if crd.at("/spec/conversion/strategy") == "Webhook" {
                survey.leftovers.push(Leftover::Conversion(crd));
            }
        }
        for version in ["v1beta1", "v1beta2"] {
            let service = client
                .get(Resource::API_SERVICE, &Key::global(format!("{version}.visibility.kueue.x-k8s.io")))
                .await?;
            survey
                .leftovers
                .extend(service.filter(|it| !is_registered_by_mkhub(it)).map(Leftover::Visibility));
        }
        survey.mkhub = Presence::read(cluster).await?;
        for resource in WEBHOOK_CONFIGURATIONS {
            let all = client.list(resource, "", "").await?;
            let outgrown = all
                .iter()
                .find(|hooks| survey.mkhub.is_whole && hooks.at("/metadata/name") == FEDERATION_NAME);
            survey.leftovers.extend(outgrown.map(|hooks| Leftover::Federation(resource, hooks.clone())));
            let stock = all.into_iter().filter(|hooks| is_stocks(resource, hooks));
            survey.leftovers.extend(stock.map(|hooks| Leftover::Webhooks(resource, hooks)));
        }
        let deployments = client.list(DEPLOYMENT, namespace, STOCK_DEPLOYMENT).await?;
        let has_pods = |deployment: &&Value| {
            ["/spec/replicas", "/status/replicas"].iter().any(|count| deployment.count(count) > Some(0))
        };
        survey.stock_deployment =
            deployments.iter().find(has_pods).map(|found| Key::of(found).name.to_string());
        Ok(survey)
    }
}

impl Leftover {
    pub fn left_by(&self) -> &'static str {
        if matches!(self, Self::Federation(..)) { "--controllers federation" } else { "stock Kueue" }
    }

    pub fn harm(&self) -> &'static str {
        match self {
            Self::Conversion(_) => "writes to objects last written as v1beta1 can fail",
            Self::Webhooks(..) => "it rejects new Jobs and Workloads, and mkhub does not become ready",
            Self::Federation(..) => "nothing keeps it up to date, so it can reject new jobs",
            Self::Visibility(_) => "no namespace can finish being deleted",
        }
    }

    pub async fn remove(&self, cluster: &Admin) -> Result<()> {
        match self {
            Self::Conversion(crd) => {
                let outcome = cluster.client.perform(CRD, &Key::of(crd), &without_conversion(crd)).await;
                outcome.map(drop).with_context(|| format!("cannot remove {self}"))
            }
            Self::Webhooks(resource, hooks) | Self::Federation(resource, hooks) => {
                cluster.delete(*resource, hooks).await
            }
            Self::Visibility(service) => cluster.delete(Resource::API_SERVICE, service).await,
        }
    }
}

impl fmt::Display for Leftover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Conversion(crd) => write!(f, "the conversion webhook of {}", Key::of(crd)),
            Self::Webhooks(resource, hooks) | Self::Federation(resource, hooks) => {
                write!(f, "{} {}", resource.kind, Key::of(hooks))
            }
            Self::Visibility(service) => write!(f, "{} {}", Resource::API_SERVICE.kind, Key::of(service)),
        }
    }
}

/// A Helm release renames the configuration but not its hooks. Other operators' hooks are named in
/// the same style, so one match proves nothing.
pub fn is_stocks(resource: Resource, configuration: &Value) -> bool {
    let initial = if resource.kind.starts_with("Mutating") { 'm' } else { 'v' };
    let has = |kind| {
        let name = format!("{initial}{kind}.kb.io");
        configuration.items("/webhooks").iter().any(|hook| hook.text("/name") == Some(&name))
    };
    ["workload", "clusterqueue", "resourceflavor"].into_iter().all(has)
}

/// Unconverted, an older version would show new fields under old names, so it stops being served.
fn without_conversion(crd: &Value) -> Operation {
    let mut versions = crd.items("/spec/versions").to_vec();
    for version in versions.iter_mut().filter(|version| version.at("/name") != CURRENT_VERSION) {
        version.put("/served", false);
    }
    Operation::Patch(json!({
        "metadata": {"resourceVersion": crd.at("/metadata/resourceVersion")},
        "spec": {"conversion": {"strategy": "None", "webhook": null}, "versions": versions},
    }))
}
