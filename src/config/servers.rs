//! The servers but that for metrics: `health`, `webhook`, `visibilityServer`, `internalCertManagement` and `tls`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use super::field::{Field, FieldError};
use crate::api::names::{is_dns_label, is_dns_subdomain};

const EVERY_INTERFACE: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    /// `None` when the probes are turned off.
    pub address: Option<SocketAddr>,
    pub readiness_path: String,
    pub liveness_path: String,
}

impl Default for Health {
    fn default() -> Self {
        Self {
            address: Some(SocketAddr::new(EVERY_INTERFACE, 8081)),
            readiness_path: "/readyz".into(),
            liveness_path: "/healthz".into(),
        }
    }
}

impl Health {
    pub(super) fn read(section: &Field) -> Result<Self, FieldError> {
        let [address, readiness, liveness] =
            section.members(["healthProbeBindAddress", "readinessEndpointName", "livenessEndpointName"])?;
        let default = Self::default();
        let health = Self {
            address: bind_address(&address, default.address)?,
            readiness_path: url_path(&readiness)?.unwrap_or(default.readiness_path),
            liveness_path: url_path(&liveness)?.unwrap_or(default.liveness_path),
        };
        section.require(health.readiness_path != health.liveness_path, "the two endpoints must differ")?;
        Ok(health)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Webhook {
    pub address: SocketAddr,
    pub cert_dir: PathBuf,
    /// Whether mkhub makes and renews the certificate, rather than finding it in `cert_dir`.
    pub manage_certificate: bool,
    pub service_name: String,
    pub secret_name: String,
    pub tls13_only: bool,
}

impl Default for Webhook {
    fn default() -> Self {
        Self {
            address: SocketAddr::new(EVERY_INTERFACE, 9443),
            cert_dir: "/tmp/k8s-webhook-server/serving-certs".into(),
            manage_certificate: true,
            service_name: "kueue-webhook-service".into(),
            secret_name: "kueue-webhook-server-cert".into(),
            tls13_only: false,
        }
    }
}

impl Webhook {
    pub(super) fn read(root: &Field) -> Result<Self, FieldError> {
        let [host, port, cert_dir] = root.get("webhook").members(["host", "port", "certDir"])?;
        let [enable, service, secret] = root.get("internalCertManagement").members([
            "enable",
            "webhookServiceName",
            "webhookSecretName",
        ])?;
        let [min_version, cipher_suites, curves] =
            root.get("tls").members(["minVersion", "cipherSuites", "curvePreferences"])?;
        for list in [cipher_suites, curves] {
            list.require(list.items()?.is_empty(), "refused, because mkhub would not enforce it")?;
        }

        let default = Self::default();
        let ip = host_ip(host.text()?.unwrap_or_default());
        let ip = ip.ok_or_else(|| host.error("must be an IP address or localhost"))?;
        let is_service_name = |name: &str| is_dns_label(name) && name.starts_with(char::is_alphabetic);
        Ok(Self {
            address: SocketAddr::new(ip, port.integer(1..=u16::MAX)?.unwrap_or(default.address.port())),
            cert_dir: cert_dir.text()?.map_or(default.cert_dir, PathBuf::from),
            manage_certificate: enable.boolean()?.unwrap_or(default.manage_certificate),
            service_name: service
                .name(is_service_name, "a DNS label that starts with a letter")?
                .unwrap_or(default.service_name),
            secret_name: secret.name(is_dns_subdomain, "a DNS subdomain")?.unwrap_or(default.secret_name),
            tls13_only: min_version.choice(&[("VersionTLS12", false), ("VersionTLS13", true)])? == Some(true),
        })
    }
}

/// Where the aggregated API is served besides the webhook's port, if `visibilityServer` is set.
pub(super) fn visibility_address(section: &Field) -> Result<Option<SocketAddr>, FieldError> {
    let [address, port] = section.members(["bindAddress", "bindPort"])?;
    let ip = address.text()?.map(|text| text.parse().map_err(|_| address.error("must be an IP address")));
    let (ip, port) =
        (ip.transpose()?.unwrap_or(EVERY_INTERFACE), port.integer(1..=u16::MAX)?.unwrap_or(8082));
    Ok(section.is_set().then_some(SocketAddr::new(ip, port)))
}

/// Go's `host:port`, where `"0"` turns the server off.
pub(super) fn bind_address(
    field: &Field,
    default: Option<SocketAddr>,
) -> Result<Option<SocketAddr>, FieldError> {
    let parse = |text: &str| {
        text.parse().ok().or_else(|| {
            let (host, port) = text.split_once(':')?;
            Some(SocketAddr::new(host_ip(host)?, port.parse().ok()?))
        })
    };
    match field.text()? {
        None => Ok(default),
        Some("0") => Ok(None),
        Some(text) => parse(text)
            .map(Some)
            .ok_or_else(|| field.error("must be :PORT, IP:PORT, localhost:PORT, or \"0\" to turn it off")),
    }
}

fn host_ip(host: &str) -> Option<IpAddr> {
    match host {
        "" => Some(EVERY_INTERFACE),
        "localhost" => Some(Ipv4Addr::LOCALHOST.into()),
        _ => host.parse().ok(),
    }
}

fn url_path(field: &Field) -> Result<Option<String>, FieldError> {
    let is_path = |text: &str| text.chars().all(|c| c.is_ascii_graphic() && !matches!(c, '?' | '#'));
    Ok(field.name(is_path, "a URL path")?.map(|name| format!("/{}", name.trim_start_matches('/'))))
}
