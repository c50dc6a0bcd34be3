//! Whether a job will run on a worker. That must be known when it is created, as `managedBy` is immutable.

use super::require;
use crate::api::{AdmissionCheck, ClusterQueue, MultiKueueCluster, keys};
use crate::jobs::Job;

pub fn is_manager(checks: &[AdmissionCheck], workers: &[MultiKueueCluster]) -> bool {
    checks.iter().any(is_multikueue) || !workers.is_empty()
}

/// `None` while that depends on a check which does not exist.
pub fn leads_to_workers(queue: &ClusterQueue, checks: &[AdmissionCheck]) -> Option<bool> {
    let find = |name: &str| checks.iter().find(|check| check.metadata.name == name);
    let found = Vec::from_iter(queue.check_rules().iter().map(|rule| find(&rule.name)));
    let is_federated = found.iter().flatten().any(|check| is_multikueue(check));
    (is_federated || found.iter().all(Option::is_some)).then_some(is_federated)
}

/// Why a manager refuses a job whose queue is incomplete: a wrong guess could never be corrected.
pub fn why_undecided(missing: &str) -> String {
    format!(
        "{missing} doesn't exist. This cluster sends jobs to workers, and whether it sends this one is \
         fixed when the job is created, so create the queue first, or name one that \
         `kubectl get localqueues` lists"
    )
}

/// `is_federated` is about the queue that the job now names.
pub fn validate_move(old: &Job, new: &Job, is_federated: bool) -> Result<(), String> {
    let needs_managed_by = is_federated && !new.shape().is_gated();
    require(!needs_managed_by || new.is_federated || old.queue_name() == new.queue_name(), || {
        format!(
            "metadata.labels[{}]: this queue sends jobs to workers, but the job is not managed by {}; create it anew",
            keys::QUEUE_NAME,
            keys::MULTIKUEUE
        )
    })
}

fn is_multikueue(check: &AdmissionCheck) -> bool {
    check.spec.controller_name == keys::MULTIKUEUE
}
