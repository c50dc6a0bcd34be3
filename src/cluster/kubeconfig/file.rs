//! Reading the kubeconfig of a MultiKueueCluster with `locationType: Path`.

use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use crate::config::yaml::{self, YamlError};

const ALLOWED_DIRECTORY: &str = "/etc/multikueue/kubeconfigs";

#[derive(Debug, thiserror::Error)]
pub enum PathError {
    #[error(
        "the kubeconfig path is not under the allowed prefix: the path must be absolute and, after symlinks, under {ALLOWED_DIRECTORY}"
    )]
    NotAllowed,
    #[error("the kubeconfig path is not a regular file")]
    NotRegular,
    #[error("cannot open the kubeconfig file: {0}")]
    Open(io::Error),
    #[error("cannot read the kubeconfig file: {0}")]
    Read(YamlError),
}

/// With `validate`, only files under [`ALLOWED_DIRECTORY`] are read.
pub fn read_path(path: &str, validate: bool) -> Result<Vec<u8>, PathError> {
    let path = Path::new(path);
    if validate { read_regular(&confine(path, Path::new(ALLOWED_DIRECTORY))?) } else { read_regular(path) }
}

fn confine(path: &Path, directory: &Path) -> Result<PathBuf, PathError> {
    let allowed = directory.canonicalize().map_err(|_| PathError::NotAllowed)?;
    let is_written_inside =
        path.starts_with(directory) && !path.components().any(|part| part == Component::ParentDir);
    match path.canonicalize() {
        Ok(resolved) if path.is_absolute() && resolved.starts_with(allowed) => Ok(resolved),
        // The error is shown on the cluster's status, so it must not tell which files exist elsewhere.
        Err(error) if is_written_inside => Err(PathError::Open(error)),
        _ => Err(PathError::NotAllowed),
    }
}

fn read_regular(path: &Path) -> Result<Vec<u8>, PathError> {
    let require_regular = |metadata: io::Result<fs::Metadata>| {
        metadata.map_err(PathError::Open)?.is_file().then_some(()).ok_or(PathError::NotRegular)
    };
    // Checked before opening, since opening a device can act on it, and again after, since the path
    // may have been swapped for a FIFO meanwhile.
    require_regular(fs::metadata(path))?;
    let file =
        OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path).map_err(PathError::Open)?;
    require_regular(file.metadata())?;
    yaml::read_limited(file).map_err(PathError::Read)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use super::*;

    #[test]
    fn only_regular_files_of_a_sane_size_are_read() {
        let directory = tempfile::tempdir().unwrap();
        let at = |name: &str| directory.path().join(name);
        let read = |name: &str, validate| read_path(at(name).to_str().unwrap(), validate);
        fs::write(at("small"), "text").unwrap();
        fs::File::create(at("huge")).unwrap().set_len(1 << 26).unwrap();
        assert!(Command::new("mkfifo").arg(at("fifo")).status().unwrap().success());

        assert_eq!(read("small", false).unwrap(), b"text");
        assert!(matches!(read("small", true), Err(PathError::NotAllowed)));
        assert!(matches!(read("huge", false), Err(PathError::Read(YamlError::TooLarge))));
        assert!(matches!(read("fifo", false), Err(PathError::NotRegular)));
        assert!(matches!(read(".", false), Err(PathError::NotRegular)));
        assert!(matches!(read("absent", false), Err(PathError::Open(_))));
    }

    #[test]
    fn validation_keeps_paths_inside_the_directory() {
        let directory = tempfile::tempdir().unwrap();
        let at = |name: &str| directory.path().join(name);
        for folder in ["allowed", "allowed-not"] {
            fs::create_dir(at(folder)).unwrap();
            fs::write(at(folder).join("file"), "").unwrap();
        }
        symlink("file", at("allowed/mounted")).unwrap();
        symlink("../allowed-not/file", at("allowed/escape")).unwrap();
        let confined = |name: &str| confine(&at(name), &at("allowed"));

        assert_eq!(confined("allowed/mounted").unwrap(), at("allowed/file").canonicalize().unwrap());
        assert!(matches!(confined("allowed/absent"), Err(PathError::Open(_))));
        for name in ["allowed/escape", "allowed-not/file", "allowed/../allowed-not/file", "allowed/../absent"]
        {
            assert!(matches!(confined(name), Err(PathError::NotAllowed)), "{name}");
        }
        let here = std::env::current_dir().unwrap();
        assert!(matches!(confine(Path::new("."), &here), Err(PathError::NotAllowed)));
    }
}
