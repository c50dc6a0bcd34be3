//! What is done to a whole fleet. Each thing is done once for all tests, since it costs a restart or a timeout.

use multikueue_hub::sandbox::Sandbox;

use super::Fleet;
use super::prelude::*;

/// A fleet goes through these in order, and leaves out those that no test needs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    /// Nothing has been disturbed. Finished copies are removed at once.
    Calm,
    /// The manager has been restored from a backup in which the open Workloads had no status yet.
    Restored,
    /// The link to the worker `b` is cut, and jobs fail over.
    WorkerLost,
    WorkerBack,
    /// The manager keeps finished copies, as it does by default.
    KeepingCopies,
}

impl Phase {
    pub const ALL: [Self; 5] =
        [Self::Calm, Self::Restored, Self::WorkerLost, Self::WorkerBack, Self::KeepingCopies];

    /// `spaces` belong to the tests that have a stage in this phase.
    pub(super) async fn enter(self, fleet: Fleet, sandbox: &Sandbox, spaces: &[&Space<'_>]) -> Result<()> {
        let (hubs, link_to_b) = (&sandbox.manager.hubs, &sandbox.workers[1].link);
        link_to_b.heal();
        match self {
            Self::Calm | Self::WorkerBack => {}
            Self::Restored => {
                hubs.kill_all();
                erase_statuses(&sandbox.manager, spaces).await?;
                hubs.start(&fleet.config()).await?;
            }
            Self::WorkerLost => link_to_b.cut(),
            Self::KeepingCopies => {
                hubs.kill_all();
                hubs.start_with(&fleet.config(), &[]).await?;
            }
        }
        Ok(())
    }
}

async fn erase_statuses(manager: &Cluster, spaces: &[&Space<'_>]) -> Result<()> {
    // With the hub down, its webhooks would refuse every write. It registers them again when it starts.
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        manager.api.delete(kind, "", "mkhub").await?;
    }
    for space in spaces {
        for workload in space.open_workloads().await? {
            let fields = workload["status"].as_object().context("a Workload has no status")?.keys();
            let blank = json!({"status": Value::from_iter(fields.map(|field| (field.clone(), Value::Null)))});
            // The API server takes a moment to notice that the webhooks have gone.
            eventually("a Workload's status is erased", async || {
                manager.api.patch("Workload", &workload, &blank).await
            })
            .await?;
        }
    }
    Ok(())
}
