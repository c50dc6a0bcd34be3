//! A job's logs, as server-sent events: `line`, `remark`, and at last `end`.

use std::convert::Infallible;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{Query, State};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::App;
use crate::overview::{JobName, ListedJob};
use crate::user::logs::{self, LogNews, LogOptions, NoLogs, Piece, PodChoice, harmless};
use crate::user::pods::PodFinder;

/// Of each log, the lines from before the page was opened.
const TAIL: i64 = 1000;
/// The hub serves few logs at once, and they are for everybody.
const MOST_LOGS: usize = 8;
/// A browser has six connections to a server, and the pages need some to stay current.
pub const MOST_STREAMS: usize = 3;
/// The pieces that may wait for the browser.
const BACKLOG: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct LogChoice {
    /// Empty for all.
    pod: String,
    all_containers: bool,
    previous: bool,
}

pub async fn stream(
    State(app): State<Arc<App>>,
    Query(name): Query<JobName>,
    Query(choice): Query<LogChoice>,
) -> Response {
    let Ok(permit) = app.log_streams.clone().try_acquire_owned() else {
        // Without `end`, the browser tries again by itself.
        let why = format!(
            "{MOST_STREAMS} other windows follow logs. This one begins when one of them is closed or hidden."
        );
        return Sse::new(stream::iter([Ok::<_, Infallible>(event("remark", &why))])).into_response();
    };
    let (sender, mut news) = mpsc::channel(BACKLOG);
    let reading = AbortOnDropHandle::new(tokio::spawn(read(app, name, choice, sender)));
    let end = async move {
        let _held_until_the_end = permit;
        let text = match reading.await.map_err(anyhow::Error::from).flatten() {
            Ok(None) => "That is the end of the log.".into(),
            Ok(Some(why)) => explain(why),
            Err(error) => format!("{error:#}"),
        };
        event("end", &text)
    };
    let events =
        stream::poll_fn(move |context| news.poll_recv(context)).map(describe).chain(stream::once(end));
    Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response()
}

async fn read(
    app: Arc<App>,
    name: JobName,
    choice: LogChoice,
    news: mpsc::Sender<LogNews>,
) -> Result<Option<NoLogs>> {
    let LogChoice { pod, all_containers, previous } = choice;
    let pod = (!pod.is_empty()).then_some(PodChoice::Named(pod));
    let options = LogOptions {
        pod,
        all_containers,
        previous,
        tail: Some(TAIL),
        most_logs: MOST_LOGS,
        ..LogOptions::default()
    };
    let finder = PodFinder { manager: &app.log_client, contexts: None };
    if !previous {
        return logs::follow(&options, &name, || app.live.last().snapshot.store.clone(), finder, news).await;
    }
    let store = app.live.last().snapshot.store.clone();
    let job = ListedJob::named(&store, &name).with_context(|| format!("{name} was deleted"))?;
    logs::read_once(&options, &job, finder, news).await
}

fn describe(news: LogNews) -> Event {
    match news {
        LogNews::Piece(Piece { source, is_one_of_many, bytes, .. }) => event(
            "line",
            &harmless(&bytes, &if is_one_of_many { format!("[{source}] ") } else { String::new() }),
        ),
        LogNews::Remark(text) => event("remark", &text),
        LogNews::TooMany => event(
            "remark",
            &format!("Only {MOST_LOGS} logs are followed at once. Choose a pod to see its own."),
        ),
    }
}

fn explain(why: NoLogs) -> String {
    match why {
        NoLogs::NotRunning(_) => "The job is not running.".into(),
        NoLogs::NoMatch => "That pod has not started, or is gone.".into(),
        NoLogs::PodsGone => "The job has ended, and its pods are gone.".into(),
        NoLogs::NotStarted(Some(trouble)) => format!("No pod has started: {trouble}"),
        NoLogs::NotStarted(None) => "No pod has started yet.".into(),
    }
}

/// As JSON, the text is one line whatever it holds.
fn event(name: &'static str, text: &str) -> Event {
    Event::default().event(name).data(json!(text).to_string())
}
