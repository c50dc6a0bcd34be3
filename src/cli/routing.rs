//! Reading what tells where jobs could run. The commands do without whatever the caller may not read.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::api::{Workload, keys};
use crate::cluster::{Client, Error};
use crate::jobs::{JobKind, KINDS};
use crate::overview::{ROUTING_KINDS, job_of};
use crate::store::{Store, Watch};
use crate::user::reading::{read_if_allowed, within};

/// Reads where the queues lead, and for their selectors, the jobs of the stored Workloads that are wanted.
pub async fn read(
    client: &Client,
    namespace: Option<&str>,
    store: &mut Store,
    is_wanted: impl Fn(&Workload) -> bool,
) -> Result<()> {
    for resource in ROUTING_KINDS {
        read_if_allowed(client, &within(resource, None), store).await?;
    }
    let jobs = store.all().filter(|workload| is_wanted(workload)).filter_map(job_of);
    let kinds: BTreeMap<_, _> = jobs.map(|(kind, _)| (kind.resource(), kind)).collect();
    for kind in kinds.into_values() {
        match read_if_allowed(client, &of_jobs(kind, namespace), store).await {
            // A kind whose CRD has gone or whose conversion webhook is down hides only its own selectors.
            Err(error) if matches!(error.downcast_ref(), Some(Error::Status { .. } | Error::NoKueueApi)) => {}
            outcome => drop(outcome?),
        }
    }
    Ok(())
}

/// The same, for a store that is kept up to date.
pub fn watches(namespace: Option<&str>) -> impl Iterator<Item = Watch> {
    let jobs =
        KINDS.iter().filter(|kind| kind.shape().is_watched()).map(move |kind| of_jobs(*kind, namespace));
    ROUTING_KINDS.into_iter().map(Watch::optional).chain(jobs)
}

fn of_jobs(kind: &'static dyn JobKind, namespace: Option<&str>) -> Watch {
    let watch = Watch { namespace: namespace.map(str::to_owned), ..Watch::of_jobs(kind) };
    if kind.shape().is_pod() { watch.labelled(keys::MANAGED, "true") } else { watch }
}
