//! Listing and watching one kind.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::client::{OBJECT_LIMIT, PAGE_LIMIT, path, request};
use super::holdings::Holdings;
use super::{Client, Error, Feed, News, Source};
use crate::api::patch::JsonPath;
use crate::api::{Key, backoff};
use crate::store::{self, Change, Object, Watch};

const PAGE_SIZE: &str = "250";
const MOST_PAGES: usize = 20_000;
const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
const OPEN_TIMEOUT: Duration = Duration::from_secs(15);
/// Servers send a bookmark every minute, so a watch silent for this long is opened again.
const SILENCE_LIMIT: Duration = Duration::from_secs(150);
/// The least time between two lists, or two openings of a watch.
const REOPEN_GAP: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_UNSERVED_RETRY: Duration = Duration::from_secs(20);
const THROTTLED_TRIES: u32 = 5;

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// One list and the watch that follows it.
struct Run<'a> {
    client: &'a Client,
    watch: &'a Watch,
    feed: &'a Feed,
    version: String,
    holdings: Option<Holdings>,
}

/// For the local cluster, where there is nothing to do about an error but try again.
pub async fn watch_forever(client: Client, watch: Watch, feed: Feed) {
    for failures in 0.. {
        let error = watch_until_error(&client, &watch, &feed, None).await;
        tracing::warn!(kind = watch.resource.kind, %error, "watch failed");
        sleep(backoff(REOPEN_GAP / 4, LONGEST_RETRY, failures)).await;
    }
}

/// Yields whenever one of the watched objects may have changed. The future must be polled meanwhile.
pub fn changes_to(
    client: &Client,
    watches: Vec<Watch>,
) -> (mpsc::Receiver<(Source, News)>, impl Future<Output = Vec<()>> + Send + use<>) {
    let (channel, receiver) = mpsc::channel(8);
    let feed = Feed { source: Source::Local, channel };
    let all: Vec<_> =
        watches.into_iter().map(|watch| watch_forever(client.clone(), watch, feed.clone())).collect();
    (receiver, futures::future::join_all(all))
}

/// The list that a watch would begin with.
pub async fn list_once(client: &Client, watch: &Watch) -> Result<Change, Error> {
    let feed = Feed { source: Source::Local, channel: mpsc::channel(1).0 };
    Run { client, watch, feed: &feed, version: String::new(), holdings: None }.list().await
}

/// `opened` fires once the kind is listed and watched, or known not to be served.
pub(super) async fn watch_until_error(
    client: &Client,
    watch: &Watch,
    feed: &Feed,
    mut opened: Option<oneshot::Sender<()>>,
) -> Error {
    let mut refusals = 0;
    loop {
        let began = Instant::now();
        let holdings = matches!(feed.source, Source::Worker { .. }).then(Holdings::default);
        let Err(error) =
            Run { client, watch, feed, version: String::new(), holdings }.follow(&mut opened).await;
        match error.code() {
            Some(410) => sleep_until(began + REOPEN_GAP).await,
            Some(403 | 404) if watch.is_optional => {
                if refusals == 0 {
                    tracing::info!(kind = watch.resource.kind, %error, "skipping a kind until it is served");
                }
                feed.send(News::Change(watch.resource, Change::Unserved(error.to_string()))).await;
                opened.take().map(|opened| opened.send(()));
                sleep(backoff(REOPEN_GAP, LONGEST_UNSERVED_RETRY, refusals)).await;
                refusals = refusals.saturating_add(1);
            }
            _ => return error,
        }
    }
}

impl Run<'_> {
    async fn follow(&mut self, opened: &mut Option<oneshot::Sender<()>>) -> Result<Infallible, Error> {
        let listed = self.list().await?;
        self.send(listed).await;
        loop {
            let began = Instant::now();
            let query =
                [("watch", "true"), ("allowWatchBookmarks", "true"), ("resourceVersion", &self.version)];
            let body = self
                .patiently(|| async {
                    timeout(OPEN_TIMEOUT, self.client.open(self.request(&query)?))
                        .await
                        .map_err(|_| Error::timed_out(OPEN_TIMEOUT))?
                })
                .await?;
            opened.take().map(|opened| opened.send(()));
            self.relay(body).await?;
            sleep_until(began + REOPEN_GAP).await;
        }
    }

    async fn list(&mut self) -> Result<Change, Error> {
        let (mut objects, mut position) = (Vec::new(), Position::default());
        for _ in 0..MOST_PAGES {
            let query = [("limit", PAGE_SIZE), ("continue", &position.r#continue)];
            let bytes = self
                .patiently(|| async {
                    self.client.fetch(self.request(&query)?, PAGE_LIMIT, PAGE_TIMEOUT).await
                })
                .await?;
            let page: Page =
                serde_json::from_slice(&bytes).map_err(|error| Error::Reply(error.to_string()))?;
            for item in page.items.into_iter().flatten() {
                objects.extend(self.take_in(item, false)?);
            }
            position = page.metadata;
            if position.r#continue.is_empty() {
                self.version = position.resource_version;
                return Ok(Change::Listed { objects, version: self.version.clone() });
            }
        }
        Err(Error::Reply(format!("a list has more than {MOST_PAGES} pages")))
    }

    /// Passes on a watch's events until it ends in the ordinary way.
    async fn relay(&mut self, body: Body) -> Result<(), Error> {
        let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        let mut lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(OBJECT_LIMIT));
        while let Ok(Some(line)) = timeout(SILENCE_LIMIT, lines.next()).await {
            let line = line.map_err(|error| match error {
                LinesCodecError::Io(error) => Error::transport(&error),
                LinesCodecError::MaxLineLengthExceeded => {
                    Error::Reply(format!("an event is larger than {} MiB", OBJECT_LIMIT >> 20))
                }
            })?;
            let event: Event =
                serde_json::from_str(&line).map_err(|error| Error::Reply(error.to_string()))?;
            let is_deleted = event.r#type == "DELETED";
            if let "ERROR" | "BOOKMARK" = event.r#type {
                let object: serde_json::Value = serde_json::from_str(event.object.get()).unwrap_or_default();
                match object.text("/metadata/resourceVersion").filter(|_| event.r#type == "BOOKMARK") {
                    Some(version) => self.version = version.to_owned(),
                    None => {
                        let code = object
                            .count("/code")
                            .and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
                        return Err(Error::status(
                            code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                            &object,
                        ));
                    }
                }
            } else if let Some(object) = self.take_in(event.object, is_deleted)? {
                self.version.clone_from(&object.meta().resource_version);

                self.send(if is_deleted { Change::Deleted(object) } else { Change::Updated(object) }).await;
            }
        }
        Ok(())
    }

    /// A server that asks for patience is there, so it gets a few tries before it counts as failed.
    async fn patiently<T, F: Future<Output = Result<T, Error>>>(
        &self,
        call: impl Fn() -> F,
    ) -> Result<T, Error> {
        for _ in 1..THROTTLED_TRIES {
            match call().await {
                Err(error) if error.code() == Some(429) => self.client.await_welcome().await,
                other => return other,
            }
        }
        call().await
    }

    fn request(&self, query: &[(&str, &str)]) -> Result<http::Request<Body>, Error> {
        let Watch { resource, namespace, name, label_selector, .. } = self.watch;
        let mut url = form_urlencoded::Serializer::new(String::new());
        url.extend_pairs(query.iter().filter(|(_, value)| !value.is_empty()));
        url.extend_pairs(label_selector.iter().map(|selector| ("labelSelector", selector)));
        url.extend_pairs(name.iter().map(|name| ("fieldSelector", format!("metadata.name={name}"))));
        let collection = path(*resource, &Key::new(namespace.as_deref().unwrap_or_default(), ""));
        request(Method::GET, &format!("{collection}?{}", url.finish()), "application/json", None)
    }

    /// One bad object never stops the others.
    fn decode(&self, json: &RawValue) -> Option<Arc<dyn Object>> {
        let kind = self.watch.resource.kind;
        let decoded = store::decode_text(self.watch.resource, self.watch.kind, json.get());
        let decoded = decoded
            .inspect_err(|error| tracing::warn!(kind, error, "skipping an object without metadata"))
            .ok()?;
        if let Some(error) = decoded.error {
            tracing::warn!(kind, object = %decoded.object.meta().key(), error, "leaving an unreadable object alone");
        }
        Some(decoded.object)
    }

    fn take_in(&mut self, json: &RawValue, is_deleted: bool) -> Result<Option<Arc<dyn Object>>, Error> {
        let object = self.decode(json);
        if let (Some(object), Some(holdings)) = (&object, &mut self.holdings) {
            holdings.update(object.meta().key(), (!is_deleted).then_some(json.get().len()))?;
        }
        Ok(object)
    }

    async fn send(&self, change: Change) {
        self.feed.send(News::Change(self.watch.resource, change)).await;
    }
}
