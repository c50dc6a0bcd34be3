//! What the webhook and metrics servers have in common.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use rcgen::CertificateParams;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use tokio_rustls::TlsAcceptor;

use crate::cluster::crypto_provider;

pub const DAY: Duration = Duration::from_secs(24 * 3600);
/// How long a serving certificate is valid. It is made anew each [`DAY`].
pub const SERVING_DAYS: u32 = 30;
/// How often a certificate that someone else manages is read again.
pub const RELOAD: Duration = Duration::from_secs(60);

pub fn acceptor(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    tls13_only: bool,
    clients: Arc<dyn ClientCertVerifier>,
) -> anyhow::Result<TlsAcceptor> {
    let versions = if tls13_only { &[&rustls::version::TLS13] } else { rustls::ALL_VERSIONS };
    let config = rustls::ServerConfig::builder_with_provider(crypto_provider())
        .with_protocol_versions(versions)?
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config).into())
}

/// Reads `tls.crt` and `tls.key`, as a Secret of type `kubernetes.io/tls` is mounted.
pub fn from_files(
    directory: &Path,
    tls13_only: bool,
    clients: Arc<dyn ClientCertVerifier>,
) -> anyhow::Result<TlsAcceptor> {
    let read = || {
        let chain = CertificateDer::pem_file_iter(directory.join("tls.crt"))?.collect::<Result<_, _>>()?;
        acceptor(chain, PrivateKeyDer::from_pem_file(directory.join("tls.key"))?, tls13_only, clients)
    };
    read().with_context(|| format!("cannot read the certificate in {}", directory.display()))
}

/// Starts a day early, for a client whose clock is behind.
pub fn valid_for(days: u32, mut parameters: CertificateParams) -> CertificateParams {
    let now = SystemTime::now();
    (parameters.not_before, parameters.not_after) = ((now - DAY).into(), (now + DAY * days).into());
    parameters
}
