//! The addresses in a kubeconfig: the server, its TLS name and its proxy.

use std::net::Ipv6Addr;

use http::Uri;
use rustls::pki_types::ServerName;

use crate::config::field::{Field, FieldError};

pub fn server(field: &Field) -> Result<Uri, FieldError> {
    let text = field.required_text()?;
    // kubectl takes a bare `host:port` too.
    let scheme = if text.contains("://") { "" } else { "https://" };
    let url = parse(field, &format!("{scheme}{text}"))?;
    field.require(
        url.scheme_str() != Some("http"),
        "refused, because plain http exposes credentials; use https",
    )?;
    field.require(url.scheme_str() == Some("https"), "must start with https://")?;
    Ok(url)
}

pub fn proxy(field: &Field) -> Result<Option<Uri>, FieldError> {
    let Some(text) = field.text()? else { return Ok(None) };
    let url = parse(field, text)?;
    let is_known = matches!(url.scheme_str(), Some("http" | "https" | "socks5"));
    field.require(is_known, "must start with http://, https:// or socks5://")?;
    Ok(Some(url))
}

pub fn tls_server_name(field: &Field) -> Result<Option<String>, FieldError> {
    field.name(|name| ServerName::try_from(name).is_ok(), "an IP address or a DNS name")
}

fn parse(field: &Field, text: &str) -> Result<Uri, FieldError> {
    // URLs end up in logs and errors, so they must be safe to print. This looks at the whole text
    // because a `/` in a password would move the rest of it out of the authority.
    field.require(!text.contains('@'), "refused, because it has credentials inside the URL")?;
    field.require(!text.contains(['?', '#']), "must not have a query or fragment")?;
    let malformed = || field.error("must be a URL such as https://example.com:6443");
    let url: Uri = text.parse().map_err(|_| malformed())?;
    let authority = url.authority().ok_or_else(malformed)?;
    field.require(is_host(authority.host()), "the host must be an IP address or a DNS name")?;
    // `Uri` takes any text as a port, and a client would then fall back to the scheme's own.
    let has_port = authority.as_str() != authority.host();
    let is_port = authority.port_u16().is_some_and(|port| port > 0);
    field.require(!has_port || is_port, "the port must be between 1 and 65535")?;
    Ok(url)
}

fn is_host(host: &str) -> bool {
    match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => ServerName::try_from(host).is_ok(),
    }
}
