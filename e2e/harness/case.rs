//! One test's share of the federation.

use std::path::Path;

use multikueue_hub::sandbox::Sandbox;

use super::prelude::*;

/// A fresh namespace on a manager and its workers `a` and `b`. Cluster-wide objects take its name as a prefix.
pub struct Case<'a> {
    pub sandbox: &'a Sandbox,
    pub namespace: String,
    pub manager: &'a Cluster,
    pub a: &'a Cluster,
    pub b: &'a Cluster,
    /// Per cluster, so that [`Self::tidy`] can tell whose hubs the test has replaced.
    original_hubs: Vec<Vec<u32>>,
}

impl<'a> Case<'a> {
    pub async fn new(sandbox: &'a Sandbox, namespace: String) -> Result<Self> {
        sandbox.manager.open_namespace(&namespace).await?;
        Ok(Self {
            sandbox,
            namespace,
            manager: &sandbox.manager,
            a: &sandbox.workers[0],
            b: &sandbox.workers[1],
            original_hubs: sandbox.clusters().map(|cluster| cluster.hubs.ids()).collect(),
        })
    }

    /// A name for a cluster-wide object that no other test uses.
    pub fn own(&self, name: &str) -> String {
        format!("{}-{name}", self.namespace)
    }

    /// Replaces the manager's hub with one that has `config`, until the test ends.
    pub async fn reconfigure_manager(&self, config: Value) -> Result<()> {
        self.manager.hubs.kill_all();
        self.manager.hubs.start(&config).await.map(drop)
    }

    /// The same for every cluster's.
    pub async fn reconfigure_all(&self, config: Value) -> Result<()> {
        self.sandbox.require_local("replaces every hub")?;
        self.sandbox.clusters().for_each(|cluster| cluster.hubs.kill_all());
        self.sandbox.start_hubs(&config).await
    }

    /// Waits until an object of the manager has `Active` with that status and reason; returns its message.
    pub async fn await_active(&self, kind: &str, name: &str, status: bool, reason: &str) -> Result<String> {
        let namespace = if kind == "LocalQueue" { &self.namespace } else { "" };
        eventually(&format!("{kind} {name} has Active={status} because {reason}"), async || {
            let object = self.manager.api.get(kind, namespace, name).await?;
            let active = condition(&object, "Active");
            ensure!(is_true(&object, "Active") == status && active["reason"] == reason, "it has {active}");
            Ok(text(active, "/message").to_owned())
        })
        .await
    }

    /// Waits until the hub names `cause` for failing to reach a worker. The message follows the latest attempt.
    pub async fn await_unreachable(&self, worker: &str, cause: &str) -> Result<()> {
        eventually(&format!("the connection to {worker} fails with {cause:?}"), async || {
            let cluster = self.manager.api.get("MultiKueueCluster", "", worker).await?;
            let active = condition(&cluster, "Active");
            let has_failed = active["status"] == "False" && active["reason"] == "ClientConnectionFailed";
            ensure!(has_failed && text(active, "/message").contains(cause), "it has {active}");
            Ok(())
        })
        .await
    }

    /// Waits until the manager has an Event with each of `reasons` about an object of that kind.
    /// Returns all the Events about that kind.
    pub async fn await_events(&self, kind: &str, reasons: &[&str]) -> Result<Vec<Value>> {
        eventually(&format!("the {kind} has the Events {reasons:?}"), async || {
            let mut events = self.manager.api.list("Event", &self.namespace).await?;
            events.retain(|event| event["involvedObject"]["kind"] == kind);
            let seen: Vec<_> = events.iter().map(|event| text(event, "/reason")).collect();
            ensure!(reasons.iter().all(|reason| seen.contains(reason)), "it has {seen:?}");
            Ok(events)
        })
        .await
    }

    pub async fn save_evidence(&self, directory: &Path) -> Result<()> {
        self.sandbox.save_logs(directory)?;
        for cluster in self.sandbox.clusters() {
            let mut dump = json!({});
            for kind in ["Job", "Workload", "Pod", "Event", "LocalQueue"] {
                dump[kind] = cluster.api.list(kind, &self.namespace).await?.into();
            }
            for kind in ["ClusterQueue", "AdmissionCheck", "MultiKueueCluster"] {
                dump[kind] = cluster.api.list(kind, "").await?.into();
            }
            std::fs::write(directory.join(format!("{}.json", cluster.name)), format!("{dump:#}"))?;
        }
        Ok(())
    }

    pub(super) async fn tidy(&self) -> Result<()> {
        self.sandbox.nodes.finish_pods_after(None);
        for (cluster, original) in self.sandbox.clusters().zip(&self.original_hubs) {
            cluster.link.heal();
            if cluster.hubs.ids() != *original || cluster.ensure_running().is_err() {
                cluster.hubs.kill_all();
                // Or the next leader would wait for a killed one's Lease to run out.
                for lease in cluster.api.list("Lease", objects::SYSTEM_NAMESPACE).await? {
                    cluster
                        .api
                        .delete("Lease", objects::SYSTEM_NAMESPACE, text(&lease, "/metadata/name"))
                        .await?;
                }
                cluster.hubs.start(&json!({})).await?;
            }
        }
        for kind in ["CronJob", "Deployment", "StatefulSet", "Job", "Pod", "Workload"] {
            self.manager.api.delete_all(kind, &self.namespace).await?;
        }
        self.sandbox.connect().await?;
        // A Workload that stayed would fail some later test that looks at the whole fleet.
        eventually("no Workload is left", async || {
            self.manager.ensure_none("Workload", &self.namespace).await
        })
        .await
    }
}
