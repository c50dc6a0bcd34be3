//! The hub's ServiceAccount on a worker, with its roles and the Secret that its tokens depend on.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::choices::Choices;
use super::marks::{self, Wanted};
use super::rules::{self, Rule};
use crate::api::{Key, Resource};
use crate::cli::admin::Admin;
use crate::cluster::token::SERVICE_ACCOUNT;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const CLUSTER_ROLE: Resource = Resource::new(RBAC, "ClusterRole", "clusterroles");
const CLUSTER_BINDING: Resource = Resource::new(RBAC, "ClusterRoleBinding", "clusterrolebindings");
const ROLE: Resource = Resource::new(RBAC, "Role", "roles");
const BINDING: Resource = Resource::new(RBAC, "RoleBinding", "rolebindings");
/// A label: the UID of the manager's `kube-system`. One worker may serve several managers.
const MANAGER: &str = "mkhub.dev/manager";

pub struct ServiceAccount {
    pub key: Key,
    worker: String,
    manager_id: String,
    namespaces: Vec<String>,
    is_long_lived: bool,
    makes_teams: bool,
}

impl ServiceAccount {
    pub fn new(worker: &str, manager_id: String, choices: &Choices) -> Self {
        let short_id: String = manager_id.chars().filter(|c| *c != '-').take(8).collect();
        Self {
            key: Key::new(&choices.worker_namespace, format!("mkhub-hub-{short_id}")),
            worker: worker.to_owned(),
            manager_id,
            namespaces: choices.namespaces.clone(),
            is_long_lived: choices.token_seconds.is_none(),
            makes_teams: choices.cluster_queue.is_some(),
        }
    }

    pub fn objects(&self) -> Vec<Wanted> {
        let name = &*self.key.name;
        let (read, dispatch) = (format!("{name}-read"), format!("{name}-dispatch"));
        let mut objects = vec![
            Wanted::new(SERVICE_ACCOUNT, self.key.clone(), json!({"automountServiceAccountToken": false})),
            Wanted::new(Resource::SECRET, self.key.clone(), json!({"type": self.secret_type()}))
                .annotated("kubernetes.io/service-account.name", self.is_long_lived.then_some(name)),
            cluster_role(&read, rules::cluster_wide()),
            self.binding(CLUSTER_ROLE, &read, ""),
            cluster_role(
                &dispatch,
                rules::dispatching().into_iter().chain(rules::showing()).chain(rules::stock_dispatching()),
            ),
        ];
        objects.extend(self.bindings_where_jobs_go(&dispatch));
        if self.makes_teams {
            let teams = format!("{name}-teams");
            objects.push(cluster_role(&teams, rules::making_teams(!self.namespaces.is_empty())));
            objects.extend(self.bindings_where_jobs_go(&teams));
        }
        if !self.is_long_lived {
            let (renew, namespace) = (format!("{name}-renew"), &self.key.namespace);
            let rule = json!({"apiGroups": [""], "resources": ["serviceaccounts/token"],
                "resourceNames": [name], "verbs": ["create"]});
            objects.push(Wanted::new(ROLE, Key::new(namespace, &renew), json!({"rules": [rule]})));
            objects.push(self.binding(ROLE, &renew, namespace));
        }
        let mark =
            |object: Wanted| object.labelled(marks::WORKER, &self.worker).labelled(MANAGER, &self.manager_id);
        objects.into_iter().map(mark).collect()
    }

    pub fn secret_type(&self) -> &'static str {
        if self.is_long_lived { "kubernetes.io/service-account-token" } else { "Opaque" }
    }

    fn bindings_where_jobs_go(&self, role: &str) -> Vec<Wanted> {
        let scopes =
            self.namespaces.iter().map(String::as_str).chain(self.namespaces.is_empty().then_some(""));
        scopes.map(|scope| self.binding(CLUSTER_ROLE, role, scope)).collect()
    }

    fn binding(&self, role: Resource, name: &str, namespace: &str) -> Wanted {
        let body = json!({
            "roleRef": {"apiGroup": role.group(), "kind": role.kind, "name": name},
            "subjects": [{"kind": SERVICE_ACCOUNT.kind, "namespace": self.key.namespace, "name": self.key.name}],
        });
        Wanted::new(
            if namespace.is_empty() { CLUSTER_BINDING } else { BINDING },
            Key::new(namespace, name),
            body,
        )
    }
}

/// What earlier runs of `join` made on the worker for this manager, under this name.
pub async fn existing(worker: &Admin, name: &str, manager_id: &str) -> Result<Vec<(Resource, Value)>> {
    let (selector, mut found) = (selector(name, manager_id), Vec::new());
    for resource in [Resource::SECRET, SERVICE_ACCOUNT, CLUSTER_BINDING, BINDING, CLUSTER_ROLE, ROLE] {
        let objects = worker.client.list(resource, "", &selector).await;
        let objects = objects.with_context(|| format!("cannot list the worker's {}", resource.plural))?;
        found.extend(objects.into_iter().map(|object| (resource, object)));
    }
    Ok(found)
}

fn selector(name: &str, manager_id: &str) -> String {
    format!("{},{MANAGER}={manager_id}", marks::selector(name))
}

fn cluster_role(name: &str, rules: impl IntoIterator<Item = Rule>) -> Wanted {
    let rules: Vec<_> = rules.into_iter().map(|rule| rule.to_json()).collect();
    Wanted::new(CLUSTER_ROLE, Key::global(name), json!({"rules": rules}))
}
