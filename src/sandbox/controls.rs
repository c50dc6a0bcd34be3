//! What a test can do to a cluster's hubs and to its link, in either sandbox.

use std::process::ExitStatus;

use anyhow::Result;
use serde_json::Value;

use super::hubs::Replicas;
use super::kind::{Deployment, NeedsLocalSandbox, Route};
use super::relay::Relay;

pub enum Hubs {
    Local(Replicas),
    Kind(Deployment),
}

pub enum Link {
    Local(Relay),
    Kind(Route),
}

impl Hubs {
    /// Adds a replica, with `config` merged into its configuration, and returns its id once it is ready.
    /// On kind, the whole Deployment counts as one.
    /// It removes finished copies at once, so that a copy which stays is a sign of a fault.
    pub async fn start(&self, config: &Value) -> Result<u32> {
        self.start_with(config, &["--keep-finished-copies=0s"]).await
    }

    /// The same, with only these further flags for `mkhub run`.
    pub async fn start_with(&self, config: &Value, flags: &[&str]) -> Result<u32> {
        match self {
            Self::Local(replicas) => replicas.start(config, flags).await,
            Self::Kind(deployment) => deployment.start(config, flags).await,
        }
    }

    /// Adds a replica of another release, with its default flags.
    pub async fn start_binary(&self, binary: &std::path::Path, config: &Value) -> Result<u32> {
        self.local()?.start_binary(binary, config, &[]).await
    }

    /// Oldest first. Locally, they are process ids.
    pub fn ids(&self) -> Vec<u32> {
        match self {
            Self::Local(replicas) => replicas.ids(),
            Self::Kind(deployment) => Vec::from_iter(deployment.id()),
        }
    }

    pub fn kill_all(&self) {
        match self {
            Self::Local(replicas) => replicas.kill_all(),
            Self::Kind(deployment) => deployment.stop(),
        }
    }

    pub fn kill(&self, id: u32) -> Result<()> {
        self.local()?.kill(id)
    }

    pub async fn terminate(&self, id: u32) -> Result<ExitStatus> {
        self.local()?.terminate(id).await
    }

    pub fn freeze(&self, id: u32, is_frozen: bool) -> Result<()> {
        self.local()?.freeze(id, is_frozen)
    }

    pub fn webhook_port(&self) -> Result<u16> {
        Ok(self.local()?.webhook_port())
    }

    pub async fn ask(&self, path: &str) -> Result<String> {
        self.local()?.ask(path).await
    }

    pub(super) fn ensure_running(&self) -> Result<()> {
        match self {
            Self::Local(replicas) => replicas.ensure_running(),
            Self::Kind(deployment) => deployment.ensure_running(),
        }
    }

    fn local(&self) -> Result<&Replicas, NeedsLocalSandbox> {
        match self {
            Self::Local(replicas) => Ok(replicas),
            Self::Kind(_) => Err(NeedsLocalSandbox("controls a single replica")),
        }
    }
}

impl Link {
    pub fn port(&self) -> Result<u16> {
        match self {
            Self::Local(relay) => Ok(relay.port()),
            Self::Kind(_) => Err(NeedsLocalSandbox("lets a hub reach a worker on loopback").into()),
        }
    }

    /// On kind this is a stall, which the hub takes longer to notice.
    pub fn cut(&self) {
        self.change(Relay::cut, true);
    }

    pub fn stall(&self) {
        self.change(Relay::stall, true);
    }

    /// Adds latency to the requests of connections that are made from now on.
    pub fn delay(&self, delay: std::time::Duration) -> Result<()> {
        let Self::Local(relay) = self else { return Err(NeedsLocalSandbox("delays requests").into()) };
        relay.delay(delay);
        Ok(())
    }

    pub fn heal(&self) {
        self.change(Relay::heal, false);
    }

    pub(super) fn ensure_obeyed(&self) -> Result<()> {
        match self {
            Self::Local(_) => Ok(()),
            Self::Kind(route) => route.ensure_obeyed(),
        }
    }

    fn change(&self, locally: fn(&Relay), is_blocked: bool) {
        match self {
            Self::Local(relay) => locally(relay),
            Self::Kind(route) => route.set_blocked(is_blocked),
        }
    }
}
