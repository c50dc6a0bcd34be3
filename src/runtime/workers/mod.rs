//! One connection for each MultiKueueCluster, replaced when its credentials change.

mod origin;
mod renewal;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

pub(super) use self::origin::Origin;
use self::origin::{Fault, secret_of};
use self::renewal::{Attempts, Renewal};
use super::Shared;
use super::leader::Leadership;
use crate::api::{Event, MultiKueueCluster, Resource, Time};
use crate::cluster::token::Grant;
use crate::cluster::{self, Credentials, Feed, Login, News, Source, Writer};
use crate::store::{Link, Store, Watch};

pub(super) struct WorkerConnections {
    shared: Arc<Shared>,
    channel: mpsc::Sender<(Source, News)>,
    watches: Vec<Watch>,
    connections: BTreeMap<Arc<str>, Connection>,
    epoch: u64,
}

struct Connection {
    uid: String,
    origin: Result<Origin, Fault>,
    grant: Option<Grant>,
    renewal: Attempts,
    config: Result<kube::Config, Fault>,
    state: State,
}

enum State {
    New,
    Refused(Fault),
    Open(Session),
}

struct Session {
    epoch: u64,
    link: Link,
    writer: watch::Receiver<Option<Writer>>,
    renewed: watch::Sender<kube::Config>,
    _task: AbortOnDropHandle<()>,
}

impl WorkerConnections {
    pub fn new(shared: Arc<Shared>, channel: mpsc::Sender<(Source, News)>, watches: Vec<Watch>) -> Self {
        Self { shared, channel, watches, connections: BTreeMap::new(), epoch: 0 }
    }

    /// Opens and closes connections to match `store`, and returns the links that this changed.
    pub fn sync(&mut self, store: &Store) -> Vec<(Arc<str>, Link)> {
        let mut clusters: Vec<&MultiKueueCluster> = store.all().collect();
        // Of two names for one server, the older keeps it.
        clusters.sort_by_key(|cluster| cluster.metadata.creation_timestamp);
        let (mut earlier, mut changed) = (std::mem::take(&mut self.connections), Vec::new());
        for cluster in clusters {
            let name = Arc::<str>::from(cluster.metadata.name.as_str());
            let origin = Origin::of(cluster, store, &self.shared.config);
            let grant =
                secret_of(cluster, store, &self.shared.config).and_then(|secret| Grant::of(&secret.metadata));
            let mut connection =
                match earlier.remove(&name).filter(|connection| connection.uid == cluster.metadata.uid) {
                    Some(kept) if kept.origin == origin => Connection { grant, ..kept },
                    former => {
                        let mut connection = Connection::new(cluster, origin, grant);
                        if former.is_some_and(|former| connection.inherit(former)) {
                            // The link never drops, but the hub should try again what was refused before.
                            changed.extend([Link::Connecting, Link::Up].map(|link| (name.clone(), link)));
                        }
                        connection
                    }
                };
            let usable = connection
                .config
                .as_ref()
                .map_err(Fault::clone)
                .and_then(|config| self.refuse_duplicate(config).map(|()| config));
            match (usable, &connection.state) {
                (Ok(_), State::Open(_)) => {}
                (Err(fault), State::Refused(shown)) if fault == *shown => {}
                (Ok(config), _) => {
                    connection.state = State::Open(self.open(&name, &connection.origin, config.clone()));
                    changed.push((name.clone(), Link::Connecting));
                }
                (Err((reason, message)), _) => {
                    tracing::warn!(worker = &*name, reason, error = message, "cannot use a worker");
                    connection.state = State::Refused((reason, message.clone()));
                    changed.push((name.clone(), Link::Unusable { reason, message }));
                }
            }
            self.connections.insert(name, connection);
        }
        changed
    }

    /// Starts the renewals that are due, and returns an Event for each that has failed.
    pub fn renew_tokens(&mut self, store: &Store, leadership: &Leadership, now: Time) -> Vec<Event> {
        let mut events = Vec::new();
        for (name, connection) in &mut self.connections {
            let Some(cluster) = store.named::<MultiKueueCluster>(name) else { continue };
            if let Some(why) = connection.renewal.collect(now) {
                tracing::warn!(worker = &**name, error = why, "cannot renew a token");
                events.push(Event::warning(Resource::WORKER, &cluster.metadata, "TokenRenewalFailed", why));
            }
            if let (Some(grant), Ok(Origin::Kubeconfig(text)), State::Open(session)) =
                (&connection.grant, &connection.origin, &connection.state)
                && grant.is_due(now)
                && (session.link == Link::Up || now < grant.expires_at)
                && connection.renewal.may_start(now)
                && let Some(secret) = secret_of(cluster, store, &self.shared.config)
            {
                connection.renewal.start(Renewal {
                    manager: self.shared.client.clone(),
                    leadership: leadership.clone(),
                    secret: secret.metadata.clone(),
                    kubeconfig: text.clone(),
                    terms: grant.terms.clone(),
                });
            }
        }
        events
    }

    /// News from a connection that has been replaced may still be on its way.
    pub fn is_current(&self, name: &str, epoch: u64) -> bool {
        self.session(name).is_some_and(|session| session.epoch == epoch)
    }

    pub fn writer(&self, name: &str) -> Option<Writer> {
        self.session(name)?.writer.borrow().clone()
    }

    pub fn note_link(&mut self, name: &str, link: &Link) {
        let Some(Connection { state: State::Open(session), .. }) = self.connections.get_mut(name) else {
            return;
        };
        match (link, &session.link) {
            (Link::Up, _) => tracing::info!(worker = name, "connected"),
            (Link::Failed { message, .. }, Link::Up | Link::Connecting) => {
                tracing::warn!(worker = name, error = message, "disconnected")
            }
            _ => {}
        }
        session.link = link.clone();
    }

    pub fn unreached(&self) -> Vec<Arc<str>> {
        self.connections
            .keys()
            .filter(|name| self.session(name).is_none_or(|session| session.link != Link::Up))
            .cloned()
            .collect()
    }

    fn session(&self, name: &str) -> Option<&Session> {
        match &self.connections.get(name)?.state {
            State::Open(session) => Some(session),
            _ => None,
        }
    }

    fn open(&mut self, name: &Arc<str>, origin: &Result<Origin, Fault>, config: kube::Config) -> Session {
        self.epoch += 1;
        let feed = Feed {
            source: Source::Worker { name: name.clone(), epoch: self.epoch },
            channel: self.channel.clone(),
        };
        let (sender, writer) = watch::channel(None);
        let (renewed, stored) = watch::channel(config);
        let credentials = match origin {
            Ok(Origin::Profile { provider, cluster }) => {
                Credentials::Program(Box::new(Login::new(provider.clone(), cluster.clone())))
            }
            _ => Credentials::Stored(stored),
        };
        let task = tokio::spawn(cluster::run_session(credentials, self.watches.clone(), feed, sender));
        Session {
            epoch: self.epoch,
            link: Link::Connecting,
            writer,
            renewed,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// Recognises only the same address. For one server under two addresses, the annotations that tie each
    /// copy to its Workload and attempt keep jobs safe.
    fn refuse_duplicate(&self, config: &kube::Config) -> Result<(), Fault> {
        let is_same = |other: &kube::Config| has_same_address(config, other);
        if is_same(&self.shared.cluster) {
            return Err(("DuplicateCluster", "its kubeconfig names the manager's own API server".into()));
        }
        match self.connections.iter().find(|(_, connection)| connection.config.as_ref().is_ok_and(is_same)) {
            Some((name, _)) => {
                Err(("DuplicateCluster", format!("its kubeconfig names the same API server as {name:?}")))
            }
            None => Ok(()),
        }
    }
}

impl Connection {
    fn new(cluster: &MultiKueueCluster, origin: Result<Origin, Fault>, grant: Option<Grant>) -> Self {
        let config = origin.as_ref().map_err(Fault::clone).and_then(Origin::vet);
        let uid = cluster.metadata.uid.clone();
        Self { uid, origin, grant, renewal: Attempts::default(), config, state: State::New }
    }

    /// Takes over a working connection if only its token was renewed, so that nothing is listed again.
    fn inherit(&mut self, former: Self) -> bool {
        let (Ok(new), Ok(old), State::Open(session)) = (&self.config, &former.config, &former.state) else {
            return false;
        };
        let grants = self.grant.as_ref().zip(former.grant.as_ref());
        let is_renewal = grants.is_some_and(|(new, old)| new.terms == old.terms)
            && has_same_address(new, old)
            && new.root_cert == old.root_cert
            && session.link == Link::Up;
        if is_renewal {
            session.renewed.send_replace(new.clone());
            self.state = former.state;
        }
        is_renewal
    }
}

fn has_same_address(a: &kube::Config, b: &kube::Config) -> bool {
    (&a.cluster_url, &a.tls_server_name, &a.proxy_url) == (&b.cluster_url, &b.tls_server_name, &b.proxy_url)
}
