//! `mkhub.dev/added-requests` on a Workload: by pod set, what one pod requests beyond its template, as with
//! a sidecar that a webhook injects. A manager accepts a copy's by repeating it in `mkhub.dev/accepted-requests`.

use std::collections::BTreeMap;

use crate::api::patch::to_json;
use crate::api::{Meta, Quantity, Request, ResourceList, keys};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AddedRequests(BTreeMap<String, ResourceList>);

impl AddedRequests {
    /// A mark that cannot be read is written anew for the next pod that it should cover.
    pub fn of(workload: &Meta) -> Self {
        let text = workload.annotation(keys::ADDED_REQUESTS);
        Self(text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn in_pod_set(&self, name: &str) -> Option<&ResourceList> {
        self.0.get(name)
    }

    pub fn raise(&mut self, pod_set: &str, resource: &str, quantity: Quantity) {
        let held = self.0.entry(pod_set.to_owned()).or_default().entry(resource.to_owned()).or_default();
        *held = quantity.max(*held);
    }

    /// The larger of each amount.
    pub fn with(mut self, other: &Self) -> Self {
        for (pod_set, requests) in &other.0 {
            requests.iter().for_each(|(resource, quantity)| self.raise(pod_set, resource, *quantity));
        }
        self
    }

    /// The write that raises the Workload's mark to these amounts, if it is lower.
    pub fn record(&self, workload: &Meta) -> Option<Request> {
        let held = Self::of(workload);
        let raised = Some(held.clone().with(self)).filter(|raised| *raised != held)?;
        Some(Request::annotate_workload(
            workload,
            keys::ADDED_REQUESTS,
            Some(&to_json(&raised.0).to_string()),
        ))
    }

    /// Whether a Workload copy has additions that its manager has yet to accept. Only mkhub would, which shows
    /// by its finalizer. That comes off as the copy is removed, perhaps because the manager had no room for them.
    pub fn await_manager(copy: &Meta) -> bool {
        (copy.has_finalizer(keys::KEEP_RESULT) || copy.is_deleting())
            && copy.annotation(keys::ADDED_REQUESTS) != copy.annotation(keys::STAMP_ADDED)
            && copy.annotation(keys::ADDED_REQUESTS).is_some()
    }

    /// The manager's answer, if one is awaited.
    pub fn accept(copy: &Meta) -> Option<Request> {
        let text = copy.annotation(keys::ADDED_REQUESTS).filter(|_| Self::await_manager(copy))?;
        Some(Request::annotate_workload(copy, keys::STAMP_ADDED, Some(text)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::Operation;

    #[test]
    fn the_stored_form_is_fixed() {
        let annotations = json!({"mkhub.dev/added-requests": r#"{"main":{"cpu":"100m"}}"#});
        let workload: Meta = serde_json::from_value(json!({"annotations": annotations})).unwrap();
        let mut added = AddedRequests::default();
        added.raise("main", "cpu", Quantity::from_millis(50));
        assert!(added.record(&workload).is_none());
        added.raise("main", "memory", Quantity::from_amount("memory", 1 << 20));
        let Operation::Patch(patch) = added.record(&workload).unwrap().operation else {
            panic!("not a patch")
        };
        let text = &patch["metadata"]["annotations"]["mkhub.dev/added-requests"];
        assert_eq!(text, r#"{"main":{"cpu":"100m","memory":"1Mi"}}"#);
    }

    #[test]
    fn only_a_copy_of_mkhubs_waits_for_its_manager() {
        let held = json!({"finalizers": ["mkhub.dev/keep-result"]});
        for (mut copy, accepted, waits) in [
            (held.clone(), "less", true),
            (held, "all", false),
            (json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}), "less", true),
            (json!({}), "less", false),
        ] {
            copy["annotations"] =
                json!({"mkhub.dev/added-requests": "all", "mkhub.dev/accepted-requests": accepted});
            let copy = serde_json::from_value(copy).unwrap();
            assert_eq!(AddedRequests::await_manager(&copy), waits);
        }
    }
}
