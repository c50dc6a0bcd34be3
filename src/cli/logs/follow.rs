//! `logs -f`: from pod to pod and from worker to worker, until the job ends.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, LocalBoxStream, SelectAll};
use tokio::time::{Instant, sleep_until};

use super::containers::{self, Container};
use super::reader::Reader;
use super::{Args, why_no_pods};
use crate::cli::job_pods::PodFinder;
use crate::cli::reading::LiveStore;
use crate::cli::terminal::remark;
use crate::cluster::Error;
use crate::overview::{JobName, ListedJob};

/// How often pods are looked for, while no log is open and while some are.
const EAGER_POLL: Duration = Duration::from_secs(1);
const CALM_POLL: Duration = Duration::from_secs(5);

/// A pod's UID and a container's name.
type Id = (String, String);
/// `None` when the log has ended.
type Piece = Option<Result<Bytes, Error>>;

struct Log {
    container: Container,
    reader: Reader,
    /// Until it is closed, or for good if it has been read to its very end.
    is_taken: bool,
    has_failed: bool,
}

struct Follower<'a> {
    args: &'a Args,
    logs: HashMap<Id, Log>,
    open: SelectAll<LocalBoxStream<'static, (Id, Piece)>>,
    last_remark: String,
}

pub async fn follow(
    args: &Args,
    name: &JobName,
    mut live: LiveStore,
    mut finder: PodFinder<'_>,
) -> Result<()> {
    let mut follower =
        Follower { args, logs: HashMap::new(), open: SelectAll::new(), last_remark: String::new() };
    loop {
        live.catch_up();
        let job = ListedJob::all(&live.store, None).into_iter().find(|job| job.name == *name);
        let Some(job) = job else {
            follower.finish().await?;
            bail!("{name} was deleted");
        };
        let state = job.state();
        match containers::find(args, &job, &mut finder).await {
            Ok(found) => {
                let place = Some(Vec::from_iter(job.clusters()).join(",")).filter(|place| !place.is_empty());
                let trouble = job.trouble().map(|(_, it)| format!(": {}", it.message)).unwrap_or_default();
                follower.remark(format!(
                    "{name}: {state:?}{}{trouble}",
                    place.map(|it| format!(" on {it}")).unwrap_or_default()
                ));
                follower.take_up(found, !state.has_ended())?;
            }
            Err(error) if will_pass(&error) && !state.has_ended() => {
                follower.remark(format!("warning: {error:#}"))
            }
            Err(error) => return follower.finish().await.and(Err(error)),
        }
        if state.has_ended() {
            follower.finish().await?;
            ensure!(!follower.logs.is_empty(), why_no_pods(args, &job));
            return Ok(());
        }
        let began = Instant::now();
        loop {
            let pause = if follower.open.is_empty() { EAGER_POLL } else { CALM_POLL };
            tokio::select! {
                () = sleep_until(began + pause) => break,
                Some((id, piece)) = follower.open.next() => follower.take_in(&id, piece)?,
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
    fn take_up(&mut self, found: Vec<Container>, follow: bool) -> Result<()> {
        for container in found {
            let id = (container.pod_uid.clone(), container.name.clone());
            if self.logs.get(&id).is_some_and(|log| log.is_taken) {
                continue;
            }
            let limit = self.args.max_log_requests;
            if self.open.len() >= limit {
                bail!(
                    "there are more than {limit} logs to follow; choose with --pod, or raise --max-log-requests"
                );
            }
            let (mut reader, has_failed) =
                self.logs.remove(&id).map(|log| (log.reader, log.has_failed)).unwrap_or_default();
            let pieces = reader.open(self.args, &container, follow).map(Some).chain(stream::iter([None]));
            self.logs.insert(id.clone(), Log { container, reader, is_taken: true, has_failed });
            self.open.push(pieces.map(move |piece| (id.clone(), piece)).boxed_local());
        }
        Ok(())
    }

    fn take_in(&mut self, id: &Id, piece: Piece) -> Result<()> {
        let is_one_of_many = self.logs.len() > 1;
        let Some(log) = self.logs.get_mut(id) else { return Ok(()) };
        match piece {
            Some(Ok(line)) => {
                log.has_failed = false;
                log.reader.print(self.args, &line, &log.container.label(self.args, is_one_of_many))?;
            }
            Some(Err(error)) if is_refusal(&error) => {
                return Err(error).context(format!("cannot read {}", log.container));
            }
            Some(Err(error)) => {
                // A pod that is gone has no more to say.
                if !std::mem::replace(&mut log.has_failed, true) && error.code() != Some(404) {
                    remark(format!("warning: cannot read {}: {error}", log.container));
                }
            }
            None => log.is_taken = log.container.has_ended && !log.has_failed,
        }
        Ok(())
    }

    /// Prints what is still on its way. A pod may outlive its job, so silence ends the wait too.
    async fn finish(&mut self) -> Result<()> {
        while let Ok(Some((id, piece))) = tokio::time::timeout(CALM_POLL, self.open.next()).await {
            self.take_in(&id, piece)?;
        }
        Ok(())
    }

    fn remark(&mut self, text: String) {
        if text != self.last_remark {
            remark(&text);
            self.last_remark = text;
        }
    }
}
