//! `mkhub uninstall`: removes what mkhub itself put in a cluster and would block it afterwards.

mod obstacles;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use super::admin::{Admin, Selection, block_on, key_of};
use super::presence::Presence;
use super::table::counted;
use super::takeover::leftovers::is_stocks;
use super::terminal::say;
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource, keys};
use crate::cluster::Error;
use crate::config::{FEDERATION_NAME, LeaderElection};
use crate::runtime::{WEBHOOK_CONFIGURATIONS, WEBHOOK_NAME};

/// Each kind, with a selector for the objects that may have the finalizer.
const FINALIZED: [(Resource, &str, &str); 5] = [
    (Resource::WORKLOAD, "", keys::IN_USE),
    (Resource::CLUSTER_QUEUE, "", keys::IN_USE),
    (Resource::FLAVOR, "", keys::IN_USE),
    (Resource::CHECK, "", keys::IN_USE),
    (Resource::POD, keys::MANAGED, keys::MANAGED),
];
const IN_FLIGHT: usize = 16;
/// An API server goes on calling a webhook for a moment after its configuration is deleted.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: Selection,
    /// The configuration's leaderElection.resourceName
    #[arg(long, value_name = "NAME", default_value = LeaderElection::DEFAULT_LEASE)]
    lease: String,
    /// Change nothing; say what would be removed and what stands in the way
    #[arg(long)]
    dry_run: bool,
    /// Go on although a controller still runs or federated jobs would be stranded
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args) -> Result<()> {
    block_on(uninstall(&args))
}

async fn uninstall(args: &Args) -> Result<()> {
    let admin = args.cluster.connect().await?;
    let mkhub = Presence::read(&admin).await?;
    // Then the default Lease and the finalizers are stock Kueue's.
    let is_beside_stock = !mkhub.is_whole && has_stock_webhooks(&admin).await?;
    let leases = [Some(&*args.lease).filter(|_| !is_beside_stock), Some(FEDERATION_NAME)];
    let mut obstacles =
        obstacles::controllers(&admin, &args.cluster.namespace, leases.into_iter().flatten()).await?;
    obstacles.extend(obstacles::stranded_jobs(&list(&admin, Resource::WORKLOAD, "").await?));
    obstacles.iter().for_each(say);
    let may_proceed = obstacles.is_empty() || args.force;
    ensure!(may_proceed || args.dry_run, "nothing was changed; --force goes on regardless");

    let verb = if args.dry_run { "Would remove" } else { "Removed" };
    // These go first, since they would refuse the changes to finalizers.
    for name in [WEBHOOK_NAME, FEDERATION_NAME] {
        for resource in WEBHOOK_CONFIGURATIONS {
            if let Some(configuration) = admin.client.get(resource, &Key::global(name)).await? {
                if !args.dry_run {
                    admin.delete(resource, &configuration).await?;
                }
                say(format!("{verb} {} {name}", resource.kind));
            }
        }
    }
    if is_beside_stock {
        say("The finalizers stay, since they are stock Kueue's.");
    }
    for (resource, selector, finalizer) in FINALIZED.into_iter().filter(|_| !is_beside_stock) {
        let mut held = list(&admin, resource, selector).await?;
        held.retain(|object| is_held(object, finalizer));
        let count = held.len();
        if !args.dry_run {
            let releases =
                futures::stream::iter(held).map(|object| release(&admin, resource, object, finalizer));
            releases.buffer_unordered(IN_FLIGHT).try_collect::<()>().await?;
        }
        if count > 0 {
            say(format!("{verb} the finalizer of {}", counted(count, resource.kind)));
        }
    }
    ensure!(may_proceed, "without --dry-run, this would be refused");
    if !args.dry_run {
        say("No webhook or finalizer of mkhub's is left. The CRDs and their objects were kept.");
    }
    Ok(())
}

async fn has_stock_webhooks(admin: &Admin) -> Result<bool> {
    let [mutating, _] = WEBHOOK_CONFIGURATIONS;
    Ok(list(admin, mutating, "").await?.iter().any(|hooks| is_stocks(mutating, hooks)))
}

async fn list(admin: &Admin, resource: Resource, selector: &str) -> Result<Vec<Value>> {
    match admin.client.list(resource, "", selector).await {
        // Someone has deleted the CRD already.
        Err(error) if error.code() == Some(404) => Ok(Vec::new()),
        listed => listed.with_context(|| format!("cannot list the {}", resource.plural)),
    }
}

fn is_held(object: &Value, finalizer: &str) -> bool {
    object.items("/metadata/finalizers").iter().any(|name| name == finalizer)
}

/// Removes this finalizer and no other.
async fn release(admin: &Admin, resource: Resource, mut object: Value, finalizer: &str) -> Result<()> {
    let (key, began) = (key_of(&object), Instant::now());
    while is_held(&object, finalizer) {
        let others: Vec<_> =
            object.items("/metadata/finalizers").iter().filter(|name| *name != finalizer).collect();
        let metadata =
            json!({"resourceVersion": object.at("/metadata/resourceVersion"), "finalizers": others});
        match admin.client.perform(resource, &key, &Operation::Patch(json!({"metadata": metadata}))).await {
            Ok(_) | Err(Error::Status { is_missing_object: true, .. }) => break,
            Err(error) if will_pass(&error) && began.elapsed() < PATIENCE => tokio::time::sleep(PAUSE).await,
            Err(error) => return Err(error).context(format!("cannot change {} {key}", resource.kind)),
        }
        object = admin.client.get(resource, &key).await?.unwrap_or_default();
    }
    Ok(())
}

fn will_pass(error: &Error) -> bool {
    matches!(error.code(), Some(409 | 429)) || error.to_string().contains(".mkhub.dev\"")
}
