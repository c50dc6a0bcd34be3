//! Finding the job above a job or Pod that holds the quota for it. The owners are read directly, as they
//! may be brand new.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, Resource};
use crate::jobs::{self, Job, JobKind, LONGEST_ANCESTRY};
use crate::queueing::webhooks;
use crate::runtime::Shared;
use crate::store::{PodList, UNENDED};

/// Owners that lie between a job and the Pods that it is queued for, whether or not they are queued kinds.
const LINKS: [Resource; 3] = [
    Resource::new("apps/v1", "Deployment", "deployments"),
    Resource::new("apps/v1", "StatefulSet", "statefulsets"),
    Resource::POD,
];

/// `child` as it is to be stored if it is part of another job, and `None` if it stands alone.
pub async fn as_part(shared: &Shared, request: &Value, child: &Job) -> Result<Option<Value>, String> {
    let (namespace, json) =
        (request.text("/namespace").unwrap_or_default(), || request.at("/object").clone());
    let mut controller = child.metadata.controller().cloned();
    for _ in 0..LONGEST_ANCESTRY {
        let Some(owner) = controller else { return Ok(None) };
        if shared.config.is_external(&owner) {
            return Ok(Some(json()));
        }
        let kind = jobs::kind_of(&shared.kinds, &owner);
        // No operator makes such a job by way of a Pod or a set.
        let is_suspended_kind = |kind: &dyn JobKind| kind.shape().is_suspended_by_mkhub();
        if is_suspended_kind(child.kind) && !kind.is_some_and(is_suspended_kind) {
            return Ok(None);
        }
        let link = || {
            LINKS
                .into_iter()
                .chain(jobs::intermediate_owners())
                .find(|link| link.is_named_by(&owner.api_version, &owner.kind))
        };
        let Some(resource) = kind.map(|kind| kind.resource()).or_else(link) else { return Ok(None) };
        let stored = shared.client.get(resource, &Key::new(namespace, &owner.name)).await;
        let stored =
            stored.map_err(|error| format!("cannot look up its owner: {error}"))?.unwrap_or_default();
        let Some(parent) = Meta::deserialize(stored.at("/metadata")).ok().filter(|it| it.uid == owner.uid)
        else {
            let maker = kind.filter(|_| shared.config.is_queueing);
            return maker
                .map_or(Ok(()), |maker| webhooks::validate_orphan(maker, &owner, child))
                .map(|()| None);
        };
        if let Some(kind) = kind.filter(|_| shared.config.asks_for_queueing(&parent)) {
            let parent =
                Job::decode(kind, &stored).map_err(|error| format!("cannot read its owner: {error}"))?;
            if !(shared.config.is_queueing && kind.shape().is_queued_by_mkhub()) {
                return Ok(Some(json()));
            }
            let part = webhooks::default_child(&parent, child, json())?;
            if request.at("/oldObject").is_null() {
                check_replacement(shared, &parent, child).await?;
            }
            return Ok(part);
        }
        controller = parent.controller().cloned();
    }
    Err(format!("it has more than {LONGEST_ANCESTRY} owners above it"))
}

async fn check_replacement(shared: &Shared, owner: &Job, child: &Job) -> Result<(), String> {
    let Some(labels) = owner.kind.pods_of_replaced_part(child.resource().kind) else { return Ok(()) };
    let namespace = Key::new(&owner.metadata.namespace, "");
    let list = shared.client.list_metadata(Resource::POD, &namespace, (labels, UNENDED)).await;
    let list = list.map_err(|error| format!("cannot look up its owner's pods: {error}"))?;
    webhooks::validate_replacement(owner, child, &PodList::of(&list), Timestamp::now().into())
}
