//! A kube client with the transport that a long-lived controller needs.

use std::sync::Arc;
use std::time::Duration;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use tower::{BoxError, ServiceBuilder};

use super::resend::ResendUnprocessed;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_INTERVAL: Duration = Duration::from_secs(5);
const READ_BUFFER: usize = 64 << 10;
const PING_TIMEOUT: Duration = Duration::from_secs(10);

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but kube is built with it too")]
pub fn crypto_provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    /// HTTP/2, with all requests on one connection.
    Shared,
    /// HTTP/1.1, where a reply that is read slowly waits at the server and holds up no other.
    Separate,
}

/// kube's own transport has no HTTP/2, no keep-alive and no `TCP_NODELAY`.
pub fn connect(mut config: kube::Config, transport: Transport) -> Result<kube::Client, BoxError> {
    // A repeated POST may create twice, so after a reply, retries belong to the decisions.
    config.default_retry = false;
    if config.proxy_url.is_some() {
        return Ok(kube::Client::try_from(config)?);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    tcp.set_keepalive(Some(PING_INTERVAL));
    let mut tls =
        HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let tls = match transport {
        Transport::Shared => tls.enable_all_versions().wrap_connector(tcp),
        Transport::Separate => tls.enable_http1().wrap_connector(tcp),
    };
    let transport = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING_INTERVAL)
        .http2_keep_alive_timeout(PING_TIMEOUT)
        .http1_max_buf_size(READ_BUFFER)
        .build::<_, kube::client::Body>(tls);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .retry(ResendUnprocessed::default())
        .service(transport);
    Ok(kube::Client::new(service, config.default_namespace))
}
