//! The queueing engine on one cluster, with a clock that the test moves, for timers too long to wait for.

mod metrics;
mod owners;
mod provisioning;
mod recharge;
mod replacement;
mod scale_down;
mod timers;
mod topology;
mod usage;
mod waiting;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Hub;
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Outcome, Request, Resource, Site, Time, Workload};
use crate::config::Config;
use crate::store::{self, Change};

const NAMESPACE: &str = "team";

/// A hub, and an API server that stores whatever it is sent.
struct Bench {
    hub: Hub,
    config: Arc<Config>,
    objects: BTreeMap<(Resource, Key), Value>,
    version: u64,
    now: Time,
    /// The hub is killed and started again after each of its writes.
    is_fragile: bool,
    refused: Option<Resource>,
    /// What a list of pods finds.
    pods: Vec<Value>,
}

impl Bench {
    /// Runs `test` with a hub that stays up, and again with one that keeps nothing in memory.
    fn run(mut config: Value, test: impl Fn(&mut Self)) {
        config.put("/apiVersion", "config.kueue.x-k8s.io/v1beta2");
        config.put("/kind", "Configuration");
        let config = Arc::new(Config::from_document(&config, &crate::jobs::frameworks()).unwrap());
        for is_fragile in [false, true] {
            let (hub, config) = (Hub::new(config.clone(), Arc::default()), config.clone());
            let (objects, now) = (BTreeMap::new(), Time::default());
            let mut bench =
                Self { hub, config, objects, version: 1, now, is_fragile, refused: None, pods: Vec::new() };
            bench.restart();
            bench.set(Resource::NAMESPACE, NAMESPACE, json!({}));
            bench.set(Resource::FLAVOR, "plain", json!({"spec": {"nodeLabels": {"pool": "plain"}}}));
            bench.set(Resource::LOCAL_QUEUE, "queue", json!({"spec": {"clusterQueue": "queue"}}));
            let flavor = json!({"name": "plain", "resources": [{"name": "cpu", "nominalQuota": 10}]});
            let spec = json!({
                "namespaceSelector": {},
                "preemption": {"withinClusterQueue": "LowerPriority"},
                "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}],
            });
            bench.set(Resource::CLUSTER_QUEUE, "queue", json!({"spec": spec}));
            test(&mut bench);
        }
    }

    /// Creates or merge-patches an object, and lets the hub settle.
    fn set(&mut self, resource: Resource, name: &str, patch: Value) {
        let mut json = self.store(resource, &key(resource, name), &patch);
        self.tell(resource, Change::Updated(store::decode(resource, &mut json).unwrap().object));
    }

    fn delete(&mut self, resource: Resource, name: &str) {
        let mut json = self.objects.remove(&(resource, key(resource, name))).unwrap();
        self.tell(resource, Change::Deleted(store::decode(resource, &mut json).unwrap().object));
    }

    fn tell(&mut self, resource: Resource, change: Change) {
        self.hub.observe(&Site::Local, resource, change, self.now);
        self.settle();
    }

    /// A Workload without a job, whose pods are therefore never ready.
    fn submit(&mut self, name: &str, cpus: i32, mut spec: Value) {
        spec.put("/queueName", "queue");
        if spec.at("/podSets").is_null() {
            spec.put("/podSets", json!([pod_set("main", cpus, json!({"requests": {"cpu": 1}}))]));
        }
        self.set(Resource::WORKLOAD, name, json!({"spec": spec}));
    }

    fn get(&self, resource: Resource, name: &str) -> &Value {
        self.objects.get(&(resource, key(resource, name))).unwrap_or(&Value::Null)
    }

    fn names(&self, resource: Resource) -> Vec<&str> {
        self.objects.keys().filter(|(held, _)| *held == resource).map(|(_, key)| &*key.name).collect()
    }

    fn workload(&self, name: &str) -> Workload {
        serde_json::from_value(self.get(Resource::WORKLOAD, name).clone()).unwrap()
    }

    /// Moves the clock from deadline to deadline until the Workload passes `test`; returns the second.
    fn second_when(&mut self, name: &str, test: impl Fn(&Workload) -> bool) -> u64 {
        while !test(&self.workload(name)) {
            self.now = self.hub.deadline().expect("a timer is set");
            self.settle();
        }
        self.now.since(Time::default()).as_secs()
    }

    fn pass(&mut self, seconds: u64) {
        self.now = self.now + Duration::from_secs(seconds);
        self.settle();
    }

    fn settle(&mut self) {
        for _ in 0..100 {
            let requests = self.hub.poll(self.now).requests;
            if requests.is_empty() && !self.list_new_watches() {
                return;
            }
            for request in requests {
                let outcome = self.serve(&request);
                let is_write = !matches!(request.operation, Operation::List { .. });
                if self.is_fragile && is_write && !matches!(outcome, Outcome::Refused(_) | Outcome::Conflict)
                {
                    self.restart();
                    break;
                }
                let outcome = self.hub.reader(request.target.resource).read(outcome);
                self.hub.finish(&request.target, outcome, self.now);
            }
        }
        panic!("the hub keeps writing");
    }

    fn serve(&mut self, Request { target, operation, .. }: &Request) -> Outcome {
        let place = (target.resource, target.key.clone());
        let held = self.objects.get(&place).map(|held| held.at("/metadata/resourceVersion"));
        match operation {
            Operation::Create(_) if self.refused == Some(target.resource) => Outcome::Refused("no".into()),
            Operation::Create(body)
            | Operation::Patch(body)
            | Operation::PatchStatus(body)
            | Operation::ApplyStatus(body)
            | Operation::ApplyOwnStatus(body) => {
                if body.pointer("/metadata/resourceVersion") != held {
                    return Outcome::Conflict;
                }
                if let (Operation::ApplyStatus(_), Some(held)) = (operation, self.objects.get_mut(&place)) {
                    held.put("/status", Value::Null);
                }
                Outcome::Stored(self.store(target.resource, &target.key, body))
            }
            Operation::Delete { uid, .. } => {
                self.objects.remove(&place);
                // What the garbage collector would do.
                let is_dependent =
                    |_: &_, json: &mut Value| json.text("/metadata/ownerReferences/0/uid") == Some(uid);
                for ((resource, _), mut json) in Vec::from_iter(self.objects.extract_if(.., is_dependent)) {
                    let change = Change::Deleted(store::decode(resource, &mut json).unwrap().object);
                    self.hub.observe(&Site::Local, resource, change, self.now);
                }
                Outcome::Gone
            }
            Operation::List { .. } => Outcome::Stored(json!({"items": self.pods})),
            Operation::Read | Operation::DryRun(_) => panic!("nothing here needs a read or a dry run"),
        }
    }

    fn store(&mut self, resource: Resource, key: &Key, patch: &Value) -> Value {
        self.version += 1;
        let uid = format!("uid-{}", self.version);
        let meta = json!({"name": *key.name, "namespace": *key.namespace, "uid": uid, "creationTimestamp": self.now});
        let json = self.objects.entry((resource, key.clone())).or_insert(json!({"metadata": meta}));
        json_patch::merge(json, patch);
        json.put("/metadata/resourceVersion", self.version.to_string());
        json.clone()
    }

    fn restart(&mut self) {
        self.hub = Hub::new(self.config.clone(), Arc::default());
        self.list_new_watches();
        self.hub.lead(&[]);
    }

    /// Returns whether there were any.
    fn list_new_watches(&mut self) -> bool {
        let watched = self.hub.local_watches().iter().map(|watch| watch.resource);
        let unlisted = Vec::from_iter(watched.filter(|resource| !self.hub.store().is_listed(*resource)));
        for &resource in &unlisted {
            let held = self.objects.iter().filter(|((kind, _), _)| *kind == resource);
            let objects =
                held.map(|(_, json)| store::decode(resource, &mut json.clone()).unwrap().object).collect();
            let listed = Change::Listed { objects, version: self.version.to_string() };
            self.hub.observe(&Site::Local, resource, listed, self.now);
        }
        !unlisted.is_empty()
    }
}

fn key(resource: Resource, name: &str) -> Key {
    let namespaced = [
        Resource::WORKLOAD,
        Resource::LOCAL_QUEUE,
        Resource::PROVISIONING_REQUEST,
        Resource::POD_TEMPLATE,
        Resource::NODE_POD,
    ];
    if namespaced.contains(&resource) || crate::jobs::KINDS.iter().any(|it| it.resource() == resource) {
        Key::new(NAMESPACE, name)
    } else {
        Key::global(name)
    }
}

fn pod_set(name: &str, count: i32, resources: Value) -> Value {
    json!({"name": name, "count": count, "template": {"spec": {"containers": [{"resources": resources}]}}})
}
