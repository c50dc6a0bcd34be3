//! `mkhub doctor`: finds what keeps jobs from reaching each worker, and says how to fix it.

mod api_services;
mod kinds;
mod quota;
mod report;
mod routes;
mod teams;
mod worker;

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::Value;

use self::report::Report;
use self::routes::Routes;
use self::worker::WorkerCheck;
use super::admin::{Admin, Selection, block_on};
use super::join::{marks, registry};
use super::presence::Presence;
use super::takeover::leftovers::Survey;
use crate::api::patch::{JsonPath, annotation};
use crate::api::{Key, Meta, MultiKueueCluster, Resource, keys};
use crate::cluster::token::Grant;
use crate::cluster::{Client, Error, now};
use crate::overview::{UnaccountedCopies, WaitingJobs, drain_fault};
use crate::store::Store;
use crate::user::reading;

#[derive(clap::Args)]
pub struct Args {
    /// Reach a worker through one of your contexts, if the hub's address or credentials are of no use here
    #[arg(long, value_name = "NAME=CONTEXT", value_parser = parse_pair)]
    worker_context: Vec<(String, String)>,
    #[command(flatten)]
    manager: Selection,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let manager = args.manager.connect().await?;
        let mut own = Report::new("this cluster");
        check_takeover(&Survey::take(&manager, &args.manager.namespace).await?, &mut own);
        let mut workers = Vec::new();
        match Routes::read(&manager).await {
            Ok(routes) => {
                for (name, _) in &args.worker_context {
                    ensure!(is_registered(&routes, name), "there is no worker named {name}");
                }
                check_lists(&routes, &mut own);
                if !routes.workers.is_empty() {
                    api_services::check(&manager.client, &mut own).await;
                }
                quota::check(&manager.client, &mut own).await?;
                let mut store = Store::default();
                reading::read(&manager.client, &reading::within(Resource::WORKLOAD, None), &mut store)
                    .await?;
                let waiting = WaitingJobs::all(store.all());
                for waiting_jobs in
                    waiting.iter().filter(|waiting_jobs| !is_registered(&routes, &waiting_jobs.wait.cluster))
                {
                    own.find(waiting_jobs.to_string(), waiting_jobs.wait.fix());
                }
                let examine = |cluster| check_worker(&args, &manager, &routes, &waiting, cluster);
                workers = try_join_all(routes.workers.iter().map(examine)).await?;
            }
            Err(error) => own.find(format!("{error:#}"), "install mkhub, or finish `mkhub takeover`"),
        }
        let findings: usize = std::iter::once(&own).chain(&workers).map(Report::print).sum();
        ensure!(findings == 0, "found {findings} {}", if findings == 1 { "problem" } else { "problems" });
        Ok(())
    })
}

fn check_takeover(survey: &Survey, report: &mut Report) {
    for crd in &survey.unmigrated {
        let problem =
            format!("some {} may be stored as v1beta1, which only stock Kueue converts", Key::of(crd));
        report.find(problem, "while stock Kueue runs: mkhub takeover");
    }
    let Presence { is_whole, is_federation } = survey.mkhub;
    match &survey.stock_deployment {
        Some(name) if is_whole => report.find(
            "both stock Kueue and mkhub's webhooks are installed",
            format!("scale Deployment {name} to 0 and run `mkhub takeover`, or delete the webhook configurations named mkhub"),
        ),
        None if is_whole => {
            for leftover in &survey.leftovers {
                report.find(format!("{} left {leftover}: {}", leftover.left_by(), leftover.harm()), "mkhub takeover");
            }
        }
        None if is_federation && survey.leftovers.is_empty() => report.find(
            "mkhub runs with --controllers federation, but stock Kueue is not here to do the queueing",
            "install stock Kueue, or restart mkhub without that flag",
        ),
        _ if is_federation => report.note("mkhub dispatches here, and stock Kueue does the queueing"),
        None if survey.leftovers.is_empty() => {
            report.find("mkhub has not registered its webhooks", "start mkhub, and read its log")
        }
        _ => report.note("stock Kueue is installed here"),
    }
}

fn check_lists(routes: &Routes, report: &mut Report) {
    for check in &routes.checks {
        if condition(check, keys::DISPATCHING).at("/status") == "False" {
            report.find(
                format!(
                    "stock Kueue's own hub still serves AdmissionCheck {}, so mkhub dispatches nothing",
                    Key::of(check)
                ),
                "set featureGates.MultiKueue to false in Kueue's configuration",
            );
        }
    }
    for list in &routes.lists {
        for name in registry::members(list).into_iter().filter(|name| !is_registered(routes, name)) {
            report.find(
                format!("MultiKueueConfig {} lists {name}, which is not registered", Key::of(list)),
                format!("mkhub join {name} --worker-context CONTEXT, or take it off the list"),
            );
        }
    }
}

async fn check_worker(
    args: &Args,
    manager: &Admin,
    routes: &Routes,
    waiting: &[WaitingJobs],
    cluster: &Value,
) -> Result<Report> {
    let name = Key::of(cluster).name;
    let mut report = Report::new(format!("worker {name}"));
    let context =
        args.worker_context.iter().find(|(worker, _)| **worker == *name).map(|(_, context)| context);
    let join = format!("mkhub join {name} --worker-context {}", context.map_or("CONTEXT", String::as_str));
    let rejoin = marks::is_ours(cluster).then_some(join.as_str());
    let new_credentials = rejoin.unwrap_or("correct the credentials that its spec.clusterSource names");

    let is_active = check_condition(cluster, new_credentials, &mut report);
    for waiting_jobs in waiting.iter().filter(|waiting_jobs| waiting_jobs.wait.cluster == *name) {
        report.find(waiting_jobs.to_string(), waiting_jobs.wait.fix());
    }
    let typed = MultiKueueCluster::deserialize(cluster).unwrap_or_default();
    if let Some(copies) = UnaccountedCopies::of(&typed) {
        report.find(copies.to_string(), copies.fix());
    }
    if let Some((fault, fix)) = drain_fault(&typed) {
        report.find(format!("it {fault}"), fix);
    }
    for (mark, state) in [
        (keys::CORDON, "cordoned"),
        (keys::DRAIN, "marked for draining"),
        (keys::OUT_OF_SERVICE, "out of service"),
    ] {
        if let Some(why) = annotation(cluster, mark) {
            report.note(format!("it is {state} ({why}), and gets no jobs until: mkhub uncordon {name}"));
        }
    }
    let queues = routes.queues_to(&name);
    if routes.lists_with(&name).is_empty() {
        report.find("no MultiKueueConfig lists it, so it gets no jobs", rejoin.unwrap_or("add it to one"));
    } else if queues.is_empty() {
        report.note("no LocalQueue leads to it yet; name its admission check in a ClusterQueue");
    }
    let (secret, stored) = registry::stored_access(manager, &args.manager.namespace, cluster).await?.unzip();
    let grant = secret.and_then(|secret| Grant::of(&Meta::deserialize(secret.at("/metadata")).ok()?));
    if let Some(grant) = grant.as_ref().filter(|grant| now() >= grant.issued_at + grant.lifetime() / 2) {
        report.find(
            format!("its token was not renewed in time; the end of its life is {}", grant.expires_at),
            format!("{join}, and make sure that mkhub runs on the manager"),
        );
    }

    let config = match (context, stored) {
        (Some(context), stored) => {
            let mut own =
                Admin::connect(args.manager.access.kubeconfig.as_deref(), Some(context)).await?.config;
            match stored {
                Some(hub) => own.auth_info = hub.auth_info,
                None => report.note("the permissions that were checked are yours, not the hub's"),
            }
            own
        }
        (None, Some(stored)) => stored,
        (None, None) => {
            report.note(format!(
                "not examined, for want of a usable Secret; add --worker-context {name}=CONTEXT"
            ));
            return Ok(report);
        }
    };
    let server = config.cluster_url.to_string();
    let outcome = async {
        let mut examination = WorkerCheck {
            client: Client::new(config)?,
            queues: &queues,
            kinds: &routes.kinds,
            team_queue: annotation(cluster, keys::CLUSTER_QUEUE),
            rejoin,
            report: &mut report,
        };
        examination.run(grant.as_ref().map(|grant| &grant.terms)).await
    };
    match outcome.await {
        Ok(()) => {}
        Err(error) if error.code() == Some(401) => {
            report.find("it rejects the hub's credentials, which have expired or were revoked", new_credentials)
        }
        Err(Error::Transport(_)) if is_active && context.is_none() => report.note(format!(
            "not examined, since the hub reaches {server} but this machine does not; add --worker-context {name}=CONTEXT"
        )),
        Err(error) => report.find(
            format!("{server}: {error}"),
            format!("bring the worker or the network back; if it has moved: {new_credentials}"),
        ),
    }
    Ok(report)
}

/// The hub's own verdict, which alone tells whether the worker can be reached from where the hub runs.
fn check_condition(cluster: &Value, new_credentials: &str, report: &mut Report) -> bool {
    let active = condition(cluster, keys::ACTIVE);
    let Some(reason) = active.text("/reason") else {
        report.find("no hub has tried to connect to it", "start mkhub on the manager");
        return false;
    };
    if active.at("/status") == "True" {
        return true;
    }
    let fix = match reason {
        "MultiKueueClusterProfileFeatureDisabled" => {
            "turn on the feature gate MultiKueueClusterProfile".into()
        }
        "BadClusterProfile" => {
            "create the profile, and name one of its providers in multiKueue.clusterProfile".into()
        }
        "DuplicateCluster" => "delete this MultiKueueCluster".into(),
        "ClientConnectionFailed" => format!("let the hub's pods reach the worker, or: {new_credentials}"),
        _ => new_credentials.to_owned(),
    };
    report.find(format!("not Active ({reason}): {}", active.text("/message").unwrap_or_default()), fix);
    false
}

fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let conditions = object.items("/status/conditions");
    conditions.iter().find(|condition| condition.at("/type") == type_).unwrap_or(&Value::Null)
}

fn is_registered(routes: &Routes, name: &str) -> bool {
    routes.workers.iter().any(|worker| worker.at("/metadata/name") == name)
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, context)| (name.into(), context.into())).ok_or("expected NAME=CONTEXT")
}
