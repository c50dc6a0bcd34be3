//! Reading the Events that say why pods cannot be created or set up, which no object's status does.

use std::cmp::Reverse;
use std::collections::HashMap;

use serde_json::Value;

use super::{Client, Error, Lineage};
use crate::api::patch::to_json;
use crate::api::{PodWarning, Resource};
use crate::store::owner_kinds;

/// Of a namespace's objects with such an Event, the most that are looked at.
const MOST_OBJECTS: usize = 10_000;
/// Of those that are no pods, the most whose owners are read.
const MOST_TRACED: usize = 32;

impl Client {
    /// An array with each object's latest [`PodWarning`].
    pub(super) async fn list_pod_warnings(&self, namespace: &str, fields: &str) -> Result<Value, Error> {
        let mut latest = HashMap::<String, PodWarning>::new();
        let take = |event: Value| {
            let Some(new) = PodWarning::of(&event) else { return };
            if latest.get(&new.about.uid).map_or(latest.len() < MOST_OBJECTS, |old| old.at <= new.at) {
                latest.insert(new.about.uid.clone(), new);
            }
        };
        self.visit(Resource::EVENT, namespace, ("fieldSelector", fields), take).await?;
        let mut warnings = Vec::from_iter(latest.into_values());
        warnings.sort_by_key(|warning| (warning.is_about_pod(), Reverse(warning.at)));
        let mut lineage = Lineage::new(self, namespace, owner_kinds());
        for warning in warnings.iter_mut().take(MOST_TRACED) {
            // An owner that cannot be read costs only this warning.
            if !warning.is_about_pod()
                && let Ok(chain) = lineage.upwards_from(Some(&warning.about)).await
            {
                warning.owners = chain.into_iter().skip(1).map(|owner| owner.reference.uid).collect();
            }
        }
        Ok(to_json(&warnings))
    }
}
