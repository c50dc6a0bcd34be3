//! `mkhub uninstall`: removes what mkhub itself put in a cluster and would block it afterwards.

mod obstacles;
mod workers;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;

use super::admin::{Admin, Selection, block_on, is_held};
use super::presence::Presence;
use super::takeover::leftovers::is_stocks;
use super::terminal::say;
use crate::api::{Key, Resource, keys};
use crate::config::{FEDERATION_NAME, LeaderElection};
use crate::overview::counted;
use crate::runtime::{
    EXTERNAL_SERVICE, SERVED_GROUPS, WEBHOOK_CONFIGURATIONS, WEBHOOK_NAME, is_registered_by_mkhub,
};

/// Each kind, with a selector for the objects that may have the finalizer. Stock Kueue uses these too.
const FINALIZED: [(Resource, &str, &str); 5] = [
    (Resource::WORKLOAD, "", keys::IN_USE),
    (Resource::CLUSTER_QUEUE, "", keys::IN_USE),
    (Resource::FLAVOR, "", keys::IN_USE),
    (Resource::CHECK, "", keys::IN_USE),
    (Resource::POD, keys::MANAGED, keys::MANAGED),
];
const IN_FLIGHT: usize = 16;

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
    /// Stock Kueue is installed again, and takes over the jobs and its own finalizers
    #[arg(long)]
    to_kueue: bool,
}

pub fn run(args: Args) -> Result<()> {
    block_on(uninstall(&args))
}

async fn uninstall(args: &Args) -> Result<()> {
    let admin = args.cluster.connect().await?;
    let mkhub = Presence::read(&admin).await?;
    // Then the default Lease and the finalizers are stock Kueue's.
    let is_beside_stock = (args.to_kueue || !mkhub.is_whole) && has_stock_webhooks(&admin).await?;
    ensure!(is_beside_stock || !args.to_kueue, "stock Kueue's webhooks are not here; install it first");
    let leases = [Some(&*args.lease).filter(|_| !is_beside_stock), Some(FEDERATION_NAME)];
    let mut obstacles =
        obstacles::controllers(&admin, &args.cluster.namespace, leases.into_iter().flatten()).await?;
    if !args.to_kueue {
        obstacles.extend(obstacles::stranded_jobs(&admin.list_all(Resource::WORKLOAD, "").await?));
    }
    obstacles.iter().for_each(say);
    let may_proceed = obstacles.is_empty() || args.force;
    ensure!(may_proceed || args.dry_run, "nothing was changed; --force goes on regardless");

    // The APIServices go first, as they keep every namespace from being deleted.
    let services = SERVED_GROUPS.map(|group| (Resource::API_SERVICE, Key::global(group.api_service())));
    let external = (Resource::SERVICE, Key::new(&args.cluster.namespace, EXTERNAL_SERVICE));
    for (resource, key) in services.into_iter().chain([external]) {
        args.remove(&admin, resource, &key, is_registered_by_mkhub).await?;
    }
    // The webhooks would refuse the changes to finalizers.
    for name in [WEBHOOK_NAME, FEDERATION_NAME] {
        for resource in WEBHOOK_CONFIGURATIONS {
            args.remove(&admin, resource, &Key::global(name), |_| true).await?;
        }
    }
    if is_beside_stock {
        say("Stock Kueue's finalizers stay.");
    }
    // A worker that goes back to Kueue keeps its manager, whose hub removes the finalizer of its copies.
    let own = [keys::STOP_COPIES].into_iter().chain((!args.to_kueue).then_some(keys::KEEP_RESULT));
    let own = own.map(|finalizer| (Resource::WORKLOAD, "", finalizer));
    for (resource, selector, finalizer) in FINALIZED.into_iter().filter(|_| !is_beside_stock).chain(own) {
        args.release_all(&admin, resource, admin.list_all(resource, selector).await?, finalizer, "").await?;
    }
    let place = if workers::tidy(args, &admin).await? { "" } else { " in this cluster" };
    ensure!(may_proceed, "without --dry-run, this would be refused");
    if !args.dry_run {
        say(format!(
            "No webhook or finalizer of this mkhub's is left{place}. The CRDs and their objects were kept."
        ));
    }
    Ok(())
}

impl Args {
    fn verb(&self) -> &'static str {
        if self.dry_run { "Would remove" } else { "Removed" }
    }

    async fn remove(
        &self,
        cluster: &Admin,
        resource: Resource,
        key: &Key,
        is_own: fn(&Value) -> bool,
    ) -> Result<()> {
        if let Some(object) = cluster.client.get(resource, key).await?.filter(is_own) {
            if !self.dry_run {
                cluster.delete(resource, &object).await?;
            }
            say(format!("{} {} {key}", self.verb(), resource.kind));
        }
        Ok(())
    }

    async fn release_all(
        &self,
        cluster: &Admin,
        resource: Resource,
        mut objects: Vec<Value>,
        finalizer: &str,
        place: &str,
    ) -> Result<()> {
        objects.retain(|object| is_held(object, finalizer));
        let count = objects.len();
        if !self.dry_run {
            let releases =
                futures::stream::iter(objects).map(|object| cluster.release(resource, object, finalizer));
            releases.buffer_unordered(IN_FLIGHT).try_collect::<()>().await?;
        }
        if count > 0 {
            say(format!(
                "{} the finalizer {finalizer} of {}{place}",
                self.verb(),
                counted(count, resource.kind)
            ));
        }
        Ok(())
    }
}

async fn has_stock_webhooks(admin: &Admin) -> Result<bool> {
    let [mutating, _] = WEBHOOK_CONFIGURATIONS;
    Ok(admin.list_all(mutating, "").await?.iter().any(|hooks| is_stocks(mutating, hooks)))
}
