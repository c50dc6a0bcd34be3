//! The admission webhooks: their server, certificate and registration.

mod cel;
mod certificate;
mod edits;
mod job_hooks;
mod jobs;
mod owners;
mod pods;
mod registration;
mod review;
mod route;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::OptionFuture;
use http::Uri;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

use self::registration::Registration;
pub use self::registration::{CONFIGURATIONS, NAME, name as configuration_name};
use super::Shared;
use super::aggregated::Api;
use super::tls::{DAY, RELOAD};
use crate::api::{Resource, backoff};
use crate::cluster;
use crate::store::Watch;

const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// The API server needs a moment to take up a registration, so the first failures are no news.
const QUIET_FAILURES: u32 = 5;

/// The aggregated API shares the webhooks' port and certificate, which the API server is known to reach and
/// trust. `also` is a port for that API alone.
pub(super) async fn serve(listener: TcpListener, also: Option<TcpListener>, api: Arc<Api>, url: Option<Uri>) {
    let shared = api.shared.clone();
    let (sender, acceptor) = watch::channel(None::<TlsAcceptor>);
    let open = |socket| {
        let acceptor = acceptor.borrow().clone();
        async move { acceptor?.accept(socket).await.ok() }
    };
    let answering = {
        let api = api.clone();
        move |request: http::Request<_>| match Api::serves(request.uri().path()) {
            true => api.clone().answer(request).boxed().left_future(),
            false => review::answer(api.shared.clone(), request).right_future(),
        }
    };
    let api_alone =
        also.map(|listener| super::http::serve(listener, open, move |request| api.clone().answer(request)));
    tokio::join!(
        super::http::serve(listener, open, answering),
        OptionFuture::from(api_alone),
        maintain(&shared, url.as_ref(), &sender)
    );
}

/// Keeps the certificate and the registration valid, also after someone deletes either.
async fn maintain(shared: &Shared, url: Option<&Uri>, acceptor: &watch::Sender<Option<TlsAcceptor>>) {
    let settings = &shared.config.webhook;
    let named = |resource, name: &str| Watch { name: Some(name.into()), ..Watch::required(resource) };
    let mut watches =
        Vec::from(CONFIGURATIONS.map(|resource| named(resource, configuration_name(&shared.config))));
    watches.push(Watch {
        namespace: Some(shared.config.namespace.clone()),
        ..named(Resource::SECRET, &settings.secret_name)
    });
    let (mut changes, watching) = cluster::changes_to(&shared.client, watches);
    let maintaining = async {
        let (mut failures, mut is_registered) = (0, false);
        loop {
            while changes.try_recv().is_ok() {}
            match establish(shared, url, acceptor, &mut is_registered).await {
                Ok(()) => {
                    failures = 0;
                    shared.status.set_webhook_ready();
                    timeout(if settings.manage_certificate { DAY } else { RELOAD }, changes.recv())
                        .await
                        .ok();
                }
                Err(error) => {
                    if failures >= QUIET_FAILURES {
                        tracing::warn!(error = format!("{error:#}"), "the webhooks are not ready");
                    }
                    sleep(backoff(FIRST_RETRY, LONGEST_RETRY, failures)).await;
                    failures = failures.saturating_add(1);
                }
            }
        }
    };
    tokio::join!(watching, maintaining);
}

async fn establish(
    shared: &Shared,
    url: Option<&Uri>,
    acceptor: &watch::Sender<Option<TlsAcceptor>>,
    is_registered: &mut bool,
) -> anyhow::Result<()> {
    let identity = certificate::obtain(shared, url).await?;
    acceptor.send_replace(Some(identity.acceptor));
    let registration = Registration { shared, url, authority: identity.authority };
    // Replicas of two releases must not overwrite each other's rules for ever.
    if !*is_registered || !registration.is_in_place().await? {
        *is_registered = false;
        registration.register().await?;
        *is_registered = true;
    }
    Ok(())
}
