//! The certificates and key in a kubeconfig's `*-data` members.

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::RootCertStore;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use crate::config::field::{Field, FieldError};

/// A client certificate and its key, each as base64 of PEM.
pub struct Identity {
    pub certificate_data: String,
    pub key_data: String,
}

/// The trusted certificates as DER, or `None` for the system's own.
pub fn authorities(field: &Field) -> Result<Option<Vec<Vec<u8>>>, FieldError> {
    if field.text()?.is_none() {
        return Ok(None);
    }
    let certificates = certificates(field)?;
    let (_, unusable) = RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned());
    field.require(unusable == 0, "holds a certificate that is not valid X.509")?;
    Ok(Some(certificates.iter().map(|der| der.to_vec()).collect()))
}

/// The reverse of [`authorities`].
pub fn authority_data(certificates: &[Vec<u8>]) -> String {
    encode("CERTIFICATE", certificates.iter().map(Vec::as_slice))
}

/// Both parts are written afresh. kube joins them and fails on anything else between them, and it
/// prints the certificate in `Debug`, where a key bundled with it must not appear.
pub fn identity(certificate: &Field, key: &Field) -> Result<Option<Identity>, FieldError> {
    if certificate.text()?.is_none() && key.text()?.is_none() {
        return Ok(None);
    }
    let chain = certificates(certificate)?;
    let private_key = PrivateKeyDer::from_pem_slice(&decode(key)?)
        .map_err(|_| key.error("must be base64 of an unencrypted PEM private key"))?;
    let key_label = match private_key {
        PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
        PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    let identity = Identity {
        certificate_data: encode("CERTIFICATE", chain.iter().map(AsRef::as_ref)),
        key_data: encode(key_label, [private_key.secret_der()]),
    };
    let signer = any_supported_type(&private_key).map_err(|_| {
        key.error("must be an RSA key of 2048 to 4096 bits, or a P-256, P-384 or Ed25519 key")
    })?;
    CertifiedKey::new(chain, signer).keys_match().map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => key.error("is not the key of client-certificate-data"),
        _ => certificate.error("is not a valid X.509 v3 certificate"),
    })?;
    Ok(Some(identity))
}

fn certificates(field: &Field) -> Result<Vec<CertificateDer<'static>>, FieldError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&decode(field)?).collect();
    found
        .ok()
        .filter(|found| !found.is_empty())
        .ok_or_else(|| field.error("must be base64 of PEM certificates"))
}

fn decode(field: &Field) -> Result<Vec<u8>, FieldError> {
    // The `base64` program wraps its output.
    let text: String = field.required_text()?.split_ascii_whitespace().collect();
    BASE64_STANDARD.decode(text).map_err(|_| field.error("is not valid base64"))
}

fn encode<'a>(label: &str, blocks: impl IntoIterator<Item = &'a [u8]>) -> String {
    let block =
        |der| format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der));
    BASE64_STANDARD.encode(blocks.into_iter().map(block).collect::<String>())
}
