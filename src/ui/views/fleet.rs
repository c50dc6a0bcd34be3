//! The workers, after whatever needs attention.

use std::collections::BTreeMap;
use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::response::Response;
use futures::future::join_all;

use super::{Badge, Button, Frame, age_of, render};
use crate::api::{Key, Resource};
use crate::overview::{self, Concern, JobOrder, JobState, JobSummary, WorkerStatus, counted};
use crate::ui::{App, links};

const CONCERNS_SHOWN: usize = 30;
const JOBS_SHOWN: usize = 10;

#[derive(Template)]
#[template(path = "fleet.html")]
struct FleetPage<'a> {
    frame: Frame<'a>,
    concerns: &'a [Concern],
    more_concerns: usize,
    counts: BTreeMap<JobState, usize>,
    /// Absent for a user who may not see them.
    workers: Option<Vec<(&'a WorkerStatus, Option<Button>)>>,
    /// For that user: how many jobs are on each worker, and the newest.
    placed: BTreeMap<&'a String, usize>,
    newest: Vec<&'a JobSummary>,
}

pub async fn show(State(app): State<Arc<App>>) -> Response {
    let state = app.live.current().await;
    let snapshot = &state.snapshot;
    let (concerns, more) = snapshot.concerns.split_at(snapshot.concerns.len().min(CONCERNS_SHOWN));
    let mut page = FleetPage {
        frame: Frame::of(&app, &state, "Fleet"),
        concerns,
        more_concerns: more.len(),
        counts: JobSummary::count_by_state(&snapshot.jobs),
        workers: None,
        placed: BTreeMap::new(),
        newest: Vec::new(),
    };
    if snapshot.may_see(Resource::WORKER) {
        let buttons = join_all(snapshot.fleet.clusters.iter().map(|worker| button(&app, worker))).await;
        page.workers = Some(snapshot.fleet.clusters.iter().zip(buttons).collect());
    } else {
        let unended = snapshot.jobs.iter().filter(|job| !job.status.has_ended());
        unended.flat_map(|job| &job.clusters).for_each(|name| *page.placed.entry(name).or_default() += 1);
        page.newest = snapshot.jobs.iter().collect();
        JobOrder::Newest.sort(&mut page.newest);
        page.newest.truncate(JOBS_SHOWN);
    }
    render(&page)
}

async fn button(app: &App, worker: &WorkerStatus) -> Option<Button> {
    let health = &worker.health;
    let (action, consequence) = match (&health.out_of_service, &health.drain, &health.cordon) {
        (None, None, None) => ("Cordon", "It gets no new jobs. Those that run there go on."),
        (None, None, Some(_)) => ("Uncordon", "It gets new jobs again."),
        (None, Some(_), _) => ("Uncordon", "Its drain ends, and it gets new jobs again."),
        (Some(_), ..) => ("Uncordon", "It is no longer out of service, and gets new jobs again."),
    };
    app.rights.may("patch", Resource::WORKER, &Key::global(&worker.name)).await.then(|| Button {
        action,
        subject: worker.name.clone(),
        consequence,
        address: links::address("change-worker", [("name", &*worker.name)]),
        uid: String::new(),
    })
}
