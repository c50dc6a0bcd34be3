//! Running `docker` and `kind`.

use std::process::{Command, Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

/// Long enough to pull the node image.
const DEADLINE: Duration = Duration::from_secs(15 * 60);
const LINES_SHOWN: usize = 12;

pub fn docker(arguments: &[&str]) -> Command {
    let mut command = Command::new("docker");
    command.args(arguments).stdin(Stdio::null());
    command
}

pub fn kind(arguments: &[&str]) -> Command {
    let mut command = Command::new("kind");
    // Nodes are reached with `docker exec`, so kind must not choose Podman.
    command.args(arguments).env("KIND_EXPERIMENTAL_PROVIDER", "docker").stdin(Stdio::null());
    command
}

/// What the command printed. Dropping the future ends it.
pub async fn run(command: Command) -> Result<String> {
    let title = title(&command);
    let mut command = tokio::process::Command::from(command);
    let output = tokio::time::timeout(DEADLINE, command.kill_on_drop(true).output()).await;
    judge(&title, output.with_context(|| format!("`{title}` did not end"))?)
}

pub fn run_blocking(mut command: Command) -> Result<String> {
    judge(&title(&command), command.output())
}

fn judge(title: &str, output: std::io::Result<Output>) -> Result<String> {
    let output = output.with_context(|| format!("cannot run `{title}`"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<_> = complaint.lines().collect();
    let last_lines = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n  ");
    ensure!(output.status.success(), "`{title}` failed ({}):\n  {last_lines}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn title(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}
