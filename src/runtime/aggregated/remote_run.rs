//! The way to a Workload's worker for one request, and the proof that an object there is part of its run.

use std::sync::Arc;

use dashmap::DashMap;
use http::StatusCode;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::Api;
use super::refusal::Refusal;
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, OwnerReference, Resource, Workload};
use crate::cluster::{Client, Error, Lineage, Login, Transport, now};
use crate::hub::{Hub, Provenance};
use crate::runtime::workers::Origin;
use crate::store::owner_kinds;

/// By worker, so that a ClusterProfile's program is not run for every request.
#[derive(Default)]
pub struct Logins(DashMap<String, Arc<HeldLogin>>);

/// With the profile that it is for.
type HeldLogin = Mutex<Option<(Origin, Login)>>;

pub struct RemoteRun {
    pub worker: String,
    pub client: Client,
    pub provenance: Provenance,
    kinds: Vec<Resource>,
}

pub struct Prover<'a> {
    run: &'a RemoteRun,
    lineage: Lineage<'a>,
    /// It is read only if a job's copy says nothing for itself.
    workload_copy: Option<Option<Meta>>,
}

impl RemoteRun {
    /// `None` if the Workload is on no worker.
    pub async fn of(api: &Api, workload: Key) -> Result<Option<Self>, Refusal> {
        let (config, missing) = (api.shared.config.clone(), Refusal::not_found("workload", &workload.name));
        let find = move |hub: &Hub| {
            let whereabouts = hub.whereabouts(hub.store().get::<Workload>(&workload)?, now());
            let origin = |worker: &str| Origin::of(hub.store().named(worker)?, hub.store(), &config).ok();
            Some(whereabouts.map(|(worker, provenance)| (origin(&worker), worker, provenance)))
        };
        let Some((origin, worker, provenance)) = api.ask(find).await?.ok_or(missing)? else {
            return Ok(None);
        };
        let config =
            futures::future::OptionFuture::from(origin.map(|origin| api.logins.config(&worker, origin)));
        // Why not is on the MultiKueueCluster, for those who may read that.
        let client = config
            .await
            .flatten()
            .and_then(|config| Client::with_transport(config, Transport::Separate).ok());
        let unusable = || {
            Refusal::new(
                StatusCode::SERVICE_UNAVAILABLE,
                format!("the hub has no usable credentials for {worker}"),
            )
        };
        let kinds = owner_kinds().chain(api.shared.kinds.iter().map(|kind| kind.resource())).collect();
        Ok(Some(Self { client: client.ok_or_else(unusable)?, worker, provenance, kinds }))
    }

    pub fn namespace(&self) -> &str {
        &self.provenance.workload.namespace
    }

    pub fn prover(&self) -> Prover<'_> {
        let lineage = Lineage::new(&self.client, self.namespace(), self.kinds.iter().copied());
        Prover { run: self, lineage, workload_copy: None }
    }
}

impl Prover<'_> {
    pub async fn owns_pod(&mut self, pod: &Meta) -> Result<bool, Error> {
        Ok(self.run.provenance.is_named_by(pod)
            && (self.is_copy(Resource::POD.kind, pod).await? || self.owns(pod.main_owner()).await?))
    }

    /// Whether the object is the job's copy, or is owned by that at any remove.
    pub async fn owns(&mut self, object: Option<&OwnerReference>) -> Result<bool, Error> {
        for ancestor in self.lineage.upwards_from(object).await? {
            if let Some(meta) = &ancestor.metadata
                && self.is_copy(&ancestor.reference.kind, meta).await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn is_copy(&mut self, kind: &str, object: &Meta) -> Result<bool, Error> {
        let RemoteRun { client, provenance, .. } = self.run;
        if self.workload_copy.is_none() && provenance.needs_workload_copy(kind, object) {
            let copy = client.get(Resource::WORKLOAD, &provenance.workload.key()).await?;
            self.workload_copy = Some(copy.and_then(|copy| Meta::deserialize(copy.at("/metadata")).ok()));
        }
        Ok(provenance.is_copy(kind, object, self.workload_copy.as_ref().and_then(Option::as_ref)))
    }
}

impl Logins {
    /// For when the worker no longer accepts what the program gave.
    pub fn discard(&self, worker: &str) {
        self.0.remove(worker);
    }

    async fn config(&self, worker: &str, origin: Origin) -> Option<kube::Config> {
        let config = origin.vet().ok()?;
        let Origin::Profile { provider, cluster } = &origin else { return Some(config) };
        let (fresh, slot) =
            (Login::new(provider.clone(), cluster.clone()), self.0.entry(worker.into()).or_default().clone());
        let mut held = slot.lock().await;
        held.take_if(|(earlier, _)| *earlier != origin);
        held.get_or_insert((origin, fresh)).1.current().await.ok()
    }
}
