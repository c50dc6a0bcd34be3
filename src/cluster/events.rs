//! Listing one kind, and passing on its changes from a known version.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::{Method, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;

use super::client::{OBJECT_LIMIT, path, read, request};
use super::pages::{PAGE_LIMIT, Page, query, read_pages};
use super::size_limit::SizeLimit;
use super::{Client, Error, Feed, News, Source};
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta};
use crate::store::{self, Change, Object, Watch, version_number};

pub const PAGE_TIMEOUT: Duration = Duration::from_secs(60);
/// The least time between two lists, or two openings of a watch.
pub const REOPEN_GAP: Duration = Duration::from_secs(1);
/// Servers send a bookmark every minute, so a watch silent for this long is opened again.
const SILENCE_LIMIT: Duration = Duration::from_secs(150);
/// A server sends what was missed without a break, and does not say when it is done.
const BACKLOG_GAP: Duration = Duration::from_millis(300);
const THROTTLED_TRIES: u32 = 5;

pub type Events = BoxStream<'static, Result<String, LinesCodecError>>;

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// How far one kind's changes have been passed on, and so where its watch resumes.
#[derive(Default)]
pub struct WatchPosition {
    version: String,
    /// The object that changed last and its version, unless it has been deleted.
    last_changed: Option<(Key, u64)>,
    size_limit: SizeLimit,
}

/// Lists and watches one kind, and sends what it reads to `feed`.
pub struct Reader<'a> {
    pub client: &'a Client,
    pub watch: &'a Watch,
    pub feed: &'a Feed,
    /// How long the server may take to begin a reply.
    pub patience: Duration,
}

impl Reader<'_> {
    pub async fn list(&self) -> Result<(Change, WatchPosition), Error> {
        let (mut objects, mut position) = (Vec::new(), WatchPosition::default());
        let take = |item: &RawValue| {
            if let Some(object) = self.decode(item) {
                self.count(&mut position, object.meta(), Some(item.get().len()))?;
                position.remember(object.meta());
                objects.push(object);
            }
            Ok(())
        };
        position.version = read_pages(|query| self.page(None, query), take).await?;
        Ok((Change::Listed { objects, version: position.version.clone() }, position))
    }

    pub async fn open(&self, position: &WatchPosition) -> Result<Events, Error> {
        let pairs =
            [("watch", "true"), ("allowWatchBookmarks", "true"), ("resourceVersion", &position.version)];
        let body = self.get(None, query(&pairs)).await?;
        let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        Ok(FramedRead::new(bytes, LinesCodec::new_with_max_length(OBJECT_LIMIT)).boxed())
    }

    /// Opens a watch after an outage, and passes on what was missed.
    pub async fn resume(&self, position: &mut WatchPosition) -> Result<Events, Error> {
        let present = self.check_history(position).await?;
        let mut events = self.open(position).await?;
        while version_number(&position.version) < present
            && let Ok(Some(line)) = timeout(BACKLOG_GAP, events.next()).await
        {
            self.relay(position, line).await?;
        }
        Ok(events)
    }

    /// Passes on events, and opens the watch again whenever it ends in the ordinary way.
    pub async fn follow(
        &self,
        position: &mut WatchPosition,
        mut events: Events,
    ) -> Result<Infallible, Error> {
        loop {
            let began = Instant::now();
            while let Ok(Some(line)) = timeout(SILENCE_LIMIT, events.next()).await {
                self.relay(position, line).await?;
            }
            sleep_until(began + REOPEN_GAP).await;
            events = self.open(position).await?;
        }
    }

    pub async fn send(&self, change: Change) {
        self.feed.send(News::Change(self.watch.resource, change)).await;
    }

    /// Returns the server's version, or fails if the cluster was restored from a backup. Such a cluster hands
    /// out old versions again, and accepts a watch from any. Once its version has passed ours, only the
    /// history of the `last_changed` object gives it away.
    async fn check_history(&self, position: &WatchPosition) -> Result<u64, Error> {
        let (key, seen) = position.last_changed.as_ref().map(|(key, version)| (key, *version)).unzip();
        let (present, held) = self.look_up(key, &[("limit", "1")]).await?;
        let back_then = [("resourceVersion", position.version.as_str()), ("resourceVersionMatch", "Exact")];
        let is_same_history = present >= version_number(&position.version)
            && (key.is_none() || held == seen || self.look_up(key, &back_then).await?.1 == seen);
        if is_same_history { Ok(present) } else { Err(Error::Restored) }
    }

    /// The versions of a short list and of its first object.
    async fn look_up(&self, key: Option<&Key>, pairs: &[(&str, &str)]) -> Result<(u64, Option<u64>), Error> {
        let bytes = self.page(key, query(pairs)).await?;
        let page: Page = serde_json::from_slice(&bytes)?;
        let first = page.items.into_iter().flatten().find_map(|item| self.decode(item));
        let held = first.map(|object| version_number(&object.meta().resource_version));
        Ok((version_number(&page.metadata.resource_version), held))
    }

    async fn relay(
        &self,
        position: &mut WatchPosition,
        line: Result<String, LinesCodecError>,
    ) -> Result<(), Error> {
        let line = line.map_err(|error| match error {
            LinesCodecError::Io(error) => Error::transport(&error),
            LinesCodecError::MaxLineLengthExceeded => {
                Error::Reply(format!("an event is larger than {} MiB", OBJECT_LIMIT >> 20))
            }
        })?;
        let event: WatchEvent = serde_json::from_str(&line)?;
        if let "ERROR" | "BOOKMARK" = event.r#type {
            let object: serde_json::Value = serde_json::from_str(event.object.get()).unwrap_or_default();
            let version = object.text("/metadata/resourceVersion").filter(|_| event.r#type == "BOOKMARK");
            let code =
                object.count("/code").and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
            let failure = || Error::status(code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), &object);
            version.ok_or_else(failure)?.clone_into(&mut position.version);
        } else if let Some(object) = self.decode(event.object) {
            let (meta, is_deleted) = (object.meta(), event.r#type == "DELETED");
            self.count(position, meta, (!is_deleted).then_some(event.object.get().len()))?;
            self.send(if is_deleted { Change::Deleted } else { Change::Updated }(object.clone())).await;
            // The position moves only after sending, since a connection can end while the feed is full.
            position.version.clone_from(&meta.resource_version);
            match is_deleted {
                true => drop(position.last_changed.take_if(|(key, _)| *key == meta.key())),
                false => position.remember(meta),
            }
        }
        Ok(())
    }

    async fn page(&self, only: Option<&Key>, query: String) -> Result<Bytes, Error> {
        let body = self.get(only, query).await?;
        timeout(PAGE_TIMEOUT, read(body, PAGE_LIMIT)).await.map_err(|_| Error::timed_out(PAGE_TIMEOUT))?
    }

    /// A server that answers 429 is alive, so it gets a few tries before it counts as failed.
    async fn get(&self, only: Option<&Key>, start: String) -> Result<Body, Error> {
        let Watch { resource, namespace, name, label_selector, field_selector, .. } = self.watch;
        let namespace = only.map(|key| &*key.namespace).or(namespace.as_deref()).unwrap_or_default();
        let name = only.map(|key| &*key.name).or(name.as_deref());
        let by_name = name.map(|name| format!("metadata.name={name}"));
        let selectors = query(&[
            ("labelSelector", label_selector.as_deref().unwrap_or_default()),
            (
                "fieldSelector",
                &Vec::from_iter(by_name.as_deref().into_iter().chain(*field_selector)).join(","),
            ),
        ]);
        let url = format!("{}?{start}&{selectors}", path(*resource, &Key::new(namespace, "")));
        let call = || async { self.client.open(request(Method::GET, &url, "application/json", None)?).await };
        let tries = async {
            for _ in 1..THROTTLED_TRIES {
                match call().await {
                    Err(error) if error.code() == Some(429) => self.client.wait_out_retry_after().await,
                    other => return other,
                }
            }
            call().await
        };
        timeout(self.patience, tries).await.map_err(|_| Error::timed_out(self.patience))?
    }

    /// One bad object never stops the others.
    fn decode(&self, json: &RawValue) -> Option<Arc<dyn Object>> {
        let kind = self.watch.resource.kind;
        let decoded = store::decode_text(self.watch.resource, self.watch.kind, json.get());
        let decoded = decoded
            .inspect_err(|error| tracing::warn!(kind, error, "skipping an object without a name"))
            .ok()?;
        if let Some(error) = decoded.error {
            tracing::warn!(kind, object = %decoded.object.meta().key(), error, "leaving an unreadable object alone");
        }
        Some(decoded.object)
    }

    fn count(&self, position: &mut WatchPosition, meta: &Meta, size: Option<usize>) -> Result<(), Error> {
        match self.feed.source {
            Source::Local => Ok(()),
            Source::Worker { .. } => position.size_limit.update(meta.key(), size),
        }
    }
}

impl WatchPosition {
    fn remember(&mut self, meta: &Meta) {
        let version = version_number(&meta.resource_version);
        if self.last_changed.as_ref().is_none_or(|(_, newest)| version > *newest) {
            self.last_changed = Some((meta.key(), version));
        }
    }
}
