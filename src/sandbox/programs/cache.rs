//! A cache entry is a directory that is either complete or absent.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::note;
use crate::sandbox::workspace::Workspace;

pub fn directory() -> Result<PathBuf> {
    let configured = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = configured.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(base.context("there is no home directory to cache programs in; set XDG_CACHE_HOME")?.join("mkhub"))
}

/// Makes sure that `entry` exists. If need be, `fill` creates it under another path, which is then renamed.
pub async fn ensure(entry: &Path, fill: impl AsyncFnOnce(&Workspace, &Path) -> Result<()>) -> Result<()> {
    if entry.is_dir() {
        return Ok(());
    }
    let cache = entry.parent().context("a cache entry has no directory")?;
    fs::create_dir_all(cache).with_context(|| format!("cannot create {}", cache.display()))?;
    let _lock = lock(&cache.join("lock")).await?;
    if entry.is_dir() {
        return Ok(());
    }
    note(&format!("Fetching the control-plane programs, once, into {}", entry.display()));
    // A workspace removes the partial result however this run ends.
    let workspace = Workspace::create_in(cache)?;
    let partial = workspace.path("partial");
    fill(&workspace, &partial).await?;
    fs::rename(&partial, entry).with_context(|| format!("cannot create {}", entry.display()))
}

/// The kernel releases the lock with its holder, so an interrupted run blocks no later one.
async fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    let mut announced = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the cache"),
            Err(TryLockError::WouldBlock) => {
                if !std::mem::replace(&mut announced, true) {
                    note("Waiting for another mkhub to fetch the programs");
                }
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
