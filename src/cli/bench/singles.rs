//! Latency: one job at a time.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;

use super::rig::{Rig, SINGLES};
use super::timeline::Stage;
use crate::sandbox::objects::object;

/// Not a multiple of any batching period.
const RUN_TIME: Duration = Duration::from_millis(1370);

#[derive(Serialize)]
pub struct Singles {
    pub jobs: usize,
    pub submit_to_start_ms: Spread,
    pub done_to_reported_ms: Spread,
}

#[derive(Serialize)]
pub struct Spread {
    pub median: f64,
    pub max: f64,
}

pub async fn measure(rig: &Rig<'_>, prefix: &str, jobs: usize) -> Result<Option<Singles>> {
    if jobs == 0 {
        return Ok(None);
    }
    rig.timeline.hold(true);
    run(rig, &format!("{prefix}-warm-up")).await?;
    let mut spans = Vec::new();
    for number in 1..=jobs {
        spans.push(run(rig, &format!("{prefix}-{number}")).await?);
    }
    rig.timeline.hold(false);
    let (starts, reports) = spans.into_iter().unzip();
    let spreads = Spread::of(starts).zip(Spread::of(reports));
    Ok(spreads.map(|(submit_to_start_ms, done_to_reported_ms)| Singles {
        jobs,
        submit_to_start_ms,
        done_to_reported_ms,
    }))
}

/// The milliseconds from submit to start, and from done to reported.
async fn run(rig: &Rig<'_>, name: &str) -> Result<(f64, f64)> {
    let since = async |stage, end: Instant| {
        anyhow::Ok(end.duration_since(rig.reached(stage, name).await?).as_secs_f64() * 1e3)
    };
    rig.submit(SINGLES, name).await?;
    let started = rig.reached(Stage::Started, name).await?;
    rig.reached(Stage::Running, name).await?;
    tokio::time::sleep(RUN_TIME).await;
    let place = rig.timeline.worker_of(name);
    let worker = rig.sandbox.workers.iter().find(|worker| Some(&worker.name) == place.as_ref());
    let worker = worker.context("a job started on no worker")?;
    rig.timeline.complete(&worker.api, &object("Job", SINGLES, name, json!({}))).await?;
    let reported = rig.reached(Stage::Reported, name).await?;
    Ok((since(Stage::Submitted, started).await?, since(Stage::Done, reported).await?))
}

impl Spread {
    pub fn of(mut values: Vec<f64>) -> Option<Self> {
        values.sort_by(f64::total_cmp);
        let max = *values.last()?;
        Some(Self { median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), max })
    }
}
