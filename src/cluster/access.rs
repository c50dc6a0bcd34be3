//! Asking what the client's own credentials allow.

use serde_json::json;

use super::{Client, Error};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource};

const REVIEW: Resource =
    Resource::new("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");

impl Client {
    /// An empty namespace or name stands for all. The resource's plural may name a subresource too.
    pub async fn may(&self, verb: &str, resource: Resource, scope: &Key) -> Result<bool, Error> {
        let (plural, subresource) = resource.plural.split_once('/').unwrap_or((resource.plural, ""));
        let question = json!({"verb": verb, "group": resource.group(), "resource": plural,
            "subresource": subresource, "namespace": scope.namespace, "name": scope.name});
        let review = json!({"apiVersion": REVIEW.api_version, "kind": REVIEW.kind, "spec": {"resourceAttributes": question}});
        Ok(self.perform(REVIEW, &Key::default(), &Operation::Create(review)).await?.at("/status/allowed")
            == true)
    }
}
