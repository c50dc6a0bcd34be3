//! The webhooks' certificate. Replicas share an authority through a Secret, and each signs its own
//! short-lived serving certificate with it, so renewal needs no coordination.

use anyhow::Context;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Uri;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

use crate::api::patch::{JsonPath, child};
use crate::api::{Key, Operation, Request, Resource, Time};
use crate::cluster;
use crate::runtime::Shared;
use crate::runtime::aggregated::{self, any_client};
use crate::runtime::tls::{self, DAY, SERVING_DAYS, valid_for};

const AUTHORITY_DAYS: u32 = 3650;
/// Apart from stock Kueue's keys in the same Secret, which stay usable.
const CERTIFICATE: &str = "mkhub-ca.crt";
const KEY: &str = "mkhub-ca.key";
const RENEW_AT: &str = "mkhub-ca.renew-at";

pub struct Identity {
    pub acceptor: TlsAcceptor,
    /// What the API server should trust, in base64. Unset if someone else tells it.
    pub authority: Option<String>,
}

struct Authority {
    certificate: String,
    key: KeyPair,
    renew_at: Time,
}

pub async fn obtain(shared: &Shared, url: Option<&Uri>) -> anyhow::Result<Identity> {
    let settings = &shared.config.webhook;
    if !settings.manage_certificate {
        let authority = std::fs::read(settings.cert_dir.join("ca.crt")).ok().map(|pem| STANDARD.encode(pem));
        return Ok(Identity {
            acceptor: tls::from_files(&settings.cert_dir, settings.tls13_only, any_client())?,
            authority,
        });
    }
    let key = Key::new(&shared.config.namespace, &settings.secret_name);
    let authority = shared_authority(shared, &key)
        .await
        .with_context(|| format!("cannot keep the certificate in Secret {key}"))?;
    // An APIService is always reached under the name of a Service.
    let service =
        format!("{}.{}.svc", aggregated::service_name(&shared.config, url), shared.config.namespace);
    let host = url.and_then(Uri::host).map(|host| host.trim_matches(['[', ']']).to_owned());
    let (certificate, key) = authority.issue(host.into_iter().chain([service]).collect())?;
    Ok(Identity {
        acceptor: tls::acceptor(vec![certificate], key, settings.tls13_only, any_client())?,
        authority: Some(STANDARD.encode(authority.certificate)),
    })
}

/// Of two replicas that write at once, one gets a conflict and reads the other's on its next try.
async fn shared_authority(shared: &Shared, key: &Key) -> anyhow::Result<Authority> {
    let secret = shared.client.get(Resource::SECRET, key).await?;
    let (authority, is_new) = Authority::renewed(secret.as_ref().and_then(Authority::read), cluster::now())?;
    if is_new {
        let operation = match secret {
            Some(secret) => Operation::Patch(
                json!({"metadata": {"resourceVersion": secret.at("/metadata/resourceVersion")}, "data": authority.data()}),
            ),
            None => {
                Request::create(Resource::SECRET, key.clone(), json!({"data": authority.data()})).operation
            }
        };
        shared.client.perform(Resource::SECRET, key, &operation).await?;
    }
    Ok(authority)
}

impl Authority {
    /// Renewal keeps the key, so serving certificates stay valid across it.
    fn renewed(stored: Option<Self>, now: Time) -> Result<(Self, bool), rcgen::Error> {
        let key = match stored {
            Some(stored) if now < stored.renew_at => return Ok((stored, false)),
            Some(stored) => stored.key,
            None => KeyPair::generate()?,
        };
        let certificate = Self::parameters().self_signed(&key)?.pem();
        Ok((Self { certificate, key, renew_at: now + DAY * (AUTHORITY_DAYS / 2) }, true))
    }

    fn read(secret: &Value) -> Option<Self> {
        let entry = |name| String::from_utf8(STANDARD.decode(secret.text(&child("/data", name))?).ok()?).ok();
        Some(Self {
            certificate: entry(CERTIFICATE)?,
            key: KeyPair::from_pem(&entry(KEY)?).ok()?,
            renew_at: entry(RENEW_AT)?.parse().ok()?,
        })
    }

    fn data(&self) -> Value {
        let entries = [
            (CERTIFICATE, self.certificate.clone()),
            (KEY, self.key.serialize_pem()),
            (RENEW_AT, self.renew_at.to_string()),
        ];
        entries.into_iter().map(|(name, text)| (name, STANDARD.encode(text))).collect()
    }

    fn issue(
        &self,
        hosts: Vec<String>,
    ) -> Result<(CertificateDer<'static>, PrivateKeyDer<'static>), rcgen::Error> {
        let mut parameters = valid_for(SERVING_DAYS, CertificateParams::new(hosts)?);
        parameters.distinguished_name.push(DnType::CommonName, "mkhub webhook");
        parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = parameters.signed_by(&key, &Issuer::new(Self::parameters(), &self.key))?;
        Ok((certificate.into(), PrivateKeyDer::Pkcs8(key.serialize_der().into())))
    }

    fn parameters() -> CertificateParams {
        let mut parameters = valid_for(AUTHORITY_DAYS, CertificateParams::default());
        parameters.distinguished_name.push(DnType::CommonName, "mkhub webhook authority");
        parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        parameters
    }
}

#[cfg(test)]
mod tests {
    use rustls::client::WebPkiServerVerifier;
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::UnixTime;
    use rustls::pki_types::pem::PemObject;

    use super::*;

    #[test]
    fn a_renewed_authority_still_vouches_for_earlier_certificates() {
        let stored = |authority: &Authority| Authority::read(&json!({"data": authority.data()}));
        let (first, _) = Authority::renewed(None, cluster::now()).unwrap();
        let (serving, _) = first.issue(vec!["127.0.0.1".into()]).unwrap();
        assert!(!Authority::renewed(stored(&first), cluster::now()).unwrap().1);
        let (second, is_new) = Authority::renewed(stored(&first), first.renew_at).unwrap();
        assert!(is_new && second.renew_at > first.renew_at);

        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(second.certificate.as_bytes()).unwrap()).unwrap();
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), cluster::crypto_provider())
            .build()
            .unwrap();
        verifier
            .verify_server_cert(&serving, &[], &"127.0.0.1".try_into().unwrap(), &[], UnixTime::now())
            .unwrap();
    }
}
