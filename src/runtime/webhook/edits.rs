//! Finds out what the rules for an edit depend on: the Workload that is charged for what is edited.

use serde_json::Value;

use super::jobs;
use super::owners::{self, Ancestor};
use super::review::decode;
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource, Workload, keys, names};
use crate::jobs::{Job, JobKind, Pod, workload_of_pods};
use crate::queueing::webhooks;
use crate::runtime::Shared;

/// The edited job as it is to be stored, if it is one that mkhub manages.
pub async fn default(shared: &Shared, request: &Value) -> Result<Option<Value>, String> {
    let Some(kind) = jobs::kind_of(shared, request) else { return Ok(None) };
    let (before, mut after) = (request.at("/oldObject"), request.at("/object").clone());
    let (old, new) = (job(kind, before)?, job(kind, &after)?);
    let is_queued = shared.config.asks_for_queueing(&new.metadata);
    let is_podless = kind.runtime(&after).is_none() && kind.pod_set_sources(&after, &Value::Null).is_empty();
    // Only resuming a part depends on its owner.
    let mut as_edited = new.clone();
    as_edited.is_suspended |= !old.is_suspended;
    if owners::as_part(shared, request, &as_edited).await?.is_some() || !is_queued || is_podless {
        return Ok(None);
    }
    // What is refused must be refused as it was asked for.
    webhooks::validate_job_update(&old, &new, false)?;
    let workload = match old.is_started() {
        true => workload(shared, &old, &workload_name(shared, &old, before)).await?,
        false => None,
    };
    webhooks::default_edit(&old, &mut after, workload.as_ref())?;
    Ok(Some(after))
}

/// For what names a job as its controller, and is created or edited by someone other than that job's operator.
pub async fn validate_part(shared: &Shared, request: &Value) -> Result<(), String> {
    let Some(kind) = jobs::kind_of(shared, request) else { return Ok(()) };
    let old =
        request.pointer("/oldObject").filter(|old| !old.is_null()).map(|old| job(kind, old)).transpose()?;
    let new = job(kind, request.at("/object"))?;
    match owners::ancestor(shared, &new.metadata.namespace, &new).await? {
        Ancestor::Queued(owner) if owner.makes(&new) => webhooks::validate_part(old.as_ref(), &new),
        Ancestor::External => webhooks::validate_part(old.as_ref(), &new),
        _ => Ok(()),
    }
}

pub async fn validate_resize(shared: &Shared, request: &Value) -> Result<(), String> {
    let old = job(&Pod, request.at("/oldObject"))?;
    let workload = match old.metadata.annotation(keys::POD_WORKLOAD) {
        Some(name) => workload(shared, &old, name).await?,
        None => None,
    };
    webhooks::validate_resize(&shared.config, &old, request.at("/object"), workload.as_ref())
}

pub async fn validate_scale(shared: &Shared, request: &Value) -> Result<(), String> {
    let is_it = |resource: Resource| {
        request.at("/resource/resource") == resource.plural
            && request.at("/resource/group") == resource.group()
    };
    let Some(kind) = shared.kinds.iter().find(|kind| is_it(kind.resource())) else { return Ok(()) };
    let [namespace, name] = ["/namespace", "/name"].map(|path| request.text(path).unwrap_or_default());
    let stored = shared.client.get(kind.resource(), &Key::new(namespace, name)).await;
    let stored = stored.map_err(|error| format!("cannot look up the job: {error}"))?;
    let Some(scaled) = stored.map(|json| job(*kind, &json)).transpose()? else { return Ok(()) };
    let is_part = matches!(owners::ancestor(shared, namespace, &scaled).await?, Ancestor::Queued(it) if it.makes(&scaled));
    webhooks::validate_scale_up(&shared.config, &scaled, is_part)
}

pub fn job(kind: &'static dyn JobKind, json: &Value) -> Result<Job, String> {
    Job::decode(kind, json).map_err(|error| error.to_string())
}

/// The name of an elastic job's first slice depends on a generation, but its templates have it.
fn workload_name(shared: &Shared, job: &Job, json: &Value) -> String {
    let (meta, sources) = (&job.metadata, job.kind.pod_set_sources(json, &Value::Null));
    job.prebuilt_workload().or(workload_of_pods(&sources)).map(str::to_owned).unwrap_or_else(|| {
        names::of_workload(
            job.resource(),
            &meta.name,
            &meta.uid,
            None,
            shared.config.gates.short_workload_names,
        )
    })
}

pub async fn workload(shared: &Shared, job: &Job, name: &str) -> Result<Option<Workload>, String> {
    if !names::is_dns_subdomain(name) {
        return Ok(None);
    }
    let stored = shared.client.get(Resource::WORKLOAD, &Key::new(&job.metadata.namespace, name)).await;
    let stored = stored.map_err(|error| format!("cannot look up its Workload: {error}"))?;
    Ok(stored.and_then(|json| decode(&json).ok()))
}
