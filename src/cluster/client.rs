//! Single calls to an API server, each with a deadline and a limit on the reply.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};

use super::connector::Transport;
use super::pages::{PAGE_LIMIT, query, read_pages};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource, quoted, wire};

/// mkhub's own, and the one it shares with stock Kueue.
pub const FIELD_MANAGERS: [&str; 2] = ["mkhub", "kueue-admission"];
pub(super) const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// Told to the server, so that a request which the hub gave up on cannot land much later.
const SERVER_TIMEOUT: &str = "25s";
/// An API server takes 3 MiB at most, and may write each byte of that as six.
pub const OBJECT_LIMIT: usize = 20 << 20;
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(30);
const UNSAFE_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// Each message starts with words that name the class of fault, up to a colon.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the API server: {0}")]
    Transport(String),
    #[error("the API server answered {}: {message}", .code.as_u16())]
    Status { code: StatusCode, message: String, is_missing_object: bool },
    #[error("the API server's reply is unusable: {0}")]
    Reply(String),
    #[error("the API server's reply is unusable: it is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("the cluster has gone back in time: it was restored or replaced")]
    Restored,
    #[error("the cluster does not serve kueue.x-k8s.io/v1beta2: install the CRDs that `mkhub crds` prints")]
    NoKueueApi,
    #[error("cannot get credentials: {0}")]
    Credentials(String),
}

#[derive(Clone)]
pub struct Client {
    inner: Arc<watch::Sender<kube::Client>>,
    /// Until when the server has asked to be left alone.
    quiet_until: Arc<watch::Sender<Instant>>,
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Reply(error.to_string())
    }
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Status { code, .. } => Some(code.as_u16()),
            _ => None,
        }
    }

    pub(super) fn transport(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        // rustls describes this with a link to its manual.
        let cause = root.downcast_ref::<io::Error>().or_else(|| root.downcast_ref::<h2::Error>()?.get_io());
        let is_cut = cause.is_some_and(|it| it.kind() == io::ErrorKind::UnexpectedEof);
        Self::Transport(if is_cut { "the connection was cut".into() } else { root.to_string() })
    }

    pub(super) fn timed_out(limit: Duration) -> Self {
        Self::Transport(format!("no answer within {} s", limit.as_secs()))
    }

    pub(super) fn status(code: StatusCode, status: &Value) -> Self {
        let message = status.text("/message").or(code.canonical_reason()).unwrap_or_default();
        // A missing route is a 404 too, but names no object.
        let is_missing_object = code == StatusCode::NOT_FOUND && status.text("/details/name").is_some();
        Self::Status { code, message: quoted(message).to_owned(), is_missing_object }
    }
}

impl Client {
    pub fn new(config: kube::Config) -> Result<Self, Error> {
        Self::with_transport(config, Transport::Shared)
    }

    pub fn with_transport(config: kube::Config, transport: Transport) -> Result<Self, Error> {
        let inner = Arc::new(watch::Sender::new(connect(config, transport)?));
        Ok(Self { inner, quiet_until: Arc::new(watch::Sender::new(Instant::now())) })
    }

    /// Later calls of every clone use `config`. Calls and watches under way carry on undisturbed.
    pub(super) fn replace_credentials(&self, config: kube::Config) -> Result<(), Error> {
        self.inner.send_replace(connect(config, Transport::Shared)?);
        Ok(())
    }

    /// The same connection, but a `Retry-After` for one of the two does not hold up the other.
    pub(super) fn throttled_apart(&self) -> Self {
        Self { inner: self.inner.clone(), quiet_until: Arc::new(watch::Sender::new(Instant::now())) }
    }

    /// `None` if there is no such object.
    pub async fn get(&self, resource: Resource, key: &Key) -> Result<Option<Value>, Error> {
        match self.perform(resource, key, &Operation::Read).await {
            Err(Error::Status { is_missing_object: true, .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    pub async fn perform(
        &self,
        resource: Resource,
        key: &Key,
        operation: &Operation,
    ) -> Result<Value, Error> {
        self.call(Self::prepare(resource, key, operation)?).await
    }

    /// Makes the object what `body` says, whoever wrote it before.
    pub async fn apply(&self, resource: Resource, key: &Key, body: &Value) -> Result<Value, Error> {
        let url = format!("{}?force=true&fieldManager={}", path(resource, key), FIELD_MANAGERS[0]);
        self.call(request(Method::PATCH, &url, "application/apply-patch+yaml", Some(body))?).await
    }

    /// Every object that matches a label selector. An empty namespace means all of them.
    pub async fn list(
        &self,
        resource: Resource,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<Value>, Error> {
        self.list_by(resource, namespace, ("labelSelector", selector)).await
    }

    /// Like [`Self::list`], with the name of the query's selector too.
    pub async fn list_by(
        &self,
        resource: Resource,
        namespace: &str,
        selector: (&str, &str),
    ) -> Result<Vec<Value>, Error> {
        let mut objects = Vec::new();
        self.visit(resource, namespace, selector, |object| objects.push(object)).await?;
        Ok(objects)
    }

    /// Like [`Self::list_by`], but holds only a page at a time.
    pub async fn visit(
        &self,
        resource: Resource,
        namespace: &str,
        selector: (&str, &str),
        mut take: impl FnMut(Value),
    ) -> Result<(), Error> {
        let (collection, selector) = (&path(resource, &Key::new(namespace, "")), &query(&[selector]));
        let fetch = |page| async move {
            let url = format!("{collection}?{page}&{selector}");
            self.fetch(request(Method::GET, &url, "application/json", None)?, PAGE_LIMIT, CALL_TIMEOUT).await
        };
        read_pages(fetch, |item| Ok(serde_json::from_str(item.get()).map(&mut take)?)).await.map(drop)
    }

    pub async fn get_subresource(
        &self,
        resource: Resource,
        key: &Key,
        subresource: &str,
        options: &[(&str, &str)],
    ) -> Result<Value, Error> {
        let url = format!("{}/{subresource}?{}", path(resource, key), query(options));
        self.call(request(Method::GET, &url, "application/json", None)?).await
    }

    /// What an API group's version serves. `None` if it is not served.
    pub async fn discover(&self, api_version: &str) -> Result<Option<Value>, Error> {
        match self
            .call(request(Method::GET, &format!("/apis/{api_version}"), "application/json", None)?)
            .await
        {
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.map(Some),
        }
    }

    /// `None` if the kind is not served.
    pub async fn plural_of(&self, api_version: &str, kind: &str) -> Result<Option<String>, Error> {
        let served = self.discover(api_version).await?.unwrap_or_default();
        let of_kind = served.items("/resources").iter().filter(|resource| resource.at("/kind") == kind);
        Ok(of_kind
            .filter_map(|resource| resource.text("/name"))
            .find(|name| !name.contains('/'))
            .map(str::to_owned))
    }

    /// For a caller who may not read the object, and so cannot know its UID.
    pub async fn delete_by_name(&self, resource: Resource, key: &Key) -> Result<Value, Error> {
        let url = format!("{}?propagationPolicy=Background", path(resource, key));
        self.call(request(Method::DELETE, &url, "application/json", None)?).await
    }

    pub async fn create_subresource(
        &self,
        resource: Resource,
        key: &Key,
        subresource: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        let url = format!("{}/{subresource}", path(resource, key));
        self.call(request(Method::POST, &url, "application/json", Some(body))?).await
    }

    /// A creation that goes through admission and is then dropped.
    pub async fn rehearse_creation(
        &self,
        resource: Resource,
        namespace: &str,
        body: &Value,
    ) -> Result<Value, Error> {
        let url = format!("{}?dryRun=All", path(resource, &Key::new(namespace, "")));
        self.call(request(Method::POST, &url, "application/json", Some(body))?).await
    }

    pub(super) fn prepare(
        resource: Resource,
        key: &Key,
        operation: &Operation,
    ) -> Result<http::Request<Body>, Error> {
        const JSON: &str = "application/json";
        const MERGE: &str = "application/merge-patch+json";
        let [own, shared] = FIELD_MANAGERS;
        let url = |key: &Key, rest: &str| format!("{}{rest}timeout={SERVER_TIMEOUT}", path(resource, key));
        let as_own = format!("?fieldManager={own}&");
        match operation {
            Operation::Read | Operation::List { .. } => request(Method::GET, &url(key, "?"), JSON, None),
            Operation::Create(body) => {
                request(Method::POST, &url(&Key::new(&key.namespace, ""), &as_own), JSON, Some(body))
            }
            Operation::DryRun(body) => {
                let url = url(&Key::new(&key.namespace, ""), &format!("{as_own}dryRun=All&"));
                request(Method::POST, &url, JSON, Some(body))
            }
            Operation::Patch(body) => request(Method::PATCH, &url(key, &as_own), MERGE, Some(body)),
            Operation::PatchStatus(body) => {
                request(Method::PATCH, &url(key, &format!("/status{as_own}")), MERGE, Some(body))
            }
            Operation::ApplyStatus(body) | Operation::ApplyOwnStatus(body) => {
                let manager = if matches!(operation, Operation::ApplyStatus(_)) { shared } else { own };
                let url = url(key, &format!("/status?force=true&fieldManager={manager}&"));
                request(Method::PATCH, &url, "application/apply-patch+yaml", Some(body))
            }
            Operation::Delete { uid, version, foreground } => {
                let mut options =
                    json!({"propagationPolicy": if *foreground { "Foreground" } else { "Background" }});
                options.put("/preconditions/uid", uid.as_str());
                options.put("/preconditions/resourceVersion", version.as_deref());
                request(Method::DELETE, &url(key, "?"), JSON, Some(&options))
            }
        }
    }

    pub(super) async fn call(&self, request: http::Request<Body>) -> Result<Value, Error> {
        let bytes = self.fetch(request, OBJECT_LIMIT, CALL_TIMEOUT).await?;
        Ok(serde_json::from_slice(&bytes)?)
    }

    /// For a reply that is headed for a store.
    pub(super) async fn call_for_object(&self, request: http::Request<Body>) -> Result<Value, Error> {
        let bytes = self.fetch(request, OBJECT_LIMIT, CALL_TIMEOUT).await?;
        Ok(wire::parse_object(&bytes)?)
    }

    pub(super) async fn fetch(
        &self,
        request: http::Request<Body>,
        limit: usize,
        deadline: Duration,
    ) -> Result<Bytes, Error> {
        let whole = async { read(self.open(request).await?, limit).await };
        timeout(deadline, whole).await.map_err(|_| Error::timed_out(deadline))?
    }

    /// The body of a successful reply, unread.
    pub(super) async fn open(&self, request: http::Request<Body>) -> Result<Body, Error> {
        let inner = self.inner.borrow().clone();
        let (head, body) = inner.send(request).await.map_err(|error| Error::transport(&error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        if head.status == StatusCode::TOO_MANY_REQUESTS {
            let seconds =
                head.headers.get(header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
            self.quiet_until.send_replace(
                Instant::now() + Duration::from_secs(seconds.unwrap_or(1)).min(LONGEST_RETRY_AFTER),
            );
        }
        Err(Error::status(
            head.status,
            &serde_json::from_slice(&read(body, OBJECT_LIMIT).await?).unwrap_or_default(),
        ))
    }

    /// Returns at once unless the server has asked for a pause.
    pub(super) async fn wait_out_retry_after(&self) {
        let until = *self.quiet_until.borrow();
        if until > Instant::now() {
            sleep_until(until).await;
        }
    }
}

fn connect(config: kube::Config, transport: Transport) -> Result<kube::Client, Error> {
    super::connector::connect(config, transport).map_err(|error| Error::transport(&*error))
}

/// The path of an object, or with an empty name, of its collection.
pub fn path(resource: Resource, key: &Key) -> String {
    let mut path =
        format!("/{}/{}", if resource.group().is_empty() { "api" } else { "apis" }, resource.api_version);
    if !key.namespace.is_empty() {
        path += &format!("/namespaces/{}", utf8_percent_encode(&key.namespace, UNSAFE_IN_PATH));
    }
    path += &format!("/{}", resource.plural);
    if !key.name.is_empty() {
        path += &format!("/{}", utf8_percent_encode(&key.name, UNSAFE_IN_PATH));
    }
    path
}

pub(super) fn request(
    method: Method,
    url: &str,
    content_type: &str,
    body: Option<&Value>,
) -> Result<http::Request<Body>, Error> {
    http::Request::builder()
        .method(method)
        .uri(url)
        .header(header::USER_AGENT, concat!("mkhub/", env!("CARGO_PKG_VERSION")))
        .header(header::ACCEPT, "application/json")
        .header(header::CONTENT_TYPE, content_type)
        .body(body.map_or_else(Body::empty, |body| Body::from(encode(body).into_bytes())))
        .map_err(|error| Error::transport(&error))
}

/// The API server reads an apply as YAML, which refuses or folds some characters that JSON leaves bare.
fn encode(body: &Value) -> String {
    let is_awkward =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}');
    let json = body.to_string();
    if !json.contains(is_awkward) {
        return json;
    }
    json.chars().map(|c| if is_awkward(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

pub(super) async fn read(body: Body, limit: usize) -> Result<Bytes, Error> {
    Limited::new(body, limit).collect().await.map(|whole| whole.to_bytes()).map_err(|error| {
        match error.is::<http_body_util::LengthLimitError>() {
            true => Error::TooLarge(limit),
            false => Error::transport(&*error),
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_yaml_too() {
        assert_eq!(encode(&json!("é\u{7f}\u{85}\u{ffff}")), r#""é\u007f\u0085\uffff""#);
    }

    #[test]
    fn a_name_cannot_change_the_path() {
        let path = path(Resource::SECRET, &Key::new("a/b", "../x?y"));
        assert_eq!(path, "/api/v1/namespaces/a%2Fb/secrets/..%2Fx%3Fy");
    }
}
