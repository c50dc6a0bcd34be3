//! Start-up, readiness and shutdown of `mkhub run`.

mod access_cache;
mod aggregated;
mod events;
mod http;
mod kinds;
mod leader;
mod metrics;
mod panics;
mod probes;
mod queries;
mod reviews;
mod term;
mod tls;
mod webhook;
mod workers;

use std::sync::Arc;

use anyhow::Context;
use futures::future::OptionFuture;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::aggregated::Api;
pub use self::aggregated::{EXTERNAL_SERVICE, SERVED_GROUPS, StreamLimits, is_registered_by_mkhub};
use self::leader::Election;
use self::probes::Status;
use self::queries::Queries;
use self::term::Term;
pub use self::webhook::{CONFIGURATIONS as WEBHOOK_CONFIGURATIONS, NAME as WEBHOOK_NAME};
use crate::api::Resource;
use crate::cluster::Client;
use crate::config::Config;
use crate::hub::Routes;
use crate::jobs::JobKind;

pub struct Options {
    pub config: Config,
    pub cluster: kube::Config,
    /// Where the API server reaches the webhooks, if not through a Service.
    pub webhook_url: Option<::http::Uri>,
    /// The replica never leads, so it changes no job. It reports the copies that it cannot match.
    pub is_paused: bool,
    pub log_streams: StreamLimits,
}

/// What every part of the process shares.
struct Shared {
    config: Arc<Config>,
    cluster: kube::Config,
    client: Client,
    kinds: Vec<&'static dyn JobKind>,
    /// The kinds that another controller queues.
    external_owners: Vec<Resource>,
    routes: Routes,
    /// Held while the webhook counts a pod, as writes made side by side would only conflict.
    counting: tokio::sync::Mutex<()>,
    status: Status,
    queries: Queries,
    is_paused: bool,
    shutdown: CancellationToken,
}

/// Returns after SIGTERM or SIGINT.
pub async fn run(options: Options) -> anyhow::Result<()> {
    panics::end_the_process();
    let Options { config, cluster, webhook_url, is_paused, log_streams } = options;
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    let client = Client::new(cluster.clone()).context("cannot use the kubeconfig")?;
    let kinds = kinds::resolve(&client, &config).await?;
    let external_owners = kinds::external_owners(&client, &config).await?;
    let (routes, counting, status, queries, shutdown) = Default::default();
    let shared = Arc::new(Shared {
        config: Arc::new(config),
        cluster,
        client,
        kinds,
        external_owners,
        routes,
        counting,
        status,
        queries,
        is_paused,
        shutdown,
    });

    let mut services = JoinSet::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, shutdown) = (signal(kind)?, shared.shutdown.clone());
        services.spawn(async move {
            signals.recv().await;
            shutdown.cancel();
        });
    }
    if let Some(address) = shared.config.health.address {
        services.spawn(probes::serve(
            http::bind(address, "health.healthProbeBindAddress").await?,
            shared.clone(),
        ));
    }
    let api = Arc::new(Api::new(shared.clone(), log_streams)?);
    let listener = http::bind(shared.config.webhook.address, "webhook.port").await?;
    let also = shared.config.visibility_address.map(|address| http::bind(address, "visibilityServer"));
    let also = OptionFuture::from(also).await.transpose()?;
    services.spawn(webhook::serve(listener, also, api.clone(), webhook_url.clone()));
    services.spawn(api.maintain(webhook_url));
    // Last, so that its default port yields to any that the configuration names.
    if let Some(listener) = metrics::listen(&shared.config.metrics).await? {
        services.spawn(metrics::serve(listener, shared.clone()));
    }
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        namespace = shared.config.namespace,
        is_paused,
        is_queueing = shared.config.is_queueing,
        "starting"
    );

    let election = Election::new(shared.client.clone(), shared.config.leader_election.clone());
    while !shared.shutdown.is_cancelled() {
        // A leader that loses its Lease starts over as a standby, and its webhooks stay up.
        Term::new(shared.clone()).run(&election).await;
    }
    tracing::info!("stopped");
    Ok(())
}
