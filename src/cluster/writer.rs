//! Carries out decisions' requests on one cluster, a bounded number at a time.

use std::sync::Arc;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{Client, Error};
use crate::api::patch::JsonPath;
use crate::api::{Operation, Outcome, Request, Resource};

/// With the watches, this stays below the 100 streams that an API server allows a connection.
const IN_FLIGHT: usize = 48;

#[derive(Clone)]
pub struct Writer {
    client: Client,
    slots: Arc<Semaphore>,
    closed: CancellationToken,
}

impl Writer {
    /// Requests end as failed once `closed` is cancelled.
    pub fn new(client: Client, closed: CancellationToken) -> Self {
        Self { client, slots: Arc::new(Semaphore::new(IN_FLIGHT)), closed }
    }

    /// `may_write` is asked at the last moment, since a request can wait for its turn.
    pub fn send<F: Fn() -> bool + Send>(
        self,
        request: &Request,
        may_write: F,
    ) -> impl Future<Output = Outcome> + use<F> {
        let Self { client, slots, closed } = self;
        let is_creation = matches!(request.operation, Operation::Create(_) | Operation::DryRun(_));
        let prepared = Client::prepare(request.target.resource, &request.target.key, &request.operation);
        let listing = match request.operation {
            Operation::List { labels, fields } => Some((request.target.clone(), (labels, fields))),
            _ => None,
        };
        let attempt = async move {
            let _slot = slots.acquire().await;
            client.wait_out_retry_after().await;
            if !may_write() {
                return Outcome::Failed("this replica no longer leads".into());
            }
            let reply = match listing {
                Some((target, (_, fields))) if target.resource == Resource::POD_WARNINGS => {
                    Box::pin(client.list_pod_warnings(&target.key.namespace, fields)).await
                }
                Some((target, selectors)) => {
                    Box::pin(client.list_metadata(target.resource, &target.key, selectors)).await
                }
                None => async { client.call_for_object(prepared?).await }.await,
            };
            match reply {
                Ok(reply) if reply.at("/kind") == "Status" => Outcome::Gone,
                Ok(reply) => Outcome::Stored(reply),
                Err(error) => judge(error, is_creation),
            }
        };
        async move {
            closed
                .run_until_cancelled(attempt)
                .await
                .unwrap_or_else(|| Outcome::Failed("the connection was closed".into()))
        }
    }
}

fn judge(error: Error, is_creation: bool) -> Outcome {
    let Error::Status { code, message, is_missing_object } = &error else {
        return Outcome::Failed(error.to_string());
    };
    match code.as_u16() {
        404 if is_creation => Outcome::Refused(message.clone()),
        404 if *is_missing_object => Outcome::Gone,
        409 => Outcome::Conflict,
        400 | 403 | 405 | 413 | 415 | 422 => Outcome::Refused(message.clone()),
        _ => Outcome::Failed(error.to_string()),
    }
}
