//! The kinds of job that a person's views look at.

use std::collections::BTreeSet;

use crate::api::names::is_dns_subdomain;
use crate::api::{Workload, keys};
use crate::cluster::Client;
use crate::jobs::{self, External, JobKind, KINDS};
use crate::store::{Store, Watch};

pub type Kinds = Vec<&'static dyn JobKind>;

pub fn built_in() -> Kinds {
    KINDS.iter().copied().filter(|kind| kind.shape().is_watched()).collect()
}

/// The served kinds that own a stored Workload, and are neither built in nor `known`.
pub async fn discover(client: &Client, store: &Store, known: &[&'static dyn JobKind]) -> Kinds {
    let mut others = BTreeSet::new();
    for owner in store.all::<Workload>().filter_map(|workload| workload.metadata.controller()) {
        if jobs::kind_of(KINDS, owner).or_else(|| jobs::kind_of(known, owner)).is_none() {
            others.insert((&owner.api_version, &owner.kind));
        }
    }
    let mut kinds = Vec::new();
    for (api_version, kind) in others {
        if api_version.split('/').all(is_dns_subdomain)
            && let Ok(Some(plural)) = client.plural_of(api_version, kind).await
        {
            kinds.push(External::leak(api_version.clone(), kind.clone(), plural));
        }
    }
    kinds
}

pub fn watch(kind: &'static dyn JobKind, namespace: Option<&str>) -> Watch {
    Watch {
        namespace: namespace.map(str::to_owned),
        // Most Pods and sets have nothing to do with queues.
        label_selector: kind.shape().is_gated().then(|| keys::QUEUE_NAME.into()),
        ..Watch::of_jobs(kind)
    }
}
