//! Which kinds a cluster serves. Discovery tells this to anyone, whatever their permissions.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::Resource;
use crate::api::patch::JsonPath;
use crate::cluster::{Client, Error};

pub async fn served(
    client: &Client,
    wanted: impl IntoIterator<Item = Resource>,
) -> Result<BTreeSet<Resource>, Error> {
    let mut by_version = BTreeMap::<_, Vec<_>>::new();
    wanted
        .into_iter()
        .for_each(|resource| by_version.entry(resource.api_version).or_default().push(resource));
    // Every cluster has the core group.
    let mut served = BTreeSet::from_iter(by_version.remove("v1").unwrap_or_default());
    for (api_version, resources) in by_version {
        let listing = client.discover(api_version).await?.unwrap_or_default();
        let is_listed = |resource: &Resource| {
            listing.items("/resources").iter().any(|it| it.at("/name") == resource.plural)
        };
        served.extend(resources.into_iter().filter(is_listed));
    }
    Ok(served)
}
