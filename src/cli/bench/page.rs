//! The web page beside a backlog, while more jobs keep coming.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::rig::{BACKLOG, Rig, STUCK_AFTER};
use super::singles::Spread;
use super::usage::resident_mib;

const ROUNDS: usize = 20;
const POLL: Duration = Duration::from_millis(50);
/// Each with its address and something that it must show.
const VIEWS: [(&str, &str, &str); 7] = [
    ("jobs", "jobs", "<tbody>"),
    ("jobs_last_page", "jobs?page=1000000", "<tbody>"),
    ("jobs_searched", "jobs?search=backlog-1&status=queued&sort=name", "backlog-1<"),
    ("jobs_by_position", "jobs?sort=position", "<tbody>"),
    ("job", "job?namespace=backlog&kind=Job&name=backlog-1", "Why it waits"),
    ("fleet", "", "worker1"),
    ("queues", "queues", "In line"),
];

#[derive(Serialize)]
pub struct Page {
    pub start_s: f64,
    pub served_ms: BTreeMap<&'static str, Spread>,
    /// From a job's creation until the table that is served has it.
    pub submit_to_listed_ms: Option<Spread>,
    pub rss_mib: Option<f64>,
}

pub async fn measure(rig: &Rig<'_>) -> Result<Page> {
    rig.progress.set_message("Starting the web page");
    let kubeconfig = rig.sandbox.write_file("kubeconfig", &rig.sandbox.admin_kubeconfig()?)?;
    let (mut command, began) = (Command::new(std::env::current_exe()?), Instant::now());
    command.args(["ui", "--kubeconfig"]).arg(kubeconfig).kill_on_drop(true);
    let mut server = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let mut output = BufReader::new(server.stdout.take().context("the page has no output")?).lines();
    let root = output.next_line().await?.context("the page did not start")?;
    let start_s = began.elapsed().as_secs_f64();

    let client = Client::builder(TokioExecutor::new()).build_http();
    let (mut served, mut listed) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for round in 1..=ROUNDS {
        rig.progress.set_message(format!("Fetching the pages: round {round} of {ROUNDS}"));
        let name = format!("late-{round}");
        rig.submit(BACKLOG, &name).await?;
        let submitted = Instant::now();
        // These fetches meet the work that the new job causes.
        let listing = async {
            loop {
                for (title, address, expected) in VIEWS {
                    let began = Instant::now();
                    let page = fetch(&client, &format!("{root}{address}")).await?;
                    served.entry(title).or_default().push(milliseconds_since(began));
                    ensure!(page.contains(expected), "the view {title} lacks {expected:?}");
                    if title == VIEWS[0].0 && listed.len() < round && page.contains(&format!(">{name}<")) {
                        listed.push(milliseconds_since(submitted));
                    }
                }
                if listed.len() == round {
                    return anyhow::Ok(());
                }
                sleep(POLL).await;
            }
        };
        timeout(STUCK_AFTER, listing).await.with_context(|| format!("the page never lists Job {name}"))??;
    }
    Ok(Page {
        start_s,
        served_ms: served
            .into_iter()
            .filter_map(|(title, times)| Some((title, Spread::of(times)?)))
            .collect(),
        submit_to_listed_ms: Spread::of(listed),
        rss_mib: server.id().and_then(resident_mib),
    })
}

async fn fetch(client: &Client<HttpConnector, Empty<Bytes>>, address: &str) -> Result<String> {
    let reply = client.get(address.parse()?).await?;
    ensure!(reply.status().is_success(), "the page answers {}", reply.status());
    Ok(String::from_utf8(reply.collect().await?.to_bytes().into())?)
}

fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e3
}
