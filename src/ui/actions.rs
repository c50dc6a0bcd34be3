//! The buttons. Each does what the command of its name does, and answers with one line of text.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use axum::Form;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use serde::Deserialize;

use super::App;
use crate::api::keys;
use crate::overview::{JobName, SubmittedJob};
use crate::user::control::{Action, Order};
use crate::user::cordon::{self, CLEARED, Marking};

#[derive(Deserialize)]
pub struct JobChange {
    action: Action,
    /// Of the job that the person saw.
    uid: String,
}

#[derive(Deserialize)]
pub struct Worker {
    name: String,
}

#[derive(Deserialize)]
pub struct WorkerChange {
    action: WorkerAction,
    #[serde(default)]
    reason: String,
}

#[derive(Deserialize)]
enum WorkerAction {
    Cordon,
    Uncordon,
}

pub async fn change_job(
    State(app): State<Arc<App>>,
    Query(name): Query<JobName>,
    Form(JobChange { action, uid }): Form<JobChange>,
) -> (StatusCode, String) {
    answer(async {
        let snapshot = app.live.current().await.snapshot;
        let job = SubmittedJob::named(&snapshot.store, &name).with_context(|| format!("{name} is gone"))?;
        ensure!(job.uid() == uid, "{name} has been made anew since you looked, and is left as it is");
        let order = Order::of(&job, &snapshot.unwatched.kinds, action)?;
        if order.excuse.is_none() {
            order.carry_out(&app.client, action).await.with_context(|| order.name.clone())?;
        }
        Ok(format!("{name} {}", order.excuse.unwrap_or(action.done())))
    })
    .await
}

pub async fn change_worker(
    State(app): State<Arc<App>>,
    Query(Worker { name }): Query<Worker>,
    Form(WorkerChange { action, reason }): Form<WorkerChange>,
) -> (StatusCode, String) {
    answer(async {
        let reason = (!reason.is_empty()).then(|| cordon::parse_reason(&reason)).transpose();
        let reason = reason.map_err(|why| anyhow!("the reason: {why}"))?;
        let cluster = cordon::read_worker(&app.client, &name).await?;
        let (marks, done) = match action {
            WorkerAction::Cordon => {
                (vec![cordon::mark(&cluster, keys::CORDON, reason.as_deref())], "cordoned")
            }
            WorkerAction::Uncordon => (CLEARED.to_vec(), "uncordoned"),
        };
        let Some(marking) = Marking::of(&cluster, marks) else { return Ok(format!("{name} already {done}")) };
        marking.apply(&app.client).await?;
        Ok(format!("{name} {done}"))
    })
    .await
}

async fn answer(change: impl Future<Output = Result<String>>) -> (StatusCode, String) {
    match change.await {
        Ok(done) => (StatusCode::OK, done),
        Err(error) => (StatusCode::CONFLICT, format!("{error:#}")),
    }
}
