//! Sends a request again if it is certain that the server has not acted on it.
//!
//! An API server retires an HTTP/2 connection with `GOAWAY` when it shuts down, after each 401,
//! and at random under `--goaway-chance`. The requests that this catches are no sign of an outage.

use std::error::Error;
use std::future::{Ready, ready};

use http::Request;
use kube::client::Body;
use tower::retry::Policy;

/// A server that turns a request away more often than this counts as failing.
const MOST_RESENDS: u8 = 5;

#[derive(Clone, Default)]
pub struct ResendUnprocessed {
    resends: u8,
}

impl<Reply, E: Error + 'static> Policy<Request<Body>, Reply, E> for ResendUnprocessed {
    type Future = Ready<()>;

    fn retry(&mut self, _: &mut Request<Body>, result: &mut Result<Reply, E>) -> Option<Self::Future> {
        let error: &(dyn Error + 'static) = result.as_ref().err()?;
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        (self.resends < MOST_RESENDS && causes.any(shows_unprocessed)).then(|| {
            self.resends += 1;
            ready(())
        })
    }

    fn clone_request(&mut self, request: &Request<Body>) -> Option<Request<Body>> {
        let mut copy = Request::new(request.body().try_clone()?);
        (*copy.method_mut(), *copy.uri_mut(), *copy.headers_mut()) =
            (request.method().clone(), request.uri().clone(), request.headers().clone());
        Some(copy)
    }
}

/// RFC 9113 §8.7 allows a resend after these two frames. h2 reports a `GOAWAY` only to the streams
/// that it excludes, and hyper cancels a request only before its body has left.
fn shows_unprocessed(cause: &(dyn Error + 'static)) -> bool {
    let is_turned_away = |error: &h2::Error| {
        error.is_remote() && (error.is_go_away() || error.reason() == Some(h2::Reason::REFUSED_STREAM))
    };
    cause.downcast_ref().is_some_and(is_turned_away)
        || cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use bytes::Bytes;
    use h2::Reason;
    use rustls::ServerConfig;
    use serde_json::{Value, json};
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;
    use tokio_rustls::TlsAcceptor;

    use super::*;
    use crate::api::{Key, Operation, Resource};
    use crate::cluster::{Client, crypto_provider};

    /// A `GOAWAY` frame whose last stream is 0, so that it excludes every request.
    const GO_AWAY: [u8; 17] = [0, 0, 8, 7, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    const EMPTY_SETTINGS: [u8; 9] = [0, 0, 0, 4, 0, 0, 0, 0, 0];

    #[derive(Clone, Copy, Debug)]
    enum Mishap {
        Retired,
        Reset(Reason),
        /// The server says goodbye and hangs up, having taken the request.
        Abandoned,
    }

    /// Creates an object on a server that meets one request with each mishap and echoes the later
    /// ones. Returns the reply, and how many mishaps were left.
    async fn create_despite(mishaps: &[Mishap]) -> (Option<Value>, usize) {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let mut tls = ServerConfig::builder_with_provider(crypto_provider())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![identity.cert.der().clone()], identity.signing_key.into())
            .unwrap();
        tls.alpn_protocols = vec![b"h2".to_vec()];
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut config =
            kube::Config::new(format!("https://{}", listener.local_addr().unwrap()).parse().unwrap());
        config.root_cert = Some(vec![identity.cert.der().to_vec()]);
        config.auth_info.token = Some("token".into());

        let left = Arc::new(Mutex::new(Vec::from_iter(mishaps.iter().rev().copied())));
        tokio::spawn(serve(listener, Arc::new(tls).into(), left.clone()));
        let (client, creation) = (Client::new(config).unwrap(), Operation::Create(json!("job")));
        let reply = client.perform(Resource::WORKLOAD, &Key::new("team", "train"), &creation).await;
        (reply.ok(), left.lock().unwrap().len())
    }

    async fn serve(listener: TcpListener, tls: TlsAcceptor, mishaps: Arc<Mutex<Vec<Mishap>>>) {
        let mut retired = Vec::new();
        while let Ok((socket, _)) = listener.accept().await {
            let mut socket = tls.accept(socket).await.unwrap();
            if mishaps.lock().unwrap().pop_if(|next| matches!(next, Mishap::Retired)).is_some() {
                socket.write_all(&[&EMPTY_SETTINGS[..], &GO_AWAY].concat()).await.unwrap();
                retired.push(socket);
                continue;
            }
            let mut connection = h2::server::handshake(socket).await.unwrap();
            while let Some(Ok((request, mut response))) = connection.accept().await {
                match mishaps.lock().unwrap().pop() {
                    Some(Mishap::Reset(reason)) => response.send_reset(reason),
                    Some(_) => connection.abrupt_shutdown(Reason::NO_ERROR),
                    None => drop(tokio::spawn(echo(request, response))),
                }
            }
        }
    }

    async fn echo(mut request: Request<h2::RecvStream>, mut response: h2::server::SendResponse<Bytes>) {
        let body = request.body_mut().data().await.unwrap().unwrap();
        let seen = json!([
            format!("{} {}", request.method(), request.uri().path()),
            request.headers()["authorization"].to_str().unwrap(),
            serde_json::from_slice::<Value>(&body).unwrap(),
        ]);
        let mut stream = response.send_response(http::Response::new(()), false).unwrap();
        stream.send_data(seen.to_string().into(), true).unwrap();
    }

    #[tokio::test]
    async fn a_request_that_was_turned_away_is_sent_again_whole_but_not_for_ever() {
        let whole =
            json!(["POST /apis/kueue.x-k8s.io/v1beta2/namespaces/team/workloads", "Bearer token", "job"]);
        for mishap in [Mishap::Retired, Mishap::Reset(Reason::REFUSED_STREAM)] {
            assert_eq!(create_despite(&[mishap; 2]).await, (Some(whole.clone()), 0), "{mishap:?}");
        }
        assert_eq!(create_despite(&[Mishap::Reset(Reason::REFUSED_STREAM); 8]).await, (None, 2));
    }

    #[tokio::test]
    async fn a_request_that_may_have_been_carried_out_is_not_sent_again() {
        for mishap in [Mishap::Abandoned, Mishap::Reset(Reason::INTERNAL_ERROR)] {
            assert_eq!(create_despite(&[mishap]).await, (None, 0), "{mishap:?}");
        }
    }
}
