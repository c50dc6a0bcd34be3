//! One child process and its log.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};

const LOG_LINES_SHOWN: usize = 8;

/// A command that sees little of our environment: a proxy setting would send loopback traffic astray,
/// and etcd reads `ETCD_*` as flags.
pub fn isolated(program: &Path) -> Command {
    const KEPT: [&str; 5] = ["PATH", "HOME", "LD_LIBRARY_PATH", "RUST_LOG", "RUST_BACKTRACE"];
    let mut command = Command::new(program);
    command.env_clear().envs(KEPT.iter().filter_map(|key| Some((key, std::env::var_os(key)?))));
    // Older releases of etcd refuse to start on ARM without this.
    if cfg!(target_arch = "aarch64") {
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command
}

/// Killed and reaped when dropped.
pub struct Process {
    name: String,
    child: Mutex<Child>,
    log: PathBuf,
}

impl Process {
    pub(super) fn new(name: &str, child: Child, log: PathBuf) -> Self {
        Self { name: name.to_owned(), child: Mutex::new(child), log }
    }

    pub fn id(&self) -> u32 {
        self.child().id()
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        let mut child = self.child();
        // Once reaped, the id may belong to another process.
        if child.try_wait()?.is_none() {
            kill_process(Pid::from_child(&child), signal)?;
        }
        Ok(())
    }

    pub async fn exited(&self) -> Result<ExitStatus> {
        loop {
            if let Some(status) = self.child().try_wait()? {
                return Ok(status);
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub fn ensure_running(&self) -> Result<()> {
        let status = self.child().try_wait()?;
        status.map_or(Ok(()), |status| Err(self.failure(status)))
    }

    /// Runs `work`, but fails at once if this process ends, so that nobody waits for a dead server.
    pub async fn while_alive<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            status = self.exited() => Err(self.failure(status?)),
            result = work => result,
        }
    }

    pub fn failure(&self, status: ExitStatus) -> anyhow::Error {
        let log = std::fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let mut last_lines: Vec<&str> = log.lines().rev().take(LOG_LINES_SHOWN).collect();
        last_lines.reverse();
        anyhow!("{} ended ({status}); its last output was:\n  {}", self.name, last_lines.join("\n  "))
    }

    fn child(&self) -> MutexGuard<'_, Child> {
        self.child.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = self.child();
        let _ = child.kill();
        let _ = child.wait();
    }
}
