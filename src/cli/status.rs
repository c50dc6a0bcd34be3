//! `mkhub status`: the workers and the manager's queues at a glance.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;

use anyhow::{Context, Result};
use serde::Serialize;

use super::admin::{Access, block_on, dns_label};
use super::fleet::{self, Gauges, Health, Holdup, Job, Mirror, State, UnaccountedCopies};
use super::join::marks;
use super::output::{Format, Output};
use super::table::{CAUTION, Cell, Table};
use super::terminal::{emit, remark};
use crate::api::{ClusterQueue, MultiKueueCluster, Resource};
use crate::store::Store;

const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";
const GAUGE_TITLES: [&str; 5] = ["RESOURCE", "QUOTA", "USED", "FREE", "TOTAL"];

#[derive(clap::Args)]
pub struct Args {
    /// Keep the display up to date
    #[arg(long, short)]
    watch: bool,
    /// Count only the jobs of this namespace
    #[arg(long, short, value_parser = dns_label)]
    namespace: Option<String>,
    /// Count the jobs of every namespace, which is the default
    #[arg(long, short = 'A')]
    all_namespaces: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    manager: Access,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Overview {
    clusters: Vec<Worker>,
    cluster_queues: Vec<Queue>,
    jobs: BTreeMap<State, usize>,
    awaited: Vec<Holdup>,
}

#[derive(Serialize)]
struct Worker {
    name: String,
    #[serde(flatten)]
    health: Health,
    /// With the jobs that have yet to stop there.
    running: usize,
    offered: usize,
    unaccounted: Option<UnaccountedCopies>,
    quota: Gauges,
    server: Option<String>,
    labels: BTreeMap<String, String>,
}

#[derive(Serialize)]
struct Queue {
    name: String,
    #[serde(flatten)]
    health: Health,
    running: usize,
    waiting: usize,
    quota: Gauges,
    flavors: BTreeMap<String, Gauges>,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let client = args.manager.connect().await?.client;
        let namespace = args.namespace.as_deref().filter(|_| !args.all_namespaces);
        let watches = vec![
            fleet::within(Resource::WORKER, None),
            fleet::within(Resource::CLUSTER_QUEUE, None),
            fleet::within(Resource::LOCAL_QUEUE, namespace),
            fleet::within(Resource::WORKLOAD, namespace),
        ];
        let frame = |store: &Store| {
            let overview = Overview::of(store);
            args.output.render(&overview, |is_wide| overview.page(is_wide))
        };
        if args.watch {
            let mirror = Mirror::open(&client, watches).await.context("cannot watch the manager")?;
            return keep_showing(mirror, &args.output, frame).await;
        }
        let mut store = Store::default();
        for watch in &watches {
            fleet::read(&client, watch, &mut store).await?;
        }
        emit(frame(&store)?)
    })
}

/// A terminal shows the latest frame; anything else gets each one.
async fn keep_showing(
    mut mirror: Mirror,
    output: &Output,
    frame: impl Fn(&Store) -> Result<String>,
) -> Result<()> {
    let (before, after) = match output.format {
        Some(Format::Json) => ("", ""),
        Some(Format::Yaml) => ("---\n", ""),
        _ if std::io::stdout().is_terminal() => (CLEAR_SCREEN, ""),
        _ => ("", "\n"),
    };
    let (mut shown, mut is_stale) = (String::new(), false);
    loop {
        if let Some(why) = &mirror.outage {
            if !std::mem::replace(&mut is_stale, true) {
                remark(format!("warning: this is out of date until the manager answers again: {why}"));
            }
        } else {
            let next = frame(&mirror.store)?;
            if std::mem::take(&mut is_stale) || next != shown {
                emit([before, &next, after].concat())?;
                shown = next;
            }
        }
        mirror.changed().await?;
    }
}

impl Overview {
    fn of(store: &Store) -> Self {
        let mut clusters: BTreeMap<_, _> =
            store.all::<MultiKueueCluster>().map(|it| (it.metadata.name.as_str(), Worker::of(it))).collect();
        let mut queues: BTreeMap<_, _> =
            store.all::<ClusterQueue>().map(|it| (it.metadata.name.as_str(), Queue::of(it))).collect();
        let mut jobs = BTreeMap::new();
        for job in Job::all(store, None) {
            let state = job.state();
            *jobs.entry(state).or_default() += 1;
            if state.has_ended() {
                continue;
            }
            for name in job.clusters() {
                clusters.get_mut(&*name).into_iter().for_each(|worker| worker.running += 1);
            }
            for name in BTreeSet::from_iter(job.parts().flat_map(|part| &part.status.nominated_cluster_names))
            {
                clusters.get_mut(&**name).into_iter().for_each(|worker| worker.offered += 1);
            }
            if let Some(queue) = fleet::cluster_queue(store, job.lead).and_then(|name| queues.get_mut(name)) {
                *(if state.is_waiting() { &mut queue.waiting } else { &mut queue.running }) += 1;
            }
        }
        Self {
            clusters: clusters.into_values().collect(),
            cluster_queues: queues.into_values().collect(),
            jobs,
            awaited: Holdup::all(store.all()),
        }
    }

    fn page(&self, is_wide: bool) -> String {
        let (mut workers, mut queues, mut remarks) = (Table::default(), Table::default(), Table::default());
        let more = ["SERVER", "LABELS"].into_iter().filter(|_| is_wide);
        workers.head(["CLUSTER", "HEALTH", "RUNNING", "OFFERED"].into_iter().chain(GAUGE_TITLES).chain(more));
        for Worker { name, health, running, offered, unaccounted, quota, server, labels } in &self.clusters {
            let head = [
                Cell::new(name),
                health.cell(running + offered == 0 && unaccounted.is_none()),
                Cell::new(running),
                Cell::new(offered),
            ];
            let labels = Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
            let tail = if is_wide {
                vec![Cell::or_dash(server.as_ref()), Cell::or_dash(Some(labels))]
            } else {
                vec![]
            };
            push_gauges(&mut workers, head, [("", quota)].into_iter(), tail);
            health.remarks().for_each(|text| remarks.push([Cell::new(format!("Cluster {name} {text}"))]));
        }
        queues.head(["CLUSTERQUEUE", "HEALTH", "RUNNING", "WAITING"].into_iter().chain(GAUGE_TITLES));
        for Queue { name, health, running, waiting, quota, flavors } in &self.cluster_queues {
            let head = [Cell::new(name), health.cell(false), Cell::new(running), Cell::new(waiting)];
            match is_wide {
                true => {
                    push_gauges(&mut queues, head, flavors.iter().map(|(name, it)| (&**name, it)), vec![])
                }
                false => push_gauges(&mut queues, head, [("", quota)].into_iter(), vec![]),
            }
            health
                .remarks()
                .for_each(|text| remarks.push([Cell::new(format!("ClusterQueue {name} {text}"))]));
        }
        let holdups = self.awaited.iter().map(|holdup| (holdup.to_string(), holdup.wait.fix()));
        let unaccounted = self.clusters.iter().filter_map(|worker| worker.unaccounted.as_ref());
        for (problem, fix) in holdups.chain(unaccounted.map(|copies| (copies.to_string(), copies.fix()))) {
            remarks.push([Cell::styled(problem, CAUTION)]);
            remarks.push([Cell::new(format!("  fix: {fix}"))]);
        }
        let counts = self.jobs.iter().map(|(state, count)| format!("{count} {state:?}").to_lowercase());
        let counts = Some(Vec::from_iter(counts).join(", ")).filter(|counts| !counts.is_empty());
        let sections = [
            if self.clusters.is_empty() { "No worker has joined.\n".into() } else { workers.render("") },
            if self.cluster_queues.is_empty() {
                "There is no ClusterQueue.\n".into()
            } else {
                queues.render("")
            },
            format!("{}Jobs: {}\n", remarks.render(""), counts.as_deref().unwrap_or("none")),
        ];
        sections.join("\n")
    }
}

/// One row for each flavor and resource, of which the first has `head` and `tail`.
fn push_gauges<'a>(
    table: &mut Table,
    head: [Cell; 4],
    flavors: impl Iterator<Item = (&'a str, &'a Gauges)>,
    tail: Vec<Cell>,
) {
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    for (flavor, gauges) in flavors {
        for (resource, gauge) in gauges {
            let name = if flavor.is_empty() { resource.clone() } else { format!("{flavor}:{resource}") };
            rows.push([Cell::new(name)].into_iter().chain(gauge.cells(resource)).collect());
        }
    }
    if rows.is_empty() {
        rows.push(vec![Cell::new("-"); GAUGE_TITLES.len()]);
    }
    let mut ends = Some((head, tail));
    for row in rows {
        let (head, tail) = ends.take().unwrap_or_default();
        table.push(head.into_iter().chain(row).chain(tail));
    }
}

impl Worker {
    fn of(cluster: &MultiKueueCluster) -> Self {
        let meta = &cluster.metadata;
        let mut labels = meta.labels.clone();
        labels.retain(|name, _| name != marks::MANAGED_BY && name != marks::WORKER);
        Self {
            name: meta.name.clone(),
            health: Health::of_worker(cluster),
            running: 0,
            offered: 0,
            unaccounted: UnaccountedCopies::of(cluster),
            quota: fleet::worker_gauges(cluster),
            server: meta.annotation(marks::SERVER).map(str::to_owned),
            labels: labels.into_iter().collect(),
        }
    }
}

impl Queue {
    fn of(queue: &ClusterQueue) -> Self {
        let of_flavor = |name: &String| (name.clone(), fleet::queue_gauges(queue, Some(name)));
        Self {
            name: queue.metadata.name.clone(),
            health: Health::of(&queue.status.conditions),
            running: 0,
            waiting: 0,
            quota: fleet::queue_gauges(queue, None),
            flavors: queue.flavors().map(|flavor| of_flavor(&flavor.name)).collect(),
        }
    }
}
