//! `mkhub cordon` and `mkhub uncordon`: the annotations that keep jobs away from a worker.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use super::admin::{Access, block_on, object_name};
use super::join::marks;
use super::terminal::say;
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource, keys};
use crate::cluster::Client;

pub const NO_REASON: &str = "no reason given";
const LONGEST_REASON: usize = 256;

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
        let cleared = [keys::CORDON, keys::DRAIN, keys::DRAIN_AFTER, keys::OUT_OF_SERVICE]
            .map(|annotation| (annotation, None));
        targets.annotate(&client, "uncordoned", |_| cleared.to_vec()).await
    })
}

impl Args {
    /// The annotation with the reason that it is to have on this MultiKueueCluster.
    pub fn mark(&self, cluster: &Value, annotation: &'static str) -> (&'static str, Option<String>) {
        let reason = self.reason.as_deref().or(marks::annotation(cluster, annotation)).unwrap_or(NO_REASON);
        (annotation, Some(reason.to_owned()))
    }
}

impl Targets {
    pub async fn annotate(
        &self,
        client: &Client,
        done: &str,
        mut wanted: impl FnMut(&Value) -> Vec<(&'static str, Option<String>)>,
    ) -> Result<()> {
        // All are read first, so that a misspelt name changes nothing.
        let mut clusters = Vec::new();
        for name in &self.names {
            let stored = client.get(Resource::WORKER, &Key::global(name)).await?;
            clusters.push((name, stored.with_context(|| format!("there is no worker named {name}"))?));
        }
        for (name, cluster) in clusters {
            let changes: Map<_, _> = wanted(&cluster)
                .into_iter()
                .filter(|(annotation, value)| marks::annotation(&cluster, annotation) != value.as_deref())
                .map(|(annotation, value)| (annotation.to_owned(), value.into()))
                .collect();
            if changes.is_empty() {
                say(format!("{name} already {done}"));
            } else if self.dry_run {
                say(format!("{name} {done} (dry run)"));
            } else {
                let patch = json!({"metadata": {"uid": cluster.at("/metadata/uid"), "annotations": changes}});
                let outcome =
                    client.perform(Resource::WORKER, &Key::global(name), &Operation::Patch(patch)).await;
                outcome.with_context(|| format!("cannot annotate MultiKueueCluster {name}"))?;
                say(format!("{name} {done}"));
            }
        }
        Ok(())
    }
}

fn parse_reason(text: &str) -> Result<String, String> {
    let is_fit = (1..=LONGEST_REASON).contains(&text.len());
    is_fit.then(|| text.to_owned()).ok_or_else(|| format!("expected 1 to {LONGEST_REASON} bytes"))
}
