//! The ConfigMaps and Secrets that follow a job to the worker that has won it.
//!
//! They are read one by one, never listed or watched. A copy is owned by the Workload copies that
//! use it, so the worker's own garbage collector removes it after the last, even with no hub.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::ownership::CopyOwner;
use super::view::WorkloadView;
use crate::api::patch::{JsonPath, annotation_path, label_path, merge_diff};
use crate::api::{
    CheckMessage, Key, Meta, Outcome, OwnerReference, Plan, Request, Resource, Site, Target, Time,
    WorkerReason, Workload, backoff, keys, names, quoted,
};

pub const RESOURCES: [Resource; 2] = [Resource::CONFIG_MAP, Resource::SECRET];
const CONTENT: [&str; 3] = ["/data", "/binaryData", "/type"];
/// The most that one job may refer to.
const LIMIT: usize = 100;
const FIRST_LOOK: Duration = Duration::from_secs(1);
const LONGEST_LOOK: Duration = Duration::from_secs(300);

/// What requests have shown, for one attempt of one Workload. It has no `Debug`, as it holds Secrets.
#[derive(Default)]
pub struct Dependencies {
    known: BTreeMap<Target, Known>,
    /// When the manager was last read, and how often it has been.
    looked: Option<(Time, u32)>,
}

enum Known {
    /// On the manager, also one that may not leave it.
    Absent,
    Found(Value),
    Refused(String),
    /// The worker has it.
    Delivered,
}

/// `Ok(None)` while a request is under way.
type Answered<T, Why> = Result<Option<T>, Why>;

impl Dependencies {
    pub fn observe(&mut self, target: &Target, outcome: &Outcome) {
        let known = match outcome {
            Outcome::Stored(object) if target.site != Site::Local || may_leave(object) => {
                Known::Found(object.clone())
            }
            Outcome::Stored(_) | Outcome::Gone => Known::Absent,
            Outcome::Refused(why) => Known::Refused(quoted(why).to_owned()),
            Outcome::Conflict | Outcome::Failed(_) => return drop(self.known.remove(target)),
        };
        self.known.insert(target.clone(), known);
    }

    pub fn is_empty(&self) -> bool {
        self.known.is_empty()
    }
}

impl WorkloadView<'_> {
    fn references(&self) -> BTreeSet<(Resource, String)> {
        let jobs = self.job().into_iter().flat_map(|job| job.parts()).map(|part| part.to_value());
        let mut found = BTreeSet::new();
        for json in jobs.chain(self.workload.spec.pod_sets.iter().map(|pod_set| pod_set.template.to_value()))
        {
            collect_references("", json.at("/spec"), &mut found);
        }
        found
    }
}

/// One decision about the dependencies of one Workload.
pub struct Delivery<'a> {
    pub view: &'a WorkloadView<'a>,
    pub dependencies: &'a mut Dependencies,
    pub plan: &'a mut Plan,
}

/// Why a worker cannot be given them.
pub enum Undeliverable {
    Manager(CheckMessage<'static>),
    Worker(WorkerReason),
}

impl Delivery<'_> {
    /// Whether the worker is known to be able to take them all. False while requests are under way.
    pub fn is_possible(&mut self, worker: &Arc<str>) -> Result<bool, Undeliverable> {
        let Some(originals) = self.originals().map_err(Undeliverable::Manager)? else { return Ok(false) };
        match originals.iter().map(|(original, _)| self.held(original, worker)).collect::<Result<Vec<_>, _>>()
        {
            Ok(held) => Ok(held.iter().all(Option::is_some)),
            Err(why) => {
                // Whoever mends this may change either side, so the next try reads both again.
                *self.dependencies = Dependencies::default();
                Err(Undeliverable::Worker(why))
            }
        }
    }

    /// Returns whether the worker has them all, for as long as it has the Workload `copy`.
    pub fn deliver(&mut self, host: &Arc<str>, copy: &Workload) -> Result<bool, WorkerReason> {
        // The manager's refusal is no reason to leave a worker.
        let Ok(Some(originals)) = self.originals() else { return Ok(false) };
        let mut is_complete = true;
        for (target, original) in originals {
            let request = match self.held(&target, host)? {
                Some(held) => self.delivery(&target, &original, &held, (host, copy)),
                None => {
                    is_complete = false;
                    continue;
                }
            };
            match request {
                Some(request) => {
                    is_complete = false;
                    self.plan.send(request.on_worker(host));
                }
                None => {
                    self.dependencies.known.remove(&on(host, &target));
                    self.dependencies.known.insert(target, Known::Delivered);
                }
            }
        }
        Ok(is_complete)
    }

    /// Those that are still to be delivered. One that was missing is looked for again, ever more
    /// seldom, since it may be created just after its job.
    fn originals(&mut self) -> Answered<Vec<(Target, Value)>, CheckMessage<'static>> {
        let (view, now, dependencies) = (self.view, self.view.context.now, &mut *self.dependencies);
        let references = if view.may_propagate() { view.references() } else { return Ok(Some(Vec::new())) };
        if references.len() > LIMIT {
            return Err(CheckMessage::TooManyDependencies(LIMIT));
        }
        let is_open = |target: &Target, known: &Known| {
            target.site == Site::Local && matches!(known, Known::Absent | Known::Refused(_))
        };
        let (at, count) = *dependencies.looked.get_or_insert((now, 0));
        let is_due = dependencies.known.iter().any(|(target, known)| is_open(target, known))
            && self.plan.has_elapsed(at, backoff(FIRST_LOOK, LONGEST_LOOK, count), now);
        dependencies.looked = Some(if is_due { (now, count.saturating_add(1)) } else { (at, count) });
        let mut originals = Ok(Some(Vec::new()));
        for (resource, name) in references {
            let target = Target::local(resource, Key::new(&view.workload.metadata.namespace, name));
            let known = dependencies.known.get(&target);
            if known.is_none_or(|known| is_due && is_open(&target, known)) {
                self.plan.send(Request::read(&target));
            }
            match (known, &mut originals) {
                (Some(Known::Refused(why)), _) => {
                    originals = Err(CheckMessage::UnreadableDependency(target, why.clone()))
                }
                (None, Ok(_)) => originals = Ok(None),
                (Some(Known::Found(object)), Ok(Some(all))) => all.push((target, object.clone())),
                _ => {}
            }
        }
        originals
    }

    /// This hub's copy of `original` on the worker, or null. Fails if it cannot have one there.
    fn held(&mut self, original: &Target, worker: &Arc<str>) -> Answered<Value, WorkerReason> {
        let target = on(worker, original);
        let (kind, key) = (target.resource.kind, &target.key);
        let is_own = |held: &Value| {
            let meta = Meta::deserialize(held.at("/metadata")).unwrap_or_default();
            CopyOwner::of(&meta, None, self.view.context) == CopyOwner::ThisHub
        };
        match self.dependencies.known.get(&target) {
            Some(Known::Found(held)) if is_own(held) => Ok(Some(held.clone())),
            Some(Known::Found(_)) => Err(WorkerReason::NameTaken { kind, key: key.clone() }),
            Some(Known::Refused(why)) => {
                Err(WorkerReason::Refused { what: format!("{kind} {key}"), why: why.clone() })
            }
            Some(Known::Absent | Known::Delivered) => Ok(Some(Value::Null)),
            None => {
                self.plan.send(Request::read(&target));
                Ok(None)
            }
        }
    }

    /// The next request that gives the worker this dependency, if any is needed.
    fn delivery(
        &self,
        target: &Target,
        original: &Value,
        held: &Value,
        (host, copy): (&str, &Workload),
    ) -> Option<Request> {
        let (resource, view) = (target.resource, self.view);
        let meta = Meta::deserialize(held.at("/metadata")).unwrap_or_default();
        if meta.is_owned_by(&copy.metadata.uid) {
            return None;
        }
        let exists = |owner: &&OwnerReference| {
            let user = view
                .fleet
                .get(host)
                .and_then(|remote| remote.store.get::<Workload>(&Key::new(&meta.namespace, &owner.name)));
            user.is_some_and(|user| user.metadata.uid == owner.uid)
        };
        let mut owners: Vec<_> = meta.owner_references.iter().filter(exists).cloned().collect();
        // The garbage collector may be about to delete it, whoever owns it by then.
        if !held.is_null() && owners.is_empty() {
            return Some(Request::delete_unchanged(resource, &meta));
        }
        let Meta { name, uid, .. } = copy.metadata.clone();
        let (api_version, kind) = (Resource::WORKLOAD.api_version.into(), Resource::WORKLOAD.kind.into());
        owners.push(OwnerReference { api_version, kind, name, uid, ..OwnerReference::default() });
        let content = |object: &Value| {
            let mut content = json!({});
            CONTENT.into_iter().for_each(|path| content.put(path, object.at(path).clone()));
            content
        };
        let mut body = merge_diff(&content(held), &content(original));
        body.put("/metadata/ownerReferences", json!(owners));
        if !held.is_null() {
            return Some(Request::patch(resource, &meta, body));
        }
        body.put("/metadata/labels", original.at("/metadata/labels").clone());
        body.put(&label_path(keys::ORIGIN), view.context.config.multi_kueue.origin.as_str());
        body.put(&annotation_path(keys::STAMP_MANAGER), view.context.store.identity());
        Some(Request::create(resource, target.key.clone(), body))
    }
}

fn may_leave(object: &Value) -> bool {
    object.at(&label_path(keys::PROPAGATE)) == "true"
        && object.at("/type") != "kubernetes.io/service-account-token"
}

fn on(worker: &Arc<str>, target: &Target) -> Target {
    Target { site: Site::Worker(worker.clone()), ..target.clone() }
}

/// Goes by the names of fields, which every kind takes from the pod's. `field` is that of `value`.
fn collect_references(field: &str, value: &Value, found: &mut BTreeSet<(Resource, String)>) {
    let resource = match field {
        "configMap" | "configMapRef" | "configMapKeyRef" => Some(Resource::CONFIG_MAP),
        "secret" | "secretRef" | "secretKeyRef" | "nodePublishSecretRef" | "imagePullSecrets" => {
            Some(Resource::SECRET)
        }
        _ => None,
    };
    let name = value.text("/secretName").or(value.text("/name")).filter(|name| names::is_dns_subdomain(name));
    found.extend(resource.zip(name.map(str::to_owned)));
    match value {
        Value::Object(members) => {
            members.iter().for_each(|(field, member)| collect_references(field, member, found))
        }
        Value::Array(items) => items.iter().for_each(|item| collect_references(field, item, found)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_in_which_a_pod_names_one_is_found() {
        let named = |name: &str| json!({"name": name});
        let container = json!({"name": "main", "envFrom": [{"configMapRef": named("c1")}, {"secretRef": named("s1")}],
            "env": [{"valueFrom": {"configMapKeyRef": named("c2")}}, {"valueFrom": {"secretKeyRef": named("s2")}}]});
        let volumes = json!([{"name": "v", "configMap": named("c3")}, {"secret": {"secretName": "s3"}}, {"secret": {"secretName": "../s"}},
            {"projected": {"sources": [{"configMap": named("c4")}, {"secret": named("s4")}]}}, {"csi": {"nodePublishSecretRef": named("s5")}}]);
        let mut found = BTreeSet::new();
        collect_references(
            "",
            &json!({"initContainers": [container], "volumes": volumes, "imagePullSecrets": [named("s6")]}),
            &mut found,
        );
        let names = |wanted| {
            Vec::from_iter(
                found.iter().filter(|(resource, _)| *resource == wanted).map(|(_, name)| name.as_str()),
            )
            .join(" ")
        };
        assert_eq!(RESOURCES.map(names), ["c1 c2 c3 c4", "s1 s2 s3 s4 s5 s6"]);
    }
}
