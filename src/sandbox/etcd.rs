//! The one etcd that all API servers share, each under its own prefix.

use anyhow::Result;

use super::certificates::Certificates;
use super::ports::free_port;
use super::process::{Process, isolated};
use super::programs::Programs;
use super::workspace::Workspace;

pub struct Etcd {
    pub url: String,
    pub process: Process,
}

impl Etcd {
    pub fn start(workspace: &Workspace, programs: &Programs, certificates: &Certificates) -> Result<Self> {
        let url = format!("https://127.0.0.1:{}", free_port()?);
        let peer_url = format!("https://127.0.0.1:{}", free_port()?);
        let mut command = isolated(&programs.etcd);
        command.arg("--data-dir").arg(workspace.path("etcd")).args([
            "--unsafe-no-fsync",
            "--quota-backend-bytes=8000000000",
            &format!("--listen-client-urls={url}"),
            &format!("--advertise-client-urls={url}"),
            &format!("--listen-peer-urls={peer_url}"),
            &format!("--initial-advertise-peer-urls={peer_url}"),
            &format!("--initial-cluster=default={peer_url}"),
        ]);
        // Loopback is open to every user of the machine, so both ports demand a certificate.
        for side in ["", "peer-"] {
            command.arg(format!("--{side}client-cert-auth"));
            command.arg(format!("--{side}trusted-ca-file")).arg(&certificates.authority);
            command.arg(format!("--{side}cert-file")).arg(&certificates.certificate);
            command.arg(format!("--{side}key-file")).arg(&certificates.key);
        }
        Ok(Self { url, process: workspace.spawn("etcd", &mut command)? })
    }
}
