//! The aggregated API: Kueue's visibility API, and a Workload's pods, Events and logs on its worker.
//!
//! Every replica serves it, from its own store and with connections that dispatch does not share.

mod authentication;
mod client_certificates;
mod discovery;
mod fleet;
mod limits;
mod refusal;
mod registration;
mod remote_run;
mod route;
mod trim;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderMap, Method, Request, StatusCode, Uri};
use hyper::body::Incoming;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::{sleep_until, timeout};

use self::authentication::Authenticator;
pub use self::client_certificates::any_client;
use self::limits::Limiter;
pub use self::limits::StreamLimits;
use self::refusal::Refusal;
pub use self::registration::{EXTERNAL_SERVICE, is_registered_by_mkhub, service_name};
use self::remote_run::Logins;
use self::route::Route;
use super::Shared;
use super::access_cache::{AccessCache, AccessDecision};
use super::http::{ClientCertificates, Reply, reply};
use super::reviews::{self, User};
use crate::api::{Key, Resource};
use crate::cluster::{Client, Error, now};
use crate::hub::Hub;

/// One resource of each group.
pub const SERVED_GROUPS: [Resource; 2] = [Resource::VISIBLE_LOCAL_QUEUE, Resource::FLEET_WORKLOAD];
/// For requests other than logs.
const READS: StreamLimits = StreamLimits { in_all: 64, per_user: 16 };
/// Until a reply begins. The API server gives up after 60 s.
const DEADLINE: Duration = Duration::from_secs(50);
const REVIEW_LIFE: Duration = Duration::from_secs(10);
/// Anyone who reaches the port can cause the review of a token, so only this many run at once.
const TOKEN_REVIEWS: usize = 4;
/// After sorting a queue, the event loop is left alone for this many times as long.
const REST_FACTOR: u32 = 9;

pub struct Api {
    pub shared: Arc<Shared>,
    /// With a connection of its own, so that reviews cannot crowd out the hub's requests.
    reviewer: Client,
    authenticator: watch::Sender<Arc<Authenticator>>,
    access_cache: Mutex<AccessCache>,
    token_reviews: Semaphore,
    reads: Limiter,
    log_streams: Limiter,
    logins: Logins,
    next_sorting: Mutex<Instant>,
}

impl Api {
    pub fn new(shared: Arc<Shared>, log_streams: StreamLimits) -> Result<Self, Error> {
        Ok(Self {
            reviewer: Client::new(shared.cluster.clone())?,
            shared,
            authenticator: watch::Sender::default(),
            access_cache: Mutex::new(AccessCache::new(REVIEW_LIFE)),
            token_reviews: Semaphore::new(TOKEN_REVIEWS),
            reads: Limiter::new("requests", READS),
            log_streams: Limiter::new("log streams", log_streams),
            logins: Logins::default(),
            next_sorting: Mutex::new(Instant::now()),
        })
    }

    /// Tells its paths from the webhooks'.
    pub fn serves(path: &str) -> bool {
        matches!(path.split('/').nth(1), Some("api" | "apis" | "openapi"))
    }

    /// Keeps up with the API server's authorities, and keeps the APIServices registered.
    pub async fn maintain(self: Arc<Self>, url: Option<Uri>) {
        tokio::join!(
            authentication::follow(&self.shared.client, &self.authenticator),
            registration::maintain(&self.shared, url.as_ref(), self.authenticator.subscribe())
        );
    }

    pub async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Reply {
        let (head, _) = request.into_parts();
        let answering = async {
            let user = self.identify(head.extensions.get(), &head.headers).await?;
            if head.method != Method::GET {
                return Err(Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "only GET is allowed"));
            }
            let route = Route::of(&head.uri, |group| is_served(&self.shared.config, group))?;
            let limiter = if route.is_log() { &self.log_streams } else { &self.reads };
            // The API server's own checks must pass however busy the users keep it.
            let slot = route.is_for_users().then(|| limiter.take(&user.name)).transpose()?;
            for permission in route.permissions() {
                self.require(&user, &permission).await?;
            }
            match route {
                Route::Document(document) => Ok(json(&document)),
                Route::Pending(queue, page) => self.pending_workloads(queue, page).await,
                Route::Fleet(workload, query) => fleet::answer(&self, workload, query, slot).await,
            }
        };
        let late = || Refusal::new(StatusCode::GATEWAY_TIMEOUT, "the answer took too long");
        timeout(DEADLINE, answering).await.unwrap_or_else(|_| Err(late())).unwrap_or_else(Refusal::into_reply)
    }

    async fn identify(
        &self,
        certificates: Option<&ClientCertificates>,
        headers: &HeaderMap,
    ) -> Result<User, Refusal> {
        let authenticator = self.authenticator.borrow().clone();
        let mut user = certificates.and_then(|chain| authenticator.identify(&chain.0, headers));
        if let Some(token) = reviews::bearer_token(headers).filter(|_| user.is_none()) {
            let _slot = self.token_reviews.acquire().await;
            user = reviews::bearer_of(&self.reviewer, token).await.map_err(Refusal::unreviewed)?;
        }
        user.ok_or_else(|| Refusal::new(StatusCode::UNAUTHORIZED, "Unauthorized"))
    }

    async fn require(&self, user: &User, permission: &Value) -> Result<(), Refusal> {
        let question = user.question(permission);
        let text = question.to_string();
        let known = self.access_cache.lock().await.get(&text, now());
        let decision = match known {
            _ if user.groups.iter().any(|group| group == "system:masters") => AccessDecision::Allowed,
            Some(decision) => decision,
            None => {
                let review = reviews::is_allowed(&self.reviewer, question).await;
                let decision = review.map_err(Refusal::unreviewed)?.into();
                self.access_cache.lock().await.insert(&text, decision, now());
                decision
            }
        };
        (decision == AccessDecision::Allowed)
            .then_some(())
            .ok_or_else(|| Refusal::forbidden(user, permission))
    }

    /// Runs `query` on the event loop, once that knows the cluster.
    async fn ask<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Hub) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let answer = self.shared.status.is_synced().then(|| self.shared.queries.ask(|hub| query(hub)));
        let answer = futures::future::OptionFuture::from(answer).await.flatten();
        answer.ok_or_else(|| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "mkhub is starting"))
    }

    async fn pending_workloads(&self, queue: Key, page: Range<usize>) -> Result<Reply, Refusal> {
        let kind = if queue.namespace.is_empty() { "clusterqueue" } else { "localqueue" };
        let missing = Refusal::not_found(kind, &queue.name);
        let mut next_sorting = self.next_sorting.lock().await;
        sleep_until((*next_sorting).into()).await;
        let timed = move |hub: &Hub| {
            let began = Instant::now();
            (hub.pending_workloads(&queue, page), began.elapsed())
        };
        let (summary, cost) = self.ask(timed).await?;
        *next_sorting = Instant::now() + cost * REST_FACTOR;
        drop(next_sorting);
        Ok(json(&summary.ok_or(missing)?))
    }
}

/// `group` is one of [`SERVED_GROUPS`].
fn is_served(config: &crate::config::Config, group: Resource) -> bool {
    if group == Resource::FLEET_WORKLOAD { config.gates.multi_kueue } else { config.gates.visibility }
}

fn json(body: &impl Serialize) -> Reply {
    reply(StatusCode::OK, "application/json", serde_json::to_string(body).unwrap_or_default())
}
