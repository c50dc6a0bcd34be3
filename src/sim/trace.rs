//! What a failing seed prints of each request.

use crate::api::patch::JsonPath;
use crate::api::{Outcome, keys};

/// One line on what a request left behind.
pub fn describe(outcome: &Outcome) -> String {
    let Outcome::Stored(json) = outcome else { return format!("{outcome:?}") };
    if let Some(pods) = json["items"].as_array() {
        return format!("{} pods", pods.len());
    }
    let pair = |entry: &serde_json::Value, first, second| {
        format!("{}:{}", entry.text(first).unwrap_or_default(), entry.text(second).unwrap_or_default())
    };
    let conditions = json
        .items("/status/conditions")
        .iter()
        .filter(|entry| entry["status"] == "True" || entry["type"] == keys::PLACED);
    let fields = [
        "/metadata/uid",
        "/metadata/deletionTimestamp",
        "/metadata/finalizers",
        "/metadata/annotations/mkhub.dev~1attempt",
        "/spec/suspend",
        "/status/active",
        "/status/clusterName",
        "/status/nominatedClusterNames",
    ];
    let fields = fields
        .iter()
        .filter(|path| !json.at(path).is_null())
        .map(|path| format!("{}={}", path.rsplit(['/', '1']).next().unwrap_or(path), json.at(path)));
    let checks = json.items("/status/admissionChecks").iter().map(|check| pair(check, "/state", "/message"));
    fields
        .chain(conditions.map(|entry| pair(entry, "/type", "/reason")))
        .chain(checks)
        .collect::<Vec<_>>()
        .join(" ")
}
