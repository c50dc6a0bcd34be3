//! What a manager's hub may do on a worker. `mkhub join` grants it and `mkhub doctor` checks it.
//!
//! The roles in `manifests/hub-on-worker` and in the chart are generated from these rules.

use serde_json::{Value, json};

use crate::api::Resource;
use crate::federation::{NAMESPACE_KINDS, scheduling_objects};
use crate::jobs::{self, KINDS};

const READ: &[&str] = &["get", "list", "watch"];
const WORKLOAD_STATUS: Resource = Resource { plural: "workloads/status", ..Resource::WORKLOAD };

pub struct Rule {
    pub resource: Resource,
    pub verbs: &'static [&'static str],
}

/// Needed in every namespace, because each kind has one watch.
pub fn reading() -> Vec<Rule> {
    let kueue = [Resource::WORKLOAD, Resource::CLUSTER_QUEUE, Resource::LOCAL_QUEUE];
    kueue
        .into_iter()
        .chain(job_kinds())
        .chain(scheduling_objects::RESOURCES)
        .map(|resource| Rule { resource, verbs: READ })
        .collect()
}

/// Lets best-fit count borrowing, and pass over flavors that a job cannot use.
pub fn placing() -> Vec<Rule> {
    [Resource::COHORT, Resource::FLAVOR].map(|resource| Rule { resource, verbs: READ }).into()
}

/// Shows whether a queue would rule a job out, before anyone is evicted for it.
pub fn trying() -> Vec<Rule> {
    NAMESPACE_KINDS.map(|resource| Rule { resource, verbs: READ }).into()
}

/// All that is granted in every namespace.
pub fn cluster_wide() -> impl Iterator<Item = Rule> {
    [reading(), placing(), trying()].into_iter().flatten()
}

/// Needed in the namespaces that jobs are sent to.
pub fn dispatching() -> Vec<Rule> {
    let workloads = Rule { resource: Resource::WORKLOAD, verbs: &["create", "delete", "patch"] };
    // Patched for edits of running jobs.
    let jobs = job_kinds().map(|resource| Rule { resource, verbs: &["create", "delete", "patch"] });
    let pod_groups =
        scheduling_objects::RESOURCES.map(|resource| Rule { resource, verbs: &["create", "delete"] });
    [workloads, Rule { resource: WORKLOAD_STATUS, verbs: &["patch"] }]
        .into_iter()
        .chain(jobs)
        .chain(pod_groups)
        .collect()
}

/// Lets users see their jobs' logs and Events from the manager, in the namespaces that jobs are sent to. Owners
/// are read to prove whose a pod is.
pub fn showing() -> Vec<Rule> {
    let owners = KINDS.iter().filter(|kind| !kind.shape().is_watched()).map(|kind| kind.resource());
    let owners = owners.chain(jobs::intermediate_owners()).map(|resource| Rule { resource, verbs: &["get"] });
    let logs = Rule { resource: Resource { plural: "pods/log", ..Resource::POD }, verbs: &["get"] };
    [logs, Rule { resource: Resource::EVENT, verbs: &["list"] }].into_iter().chain(owners).collect()
}

/// Needed for `mkhub.dev/cluster-queue`. A hub that is confined to some namespaces makes no others.
pub fn making_teams(is_confined: bool) -> Vec<Rule> {
    let kinds = (!is_confined).then_some(Resource::NAMESPACE).into_iter().chain([Resource::LOCAL_QUEUE]);
    kinds.map(|resource| Rule { resource, verbs: &["create"] }).collect()
}

/// Stock Kueue needs these besides, should it take the manager back.
pub fn stock_dispatching() -> Vec<Rule> {
    vec![
        Rule { resource: Resource::WORKLOAD, verbs: &["update"] },
        Rule { resource: WORKLOAD_STATUS, verbs: &["get", "update"] },
    ]
}

pub fn job_kinds() -> impl Iterator<Item = Resource> {
    KINDS.iter().filter(|kind| kind.shape().is_watched()).map(|kind| kind.resource())
}

impl Rule {
    pub fn to_json(&self) -> Value {
        json!({"apiGroups": [self.resource.group()], "resources": [self.resource.plural], "verbs": self.verbs})
    }
}
