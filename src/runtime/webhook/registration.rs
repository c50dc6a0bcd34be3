//! Telling the API server about the webhooks, and making sure that it has listened.

use anyhow::{Context, bail};
use http::Uri;
use serde_json::{Value, json};

use super::review::{IN_USE, PROBE, PROBE_ANSWER, VALIDATION};
use crate::api::patch::{JsonPath, to_json};
use crate::api::{Key, Operation, Resource, names};
use crate::cluster::FIELD_MANAGERS;
use crate::config::{Config, FEDERATION_NAME};
use crate::runtime::Shared;

pub const NAME: &str = "mkhub";
const GROUP_VERSION: &str = "admissionregistration.k8s.io/v1";
pub const CONFIGURATIONS: [Resource; 2] = [
    Resource::new(GROUP_VERSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
    Resource::new(GROUP_VERSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations"),
];
const SELF_REVIEW: Resource =
    Resource::new("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");
/// What runs here must be able to start while mkhub is down.
const SYSTEM_NAMESPACES: [&str; 3] = ["kube-system", "kube-public", "kube-node-lease"];
const PROBE_LABEL: &str = "mkhub.dev/probe";
const PROBE_HOOK: &str = "probe.mkhub.dev";

pub struct Registration<'a> {
    pub shared: &'a Shared,
    pub url: Option<&'a Uri>,
    pub authority: Option<String>,
}

/// The name of both configurations.
pub fn name(config: &Config) -> &'static str {
    if config.is_queueing { NAME } else { FEDERATION_NAME }
}

impl Registration<'_> {
    fn name(&self) -> &'static str {
        name(&self.shared.config)
    }

    pub async fn is_in_place(&self) -> anyhow::Result<bool> {
        for resource in CONFIGURATIONS {
            let stored =
                self.shared.client.get(resource, &Key::global(self.name())).await?.unwrap_or_default();
            let trusts_us = |hook: &Value| {
                self.authority.as_deref().is_none_or(|ours| hook.text("/clientConfig/caBundle") == Some(ours))
            };
            if !stored.items("/webhooks").first().is_some_and(trusts_us) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Fails until the API server has taken up exactly these rules.
    pub async fn register(&self) -> anyhow::Result<()> {
        let client = &self.shared.client;
        let review =
            Operation::Create(json!({"apiVersion": SELF_REVIEW.api_version, "kind": SELF_REVIEW.kind}));
        let review = client
            .perform(SELF_REVIEW, &Key::default(), &review)
            .await
            .context("cannot learn mkhub's own user name")?;
        let not_own = json!({"name": "not-from-mkhub", "expression": format!(
            "request.userInfo.username != {} || !has(request.options.fieldManager) || !(request.options.fieldManager in {})",
            review.at("/status/userInfo/username"),
            json!(FIELD_MANAGERS)
        )});
        let all = [self.mutating_hooks(&not_own), self.validating_hooks(&not_own)];
        let mut marks = Vec::new();
        for (resource, mut hooks) in CONFIGURATIONS.into_iter().zip(all) {
            let mark = names::with_hash(resource.plural, usize::MAX, &to_json(&hooks).to_string());
            let mut probe = self.hook(PROBE_HOOK, PROBE, &["CREATE"], &[Resource::WORKLOAD]);
            probe.put("/objectSelector/matchLabels", json!({PROBE_LABEL: mark}));
            hooks.push(probe);
            let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": self.name()}, "webhooks": hooks});
            client
                .apply(resource, &Key::global(self.name()), &body)
                .await
                .with_context(|| format!("cannot write {} {}", resource.kind, self.name()))?;
            marks.push(mark);
        }
        for mark in marks {
            self.probe(&mark).await?;
        }
        Ok(())
    }

    async fn probe(&self, mark: &str) -> anyhow::Result<()> {
        let resource = Resource::WORKLOAD;
        let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "mkhub-probe", "labels": {PROBE_LABEL: mark}}});
        // A Service sends nothing to a replica that is not ready yet, so there a call is proof enough.
        let proof = if self.url.is_some() { PROBE_ANSWER } else { PROBE_HOOK };
        match self.shared.client.rehearse_creation(resource, &self.shared.config.namespace, &body).await {
            Ok(_) => bail!("the API server has not taken up the registration yet"),
            Err(error) if error.to_string().contains(proof) => Ok(()),
            Err(error) => Err(error).context("a trial request did not reach the webhook"),
        }
    }

    fn mutating_hooks(&self, not_own: &Value) -> Vec<Value> {
        let mut hooks = self.defaulting_hooks();
        hooks.extend(self.edit_hook(not_own));
        hooks.extend(self.status_hooks(not_own));
        let kinds = [Resource::CLUSTER_QUEUE, Resource::FLAVOR];
        let in_use = self.hook("in-use.mkhub.dev", IN_USE, &["CREATE"], &kinds);
        hooks.extend(self.shared.config.is_queueing.then_some(in_use));
        hooks
    }

    fn validating_hooks(&self, not_own: &Value) -> Vec<Value> {
        // Finalizers must be removable while mkhub is down.
        let not_deleting =
            json!({"name": "not-deleting", "expression": "!has(object.metadata.deletionTimestamp)"});
        let mut hooks = self.job_validating_hooks(not_own);
        let status = Resource { plural: "workloads/status", ..Resource::WORKLOAD };
        let kinds = [Resource::WORKLOAD, status, Resource::CLUSTER_QUEUE, Resource::COHORT, Resource::FLAVOR];
        let mut objects = self.hook("objects.mkhub.dev", VALIDATION, &["CREATE", "UPDATE"], &kinds);
        objects.put("/matchConditions", json!([not_own, not_deleting]));
        objects.put("/namespaceSelector/matchExpressions", json!([self.outside_system_namespaces()]));
        hooks.extend(self.shared.config.is_queueing.then_some(objects));
        hooks
    }

    pub(super) fn outside_system_namespaces(&self) -> Value {
        let names = [&SYSTEM_NAMESPACES[..], &[&self.shared.config.namespace]].concat();
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": names})
    }

    pub(super) fn hook(&self, name: &str, path: &str, operations: &[&str], kinds: &[Resource]) -> Value {
        let config = &self.shared.config;
        let mut client = match self.url {
            Some(url) => json!({"url": format!("{}{path}", url.to_string().trim_end_matches('/'))}),
            None => {
                json!({"service": {"namespace": config.namespace, "name": config.webhook.service_name, "path": path}})
            }
        };
        client.put("/caBundle", self.authority.as_deref());
        let rule = |kind: &Resource| json!({"operations": operations, "apiGroups": [kind.group()], "apiVersions": [kind.version()], "resources": [kind.plural]});
        json!({
            "name": name,
            "clientConfig": client,
            "rules": kinds.iter().map(rule).collect::<Vec<_>>(),
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        })
    }
}
