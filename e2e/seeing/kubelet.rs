//! The part of a kubelet that serves logs, on loopback.

use std::sync::Arc;

use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::prelude::*;

pub struct Kubelet {
    lines: watch::Sender<Vec<String>>,
    _server: AbortOnDropHandle<()>,
}

impl Kubelet {
    /// Registers a Node on `cluster` that is named as the case's namespace.
    pub async fn start(t: &Case<'_>, cluster: &Cluster, first_line: &str) -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        #[expect(deprecated, reason = "it is the provider that mkhub is built with")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = rustls::ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())?;
        let (acceptor, listener) =
            (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await?);
        let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr()?.port()}}});
        cluster.api.create(&objects::object("Node", "", &t.namespace, json!({"status": status}))).await?;

        let (lines, log) = watch::channel(vec![first_line.to_owned()]);
        let server = tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(answer(acceptor.clone(), socket, log.clone()));
            }
        });
        Ok(Self { lines, _server: AbortOnDropHandle::new(server) })
    }

    /// Adds a line to every container's log, and hangs up on those who follow one without sending it.
    pub fn add_and_hang_up(&self, line: &str) {
        self.lines.send_modify(|lines| lines.push(line.to_owned()));
    }
}

/// All lines are of one second, so `sinceTime` leaves none out.
async fn answer(
    acceptor: TlsAcceptor,
    socket: TcpStream,
    mut log: watch::Receiver<Vec<String>>,
) -> Result<()> {
    let (mut stream, mut head) = (BufReader::new(acceptor.accept(socket).await?), String::new());
    while !head.ends_with("\r\n\r\n") {
        ensure!(stream.read_line(&mut head).await? > 0, "the request is cut short");
    }
    let url =
        head.split(' ').nth(1).and_then(|url| url.strip_prefix("/containerLogs/")).context("not a log")?;
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let option = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    let lines = log.borrow_and_update().clone();
    let tail = option("tailLines").map_or(Ok(lines.len()), str::parse)?;
    let mut reply = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n".to_owned();
    for (index, line) in lines.iter().enumerate().skip(lines.len().saturating_sub(tail)) {
        let time =
            option("timestamps").map(|_| format!("2030-01-01T00:00:00.{index:09}Z ")).unwrap_or_default();
        reply += &format!("{time}{}: {line}\n", path.rsplit('/').next().unwrap_or_default());
    }
    stream.write_all(reply.as_bytes()).await?;
    stream.flush().await?;
    if option("follow").is_some() {
        log.changed().await.ok();
    }
    Ok(stream.shutdown().await?)
}
