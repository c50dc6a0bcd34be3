//! The parts of a worker's status that the manager's CRD prunes or refuses.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{Operation, Request};

#[derive(Default)]
pub struct RejectedStatus {
    /// By field of the status: the change that came to nothing.
    changes: BTreeMap<String, Value>,
    /// Several fields were refused together, so each is tried alone.
    is_piecemeal: bool,
    last_refused: Value,
}

impl RejectedStatus {
    /// Takes in a status patch that was refused, or else changed nothing.
    pub fn learn(&mut self, patch: &Value, is_refused: bool) {
        let Some(fields) = patch.at("/status").as_object() else { return };
        if is_refused {
            self.last_refused = patch.at("/status").clone();
        }
        match is_refused && fields.len() > 1 {
            true => self.is_piecemeal = true,
            false => self.changes.extend(fields.clone()),
        }
    }

    pub fn was_refused(&self, request: &Request) -> bool {
        matches!(&request.operation, Operation::PatchStatus(patch) if *patch.at("/status") == self.last_refused)
    }

    /// What is still worth sending of a status patch.
    pub fn narrow(&mut self, mut request: Request) -> Option<Request> {
        if let Operation::PatchStatus(patch) = &mut request.operation
            && let Some(Value::Object(fields)) = patch.get_mut("status")
        {
            self.changes.retain(|name, change| fields.get(name) == Some(change));
            let mut untried =
                std::mem::take(fields).into_iter().filter(|(name, _)| !self.changes.contains_key(name));
            let first = untried.next();
            self.is_piecemeal &= first.is_some();
            fields.extend([first?].into_iter().chain(untried.filter(|_| !self.is_piecemeal)));
        }
        Some(request)
    }
}
