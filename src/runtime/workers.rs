//! One connection for each MultiKueueCluster, replaced when its credentials change.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use super::Shared;
use crate::api::{Key, LocationType, MultiKueueCluster, Secret};
use crate::cluster::{self, Feed, News, Source, Writer, kubeconfig};
use crate::store::{Link, Store, Watch};

/// The reason and message of a false `Active` condition.
type Fault = (&'static str, String);

pub(super) struct Workers {
    shared: Arc<Shared>,
    channel: mpsc::Sender<(Source, News)>,
    watches: Vec<Watch>,
    slots: BTreeMap<Arc<str>, Slot>,
    epoch: u64,
}

struct Slot {
    uid: String,
    text: Result<Vec<u8>, Fault>,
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
    _task: AbortOnDropHandle<()>,
}

impl Workers {
    pub fn new(shared: Arc<Shared>, channel: mpsc::Sender<(Source, News)>, watches: Vec<Watch>) -> Self {
        Self { shared, channel, watches, slots: BTreeMap::new(), epoch: 0 }
    }

    /// Opens and closes connections to match `store`, and returns the links that this changed.
    pub fn sync(&mut self, store: &Store) -> Vec<(Arc<str>, Link)> {
        let mut clusters: Vec<&MultiKueueCluster> = store.all().collect();
        // Of two names for one server, the older keeps it.
        clusters.sort_by_key(|cluster| cluster.metadata.creation_timestamp);
        let (mut earlier, mut changed) = (std::mem::take(&mut self.slots), Vec::new());
        for cluster in clusters {
            let (name, uid) =
                (Arc::<str>::from(cluster.metadata.name.as_str()), cluster.metadata.uid.clone());
            let text = self.read(store, cluster);
            let kept = earlier.remove(&name).filter(|slot| slot.uid == uid && slot.text == text);
            let mut slot = kept.unwrap_or_else(|| Slot { config: vet(&text), uid, text, state: State::New });
            let usable = slot
                .config
                .as_ref()
                .map_err(Fault::clone)
                .and_then(|config| self.refuse_duplicate(config).map(|()| config));
            match (usable, &slot.state) {
                (Ok(_), State::Open(_)) => {}
                (Err(fault), State::Refused(shown)) if fault == *shown => {}
                (Ok(config), _) => {
                    slot.state = State::Open(self.open(&name, config.clone()));
                    changed.push((name.clone(), Link::Connecting));
                }
                (Err((reason, message)), _) => {
                    tracing::warn!(worker = &*name, reason, error = message, "cannot use a worker");
                    slot.state = State::Refused((reason, message.clone()));
                    changed.push((name.clone(), Link::Unusable { reason, message }));
                }
            }
            self.slots.insert(name, slot);
        }
        changed
    }

    /// News from a connection that has been replaced may still be on its way.
    pub fn is_current(&self, name: &str, epoch: u64) -> bool {
        self.session(name).is_some_and(|session| session.epoch == epoch)
    }

    pub fn writer(&self, name: &str) -> Option<Writer> {
        self.session(name)?.writer.borrow().clone()
    }

    pub fn note_link(&mut self, name: &str, link: &Link) {
        let Some(Slot { state: State::Open(session), .. }) = self.slots.get_mut(name) else { return };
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
        self.slots
            .keys()
            .filter(|name| self.session(name).is_none_or(|session| session.link != Link::Up))
            .cloned()
            .collect()
    }

    fn session(&self, name: &str) -> Option<&Session> {
        match &self.slots.get(name)?.state {
            State::Open(session) => Some(session),
            _ => None,
        }
    }

    fn open(&mut self, name: &Arc<str>, config: kube::Config) -> Session {
        self.epoch += 1;
        let feed = Feed {
            source: Source::Worker { name: name.clone(), epoch: self.epoch },
            channel: self.channel.clone(),
        };
        let (sender, writer) = watch::channel(None);
        let task = tokio::spawn(cluster::run_session(config, self.watches.clone(), feed, sender));
        Session { epoch: self.epoch, link: Link::Connecting, writer, _task: AbortOnDropHandle::new(task) }
    }

    fn read(&self, store: &Store, cluster: &MultiKueueCluster) -> Result<Vec<u8>, Fault> {
        let config = &self.shared.config;
        let Some(source) = &cluster.spec.cluster_source.kube_config else {
            return Err(load_fault(
                "MultiKueueClusterProfileFeatureDisabled",
                "mkhub does not implement clusterProfileRef",
            ));
        };
        let text = match source.location_type {
            LocationType::Path => {
                kubeconfig::read_path(&source.location, config.gates.kubeconfig_path_validation)
                    .map_err(|error| error.to_string())
            }
            LocationType::Secret => from_secret(store, &Key::new(&config.namespace, &source.location)),
        };
        text.map_err(|why| load_fault("BadKubeConfig", why))
    }

    /// Recognises only the same address. Under another, the stamps on copies keep jobs safe.
    fn refuse_duplicate(&self, config: &kube::Config) -> Result<(), Fault> {
        let is_same = |other: &kube::Config| {
            (&other.cluster_url, &other.tls_server_name, &other.proxy_url)
                == (&config.cluster_url, &config.tls_server_name, &config.proxy_url)
        };
        if is_same(&self.shared.cluster) {
            return Err(("DuplicateCluster", "its kubeconfig names the manager's own API server".into()));
        }
        match self.slots.iter().find(|(_, slot)| slot.config.as_ref().is_ok_and(is_same)) {
            Some((name, _)) => {
                Err(("DuplicateCluster", format!("its kubeconfig names the same API server as {name:?}")))
            }
            None => Ok(()),
        }
    }
}

fn from_secret(store: &Store, key: &Key) -> Result<Vec<u8>, String> {
    let secret = store.get::<Secret>(key).ok_or_else(|| format!("Secret {key} not found"))?;
    let encoded = secret
        .data
        .kubeconfig
        .as_ref()
        .ok_or_else(|| format!("key \"kubeconfig\" not found in Secret {key}"))?;
    STANDARD.decode(encoded).map_err(|_| format!("Secret {key} is not in base64"))
}

fn vet(text: &Result<Vec<u8>, Fault>) -> Result<kube::Config, Fault> {
    kubeconfig::vet(text.as_ref().map_err(Fault::clone)?)
        .map_err(|error| load_fault("InsecureKubeConfig", error))
}

fn load_fault(reason: &'static str, why: impl std::fmt::Display) -> Fault {
    (reason, format!("load client config failed: {why}"))
}
