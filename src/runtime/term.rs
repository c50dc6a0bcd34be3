//! The event loop: one hub, from its start as a standby until it stops leading.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::Shared;
use super::events::Publisher;
use super::leader::{Election, Leadership};
use super::workers::WorkerConnections;
use crate::api::{Outcome, Request, Resource, Site, Target};
use crate::cluster::{self, Feed, News, Source, Writer, now};
use crate::hub::{Hub, Reply};
use crate::store::{Change, Link, Watch};

/// Watches wait when this much news is unread, which bounds memory.
const BACKLOG: usize = 1024;
/// How often kubeconfig files are read again, and tokens' ages looked at.
const TICK: Duration = Duration::from_secs(2);
/// How long requests under way may delay a handover.
const DRAIN: Duration = Duration::from_millis(750);

/// One run of the event loop. Losing the Lease or a restore of the cluster ends it, and a new one starts.
pub(super) struct Term {
    shared: Arc<Shared>,
    hub: Hub,
    feed: Feed,
    news: mpsc::Receiver<(Source, News)>,
    writer: Writer,
    workers: WorkerConnections,
    publisher: Publisher,
    leadership: Leadership,
    watches: Vec<(Watch, AbortHandle)>,
    tasks: JoinSet<()>,
    requests: JoinSet<(Target, Outcome<Reply>)>,
    is_leading: bool,
    is_cut_off: bool,
    is_restored: bool,
}

impl Term {
    pub fn new(shared: Arc<Shared>) -> Self {
        shared.status.set_synced(false);
        shared.status.set_leading(false);
        let hub = Hub::with_kinds(shared.config.clone(), shared.kinds.clone(), shared.routes.clone());
        let (channel, news) = mpsc::channel(BACKLOG);
        let feed = Feed { source: Source::Local, channel };
        let mut tasks = JoinSet::new();
        tasks.spawn(cluster::monitor(shared.client.clone(), feed.clone()));
        let mut term = Self {
            writer: Writer::new(shared.client.clone(), CancellationToken::new()),
            workers: WorkerConnections::new(shared.clone(), feed.channel.clone(), hub.worker_watches()),
            publisher: Publisher::start(shared.client.clone()),
            leadership: Leadership::default(),
            requests: JoinSet::new(),
            is_leading: false,
            is_cut_off: false,
            is_restored: false,
            shared,
            hub,
            feed,
            news,
            watches: Vec::new(),
            tasks,
        };
        term.sync_watches();
        term
    }

    /// Starts and stops watches, as the hub comes to need them or no longer does.
    fn sync_watches(&mut self) {
        let wanted = self.hub.local_watches();
        if wanted.len() == self.watches.len() {
            return;
        }
        let is_same = |watch: &Watch, other: &Watch| watch.resource == other.resource;
        let unwanted = self.watches.extract_if(.., |(watch, _)| !wanted.iter().any(|it| is_same(watch, it)));
        unwanted.for_each(|(_, task)| task.abort());
        for watch in wanted {
            if !self.watches.iter().any(|(it, _)| is_same(watch, it)) {
                let watching =
                    cluster::watch_forever(self.shared.client.clone(), watch.clone(), self.feed.clone());
                self.watches.push((watch.clone(), self.tasks.spawn(watching)));
            }
        }
    }

    pub async fn run(mut self, election: &Election) {
        let (shared, leadership) = (self.shared.clone(), self.leadership.clone());
        // Renewals run beside the loop, so a long decision cannot cost the Lease.
        let (campaign, mut won) = election.campaign(leadership.clone(), !shared.is_paused);
        let campaign = self.tasks.spawn(campaign);
        let mut queries = shared.queries.take_over();
        let mut tick = interval(TICK);
        tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let pause = self.hub.deadline().map_or(TICK, |deadline| deadline.since(now()).min(TICK));
            tokio::select! {
                biased;
                () = shared.shutdown.cancelled() => break,
                victory = won.recv() => match victory {
                    Some(was_standby) => {
                        self.hub.inherit_usage(election.usage_scraped_at.get());
                        self.lead(was_standby);
                    }
                    None => return tracing::error!("could not renew the Lease in time; standing by"),
                },
                _ = tick.tick() => self.tick(),
                Some(query) = queries.recv() => {
                    query(&mut self.hub);
                    election.usage_scraped_at.advance(self.hub.usage_scraped_at());
                }
                Some(Ok((target, outcome))) = self.requests.join_next() => self.finish(&target, outcome),
                Some((source, news)) = self.news.recv() => self.take_in(source, news),
                () = sleep(pause) => {}
            }
            self.take_in_what_is_ready();
            if self.is_restored {
                return tracing::warn!("the cluster was restored from a backup; starting afresh");
            }
            self.decide();
        }
        shared.status.set_stopping();
        timeout(DRAIN, async { while self.requests.join_next().await.is_some() {} }).await.ok();
        leadership.revoke();
        campaign.abort();
        tokio::join!(election.resign(), self.publisher.flush());
    }

    fn lead(&mut self, was_standby: bool) {
        tracing::info!("leading");
        let mut relisted = Vec::new();
        for (watch, task) in &mut self.watches {
            if was_standby
                && (matches!(
                    watch.resource,
                    Resource::WORKLOAD | Resource::ELASTIC_POD | Resource::NODE | Resource::NODE_POD
                ) || watch.kind.is_some())
            {
                task.abort();
                *task = self.tasks.spawn(cluster::watch_forever(
                    self.shared.client.clone(),
                    watch.clone(),
                    self.feed.clone(),
                ));
                relisted.push(watch.resource);
            }
        }
        self.hub.lead(&relisted);
        self.is_leading = true;
        self.connect_workers();
    }

    fn tick(&mut self) {
        while self.tasks.try_join_next().is_some() {}
        self.connect_workers();
        if self.leadership.holds() && !self.is_cut_off {
            let failures = self.workers.renew_tokens(self.hub.store(), &self.leadership, now());
            failures.into_iter().for_each(|event| self.publisher.publish(event));
        }
        if self.shared.is_paused && self.hub.is_synced() {
            self.shared.status.set_pause_report(self.hub.unmatched_copies(now()), self.workers.unreached());
        }
    }

    /// A standby leaves the workers alone, so that what a new leader knows of them is fresh.
    fn connect_workers(&mut self) {
        let store = self.hub.store();
        let knows_credentials = store.is_listed(Resource::SECRET)
            && (store.is_listed(Resource::CLUSTER_PROFILE) || !self.shared.config.gates.cluster_profile);
        // The namespace kube-system tells this manager's copies from another's.
        let knows_itself = store.is_listed(Resource::NAMESPACE);
        if (self.is_leading || self.shared.is_paused) && knows_credentials && knows_itself {
            for (name, link) in self.workers.sync(self.hub.store()) {
                self.hub.observe_link(&name, link, now());
            }
        }
    }

    fn take_in_what_is_ready(&mut self) {
        while let Some(Ok((target, outcome))) = self.requests.try_join_next() {
            self.finish(&target, outcome);
        }
        for _ in 0..BACKLOG {
            let Ok((source, news)) = self.news.try_recv() else { break };
            self.take_in(source, news);
        }
    }

    fn take_in(&mut self, source: Source, news: News) {
        match (source, news) {
            (_, News::Restored) => self.is_restored = true,
            (Source::Local, News::Change(resource, change)) => {
                let is_list = matches!(change, Change::Listed { .. });
                self.hub.observe(&Site::Local, resource, change, now());
                if is_list
                    || matches!(resource, Resource::SECRET | Resource::CLUSTER_PROFILE | Resource::WORKER)
                {
                    self.connect_workers();
                }
            }
            (Source::Local, News::Link(link)) => {
                match (&link, self.is_cut_off) {
                    (Link::Failed { message, .. }, false) => {
                        tracing::error!(error = message, "cut off from the local cluster")
                    }
                    (Link::Up, true) => tracing::info!("the local cluster answers again"),
                    _ => {}
                }
                self.is_cut_off = link != Link::Up;
                self.hub.observe_local_link(!self.is_cut_off);
            }
            (Source::Worker { name, epoch }, _) if !self.workers.is_current(&name, epoch) => {}
            (Source::Worker { name, .. }, News::Change(resource, change)) => {
                self.hub.observe(&Site::Worker(name), resource, change, now())
            }
            (Source::Worker { name, .. }, News::Link(link)) => {
                self.workers.note_link(&name, &link);
                self.hub.observe_link(&name, link, now());
            }
        }
    }

    fn finish(&mut self, target: &Target, outcome: Outcome<Reply>) {
        match &outcome {
            Outcome::Refused(error) => tracing::warn!(%target, error, "request refused"),
            Outcome::Failed(error) => tracing::warn!(%target, error, "request failed"),
            Outcome::Conflict => tracing::debug!(%target, "request conflicted"),
            Outcome::Stored(_) | Outcome::Gone => {}
        }
        self.hub.finish(target, outcome, now());
    }

    fn decide(&mut self) {
        let began = Instant::now();
        let output = self.hub.poll(now());
        self.hub.count_step(began.elapsed());
        self.sync_watches();
        if self.hub.is_synced() && !self.is_cut_off {
            self.shared.status.set_synced(true);
        }
        self.shared.status.set_leading(self.is_leading && !self.is_cut_off);
        output.requests.into_iter().for_each(|request| self.send(request));
        output.events.into_iter().for_each(|event| self.publisher.publish(event));
    }

    fn send(&mut self, request: Request) {
        tracing::debug!(target = %request.target, verb = request.operation.verb(), "request");
        let writer = match &request.target.site {
            Site::Local => Some(self.writer.clone()),
            Site::Worker(name) => self.workers.writer(name),
        };
        let leadership = self.leadership.clone();
        // Boxed, because a task is over-aligned, and glibc cannot reuse a large freed one for the next.
        let outcome = writer.map(|writer| Box::pin(writer.send(&request, move || leadership.holds())));
        let (reader, target) = (self.hub.reader(request.target.resource), request.target);
        self.requests.spawn(async move {
            match outcome {
                Some(outcome) => (target, reader.read(outcome.await)),
                None => (target, Outcome::Failed("not connected".into())),
            }
        });
    }
}
