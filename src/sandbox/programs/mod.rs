//! Finding etcd, kube-apiserver and kube-controller-manager, or fetching them.

mod cache;
mod download;
mod micromamba;
mod version;

use std::env;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The release that is fetched when none is installed.
const KUBERNETES_VERSION: &str = "1.34.3";
const NAMES: [&str; 3] = ["etcd", "kube-apiserver", "kube-controller-manager"];
const SCHEDULER: &str = "kube-scheduler";
const OWN_PROGRAMS_HINT: &str =
    "set KUBEBUILDER_ASSETS to a directory that holds etcd, kube-apiserver and kube-controller-manager";

pub struct Programs {
    /// The API server's version, such as `1.34.3`.
    pub version: String,
    pub(super) etcd: PathBuf,
    pub(super) api_server: PathBuf,
    pub(super) controller_manager: PathBuf,
    /// Without this, the API server's `WatchList` feature ends a watch from no version at once.
    pub(super) etcd_reports_watch_progress: bool,
}

impl Programs {
    /// Takes the programs from `$KUBEBUILDER_ASSETS` and `PATH`, or else from the cache, filling it if need be.
    pub async fn locate() -> Result<Self> {
        let directories = search_path();
        let [etcd, api_server, controller_manager] = match find_all(&directories) {
            Some(programs) => programs,
            None => {
                let cached = fetch(&directories).await?;
                find_all(&[cached.join("bin")]).with_context(|| incomplete(&cached))?
            }
        };
        let (version, _, etcd_version) = tokio::try_join!(
            version::of_kubernetes(&api_server),
            version::of_kubernetes(&controller_manager),
            version::of(&etcd),
        )?;
        Ok(Self {
            version: version.to_string(),
            etcd,
            api_server,
            controller_manager,
            etcd_reports_watch_progress: version::etcd_reports_watch_progress(etcd_version),
        })
    }

    /// Likewise. Only some tests need it.
    pub(super) async fn locate_scheduler() -> Result<PathBuf> {
        let directories = search_path();
        if let Some(program) = find(SCHEDULER, &directories) {
            return Ok(program);
        }
        let cached = fetch(&directories).await?;
        find(SCHEDULER, &[cached.join("bin")]).with_context(|| incomplete(&cached))
    }

    /// A kubectl that came with the programs, where the user has none on `PATH`.
    pub fn kubectl_off_path(&self) -> Option<PathBuf> {
        let path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        find("kubectl", &[self.api_server.parent()?.to_owned()]).filter(|_| find("kubectl", &path).is_none())
    }
}

/// Returns the entry of the cache.
async fn fetch(directories: &[PathBuf]) -> Result<PathBuf> {
    let entry = cache::directory()?.join(format!("kubernetes-{KUBERNETES_VERSION}-{}", env::consts::ARCH));
    let filled = cache::ensure(&entry, async |workspace, prefix| match find("micromamba", directories) {
        Some(program) => micromamba::install(&program, workspace, prefix).await,
        None => download::Releases::official(env::consts::OS, env::consts::ARCH)?.install(prefix).await,
    });
    filled.await.with_context(|| format!("cannot get Kubernetes (to use your own, {OWN_PROGRAMS_HINT})"))?;
    Ok(entry)
}

fn incomplete(entry: &Path) -> String {
    format!("{} lacks a program; delete it and try again", entry.display())
}

/// Unlike `eprintln!`, this survives a closed terminal, but the test harness cannot capture it.
fn note(line: &str) {
    if !cfg!(test) {
        let _ = writeln!(std::io::stderr(), "{line}");
    }
}

fn search_path() -> Vec<PathBuf> {
    let variables = ["KUBEBUILDER_ASSETS", "PATH"].map(|name| env::var_os(name).unwrap_or_default());
    // An empty entry would mean the working directory.
    variables
        .iter()
        .flat_map(env::split_paths)
        .filter(|directory| !directory.as_os_str().is_empty())
        .collect()
}

fn find_all(directories: &[PathBuf]) -> Option<[PathBuf; 3]> {
    let [etcd, api_server, controller_manager] = NAMES.map(|name| find(name, directories));
    Some([etcd?, api_server?, controller_manager?])
}

fn find(name: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    let is_program = |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    directories
        .iter()
        .map(|directory| directory.join(name))
        .find(|path| path.metadata().is_ok_and(is_program))
}
