//! A leader and a standby on the manager.

use super::prelude::*;

/// The only one that the manifests let mkhub hold.
pub const LEASE: &str = "c1f6bfd2.kueue.x-k8s.io";

/// The older replica always leads: a standby is started only once the Lease is taken.
pub struct Pair<'a> {
    case: &'a Case<'a>,
    config: Value,
}

impl<'a> Pair<'a> {
    /// Replaces the manager's hub, until the test ends.
    pub async fn start(case: &'a Case<'a>, config: Value) -> Result<Self> {
        case.sandbox.require_local("runs replicas one by one")?;
        let election = json!({"leaderElection": {"leaderElect": true}});
        let pair = Self { case, config: merged(config, &election) };
        case.reconfigure_manager(pair.config.clone()).await?;
        pair.await_holder_other_than("").await?;
        pair.add_standby().await?;
        Ok(pair)
    }

    pub fn leader(&self) -> u32 {
        self.case.manager.hubs.ids()[0]
    }

    pub async fn holder(&self) -> Result<String> {
        let lease = self.case.manager.api.get("Lease", objects::SYSTEM_NAMESPACE, LEASE).await?;
        Ok(text(&lease, "/spec/holderIdentity").to_owned())
    }

    /// Kills the leader, waits for the standby to take over, and starts a new standby.
    pub async fn replace_leader(&self) -> Result<()> {
        let holder = self.holder().await?;
        self.case.manager.hubs.kill(self.leader())?;
        self.await_holder_other_than(&holder).await?;
        self.add_standby().await
    }

    pub async fn replace_standby(&self) -> Result<()> {
        self.case.manager.hubs.kill(self.case.manager.hubs.ids()[1])?;
        self.add_standby().await
    }

    async fn add_standby(&self) -> Result<()> {
        self.case.manager.hubs.start(&self.config).await.map(drop)
    }

    async fn await_holder_other_than(&self, former: &str) -> Result<()> {
        eventually("a new leader holds the Lease", async || {
            let holder = self.holder().await?;
            ensure!(!holder.is_empty() && holder != former, "its holder is {holder:?}");
            Ok(())
        })
        .await
    }
}
