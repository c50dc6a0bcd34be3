//! What the hub needs to watch.

use crate::api::{Resource, keys};
use crate::config::Config;
use crate::jobs::JobKind;
use crate::store::Watch;

pub fn local(config: &Config, kinds: &[&dyn JobKind]) -> Vec<Watch> {
    let required = [
        Resource::NAMESPACE,
        Resource::FLAVOR,
        Resource::CHECK,
        Resource::COHORT,
        Resource::CLUSTER_QUEUE,
        Resource::LOCAL_QUEUE,
        Resource::WORKLOAD_PRIORITY,
        Resource::POD_PRIORITY,
        Resource::LIMIT_RANGE,
        Resource::RUNTIME_CLASS,
        Resource::WORKLOAD,
    ];
    let optional = [Resource::DEVICE_CLASS, Resource::CLAIM_TEMPLATE, Resource::POD_GROUP];
    let mut watches = Vec::from(required.map(Watch::required));
    watches.extend(optional.into_iter().chain(kinds.iter().map(|kind| kind.resource())).map(Watch::optional));
    watches.extend(super::provisioning::watches());
    if config.gates.multi_kueue {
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

pub fn on_worker(config: &Config, kinds: &[&dyn JobKind]) -> Vec<Watch> {
    let jobs = kinds.iter().map(|kind| Watch::optional(kind.resource()));
    let label_selector = Some(format!("{}={}", keys::ORIGIN, config.multi_kueue.origin));
    let ours = |watch| Watch { label_selector: label_selector.clone(), ..watch };
    jobs.chain([Watch::required(Resource::WORKLOAD)]).map(ours).collect()
}
