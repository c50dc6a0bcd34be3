//! Downloading the official releases, each checked against its published SHA-256.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use sha2::{Digest, Sha256};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::{KUBERNETES_VERSION, note};
use crate::cluster::crypto_provider;

const ETCD_VERSION: &str = "3.6.5";

pub struct Releases {
    /// The address of the directory that holds the Kubernetes programs.
    kubernetes: String,
    /// The address of the directory that holds `etcd_archive`.
    etcd: String,
    etcd_archive: String,
    agent: Agent,
}

impl Releases {
    /// `os` and `architecture` are spelt as in [`std::env::consts`].
    pub fn official(os: &str, architecture: &str) -> Result<Self> {
        let go_architecture = match (os, architecture) {
            ("linux", "x86_64") => "amd64",
            ("linux", "aarch64") => "arm64",
            ("linux", "s390x") => "s390x",
            ("linux", "powerpc64") => "ppc64le",
            _ => bail!(
                "Kubernetes publishes no API server for {os} on {architecture}; \
                 with micromamba on PATH, mkhub looks for one on conda-forge"
            ),
        };
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(crypto_provider());
        let config = Agent::config_builder()
            .https_only(true)
            .tls_config(tls.build())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_recv_body(Some(Duration::from_secs(3600)));
        Ok(Self {
            kubernetes: format!(
                "https://dl.k8s.io/release/v{KUBERNETES_VERSION}/bin/linux/{go_architecture}"
            ),
            etcd: format!("https://github.com/etcd-io/etcd/releases/download/v{ETCD_VERSION}"),
            etcd_archive: format!("etcd-v{ETCD_VERSION}-linux-{go_architecture}.tar.gz"),
            agent: config.build().into(),
        })
    }

    /// Puts the programs in `prefix/bin`.
    pub async fn install(self, prefix: &Path) -> Result<()> {
        let bin = prefix.join("bin");
        fs::create_dir_all(&bin)?;
        tokio::task::spawn_blocking(move || self.download_all(&bin)).await?
    }

    fn download_all(&self, bin: &Path) -> Result<()> {
        for name in ["kube-apiserver", "kube-controller-manager", super::SCHEDULER] {
            let mut program = create_program(&bin.join(name))?;
            self.download(&self.kubernetes, name, &format!("{name}.sha256"), &mut program)?;
            program.sync_all()?;
        }
        let mut archive = tempfile::tempfile_in(bin)?;
        self.download(&self.etcd, &self.etcd_archive, "SHA256SUMS", &mut archive)?;
        extract_etcd(archive, &bin.join("etcd"))
            .with_context(|| format!("cannot unpack {}", self.etcd_archive))
    }

    fn download(&self, directory: &str, name: &str, checksums: &str, file: &mut File) -> Result<()> {
        let (url, checksums_url) = (format!("{directory}/{name}"), format!("{directory}/{checksums}"));
        let checksums =
            self.agent.get(&checksums_url).call().and_then(|reply| reply.into_body().read_to_string());
        let checksums = checksums.with_context(|| format!("cannot download {checksums_url}"))?;
        let expected =
            checksum_of(name, &checksums).with_context(|| format!("{checksums_url} omits {name}"))?;
        let actual = self.save(&url, name, file).with_context(|| format!("cannot download {url}"))?;
        ensure!(actual.eq_ignore_ascii_case(expected), "{url} does not match its published checksum");
        Ok(())
    }

    /// Returns the SHA-256 of what it saved.
    fn save(&self, url: &str, name: &str, file: &mut File) -> Result<String> {
        let body = self.agent.get(url).call()?.into_body();
        let style = ProgressStyle::with_template("  {msg:32} {bar:24} {bytes}/{total_bytes} {eta}")?;
        let bar = body.content_length().map_or_else(ProgressBar::no_length, ProgressBar::new);
        let bar = bar.with_style(style).with_message(name.to_owned());
        if bar.is_hidden() {
            note(&format!("  downloading {name}"));
        }
        let (mut reader, mut hash, mut chunk) = (body.into_reader(), Sha256::new(), vec![0; 1 << 16]);
        while let length @ 1.. = reader.read(&mut chunk)? {
            hash.update(&chunk[..length]);
            file.write_all(&chunk[..length])?;
            bar.inc(length as u64);
        }
        bar.finish();
        Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    }
}

/// Kubernetes publishes a bare checksum per file; etcd a list of checksums and names.
fn checksum_of<'a>(name: &str, checksums: &'a str) -> Option<&'a str> {
    checksums.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        let checksum = words.next()?;
        words.next().is_none_or(|file| file.trim_start_matches('*') == name).then_some(checksum)
    })
}

/// Copies the one file out, so that no path in the archive decides where anything is written.
fn extract_etcd(mut archive: File, destination: &Path) -> Result<()> {
    archive.rewind()?;
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.path()?.ends_with("etcd") {
            let mut program = create_program(destination)?;
            io::copy(&mut entry, &mut program)?;
            return Ok(program.sync_all()?);
        }
    }
    bail!("it holds no etcd")
}

fn create_program(path: &Path) -> Result<File> {
    let file = File::options().write(true).create_new(true).mode(0o755).open(path);
    file.with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests;
