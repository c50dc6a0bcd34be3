//! What names a queued job as its owner, and so would run on that job's quota.

use serde_json::Value;

use crate::api::keys;
use crate::jobs::{Job, template};

/// `json`, which is that of `child`, as it is to be stored. `None` if it must be queued by itself.
pub fn default_child(owner: &Job, child: &Job, mut json: Value) -> Result<Option<Value>, String> {
    let has_no_quota = owner.is_suspended || owner.is_federated || owner.is_finished();
    if !owner.makes(child) {
        return Ok(None);
    } else if owner.metadata.is_deleting() && owner.kind.cleans_up_with_a_job() {
        // It is made from a template of its owner, whose pods are no longer let through the gate.
        for source in child.kind.pod_set_sources(&json, &Value::Null) {
            let pod = json.pointer_mut(&source.path).filter(|_| child.pod.is_none());
            pod.into_iter().for_each(|pod| template::set_gate(pod, keys::ELASTIC_JOB, false));
        }
    } else if has_no_quota && owner.shape().is_suspended_by_mkhub() && !child.is_suspended {
        let (kind, name) = (owner.resource().kind, &owner.metadata.name);
        return Err(format!(
            "it would run on the quota of its owner, {kind} {name}, which is not running in this cluster"
        ));
    }
    Ok(Some(json))
}
