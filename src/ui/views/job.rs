//! One job. Its timeline, pods and logs need requests of their own, so the browser fetches them apart.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};

use super::{Badge, Button, Frame, age_of, render};
use crate::overview::{Explanation, FEW, JobName, JobState, JobSummary, SubmittedJob};
use crate::ui::snapshot::Snapshot;
use crate::ui::{App, links};
use crate::user::control::{Action, Order};

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage<'a> {
    frame: Frame<'a>,
    name: &'a JobName,
    uid: &'a str,
    explanation: Explanation,
    buttons: Vec<Button>,
}

#[derive(Template)]
#[template(path = "no_job.html")]
struct NoJobPage<'a> {
    frame: Frame<'a>,
    name: &'a JobName,
}

pub async fn show(State(app): State<Arc<App>>, Query(name): Query<JobName>) -> Response {
    let state = app.live.current().await;
    let (snapshot, frame) = (&state.snapshot, Frame::of(&app, &state, "Jobs"));
    let Some(job) = SubmittedJob::named(&snapshot.store, &name) else {
        return (StatusCode::NOT_FOUND, render(&NoJobPage { frame, name: &name })).into_response();
    };
    let summary =
        JobSummary::of(&job, &snapshot.store, &snapshot.unwatched.positions, &snapshot.unwatched.refusals);
    let ahead = snapshot.lines.ahead_of(&summary, FEW);
    let explanation = Explanation::of(&job, summary, &snapshot.store, ahead, &[]);
    let mut buttons = Vec::new();
    for action in [if job.is_paused() { Action::Resume } else { Action::Pause }, Action::Cancel] {
        buttons.extend(button(&app, snapshot, &job, action).await);
    }
    render(&JobPage { frame, name: &name, uid: job.uid(), explanation, buttons })
}

/// `None` unless it would do something, and the user may do that.
async fn button(app: &App, snapshot: &Snapshot, job: &SubmittedJob<'_>, action: Action) -> Option<Button> {
    let order = Order::of(job, &snapshot.unwatched.kinds, action).ok()?;
    let (resource, key) = order.first_object()?;
    let (verb, action, consequence) = match action {
        Action::Pause => (
            "patch",
            "Pause",
            "Its pods stop, and it leaves its queue. When resumed, it starts from the beginning.",
        ),
        Action::Resume => ("patch", "Resume", "It goes back into its queue, and starts from the beginning."),
        Action::Cancel => {
            ("delete", "Cancel", "The job is deleted, and its pods stop. This cannot be undone.")
        }
    };
    app.rights.may(verb, resource, key).await.then(|| Button {
        action,
        subject: job.name.to_string(),
        consequence,
        address: links::about("change-job", &job.name),
        uid: job.uid().into(),
    })
}

impl JobPage<'_> {
    fn has_failed(&self) -> bool {
        self.explanation.summary.status == JobState::Failed
    }
}
