//! Asking the API server who a token's bearer is, and what a user may do.

use std::collections::BTreeMap;

use http::{HeaderMap, header};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::patch::{JsonPath, to_json};
use crate::api::{Key, Operation, Resource};
use crate::cluster::{Client, Error};

pub const TOKEN_REVIEW: Resource = Resource::new("authentication.k8s.io/v1", "TokenReview", "tokenreviews");
pub const ACCESS_REVIEW: Resource =
    Resource::new("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews");

/// It reads a TokenReview's `status.user`, and is written as a SubjectAccessReview's `spec` has it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    #[serde(rename(serialize = "user", deserialize = "username"))]
    pub name: String,
    pub uid: String,
    pub groups: Vec<String>,
    pub extra: BTreeMap<String, Vec<String>>,
}

impl User {
    /// The spec of a review. `attributes` has `resourceAttributes` or `nonResourceAttributes`.
    pub fn question(&self, attributes: &Value) -> Value {
        let mut question = to_json(self);
        json_patch::merge(&mut question, attributes);
        question
    }
}

/// `None` if the token is nobody's.
pub async fn bearer_of(client: &Client, token: &str) -> Result<Option<User>, Error> {
    let review = ask(client, TOKEN_REVIEW, json!({"token": token})).await?;
    Ok((review.at("/status/authenticated") == true)
        .then(|| User::deserialize(review.at("/status/user")))
        .transpose()?)
}

pub async fn is_allowed(client: &Client, question: Value) -> Result<bool, Error> {
    Ok(ask(client, ACCESS_REVIEW, question).await?.at("/status/allowed") == true)
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}

async fn ask(client: &Client, resource: Resource, spec: Value) -> Result<Value, Error> {
    let body = json!({"apiVersion": resource.api_version, "kind": resource.kind, "spec": spec});
    client.perform(resource, &Key::default(), &Operation::Create(body)).await
}
