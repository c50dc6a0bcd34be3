//! Following a job's logs from pod to pod and from worker to worker, until the job ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream, SelectAll};
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep_until};

use super::containers::{self, Container};
use super::reader::Reader;
use super::{LogNews, LogOptions, NoLogs, tell};
use crate::cluster::Error;
use crate::overview::{JobName, ListedJob};
use crate::store::Store;
use crate::user::pods::PodFinder;

/// How often pods are looked for, while no log is open and while some are.
const EAGER_POLL: Duration = Duration::from_secs(1);
const CALM_POLL: Duration = Duration::from_secs(5);

/// A pod's UID and a container's name.
type Id = (String, String);
/// `None` when the log has ended.
type Reading = Option<Result<Bytes, Error>>;

struct Log {
    container: Container,
    reader: Reader,
    /// Until it is closed, or for good if it has been read to its very end.
    is_taken: bool,
    has_failed: bool,
}

struct Follower<'a> {
    options: &'a LogOptions,
    news: Sender<LogNews>,
    logs: HashMap<Id, Log>,
    open: SelectAll<BoxStream<'static, (Id, Reading)>>,
    last_remark: String,
}

/// `latest` gives the manager's Workloads as they are now.
pub async fn follow(
    options: &LogOptions,
    name: &JobName,
    mut latest: impl FnMut() -> Arc<Store>,
    mut finder: PodFinder<'_>,
    news: Sender<LogNews>,
) -> Result<Option<NoLogs>> {
    let mut follower =
        Follower { options, news, logs: HashMap::new(), open: SelectAll::new(), last_remark: String::new() };
    loop {
        let store = latest();
        let job = ListedJob::named(&store, name);
        let Some(job) = job else {
            follower.finish().await?;
            bail!("{name} was deleted");
        };
        let state = job.state();
        match containers::find(options, &job, &mut finder).await {
            Ok(found) => {
                let place = Some(Vec::from_iter(job.clusters()).join(",")).filter(|place| !place.is_empty());
                let trouble = job.trouble().map(|(_, it)| format!(": {}", it.message)).unwrap_or_default();
                follower
                    .remark(format!(
                        "{name}: {state:?}{}{trouble}",
                        place.map(|it| format!(" on {it}")).unwrap_or_default()
                    ))
                    .await?;
                follower.take_up(found, !state.has_ended()).await?;
            }
            Err(error) if will_pass(&error) && !state.has_ended() => {
                follower.remark(format!("warning: {error:#}")).await?
            }
            Err(error) => return follower.finish().await.and(Err(error)),
        }
        if state.has_ended() {
            follower.finish().await?;
            return Ok(follower.logs.is_empty().then(|| NoLogs::of(options, &job)));
        }
        let began = Instant::now();
        loop {
            let pause = if follower.open.is_empty() { EAGER_POLL } else { CALM_POLL };
            tokio::select! {
                () = sleep_until(began + pause) => break,
                Some((id, piece)) = follower.open.next() => follower.take_in(&id, piece).await?,
            }
        }
    }
}

/// An outage does, and a refusal does not.
fn will_pass(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Error>().is_some_and(|error| !is_refusal(error))
}

fn is_refusal(error: &Error) -> bool {
    matches!(error.code(), Some(401 | 403))
}

impl Follower<'_> {
    async fn take_up(&mut self, found: Vec<Container>, follow: bool) -> Result<()> {
        for container in found {
            let id = (container.pod_uid.clone(), container.name.clone());
            if self.logs.get(&id).is_some_and(|log| log.is_taken) {
                continue;
            }
            if self.open.len() >= self.options.most_logs {
                return tell(&self.news, LogNews::TooMany).await;
            }
            let (mut reader, has_failed) =
                self.logs.remove(&id).map(|log| (log.reader, log.has_failed)).unwrap_or_default();
            let pieces = reader.open(self.options, &container, follow).map(Some).chain(stream::iter([None]));
            self.logs.insert(id.clone(), Log { container, reader, is_taken: true, has_failed });
            self.open.push(pieces.map(move |piece| (id.clone(), piece)).boxed());
        }
        Ok(())
    }

    async fn take_in(&mut self, id: &Id, piece: Reading) -> Result<()> {
        let is_one_of_many = self.logs.len() > 1;
        let Some(log) = self.logs.get_mut(id) else { return Ok(()) };
        match piece {
            Some(Ok(line)) => {
                log.has_failed = false;
                if let Some(piece) = log.reader.take(self.options, &line, &log.container, is_one_of_many) {
                    tell(&self.news, LogNews::Piece(piece)).await?;
                }
            }
            Some(Err(error)) if is_refusal(&error) => {
                return Err(error).context(format!("cannot read {}", log.container));
            }
            Some(Err(error)) => {
                // A pod that is gone has no more to say.
                if !std::mem::replace(&mut log.has_failed, true) && error.code() != Some(404) {
                    tell(&self.news, LogNews::unreadable(&log.container, &error)).await?;
                }
            }
            None => log.is_taken = log.container.has_ended && !log.has_failed,
        }
        Ok(())
    }

    /// Prints what is still on its way. A pod may outlive its job, so silence ends the wait too.
    async fn finish(&mut self) -> Result<()> {
        while let Ok(Some((id, piece))) = tokio::time::timeout(CALM_POLL, self.open.next()).await {
            self.take_in(&id, piece).await?;
        }
        Ok(())
    }

    async fn remark(&mut self, text: String) -> Result<()> {
        if text != self.last_remark {
            self.last_remark.clone_from(&text);
            tell(&self.news, LogNews::Remark(text)).await?;
        }
        Ok(())
    }
}
