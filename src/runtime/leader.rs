//! Leader election on a Lease, in the form that stock Kueue uses, so the two never lead together.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Key, Operation, Request, Resource, Time, keys};
use crate::cluster::{self, Client, Error};
use crate::config::LeaderElection;
use crate::store::Watch;

const RESIGN_TIMEOUT: Duration = Duration::from_secs(2);

/// The right to write, which runs out by itself unless it is renewed.
#[derive(Clone, Default)]
pub struct Leadership(Arc<watch::Sender<Grant>>);

#[derive(Clone, Copy, Default)]
enum Grant {
    #[default]
    None,
    Until(Instant),
    Forever,
}

pub struct Election {
    /// None if leader election is off.
    candidate: Option<Candidate>,
    pub usage_scraped_at: LatestTime,
}

/// A time that only moves forward. It is handed from leader to leader on the Lease.
#[derive(Clone, Default)]
pub struct LatestTime(watch::Sender<Option<Time>>);

#[derive(Clone)]
struct Candidate {
    client: Client,
    settings: LeaderElection,
    identity: String,
    usage_scraped_at: LatestTime,
}

impl Leadership {
    pub fn holds(&self) -> bool {
        match *self.0.borrow() {
            Grant::None => false,
            Grant::Until(end) => Instant::now() < end,
            Grant::Forever => true,
        }
    }

    pub fn revoke(&self) {
        self.0.send_replace(Grant::None);
    }
}

impl LatestTime {
    pub fn get(&self) -> Option<Time> {
        *self.0.borrow()
    }

    pub fn advance(&self, time: Option<Time>) {
        self.0.send_modify(|latest| *latest = time.max(*latest));
    }
}

impl Election {
    pub fn new(client: Client, settings: Option<LeaderElection>) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "mkhub".into());
        let identity = format!("{host}_{}_{}", std::process::id(), cluster::now().as_millis());
        let usage_scraped_at = LatestTime::default();
        let candidate = settings.map(|settings| Candidate {
            client,
            settings,
            identity,
            usage_scraped_at: usage_scraped_at.clone(),
        });
        Self { candidate, usage_scraped_at }
    }

    /// While the future runs, the channel yields once on winning, saying whether another replica may
    /// have led just before, and closes on losing.
    pub fn campaign(
        &self,
        leadership: Leadership,
        is_candidate: bool,
    ) -> (impl Future<Output = ()> + Send + use<>, mpsc::Receiver<bool>) {
        let (won, receiver) = mpsc::channel(1);
        let candidate = self.candidate.clone();
        let campaign = async move {
            match candidate {
                _ if !is_candidate => {}
                Some(candidate) => return candidate.serve(&leadership, &won).await,
                None => {
                    leadership.0.send_replace(Grant::Forever);
                    won.send(false).await.ok();
                }
            }
            std::future::pending().await
        };
        (campaign, receiver)
    }

    /// Frees the Lease, so that a standby need not wait for it to run out.
    pub async fn resign(&self) {
        if let Some(candidate) = &self.candidate
            && let Ok(Err(error)) = timeout(RESIGN_TIMEOUT, candidate.release()).await
        {
            tracing::warn!(%error, "could not free the Lease");
        }
    }
}

impl Candidate {
    async fn serve(&self, leadership: &Leadership, won: &mpsc::Sender<bool>) {
        let (mut renewed_at, mut lease, has_waited) = self.acquire().await;
        leadership.0.send_replace(Grant::Until(renewed_at + self.settings.renew_deadline));
        won.send(has_waited).await.ok();
        loop {
            let renewal = async {
                sleep(self.settings.retry_period).await;
                self.renew(&lease).await
            };
            match timeout_at(renewed_at + self.settings.renew_deadline, renewal).await {
                Ok(Ok(Some(renewed))) => (renewed_at, lease) = renewed,
                Ok(Err(error)) => tracing::warn!(%error, "could not renew the Lease"),
                Ok(Ok(None)) | Err(_) => return leadership.revoke(),
            }
            leadership.0.send_replace(Grant::Until(renewed_at + self.settings.renew_deadline));
        }
    }

    /// Returns when the winning write was sent, the Lease, and whether the first try failed.
    async fn acquire(&self) -> (Instant, Value, bool) {
        let key = self.key();
        let watch = Watch {
            namespace: Some(key.namespace.to_string()),
            name: Some(key.name.to_string()),
            ..Watch::required(Resource::LEASE)
        };
        let (mut changes, watching) = cluster::changes_to(&self.client, vec![watch]);
        let trying = async {
            let (mut seen, mut has_waited) = ((Value::Null, Instant::now()), false);
            loop {
                match self.try_to_acquire(&mut seen).await {
                    Ok(Some((sent_at, lease))) => return (sent_at, lease, has_waited),
                    Err(error) if error.code() != Some(409) => {
                        tracing::warn!(%error, "could not take the Lease")
                    }
                    _ => {}
                }
                has_waited = true;
                timeout(self.settings.retry_period, changes.recv()).await.ok();
            }
        };
        tokio::select! {
            acquired = trying => acquired,
            _ = watching => std::future::pending().await,
        }
    }

    /// Clocks differ, so a Lease has run out only once `seen` has stayed the same for its duration.
    async fn try_to_acquire(&self, seen: &mut (Value, Instant)) -> Result<Option<(Instant, Value)>, Error> {
        let lease = self.client.get(Resource::LEASE, &self.key()).await?;
        let spec = lease.as_ref().map_or(&Value::Null, |lease| lease.at("/spec"));
        // A deleted Lease's holder may not have noticed yet.
        if lease.is_some() && *spec != seen.0 {
            *seen = (spec.clone(), Instant::now());
        }
        let duration = seen
            .0
            .at("/leaseDurationSeconds")
            .as_u64()
            .map_or(self.settings.lease_duration, Duration::from_secs);
        let is_taken = seen
            .0
            .text("/holderIdentity")
            .is_some_and(|holder| !holder.is_empty() && holder != self.identity);
        if is_taken && seen.1.elapsed() < duration {
            return Ok(None);
        }
        let scraped_at = lease.as_ref().and_then(|it| it.text(&annotation_path(keys::USAGE_SCRAPED_AT)));
        self.usage_scraped_at.advance(scraped_at.and_then(|text| text.parse().ok()));
        let sent_at = Instant::now();
        let claim = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": self.settings.lease_duration.as_millis().div_ceil(1000) as u64,
            "acquireTime": micro_time(),
            "renewTime": micro_time(),
            "leaseTransitions": spec.count("/leaseTransitions").map_or(0, |count| count.saturating_add(1)),
        });
        let lease = match &lease {
            Some(lease) => self.update(lease, claim).await?,
            None => {
                let creation = Request::create(Resource::LEASE, self.key(), json!({"spec": claim}));
                self.client.perform(Resource::LEASE, &self.key(), &creation.operation).await?
            }
        };
        Ok(Some((sent_at, lease)))
    }

    /// `None` if the Lease is no longer this replica's.
    async fn renew(&self, lease: &Value) -> Result<Option<(Instant, Value)>, Error> {
        let sent_at = Instant::now();
        let renewed = match self.update(lease, json!({"renewTime": micro_time()})).await {
            // An earlier renewal may have landed without its reply.
            Err(error) if matches!(error.code(), Some(404 | 409)) => match self.own_lease().await? {
                Some(lease) => self.update(&lease, json!({"renewTime": micro_time()})).await?,
                None => return Ok(None),
            },
            other => other?,
        };
        Ok(Some((sent_at, renewed)))
    }

    async fn release(&self) -> Result<(), Error> {
        if let Some(lease) = self.own_lease().await? {
            self.update(
                &lease,
                json!({"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": micro_time()}),
            )
            .await?;
        }
        Ok(())
    }

    async fn own_lease(&self) -> Result<Option<Value>, Error> {
        let lease = self.client.get(Resource::LEASE, &self.key()).await?;
        Ok(lease.filter(|lease| lease.text("/spec/holderIdentity") == Some(&self.identity)))
    }

    async fn update(&self, lease: &Value, spec: Value) -> Result<Value, Error> {
        let mut patch =
            json!({"metadata": {"resourceVersion": lease.at("/metadata/resourceVersion")}, "spec": spec});
        if let Some(time) = self.usage_scraped_at.get() {
            patch.put(&annotation_path(keys::USAGE_SCRAPED_AT), time.to_string());
        }
        self.client.perform(Resource::LEASE, &self.key(), &Operation::Patch(patch)).await
    }

    fn key(&self) -> Key {
        Key::new(&self.settings.lease_namespace, &self.settings.lease_name)
    }
}

fn micro_time() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}
