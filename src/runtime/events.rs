//! Publishes Kubernetes Events, with a delay so that they do not compete with the requests that start jobs.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use futures::StreamExt;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Event, Key, Request, Resource, Time, quoted};
use crate::cluster::{self, Client};

/// Beyond this, Events are dropped; the log still has them.
const BACKLOG: usize = 8192;
const IN_FLIGHT: usize = 4;
/// Long enough for the job that an Event is about to start first.
const DELAY: Duration = Duration::from_millis(400);
/// An Event that recurs is published once in this time, which is how long an Event lasts.
const REPEAT_GAP: Duration = Duration::from_secs(3600);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) struct Publisher {
    queue: mpsc::Sender<(Instant, Time, Event)>,
    task: AbortOnDropHandle<()>,
    recurring: HashSet<u64>,
    hasher: RandomState,
    forgotten_at: Instant,
}

impl Publisher {
    pub fn start(client: Client) -> Self {
        let (queue, mut events) = mpsc::channel(BACKLOG);
        let task = tokio::spawn(async move {
            let events = futures::stream::poll_fn(|context| events.poll_recv(context)).enumerate();
            events
                .for_each_concurrent(IN_FLIGHT, |(serial, (due, time, event))| {
                    create(&client, serial, due, time, event)
                })
                .await;
        });
        Self {
            queue,
            task: AbortOnDropHandle::new(task),
            recurring: HashSet::new(),
            hasher: RandomState::new(),
            forgotten_at: Instant::now(),
        }
    }

    pub fn publish(&mut self, event: Event) {
        if self.forgotten_at.elapsed() > REPEAT_GAP || self.recurring.len() > 16 * BACKLOG {
            (self.recurring, self.forgotten_at) = (HashSet::new(), Instant::now());
        }
        if event.may_recur()
            && !self.recurring.insert(self.hasher.hash_one((&event.uid, &event.reason, &event.message)))
        {
            return;
        }
        tracing::info!(kind = event.resource.kind, object = %event.key, reason = event.reason, detail = event.message, "event");
        self.queue.try_send((Instant::now() + DELAY, cluster::now(), event)).ok();
    }

    pub async fn flush(self) {
        drop(self.queue);
        timeout(FLUSH_TIMEOUT, self.task).await.ok();
    }
}

async fn create(client: &Client, serial: usize, due: Instant, time: Time, event: Event) {
    sleep_until(due).await;
    let Event { resource, key, uid, is_warning, reason, message } = event;
    let event = json!({
        "involvedObject": {"apiVersion": resource.api_version, "kind": resource.kind, "namespace": &*key.namespace, "name": &*key.name, "uid": uid},
        "type": if is_warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": quoted(&message),
        "source": {"component": "mkhub"},
        "reportingComponent": "mkhub",
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    let stem =
        key.name.get(..key.name.floor_char_boundary(200)).unwrap_or_default().trim_end_matches(['-', '.']);
    // Names sort by time, which is the order that `kubectl get events` falls back on.
    let name = format!("{stem}.{:x}{:05x}", time.as_millis(), serial & 0xfffff);
    let key = Key::new(if key.namespace.is_empty() { "default" } else { &key.namespace }, name);
    if let Err(error) = client
        .perform(Resource::EVENT, &key, &Request::create(Resource::EVENT, key.clone(), event).operation)
        .await
    {
        tracing::debug!(%error, "could not publish an Event");
    }
}
