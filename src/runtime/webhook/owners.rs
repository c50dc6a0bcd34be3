//! Finding the job above a job or Pod that holds the quota for it. The owners are read directly, as they
//! may be brand new.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, OwnerReference, Resource};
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

/// What lies above a job or Pod.
pub enum Ancestor {
    Queued(Box<Job>),
    /// Another controller queues it.
    External,
    /// An owner that no longer exists, with its kind if that is a job's.
    Gone(OwnerReference, Option<&'static dyn JobKind>),
    /// An owner that mkhub cannot read, and so cannot see past.
    Unknown,
    Nobody,
}

pub async fn ancestor(shared: &Shared, namespace: &str, child: &Job) -> Result<Ancestor, String> {
    let (mut controller, mut below) = (child.metadata.controller().cloned(), None);
    for _ in 0..LONGEST_ANCESTRY {
        let Some(owner) = controller else { return Ok(Ancestor::Nobody) };
        if shared.config.is_external(&owner) {
            return Ok(Ancestor::External);
        }
        let kind = jobs::kind_of(&shared.kinds, &owner);
        if !webhooks::may_be_part(child, below, &owner, kind) {
            return Ok(Ancestor::Nobody);
        }
        let link = || {
            LINKS
                .into_iter()
                .chain(jobs::intermediate_owners())
                .find(|link| link.is_named_by(&owner.api_version, &owner.kind))
        };
        let Some(resource) = kind.map(|kind| kind.resource()).or_else(link) else {
            return Ok(Ancestor::Unknown);
        };
        let Some((parent, stored)) = read(shared, resource, namespace, &owner).await? else {
            return Ok(Ancestor::Gone(owner, kind));
        };
        // The Pods of a Deployment or a set are queued themselves, unless a job above that holds their quota.
        let holder = kind.filter(|kind| child.pod.is_none() || !kind.shape().is_gated());
        if let Some(kind) = holder.filter(|_| shared.config.asks_for_queueing(&parent)) {
            let is_queued_here = shared.config.is_queueing && kind.shape().is_queued_by_mkhub();
            return Ok(if is_queued_here {
                Ancestor::Queued(decode(kind, &stored)?.into())
            } else {
                Ancestor::External
            });
        }
        (controller, below) = (parent.controller().cloned(), Some(resource.kind));
    }
    Err(format!("it has more than {LONGEST_ANCESTRY} owners above it"))
}

/// `child` as it is to be stored if it is part of another job, and `None` if it stands alone.
pub async fn as_part(shared: &Shared, request: &Value, child: &Job) -> Result<Option<Value>, String> {
    let json = || request.at("/object").clone();
    match ancestor(shared, request.text("/namespace").unwrap_or_default(), child).await? {
        Ancestor::Queued(parent) => {
            let part = webhooks::default_child(&parent, child, json())?;
            if request.at("/oldObject").is_null() {
                check_replacement(shared, &parent, child).await?;
            }
            Ok(part)
        }
        Ancestor::External => Ok(Some(json())),
        Ancestor::Gone(owner, Some(maker)) if shared.config.is_queueing => {
            webhooks::validate_orphan(maker, &owner, child).map(|()| None)
        }
        Ancestor::Gone(..) | Ancestor::Unknown | Ancestor::Nobody => Ok(None),
    }
}

/// For a Job that has succeeded.
pub async fn validate_deletion(shared: &Shared, request: &Value) -> Result<(), String> {
    let meta = Meta::deserialize(request.at("/oldObject/metadata")).map_err(|error| error.to_string())?;
    let known = meta.controller().and_then(|owner| Some((owner, jobs::kind_of(&shared.kinds, owner)?)));
    let Some((owner, kind)) = known else { return Ok(()) };
    match read(shared, kind.resource(), &meta.namespace, owner).await? {
        Some((_, stored)) => webhooks::validate_deletion(&decode(kind, &stored)?),
        None => Ok(()),
    }
}

async fn read(
    shared: &Shared,
    resource: Resource,
    namespace: &str,
    owner: &OwnerReference,
) -> Result<Option<(Meta, Value)>, String> {
    let stored = shared.client.get(resource, &Key::new(namespace, &owner.name)).await;
    let stored = stored.map_err(|error| format!("cannot look up its owner: {error}"))?.unwrap_or_default();
    let meta = Meta::deserialize(stored.at("/metadata")).ok().filter(|it| it.uid == owner.uid);
    Ok(meta.map(|meta| (meta, stored)))
}

fn decode(kind: &'static dyn JobKind, owner: &Value) -> Result<Job, String> {
    Job::decode(kind, owner).map_err(|error| format!("cannot read its owner: {error}"))
}

async fn check_replacement(shared: &Shared, owner: &Job, child: &Job) -> Result<(), String> {
    let Some(labels) = owner.kind.pods_of_replaced_part(child.resource().kind) else { return Ok(()) };
    let namespace = Key::new(&owner.metadata.namespace, "");
    let list = shared.client.list_metadata(Resource::POD, &namespace, (labels, UNENDED)).await;
    let list = list.map_err(|error| format!("cannot look up its owner's pods: {error}"))?;
    webhooks::validate_replacement(owner, child, &PodList::of(&list), Timestamp::now().into())
}
