//! Real Kubernetes control planes on loopback or in kind, for `mkhub demo`, `mkhub bench` and the end-to-end tests.

mod api;
mod audit;
mod certificates;
mod cluster;
mod controls;
mod etcd;
mod hubs;
mod kind;
mod kubelet;
mod manifests;
mod nodes;
pub mod objects;
mod ports;
mod process;
mod programs;
pub mod racks;
mod relay;
mod wait;
mod workspace;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::Value;

pub use api::{Api, Change};
pub use audit::{AuditLog, AuditedRequest};
pub use cluster::{Cluster, Extras};
pub use controls::{Hubs, Link};
pub use kind::NeedsLocalSandbox;
pub use kubelet::{Kubelet, LogRequest};
pub use nodes::{DEFAULT_NODE, Nodes, PodStart, REAL_SCHEDULER, RUN_SECONDS_ANNOTATION};
pub use ports::free_port;
pub use programs::Programs;
pub use relay::Relay;
pub use wait::{START_UP_PATIENCE, eventually, within};

use certificates::Certificates;
use cluster::Setup;
use etcd::Etcd;
use kind::Kind;
use manifests::Role;
use workspace::Workspace;

/// An API server that is starved of CPU while it starts gives up.
const STARTED_TOGETHER: usize = 4;

/// The name in `integrations.frameworks` of every job kind that mkhub has.
pub fn frameworks() -> Vec<&'static str> {
    crate::jobs::KINDS.iter().map(|kind| kind.framework()).collect()
}

/// A manager and its workers. Dropping it ends every process and removes every file.
pub struct Sandbox {
    pub nodes: Nodes,
    pub manager: Cluster,
    pub workers: Vec<Cluster>,
    _etcd: Option<Etcd>,
    kind: Option<Kind>,
    workspace: Arc<Workspace>,
}

impl Sandbox {
    /// Starts the control planes, with the CRDs that the binary `mkhub` prints but no hub yet.
    pub async fn start(programs: &Programs, mkhub: &Path, worker_count: usize) -> Result<Self> {
        Self::start_with(programs, mkhub, worker_count, Extras::default()).await
    }

    /// Like [`Self::start`], with `extras` on every cluster.
    pub async fn start_with(
        programs: &Programs,
        mkhub: &Path,
        worker_count: usize,
        extras: Extras<'_>,
    ) -> Result<Self> {
        Self::start_locally(programs, Setup { mkhub, is_measured: false, extras }, worker_count).await
    }

    /// Like [`Self::start`], with audit logs and without Kubernetes' own controllers.
    pub async fn start_measured(programs: &Programs, mkhub: &Path, worker_count: usize) -> Result<Self> {
        let setup = Setup { mkhub, is_measured: true, extras: Extras::default() };
        Self::start_locally(programs, setup, worker_count).await
    }

    async fn start_locally(programs: &Programs, setup: Setup<'_>, worker_count: usize) -> Result<Self> {
        let workspace = Arc::new(Workspace::create()?);
        let certificates = Certificates::write(&workspace)?;
        let etcd = Etcd::start(&workspace, programs, &certificates)?;
        let launch = |&number: &usize| {
            let (name, role) = match number {
                0 => ("manager".to_owned(), Role::Manager),
                _ => (format!("worker{number}"), Role::Worker),
            };
            Cluster::launch(&name, role, &workspace, programs, &certificates, &etcd, setup)
        };
        let crds = hubs::crds(setup.mkhub).await?;
        let mut clusters = Vec::new();
        for numbers in Vec::from_iter(0..=worker_count).chunks(STARTED_TOGETHER) {
            let batch = numbers.iter().map(launch).collect::<Result<Vec<_>>>()?;
            etcd.process
                .while_alive(try_join_all(
                    batch.iter().map(|cluster| cluster.install(&crds, setup.extras.crds)),
                ))
                .await?;
            clusters.extend(batch);
        }
        let nodes = Nodes::simulate(clusters.iter());
        let mut clusters = clusters.into_iter();
        let (manager, workers) = (clusters.next().context("there is no manager")?, clusters.collect());
        Ok(Self { nodes, manager, workers, _etcd: Some(etcd), kind: None, workspace })
    }

    /// Like [`Self::start`], on kind. The hubs will be pods, from an image of the binary `mkhub`.
    pub async fn start_on_kind(mkhub: &Path, worker_count: usize) -> Result<Self> {
        let workspace = Arc::new(Workspace::create()?);
        let kind = Kind::new(mkhub, worker_count)?;
        let clusters = kind.create_clusters(&workspace).await?;
        let nodes = Nodes::simulate(clusters.iter());
        let mut clusters = clusters.into_iter();
        let manager = clusters.next().context("there is no manager")?;
        Ok(Self { nodes, manager, workers: clusters.collect(), _etcd: None, kind: Some(kind), workspace })
    }

    /// Fails on kind, with an error that has the test skipped. `power` continues "only the local sandbox".
    pub fn require_local(&self, power: &'static str) -> Result<()> {
        ensure!(self.kind.is_none(), NeedsLocalSandbox(power));
        Ok(())
    }

    /// The manager, then the workers.
    pub fn clusters(&self) -> impl Iterator<Item = &Cluster> {
        std::iter::once(&self.manager).chain(&self.workers)
    }

    /// Starts one hub on every cluster; `config` is merged into its configuration file.
    pub async fn start_hubs(&self, config: &Value) -> Result<()> {
        try_join_all(self.clusters().map(|cluster| cluster.hubs.start(config))).await?;
        Ok(())
    }

    /// Registers every worker, through its link, under the admission check [`objects::FEDERATION`].
    pub async fn connect(&self) -> Result<()> {
        if let Some(kind) = &self.kind {
            return kind.join_workers(&self.write_file("join.kubeconfig", &self.admin_kubeconfig()?)?).await;
        }
        let api = &self.manager.api;
        let names: Vec<&str> = self.workers.iter().map(|worker| worker.name.as_str()).collect();
        for worker in &self.workers {
            api.apply(&objects::kubeconfig_secret(&worker.name, &worker.hub_kubeconfig()?)).await?;
            api.apply(&objects::multikueue_cluster(&worker.name, "Secret", &worker.name)).await?;
        }
        api.apply(&objects::multikueue_config(objects::FEDERATION, &names)).await?;
        api.apply(&objects::multikueue_check(objects::FEDERATION, objects::FEDERATION)).await?;
        for name in names {
            api.await_true("MultiKueueCluster", "", name, "Active").await?;
        }
        api.await_true("AdmissionCheck", "", objects::FEDERATION, "Active").await?;
        Ok(())
    }

    /// Writes a private file that lasts as long as the sandbox, and returns its path.
    pub fn write_file(&self, name: &str, content: &str) -> Result<std::path::PathBuf> {
        self.workspace.write(name, content)
    }

    /// An administrator's kubeconfig with one context per cluster, the manager's being current.
    pub fn admin_kubeconfig(&self) -> Result<String> {
        cluster::admin_kubeconfig(self.clusters())
    }

    /// Saves the logs in a new temporary directory, and returns its path.
    pub fn keep_logs(&self) -> Result<std::path::PathBuf> {
        let directory = tempfile::Builder::new().prefix("mkhub-logs-").tempdir()?;
        self.save_logs(directory.path())?;
        Ok(directory.keep())
    }

    /// Copies every program's log to `destination`, since the sandbox's own files go with it.
    pub fn save_logs(&self, destination: &Path) -> Result<()> {
        self.workspace.save_logs(destination)?;
        self.kind.as_ref().map_or(Ok(()), |kind| kind.save_evidence(destination))
    }
}
