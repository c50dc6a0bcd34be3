//! The RBAC rules that depend on the job kinds, as YAML. What a kind needs follows from its shape.

use std::collections::BTreeSet;

use crate::api::Resource;
use crate::cli::join::rules::{self, Rule};
use crate::jobs::{self, KINDS, RUNTIMES, Shape};

/// A longer list of resources gets a line for each.
const WIDEST_LIST: usize = 90;

/// What mkhub does with the jobs of its own cluster.
pub fn queueing() -> String {
    let watched = kinds(|shape| shape.is_watched());
    // A set is not its Workloads' blocking owner, and Kubernetes' own kinds of set always have a controller.
    let custom_sets = kinds(|shape| shape.runs_as_pod_groups()).filter(|set| set.group().contains('.'));
    let controlled = || kinds(|shape| shape.is_watched() && !shape.runs_as_pod_groups());
    let other_owners = kinds(|shape| !shape.is_watched()).chain(jobs::intermediate_owners());
    [
        comment("A Pod is stopped by deleting it. The rest are deleted only under afterDeactivatedByKueue."),
        allow(&["get", "list", "watch", "patch", "delete"], watched, ""),
        allow(&["patch"], controlled().chain(custom_sets), "/status"),
        comment("Owner references with blockOwnerDeletion need these, where the API server enforces it."),
        allow(&["update"], controlled(), "/finalizers"),
        comment("They hold the pod templates of jobs that have none of their own."),
        allow(&["list", "watch"], RUNTIMES.iter().copied(), ""),
        comment("To learn whether a new Pod is part of a queued job."),
        allow(&["get"], other_owners, ""),
    ]
    .concat()
}

/// What people do with batch jobs. Whoever may create Pods has been given that by another role.
pub fn submitting() -> String {
    let verbs = &["get", "list", "watch", "create", "update", "patch", "delete"];
    allow(verbs, kinds(|shape| shape.is_suspended_by_mkhub()), "")
}

pub fn viewing() -> String {
    allow(&["get", "list", "watch"], kinds(|shape| shape.is_suspended_by_mkhub()), "")
}

/// The role that `mkhub join` binds in all namespaces.
pub fn hub_reading() -> String {
    to_yaml(rules::cluster_wide(), "")
}

/// The role that `mkhub join` binds where jobs may be sent.
pub fn hub_dispatching() -> String {
    [
        comment("Jobs are patched to pass on edits while they run."),
        to_yaml(rules::dispatching(), ""),
        comment("For users, who see their jobs' logs and Events from the manager."),
        to_yaml(rules::showing(), ""),
        comment("Stock Kueue needs these besides, should it take the manager back."),
        to_yaml(rules::stock_dispatching(), ""),
    ]
    .concat()
}

fn kinds(is_wanted: fn(&dyn Shape) -> bool) -> impl Iterator<Item = Resource> {
    KINDS.iter().filter(move |kind| is_wanted(kind.shape())).map(|kind| kind.resource())
}

fn comment(text: &str) -> String {
    format!("# {text}\n")
}

fn allow(verbs: &'static [&str], resources: impl Iterator<Item = Resource>, subresource: &str) -> String {
    to_yaml(resources.map(|resource| Rule { resource, verbs }), subresource)
}

/// Rules with the same API group and verbs become one.
fn to_yaml(rules: impl IntoIterator<Item = Rule>, subresource: &str) -> String {
    let mut merged: Vec<(_, BTreeSet<String>)> = Vec::new();
    for Rule { resource, verbs } in rules {
        let (key, name) = ((resource.group(), verbs), format!("{}{subresource}", resource.plural));
        match merged.iter_mut().find(|(other, _)| *other == key) {
            Some((_, names)) => names.extend([name]),
            None => merged.push((key, [name].into())),
        }
    }
    merged.into_iter().map(|((group, verbs), names)| one_rule(group, &Vec::from_iter(names), verbs)).collect()
}

fn one_rule(group: &str, resources: &[String], verbs: &[&str]) -> String {
    let group = if group.is_empty() { r#""""# } else { group };
    let resources = match resources.join(", ") {
        list if list.len() <= WIDEST_LIST => format!(" [{list}]"),
        _ => resources.iter().map(|resource| format!("\n    - {resource}")).collect(),
    };
    format!("- apiGroups: [{group}]\n  resources:{resources}\n  verbs: [{}]\n", verbs.join(", "))
}

#[test]
fn rules_are_merged_only_where_that_grants_nothing_more() {
    let rules = [
        (Resource::SECRET, &["get"]),
        (Resource::LEASE, &["get"]),
        (Resource::POD, &["get"]),
        (Resource::NAMESPACE, &["list"]),
    ];
    let expected = r#"- apiGroups: [""]
  resources: [pods, secrets]
  verbs: [get]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list]
"#;
    assert_eq!(to_yaml(rules.map(|(resource, verbs)| Rule { resource, verbs }), ""), expected);
}
