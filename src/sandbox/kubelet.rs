//! The part of a kubelet that serves logs, on loopback.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

use super::cluster::Cluster;
use super::objects::object;
use crate::cluster::crypto_provider;

const HEAD_LIMIT: u64 = 64 << 10;

/// Dropping it hangs up on every reader.
pub struct Kubelet(#[expect(dead_code, reason = "it is held to be dropped")] AbortOnDropHandle<()>);

pub struct LogRequest {
    pub container: String,
    pub options: BTreeMap<String, String>,
}

type Logs = Arc<dyn Fn(LogRequest) -> BoxStream<'static, String> + Send + Sync>;

impl Kubelet {
    /// Registers a Node on `cluster`. A reply lasts as long as the stream that `logs` gives for it.
    pub async fn start(
        cluster: &Cluster,
        node: &str,
        logs: impl Fn(LogRequest) -> BoxStream<'static, String> + Send + Sync + 'static,
    ) -> Result<Self> {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()])?;
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = rustls::ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], key.into())?;
        let (acceptor, listener) =
            (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await?);
        let status = json!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr()?.port()}}});
        cluster.api.create(&object("Node", "", node, json!({"status": status}))).await?;

        let (logs, mut replies): (Logs, _) = (Arc::new(logs), JoinSet::new());
        Ok(Self(AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                while replies.try_join_next().is_some() {}
                replies.spawn(answer(acceptor.clone(), socket, logs.clone()));
            }
        }))))
    }

    /// Every container has written `lines`, and writes no more.
    pub async fn with_lines(cluster: &Cluster, node: &str, lines: Vec<String>) -> Result<Self> {
        let second = Timestamp::now();
        let logs = move |request: LogRequest| {
            let silence = stream::pending().take(usize::from(request.follows()));
            stream::iter([request.render(&lines, second)]).chain(silence).boxed()
        };
        Self::start(cluster, node, logs).await
    }
}

impl LogRequest {
    pub fn follows(&self) -> bool {
        self.options.contains_key("follow")
    }

    /// All lines are of one `second`, so `sinceTime` leaves none out.
    pub fn render(&self, lines: &[String], second: Timestamp) -> String {
        let tail = self.options.get("tailLines").and_then(|count| count.parse().ok()).unwrap_or(lines.len());
        let line = |(index, line): (usize, &String)| {
            let time =
                self.options.get("timestamps").map(|_| format!("{}.{index:09}Z ", second.strftime("%FT%T")));
            format!("{}{}: {line}\n", time.unwrap_or_default(), self.container)
        };
        lines.iter().enumerate().skip(lines.len().saturating_sub(tail)).map(line).collect()
    }
}

async fn answer(acceptor: TlsAcceptor, socket: TcpStream, logs: Logs) -> Result<()> {
    let (reader, mut writer) = tokio::io::split(acceptor.accept(socket).await?);
    let mut head = BufReader::new(reader.take(HEAD_LIMIT)).lines();
    let first = head.next_line().await?.unwrap_or_default();
    let url =
        first.split(' ').nth(1).and_then(|url| url.strip_prefix("/containerLogs/")).context("not a log")?;
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let mut pieces = logs(LogRequest {
        container: path.rsplit('/').next().unwrap_or_default().into(),
        options: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
    });
    while head.next_line().await?.is_some_and(|line| !line.is_empty()) {}
    let writing = async {
        writer.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n").await?;
        while let Some(piece) = pieces.next().await {
            writer.write_all(piece.as_bytes()).await?;
            writer.flush().await?;
        }
        writer.shutdown().await
    };
    tokio::select! {
        outcome = writing => Ok(outcome?),
        _hung_up = head.next_line() => Ok(()),
    }
}
