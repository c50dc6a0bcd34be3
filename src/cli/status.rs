//! `mkhub status`: the workers and the manager's queues at a glance.

use std::io::IsTerminal;

use anyhow::{Context, Result};

use super::admin::{Access, block_on, dns_label};
use super::cells;
use super::output::{Format, Output};
use super::routing;
use super::table::{CAUTION, Cell, Table};
use super::terminal::{emit, remark};
use crate::api::Resource;
use crate::overview::{
    Backlog, FleetStatus, Gauge, Gauges, LevelSummary, QueueStatus, WorkerStatus, awaits_room,
};
use crate::store::Store;
use crate::user::reading::{self, LiveStore};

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

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let client = args.manager.connect().await?.client;
        let namespace = args.namespace.as_deref().filter(|_| !args.all_namespaces);
        let watches = vec![
            reading::within(Resource::WORKER, None),
            reading::within(Resource::CLUSTER_QUEUE, None),
            reading::within(Resource::LOCAL_QUEUE, namespace),
            reading::within(Resource::WORKLOAD, namespace),
        ];
        let frame = |store: &Store| {
            let status = FleetStatus::of(store);
            args.output.render(&status, |is_wide| page(&status, is_wide))
        };
        if args.watch {
            let watches = watches.into_iter().chain(routing::watches(namespace)).collect();
            let live = LiveStore::open(&client, watches).await.context("cannot watch the manager")?;
            return keep_showing(live, &args.output, frame).await;
        }
        let mut store = Store::default();
        for watch in &watches {
            reading::read(&client, watch, &mut store).await?;
        }
        routing::read(&client, namespace, &mut store, awaits_room).await?;
        emit(frame(&store)?)
    })
}

/// A terminal shows the latest frame; anything else gets each one.
async fn keep_showing(
    mut live: LiveStore,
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
        if let Some(why) = &live.outage {
            if !std::mem::replace(&mut is_stale, true) {
                remark(format!("warning: this is out of date until the manager answers again: {why}"));
            }
        } else {
            let next = frame(&live.store)?;
            if std::mem::take(&mut is_stale) || next != shown {
                emit([before, &next, after].concat())?;
                shown = next;
            }
        }
        live.changed().await?;
    }
}

fn page(status: &FleetStatus, is_wide: bool) -> String {
    let (mut workers, mut queues, mut remarks) = (Table::default(), Table::default(), Table::default());
    let more = ["SERVER", "LABELS"].into_iter().filter(|_| is_wide);
    let titles = ["CLUSTER", "HEALTH", "RUNNING", "OFFERED", "FLAVOR", "WAITING"];
    workers.head(titles.into_iter().chain(GAUGE_TITLES).chain(["WANTED"]).chain(more));
    for worker in &status.clusters {
        let WorkerStatus { name, health, running, offered, server, labels, .. } = worker;
        let head = [
            Cell::new(name),
            cells::health(health, worker.is_empty()),
            Cell::new(running),
            Cell::new(offered),
        ];
        let labels = Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
        let tail =
            if is_wide { vec![Cell::or_dash(server.as_ref()), Cell::or_dash(Some(labels))] } else { vec![] };
        push_rows(&mut workers, head, worker_rows(worker), tail);
        health.remarks().for_each(|text| remarks.push([Cell::new(format!("Cluster {name} {text}"))]));
    }
    queues.head(["CLUSTERQUEUE", "HEALTH", "RUNNING", "WAITING"].into_iter().chain(GAUGE_TITLES));
    for QueueStatus { name, health, running, waiting, quota, flavors, .. } in &status.cluster_queues {
        let head = [Cell::new(name), cells::health(health, false), Cell::new(running), Cell::new(waiting)];
        let rows = match is_wide {
            true => gauge_rows(flavors.iter().map(|(name, it)| (&**name, it))),
            false => gauge_rows([("", quota)].into_iter()),
        };
        push_rows(&mut queues, head, rows, vec![]);
        health.remarks().for_each(|text| remarks.push([Cell::new(format!("ClusterQueue {name} {text}"))]));
    }
    let waiting =
        status.awaited.iter().map(|waiting_jobs| (waiting_jobs.to_string(), waiting_jobs.wait.fix()));
    let unaccounted = status.clusters.iter().filter_map(|worker| worker.unaccounted.as_ref());
    for (problem, fix) in waiting.chain(unaccounted.map(|copies| (copies.to_string(), copies.fix()))) {
        remarks.push([Cell::styled(problem, CAUTION)]);
        remarks.push([Cell::new(format!("  fix: {fix}"))]);
    }
    let counts = status.jobs.iter().map(|(state, count)| format!("{count} {state:?}").to_lowercase());
    let counts = Some(Vec::from_iter(counts).join(", ")).filter(|counts| !counts.is_empty());
    let sections = [
        if status.clusters.is_empty() { "No worker has joined.\n".into() } else { workers.render("") },
        if status.cluster_queues.is_empty() {
            "There is no ClusterQueue.\n".into()
        } else {
            queues.render("")
        },
        format!("{}Jobs: {}\n", remarks.render(""), counts.as_deref().unwrap_or("none")),
    ];
    let mut sections = Vec::from(sections);
    sections.splice(2..2, domains(status));
    sections.join("\n")
}

/// Nothing, unless some flavor has a topology.
fn domains(status: &FleetStatus) -> Option<String> {
    let on_workers = status.clusters.iter().flat_map(|worker| {
        worker.flavors.iter().map(|(flavor, it)| (worker.name.as_str(), flavor, &it.topology))
    });
    let here =
        status.cluster_queues.iter().flat_map(|queue| &queue.topology).map(|(flavor, it)| ("-", flavor, it));
    let mut rows = Vec::new();
    for (cluster, flavor, levels) in on_workers.chain(here) {
        for level @ LevelSummary { resource, domains, .. } in levels {
            let describe = |(name, gauge): (&str, &Gauge)| {
                let [_, free, total] = gauge.amounts(resource);
                format!("{name} {free} of {total}")
            };
            let most_free = Vec::from_iter(level.ranking().map(describe)).join(", ");
            let texts = [cluster, flavor, &level.level, &domains.to_string(), resource, &most_free];
            rows.push(texts.map(|text| Cell::or_dash(Some(text))));
        }
    }
    rows.first()?;
    let mut table = Table::default();
    table.head(["CLUSTER", "FLAVOR", "LEVEL", "DOMAINS", "RESOURCE", "MOST FREE"]);
    rows.into_iter().for_each(|row| table.push(row));
    Some(table.render(""))
}

/// One row for each flavor and resource. Where the flavors are not known, the worker's sums stand in.
fn worker_rows(worker: &WorkerStatus) -> Vec<Vec<Cell>> {
    let of_flavor = |name: &str, gauges: &Gauges, waiting: Option<&Backlog>| {
        let mut rows = gauge_rows([("", gauges)].into_iter());
        let (mut head, mut resources) =
            (Some([Cell::new(name), Cell::or_dash(waiting.map(|it| it.jobs))]), gauges.keys());
        for row in &mut rows {
            row.splice(..0, head.take().unwrap_or_default());
            row.push(Cell::or_dash(waiting.zip(resources.next()).map(|(it, resource)| it.wanted(resource))));
        }
        rows
    };
    if worker.flavors.is_empty() {
        return of_flavor("-", &worker.quota, worker.waiting.as_ref());
    }
    worker.flavors.iter().flat_map(|(name, it)| of_flavor(name, &it.quota, it.waiting.as_ref())).collect()
}

/// One row for each flavor and resource, or one of dashes.
fn gauge_rows<'a>(flavors: impl Iterator<Item = (&'a str, &'a Gauges)>) -> Vec<Vec<Cell>> {
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    for (flavor, gauges) in flavors {
        for (resource, gauge) in gauges {
            let name = if flavor.is_empty() { resource.clone() } else { format!("{flavor}:{resource}") };
            rows.push([Cell::new(name)].into_iter().chain(cells::gauge(gauge, resource)).collect());
        }
    }
    if rows.is_empty() {
        rows.push(vec![Cell::new("-"); GAUGE_TITLES.len()]);
    }
    rows
}

/// The first row gets `head` and `tail`.
fn push_rows(table: &mut Table, head: [Cell; 4], rows: Vec<Vec<Cell>>, tail: Vec<Cell>) {
    let mut ends = Some((head, tail));
    for row in rows {
        let (head, tail) = ends.take().unwrap_or_default();
        table.push(head.into_iter().chain(row).chain(tail));
    }
}
