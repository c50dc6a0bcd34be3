//! Which of mkhub's two set-ups a cluster has, going by the webhooks that each registers.

use anyhow::{Context, Result};

use super::admin::Admin;
use crate::api::Key;
use crate::config::FEDERATION_NAME;
use crate::runtime::{WEBHOOK_CONFIGURATIONS, WEBHOOK_NAME};

#[derive(Clone, Copy, Default)]
pub struct Presence {
    /// mkhub with all its controllers.
    pub is_whole: bool,
    /// `--controllers federation`, which leaves the queueing to stock Kueue.
    pub is_federation: bool,
}

impl Presence {
    pub async fn read(cluster: &Admin) -> Result<Self> {
        let has_both = async |name| {
            for resource in WEBHOOK_CONFIGURATIONS {
                let stored = cluster.client.get(resource, &Key::global(name)).await;
                if stored.context("cannot read the webhook configurations")?.is_none() {
                    return Ok(false);
                }
            }
            anyhow::Ok(true)
        };
        Ok(Self { is_whole: has_both(WEBHOOK_NAME).await?, is_federation: has_both(FEDERATION_NAME).await? })
    }
}
