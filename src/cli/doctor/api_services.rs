//! Whether the API server passes requests on to mkhub's aggregated API.

use super::report::Report;
use crate::cluster::Client;
use crate::runtime::SERVED_GROUPS;

/// Jobs run without it, so these are only notes.
pub async fn check(client: &Client, report: &mut Report) {
    for (group, loss) in SERVED_GROUPS.into_iter().zip(["positions in the queues", "pods and logs"]) {
        let name = group.api_service();
        let fault = match client.discover(group.api_version).await {
            Ok(Some(_)) => continue,
            Ok(None) => "is not registered; the log of mkhub's leader says why".to_owned(),
            Err(error) => format!("does not answer, and until it does no namespace can be deleted: {error}"),
        };
        report.note(format!("users cannot see {loss}, as APIService {name} {fault}"));
    }
}
