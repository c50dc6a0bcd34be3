//! A private directory and a process group that cannot outlive this process.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use super::process::Process;

/// Leads the group, and kills it when its input ends. Only this process holds the other end of that
/// pipe, and the kernel closes it however we die, so not even SIGKILL leaves a program running.
const LEADER: &str = "read -r _; kill -s KILL 0";
/// Its input ends when the leader dies. The second try covers a program that was still writing then.
const SWEEPER: &str = r#"read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

pub struct Workspace {
    directory: PathBuf,
    group: i32,
    leader: Child,
    sweeper: Child,
}

impl Workspace {
    pub fn create() -> Result<Self> {
        Self::create_in(&std::env::temp_dir())
    }

    pub fn create_in(parent: &Path) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("mkhub-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .with_context(|| format!("cannot create a directory in {}", parent.display()))?;
        let (leader_died, leader_lives) = std::io::pipe()?;
        let sweeper = shell(SWEEPER).arg(directory.path()).stdin(leader_died).spawn();
        let sweeper = sweeper.context("cannot run /bin/sh")?;
        let leader = shell(LEADER).stdin(Stdio::piped()).stdout(leader_lives).spawn();
        let leader = leader.context("cannot run /bin/sh")?;
        Ok(Self { directory: directory.keep(), group: leader.id().try_into()?, leader, sweeper })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub fn write(&self, name: &str, content: &str) -> Result<PathBuf> {
        let path = self.path(name);
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Runs `command` in the group, with its output in `<name>.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Result<Process> {
        let log_path = self.path(&format!("{name}.log"));
        let log = File::create(&log_path).with_context(|| format!("cannot write {}", log_path.display()))?;
        command.process_group(self.group).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child =
            command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        Ok(Process::new(name, child, log_path))
    }

    pub fn save_logs(&self, destination: &Path) -> Result<()> {
        fs::create_dir_all(destination)?;
        for entry in fs::read_dir(&self.directory)? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "log") {
                fs::copy(entry.path(), destination.join(entry.file_name()))?;
            }
        }
        Ok(())
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // `wait` closes the leader's input first.
        let _ = self.leader.wait();
        let _ = self.sweeper.wait();
    }
}

/// In a group of its own, so that the terminal's Ctrl-C does not reach it.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script, "mkhub-cleanup"])
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn dropping_it_kills_the_group_and_removes_the_directory() {
        let workspace = Workspace::create().unwrap();
        let file = workspace.write("token", "secret").unwrap();
        let directory = file.parent().unwrap();
        assert_eq!(fs::metadata(directory).unwrap().permissions().mode() & 0o777, 0o700);
        let sleeper = workspace.spawn("sleeper", Command::new("sleep").arg("120")).unwrap();

        drop(workspace);

        assert!(!directory.exists());
        assert_eq!(sleeper.exited().await.unwrap().code(), None, "it was not killed");
    }
}
