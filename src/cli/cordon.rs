//! `mkhub cordon` and `mkhub uncordon`.

use anyhow::Result;
use serde_json::Value;

use super::admin::{Access, block_on, object_name};
use super::terminal::say;
use crate::api::keys;
use crate::cluster::Client;
use crate::user::cordon::{self, CLEARED, Mark, Marking, parse_reason};

#[derive(clap::Args)]
pub struct Args {
    /// Why; `status` and `explain` show it [default: as before]
    #[arg(long, value_name = "TEXT", value_parser = parse_reason)]
    pub reason: Option<String>,
    #[command(flatten)]
    pub targets: Targets,
}

#[derive(clap::Args)]
pub struct Targets {
    /// The workers' names on the manager
    #[arg(value_name = "NAME", required = true, value_parser = object_name)]
    pub names: Vec<String>,
    /// Change nothing; say what would be done
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub manager: Access,
}

pub fn run(args: Args) -> Result<()> {
    block_on(async {
        let client = args.targets.manager.connect().await?.client;
        args.targets.annotate(&client, "cordoned", |cluster| vec![args.mark(cluster, keys::CORDON)]).await
    })
}

pub fn undo(targets: Targets) -> Result<()> {
    block_on(async {
        let client = targets.manager.connect().await?.client;
        targets.annotate(&client, "uncordoned", |_| CLEARED.to_vec()).await
    })
}

impl Args {
    /// The annotation with the reason that it is to have on this MultiKueueCluster.
    pub fn mark(&self, cluster: &Value, annotation: &'static str) -> Mark {
        cordon::mark(cluster, annotation, self.reason.as_deref())
    }
}

impl Targets {
    pub async fn annotate(
        &self,
        client: &Client,
        done: &str,
        mut wanted: impl FnMut(&Value) -> Vec<Mark>,
    ) -> Result<()> {
        // All are read first, so that a misspelt name changes nothing.
        let mut clusters = Vec::new();
        for name in &self.names {
            clusters.push((name, cordon::read_worker(client, name).await?));
        }
        for (name, cluster) in clusters {
            match Marking::of(&cluster, wanted(&cluster)) {
                None => say(format!("{name} already {done}")),
                Some(_) if self.dry_run => say(format!("{name} {done} (dry run)")),
                Some(marking) => {
                    marking.apply(client).await?;
                    say(format!("{name} {done}"));
                }
            }
        }
        Ok(())
    }
}
