//! The sandbox on kind: real nodes and pods, mkhub's image and manifests, and `mkhub join`.

mod command;
mod deployment;
mod images;
mod node;
mod route;

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use futures::future::try_join_all;

pub use deployment::Deployment;
pub use node::Node;
pub use route::Route;

use super::cluster::Cluster;
use super::manifests::{self, Role};
use super::objects::FEDERATION;
use super::workspace::Workspace;
use command::{kind, run};
use images::Images;

/// Removes the nodes when its input ends, which the kernel sees to however this process dies.
const SWEEPER: &str = r#"read -r _; docker rm --force --volumes "$@""#;

/// The error of a step that kind cannot offer. It says what the step does.
#[derive(Debug, thiserror::Error)]
#[error("only the local sandbox {0}")]
pub struct NeedsLocalSandbox(pub &'static str);

/// The clusters' nodes, the manager's first. Dropping it removes them.
pub struct Kind {
    nodes: Vec<(String, Node)>,
    mkhub: PathBuf,
    sweeper: Child,
}

/// The first failure of steps that have no result of their own, kept for the next health check.
#[derive(Default)]
struct Mishap(Mutex<Option<anyhow::Error>>);

impl Kind {
    pub fn new(mkhub: &Path, worker_count: usize) -> Result<Self> {
        let names =
            std::iter::once("manager".to_owned()).chain((1..=worker_count).map(|n| format!("worker{n}")));
        let nodes: Vec<_> = names.map(|name| (name.clone(), Node::named(&name))).collect();
        let mut sweeper = Command::new("/bin/sh");
        sweeper.args(["-c", SWEEPER, "mkhub-cleanup"]).args(nodes.iter().map(|(_, node)| &node.container));
        // In a group of its own, so that the terminal's Ctrl-C does not reach it.
        sweeper.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { nodes, mkhub: mkhub.to_owned(), sweeper: sweeper.spawn().context("cannot run /bin/sh")? })
    }

    /// The manager, then the workers, with the CRDs and images but no hub yet.
    pub async fn create_clusters(&self, workspace: &Workspace) -> Result<Vec<Cluster>> {
        run(kind(&["version"])).await.context("kind must be installed")?;
        let files = unpack(workspace)?;
        let images = Images::gather(&files, &self.mkhub).await.context("cannot get the images")?;
        self.create_nodes(&files, &images).await.map_err(|error| self.with_evidence(error))
    }

    async fn create_nodes(&self, files: &Path, images: &Images) -> Result<Vec<Cluster>> {
        let kubeconfigs = try_join_all(self.nodes.iter().map(|(_, node)| node.create(files, images))).await?;
        let manager_address = self.nodes.first().context("there is no manager")?.1.address().await?;
        let mut clusters = Vec::new();
        for ((name, node), kubeconfig) in self.nodes.iter().zip(kubeconfigs) {
            let role = if clusters.is_empty() { Role::Manager } else { Role::Worker };
            let (hubs, route) =
                (Deployment::new(node.clone(), role), Route::new(node.clone(), manager_address.clone()));
            clusters.push(Cluster::on_kind(name, node, &kubeconfig, node.admin_token().await?, hubs, route)?);
        }
        Ok(clusters)
    }

    /// `kubeconfig` has a context for each cluster, and the manager's is current.
    pub async fn join_workers(&self, kubeconfig: &Path) -> Result<()> {
        for (name, node) in self.nodes.iter().skip(1) {
            let mut join = Command::new(&self.mkhub);
            join.args(["join", name, "--worker-context", name, "--check", FEDERATION]);
            // The administrator's address for a worker is a port on the host, which no pod can reach.
            join.arg(format!("--server=https://{}:6443", node.address().await?));
            join.arg("--kubeconfig").arg(kubeconfig);
            run(join).await?;
        }
        Ok(())
    }

    pub fn save_evidence(&self, destination: &Path) -> Result<()> {
        self.nodes.iter().try_for_each(|(_, node)| node.save_evidence(destination))
    }

    /// Adds to a failure of the set-up where the nodes' logs have been saved.
    fn with_evidence(&self, error: anyhow::Error) -> anyhow::Error {
        match tempfile::Builder::new().prefix("mkhub-logs-").tempdir() {
            Ok(directory) if self.save_evidence(directory.path()).is_ok() => {
                error.context(format!("cannot create the clusters (logs in {})", directory.keep().display()))
            }
            _ => error.context("cannot create the clusters"),
        }
    }
}

impl Drop for Kind {
    fn drop(&mut self) {
        // `wait` closes its input first.
        let _ = self.sweeper.wait();
    }
}

impl Mishap {
    fn note(&self, outcome: Result<String>) {
        if let Err(error) = outcome {
            self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
        }
    }

    fn take(&self) -> Result<()> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }
}

fn unpack(workspace: &Workspace) -> Result<PathBuf> {
    let root = workspace.path("files");
    for (path, content) in manifests::FILES {
        let file = root.join(path);
        std::fs::create_dir_all(file.parent().unwrap_or(&root))?;
        std::fs::write(&file, content)?;
        if path.ends_with(".sh") {
            std::fs::set_permissions(&file, std::fs::Permissions::from_mode(0o700))?;
        }
    }
    Ok(root)
}
