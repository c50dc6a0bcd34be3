//! `jobs --watch`. As kubectl does, it prints every job once, and then each that changes.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use serde_json::{Value, json};

use super::{Args, Listing};
use crate::api::patch::{JsonPath, to_json};
use crate::cli::output::Format;
use crate::cli::terminal::{emit, remark};
use crate::cluster::{Client, now};
use crate::overview::{JobName, JobState, JobSummary};
use crate::user::reading::LiveStore;

/// Other namespaces' jobs move a job in its queue, and no watch tells of them.
const REFRESH: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Screen {
    shown: BTreeMap<JobName, Value>,
    widths: Vec<usize>,
}

pub async fn keep_listing(
    args: &Args,
    client: &Client,
    namespace: Option<&str>,
    mut live: LiveStore,
) -> Result<()> {
    let (mut screen, mut warned) = (Screen::default(), Vec::new());
    loop {
        let listing = match &live.outage {
            None => args.list(client, namespace, &live.store).await,
            Some(why) => Err(anyhow!("{why}")),
        };
        let warnings = match listing {
            Ok(Listing { items, warnings }) => screen.show(args, items).map(|()| warnings)?,
            Err(error) => {
                vec![format!("warning: this is out of date until the manager answers again: {error:#}")]
            }
        };
        warnings.iter().filter(|warning| !warned.contains(*warning)).for_each(remark);
        warned = warnings;
        tokio::time::timeout(REFRESH, live.changed()).await.unwrap_or(Ok(()))?;
    }
}

impl Screen {
    fn show(&mut self, args: &Args, mut jobs: Vec<JobSummary>) -> Result<()> {
        // Every job is without a Workload for its first moment.
        jobs.retain(|job| job.status != JobState::NoWorkload || now().since(job.created_at) >= REFRESH);
        let earlier = std::mem::replace(
            &mut self.shown,
            jobs.iter().map(|job| (job.job.clone(), gist(args, job))).collect(),
        );
        for job in earlier.keys().filter(|job| !self.shown.contains_key(job)) {
            remark(format!("{job} is no longer listed"));
        }
        jobs.retain(|job| earlier.get(&job.job) != self.shown.get(&job.job));
        if jobs.is_empty() {
            return Ok(());
        }
        let rows = |is_wide| {
            let titles = usize::from(!args.no_headers && !self.widths.is_empty());
            let page = args.table(&jobs, is_wide).render_within("", &mut self.widths);
            page.split_inclusive('\n').skip(titles).collect()
        };
        let separator = if args.output.format == Some(Format::Yaml) { "---\n" } else { "" };
        emit(separator.to_owned() + &args.output.render(&json!({"items": jobs}), rows)?)
    }
}

/// What is worth another row when it changes. A line that grows behind a job is not.
fn gist(args: &Args, job: &JobSummary) -> Value {
    if args.output.format.is_none() {
        return json!([job.queue, job.status, job.clusters, job.position.map(|it| it.place), job.reason]);
    }
    let mut whole = to_json(job);
    whole.put("/position/length", Value::Null);
    whole
}
