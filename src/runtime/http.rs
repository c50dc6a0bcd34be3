//! A small HTTP server that slow or greedy clients cannot tie up.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};
use tokio_rustls::server::TlsStream;
use tower::BoxError;

const CONNECTION_LIMIT: usize = 1024;
/// For the handshake, for the first request's head, and for each body.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// Longer than the 90 s that an API server keeps an idle connection, so it never finds one closing.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
const HEAD_LIMIT: usize = 64 << 10;

pub type Reply = Response<UnsyncBoxBody<Bytes, BoxError>>;

/// An extension of each request: the chain whose key the client holds. Nobody has vouched for it.
#[derive(Clone, Default)]
pub struct ClientCertificates(pub Arc<[CertificateDer<'static>]>);

pub trait Connection: AsyncRead + AsyncWrite + Unpin + Send + 'static {
    fn client_certificates(&self) -> ClientCertificates {
        ClientCertificates::default()
    }
}

impl Connection for TcpStream {}

impl Connection for TlsStream<TcpStream> {
    fn client_certificates(&self) -> ClientCertificates {
        ClientCertificates(self.get_ref().1.peer_certificates().unwrap_or_default().into())
    }
}

pub async fn bind(address: SocketAddr, setting: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address} ({setting})"))
}

pub fn reply(code: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut reply = Response::new(Full::from(body).map_err(BoxError::from).boxed_unsync());
    *reply.status_mut() = code;
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    reply
}

pub fn text(code: StatusCode, body: impl Into<String>) -> Reply {
    reply(code, "text/plain; charset=utf-8", body.into())
}

/// `open` turns an accepted socket into the stream to speak HTTP on.
pub async fn serve<Opening, Stream, Answering>(
    listener: TcpListener,
    open: impl Fn(TcpStream) -> Opening,
    answer: impl Fn(Request<Incoming>) -> Answering + Clone + Send + Sync + 'static,
) where
    Opening: Future<Output = Option<Stream>> + Send + 'static,
    Stream: Connection,
    Answering: Future<Output = Reply> + Send + 'static,
{
    let slots = Arc::new(Semaphore::new(CONNECTION_LIMIT));
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(PATIENCE / 100).await;
            continue;
        };
        let Ok(slot) = slots.clone().try_acquire_owned() else { continue };
        socket.set_nodelay(true).ok();
        let (opening, answer) = (open(socket), answer.clone());
        // Boxed, because a task is over-aligned, and glibc cannot reuse a large freed one for the next.
        tokio::spawn(Box::pin(async move {
            if let Ok(Some(stream)) = timeout(PATIENCE, opening).await {
                converse(stream, answer).await;
            }
            drop(slot);
        }));
    }
}

async fn converse<Answering: Future<Output = Reply>>(
    stream: impl Connection,
    answer: impl Fn(Request<Incoming>) -> Answering,
) {
    let (has_asked, certificates) = (Notify::new(), stream.client_certificates());
    let service = hyper::service::service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(certificates.clone());
        has_asked.notify_one();
        let answering = answer(request);
        async move { Ok::<_, Infallible>(answering.await) }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT).max_buf_size(HEAD_LIMIT);
    tokio::select! {
        _ = builder.serve_connection(TokioIo::new(stream), service) => {}
        Err(_) = timeout(PATIENCE, has_asked.notified()) => {}
    }
}
