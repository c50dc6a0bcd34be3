//! Conditions in a job's raw status.

use serde_json::{Value, json};

use super::JobResult;
use crate::api::Time;
use crate::api::patch::JsonPath;

/// The condition, if it is true.
pub fn holding<'a>(status: &'a Value, type_: &str) -> Option<&'a Value> {
    let holds = |entry: &&Value| entry.at("/type") == type_ && entry.at("/status") == "True";
    status.items("/conditions").iter().find(holds)
}

/// For kinds that end with the condition `success` or with `Failed`.
pub fn result_of(status: &Value, success: &str) -> Option<JobResult> {
    [(success, true), ("Failed", false)].into_iter().find_map(|(type_, succeeded)| {
        let message = holding(status, type_)?.text("/message").unwrap_or_default().to_owned();
        Some(JobResult { succeeded, message })
    })
}

pub fn retain_conditions(status: &mut Value, keep: impl Fn(&str) -> bool) {
    status.retain("/conditions", |entry| entry.text("/type").is_some_and(&keep));
}

/// Makes a condition true. One that is true already keeps its reason, message and time.
pub fn ensure_condition(status: &mut Value, type_: &str, reason: &str, message: &str, now: Time) {
    if holding(status, type_).is_none() {
        replace(status, type_, "True", reason, message, now);
    }
}

/// Turns a true condition false, with a message that says that no worker runs the job.
pub fn revoke_condition(status: &mut Value, type_: &str, reason: &str, now: Time) {
    if holding(status, type_).is_some() {
        replace(status, type_, "False", reason, "It runs on no worker cluster", now);
    }
}

/// Adds the condition from which [`result_of`] reads `result`.
pub fn with_result(mut status: Value, success: &str, result: &JobResult, now: Time) -> Value {
    let (type_, reason) =
        if result.succeeded { (success, "SucceededOnWorker") } else { ("Failed", "FailedOnWorker") };
    retain_conditions(&mut status, |type_| type_ != "Suspended");
    ensure_condition(&mut status, type_, reason, &result.message, now);
    status
}

fn replace(status: &mut Value, type_: &str, value: &str, reason: &str, message: &str, now: Time) {
    retain_conditions(status, |other| other != type_);
    let condition = json!({"type": type_, "status": value, "reason": reason, "message": message, "lastTransitionTime": now});
    status.push("/conditions", condition);
}
