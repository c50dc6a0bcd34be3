//! A MultiKueue AdmissionCheck: the workers it lists, and its `Active` condition.

use super::fleet::Fleet;
use crate::api::{
    AdmissionCheck, AdmissionCheckStatus, ClusterQueue, MultiKueueCluster, MultiKueueConfig, Resource, Time,
    keys,
};
use crate::store::Store;

pub fn worker_list<'a>(store: &'a Store, check: &AdmissionCheck) -> Result<&'a MultiKueueConfig, String> {
    let reference = check.spec.parameters.as_ref().ok_or("missing parameters reference")?;
    let wanted = Resource::WORKER_LIST;
    if reference.api_group != wanted.group() || reference.kind != wanted.kind {
        return Err(format!("the parameters must name a {}.{}", wanted.kind, wanted.group()));
    }
    store
        .named(&reference.name)
        .ok_or_else(|| format!("{}.{} {:?} not found", wanted.kind, wanted.group(), reference.name))
}

pub fn check_status(store: &Store, fleet: &Fleet, check: &AdmissionCheck, now: Time) -> AdmissionCheckStatus {
    let (is_active, reason, message) = match worker_list(store, check) {
        Ok(config) => judge(store, fleet, &config.spec.clusters),
        Err(why) => (false, "BadConfig", format!("Cannot load the AdmissionChecks parameters: {why}")),
    };
    let mut status = check.status.clone();
    status.conditions.set(keys::ACTIVE, is_active, reason, &message, check.metadata.generation, now);
    status
}

fn judge(store: &Store, fleet: &Fleet, clusters: &[String]) -> (bool, &'static str, String) {
    let with_state = |wanted: Option<bool>| {
        let state = |name: &str| {
            store
                .named::<MultiKueueCluster>(name)
                .map(|cluster| cluster.status.conditions.is_true(keys::ACTIVE))
        };
        clusters.iter().map(String::as_str).filter(|name| state(name) == wanted).collect::<Vec<_>>()
    };
    let faults = [("Missing", with_state(None)), ("Inactive", with_state(Some(false)))];
    let faults = faults.iter().filter(|(_, names)| !names.is_empty());
    let message = faults
        .map(|(fault, names)| format!("{fault} clusters: [{}]", names.join(" ")))
        .collect::<Vec<_>>()
        .join(", ");
    // An inactive check stops its queues, which would rewrite each waiting Workload for a brief outage.
    let is_steady = |name: &str| fleet.get(name).is_some_and(|remote| remote.health.is_steady());
    if with_state(Some(true)).is_empty() && !with_state(Some(false)).into_iter().any(is_steady) {
        (false, "NoUsableClusters", message)
    } else if message.is_empty() {
        (true, "Active", "The admission check is active".into())
    } else {
        (true, "SomeActiveClusters", message)
    }
}

/// The list of the queue's MultiKueue check. `None` without such a check.
pub fn list_of<'a>(store: &'a Store, queue: &ClusterQueue) -> Option<Result<&'a MultiKueueConfig, String>> {
    let mut checks = queue.check_rules().iter().filter_map(|rule| store.named::<AdmissionCheck>(&rule.name));
    checks.find(|check| check.spec.controller_name == keys::MULTIKUEUE).map(|check| worker_list(store, check))
}
