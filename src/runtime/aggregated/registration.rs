//! Keeping the APIServices registered. One that does not answer blocks the deletion of every namespace, so only
//! a leader that is ready registers them, and it withdraws one that the API server cannot reach.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::Uri;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::timeout;

use super::authentication::Authenticator;
use super::{SERVED_GROUPS, is_served};
use crate::api::patch::{JsonPath, contains, label_path};
use crate::api::{Key, Operation, Plan, Resource, Time, keys};
use crate::cluster::{self, Client, now};
use crate::config::Config;
use crate::runtime::Shared;
use crate::runtime::webhook::{CONFIGURATIONS, NAME, configuration_name};
use crate::store::Watch;

/// Stands for `--webhook-url`, since an APIService can name only a Service.
pub const EXTERNAL_SERVICE: &str = "mkhub-api";
const CLUSTER_ROLE: Resource = Resource::new("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles");
/// The API server tries an APIService at least every 30 s.
const PATIENCE: Duration = Duration::from_secs(90);
const WITHDRAWN_FOR: Duration = Duration::from_mins(15);
const RETRY: Duration = Duration::from_secs(10);

#[derive(Default)]
struct Registration {
    unavailable_since: Option<Time>,
    withdrawn_at: Option<Time>,
}

#[derive(Debug, PartialEq)]
enum Step {
    Keep,
    Apply,
    /// It is no longer served.
    Remove,
    Withdraw,
}

pub fn service_name<'a>(config: &'a Config, url: Option<&Uri>) -> &'a str {
    if url.is_some() { EXTERNAL_SERVICE } else { &config.webhook.service_name }
}

/// Stock Kueue's APIService has the same name.
pub fn is_registered_by_mkhub(object: &Value) -> bool {
    object.text(&label_path(keys::MANAGED_BY)) == Some(keys::MADE_BY_MKHUB)
}

pub async fn maintain(
    shared: &Shared,
    url: Option<&Uri>,
    mut authenticator: watch::Receiver<Arc<Authenticator>>,
) {
    let mut is_in_charge = shared.status.is_in_charge.subscribe();
    while is_in_charge.wait_for(|it| *it).await.is_ok() {
        if timeout(RETRY, authenticator.wait_for(|it| it.knows_a_proxy())).await.map(drop).is_err() {
            tracing::warn!(
                "the aggregated API is not registered until the API server publishes a requestheader authority"
            );
            authenticator.wait_for(|it| it.knows_a_proxy()).await.map(drop).ok();
            continue;
        }
        tokio::select! {
            () = keep_registered(shared, url) => {}
            _ = is_in_charge.changed() => {}
        }
    }
}

async fn keep_registered(shared: &Shared, url: Option<&Uri>) {
    let named = |resource, name: String| Watch { name: Some(name), ..Watch::optional(resource) };
    let services = SERVED_GROUPS.map(|group| named(Resource::API_SERVICE, group.api_service()));
    let webhooks = named(CONFIGURATIONS[0], configuration_name(&shared.config).into());
    let (mut changes, watching) =
        cluster::changes_to(&shared.client, services.into_iter().chain([webhooks]).collect());
    let keeping = async {
        let (mut registrations, mut has_warned) = (SERVED_GROUPS.map(|_| Registration::default()), false);
        loop {
            while changes.try_recv().is_ok() {}
            let mut plan = Plan::default();
            let outcome = reconcile(shared, url, &mut registrations, &mut plan).await;
            let was_warned = std::mem::replace(&mut has_warned, outcome.is_err());
            if let Err(error) = outcome {
                plan.wake_at(now() + RETRY);
                if !was_warned {
                    tracing::warn!(error = format!("{error:#}"), "cannot register the aggregated API");
                }
            }
            timeout(plan.deadline.map_or(Duration::MAX, |time| time.since(now())), changes.recv()).await.ok();
        }
    };
    tokio::join!(watching, keeping);
}

async fn reconcile(
    shared: &Shared,
    url: Option<&Uri>,
    registrations: &mut [Registration],
    plan: &mut Plan,
) -> Result<()> {
    let (client, config) = (&shared.client, &shared.config);
    // Removing mkhub's manifests then removes these too. Outside a cluster there may be no such role.
    let role = match client.get(CLUSTER_ROLE, &Key::global(NAME)).await {
        Err(error) if error.code() == Some(403) => None,
        stored => stored?,
    };
    if role.as_ref().is_some_and(|role| !role.at("/metadata/deletionTimestamp").is_null()) {
        return Ok(());
    }
    let webhooks = client.get(CONFIGURATIONS[0], &Key::global(configuration_name(config))).await?;
    let authority =
        webhooks.context("the webhooks are not registered")?.at("/webhooks/0/clientConfig/caBundle").clone();
    for (group, registration) in SERVED_GROUPS.into_iter().zip(registrations) {
        let (key, port) = (Key::global(group.api_service()), url.and_then(Uri::port_u16).unwrap_or(443));
        let mut spec = json!({"group": group.group(), "version": group.version(), "groupPriorityMinimum": 100,
            "versionPriority": 100, "service": {"namespace": config.namespace, "name": service_name(config, url), "port": port}});
        spec.put("/caBundle", authority.clone());
        let wanted =
            is_served(config, group).then(|| own_object(Resource::API_SERVICE, &key, role.as_ref(), spec));
        let stored = client.get(Resource::API_SERVICE, &key).await?;
        // The condition `Available` would not do, since the API server sets it without checking the certificate.
        let fault = match stored.is_some() {
            true => why_unreachable(client, group).await,
            false => None,
        };
        let step = registration.decide(stored.as_ref(), wanted.as_ref(), fault.is_none(), now(), plan);
        let needs_service =
            step == Step::Apply || (step == Step::Keep && registration.unavailable_since.is_some());
        if let Some(host) = url.and_then(Uri::host).filter(|_| needs_service) {
            let key = Key::new(&config.namespace, EXTERNAL_SERVICE);
            let service = own_object(
                Resource::SERVICE,
                &key,
                role.as_ref(),
                json!({"type": "ExternalName", "externalName": host}),
            );
            client
                .apply(Resource::SERVICE, &key, &service)
                .await
                .with_context(|| format!("cannot write Service {key}"))?;
        }
        let (stored, wanted) = (stored.unwrap_or_default(), wanted.unwrap_or_default());
        if step == Step::Withdraw {
            tracing::warn!(
                name = &*key.name,
                error = fault,
                "withdrawing an APIService that the API server cannot reach"
            );
        }
        let uid = stored.text("/metadata/uid").unwrap_or_default().to_owned();
        let deletion = Operation::Delete { uid, version: None, foreground: false };
        match step {
            Step::Keep => continue,
            Step::Apply => client.apply(Resource::API_SERVICE, &key, &wanted).await?,
            Step::Remove | Step::Withdraw => client.perform(Resource::API_SERVICE, &key, &deletion).await?,
        };
    }
    Ok(())
}

impl Registration {
    fn decide(
        &mut self,
        stored: Option<&Value>,
        wanted: Option<&Value>,
        answers: bool,
        now: Time,
        plan: &mut Plan,
    ) -> Step {
        let since = self.unavailable_since.take().unwrap_or(now);
        self.withdrawn_at.take_if(|time| plan.has_elapsed(*time, WITHDRAWN_FOR, now));
        match (stored, wanted) {
            (Some(stored), _) if !is_registered_by_mkhub(stored) => Step::Keep,
            (None, None) => Step::Keep,
            (Some(_), None) => Step::Remove,
            (None, Some(_)) if self.withdrawn_at.is_some() => Step::Keep,
            (Some(stored), Some(wanted)) if contains(stored, wanted) => {
                self.unavailable_since = (!answers).then_some(since);
                if answers {
                    return Step::Keep;
                }
                if now.since(since) < PATIENCE {
                    plan.wake_at(now + RETRY);
                    return Step::Keep;
                }
                self.withdrawn_at = Some(now);
                Step::Withdraw
            }
            (_, Some(_)) => Step::Apply,
        }
    }
}

fn own_object(resource: Resource, key: &Key, role: Option<&Value>, spec: Value) -> Value {
    let mut metadata = json!({"name": key.name, "labels": {keys::MANAGED_BY: keys::MADE_BY_MKHUB}});
    let Resource { api_version, kind, .. } = CLUSTER_ROLE;
    let owner = |role: &Value| json!([{"apiVersion": api_version, "kind": kind, "name": NAME, "uid": role.at("/metadata/uid")}]);
    metadata.put("/ownerReferences", role.map(owner));
    json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec})
}

/// Asks through the API server, as a client would. That mkhub may not ask is no fault of the APIService.
async fn why_unreachable(client: &Client, group: Resource) -> Option<String> {
    match client.discover(group.api_version).await {
        Ok(served) => served.is_none().then(|| "it is not served".into()),
        Err(error) => (error.code() != Some(403)).then(|| error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wanted() -> Value {
        own_object(Resource::API_SERVICE, &Key::global("a"), None, json!({"caBundle": "new"}))
    }

    #[test]
    fn anothers_is_left_alone_and_its_own_follows_the_configuration() {
        let decide = |stored: Option<&Value>, wanted: Option<&Value>| {
            Registration::default().decide(stored, wanted, true, Time::default(), &mut Plan::default())
        };
        let (mut outdated, stocks) = (wanted(), json!({"metadata": {"name": "a"}}));
        outdated.put("/spec/caBundle", "old");
        assert_eq!(
            [decide(Some(&stocks), Some(&wanted())), decide(Some(&stocks), None)],
            [Step::Keep, Step::Keep]
        );
        assert_eq!(
            [decide(Some(&outdated), Some(&wanted())), decide(Some(&outdated), None)],
            [Step::Apply, Step::Remove]
        );
    }

    #[test]
    fn one_that_stays_unavailable_is_withdrawn_and_tried_again_later() {
        let mut registration = Registration::default();
        for (stored, answers, second, step, wake) in [
            (None, true, 0, Step::Apply, None),
            (Some(wanted()), false, 1, Step::Keep, Some(11)),
            (Some(wanted()), true, 50, Step::Keep, None),
            (Some(wanted()), false, 100, Step::Keep, Some(110)),
            (Some(wanted()), false, 190, Step::Withdraw, None),
            (None, true, 191, Step::Keep, Some(1090)),
            (None, true, 1090, Step::Apply, None),
        ] {
            let (mut plan, at) = (Plan::default(), |second: i64| Time::from_millis(second * 1000));
            let decided =
                registration.decide(stored.as_ref(), Some(&wanted()), answers, at(second), &mut plan);
            assert_eq!((decided, plan.deadline), (step, wake.map(at)), "at {second}");
        }
    }
}
