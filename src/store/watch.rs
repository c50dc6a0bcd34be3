//! What a connection to a cluster is asked to watch, and what it reports about its own health.

use crate::api::{Resource, Time};
use crate::jobs::JobKind;

#[derive(Clone)]
pub struct Watch {
    pub resource: Resource,
    /// Set if its objects are jobs.
    pub kind: Option<&'static dyn JobKind>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub label_selector: Option<String>,
    pub field_selector: Option<&'static str>,
    /// Whether the hub carries on without the kind where it cannot be watched.
    pub is_optional: bool,
}

impl Watch {
    pub fn required(resource: Resource) -> Self {
        let (kind, namespace, name, label_selector, field_selector) = Default::default();
        Self { resource, kind, namespace, name, label_selector, field_selector, is_optional: false }
    }

    pub fn optional(resource: Resource) -> Self {
        Self { is_optional: true, ..Self::required(resource) }
    }

    pub fn of_jobs(kind: &'static dyn JobKind) -> Self {
        Self { kind: Some(kind), ..Self::optional(kind.resource()) }
    }

    pub fn labelled(self, label: &str, value: &str) -> Self {
        Self { label_selector: Some(format!("{label}={value}")), ..self }
    }
}

/// What the connection to a cluster reports.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Link {
    /// These credentials have not been tried yet.
    #[default]
    Connecting,
    /// Every kind is up to date and watched, or unserved.
    Up,
    /// The attempt that began at `tried_at` failed.
    Failed { message: String, tried_at: Time },
    /// There is nothing to try.
    Unusable { reason: &'static str, message: String },
}
