//! Staying connected to a cluster, and noticing when it goes silent.

use std::time::Duration;

use futures::future::{join_all, select_all};
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::watch::Watcher;
use super::{Client, Credentials, Error, Feed, News, Writer, now};
use crate::api::{Key, Resource, backoff};
use crate::store::{Link, Watch};

/// Together these notice silence in 15 s.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// After a connection that lasted this long, the backoff starts over.
const STEADY: Duration = Duration::from_secs(30);

/// Connects to a worker again and again. Each connection has a client of its own, and resumes the
/// watches of the one before.
pub async fn run_session(
    mut credentials: Credentials,
    watches: Vec<Watch>,
    feed: Feed,
    writer: watch::Sender<Option<Writer>>,
) {
    let (mut watchers, mut failures) = (Vec::from_iter(watches.into_iter().map(Watcher::new)), 0);
    loop {
        let (tried_at, began) = (now(), Instant::now());
        let error = match credentials.current().await.and_then(Client::new) {
            Ok(client) => {
                let closed = CancellationToken::new();
                writer.send_replace(Some(Writer::new(client.clone(), closed.clone())));
                let _closes_on_exit = closed.drop_guard();
                tokio::select! {
                    error = stay_connected(&client, &mut watchers, &feed) => error,
                    error = stay_authenticated(&client, &mut credentials) => error,
                }
            }
            Err(error) => error,
        };
        writer.send_replace(None);
        if error.code() == Some(401) {
            credentials.discard();
        }
        feed.send(News::Link(Link::Failed { message: error.to_string(), tried_at })).await;
        failures = if began.elapsed() > STEADY { 0 } else { failures };
        sleep(backoff(FIRST_RETRY, LONGEST_RETRY, failures)).await;
        failures = failures.saturating_add(1);
    }
}

/// Reports on the local cluster, whose watches look after themselves.
pub async fn monitor(client: Client, feed: Feed) {
    loop {
        let tried_at = now();
        let (link, pause) = match probe(&client).await {
            Ok(()) => (Link::Up, PROBE_INTERVAL),
            Err(error) => (Link::Failed { message: error.to_string(), tried_at }, PROBE_INTERVAL / 5),
        };
        feed.send(News::Link(link)).await;
        sleep(pause).await;
    }
}

async fn stay_authenticated(client: &Client, credentials: &mut Credentials) -> Error {
    loop {
        if let Err(error) = credentials.next().await.and_then(|config| client.replace_credentials(config)) {
            return error;
        }
    }
}

/// Watches until something fails, and reports `Link::Up` once each kind is up to date or unserved.
pub async fn stay_connected(client: &Client, watchers: &mut [Watcher], feed: &Feed) -> Error {
    if let Err(error) = probe(client).await {
        return error;
    }
    let (senders, opened): (Vec<_>, Vec<_>) = watchers.iter().map(|_| oneshot::channel()).unzip();
    let watching = watchers
        .iter_mut()
        .zip(senders)
        .map(|(watcher, opened)| Box::pin(watcher.run(client, feed, Some(opened))));
    let announcing = async {
        join_all(opened).await;
        feed.send(News::Link(Link::Up)).await;
        std::future::pending().await
    };
    let probing = async {
        loop {
            sleep(PROBE_INTERVAL).await;
            if let Err(error) = probe(client).await {
                return error;
            }
        }
    };
    let error = tokio::select! {
        biased;
        (error, ..) = select_all(watching) => error,
        error = probing => error,
        error = announcing => error,
    };
    if let Error::Restored = error {
        watchers.iter_mut().for_each(Watcher::forget);
    }
    error
}

/// Reading a Workload that is not there tries the network, the credentials and the storage.
pub(super) async fn probe(client: &Client) -> Result<(), Error> {
    let key = Key::new("default", "mkhub-probe");
    match timeout(PROBE_TIMEOUT, client.get(Resource::WORKLOAD, &key)).await {
        Err(_) => Err(Error::timed_out(PROBE_TIMEOUT)),
        Ok(Err(error)) if error.code() == Some(404) => Err(Error::NoKueueApi),
        Ok(Err(error)) if !matches!(error.code(), Some(403 | 429)) => Err(error),
        Ok(_) => Ok(()),
    }
}
