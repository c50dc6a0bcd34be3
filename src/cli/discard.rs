//! `mkhub discard`: has the hub remove running copies that the manager has no record of.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::admin::{Access, block_on, object_name};
use super::terminal::say;
use crate::api::{Key, MultiKueueCluster, Operation, Resource, Unaccounted, keys};

#[derive(clap::Args)]
pub struct Args {
    /// The worker's name on the manager
    #[arg(value_parser = object_name)]
    cluster: String,
    /// The copies, as `status` lists them
    #[arg(value_name = "NAMESPACE/NAME", required_unless_present = "all", value_parser = parse_key)]
    copies: Vec<Key>,
    /// Every copy that is listed now
    #[arg(long, conflicts_with = "copies")]
    all: bool,
    /// Change nothing; say what would be done
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    manager: Access,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let (client, name) = (args.manager.connect().await?.client, &args.cluster);
        let stored = client.get(Resource::WORKER, &Key::global(name)).await?;
        let cluster: MultiKueueCluster =
            serde_json::from_value(stored.with_context(|| format!("there is no worker named {name}"))?)?;
        let Unaccounted { count, listed } = Unaccounted::of(&cluster);
        for key in &args.copies {
            ensure!(listed.iter().any(|copy| copy.key == *key), "{name} lists no unaccounted copy {key}");
        }
        if listed.is_empty() {
            say(format!("{name} lists no unaccounted copy"));
            return Ok(());
        }
        let (chosen, others): (Vec<_>, Vec<_>) =
            listed.iter().partition(|copy| args.all || args.copies.contains(&copy.key));
        let earlier = others.iter().filter(|copy| cluster.discarded().any(|uid| uid == copy.uid));
        let uids = Vec::from_iter(chosen.iter().chain(earlier).map(|copy| &*copy.uid)).join(",");
        if !args.dry_run {
            let patch =
                json!({"metadata": {"uid": cluster.metadata.uid, "annotations": {keys::DISCARD: uids}}});
            let outcome =
                client.perform(Resource::WORKER, &Key::global(name), &Operation::Patch(patch)).await;
            outcome.with_context(|| format!("cannot annotate MultiKueueCluster {name}"))?;
        }
        for copy in chosen {
            let mode = if args.dry_run { " (dry run)" } else { "" };
            say(format!("{} {} on {name} marked for removal{mode}", copy.kind, copy.key));
        }
        if args.all && count > listed.len() {
            say(format!(
                "{} more will be listed once these are gone; repeat this then",
                count - listed.len()
            ));
        }
        Ok(())
    })
}

fn parse_key(text: &str) -> Result<Key, &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("expected NAMESPACE/NAME")?;
    Ok(Key::new(object_name(namespace)?, object_name(name)?))
}
