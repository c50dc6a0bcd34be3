//! Asking a program for its version.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::OWN_PROGRAMS_HINT;
use crate::sandbox::process::isolated;

/// The first release in which a Job's `spec.managedBy` works without a feature gate.
const OLDEST_KUBERNETES: Version = Version(1, 32, 0);

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Version(u32, u32, u32);

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}.{}", self.0, self.1, self.2)
    }
}

pub async fn of(program: &Path) -> Result<Version> {
    let mut command = tokio::process::Command::from(isolated(program));
    let output = command.arg("--version").kill_on_drop(true).output().await;
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    parse(&String::from_utf8_lossy(&output.stdout))
        .with_context(|| format!("`{} --version` printed no version ({})", program.display(), output.status))
}

pub async fn of_kubernetes(program: &Path) -> Result<Version> {
    supported(program, of(program).await?)
}

pub fn etcd_reports_watch_progress(etcd: Version) -> bool {
    etcd >= Version(3, 5, 13) || (Version(3, 4, 31)..Version(3, 5, 0)).contains(&etcd)
}

fn supported(program: &Path, version: Version) -> Result<Version> {
    ensure!(
        version >= OLDEST_KUBERNETES,
        "{} is from Kubernetes {version}, and {OLDEST_KUBERNETES} or later is needed; {OWN_PROGRAMS_HINT}",
        program.display()
    );
    Ok(version)
}

fn parse(output: &str) -> Option<Version> {
    output.split_whitespace().find_map(|word| {
        let mut numbers = word.trim_start_matches('v').split(['.', '-', '+']).map(|part| part.parse().ok());
        Some(Version(numbers.next()??, numbers.next()??, numbers.next()??))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_the_programs_print() {
        assert_eq!(parse("Kubernetes v1.35.0-rc.1+abc\n"), Some(Version(1, 35, 0)));
        assert_eq!(parse("etcd Version: 3.4.16\nGo Version: go1.13.15\n"), Some(Version(3, 4, 16)));
        assert_eq!(parse("unknown flag"), None);
    }

    #[test]
    fn an_old_kubernetes_is_refused_with_the_way_out() {
        let program = Path::new("/bin/kube-apiserver");
        let error = supported(program, Version(1, 31, 4)).unwrap_err().to_string();
        assert!(
            error.contains("1.31.4, and 1.32.0 or later") && error.contains("KUBEBUILDER_ASSETS"),
            "{error}"
        );
        assert!(supported(program, Version(1, 32, 0)).is_ok());
    }
}
