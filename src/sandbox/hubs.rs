//! The `mkhub run` replicas of one cluster.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::manifests::Role;
use super::objects::{SYSTEM_NAMESPACE, merged};
use super::ports::free_port;
use super::process::{Process, isolated};
use super::relay::Relay;
use super::wait::eventually;
use super::workspace::Workspace;

pub struct Replicas {
    cluster: String,
    role: Role,
    binary: PathBuf,
    kubeconfig: PathBuf,
    /// Stands in for a Service: one webhook address, whichever replica is alive.
    service: Relay,
    replicas: Mutex<Vec<Replica>>,
    workspace: Arc<Workspace>,
}

struct Replica {
    process: Arc<Process>,
    health_port: u16,
    webhook_port: u16,
}

impl Replicas {
    pub(super) fn new(
        cluster: &str,
        role: Role,
        binary: &Path,
        kubeconfig: &Path,
        workspace: &Arc<Workspace>,
    ) -> Result<Self> {
        Ok(Self {
            cluster: cluster.to_owned(),
            role,
            binary: binary.to_owned(),
            kubeconfig: kubeconfig.to_owned(),
            service: Relay::start(Vec::new())?,
            replicas: Mutex::default(),
            workspace: workspace.clone(),
        })
    }

    /// Adds a replica, with `config` merged into its configuration, and returns its process id once it is ready.
    pub async fn start(&self, config: &Value, flags: &[&str]) -> Result<u32> {
        self.start_binary(&self.binary, config, flags).await
    }

    pub async fn start_binary(&self, binary: &Path, config: &Value, flags: &[&str]) -> Result<u32> {
        let (health_port, webhook_port) = (free_port()?, free_port()?);
        let name = format!("{}-mkhub-{}", self.cluster, jiff::Timestamp::now().strftime("%H%M%S%.6f"));
        let on_loopback = json!({
            "namespace": SYSTEM_NAMESPACE,
            "leaderElection": {"leaderElect": false},
            "health": {"healthProbeBindAddress": format!("127.0.0.1:{health_port}")},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": webhook_port},
            "integrations": {"frameworks": ["batch/job"]},
        });
        let base = merged(self.role.config()?, &on_loopback);
        let config = self.workspace.write(&format!("{name}.json"), &format!("{:#}", merged(base, config)))?;
        let mut command = isolated(binary);
        command.arg("run").args(flags).arg("--config").arg(config).arg("--kubeconfig").arg(&self.kubeconfig);
        command.arg(format!("--webhook-url=https://127.0.0.1:{}", self.service.port()));
        let process = Arc::new(self.workspace.spawn(&name, &mut command)?);
        self.change(|replicas| {
            replicas.push(Replica { process: process.clone(), health_port, webhook_port })
        });

        let ready = format!("mkhub is ready on {}", self.cluster);
        process.while_alive(eventually(&ready, async || ask(health_port, "/readyz").await)).await?;
        Ok(process.id())
    }

    /// The replicas' process ids, oldest first.
    pub fn ids(&self) -> Vec<u32> {
        self.replicas().iter().map(|replica| replica.process.id()).collect()
    }

    /// Ends a replica with SIGKILL.
    pub fn kill(&self, id: u32) -> Result<()> {
        self.remove(id)?.signal(Signal::KILL)
    }

    /// Stops a replica in its tracks, or lets it go on, as a paused machine would.
    pub fn freeze(&self, id: u32, is_frozen: bool) -> Result<()> {
        let replicas = self.replicas();
        let replica =
            replicas.iter().find(|replica| replica.process.id() == id).context("no such replica")?;
        replica.process.signal(if is_frozen { Signal::STOP } else { Signal::CONT })
    }

    /// The port on which the API server reaches the webhooks.
    pub fn webhook_port(&self) -> u16 {
        self.service.port()
    }

    /// What the oldest replica serves at `path` of its health address.
    pub async fn ask(&self, path: &str) -> Result<String> {
        let port = self.replicas().first().context("no replica runs")?.health_port;
        ask(port, path).await
    }

    pub fn kill_all(&self) {
        self.change(Vec::clear);
    }

    /// Sends a replica SIGTERM and waits for it to end.
    pub async fn terminate(&self, id: u32) -> Result<ExitStatus> {
        let process = self.remove(id)?;
        process.signal(Signal::TERM)?;
        eventually("mkhub ends after SIGTERM", async || process.exited().await).await
    }

    pub(super) fn ensure_running(&self) -> Result<()> {
        self.replicas().iter().try_for_each(|replica| replica.process.ensure_running())
    }

    fn remove(&self, id: u32) -> Result<Arc<Process>> {
        self.change(|replicas| {
            let index = replicas.iter().position(|replica| replica.process.id() == id);
            Ok(replicas.remove(index.context("no such replica")?).process)
        })
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Vec<Replica>) -> T) -> T {
        let mut replicas = self.replicas();
        let outcome = edit(&mut replicas);
        // Oldest first, so that a replica which is still starting serves only when there is no other.
        self.service.set_targets(replicas.iter().map(|replica| replica.webhook_port).collect());
        outcome
    }

    fn replicas(&self) -> MutexGuard<'_, Vec<Replica>> {
        self.replicas.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) async fn crds(binary: &Path) -> Result<Vec<Value>> {
    let output =
        tokio::process::Command::from(isolated(binary)).arg("crds").kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {}", binary.display()))?;
    ensure!(output.status.success(), "`mkhub crds` failed: {}", String::from_utf8_lossy(&output.stderr));
    serde_saphyr::from_multiple(str::from_utf8(&output.stdout)?)
        .context("cannot read what `mkhub crds` printed")
}

async fn ask(port: u16, path: &str) -> Result<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).await?;
    stream
        .write_all(format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n").as_bytes())
        .await?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await?;
    let (_, body) = reply.split_once("\r\n\r\n").unwrap_or_default();
    ensure!(reply.starts_with("HTTP/1.1 200"), "{path} says: {body}");
    Ok(body.to_owned())
}
