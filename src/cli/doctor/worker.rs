//! Asking a worker, with the hub's own credentials, whether jobs could be sent there.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::active_condition;
use super::report::Report;
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource};
use crate::cli::admin::key_of;
use crate::cli::join::rules::{self, Rule};
use crate::cluster::token::{SERVICE_ACCOUNT, Terms};
use crate::cluster::{Client, Error};

const ACCESS_REVIEW: Resource =
    Resource::new("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");
const TOKENS: Rule =
    Rule { resource: Resource { plural: "serviceaccounts/token", ..SERVICE_ACCOUNT }, verbs: &["create"] };

pub struct Examination<'a> {
    pub client: Client,
    /// The manager's LocalQueues that lead here.
    pub queues: &'a [Key],
    /// The command that grants the hub its permissions anew, if `join` granted them.
    pub rejoin: Option<&'a str>,
    pub report: &'a mut Report,
}

impl Examination<'_> {
    /// Fails if the worker does not answer, or does not accept the credentials.
    pub async fn run(&mut self, terms: Option<&Terms>) -> Result<(), Error> {
        let mut denied = self.denied(&rules::reading(), &Key::default()).await?;
        if let Some(terms) = terms {
            denied.extend(self.denied(&[TOKENS], &Key::new(&terms.namespace, &terms.account)).await?);
        }
        self.find_denied(&denied, "", "");
        let unread = self.denied(&rules::placing(), &Key::default()).await?;
        if !unread.is_empty() {
            self.report
                .note(format!("best-fit estimates less well, as the hub may not {}", unread.join(", ")));
        }
        let namespaces: BTreeSet<&str> = self.queues.iter().map(|queue| &*queue.namespace).collect();
        if !self.denied(&rules::dispatching(), &Key::default()).await?.is_empty() {
            for namespace in &namespaces {
                let denied = self.denied(&rules::dispatching(), &Key::new(namespace, "")).await?;
                let flag = format!(" --namespaces {}", Vec::from_iter(namespaces.iter().copied()).join(","));
                self.find_denied(&denied, &format!(" in namespace {namespace}"), &flag);
            }
        }
        if self.has_kinds().await? {
            self.check_queues().await?;
        }
        Ok(())
    }

    async fn denied(&self, rules: &[Rule], scope: &Key) -> Result<Vec<String>, Error> {
        let mut denied = Vec::new();
        for Rule { resource, verbs } in rules {
            let (plural, subresource) = resource.plural.split_once('/').unwrap_or((resource.plural, ""));
            for verb in *verbs {
                let question = json!({"verb": verb, "group": resource.group(), "resource": plural,
                    "subresource": subresource, "namespace": scope.namespace, "name": scope.name});
                let review = Operation::Create(json!({"apiVersion": ACCESS_REVIEW.api_version,
                    "kind": ACCESS_REVIEW.kind, "spec": {"resourceAttributes": question}}));
                let answer = self.client.perform(ACCESS_REVIEW, &Key::default(), &review).await?;
                if answer.at("/status/allowed") != true {
                    denied.push(format!("{verb} {}", resource.plural));
                }
            }
        }
        Ok(denied)
    }

    fn find_denied(&mut self, denied: &[String], place: &str, flags: &str) {
        if !denied.is_empty() {
            let by_hand = || "on the worker, add these to the role of the hub's account".to_owned();
            let fix = self.rejoin.map_or_else(by_hand, |command| format!("{command}{flags}"));
            self.report.find(format!("the hub may not {}{place}", denied.join(", ")), fix);
        }
    }

    /// Whether Kueue's own kinds are served.
    async fn has_kinds(&mut self) -> Result<bool, Error> {
        let kueue = [Resource::WORKLOAD, Resource::LOCAL_QUEUE];
        for resource in kueue.into_iter().chain(rules::job_kinds()) {
            match self.client.get(resource, &Key::new("default", "mkhub-probe")).await {
                Err(error) if error.code() == Some(404) => {
                    let problem =
                        format!("it does not serve {} in {}", resource.plural, resource.api_version);
                    if kueue.contains(&resource) {
                        self.report.find(problem, "install mkhub, or Kueue v0.19, on the worker");
                        return Ok(false);
                    }
                    self.report
                        .find(problem, format!("install the operator for {} on the worker", resource.kind));
                }
                Err(error) if error.code() != Some(403) => return Err(error),
                _ => {}
            }
        }
        Ok(true)
    }

    async fn check_queues(&mut self) -> Result<(), Error> {
        let present = match self.client.list(Resource::LOCAL_QUEUE, "", "").await {
            // Reported above, as a missing permission.
            Err(error) if error.code() == Some(403) => return Ok(()),
            other => other?,
        };
        let mut seen: BTreeSet<_> = present.iter().map(|queue| key_of(queue).namespace).collect();
        for key in self.queues {
            let Key { namespace, name } = key;
            if seen.insert(namespace.clone()) && self.lacks_namespace(namespace).await {
                let fix = format!("on the worker: kubectl create namespace {namespace}");
                self.report.find(format!("namespace {namespace} is missing"), fix);
            }
            match present.iter().find(|queue| key_of(queue) == *key) {
                Some(queue) => self.check_active(key, queue),
                None => self.report.find(
                    format!("LocalQueue {key} is missing"),
                    format!(
                        "on the worker, create LocalQueue {name} in {namespace}, on a ClusterQueue with quota"
                    ),
                ),
            }
        }
        Ok(())
    }

    fn check_active(&mut self, key: &Key, queue: &Value) {
        let (active, behind) =
            (active_condition(queue), queue.text("/spec/clusterQueue").unwrap_or_default());
        match active.text("/message") {
            _ if active.at("/status") == "True" => {}
            Some(why) => self.report.find(
                format!("LocalQueue {key} is not Active: {why}"),
                format!(
                    "on the worker, create or repair its ClusterQueue: kubectl describe clusterqueue {behind}"
                ),
            ),
            None => self
                .report
                .find(format!("LocalQueue {key} has no status"), "start mkhub or Kueue on the worker"),
        }
    }

    /// The hub may not read namespaces, but a rehearsed creation tells.
    async fn lacks_namespace(&self, namespace: &str) -> bool {
        let resource = Resource::WORKLOAD;
        let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": {"name": "mkhub-probe"}});
        let outcome = self.client.rehearse_creation(resource, namespace, &body).await;
        matches!(outcome, Err(Error::Status { is_missing_object: true, .. }))
    }
}
