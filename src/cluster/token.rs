//! Expiring tokens for the hub's own ServiceAccount on a worker.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Client, Error, now};
use crate::api::patch::JsonPath;
use crate::api::{Key, Meta, Operation, Resource, Time};

/// On a kubeconfig Secret: the [`Grant`] of the token in it, as JSON.
pub const ANNOTATION: &str = "mkhub.dev/token";
pub const SERVICE_ACCOUNT: Resource = Resource::new("v1", "ServiceAccount", "serviceaccounts");
/// No API server grants less. As a floor, it keeps a worker that claims less from causing a renewal loop.
pub const SHORTEST_LIFETIME: Duration = Duration::from_mins(10);
/// `mkhub join` and each replica have clocks of their own.
const TOLERATED_SKEW: Duration = Duration::from_mins(1);
const LONGEST_TOKEN: usize = 16 << 10;
const SELF_REVIEW: Resource =
    Resource::new("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews");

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
        let bound_secret =
            json!({"apiVersion": "v1", "kind": "Secret", "name": self.account, "uid": self.secret_uid});
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest",
            "spec": {"expirationSeconds": self.seconds, "boundObjectRef": bound_secret}});
        let (asked_at, account) = (now(), Key::new(&self.namespace, &self.account));
        self.accept(&worker.create_subresource(SERVICE_ACCOUNT, &account, "token", &request).await?, asked_at)
    }

    /// Fails unless the worker takes `client` for this account.
    pub async fn confirm(&self, client: &Client) -> Result<(), Error> {
        let review =
            Operation::Create(json!({"apiVersion": SELF_REVIEW.api_version, "kind": SELF_REVIEW.kind}));
        let review = client.perform(SELF_REVIEW, &Key::default(), &review).await?;
        let expected = format!("system:serviceaccount:{}:{}", self.namespace, self.account);
        match review.text("/status/userInfo/username") == Some(&expected) {
            true => Ok(()),
            false => Err(Error::Reply("the new token belongs to another account".into())),
        }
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
    /// `None` for a Secret whose token is not the hub's to renew.
    pub fn of(secret: &Meta) -> Option<Self> {
        serde_json::from_str(secret.annotation(ANNOTATION)?).ok()
    }

    pub fn lifetime(&self) -> Duration {
        self.expires_at.since(self.issued_at)
    }

    /// A token dated in the future is of unknown age.
    pub fn is_due(&self, now: Time) -> bool {
        now >= self.issued_at + self.lifetime() / 3 || self.issued_at > now + TOLERATED_SKEW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WEEK: i64 = 7 * 24 * 3600;

    fn at(seconds: i64) -> Time {
        Time::from_millis(seconds * 1000)
    }

    fn accept(reply: &Value) -> Result<Grant, Error> {
        let (namespace, account, secret_uid) = ("system".into(), "hub".into(), "1".into());
        let terms = Terms { namespace, account, secret_uid, seconds: WEEK as u32 };
        terms.accept(reply, at(1000)).map(|(_, grant)| grant)
    }

    #[test]
    fn renewal_is_due_after_a_third_of_what_the_worker_granted_whatever_its_clock_says() {
        for (stated, measured, lifetime) in [
            (WEEK, WEEK, WEEK),
            (3600, WEEK, 3600),
            (WEEK, 900, 900),
            (0, -5, 600),
            (i64::MAX, 99 * WEEK, WEEK),
        ] {
            let reply = json!({"metadata": {"creationTimestamp": at(WEEK)}, "spec": {"expirationSeconds": stated},
                "status": {"token": "t", "expirationTimestamp": at(WEEK + measured)}});
            let (grant, due) = (accept(&reply).unwrap(), 1000 + lifetime / 3);
            assert_eq!(grant.expires_at, at(1000 + lifetime));
            let moments = [0, 990, due - 1, due, due + WEEK];
            assert_eq!(moments.map(|now| grant.is_due(at(now))), [true, false, false, true, true], "{reply}");
        }
    }

    #[test]
    fn a_token_that_cannot_go_in_a_header_is_refused_without_being_quoted() {
        for token in [json!(null), json!(""), json!("secret\nexec: x"), json!("secret".repeat(LONGEST_TOKEN))]
        {
            let error = accept(&json!({"status": {"token": token}})).unwrap_err();
            assert_eq!(error.to_string(), "the API server's reply is unusable: it holds no usable token");
        }
    }
}
