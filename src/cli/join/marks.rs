//! The labels and annotations by which `join` and `leave` know their own objects.

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Key, Resource};

pub const MANAGED_BY: &str = crate::api::keys::MANAGED_BY;
pub const JOIN: &str = "mkhub-join";
/// A label: the name that the worker was joined under.
pub const WORKER: &str = crate::api::keys::JOIN_WORKER;
/// On a MultiKueueCluster: the UID of the worker's `kube-system`.
pub const CLUSTER_ID: &str = "mkhub.dev/cluster-id";
/// On a MultiKueueCluster: the address by which the hub reaches the worker.
pub const SERVER: &str = crate::api::keys::JOIN_SERVER;
/// On a MultiKueueCluster: the flags that were given, as JSON.
pub const CHOICES: &str = "mkhub.dev/join";

/// An object that `join` wants to exist.
pub struct Wanted {
    pub resource: Resource,
    pub key: Key,
    pub body: Value,
}

impl Wanted {
    pub fn new(resource: Resource, key: Key, mut body: Value) -> Self {
        body.put("/apiVersion", resource.api_version);
        body.put("/kind", resource.kind);
        body.put("/metadata/name", &*key.name);
        body.put("/metadata/namespace", Some(&*key.namespace).filter(|namespace| !namespace.is_empty()));
        Self { resource, key, body }.labelled(MANAGED_BY, JOIN)
    }

    pub fn labelled(mut self, name: &str, value: &str) -> Self {
        self.body.put(&label_path(name), value);
        self
    }

    pub fn annotated(mut self, name: &str, value: Option<&str>) -> Self {
        self.body.put(&annotation_path(name), json!(value));
        self
    }
}

pub fn is_ours(object: &Value) -> bool {
    object.text(&label_path(MANAGED_BY)) == Some(JOIN)
}

/// Selects what was made for one worker.
pub fn selector(worker: &str) -> String {
    format!("{MANAGED_BY}={JOIN},{WORKER}={worker}")
}
