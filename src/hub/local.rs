//! The cluster that this hub runs for: its settings, and what its watches have shown.

use std::sync::Arc;

use super::watches;
use crate::api::{Resource, Time};
use crate::config::Config;
use crate::jobs::JobKind;
use crate::queueing::ON_NODES;
use crate::store::{Context, Store, Watch};

pub struct LocalCluster {
    config: Arc<Config>,
    kinds: Vec<&'static dyn JobKind>,
    watches: Vec<Watch>,
    store: Store,
    is_cut_off: bool,
}

impl LocalCluster {
    pub fn new(config: Arc<Config>, mut kinds: Vec<&'static dyn JobKind>) -> Self {
        kinds.retain(|kind| kind.shape().is_watched());
        Self {
            watches: watches::local(&config, &kinds),
            config,
            kinds,
            store: Store::default(),
            is_cut_off: false,
        }
    }

    pub fn context(&self, now: Time) -> Context<'_> {
        Context { store: &self.store, config: &self.config, kinds: &self.kinds, now }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    pub fn kinds(&self) -> &[&'static dyn JobKind] {
        &self.kinds
    }

    pub fn kind_at(&self, resource: Resource) -> Option<&'static dyn JobKind> {
        self.kinds.iter().copied().find(|kind| kind.resource() == resource)
    }

    pub fn watches(&self) -> &[Watch] {
        &self.watches
    }

    pub fn is_watching(&self, resource: Resource) -> bool {
        self.watches.iter().any(|watch| watch.resource == resource)
    }

    pub fn watch_nodes(&mut self, is_wanted: bool) {
        self.watches.retain(|watch| !ON_NODES.contains(&watch.resource));
        self.watches.extend(watches::on_nodes().into_iter().filter(|_| is_wanted));
    }

    pub fn is_synced(&self) -> bool {
        self.watches.iter().all(|watch| self.store.is_listed(watch.resource))
    }

    /// Whether decisions may rest on the store. It is stale while the cluster cannot be reached.
    pub fn is_current(&self) -> bool {
        self.is_synced() && !self.is_cut_off
    }

    /// Returns whether that ends an outage.
    pub fn observe_link(&mut self, is_up: bool) -> bool {
        std::mem::replace(&mut self.is_cut_off, !is_up) && is_up
    }
}
