//! The metrics server: HTTPS, for those whom the API server lets `get` the path `/metrics`.

mod access;

use std::path::Path;
use std::sync::Arc;

use ::http::{Method, Request, StatusCode};
use hyper::body::Incoming;
use rcgen::{CertificateParams, DnType, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use self::access::Gate;
use super::access_cache::AccessDecision;
use super::http::{self, PATIENCE, Reply};
use super::reviews::bearer_token;
use super::{Shared, tls};
use crate::cluster::{Client, now};
use crate::config::{Metrics, Webhook};
use crate::metrics::CONTENT_TYPE;

const PATH: &str = "/metrics";
/// Where Kueue looks, when it does not manage its certificates.
const CERTIFICATE_DIRECTORY: &str = "/etc/kueue/metrics/certs";

/// Failing to bind the default address is only a warning, since nobody asked for metrics there.
pub(super) async fn listen(settings: &Metrics) -> anyhow::Result<Option<TcpListener>> {
    let Some(address) = settings.address else { return Ok(None) };
    match http::bind(address, "metrics.bindAddress").await {
        Err(error) if !settings.is_address_named => {
            tracing::warn!(error = format!("{error:#}"), "metrics are not served");
            Ok(None)
        }
        bound => bound.map(Some),
    }
}

pub(super) async fn serve(listener: TcpListener, shared: Arc<Shared>) {
    // With a connection of its own, a stranger's requests cannot crowd out the hub's, or get them throttled.
    let gate = match Client::new(shared.cluster.clone()) {
        Ok(client) => Arc::new(Gate::new(client)),
        Err(error) => return tracing::warn!(%error, "metrics are not served"),
    };
    let (sender, acceptor) = watch::channel(None::<TlsAcceptor>);
    let open = |socket| {
        let acceptor = acceptor.borrow().clone();
        async move { acceptor?.accept(socket).await.ok() }
    };
    let answering = {
        let (shared, gate) = (shared.clone(), gate.clone());
        move |request| answer(shared.clone(), gate.clone(), request)
    };
    tokio::join!(
        keep_certificate(&shared.config.webhook, &sender),
        http::serve(listener, open, answering),
        gate.warn_of_missing_rights()
    );
}

/// A certificate that cannot be read leaves the last one in use.
async fn keep_certificate(settings: &Webhook, acceptor: &watch::Sender<Option<TlsAcceptor>>) {
    let mut has_warned = false;
    loop {
        let (made, pause) = match settings.manage_certificate {
            true => (self_signed(settings.tls13_only), tls::DAY),
            false => (
                tls::from_files(
                    Path::new(CERTIFICATE_DIRECTORY),
                    settings.tls13_only,
                    WebPkiClientVerifier::no_client_auth(),
                ),
                tls::RELOAD,
            ),
        };
        let was_warned = std::mem::replace(&mut has_warned, made.is_err());
        match made {
            Ok(made) => drop(acceptor.send_replace(Some(made))),
            Err(_) if was_warned => {}
            Err(error) if acceptor.borrow().is_some() => {
                tracing::warn!(error = format!("{error:#}"), "metrics keep their earlier certificate")
            }
            Err(error) => tracing::warn!(error = format!("{error:#}"), "metrics are not served"),
        }
        sleep(pause).await;
    }
}

fn self_signed(tls13_only: bool) -> anyhow::Result<TlsAcceptor> {
    let names = CertificateParams::new(["localhost", "127.0.0.1"].map(String::from))?;
    let (mut parameters, key) = (tls::valid_for(tls::SERVING_DAYS, names), KeyPair::generate()?);
    parameters.distinguished_name.push(DnType::CommonName, "mkhub metrics");
    let certificate = parameters.self_signed(&key)?;
    tls::acceptor(
        vec![certificate.into()],
        PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        tls13_only,
        WebPkiClientVerifier::no_client_auth(),
    )
}

async fn answer(shared: Arc<Shared>, gate: Arc<Gate>, request: Request<Incoming>) -> Reply {
    if request.uri().path() != PATH {
        return http::text(StatusCode::NOT_FOUND, "not found");
    }
    if request.method() != Method::GET {
        return http::text(StatusCode::METHOD_NOT_ALLOWED, "only GET is allowed");
    }
    let reply = timeout(PATIENCE, reply_to(&shared, &gate, bearer_token(request.headers()))).await;
    reply.ok().flatten().unwrap_or_else(|| http::text(StatusCode::SERVICE_UNAVAILABLE, "try again"))
}

async fn reply_to(shared: &Shared, gate: &Gate, token: Option<&str>) -> Option<Reply> {
    let decision = match token {
        Some(token) => gate.judge(token).await,
        None => Some(AccessDecision::Unknown),
    };
    Some(match decision {
        Some(AccessDecision::Allowed) => http::reply(
            StatusCode::OK,
            CONTENT_TYPE,
            shared.queries.ask(|hub| hub.measure(now())).await?.into_text().ok()?,
        ),
        Some(AccessDecision::Unknown) => {
            http::text(StatusCode::UNAUTHORIZED, "a valid bearer token is required")
        }
        Some(AccessDecision::Forbidden) => {
            http::text(StatusCode::FORBIDDEN, "this user may not get /metrics")
        }
        None => {
            http::text(StatusCode::INTERNAL_SERVER_ERROR, "cannot review the token; mkhub's log says why")
        }
    })
}
