//! A job's attempts, as a part of its page.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::response::Response;

use super::{Badge, age_of, render, unavailable};
use crate::overview::{Attempt, Attempts, JobName, ListedJob, Tone, age, counted};
use crate::ui::App;
use crate::user::events;

/// Of a job's Workloads, of a Workload's attempts and of an attempt's entries, the last so many are shown.
const SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "timeline.html")]
struct Timeline {
    workloads: Vec<Attempts>,
    fault: Option<String>,
}

pub async fn show(State(app): State<Arc<App>>, Query(name): Query<JobName>) -> Response {
    let Some(snapshot) = app.live.current().await.unless_out_of_date() else { return unavailable() };
    let mut timeline = Timeline { workloads: Vec::new(), fault: None };
    if let Some(job) = ListedJob::named(&snapshot.store, &name) {
        let events = events::of_job(&app.client, &job).await;
        timeline.workloads = Attempts::all(&job, events.as_deref().unwrap_or_default());
        timeline.fault = events.err().map(|error| format!("{error:#}"));
    }
    render(&timeline)
}

/// How many are left out, and the rest.
fn last_few<T>(items: &[T]) -> (usize, &[T]) {
    let (earlier, last) = items.split_at(items.len().saturating_sub(SHOWN));
    (earlier.len(), last)
}

fn outcome(attempt: &Attempt) -> Badge {
    let evicted = || {
        let reason = attempt.eviction.as_ref().map_or("", |(_, reason)| reason);
        Badge { text: format!("Evicted: {reason}"), tone: Tone::Caution }
    };
    attempt.state.as_ref().map_or_else(evicted, Badge::of_state)
}

fn lasted(attempt: &Attempt) -> Option<String> {
    Some(age(attempt.eviction.as_ref()?.0.since(attempt.admitted_at?)))
}
