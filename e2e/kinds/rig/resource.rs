//! Requests for objects of any kind. The sandbox's own client knows only a fixed list of kinds.

use http::Method;

use super::prelude::*;

const JSON: &str = "application/json";

/// Enough about a kind to address its objects.
#[derive(Clone, Copy)]
pub struct Resource {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub is_namespaced: bool,
}

impl Resource {
    pub const POD: Self = Self::new("v1", "Pod", "pods");
    pub const STATEFUL_SET: Self = Self::new("apps/v1", "StatefulSet", "statefulsets");
    pub const WORKLOAD: Self = Self::new("kueue.x-k8s.io/v1beta2", "Workload", "workloads");
    pub const CRD: Self =
        Self::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
            .cluster_scoped();

    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { api_version, kind, plural, is_namespaced: true }
    }

    pub const fn cluster_scoped(self) -> Self {
        Self { is_namespaced: false, ..self }
    }

    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    pub fn version(self) -> &'static str {
        self.api_version.split_once('/').map_or(self.api_version, |(_, version)| version)
    }

    pub fn crd_name(self) -> String {
        format!("{}.{}", self.plural, self.group())
    }
}

/// The objects of one kind on one cluster, and in one namespace if the kind has them.
pub struct Collection<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
    pub resource: Resource,
}

impl Collection<'_> {
    pub async fn get(&self, name: &str) -> Result<Value> {
        self.call(Method::GET, &format!("/{name}"), JSON, None).await
    }

    /// In order of name.
    pub async fn list(&self) -> Result<Vec<Value>> {
        let mut list = self.call(Method::GET, "", JSON, None).await?;
        Ok(std::mem::take(list["items"].as_array_mut().context("a list has no items")?))
    }

    /// Fills in the `apiVersion`, the kind and the namespace.
    pub async fn create(&self, object: Value) -> Result<Value> {
        self.call(Method::POST, "", JSON, Some(&self.complete(object))).await
    }

    /// What [`Self::create`] would store.
    pub async fn dry_run(&self, object: Value) -> Result<Value> {
        self.call(Method::POST, "?dryRun=All", JSON, Some(&self.complete(object))).await
    }

    /// Merge-patches the object, or its status where `patch` holds one.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<Value> {
        let subresource = if patch.get("status").is_some() { "/status" } else { "" };
        self.call(
            Method::PATCH,
            &format!("/{name}{subresource}"),
            "application/merge-patch+json",
            Some(&patch),
        )
        .await
    }

    pub async fn json_patch(&self, name: &str, operations: Value) -> Result<Value> {
        self.call(Method::PATCH, &format!("/{name}"), "application/json-patch+json", Some(&operations)).await
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        self.call(Method::DELETE, &format!("/{name}?propagationPolicy=Background"), JSON, None)
            .await
            .map(drop)
    }

    /// Fails, naming them, if there are any.
    pub async fn ensure_none(&self) -> Result<()> {
        let objects = self.list().await?;
        let names: Vec<_> = objects.iter().map(name).collect();
        ensure!(names.is_empty(), "{} has {} {}", self.cluster.name, self.resource.kind, names.join(", "));
        Ok(())
    }

    /// Waits until the object has `wanted` at a JSON pointer, and returns the object.
    pub async fn await_field(&self, name: &str, pointer: &str, wanted: Value) -> Result<Value> {
        eventually(&format!("{name} has {wanted} at {pointer} on {}", self.cluster.name), async || {
            let object = self.get(name).await?;
            let found = object.pointer(pointer).unwrap_or(&Value::Null);
            ensure!(*found == wanted, "it has {found}");
            Ok(object)
        })
        .await
    }

    fn complete(&self, object: Value) -> Value {
        let Resource { api_version, kind, is_namespaced, .. } = self.resource;
        let metadata = json!({"namespace": is_namespaced.then_some(self.namespace)});
        merged(object, &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
    }

    async fn call(
        &self,
        method: Method,
        ending: &str,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let Resource { api_version, plural, is_namespaced, .. } = self.resource;
        let root = if api_version == "v1" { "api" } else { "apis" };
        let scope = if is_namespaced { format!("/namespaces/{}", self.namespace) } else { String::new() };
        self.cluster
            .api
            .call(method, format!("/{root}/{api_version}{scope}/{plural}{ending}"), media_type, body)
            .await
    }
}

pub fn name(object: &Value) -> &str {
    text(object, "/metadata/name")
}

pub fn uid(object: &Value) -> &str {
    text(object, "/metadata/uid")
}

/// The entry for the `ownerReferences` of what `owner` controls.
pub fn controller_reference(owner: &Value) -> Value {
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name(owner), "uid": uid(owner),
        "controller": true})
}
