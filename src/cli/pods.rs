//! `mkhub pods`: a job's pods, on whichever cluster runs them.

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::admin::{Scope, block_on};
use super::contexts::{Contexts, WorkerAccess};
use super::job_store::JobStore;
use super::output::Output;
use super::table::{BAD, CAUTION, Cell, PLAIN, Table};
use super::terminal::{emit, remark};
use crate::api::event_time;
use crate::api::patch::JsonPath;
use crate::cluster::{Client, now};
use crate::overview::{JobQuery, ListedJob, PodSummary, age};
use crate::user::pods::remote_objects;

const TITLES: [&str; 7] = ["NAME", "CLUSTER", "NODE", "PHASE", "RESTARTS", "AGE", "REASON"];

#[derive(clap::Args)]
pub struct Args {
    /// NAME or KIND/NAME of a job, pod group or Workload
    job: JobQuery,
    /// List the Events of the job and its pods on the worker instead
    #[arg(long, conflicts_with_all = ["worker_context", "worker_kubeconfig"])]
    events: bool,
    /// Leave out the columns' titles
    #[arg(long)]
    no_headers: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    workers: WorkerAccess,
    #[command(flatten)]
    scope: Scope,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let (client, namespace) = args.scope.connect().await?;
        let jobs = JobStore::with_workloads_of(&client, &namespace, &args.job).await?;
        let job = jobs.find_listed(&args.job, &namespace)?;
        if args.events {
            let events = events(&client, &job).await?;
            return args.print(&job, "Events on a worker", &events, |_| args.event_table(&events));
        }
        let pods = Contexts::finder(&args.workers, &args.scope.access, &client).find(&job).await?;
        let pods = Vec::from_iter(pods.iter().map(|it| PodSummary::of(it.cluster.as_deref(), &it.pod)));
        args.print(&job, "pods", &pods, |is_wide| args.pod_table(&pods, is_wide))
    })
}

async fn events(client: &Client, job: &ListedJob<'_>) -> Result<Vec<Value>> {
    let mut events = Vec::new();
    for part in job.parts() {
        events.extend(remote_objects(client, &part.metadata.key(), "events").await?);
    }
    // The Workloads of one job share its copy.
    events.sort_by_cached_key(|event| (event_time(event), event.text("/metadata/name").map(str::to_owned)));
    events.dedup();
    Ok(events)
}

impl Args {
    fn print(
        &self,
        job: &ListedJob,
        noun: &str,
        items: &[impl Serialize],
        table: impl FnOnce(bool) -> Table,
    ) -> Result<()> {
        if items.is_empty() && self.output.is_for_people() {
            let trouble = job.trouble().map(|(_, it)| format!(": {}", it.message)).unwrap_or_default();
            remark(format!("{} has no {noun} ({:?}){trouble}", job.name, job.state()));
            return Ok(());
        }
        emit(self.output.render(&json!({"items": items}), |is_wide| table(is_wide).render(""))?)
    }

    fn table<'a>(&self, titles: impl IntoIterator<Item = &'a str>) -> Table {
        let mut table = Table::default();
        if !self.no_headers {
            table.head(titles);
        }
        table
    }

    fn pod_table(&self, pods: &[PodSummary], is_wide: bool) -> Table {
        let (mut table, now) = (self.table(TITLES.into_iter().chain(is_wide.then_some("MESSAGE"))), now());
        for pod in pods {
            let row = [
                Cell::new(pod.name),
                Cell::new(pod.cluster.unwrap_or("manager")),
                Cell::or_dash(pod.node),
                Cell::styled(pod.phase, if pod.phase == "Failed" { BAD } else { PLAIN }),
                Cell::new(pod.restarts),
                Cell::or_dash(pod.created_at.map(|time| age(now.since(time)))),
                Cell::or_dash(pod.reason.as_ref()),
            ];
            table.push(row.into_iter().chain(is_wide.then(|| Cell::or_dash(pod.message.as_ref()))));
        }
        table
    }

    fn event_table(&self, events: &[Value]) -> Table {
        let (mut table, now) = (self.table(["AGE", "TYPE", "REASON", "OBJECT", "MESSAGE"]), now());
        for event in events {
            let [type_, reason, kind, name, message] =
                ["/type", "/reason", "/involvedObject/kind", "/involvedObject/name", "/message"]
                    .map(|field| event.text(field).unwrap_or_default());
            table.push([
                Cell::new(age(now.since(event_time(event)))),
                Cell::styled(type_, if type_ == "Warning" { CAUTION } else { PLAIN }),
                Cell::or_dash(Some(reason)),
                Cell::new(format!("{}/{name}", kind.to_lowercase())),
                Cell::new(message),
            ]);
        }
        table
    }
}
