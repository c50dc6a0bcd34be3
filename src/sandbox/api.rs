//! A JSON client for one API server. An empty namespace means none, or all of them.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use futures::StreamExt;
use http::{Method, Request};
use kube::core::WatchEvent;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::objects::{api_version, condition, is_true, items, text};
use super::wait::eventually;

const DEADLINE: Duration = Duration::from_secs(60);
const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const STRATEGIC_PATCH: &str = "application/strategic-merge-patch+json";

pub enum Change {
    Stored(Value),
    Deleted(Value),
}

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    impersonated: Option<String>,
}

impl Api {
    pub(super) fn new(port: u16, authority_der: &[u8], token: &str) -> Result<Self> {
        // Unlike the constructors that read a kubeconfig, `Config::new` takes no proxy from the environment.
        let mut config = kube::Config::new(format!("https://127.0.0.1:{port}").parse()?);
        config.root_cert = Some(vec![authority_der.to_vec()]);
        config.auth_info.token = Some(token.into());
        Ok(Self { client: config.try_into()?, impersonated: None })
    }

    /// Its requests, other than watches, have only the rights of `user`.
    pub fn impersonating(&self, user: &str) -> Self {
        Self { impersonated: Some(user.into()), ..self.clone() }
    }

    pub(super) async fn is_ready(&self) -> Result<()> {
        self.client.request_text(Request::get("/readyz").body(Vec::new())?).await?;
        Ok(())
    }

    pub async fn get(&self, kind: &str, namespace: &str, name: &str) -> Result<Value> {
        self.call(Method::GET, format!("{}/{name}", collection(kind, namespace)), JSON, None).await
    }

    pub async fn list(&self, kind: &str, namespace: &str) -> Result<Vec<Value>> {
        let mut list = self.call(Method::GET, collection(kind, namespace), JSON, None).await?;
        let items = list.get_mut("items").and_then(Value::as_array_mut).context("a list has no items")?;
        Ok(std::mem::take(items))
    }

    pub async fn is_empty(&self, kind: &str, namespace: &str) -> Result<bool> {
        let list = self.call(Method::GET, collection(kind, namespace) + "?limit=1", JSON, None).await?;
        Ok(items(&list, "/items").is_empty())
    }

    /// Fetches every object, in pages of kubectl's size, and decodes none.
    pub async fn count(&self, kind: &str, namespace: &str) -> Result<usize> {
        #[derive(serde::Deserialize)]
        struct Page {
            metadata: Value,
            items: Vec<serde::de::IgnoredAny>,
        }
        let (mut count, mut position) = (0, String::new());
        loop {
            let path = format!("{}?limit=500&continue={position}", collection(kind, namespace));
            let page = timeout(DEADLINE, self.client.request::<Page>(Request::get(path).body(Vec::new())?));
            let page = page.await.context("the API server does not answer")??;
            count += page.items.len();
            position =
                form_urlencoded::byte_serialize(text(&page.metadata, "/continue").as_bytes()).collect();
            if position.is_empty() {
                return Ok(count);
            }
        }
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.call(Method::POST, collection_of(object), JSON, Some(object)).await
    }

    pub async fn apply(&self, object: &Value) -> Result<Value> {
        self.apply_as("sandbox", object, "").await
    }

    /// Applies the status in `object` as the field manager `manager`.
    pub async fn apply_status(&self, manager: &str, object: &Value) -> Result<Value> {
        self.apply_as(manager, object, "/status").await
    }

    /// Merge-patches `object`, or its status where `patch` holds one.
    pub async fn patch(&self, kind: &str, object: &Value, patch: &Value) -> Result<Value> {
        let (namespace, name) = (text(object, "/metadata/namespace"), text(object, "/metadata/name"));
        let subresource = if patch.get("status").is_some() { "/status" } else { "" };
        let path = format!("{}/{name}{subresource}", collection(kind, namespace));
        self.call(Method::PATCH, path, MERGE_PATCH, Some(patch)).await
    }

    pub async fn delete(&self, kind: &str, namespace: &str, name: &str) -> Result<()> {
        let path = format!("{}/{name}?propagationPolicy=Background", collection(kind, namespace));
        self.call(Method::DELETE, path, JSON, None).await.map(drop)
    }

    /// As a kubelet does, which leaves alone the conditions that others have set.
    pub(super) async fn patch_pod_status(&self, pod: &Value, patch: &Value) -> Result<()> {
        self.call(Method::PATCH, pod_path(pod) + "/status", STRATEGIC_PATCH, Some(patch)).await.map(drop)
    }

    /// As a kubelet does once a deleted pod's containers have ended.
    pub(super) async fn remove_pod(&self, pod: &Value) -> Result<()> {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}});
        self.call(Method::DELETE, pod_path(pod), JSON, Some(&options)).await.map(drop)
    }

    pub async fn delete_all(&self, kind: &str, namespace: &str) -> Result<()> {
        let path = format!("{}?propagationPolicy=Background", collection(kind, namespace));
        self.call(Method::DELETE, path, JSON, None).await.map(drop)
    }

    /// Waits until the object's condition `wanted` is true, and returns the object.
    pub async fn await_true(&self, kind: &str, namespace: &str, name: &str, wanted: &str) -> Result<Value> {
        eventually(&format!("{kind} {name} is {wanted}"), async || {
            let object = self.get(kind, namespace, name).await?;
            ensure!(is_true(&object, wanted), "the condition is {}", condition(&object, wanted));
            Ok(object)
        })
        .await
    }

    /// Reports every object of a kind and then each change, until the future is dropped.
    pub async fn follow(&self, kind: &str, mut report: impl FnMut(Change)) {
        let mut version = String::new();
        loop {
            if self.watch(kind, &mut version, &mut report).await.is_err() {
                version.clear();
                sleep(Duration::from_millis(200)).await;
            }
        }
    }

    async fn watch(&self, kind: &str, version: &mut String, report: &mut impl FnMut(Change)) -> Result<()> {
        let path = format!("{}?watch=true&resourceVersion={version}", collection(kind, ""));
        let events = self.client.request_events::<Value>(Request::get(path).body(Vec::new())?).await?;
        let mut events = std::pin::pin!(events);
        while let Some(event) = events.next().await {
            let change = match event? {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => Change::Stored(object),
                WatchEvent::Deleted(object) => Change::Deleted(object),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => return Err(anyhow!(status.message)),
            };
            let (Change::Stored(object) | Change::Deleted(object)) = &change;
            text(object, "/metadata/resourceVersion").clone_into(version);
            report(change);
        }
        Ok(())
    }

    async fn apply_as(&self, manager: &str, object: &Value, subresource: &str) -> Result<Value> {
        let name = text(object, "/metadata/name");
        let path = format!("{}/{name}{subresource}?fieldManager={manager}&force=true", collection_of(object));
        self.call(Method::PATCH, path, "application/apply-patch+yaml", Some(object)).await
    }

    /// Any request, for a kind or a verb that the methods above do not know.
    pub async fn call(
        &self,
        method: Method,
        path: String,
        media_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let body = body.map(serde_json::to_vec).transpose()?.unwrap_or_default();
        let request = Request::builder().method(method).uri(path).header("content-type", media_type);
        let request = self.impersonated.iter().fold(request, |it, user| it.header("impersonate-user", user));
        let request = request.body(body)?;
        match timeout(DEADLINE, self.client.request(request))
            .await
            .context("the API server does not answer")?
        {
            Err(kube::Error::Api(status)) => Err(anyhow!(status.message)),
            reply => Ok(reply?),
        }
    }
}

fn pod_path(pod: &Value) -> String {
    format!("{}/{}", collection("Pod", text(pod, "/metadata/namespace")), text(pod, "/metadata/name"))
}

fn collection_of(object: &Value) -> String {
    collection(text(object, "/kind"), text(object, "/metadata/namespace"))
}

fn collection(kind: &str, namespace: &str) -> String {
    let version = api_version(kind);
    let root = if version == "v1" { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{namespace}") };
    let (stem, ending) = match kind.strip_suffix('y') {
        Some(stem) => (stem, "ies"),
        None => (kind, if kind.ends_with('s') { "es" } else { "s" }),
    };
    format!("/{root}/{version}{scope}/{}{ending}", stem.to_lowercase())
}
