//! Installing the programs from conda-forge.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use indicatif::ProgressBar;

use super::KUBERNETES_VERSION;
use crate::sandbox::workspace::Workspace;

pub async fn install(micromamba: &Path, workspace: &Workspace, prefix: &Path) -> Result<()> {
    let mut command = Command::new(micromamba);
    command.args(["create", "--yes", "--override-channels", "--channel=conda-forge", "--prefix"]).arg(prefix);
    command
        .args(["kubernetes-server", "kubernetes-client"].map(|name| format!("{name}={KUBERNETES_VERSION}")));
    let process = workspace.spawn("micromamba", command.arg("etcd"))?;

    let spinner = ProgressBar::new_spinner().with_message("micromamba is installing them from conda-forge");
    spinner.enable_steady_tick(Duration::from_millis(100));
    let status = process.exited().await?;
    if status.success() { Ok(()) } else { Err(process.failure(status)) }
}
