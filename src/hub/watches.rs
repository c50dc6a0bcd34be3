//! What the hub needs to watch.

use crate::api::{Resource, keys};
use crate::config::Config;
use crate::federation::{NAMESPACE_KINDS, QUOTA_KINDS, scheduling_objects};
use crate::jobs::{self, JobKind};
use crate::store::{UNENDED, Watch};

pub fn local(config: &Config, kinds: &[&'static dyn JobKind]) -> Vec<Watch> {
    let required = [
        Resource::NAMESPACE,
        Resource::FLAVOR,
        Resource::CHECK,
        Resource::CLUSTER_QUEUE,
        Resource::LOCAL_QUEUE,
        Resource::WORKLOAD,
    ];
    let mut watches = Vec::from(required.map(Watch::required));
    watches.extend([Resource::POD_GROUP, Resource::CLAIM_TEMPLATE].map(Watch::optional));
    watches.extend(kinds.iter().map(|kind| match kind.shape().is_pod() {
        true => Watch::of_jobs(*kind).labelled(keys::MANAGED, "true"),
        false => Watch::of_jobs(*kind),
    }));
    if config.is_queueing {
        watches.extend(for_queueing(config, kinds));
    }
    if config.gates.multi_kueue {
        watches.push(Watch::optional(Resource::SCHEDULING_WORKLOAD));
        watches.extend([Resource::WORKER, Resource::WORKER_LIST].map(Watch::required));
        watches
            .push(Watch { namespace: Some(config.namespace.clone()), ..Watch::required(Resource::SECRET) });
        if config.gates.cluster_profile {
            let namespace = Some(config.namespace.clone());
            watches.push(Watch { namespace, ..Watch::optional(Resource::CLUSTER_PROFILE) });
        }
    }
    watches
}

fn for_queueing(config: &Config, kinds: &[&dyn JobKind]) -> Vec<Watch> {
    let required = [
        Resource::COHORT,
        Resource::WORKLOAD_PRIORITY,
        Resource::POD_PRIORITY,
        Resource::LIMIT_RANGE,
        Resource::RUNTIME_CLASS,
    ];
    let mut watches = Vec::from(required.map(Watch::required));
    watches.push(Watch::optional(Resource::DEVICE_CLASS));
    watches.extend(config.gates.topology.then(|| Watch::optional(Resource::TOPOLOGY)));
    watches.extend(super::provisioning::watches());
    if config.gates.elastic_jobs {
        watches.push(Watch::optional(Resource::ELASTIC_POD).labelled(keys::ELASTIC_POD, "true"));
    }
    let is_used = |runtime: &Resource| kinds.iter().any(|kind| kind.runtime_resources().contains(runtime));
    watches.extend(jobs::RUNTIMES.iter().copied().filter(is_used).map(Watch::optional));
    watches
}

/// Only while the cluster places pods.
pub fn on_nodes() -> [Watch; 2] {
    [
        Watch::optional(Resource::NODE),
        Watch { field_selector: Some(UNENDED), ..Watch::optional(Resource::NODE_POD) },
    ]
}

pub fn on_worker(config: &Config, kinds: &[&'static dyn JobKind]) -> Vec<Watch> {
    let jobs = kinds.iter().copied().map(Watch::of_jobs);
    let all = jobs
        .chain([Watch::required(Resource::WORKLOAD)])
        .chain(scheduling_objects::RESOURCES.map(Watch::optional));
    let pods =
        Watch { field_selector: Some("status.phase!=Succeeded"), ..Watch::optional(Resource::REMOTE_POD) };
    all.map(|watch| watch.labelled(keys::ORIGIN, &config.multi_kueue.origin))
        .chain(QUOTA_KINDS.map(Watch::optional))
        .chain(NAMESPACE_KINDS.map(Watch::optional))
        .chain([pods.labelled(keys::POD_ON_WORKER, "true")])
        .collect()
}
