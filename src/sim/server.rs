//! A model of one API server: versions, preconditions, finalizers and deletion.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::objects::JOB;
use super::rules;
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, Operation, Outcome, Request, Resource, Target, Time};
use crate::store::{self, Object, typed};

pub const FOREGROUND: &str = "foregroundDeletion";

/// One version of an object.
pub struct Stored {
    pub json: Value,
    pub object: Arc<dyn Object>,
}

pub struct Commit {
    pub resource: Resource,
    pub old: Option<Rc<Stored>>,
    /// For a deletion, the last state.
    pub new: Rc<Stored>,
    pub is_deletion: bool,
}

#[derive(Clone, Default)]
pub struct Server {
    objects: BTreeMap<Resource, BTreeMap<Key, Rc<Stored>>>,
    pub version: u64,
    pub is_manager: bool,
    pub is_restored: bool,
    /// No Secret leads to it in the end, so nobody can clean it.
    pub is_abandoned: bool,
    /// Kinds that an admission policy keeps the manager from creating.
    pub refused: Vec<Resource>,
    /// A dry run succeeds even if the name is taken.
    pub passes_dry_runs: bool,
    /// A webhook changes the containers of every new Job.
    pub rewrites_jobs: bool,
    /// Kinds that the manager may not read.
    pub hidden: Vec<Resource>,
    /// A kind for which every request of a manager fails, as when a conversion webhook is down.
    pub broken: Option<Resource>,
    /// At some time its ClusterQueues could not be listed.
    pub has_hidden_its_queues: bool,
    /// Its pods take up to 40 s to end.
    pub has_slow_pods: bool,
    /// A deletion in the foreground does not wait for its pods, as with some operators.
    pub has_loose_pods: bool,
    /// Makes the worker ignore `preemptionGates`, as stock Kueue does by default.
    pub drops_gates: bool,
    /// Its Job controller does nothing.
    pub is_stuck: bool,
    /// Added to each request of a hub, in milliseconds.
    pub latency: u64,
}

type Shelved = (Box<str>, Arc<dyn Object>);

/// A server for very many objects. It keeps them as text, because their JSON trees would not fit in memory.
#[derive(Default)]
pub struct CompactServer {
    texts: BTreeMap<(Resource, Key), Shelved>,
    /// Holds an object only while it is written.
    writer: Server,
}

impl CompactServer {
    pub fn get(&self, resource: Resource, key: &Key) -> Option<Stored> {
        let (text, object) = self.texts.get(&(resource, key.clone()))?;
        Some(Stored { json: serde_json::from_str(text).unwrap(), object: object.clone() })
    }

    pub fn has(&self, resource: Resource, key: &Key) -> bool {
        self.texts.contains_key(&(resource, key.clone()))
    }

    pub fn perform(&mut self, request: Request, uid: u64, now: Time) -> (Outcome, Option<Commit>) {
        let Request { target: Target { resource, key, .. }, operation, .. } = request;
        let held = self.get(resource, &key).map(|held| (key.clone(), Rc::new(held)));
        self.writer.objects = [(resource, held.into_iter().collect())].into();
        let result = self.writer.perform(resource, &key, operation, uid, now);
        match self.writer.get(resource, &key) {
            Some(new) => {
                self.texts.insert((resource, key), (new.json.to_string().into(), new.object.clone()))
            }
            None => self.texts.remove(&(resource, key)),
        };
        result
    }
}

impl Stored {
    pub fn meta(&self) -> &Meta {
        self.object.meta()
    }

    pub fn typed<T: Object>(&self) -> &T {
        typed(&self.object).expect("the simulator stores only readable objects")
    }
}

impl Server {
    pub fn get(&self, resource: Resource, key: &Key) -> Option<&Rc<Stored>> {
        self.objects.get(&resource)?.get(key)
    }

    pub fn all(&self, resource: Resource) -> impl Iterator<Item = &Rc<Stored>> {
        self.objects.get(&resource).into_iter().flat_map(BTreeMap::values)
    }

    /// `uid` is for the object, should one be created.
    pub fn perform(
        &mut self,
        resource: Resource,
        key: &Key,
        operation: Operation,
        uid: u64,
        now: Time,
    ) -> (Outcome, Option<Commit>) {
        let old = self.get(resource, key).cloned();
        let new = match (operation, &old) {
            (Operation::DryRun(body), _) if old.is_none() || self.passes_dry_runs => {
                return (Outcome::Stored(body), None);
            }
            (Operation::Create(_) | Operation::DryRun(_), Some(_)) => return (Outcome::Conflict, None),
            (Operation::Create(body), None) => self.created(resource, body, uid, now),
            (_, None) => return (Outcome::Gone, None),
            (Operation::Read, Some(old)) => return (Outcome::Stored(old.json.clone()), None),
            (operation, Some(old)) if !preconditions_hold(&operation, old.meta()) => {
                return (Outcome::Conflict, None);
            }
            (operation, Some(old)) => changed(operation, old, now),
        };
        if old.as_ref().is_some_and(|old| old.json == new) {
            return (Outcome::Stored(new), None);
        }
        self.commit(resource, key, old, new)
    }

    fn created(&self, resource: Resource, mut body: Value, uid: u64, now: Time) -> Value {
        body.put("/metadata/uid", format!("u{uid}"));
        body.put("/metadata/generation", 1);
        body.put("/metadata/creationTimestamp", now.to_string());
        if self.drops_gates {
            body.put("/spec/preemptionGates", Value::Null);
        }
        if resource == JOB {
            body.put("/status", json!({}));
            if self.rewrites_jobs && body.at("/metadata/annotations").is_object() {
                body["spec"]["template"]["spec"]["containers"][0]["image"] = "mirror/a".into();
            }
        }
        body
    }

    fn commit(
        &mut self,
        resource: Resource,
        key: &Key,
        old: Option<Rc<Stored>>,
        mut json: Value,
    ) -> (Outcome, Option<Commit>) {
        json.put("/metadata/resourceVersion", (self.version + 1).to_string());
        let object = store::decode(resource, &mut json).expect("the simulator writes metadata").object;
        let new = Rc::new(Stored { json, object });
        if let Err(why) = old.as_ref().map_or(Ok(()), |old| rules::check(resource, old, &new)) {
            return (Outcome::Refused(why.into()), None);
        }
        self.version += 1;
        let is_deletion = new.meta().is_deleting() && new.meta().finalizers.is_empty();
        let objects = self.objects.entry(resource).or_default();
        let outcome = if is_deletion {
            objects.remove(key);
            Outcome::Gone
        } else {
            objects.insert(key.clone(), new.clone());
            Outcome::Stored(new.json.clone())
        };
        (outcome, Some(Commit { resource, old, new, is_deletion }))
    }
}

fn preconditions_hold(operation: &Operation, held: &Meta) -> bool {
    let (uid, version) = match operation {
        Operation::Patch(body)
        | Operation::PatchStatus(body)
        | Operation::ApplyStatus(body)
        | Operation::ApplyOwnStatus(body) => {
            (body.text("/metadata/uid"), body.text("/metadata/resourceVersion"))
        }
        Operation::Delete { uid, version, .. } => (Some(uid.as_str()), version.as_deref()),
        Operation::Read | Operation::List { .. } | Operation::Create(_) | Operation::DryRun(_) => {
            (None, None)
        }
    };
    uid.is_none_or(|uid| uid == held.uid) && version.is_none_or(|version| version == held.resource_version)
}

fn changed(operation: Operation, old: &Stored, now: Time) -> Value {
    let mut new = old.json.clone();
    match operation {
        Operation::Patch(body) => json_patch::merge(&mut new, &body),
        Operation::PatchStatus(body) => json_patch::merge(&mut new["status"], &body["status"]),
        Operation::ApplyStatus(mut body) => new["status"] = body["status"].take(),
        Operation::Delete { foreground, .. } if !old.meta().is_deleting() => {
            new.put("/metadata/deletionTimestamp", now.to_string());
            if foreground {
                new.put("/metadata/finalizers", [&old.meta().finalizers[..], &[FOREGROUND.into()]].concat());
            }
        }
        _ => {}
    }
    if new.get("spec") != old.json.get("spec") {
        new.put("/metadata/generation", old.meta().generation + 1);
    }
    new
}
