//! I/O with one API server. Nothing here decides anything.

mod access;
mod client;
mod connector;
mod credentials;
mod events;
pub mod kubeconfig;
mod lineage;
mod login;
mod metadata_list;
mod pages;
mod pod_log;
mod pod_warnings;
mod resend;
mod session;
mod size_limit;
#[cfg(test)]
mod tests;
pub mod token;
mod watch;
mod writer;

use std::sync::Arc;

use tokio::sync::mpsc;

pub use client::{Client, Error, FIELD_MANAGERS};
pub use connector::{Transport, crypto_provider};
pub use credentials::Credentials;
pub use lineage::Lineage;
pub use login::Login;
pub use session::{monitor, run_session, stay_connected};
pub use watch::{Watcher, changes_to, list_once, watch_forever};
pub use writer::Writer;

use crate::api::{Resource, Time};
use crate::store::{Change, Link};

/// What a connection tells the event loop.
pub enum News {
    Change(Resource, Change),
    Link(Link),
    /// The local cluster has gone back to a backup, so nothing that was heard of it holds.
    Restored,
}

/// Who reports: the local cluster, or one connection to a worker.
#[derive(Clone)]
pub enum Source {
    Local,
    Worker { name: Arc<str>, epoch: u64 },
}

/// The channel to the event loop, with the source that each message is labelled with.
#[derive(Clone)]
pub struct Feed {
    pub source: Source,
    pub channel: mpsc::Sender<(Source, News)>,
}

impl Feed {
    /// A failed send is ignored: the receiver is dropped only together with the tasks that feed it.
    async fn send(&self, news: News) {
        self.channel.send((self.source.clone(), news)).await.ok();
    }
}

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}
