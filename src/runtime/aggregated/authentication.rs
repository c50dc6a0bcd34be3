//! Telling who a request is from, by the authorities that the API server publishes for aggregated servers.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use percent_encoding::percent_decode_str;
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::api::{Key, Resource};
use crate::cluster::{self, Client, crypto_provider};
use crate::runtime::reviews::User;
use crate::store::Watch;

const CONFIG_MAP: [&str; 2] = ["kube-system", "extension-apiserver-authentication"];
const RETRY: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Authenticator {
    /// Signs the certificate with which the API server passes on its users' requests.
    proxy_authority: Option<Arc<dyn ClientCertVerifier>>,
    /// If there are none, any name will do.
    proxy_names: Vec<String>,
    user_headers: Vec<String>,
    uid_headers: Vec<String>,
    group_headers: Vec<String>,
    extra_prefixes: Vec<String>,
    client_authority: Option<Arc<dyn ClientCertVerifier>>,
}

/// Keeps `authenticator` as the ConfigMap has it. One that cannot be read leaves the last in use.
pub async fn follow(client: &Client, authenticator: &watch::Sender<Arc<Authenticator>>) {
    let [namespace, name] = CONFIG_MAP;
    let watch = Watch {
        namespace: Some(namespace.into()),
        name: Some(name.into()),
        ..Watch::optional(Resource::CONFIG_MAP)
    };
    let (mut changes, watching) = cluster::changes_to(client, vec![watch]);
    let reading = async {
        let mut has_warned = false;
        loop {
            while changes.try_recv().is_ok() {}
            let stored = client.get(Resource::CONFIG_MAP, &Key::new(namespace, name)).await;
            let was_warned = std::mem::replace(&mut has_warned, stored.is_err());
            match stored {
                Ok(stored) => {
                    drop(authenticator.send_replace(Authenticator::of(&stored.unwrap_or_default()).into()))
                }
                Err(_) if was_warned => {}
                Err(error) => tracing::warn!(%error, "the aggregated API cannot learn whom to trust"),
            }
            timeout(if has_warned { RETRY } else { Duration::MAX }, changes.recv()).await.ok();
        }
    };
    tokio::join!(watching, reading);
}

impl Authenticator {
    /// A list that cannot be read must not pass for an empty one, so then no proxy is believed.
    fn of(config_map: &Value) -> Self {
        let entry = |name: &str| config_map.get("data")?.get(name)?.as_str();
        let list = |name: &str| {
            let stored =
                entry(&format!("requestheader-{name}")).map(serde_json::from_str::<Option<Vec<String>>>);
            stored.unwrap_or(Ok(None)).map(Option::unwrap_or_default).ok()
        };
        let proxy = || {
            Some(Self {
                proxy_authority: entry("requestheader-client-ca-file").and_then(authority),
                proxy_names: list("allowed-names")?,
                user_headers: list("username-headers")?,
                uid_headers: list("uid-headers")?,
                group_headers: list("group-headers")?,
                extra_prefixes: list("extra-headers-prefix")?,
                client_authority: None,
            })
        };
        Self { client_authority: entry("client-ca-file").and_then(authority), ..proxy().unwrap_or_default() }
    }

    /// Whether the API server is set up to pass requests on at all.
    pub fn knows_a_proxy(&self) -> bool {
        self.proxy_authority.is_some()
    }

    pub fn identify(&self, chain: &[CertificateDer], headers: &HeaderMap) -> Option<User> {
        let (leaf, intermediates) = chain.split_first()?;
        let is_signed_by = |authority: &Option<Arc<dyn ClientCertVerifier>>| {
            authority
                .as_ref()
                .is_some_and(|it| it.verify_client_cert(leaf, intermediates, UnixTime::now()).is_ok())
        };
        let (_, certificate) = x509_parser::parse_x509_certificate(leaf).ok()?;
        let subject = certificate.subject();
        let name = subject.iter_common_name().last()?.as_str().ok()?;
        let is_proxy = (self.proxy_names.is_empty() || self.proxy_names.iter().any(|it| it == name))
            && is_signed_by(&self.proxy_authority);
        is_proxy.then(|| self.named_in(headers)).flatten().or_else(|| {
            let groups = subject.iter_organization().filter_map(|it| Some(it.as_str().ok()?.to_owned()));
            let groups = groups.chain(["system:authenticated".into()]).collect();
            is_signed_by(&self.client_authority).then(|| User {
                name: name.into(),
                groups,
                ..User::default()
            })
        })
    }

    fn named_in(&self, headers: &HeaderMap) -> Option<User> {
        let text = |value: &http::HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let values = |names: &[String]| {
            let all = names.iter().flat_map(|name| headers.get_all(name.as_str())).map(text);
            Vec::from_iter(all.filter(|value| !value.is_empty()))
        };
        let mut user = User {
            name: values(&self.user_headers).into_iter().next()?,
            uid: values(&self.uid_headers).into_iter().next().unwrap_or_default(),
            groups: values(&self.group_headers),
            ..User::default()
        };
        for prefix in self.extra_prefixes.iter().map(|prefix| prefix.to_lowercase()) {
            for (key, value) in
                headers.iter().filter_map(|(name, it)| Some((name.as_str().strip_prefix(&prefix)?, it)))
            {
                user.extra
                    .entry(percent_decode_str(key).decode_utf8_lossy().into())
                    .or_default()
                    .push(text(value));
            }
        }
        Some(user)
    }
}

fn authority(pem: &str) -> Option<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    WebPkiClientVerifier::builder_with_provider(roots.into(), crypto_provider()).build().ok()
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
    use serde_json::json;

    use super::*;

    #[test]
    fn headers_are_believed_only_from_the_proxys_certificate() {
        let [proxies, clients, strangers] = ["proxies", "clients", "strangers"].map(|name| {
            let mut parameters = CertificateParams::default();
            parameters.distinguished_name.push(DnType::CommonName, name);
            parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
        });
        let mut config_map = json!({"data": {
            "client-ca-file": clients.pem(),
            "requestheader-client-ca-file": proxies.pem(),
            "requestheader-allowed-names": r#"["front"]"#,
            "requestheader-username-headers": r#"["X-Remote-User"]"#,
            "requestheader-group-headers": r#"["X-Remote-Group"]"#,
            "requestheader-extra-headers-prefix": r#"["X-Remote-Extra-"]"#,
        }});
        let mut headers = HeaderMap::new();
        for (name, value) in
            [("x-remote-user", "dana"), ("x-remote-group", "a"), ("x-remote-extra-a%2fb", "c")]
        {
            headers.append(name, value.parse().unwrap());
        }
        let identify = |config_map: &Value, issuer: &CertifiedIssuer<KeyPair>, name: &str| {
            let mut parameters = CertificateParams::default();
            parameters.distinguished_name.push(DnType::CommonName, name);
            parameters.distinguished_name.push(DnType::OrganizationName, "team");
            let leaf = parameters.signed_by(&KeyPair::generate().unwrap(), issuer).unwrap();
            Authenticator::of(config_map)
                .identify(&[leaf.into()], &headers)
                .map(|user| user.question(&json!({})))
        };
        let dana = json!({"user": "dana", "uid": "", "groups": ["a"], "extra": {"a/b": ["c"]}});
        assert_eq!(identify(&config_map, &proxies, "front"), Some(dana));
        let itself =
            json!({"user": "front", "uid": "", "groups": ["team", "system:authenticated"], "extra": {}});
        assert_eq!(identify(&config_map, &clients, "front"), Some(itself));
        assert_eq!(identify(&config_map, &proxies, "other"), None);
        assert_eq!(identify(&config_map, &strangers, "front"), None);
        config_map["data"]["requestheader-allowed-names"] = "front".into();
        assert_eq!(identify(&config_map, &proxies, "other"), None);
    }
}
