//! A job's pods, as a part of its page.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::response::Response;

use super::{Badge, age_of, render, unavailable};
use crate::overview::{JobName, ListedJob, PodSummary};
use crate::ui::App;
use crate::user::pods::PodFinder;

const SHOWN: usize = 100;

#[derive(Template)]
#[template(path = "pods.html")]
struct Pods<'a> {
    pods: Vec<PodSummary<'a>>,
    more: usize,
    fault: Option<String>,
}

pub async fn show(State(app): State<Arc<App>>, Query(name): Query<JobName>) -> Response {
    let Some(snapshot) = app.live.current().await.unless_out_of_date() else { return unavailable() };
    let found = match ListedJob::named(&snapshot.store, &name) {
        Some(job) => PodFinder { manager: &app.client, contexts: None }.find(&job).await,
        None => Ok(Vec::new()),
    };
    let mut pods =
        Vec::from_iter(found.iter().flatten().map(|it| PodSummary::of(it.cluster.as_deref(), &it.pod)));
    let more = pods.len().saturating_sub(SHOWN);
    if more > 0 {
        pods.sort_by_key(|pod| pod.message.is_none());
        pods.truncate(SHOWN);
    }
    render(&Pods { pods, more, fault: found.as_ref().err().map(|error| format!("{error:#}")) })
}

fn phase(pod: &PodSummary) -> Badge {
    Badge { text: pod.phase.into(), tone: pod.tone() }
}
