//! Finds out what the rules for a job depend on: its queue, and whether it is part of another.

use serde_json::Value;

use super::{owners, route};
use crate::api::patch::{JsonPath, label_path};
use crate::api::{Key, Resource, keys};
use crate::jobs::{self, Job, JobKind};
use crate::queueing::webhooks;
use crate::runtime::Shared;

pub fn kind_of(shared: &Shared, request: &Value) -> Option<&'static dyn JobKind> {
    let is_it = |resource: Resource| {
        request.at("/kind/kind") == resource.kind && request.at("/kind/group") == resource.group()
    };
    shared.kinds.iter().copied().find(|kind| is_it(kind.resource()))
}

/// The job as it is to be stored, if it is one that mkhub manages.
pub async fn default(shared: &Shared, request: &Value) -> Result<Option<Value>, String> {
    let Some(kind) = kind_of(shared, request) else { return Ok(None) };
    let (config, original) = (&shared.config, request.at("/object"));
    let namespace = request.text("/namespace").unwrap_or_default();
    let job = Job::decode(kind, original).map_err(|error| error.to_string())?;
    let waits_for_parent = job.pod.is_some() && job.metadata.annotation(keys::SUSPENDING_PARENT).is_some();
    let is_queued_here = config.is_queueing && kind.shape().is_queued_by_mkhub();
    let queue = match job.queue_name() {
        None if is_queued_here && !waits_for_parent => {
            has_default_queue(shared, namespace).await?.then_some(keys::DEFAULT_QUEUE)
        }
        given => given,
    };
    let asks =
        queue.is_some() || (is_queued_here && (waits_for_parent || config.asks_for_queueing(&job.metadata)));
    // Such a job has no pods of its own, like a RayJob on an existing cluster.
    let is_podless = kind.shape().is_suspended_by_mkhub()
        && kind.runtime(original).is_none()
        && kind.pod_set_sources(original, &Value::Null).is_empty();
    if asks && is_podless && is_queued_here {
        webhooks::validate_podless(&job, original)?;
    }
    if is_podless || !(asks || (is_queued_here && job.pod.is_none())) {
        return Ok(None);
    }
    // What is part of a job that has no quota must not start, whether or not it names a queue.
    let part = if waits_for_parent { None } else { owners::as_part(shared, request, &job).await? };
    if part.is_some() || !asks {
        return Ok(part);
    }
    let [local, federated] = [false, true].map(|is_federated| {
        let mut defaulted = original.clone();
        if is_queued_here {
            webhooks::default_job(config, &job, &mut defaulted, queue, is_federated);
        } else if is_federated && (job.pod.is_none() || job.is_behind_gate()) {
            kind.set_federated(&mut defaulted, true);
        }
        defaulted
    });
    let is_federated = match (request.pointer("/oldObject").filter(|old| !old.is_null()), queue) {
        (Some(old), _) => kind.is_federated(old),
        // A job that would be stored the same either way can wait for any queue.
        (None, Some(name)) if config.gates.multi_kueue && local != federated => {
            route::is_federated(shared, &Key::new(namespace, name)).await?
        }
        (None, _) => false,
    };
    let defaulted = if is_federated { federated } else { local };
    if is_queued_here {
        webhooks::validate_new_job(config, &job, &defaulted)?;
    }
    if is_queued_here && request.at("/oldObject").is_null() {
        webhooks::validate_gates(config, None, &job.metadata)?;
        webhooks::validate_kind(None, &job)?;
    }
    Ok(Some(defaulted))
}

pub fn label_elastic_pod(request: &Value) -> Value {
    let mut pod = request.at("/object").clone();
    pod.put(&label_path(keys::ELASTIC_POD), "true");
    pod
}

/// For a write to the status of a set that misleads its controller. What the hub has brought back stays, so
/// the write changes nothing, and does not set off another.
pub fn keep_status_of_copy(shared: &Shared, request: &Value) -> Option<Value> {
    let (kind, mut set) = (kind_of(shared, request)?.as_set()?, request.at("/object").clone());
    let queue = Key::new(request.text("/namespace")?, set.text(&label_path(keys::QUEUE_NAME))?);
    let is_federated = (*shared.routes.get(&queue)?)?;
    set.put("/status", jobs::set::with_shown_fields(kind, &set, request.at("/oldObject")));
    is_federated.then_some(set)
}

pub fn validate(shared: &Shared, kind: &'static dyn JobKind, old: &Value, new: &Value) -> Result<(), String> {
    let [old, new] = [old, new].map(|json| Job::decode(kind, json).map_err(|error| error.to_string()));
    let (old, new, config) = (old?, new?, &shared.config);
    // What a queued job makes may inherit its labels, and is its controller's to edit.
    let is_child = new.metadata.controller().is_some_and(|owner| {
        let makes_it = |parent: &dyn JobKind| parent.makes(kind.resource().kind);
        config.is_external(owner) || jobs::kind_of(&shared.kinds, owner).is_some_and(makes_it)
    });
    if is_child && new.pod.is_none() && !new.is_federated {
        return Ok(());
    }
    if config.is_queueing && kind.shape().is_queued_by_mkhub() {
        let has_default_queue =
            shared.routes.contains_key(&Key::new(&new.metadata.namespace, keys::DEFAULT_QUEUE));
        webhooks::validate_job_update(&old, &new, has_default_queue)?;
        webhooks::validate_gates(config, Some(&old.metadata), &new.metadata)?;
        webhooks::validate_kind(Some(&old), &new)?;
    }
    let route =
        new.queue_name().and_then(|name| *shared.routes.get(&Key::new(&new.metadata.namespace, name))?);
    webhooks::route::validate_move(&old, &new, config.gates.multi_kueue && route == Some(true))?;
    webhooks::validate_job_edit(config, &old, &new)
}

async fn has_default_queue(shared: &Shared, namespace: &str) -> Result<bool, String> {
    let key = Key::new(namespace, keys::DEFAULT_QUEUE);
    if shared.status.is_synced() {
        return Ok(shared.routes.contains_key(&key));
    }
    let queue = shared.client.get(Resource::LOCAL_QUEUE, &key).await;
    queue.map(|queue| queue.is_some()).map_err(|error| format!("cannot look up the default queue: {error}"))
}
