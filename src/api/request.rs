//! What decisions ask of an API server, and how that can end.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use super::patch::{JsonPath, merge_diff, to_json};
use super::{Condition, Key, Meta, Resource, Time, Workload, WorkloadStatus, keys};

/// The conditions that stock Kueue applies as `kueue-admission`.
const ADMISSION_CONDITIONS: [&str; 9] = [
    keys::QUOTA_RESERVED,
    keys::ADMITTED,
    keys::EVICTED,
    keys::PREEMPTED,
    keys::REQUEUED,
    keys::DEACTIVATION_TARGET,
    keys::FINISHED,
    keys::PODS_READY,
    "BlockedOnPreemptionGates",
];

/// The cluster that mkhub runs for, or one of its workers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Site {
    Local,
    Worker(Arc<str>),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub site: Site,
    pub resource: Resource,
    pub key: Key,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    Read,
    /// The metadata of all in the key's namespace that these selectors match.
    List {
        labels: &'static str,
        fields: &'static str,
    },
    Create(Value),
    /// A creation that goes through admission, and is not stored.
    DryRun(Value),
    Patch(Value),
    PatchStatus(Value),
    /// A forced server-side apply under stock Kueue's field manager.
    ApplyStatus(Value),
    /// The same under mkhub's own.
    ApplyOwnStatus(Value),
    Delete {
        uid: String,
        version: Option<String>,
        foreground: bool,
    },
}

/// An [`Operation`] without its details.
#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Create,
    DryRun,
    Change,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub target: Target,
    pub operation: Operation,
    /// Published once the request has succeeded.
    pub events: Vec<Event>,
}

/// A Kubernetes Event about an object of the local cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub resource: Resource,
    pub key: Key,
    pub uid: String,
    pub is_warning: bool,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome<T = Value> {
    Stored(T),
    /// The object is not there, or no longer.
    Gone,
    /// A precondition failed, or the name is taken.
    Conflict,
    /// The server understood and said no.
    Refused(String),
    /// The request may or may not have happened, and may still.
    Failed(String),
}

/// All that one decision wants done.
#[derive(Debug, Default)]
pub struct Plan {
    pub requests: Vec<Request>,
    /// Events that depend on no request.
    pub events: Vec<Event>,
    /// When to decide again even if nothing changes.
    pub deadline: Option<Time>,
}

impl Plan {
    pub fn send(&mut self, request: Request) {
        self.requests.push(request);
    }

    pub fn wake_at(&mut self, time: Time) {
        self.deadline = Some(self.deadline.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `period` has passed since `start`. If not, asks to be woken when it has.
    pub fn has_elapsed(&mut self, start: Time, period: Duration, now: Time) -> bool {
        let end = start + period;
        if now < end {
            self.wake_at(end);
        }
        now >= end
    }
}

impl Request {
    pub fn new(resource: Resource, key: Key, operation: Operation) -> Self {
        Self { target: Target { site: Site::Local, resource, key }, operation, events: Vec::new() }
    }

    pub fn create(resource: Resource, key: Key, mut body: Value) -> Self {
        body.put("/apiVersion", resource.api_version);
        body.put("/kind", resource.kind);
        body.put("/metadata/name", &*key.name);
        body.put("/metadata/namespace", Some(&*key.namespace).filter(|name| !name.is_empty()));
        Self::new(resource, key, Operation::Create(body))
    }

    /// A merge patch that applies only to the version that the decision saw.
    pub fn patch(resource: Resource, meta: &Meta, body: Value) -> Self {
        Self::new(resource, meta.key(), Operation::Patch(pinned(meta, body)))
    }

    /// `None` removes the annotation.
    pub fn annotate_workload(meta: &Meta, key: &str, text: Option<&str>) -> Self {
        Self::patch(Resource::WORKLOAD, meta, json!({"metadata": {"annotations": {key: text}}}))
    }

    pub fn patch_status(resource: Resource, meta: &Meta, status: Value) -> Self {
        Self::new(resource, meta.key(), Operation::PatchStatus(status_body(meta, status)))
    }

    /// Nothing, if the status is as wanted already.
    pub fn set_status<S: Serialize + PartialEq>(
        resource: Resource,
        meta: &Meta,
        old: &S,
        new: &S,
    ) -> Option<Self> {
        (old != new).then(|| Self::patch_status(resource, meta, merge_diff(&to_json(old), &to_json(new))))
    }

    /// Stock Kueue clears some fields by leaving them out of an apply, which works only on fields
    /// that its own apply owns. Those are set the same way, so that stock can take over at any time.
    /// Everything else is a merge patch, which is cheaper and can remove anyone's field.
    pub fn set_workload_status(workload: &Workload, new: &WorkloadStatus) -> Option<Self> {
        let (meta, old) = (&workload.metadata, &workload.status);
        // Stock's apply leaves out mkhub's conditions. One that a patch created would keep its type
        // alone, which is invalid, and stock could never write to the Workload again.
        let is_new_and_own = |condition: &Condition| {
            condition.type_.starts_with("mkhub.dev/") && old.conditions.get(&condition.type_).is_none()
        };
        let nominated = &new.nominated_cluster_names;
        let needs_ownership = (new.admission.is_some() && new.admission != old.admission)
            || (new.cluster_name.is_some() && new.cluster_name != old.cluster_name)
            || (!nominated.is_empty() && *nominated != old.nominated_cluster_names)
            || new.conditions.0.iter().any(is_new_and_own);
        if !needs_ownership {
            return Self::set_status(Resource::WORKLOAD, meta, old, new);
        }
        Some(Self::apply_workload_status(workload, new))
    }

    /// Beside stock Kueue, whose next apply would drop any condition of mkhub's that shared its
    /// field manager. Those go in a write of their own, after all else.
    pub fn share_workload_status(workload: &Workload, new: &WorkloadStatus) -> Option<Self> {
        let is_own = |condition: &Condition| condition.type_.starts_with("mkhub.dev/");
        let split = |status: &WorkloadStatus| {
            let mut shared = status.clone();
            let own: Vec<_> = status.conditions.0.iter().filter(|held| is_own(held)).cloned().collect();
            shared.conditions.0.retain(|held| ADMISSION_CONDITIONS.contains(&held.type_.as_str()));
            shared.reclaimable_pods.clear();
            (shared, own)
        };
        let ((old_shared, old_own), (shared, own)) = (split(&workload.status), split(new));
        if shared != old_shared {
            return Some(Self::apply_workload_status(workload, &shared));
        }
        let body = applied(&workload.metadata, json!({"conditions": own}));
        (own != old_own)
            .then(|| Self::new(Resource::WORKLOAD, workload.metadata.key(), Operation::ApplyOwnStatus(body)))
    }

    fn apply_workload_status(workload: &Workload, new: &WorkloadStatus) -> Self {
        let mut body = applied(&workload.metadata, to_json(new));
        // Leaving a list out would not clear it if another writer owns it.
        if new.nominated_cluster_names.is_empty() && !workload.status.nominated_cluster_names.is_empty() {
            body.put("/status/nominatedClusterNames", json!([]));
        }
        Self::new(Resource::WORKLOAD, workload.metadata.key(), Operation::ApplyStatus(body))
    }

    pub fn read(target: &Target) -> Self {
        Self { target: target.clone(), operation: Operation::Read, events: Vec::new() }
    }

    /// Adds or removes Kueue's finalizer; nothing, if it is as wanted already.
    pub fn set_in_use(resource: Resource, meta: &Meta, in_use: bool) -> Option<Self> {
        Self::set_finalizer(resource, meta, keys::IN_USE, in_use)
    }

    pub fn set_finalizer(resource: Resource, meta: &Meta, finalizer: &str, is_wanted: bool) -> Option<Self> {
        (meta.has_finalizer(finalizer) != is_wanted).then(|| {
            let others = meta.finalizers.iter().map(String::as_str).filter(|name| *name != finalizer);
            let finalizers: Vec<_> = others.chain(is_wanted.then_some(finalizer)).collect();
            Self::patch(resource, meta, json!({"metadata": {"finalizers": finalizers}}))
        })
    }

    pub fn delete(resource: Resource, meta: &Meta) -> Self {
        Self::new(
            resource,
            meta.key(),
            Operation::Delete { uid: meta.uid.clone(), version: None, foreground: false },
        )
    }

    /// A deletion that applies only to the version that the decision saw.
    pub fn delete_unchanged(resource: Resource, meta: &Meta) -> Self {
        let (uid, version) = (meta.uid.clone(), Some(meta.resource_version.clone()));
        Self::new(resource, meta.key(), Operation::Delete { uid, version, foreground: false })
    }

    pub fn on_worker(mut self, name: &Arc<str>) -> Self {
        self.target.site = Site::Worker(name.clone());
        self
    }

    /// Turns a creation into its dry run.
    pub fn dry_run(mut self) -> Self {
        if let Operation::Create(body) = self.operation {
            self.operation = Operation::DryRun(body);
        }
        self
    }

    pub fn with_events(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        self.events.extend(events);
        self
    }
}

fn applied(meta: &Meta, status: Value) -> Value {
    let mut body = status_body(meta, status);
    body.put("/apiVersion", Resource::WORKLOAD.api_version);
    body.put("/kind", Resource::WORKLOAD.kind);
    body.put("/metadata/name", meta.name.as_str());
    body.put("/metadata/namespace", meta.namespace.as_str());
    body
}

/// `json!` would copy the status.
fn status_body(meta: &Meta, status: Value) -> Value {
    pinned(meta, Value::from_iter([("status", status)]))
}

fn pinned(meta: &Meta, mut body: Value) -> Value {
    body.put("/metadata/uid", meta.uid.as_str());
    body.put("/metadata/resourceVersion", meta.resource_version.as_str());
    body
}

impl Operation {
    pub fn intent(&self) -> Intent {
        match self {
            Self::Read | Self::List { .. } => Intent::Read,
            Self::Create(_) => Intent::Create,
            Self::DryRun(_) => Intent::DryRun,
            Self::Delete { .. } => Intent::Delete,
            _ => Intent::Change,
        }
    }

    pub fn verb(&self) -> &'static str {
        match self {
            Self::Read | Self::List { .. } => "read",
            Self::Create(_) | Self::DryRun(_) => "create",
            Self::Patch(_) => "update",
            Self::PatchStatus(_) | Self::ApplyStatus(_) | Self::ApplyOwnStatus(_) => "update the status of",
            Self::Delete { .. } => "delete",
        }
    }
}

impl<T> Outcome<T> {
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Outcome<U> {
        match self {
            Self::Stored(object) => Outcome::Stored(convert(object)),
            Self::Gone => Outcome::Gone,
            Self::Conflict => Outcome::Conflict,
            Self::Refused(why) => Outcome::Refused(why),
            Self::Failed(why) => Outcome::Failed(why),
        }
    }
}

impl Event {
    /// Whether each decision raises it again for as long as its cause lasts.
    pub fn may_recur(&self) -> bool {
        (self.is_warning && self.reason != keys::TROUBLE_EVENT) || self.reason == keys::UPDATED_CHECK
    }

    pub fn normal(
        resource: Resource,
        meta: &Meta,
        reason: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        let (key, uid) = (meta.key(), meta.uid.clone());
        Self { resource, key, uid, is_warning: false, reason: reason.into(), message: message.into() }
    }

    pub fn warning(
        resource: Resource,
        meta: &Meta,
        reason: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self { is_warning: true, ..Self::normal(resource, meta, reason, message) }
    }
}

impl Target {
    pub fn local(resource: Resource, key: Key) -> Self {
        Self { site: Site::Local, resource, key }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource.kind, self.key)?;
        match &self.site {
            Site::Local => Ok(()),
            Site::Worker(name) => write!(f, " on {name}"),
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_stock_kueue_removes_by_omission_is_created_by_an_apply() {
        let mut workload = Workload::default();
        workload.status.nominated_cluster_names = vec!["a".into(), "b".into()];
        let mut is_applied = |edit: &dyn Fn(&mut WorkloadStatus)| {
            let mut status = workload.status.clone();
            edit(&mut status);
            let request = Request::set_workload_status(&workload, &status).unwrap();
            workload.status = status;
            matches!(request.operation, Operation::ApplyStatus(_))
        };
        let set = |status: &mut WorkloadStatus, type_: &str, holds: bool| {
            status.conditions.set(type_, holds, "Reason", "", 0, Time::default())
        };
        assert!(is_applied(&|status| set(status, "mkhub.dev/Placed", true)));
        assert!(!is_applied(&|status| set(status, "mkhub.dev/Placed", false)));
        assert!(!is_applied(&|status| set(status, keys::PODS_READY, true)));
        assert!(is_applied(&|status| status.nominated_cluster_names.truncate(1)));
    }
}
