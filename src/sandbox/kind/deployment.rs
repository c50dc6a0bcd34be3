//! The hubs of a kind cluster: the Deployment that `manifests/` installs.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::command::{run, run_blocking};
use super::images::MKHUB_TAG;
use super::node::{FILES, Node};
use super::{Mishap, NeedsLocalSandbox};
use crate::sandbox::manifests::Role;
use crate::sandbox::objects::{SYSTEM_NAMESPACE, merged};

pub struct Deployment {
    node: Node,
    role: Role,
    /// Odd while the pods run. It grows with every start and stop.
    generation: AtomicU32,
    mishap: Mishap,
}

impl Deployment {
    pub(super) fn new(node: Node, role: Role) -> Self {
        Self { node, role, generation: AtomicU32::new(0), mishap: Mishap::default() }
    }

    /// Installs mkhub with `config` merged into its configuration, and waits until both replicas are ready.
    pub async fn start(&self, config: &Value, flags: &[&str]) -> Result<u32> {
        ensure!(self.id().is_none(), NeedsLocalSandbox("adds one replica"));
        let id = self.generation.fetch_add(1, Relaxed) + 1;
        let folder = format!("manifests/{}", self.role.folder());
        let args = [&["run"], flags].concat();
        let patch = json!([{"op": "add", "path": "/spec/template/spec/containers/0/args", "value": args}]);
        let overlay = json!({
            "resources": [format!("../{folder}")],
            "images": [{"name": "mkhub", "newTag": MKHUB_TAG}],
            "patches": [{"target": {"kind": "Deployment"}, "patch": patch.to_string()}],
        });
        self.write(&format!("{folder}/config.yaml"), &merged(self.role.config()?, config)).await?;
        self.write("overlay/kustomization.yaml", &overlay).await?;
        // Forced, to undo the scaling in `stop`.
        run(self.node.kubectl(&format!("apply --server-side --force-conflicts -k {FILES}/overlay"))).await?;
        run(self.kubectl("rollout status deployment/mkhub --timeout=5m")).await?;
        Ok(id)
    }

    /// Tells one start from another.
    pub fn id(&self) -> Option<u32> {
        Some(self.generation.load(Relaxed)).filter(|generation| generation % 2 == 1)
    }

    /// Returns once the pods are gone.
    pub fn stop(&self) {
        if self.id().is_some() {
            self.generation.fetch_add(1, Relaxed);
            self.mishap.note(run_blocking(self.kubectl("scale deployment/mkhub --replicas=0")));
            self.mishap.note(run_blocking(self.kubectl("wait --for=delete pods --all --timeout=2m")));
        }
    }

    pub fn ensure_running(&self) -> Result<()> {
        self.mishap.take()?;
        let restarts = "get pods --output=jsonpath={.items[*].status.containerStatuses[*].restartCount}";
        let restarts = run_blocking(self.kubectl(restarts))?;
        ensure!(
            restarts.split_whitespace().all(|count| count == "0"),
            "mkhub restarted on {}",
            self.node.container
        );
        Ok(())
    }

    async fn write(&self, file: &str, content: &Value) -> Result<String> {
        let mut command = self.node.exec("sh -c");
        command.args([
            r#"mkdir -p "${0%/*}" && printf %s "$1" >"$0""#,
            &format!("{FILES}/{file}"),
            &content.to_string(),
        ]);
        run(command).await
    }

    fn kubectl(&self, line: &str) -> std::process::Command {
        self.node.kubectl(&format!("-n {SYSTEM_NAMESPACE} {line}"))
    }
}
