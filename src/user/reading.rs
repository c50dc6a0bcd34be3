//! Reading from the manager, once or for as long as a command runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use crate::api::Resource;
use crate::cluster::{self, Client, Error, Feed, News, Source, Watcher};
use crate::store::{Change, Link, Object, Store, Table, Watch};

const BACKLOG: usize = 1024;
const RETRY: Duration = Duration::from_secs(1);
/// Changes are gathered for this long, so that a busy fleet is not redrawn for each.
const GATHERING: Duration = Duration::from_millis(250);

/// Without a namespace, in all of them.
pub fn within(resource: Resource, namespace: Option<&str>) -> Watch {
    Watch { namespace: namespace.map(str::to_owned), ..Watch::required(resource) }
}

pub async fn read(client: &Client, watch: &Watch, store: &mut Store) -> Result<()> {
    let listed = cluster::list_once(client, watch).await;
    let listed = listed.map_err(|error| if error.code() == Some(404) { Error::NoKueueApi } else { error });
    store
        .table(watch.resource)
        .observe(listed.with_context(|| format!("cannot list {}", watch.resource.plural))?);
    Ok(())
}

/// Whether the caller may read it. If not, the store stays as it was.
pub async fn read_if_allowed(client: &Client, watch: &Watch, store: &mut Store) -> Result<bool> {
    match read(client, watch, store).await {
        Err(error) if error.downcast_ref().and_then(Error::code) == Some(403) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// A store that watches keep up to date, across outages.
pub struct LiveStore {
    pub store: Store,
    /// Why the store may be out of date.
    pub outage: Option<String>,
    /// Rises whenever the store changes. A kind that is not served is reported again and again, and changes nothing.
    pub revision: u64,
    news: mpsc::Receiver<(Source, News)>,
    _watching: AbortOnDropHandle<()>,
}

impl LiveStore {
    /// Fails if the first attempt does.
    pub async fn open(client: &Client, watches: Vec<Watch>) -> Result<Self> {
        let (client, (channel, news)) = (client.clone(), mpsc::channel(BACKLOG));
        let watching = tokio::spawn(async move {
            let feed = Feed { source: Source::Local, channel };
            let mut watchers = Vec::from_iter(watches.into_iter().map(Watcher::new));
            loop {
                let tried_at = cluster::now();
                let message = cluster::stay_connected(&client, &mut watchers, &feed).await.to_string();
                feed.channel.send((Source::Local, News::Link(Link::Failed { message, tried_at }))).await.ok();
                sleep(RETRY).await;
            }
        });
        let _watching = AbortOnDropHandle::new(watching);
        let mut live = Self { store: Store::default(), outage: None, revision: 0, news, _watching };
        loop {
            match live.next().await? {
                News::Link(Link::Up) => return Ok(live),
                News::Link(Link::Failed { message, .. }) => bail!(message),
                news => live.take_in(news),
            }
        }
    }

    /// Waits for a change. Dropping the future loses none.
    pub async fn changed(&mut self) -> Result<()> {
        let first = self.next().await?;
        self.take_in(first);
        let end = Instant::now() + GATHERING;
        while Instant::now() < end
            && let Ok(news) = timeout_at(end, self.next()).await
        {
            self.take_in(news?);
        }
        Ok(())
    }

    /// Takes in one change, so that the caller sees every state of an object. Returns the object, unless the
    /// change is to a whole kind.
    pub async fn step(&mut self) -> Result<Option<Arc<dyn Object>>> {
        let news = self.next().await?;
        let object = match &news {
            News::Change(_, Change::Updated(object) | Change::Deleted(object)) => Some(object.clone()),
            _ => None,
        };
        self.take_in(news);
        Ok(object)
    }

    /// Takes in what has arrived, without waiting.
    pub fn catch_up(&mut self) {
        while let Ok((_, news)) = self.news.try_recv() {
            self.take_in(news);
        }
    }

    async fn next(&mut self) -> Result<News> {
        Ok(self.news.recv().await.context("the watches have ended")?.1)
    }

    fn take_in(&mut self, news: News) {
        match news {
            News::Change(resource, change) => {
                let table = self.store.table(resource);
                let standing = |table: &Table| (table.is_listed(), table.why_unserved().is_some());
                let before = standing(table);
                self.revision += u64::from(!table.observe(change).is_empty() || standing(table) != before);
            }
            News::Link(Link::Failed { message, .. }) => self.outage = Some(message),
            News::Link(_) => self.outage = None,
            News::Restored => {}
        }
    }
}
