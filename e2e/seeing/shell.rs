//! Running `mkhub` as a person does, and comparing what it prints with `snapshots/`.
//!
//! `MKHUB_RECORD=1` rewrites the snapshots; read the difference before committing it.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use regex::Regex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use crate::harness::MKHUB;
use crate::harness::prelude::*;

/// Only a failure waits this long.
const PATIENCE: Duration = Duration::from_secs(120);
/// A recording has nothing to wait for, so it allows this long for Events and quota to arrive.
const SETTLING: Duration = Duration::from_secs(11);
/// What differs from run to run.
const VARYING: [(&str, &str); 8] = [
    (r"case-\d+", "case-N"),
    (r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME"),
    (r"\d+[sm] ago +", "Ns ago  "),
    (r"\b\d+[sm]( {2,}|\n|\. )", "Ns$1"),
    (r"Ns {2,}", "Ns  "),
    (r"\b(job-[a-z]+)-[0-9a-f]{5}\b", "$1-xxxxx"),
    (r#"(?m)((?:pod[/ ]|^|"name": ")[a-z]+(-\d)?)-[0-9b-df-hj-np-tv-z]{5}\b"#, "$1-xxxxx"),
    (r"(UID: |JobUID: )[0-9a-f-]{36}", "${1}UID"),
];

pub struct Shell {
    kubeconfig: PathBuf,
}

/// A command that is still running.
pub struct Running {
    child: Child,
    output: BufReader<ChildStdout>,
    seen: String,
}

impl Shell {
    /// Every context is in the case's namespace.
    pub fn of_admin(t: &Case) -> Result<Self> {
        Self::new(t, "admin", json!({}))
    }

    /// Has the role `mkhub-batch-user` in the case's namespace on the manager, and no other anywhere.
    pub async fn of_batch_user(t: &Case<'_>) -> Result<Self> {
        Self::with_role(t, "dana", "mkhub-batch-user").await
    }

    /// Has only this ClusterRole, in the case's namespace on the manager.
    pub async fn with_role(t: &Case<'_>, user: &str, role: &str) -> Result<Self> {
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": role}, "subjects": [{"kind": "User", "name": user}]});
        t.manager.api.create(&objects::object("RoleBinding", &t.namespace, user, binding)).await?;
        Self::new(t, user, json!({"as": user}))
    }

    /// Has only these rules there.
    pub async fn with_rules(t: &Case<'_>, user: &str, rules: Value) -> Result<Self> {
        t.manager
            .api
            .create(&objects::object("ClusterRole", "", &t.own(user), json!({"rules": rules})))
            .await?;
        Self::with_role(t, user, &t.own(user)).await
    }

    /// Reaches the manager through its link, which a test can cut.
    pub fn behind_link(t: &Case) -> Result<Self> {
        let shell = Self::of_admin(t)?;
        let mut file: Value = serde_json::from_slice(&std::fs::read(&shell.kubeconfig)?)?;
        file["clusters"][0]["cluster"]["server"] =
            format!("https://127.0.0.1:{}", t.manager.link.port()?).into();
        std::fs::write(&shell.kubeconfig, file.to_string())?;
        Ok(shell)
    }

    fn new(t: &Case, name: &str, user: Value) -> Result<Self> {
        t.sandbox.require_local("has a fleet that looks the same each time")?;
        let mut file: Value = serde_json::from_str(&t.sandbox.admin_kubeconfig()?)?;
        for index in 0..items(&file, "/contexts").len() {
            file["contexts"][index]["context"]["namespace"] = t.namespace.as_str().into();
            json_patch::merge(&mut file["users"][index]["user"], &user);
        }
        Ok(Self { kubeconfig: t.sandbox.write_file(&t.own(name), &file.to_string())? })
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(MKHUB);
        command.args(line.split(' ')).env_clear().env("KUBECONFIG", &self.kubeconfig).kill_on_drop(true);
        command
    }

    /// The line, both streams, and the exit code unless it is 0.
    pub async fn run(&self, line: &str) -> Result<String> {
        let output = timeout(PATIENCE, self.command(line).output()).await??;
        let errors = String::from_utf8(output.stderr)?;
        Ok(transcript(line, &String::from_utf8(output.stdout)?, &errors, output.status.code()))
    }

    pub fn start(&self, line: &str) -> Result<Running> {
        let mut child = self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().context("it has no output")?);
        Ok(Running { child, output, seen: String::new() })
    }

    /// Waits until commands that change nothing print what the snapshot has.
    pub async fn shows(&self, snapshot: &str, lines: &[&str]) -> Result<()> {
        if is_recording() {
            sleep(SETTLING).await;
        }
        eventually(&format!("the output is as in {snapshot}.txt"), async || self.does(snapshot, lines).await)
            .await
    }

    /// Waits until a command that changes nothing prints each of `words`, and returns all that it printed.
    pub async fn says(&self, line: &str, words: &[&str]) -> Result<String> {
        eventually(&format!("`mkhub {line}` says {words:?}"), async || {
            let printed = self.run(line).await?;
            let (_, output) = printed.split_once('\n').unwrap_or_default();
            ensure!(words.iter().all(|word| output.contains(word)), "it says {printed}");
            Ok(output.to_owned())
        })
        .await
    }

    /// Runs the commands once.
    pub async fn does(&self, snapshot: &str, lines: &[&str]) -> Result<()> {
        let mut transcripts = Vec::new();
        for line in lines {
            transcripts.push(self.run(line).await?);
        }
        compare(snapshot, &transcripts.join("\n"))
    }
}

impl Running {
    /// Reads on to the next line with `wanted` in it.
    pub async fn await_line(&mut self, wanted: &str) -> Result<()> {
        loop {
            let start = self.seen.len();
            let read = timeout(PATIENCE, self.output.read_line(&mut self.seen)).await;
            ensure!(matches!(read, Ok(Ok(1..))), "there is no {wanted:?} after: {}", self.seen);
            if self.seen[start..].contains(wanted) {
                return Ok(());
            }
        }
    }

    /// Its exit code, its output and its errors.
    pub async fn end(mut self) -> Result<(Option<i32>, String, String)> {
        timeout(PATIENCE, self.output.read_to_string(&mut self.seen)).await??;
        let end = self.child.wait_with_output().await?;
        Ok((end.status.code(), self.seen, String::from_utf8(end.stderr)?))
    }

    /// Closes the pipe, and gives what is left of the command.
    pub fn stop_reading(self) -> Child {
        self.child
    }

    pub async fn await_remark(&mut self) -> Result<String> {
        let (errors, mut line) = (self.child.stderr.as_mut().context("it has no errors")?, String::new());
        timeout(PATIENCE, BufReader::new(errors).read_line(&mut line)).await??;
        Ok(line)
    }
}

pub fn transcript(line: &str, output: &str, errors: &str, code: Option<i32>) -> String {
    let errors: String = errors.lines().map(|line| format!("{}\n", format!("! {line}").trim_end())).collect();
    let code = if code == Some(0) { String::new() } else { format!("exit {}\n", code.unwrap_or(-1)) };
    format!("$ mkhub {line}\n{output}{errors}{code}")
}

pub fn compare(snapshot: &str, printed: &str) -> Result<()> {
    let mut printed = printed.to_owned();
    for (pattern, replacement) in VARYING {
        printed = Regex::new(pattern)?.replace_all(&printed, replacement).into_owned();
    }
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("e2e/seeing/snapshots/{snapshot}.txt"));
    if is_recording() {
        std::fs::write(&path, &printed)?;
    }
    ensure!(printed == std::fs::read_to_string(&path)?, "{snapshot}.txt differs from:\n{printed}");
    Ok(())
}

fn is_recording() -> bool {
    std::env::var_os("MKHUB_RECORD").is_some()
}
