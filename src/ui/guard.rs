//! Who may talk to the server. Any program on the machine can reach its port, and so can any site in the browser.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use subtle::ConstantTimeEq;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // The address has the token. Under `no-referrer`, a browser may leave the page's own Origin out too.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
];

pub struct Guard {
    /// It is part of the path, because a browser would send a cookie to every other port of this host.
    token: String,
    port: u16,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        let mut secret = [0; 24];
        getrandom::fill(&mut secret).context("cannot make a token")?;
        Ok(Self { token: BASE64_URL_SAFE_NO_PAD.encode(secret), port })
    }

    pub fn root(&self) -> String {
        format!("/{}/", self.token)
    }

    pub fn address(&self) -> String {
        format!("http://127.0.0.1:{}{}", self.port, self.root())
    }

    fn refusal(&self, method: &Method, path: &str, headers: &HeaderMap) -> Option<&'static str> {
        let text = |name| headers.get(name).and_then(|value| value.to_str().ok());
        // A site can point its own name at 127.0.0.1, but cannot choose the Host that the browser sends.
        let Some(host) = text(header::HOST).filter(|host| self.is_own(host)) else {
            return Some("This server answers only as 127.0.0.1 or localhost, on its own port.");
        };
        let token = path.split('/').nth(1).unwrap_or_default();
        if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            return Some("Open the address that `mkhub ui` has printed. It is new at each start.");
        }
        let is_own_page =
            text(header::ORIGIN).and_then(|origin| origin.strip_prefix("http://")) == Some(host);
        (!method.is_safe() && !is_own_page).then_some("Only this server's own pages may change anything.")
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port == self.port.to_string()
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.refusal(request.method(), request.uri().path(), request.headers()) {
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
        None => next.run(request).await,
    };
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_its_own_host_token_and_origin_pass() {
        let guard = Guard { token: "secret".into(), port: 8000 };
        let own = "127.0.0.1:8000";
        for (method, path, host, origin, passes) in [
            (Method::GET, "/secret/jobs", own, None, true),
            (Method::GET, "/secret", "localhost:8000", Some("http://example.com"), true),
            (Method::POST, "/secret/x", own, Some("http://127.0.0.1:8000"), true),
            (Method::GET, "/", own, None, false),
            (Method::GET, "/secre/", own, None, false),
            (Method::GET, "/secrets/", own, None, false),
            (Method::GET, "/jobs/secret/", own, None, false),
            (Method::GET, "/secret/", "example.com:8000", None, false),
            (Method::GET, "/secret/", "localhost.example.com:8000", None, false),
            (Method::GET, "/secret/", "127.0.0.1:8001", None, false),
            (Method::GET, "/secret/", "127.0.0.1", None, false),
            (Method::POST, "/secret/x", own, None, false),
            (Method::POST, "/secret/x", own, Some("null"), false),
            (Method::POST, "/secret/x", own, Some("http://127.0.0.1:8001"), false),
            (Method::DELETE, "/secret/x", own, Some("https://127.0.0.1:8000"), false),
        ] {
            let given = [Some((header::HOST, host)), origin.map(|origin| (header::ORIGIN, origin))];
            let headers = given.into_iter().flatten().map(|(name, it)| (name, HeaderValue::from_static(it)));
            let refusal = guard.refusal(&method, path, &headers.collect());
            assert_eq!(refusal.is_none(), passes, "{method} {path} {host} {origin:?}");
        }
    }

    #[test]
    fn each_start_has_its_own_token() {
        assert_ne!(Guard::new(1).unwrap().token, Guard::new(1).unwrap().token);
    }
}
