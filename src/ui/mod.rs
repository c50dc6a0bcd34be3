//! The web page. It is rendered here from `overview`, and a small script fetches it again to keep it current.

mod actions;
mod guard;
mod links;
mod live;
mod log;
mod rights;
mod snapshot;
mod views;

use std::net::Ipv4Addr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::{StatusCode, header};
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Router, middleware};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use self::guard::Guard;
use self::live::Live;
use self::rights::Rights;
use crate::cluster::{Client, Transport};

const ASSETS: [(&str, &str, &str); 3] = [
    ("/page.css", "text/css; charset=utf-8", include_str!("assets/page.css")),
    ("/page.js", "text/javascript; charset=utf-8", include_str!("assets/page.js")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub struct Settings {
    /// The user's own way to the manager.
    pub config: kube::Config,
    /// What the page calls the manager.
    pub context: String,
    /// Without one, all that the user may see: every namespace, or else the context's.
    pub namespace: Option<String>,
    /// 0 for any that is free.
    pub port: u16,
}

pub struct Server {
    /// With the token.
    pub address: String,
    listener: TcpListener,
    router: Router,
}

/// What every request may use.
struct App {
    client: Client,
    /// A log that is read slowly must not hold up the other requests.
    log_client: Client,
    log_streams: Arc<Semaphore>,
    live: Live,
    rights: Rights,
    manager: String,
    /// Absent for all of them.
    namespace: Option<String>,
}

impl Server {
    /// Returns once the manager has been read.
    pub async fn open(Settings { config, context, namespace, port }: Settings) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
        let listener = listener.with_context(|| format!("cannot listen on 127.0.0.1:{port}"))?;
        let guard = Arc::new(Guard::new(listener.local_addr()?.port())?);
        let client = Client::new(config.clone())?;
        let namespace = rights::visible_namespace(&client, namespace, &config.default_namespace).await?;
        let app = App {
            live: Live::open(config.clone(), namespace.as_deref()).await?,
            rights: Rights::new(client.clone()),
            manager: context,
            log_client: Client::with_transport(config, Transport::Separate)?,
            log_streams: Arc::new(Semaphore::new(log::MOST_STREAMS)),
            client,
            namespace,
        };
        let root = guard.root();
        let router = Router::new()
            .route(root.trim_end_matches('/'), get(Redirect::temporary(&root)))
            .nest(&root, pages().with_state(Arc::new(app)))
            .fallback((StatusCode::NOT_FOUND, "There is no such page."))
            .layer(middleware::from_fn_with_state(guard.clone(), guard::admit));
        Ok(Self { address: guard.address(), listener, router })
    }

    pub async fn run(self) -> Result<()> {
        axum::serve(self.listener, self.router).await.context("cannot serve the page")
    }
}

/// No path has a second part, so the links between them are relative and need not know the token.
fn pages() -> Router<Arc<App>> {
    let pages = Router::new()
        .route("/", get(views::fleet::show))
        .route("/queues", get(views::queues::show))
        .route("/jobs", get(views::jobs::show))
        .route("/job", get(views::job::show))
        .route("/timeline", get(views::timeline::show))
        .route("/pods", get(views::pods::show))
        .route("/log", get(log::stream))
        .route("/change-job", post(actions::change_job))
        .route("/change-worker", post(actions::change_worker));
    ASSETS.into_iter().fold(pages, |pages, (path, content_type, text)| {
        pages.route(path, get(([(header::CONTENT_TYPE, content_type)], text)))
    })
}
