//! Asking a worker, with the hub's own credentials, whether jobs could be sent there.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::report::Report;
use super::{condition, kinds};
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource, keys};
use crate::cli::join::rules::{self, Rule};
use crate::cluster::token::{SERVICE_ACCOUNT, Terms};
use crate::cluster::{Client, Error};

const TOKENS: Rule =
    Rule { resource: Resource { plural: "serviceaccounts/token", ..SERVICE_ACCOUNT }, verbs: &["create"] };

/// A verb and a kind.
type Permission = (&'static str, Resource);

pub struct WorkerCheck<'a> {
    pub client: Client,
    /// The manager's LocalQueues that lead here.
    pub queues: &'a [Key],
    /// The kinds that the manager serves.
    pub kinds: &'a BTreeSet<Resource>,
    /// The ClusterQueue for which the hub makes missing LocalQueues here.
    pub team_queue: Option<&'a str>,
    /// The command that grants the hub its permissions anew, if `join` granted them.
    pub rejoin: Option<&'a str>,
    pub report: &'a mut Report,
}

impl WorkerCheck<'_> {
    /// Fails if the worker does not answer, or does not accept the credentials.
    pub async fn run(&mut self, terms: Option<&Terms>) -> Result<(), Error> {
        let served = kinds::served(&self.client, self.kinds.iter().copied()).await?;
        let is_relevant =
            |permission: &Permission| is_essential(permission) || served.contains(&permission.1);
        let mut denied =
            self.denied(permissions(rules::reading()).filter(is_relevant), &Key::default()).await?;
        if let Some(terms) = terms {
            denied.extend(
                self.denied(permissions([TOKENS]), &Key::new(&terms.namespace, &terms.account)).await?,
            );
        }
        self.report_denied(&denied, "", "");
        let unread = self.denied(permissions(rules::placing()), &Key::default()).await?;
        if !unread.is_empty() {
            self.report.note(format!("best-fit estimates less well, as the hub may not {}", listed(&unread)));
        }
        let unread = self.denied(permissions(rules::trying()), &Key::default()).await?;
        if !unread.is_empty() {
            let risk = "jobs here may be evicted for one that the queue then rules out";
            self.report.note(format!("{risk}, as the hub may not {}", listed(&unread)));
        }

        let namespaces: BTreeSet<&str> = self.queues.iter().map(|queue| &*queue.namespace).collect();
        let confined =
            self.denied(permissions(rules::dispatching()).filter(is_relevant), &Key::default()).await?;
        let is_confined = confined.iter().any(is_essential);
        let flag = match is_confined {
            true => format!(" --namespaces {}", Vec::from_iter(namespaces.iter().copied()).join(",")),
            false => String::new(),
        };
        let hidden = self.denied(permissions(rules::showing()), &Key::default()).await?;
        for namespace in namespaces {
            let hidden = self.denied(hidden.iter().copied(), &Key::new(namespace, "")).await?;
            if !hidden.is_empty() {
                let fix =
                    self.rejoin.map_or("add these to its role".into(), |command| format!("{command}{flag}"));
                let lack = format!("the hub may not {} in namespace {namespace}", listed(&hidden));
                self.report
                    .note(format!("users cannot see all of their jobs' logs and Events, as {lack}: {fix}"));
            }
            let denied = self.denied(confined.iter().copied(), &Key::new(namespace, "")).await?;
            self.report_denied(&denied, &format!(" in namespace {namespace}"), &flag);
        }
        if self.has_kinds(&served) {
            self.check_teams(is_confined).await?;
            self.check_queues().await?;
        }
        Ok(())
    }

    pub(super) async fn denied(
        &self,
        wanted: impl Iterator<Item = Permission>,
        scope: &Key,
    ) -> Result<Vec<Permission>, Error> {
        let mut denied = Vec::new();
        for (verb, resource) in wanted {
            if !self.client.may(verb, resource, scope).await? {
                denied.push((verb, resource));
            }
        }
        Ok(denied)
    }

    fn report_denied(&mut self, denied: &[Permission], place: &str, flags: &str) {
        let by_hand = || "on the worker, add these to the role of the hub's account".to_owned();
        let fix = self.rejoin.map_or_else(by_hand, |command| format!("{command}{flags}"));
        let (essential, optional): (Vec<Permission>, Vec<_>) = denied.iter().partition(|it| is_essential(it));
        let describe = |denied| format!("the hub may not {}{place}", listed(denied));
        if !essential.is_empty() {
            self.report.find(describe(&essential), fix);
        } else if !optional.is_empty() {
            self.report.note(format!("{}; if a job needs that: {fix}", describe(&optional)));
        }
    }

    /// Whether Kueue's own kinds are served. An absent job kind only keeps such jobs away.
    fn has_kinds(&mut self, served: &BTreeSet<Resource>) -> bool {
        if let Some(resource) =
            [Resource::WORKLOAD, Resource::LOCAL_QUEUE].iter().find(|it| !served.contains(it))
        {
            let problem = format!("it does not serve {} in {}", resource.plural, resource.api_version);
            self.report.find(problem, "install mkhub, or Kueue v0.19, on the worker");
            return false;
        }
        let absent = rules::job_kinds().filter(|kind| self.kinds.contains(kind) && !served.contains(kind));
        let absent: Vec<_> = absent.map(|resource| resource.kind).collect();
        if !absent.is_empty() {
            self.report.note(format!("it lacks the CRD of {}, so such jobs go elsewhere", absent.join(", ")));
        }
        true
    }

    async fn check_queues(&mut self) -> Result<(), Error> {
        let present = match self.client.list(Resource::LOCAL_QUEUE, "", "").await {
            // Reported above, as a missing permission.
            Err(error) if error.code() == Some(403) => return Ok(()),
            other => other?,
        };
        let mut seen: BTreeSet<_> = present.iter().map(|queue| Key::of(queue).namespace).collect();
        for key in self.queues {
            let Key { namespace, name } = key;
            let queue = present.iter().find(|queue| Key::of(queue) == *key);
            if queue.is_none() && self.is_left_to_hub(key) {
                continue;
            }
            if seen.insert(namespace.clone()) && self.lacks_namespace(namespace).await {
                let fix = format!("on the worker: kubectl create namespace {namespace}");
                self.report.find(format!("namespace {namespace} is missing"), fix);
            }
            match queue {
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
        self.note_if_outdated(key, queue);
        let (active, behind) =
            (condition(queue, keys::ACTIVE), queue.text("/spec/clusterQueue").unwrap_or_default());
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

pub(super) fn permissions(rules: impl IntoIterator<Item = Rule>) -> impl Iterator<Item = Permission> {
    rules.into_iter().flat_map(|Rule { resource, verbs }| verbs.iter().map(move |verb| (*verb, resource)))
}

pub(super) fn listed(permissions: &[Permission]) -> String {
    Vec::from_iter(permissions.iter().map(|(verb, resource)| format!("{verb} {}", resource.plural)))
        .join(", ")
}

/// Whether a plain Job needs it. Without any other, only one kind or feature fails.
fn is_essential(&(verb, resource): &Permission) -> bool {
    [Resource::WORKLOAD, Resource::CLUSTER_QUEUE, Resource::LOCAL_QUEUE, TOKENS.resource].contains(&resource)
        || (resource.is_named_by("batch/v1", "Job") && verb != "patch")
}
