//! `mkhub takeover`: does whichever steps of the switch from stock Kueue are safe by now.
//!
//! Old objects can be converted only while stock runs. Its webhooks may go only once mkhub's are
//! registered, or a Job created in between would start at once, past every queue.

pub(super) mod leftovers;
mod storage;

use anyhow::{Context, Result};

use self::leftovers::{CURRENT_VERSION, Survey};
use super::admin::{Selection, block_on};
use super::terminal::say;
use crate::api::Key;

#[derive(clap::Args)]
pub struct Args {
    /// Change nothing; say what would be done
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    cluster: Selection,
}

pub fn run(args: Args) -> Result<()> {
    block_on(take_over(args))
}

async fn take_over(args: Args) -> Result<()> {
    let (cluster, namespace) = (args.cluster.connect().await?, &args.cluster.namespace);
    let mut survey = Survey::take(&cluster, namespace).await?;
    for crd in &survey.unmigrated {
        let name = Key::of(crd);
        if args.dry_run {
            say(format!("would store all {name} as {CURRENT_VERSION}"));
            continue;
        }
        let count = storage::migrate(&cluster, crd).await.with_context(|| {
            format!("cannot store {name} as {CURRENT_VERSION}, for which stock Kueue must be running")
        })?;
        say(format!("stored {count} {name} as {CURRENT_VERSION}"));
    }
    if !survey.unmigrated.is_empty() {
        survey = Survey::take(&cluster, namespace).await?;
    }

    let start = if survey.mkhub.is_federation {
        "restart mkhub without --controllers federation"
    } else {
        "start mkhub"
    };
    if let Some(name) = &survey.stock_deployment {
        say(format!("Next, stop stock Kueue: kubectl -n {namespace} scale deployment {name} --replicas=0"));
        say(format!("Then {start}, and repeat this command."));
    } else if !survey.mkhub.is_whole {
        say(format!(
            "mkhub has not registered its webhooks. Next, stop stock Kueue, {start}, and repeat this command."
        ));
    } else {
        for leftover in &survey.leftovers {
            if !args.dry_run {
                leftover.remove(&cluster).await?;
            }
            say(format!("{} {leftover}", if args.dry_run { "would remove" } else { "removed" }));
        }
        if !args.dry_run || survey.leftovers.is_empty() {
            say("Nothing of stock Kueue's is in mkhub's way.");
        }
    }
    Ok(())
}
