//! A job's logs, from whichever cluster runs it. They go to a channel, so a slow reader holds them back.

mod containers;
mod follow;
mod reader;

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use bytes::Bytes;
use futures::StreamExt;
use tokio::sync::mpsc::Sender;

use self::containers::Container;
pub use self::follow::follow;
use self::reader::Reader;
pub use self::reader::harmless;
use super::pods::PodFinder;
use crate::cluster::Error;
use crate::overview::{JobState, ListedJob, counted};

#[derive(Default)]
pub struct LogOptions {
    pub pod: Option<PodChoice>,
    /// Without one, as kubectl chooses.
    pub container: Option<String>,
    pub all_containers: bool,
    pub previous: bool,
    pub tail: Option<i64>,
    pub since: Option<Duration>,
    pub timestamps: bool,
    /// To follow at once.
    pub most_logs: usize,
}

pub enum PodChoice {
    Named(String),
    Prefixed(String),
}

pub enum LogNews {
    Piece(Piece),
    /// Where the job stands, or a warning.
    Remark(String),
    /// Some logs are not followed, for `most_logs`.
    TooMany,
}

/// A line, or a part of a very long one.
pub struct Piece {
    /// The pod and the container.
    pub source: String,
    pub is_one_of_many: bool,
    pub starts_line: bool,
    pub bytes: Bytes,
}

pub enum NoLogs {
    NotRunning(JobState),
    NoMatch,
    PodsGone,
    /// With the pods' trouble.
    NotStarted(Option<String>),
}

/// One log that cannot be read does not keep the others back.
pub async fn read_once(
    options: &LogOptions,
    job: &ListedJob<'_>,
    mut finder: PodFinder<'_>,
    news: Sender<LogNews>,
) -> Result<Option<NoLogs>> {
    let (found, mut failures) = (containers::find(options, job, &mut finder).await?, 0);
    if found.is_empty() {
        return Ok(Some(NoLogs::of(options, job)));
    }
    let is_one_of_many = found.len() > 1;
    for container in found {
        let mut reader = Reader::default();
        let mut lines = reader.open(options, &container, false);
        while let Some(line) = lines.next().await {
            match line.map(|line| reader.take(options, &line, &container, is_one_of_many)) {
                Ok(Some(piece)) => tell(&news, LogNews::Piece(piece)).await?,
                Ok(None) => {}
                Err(error) => {
                    tell(&news, LogNews::unreadable(&container, &error)).await?;
                    failures += 1;
                    break;
                }
            }
        }
    }
    ensure!(failures == 0, "{} could not be read", counted(failures, "log"));
    Ok(None)
}

async fn tell(channel: &Sender<LogNews>, news: LogNews) -> Result<()> {
    channel.send(news).await.map_err(|_| anyhow!("nobody reads the logs"))
}

impl PodChoice {
    fn takes(&self, pod: &str) -> bool {
        match self {
            Self::Named(name) => pod == name,
            Self::Prefixed(prefix) => pod.starts_with(prefix),
        }
    }
}

impl LogNews {
    fn unreadable(container: &Container, error: &Error) -> Self {
        Self::Remark(format!("warning: cannot read {container}: {error}"))
    }
}

impl NoLogs {
    fn of(options: &LogOptions, job: &ListedJob) -> Self {
        let state = job.state();
        if state.is_waiting() && job.clusters().is_empty() {
            Self::NotRunning(state)
        } else if options.pod.is_some() || options.container.is_some() {
            Self::NoMatch
        } else if state.has_ended() {
            Self::PodsGone
        } else {
            Self::NotStarted(job.trouble().map(|(_, trouble)| trouble.message.clone()))
        }
    }
}
