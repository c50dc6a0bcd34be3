//! The table of jobs, a page at a time.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use clap::ValueEnum;

use super::paging::Paging;
use super::{Badge, Frame, age_of, render};
use crate::overview::{self, JobFilter, JobOrder, JobState, JobSummary};
use crate::ui::App;
use crate::ui::links::{self, JobList, JobListQuery};

const PAGE: usize = 50;

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobsPage<'a> {
    frame: Frame<'a>,
    list: &'a JobList,
    selects: Vec<Select>,
    jobs: &'a [&'a JobSummary],
    paging: Paging,
    has_any: bool,
    why_no_positions: Option<&'a str>,
}

struct Select {
    name: &'static str,
    title: &'static str,
    chosen: String,
    /// Each value, and its text.
    options: Vec<(String, String)>,
}

pub async fn show(State(app): State<Arc<App>>, Query(query): Query<JobListQuery>) -> Response {
    let list = match JobList::of(query) {
        Ok(list) => list,
        Err(why) => return (StatusCode::BAD_REQUEST, why).into_response(),
    };
    let state = app.live.current().await;
    let (snapshot, filter) = (&state.snapshot, &list.filter);
    let in_any_state = JobFilter { states: Vec::new(), ..filter.clone() };
    let mut jobs = Vec::from_iter(snapshot.jobs.iter().filter(|job| in_any_state.takes(job)));
    let counts = JobSummary::count_by_state(jobs.iter().copied());
    jobs.retain(|job| filter.takes_state(job.status));
    list.order.sort(&mut jobs);
    let (paging, jobs) =
        Paging::of(&jobs, PAGE, list.page, |page| JobList { page, ..list.clone() }.address());

    let count =
        |state: &JobState| (links::word(state), format!("{state:?} ({})", counts.get(state).unwrap_or(&0)));
    let orders = JobOrder::value_variants().iter().map(|it| (links::sort(*it), format!("{it:?}")));
    let mut selects = vec![
        Select::or_any("status", "Status", list.status(), JobState::value_variants().iter().map(count)),
        Select::of_names("namespace", "Namespace", &filter.namespace, &snapshot.choices.namespaces),
        Select::of_names("queue", "Queue", &filter.queue, &snapshot.choices.queues),
        Select::of_names("cluster", "Worker", &filter.cluster, &snapshot.choices.clusters),
        Select { name: "sort", title: "Order", chosen: links::sort(list.order), options: orders.collect() },
    ];
    selects.retain(|it| it.name != "namespace" || app.namespace.is_none() || !it.chosen.is_empty());
    render(&JobsPage {
        frame: Frame::of(&app, &state, "Jobs"),
        list: &list,
        selects,
        jobs,
        paging,
        has_any: !snapshot.jobs.is_empty(),
        why_no_positions: snapshot.unwatched.why_no_positions.as_deref(),
    })
}

impl Select {
    fn of_names(name: &'static str, title: &'static str, chosen: &Option<String>, names: &[String]) -> Self {
        Self::or_any(
            name,
            title,
            chosen.clone().unwrap_or_default(),
            names.iter().map(|it| (it.clone(), it.clone())),
        )
    }

    /// What the address has chosen is offered even if no job has it.
    fn or_any(
        name: &'static str,
        title: &'static str,
        chosen: String,
        options: impl Iterator<Item = (String, String)>,
    ) -> Self {
        let mut options = Vec::from_iter([(String::new(), "Any".into())].into_iter().chain(options));
        if options.iter().all(|(value, _)| *value != chosen) {
            options.push((chosen.clone(), chosen.replace(',', ", ")));
        }
        Self { name, title, chosen, options }
    }
}
