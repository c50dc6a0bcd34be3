//! Comparing the manager's flavors and quota with what the hub has stored about the workers'.

use anyhow::Result;

use super::report::Report;
use crate::api::Resource;
use crate::cluster::Client;
use crate::overview::{ROUTING_KINDS, imbalances};
use crate::store::Store;
use crate::user::reading::{read_if_allowed, within};

pub async fn check(manager: &Client, report: &mut Report) -> Result<()> {
    let mut store = Store::default();
    let kinds = [Resource::WORKER, Resource::CLUSTER_QUEUE, Resource::LOCAL_QUEUE, Resource::COHORT];
    for resource in kinds.into_iter().chain(ROUTING_KINDS) {
        if !read_if_allowed(manager, &within(resource, None), &mut store).await? {
            report.note(format!("its quota was not examined, since you may not list {}", resource.plural));
            return Ok(());
        }
        if store.keys(Resource::WORKER, None).is_empty() {
            return Ok(());
        }
    }
    for imbalance in imbalances(&store) {
        match imbalance.is_fault() {
            true => report.find(imbalance.to_string(), imbalance.fix()),
            false => report.note(format!("{imbalance}; {}", imbalance.fix())),
        }
    }
    Ok(())
}
