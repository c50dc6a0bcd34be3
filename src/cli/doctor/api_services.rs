//! Whether the API server passes requests on to mkhub's aggregated API.

use anyhow::Result;

use super::condition;
use super::report::Report;
use crate::api::patch::JsonPath;
use crate::api::{Key, Resource};
use crate::cluster::Client;
use crate::runtime::SERVED_GROUPS;

/// Jobs run without it, so these are only notes.
pub async fn check(client: &Client, report: &mut Report) -> Result<()> {
    for (group, loss) in SERVED_GROUPS.into_iter().zip(["positions in the queues", "pods and logs"]) {
        let name = group.api_service();
        let fault = match client.get(Resource::API_SERVICE, &Key::global(&name)).await? {
            None => "is not registered; the log of mkhub's leader says why".to_owned(),
            Some(service) if condition(&service, "Available").at("/status") == "True" => continue,
            Some(service) => {
                let why = condition(&service, "Available").text("/message").unwrap_or_default();
                format!("does not answer, and until it does no namespace can be deleted: {why}")
            }
        };
        report.note(format!("users cannot see {loss}, as APIService {name} {fault}"));
    }
    Ok(())
}
