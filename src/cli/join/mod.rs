//! `mkhub join`: gives the hub an account on a worker, and registers the worker on the manager.

pub(super) mod account;
mod choices;
mod endpoint;
mod labels;
pub(super) mod marks;
mod plan;
pub(super) mod registry;
pub(crate) mod rules;

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tokio::time::{Instant, sleep};

use self::labels::LabelEdit;
use self::marks::Wanted;
use self::plan::JoinPlan;
use super::admin::{Admin, block_on, dns_label, object_name};
use super::membership::Membership;
use super::terminal::say;
use crate::api::patch::JsonPath;
use crate::api::{Key, MultiKueueCluster, Operation, Resource, keys};
use crate::cluster::token::{Grant, SHORTEST_LIFETIME, Terms};
use crate::config::duration;

const POLL: Duration = Duration::from_millis(200);
const TOKEN_CONTROLLER_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
#[command(
    mut_arg("timeout", |arg| arg.help("How long to wait for the worker to be Active; 0s does not wait")),
    mut_arg("dry_run", |arg| arg.help("Change nothing; print the objects as YAML, without credentials"))
)]
pub struct Args {
    /// The context in which you administer the worker
    #[arg(long, value_name = "CONTEXT")]
    worker_context: String,
    /// The worker's namespace for the hub's ServiceAccount [default: as before, else kueue-system]
    #[arg(long, value_name = "NAMESPACE", value_parser = dns_label)]
    worker_namespace: Option<String>,
    /// The worker's address as the hub reaches it [default: as before, else the context's]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Let the hub create and delete only in these namespaces [default: as before, else all]
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = dns_label)]
    namespaces: Vec<String>,
    /// Undo an earlier --namespaces
    #[arg(long, conflicts_with = "namespaces")]
    all_namespaces: bool,
    /// The AdmissionCheck whose MultiKueueConfig is to list the worker; both are made if need be
    /// [default: as before, else multikueue]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    check: Option<String>,
    /// Let the hub create the namespaces and LocalQueues that jobs need, leading to this ClusterQueue of the
    /// worker [default: as before, else it creates none]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    cluster_queue: Option<String>,
    /// Undo an earlier --cluster-queue; what the hub has created stays
    #[arg(long, conflicts_with = "cluster_queue")]
    no_cluster_queue: bool,
    /// Label the MultiKueueCluster, for selectors and preferences; KEY- removes a label [default: as before]
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = labels::parse)]
    labels: Vec<LabelEdit>,
    /// The lifetime to ask for; the hub renews after a third of what the worker grants
    /// [default: as before, else 168h]
    #[arg(long, value_name = "DURATION", value_parser = parse_lifetime)]
    token_lifetime: Option<u32>,
    /// Use a token that never expires, until --token-lifetime is given
    #[arg(long, conflicts_with = "token_lifetime")]
    long_lived_token: bool,
    #[command(flatten)]
    member: Membership,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let manager = args.member.manager.connect().await?;
        let worker = args.member.connect_worker(&args.worker_context).await?;
        let plan = JoinPlan::make(&args, &manager, &worker).await?;
        if args.member.dry_run {
            return plan.print(&args);
        }
        carry_out(&args, &plan, &manager, &worker).await?;
        if !args.member.timeout.is_zero() {
            await_active(&manager, &args.member.name, args.member.timeout).await?;
            say(format!(
                "{} is Active. ClusterQueues with the admission check {} use it.",
                args.member.name, plan.choices.check
            ));
        }
        Ok(())
    })
}

async fn carry_out(args: &Args, plan: &JoinPlan, manager: &Admin, worker: &Admin) -> Result<()> {
    let name = &args.member.name;
    for (resource, object) in &plan.obsolete {
        worker.delete(*resource, object).await?;
        say(format!("{name}: deleted {} {}", resource.kind, Key::of(object)));
    }
    for object in plan.account.objects() {
        apply(worker, name, &object).await?;
    }
    let (bound_secret_uid, token, grant) = obtain_token(plan, worker).await?;
    let [secret, cluster] = plan.registration(args).objects(&bound_secret_uid, &token, grant.as_ref());
    for object in [&secret, &cluster] {
        apply(manager, "manager", object).await?;
    }
    remove_marks(args, manager, &cluster.key).await?;
    for earlier in
        manager.client.list(Resource::SECRET, &secret.key.namespace, &marks::selector(name)).await?
    {
        if Key::of(&earlier) != secret.key {
            manager.delete(Resource::SECRET, &earlier).await?;
        }
    }
    registry::edit_list(manager, &plan.list, |stored| registry::enlisting(&plan.list, stored, name)).await?;
    say(format!("manager: MultiKueueConfig {} lists {name}", plan.list));
    if let Some(check) = &plan.new_check {
        apply(manager, "manager", check).await?;
    }
    say(match grant {
        Some(grant) => format!(
            "The token lasts until {}; the hub renews it at {}.",
            grant.expires_at,
            grant.issued_at + grant.lifetime() / 3
        ),
        None => "The token does not expire.".into(),
    });
    Ok(())
}

/// Leaving a label or annotation out of an apply does not remove it if someone else has set it too.
async fn remove_marks(args: &Args, manager: &Admin, cluster: &Key) -> Result<()> {
    let labels = args.labels.iter().filter(|edit| edit.value.is_none()).map(|edit| ("labels", &*edit.key));
    for (field, key) in labels.chain(args.no_cluster_queue.then_some(("annotations", keys::CLUSTER_QUEUE))) {
        let removal = Operation::Patch(json!({"metadata": {field: {key: null}}}));
        let removed = manager.client.perform(Resource::WORKER, cluster, &removal).await;
        removed.with_context(|| format!("manager: cannot take {key} off MultiKueueCluster {cluster}"))?;
    }
    Ok(())
}

async fn apply(cluster: &Admin, place: &str, object: &Wanted) -> Result<()> {
    let what = format!("{} {}", object.resource.kind, object.key);
    let applied = cluster.client.apply(object.resource, &object.key, &object.body).await;
    applied.with_context(|| format!("{place}: cannot write {what}"))?;
    say(format!("{place}: applied {what}"));
    Ok(())
}

/// The UID of the Secret that the token depends on, the token, and how to renew it.
async fn obtain_token(plan: &JoinPlan, worker: &Admin) -> Result<(String, String, Option<Grant>)> {
    let (account, began) = (&plan.account.key, Instant::now());
    loop {
        let bound_secret =
            worker.client.get(Resource::SECRET, account).await?.context("the Secret was deleted")?;
        let uid = bound_secret.text("/metadata/uid").unwrap_or_default().to_owned();
        if let Some(seconds) = plan.choices.token_seconds {
            let terms = Terms {
                namespace: account.namespace.to_string(),
                account: account.name.to_string(),
                secret_uid: uid.clone(),
                seconds,
            };
            let (token, grant) = terms.mint(&worker.client).await.context("the worker grants no token")?;
            return Ok((uid, token, Some(grant)));
        }
        if let Some(encoded) = bound_secret.text("/data/token") {
            let token = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            return Ok((uid, token.context("the worker's token is malformed")?, None));
        }
        if began.elapsed() > TOKEN_CONTROLLER_TIMEOUT {
            bail!("the worker's token controller has put no token in Secret {account}");
        }
        sleep(POLL).await;
    }
}

async fn await_active(manager: &Admin, name: &str, timeout: Duration) -> Result<()> {
    let began = Instant::now();
    loop {
        let stored = manager.client.get(Resource::WORKER, &Key::global(name)).await?;
        let cluster: MultiKueueCluster = serde_json::from_value(stored.context("the worker was removed")?)?;
        let verdict = cluster.status.conditions.get(keys::ACTIVE);
        match verdict.filter(|verdict| verdict.observed_generation == Some(cluster.metadata.generation)) {
            Some(_) if cluster.status.conditions.is_true(keys::ACTIVE) => return Ok(()),
            _ if began.elapsed() < timeout => sleep(POLL).await,
            Some(verdict) => bail!(
                "{name} is registered but not Active ({}: {}). If the hub reaches it by another address, \
                 repeat this with --server",
                verdict.reason,
                verdict.message
            ),
            None => bail!("{name} is registered, but no hub has tried it. Is mkhub running on the manager?"),
        }
    }
}

fn parse_lifetime(text: &str) -> Result<u32, String> {
    let lifetime = duration::parse(text).map_err(|error| error.to_string())?;
    let seconds = u32::try_from(lifetime.as_secs()).ok().filter(|_| lifetime >= SHORTEST_LIFETIME);
    seconds.ok_or_else(|| "an API server grants from 10m to 136 years".into())
}
