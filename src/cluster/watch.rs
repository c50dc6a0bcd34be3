//! Keeping one kind watched: when to resume, when to list again, and when to do without the kind.

use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, sleep_until};

use super::events::{Events, PAGE_TIMEOUT, REOPEN_GAP, Reader, WatchPosition};
use super::session::probe;
use super::{Client, Error, Feed, News, Source};
use crate::api::backoff;
use crate::store::{Change, Watch};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_UNSERVED_RETRY: Duration = Duration::from_secs(20);
/// An optional kind counts as unserved once it has failed for this long.
const TOLERANCE: Duration = Duration::from_secs(5);
/// An optional kind's request fails after going unanswered for this long.
const OPTIONAL_PATIENCE: Duration = Duration::from_secs(10);

/// Outlives a connection, so that the next one goes on where it broke.
pub struct Watcher {
    watch: Watch,
    /// Where to resume. Without a position, the kind must be listed.
    position: Option<WatchPosition>,
    next_list: Instant,
    is_unserved: bool,
    /// Failures since the watch was last open.
    failures: u32,
}

/// For the local cluster, where there is nothing to do about an error but try again.
pub async fn watch_forever(client: Client, watch: Watch, feed: Feed) {
    let (resource, mut watcher) = (watch.resource, Watcher::new(watch));
    loop {
        let error = watcher.run(&client, &feed, None).await;
        tracing::warn!(kind = resource.kind, %error, "watch failed");
        if let Error::Restored = error {
            watcher.forget();
            feed.send(News::Restored).await;
        } else if !watcher.is_unserved {
            feed.send(News::Change(resource, Change::Interrupted)).await;
        }
        watcher.pause(FIRST_RETRY, LONGEST_RETRY).await;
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
    Ok(Reader { client, watch, feed: &feed, patience: PAGE_TIMEOUT }.list().await?.0)
}

impl Watcher {
    pub fn new(watch: Watch) -> Self {
        Self { watch, position: None, next_list: Instant::now(), is_unserved: false, failures: 0 }
    }

    pub(super) fn forget(&mut self) {
        self.position = None;
    }

    /// Ends with an error that concerns more than an optional kind. `opened` fires once the feed is
    /// up to date and the watch open, or the kind is known not to be served.
    pub(super) async fn run(
        &mut self,
        client: &Client,
        feed: &Feed,
        mut opened: Option<oneshot::Sender<()>>,
    ) -> Error {
        // A server answers 429 for a kind whose cache it cannot fill, which must delay no write.
        let client = &client.throttled_apart();
        let mut failing_since = Instant::now();
        opened.take_if(|_| self.is_unserved).map(|opened| opened.send(()));
        loop {
            let error = match self.open(client, feed).await {
                Ok(events) => {
                    opened.take().map(|opened| opened.send(()));
                    let reader = Reader { client, watch: &self.watch, feed, patience: self.patience() };
                    let Err(error) = reader.follow(self.position.get_or_insert_default(), events).await;
                    failing_since = Instant::now();
                    error
                }
                Err(error) => error,
            };
            // Resuming would meet an unusable event again.
            if matches!(error, Error::Reply(_) | Error::TooLarge(_)) || error.code() == Some(410) {
                self.forget();
            }
            let is_unserved = match error.code() {
                Some(410) => continue,
                Some(401) => return error,
                _ if !self.watch.is_optional || matches!(error, Error::Restored) => return error,
                Some(403 | 404) => true,
                _ if self.is_unserved => true,
                _ => match probe(client).await {
                    Ok(()) => failing_since.elapsed() >= TOLERANCE,
                    Err(error) => return error,
                },
            };
            if is_unserved {
                self.give_up(&error, feed).await;
                opened.take().map(|opened| opened.send(()));
                self.pause(REOPEN_GAP, LONGEST_UNSERVED_RETRY).await;
            } else {
                self.pause(FIRST_RETRY, LONGEST_RETRY).await;
            }
            client.wait_out_retry_after().await;
        }
    }

    async fn open(&mut self, client: &Client, feed: &Feed) -> Result<Events, Error> {
        let reader = Reader { client, watch: &self.watch, feed, patience: self.patience() };
        let events = if let Some(position) = &mut self.position {
            let events = reader.resume(position).await?;
            reader.send(Change::Resumed).await;
            events
        } else {
            sleep_until(self.next_list).await;
            self.next_list = Instant::now() + REOPEN_GAP;
            reader.send(Change::Listing).await;
            let (listed, position) = reader.list().await?;
            // Before the list is sent, or a kind that can be listed but not watched would come and go.
            let events = reader.open(&position).await?;
            reader.send(listed).await;
            self.position = Some(position);
            events
        };
        (self.is_unserved, self.failures) = (false, 0);
        Ok(events)
    }

    async fn give_up(&mut self, error: &Error, feed: &Feed) {
        let resource = self.watch.resource;
        self.forget();
        if !self.is_unserved {
            // An API server that has just come back may refuse everything for a moment.
            self.failures = 0;
            tracing::info!(kind = resource.kind, %error, "skipping a kind until it is served");
        }
        // A network outage does not replace the reason why the kind is unserved.
        if !self.is_unserved || error.code().is_some() {
            feed.send(News::Change(resource, Change::Unserved(error.to_string()))).await;
        }
        self.is_unserved = true;
    }

    fn patience(&self) -> Duration {
        if self.watch.is_optional && !self.is_unserved { OPTIONAL_PATIENCE } else { PAGE_TIMEOUT }
    }

    async fn pause(&mut self, first: Duration, longest: Duration) {
        sleep(backoff(first, longest, self.failures)).await;
        self.failures = self.failures.saturating_add(1);
    }
}
