//! `mkhub run`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::ValueEnum;
use http::Uri;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::config::{BestFit, Config, TieBreak, duration};
use crate::runtime::{self, Options, StreamLimits};

/// Decisions run on the main thread; others carry the I/O and the webhooks.
const MOST_IO_THREADS: usize = 4;
/// Where the manifests mount the configuration.
const MOUNTED_CONFIG: &str = "/etc/mkhub/config.yaml";

#[derive(clap::Args)]
pub struct Args {
    /// Kueue's Configuration file [default: /etc/mkhub/config.yaml if it exists, else Kueue's defaults]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The cluster to run for [default: $KUBECONFIG, ~/.kube/config, or the pod's own]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Where the API server reaches the webhooks, when mkhub runs outside the cluster
    #[arg(long, value_name = "https://HOST:PORT", value_parser = parse_webhook_url)]
    webhook_url: Option<Uri>,
    /// Which controllers to run; `federation` is for a manager whose queueing stock Kueue does
    #[arg(long, value_enum, default_value = "all")]
    controllers: Controllers,
    /// How long a finished job's copy stays on its worker, so that its logs can be read [default: 24h]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    keep_finished_copies: Option<Duration>,
    /// Change no job, Workload or copy; list the copies that the manager cannot match
    #[arg(long)]
    paused: bool,
    /// How long the worker that best-fit chose has to admit a job before the others are asked too
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_patience)]
    best_fit_patience: Duration,
    /// How best-fit chooses among workers that have room alike
    #[arg(long, value_enum, value_name = "RULE", default_value = "order")]
    best_fit_tie_break: TieBreak,
    /// The most logs that one replica streams at once
    #[arg(long, value_name = "COUNT", default_value_t = 256, value_parser = clap::value_parser!(u16).range(..=768))]
    max_log_streams: u16,
    /// The most of those for one user
    #[arg(long, value_name = "COUNT", default_value_t = 64)]
    max_log_streams_per_user: u16,
    /// The least severe messages to log: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    #[arg(long, value_enum, default_value = "json")]
    log_format: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum Controllers {
    All,
    Federation,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let mounted = Some(PathBuf::from(MOUNTED_CONFIG)).filter(|path| path.exists());
    let mut config = match &args.config.or(mounted) {
        Some(path) => {
            Config::load(path, &crate::jobs::frameworks()).with_context(|| path.display().to_string())?
        }
        None => Config::load_defaults(),
    };
    config.multi_kueue.best_fit =
        BestFit { patience: args.best_fit_patience, tie_break: args.best_fit_tie_break };
    let mut config = match args.controllers {
        Controllers::All => config,
        Controllers::Federation => config.beside_stock_kueue(),
    };
    if let Some(period) = args.keep_finished_copies {
        config.multi_kueue.keep_finished_copies = period;
    }
    // More threads than spare cores would only wake each other.
    let io_threads =
        std::thread::available_parallelism().map_or(1, |cores| cores.get() / 2).clamp(1, MOST_IO_THREADS);
    let log_streams =
        StreamLimits { in_all: args.max_log_streams.into(), per_user: args.max_log_streams_per_user.into() };
    start_logging(args.log_level, args.log_format);
    tokio::runtime::Builder::new_multi_thread().worker_threads(io_threads).enable_all().build()?.block_on(
        async {
            let cluster = own_cluster(args.kubeconfig).await.context("cannot load the kubeconfig")?;
            runtime::run(Options {
                config,
                cluster,
                webhook_url: args.webhook_url,
                is_paused: args.paused,
                log_streams,
            })
            .await
        },
    )
}

/// This kubeconfig is the administrator's own, so unlike a worker's it may name files and programs.
async fn own_cluster(path: Option<PathBuf>) -> anyhow::Result<kube::Config> {
    let mut config = match path {
        Some(path) => {
            kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &KubeConfigOptions::default())
                .await?
        }
        None => kube::Config::infer().await?,
    };
    // kubectl never sends these through the environment's proxy either.
    if let Some("127.0.0.1" | "localhost" | "[::1]") = config.cluster_url.host() {
        config.proxy_url = None;
    }
    Ok(config)
}

fn start_logging(level: LevelFilter, format: LogFormat) {
    // Libraries' detailed logs can hold request headers.
    let filter = Targets::new()
        .with_target(env!("CARGO_CRATE_NAME"), level)
        .with_default(level.min(LevelFilter::WARN));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false);
    let lines = match format {
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
        LogFormat::Text => lines.boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
}

fn parse_patience(text: &str) -> Result<Duration, String> {
    let patience = duration::parse(text).map_err(|error| error.to_string())?;
    Some(patience).filter(|it| it.as_millis() >= 100).ok_or_else(|| "must be at least 100ms".to_owned())
}

fn parse_webhook_url(text: &str) -> Result<Uri, String> {
    let is_plain = |url: &Uri| {
        url.scheme_str() == Some("https") && url.path() == "/" && url.query().is_none() && !text.contains('@')
    };
    text.parse().ok().filter(is_plain).ok_or_else(|| "expected https://HOST:PORT".to_owned())
}
