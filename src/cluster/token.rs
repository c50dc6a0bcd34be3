//! Expiring tokens for the hub's own ServiceAccount on a worker.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Client, Error, now};
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource, Time};

/// On a kubeconfig Secret: the [`Grant`] of the token in it, as JSON.
pub const ANNOTATION: &str = "mkhub.dev/token";
pub const SERVICE_ACCOUNT: Resource = Resource::new("v1", "ServiceAccount", "serviceaccounts");
/// No API server grants less, so a worker that claims to cannot make the hub renew in a loop.
pub const SHORTEST_LIFETIME: Duration = Duration::from_mins(10);
const LONGEST_TOKEN: usize = 16 << 10;

/// What to ask the worker for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub namespace: String,
    /// Names both the ServiceAccount and the Secret that its tokens are bound to.
    pub account: String,
    pub secret_uid: String,
    pub seconds: u32,
}

/// All that renewal depends on, so that any replica can carry on from it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Grant {
    #[serde(flatten)]
    pub terms: Terms,
    pub issued_at: Time,
    pub expires_at: Time,
}

impl Terms {
    pub async fn mint(&self, worker: &Client) -> Result<(String, Grant), Error> {
        let anchor =
            json!({"apiVersion": "v1", "kind": "Secret", "name": self.account, "uid": self.secret_uid});
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
            "spec": {"expirationSeconds": self.seconds, "boundObjectRef": anchor}});
        let (asked_at, account) = (now(), Key::new(&self.namespace, &self.account));
        self.accept(&worker.create_subresource(SERVICE_ACCOUNT, &account, "token", &request).await?, asked_at)
    }

    /// Only lengths of time are taken from the reply, since the worker's clock may be wrong.
    fn accept(&self, reply: &Value, asked_at: Time) -> Result<(String, Grant), Error> {
        let fits = |token: &&str| {
            (1..=LONGEST_TOKEN).contains(&token.len()) && token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        let token = reply.text("/status/token").filter(fits);
        let token = token.ok_or_else(|| Error::Reply("it holds no usable token".into()))?;
        let time = |pointer| reply.text(pointer)?.parse::<Time>().ok();
        let stated = reply.at("/spec/expirationSeconds").as_u64().map(Duration::from_secs);
        let measured = time("/status/expirationTimestamp")
            .zip(time("/metadata/creationTimestamp"))
            .map(|(end, start)| end.since(start));
        let asked = Duration::from_secs(self.seconds.into());
        let lifetime = stated.into_iter().chain(measured).fold(asked, Duration::min).max(SHORTEST_LIFETIME);
        let grant = Grant { terms: self.clone(), issued_at: asked_at, expires_at: asked_at + lifetime };
        Ok((token.to_owned(), grant))
    }
}

impl Grant {
    pub fn lifetime(&self) -> Duration {
        self.expires_at.since(self.issued_at)
    }
}
