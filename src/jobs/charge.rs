//! Telling whether pods of two templates take the same quota.

use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::template::CONTAINER_LISTS;
use crate::api::ResourceList;
use crate::api::patch::JsonPath;

/// Stands for all in a Pod or a pod template that its charge depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ChargeDigest([u8; 16]);

impl ChargeDigest {
    pub fn of(template: &Value) -> Self {
        let counted = |list: ResourceList| {
            Vec::from_iter(list.into_iter().map(|(name, quantity)| (quantity.amount(&name), name)))
        };
        let requests = |holder: &Value| {
            let mut requests = amounts(holder, "/resources/limits");
            requests.extend(amounts(holder, "/resources/requests"));
            counted(requests)
        };
        let container = |it: &Value| (requests(it), it.at("/restartPolicy") == "Always");
        let containers =
            CONTAINER_LISTS.map(|list| Vec::from_iter(template.items(list).iter().map(container)));
        let spec = template.at("/spec");
        let (claims, class) =
            (spec.items("/resourceClaims"), spec.text("/runtimeClassName").unwrap_or_default());
        let all = json!([containers, requests(spec), counted(amounts(spec, "/overhead")), claims, class]);
        Self(Sha256::digest(all.to_string()).first_chunk().copied().unwrap_or_default())
    }
}

pub(super) fn amounts(holder: &Value, path: &str) -> ResourceList {
    ResourceList::deserialize(holder.at(path)).unwrap_or_default()
}
