//! Decoding replies. It needs nothing of the hub's state, so it stays off the thread that decides.

use std::sync::Arc;

use serde_json::Value;

use crate::api::{Outcome, PodWarning, Resource};
use crate::federation::dependencies;
use crate::jobs::JobKind;
use crate::store;
use crate::store::{Object, PodList};

/// For the replies about one kind.
#[derive(Clone, Copy)]
pub struct Reader {
    resource: Resource,
    kind: Option<&'static dyn JobKind>,
}

pub enum Reply {
    Object(Arc<dyn Object>),
    /// Not even its metadata could be read.
    Unreadable,
    /// A ConfigMap or Secret, which is passed on as it is.
    Dependency(Value),
    Pods(PodList),
    Warnings(Arc<[PodWarning]>),
}

impl Reader {
    pub(super) fn new(resource: Resource, kind: Option<&'static dyn JobKind>) -> Self {
        Self { resource, kind }
    }

    pub fn read(self, outcome: Outcome) -> Outcome<Reply> {
        outcome.map(|mut json| {
            if dependencies::RESOURCES.contains(&self.resource) {
                return Reply::Dependency(json);
            }
            if self.resource == Resource::LISTED_PODS {
                return Reply::Pods(PodList::of(&json));
            }
            if self.resource == Resource::POD_WARNINGS {
                return Reply::Warnings(serde_json::from_value(json).unwrap_or_default());
            }
            store::decode_as(self.resource, self.kind, &mut json)
                .map_or(Reply::Unreadable, |decoded| Reply::Object(decoded.object))
        })
    }
}

impl Reply {
    pub(super) fn pods(&self) -> Option<&PodList> {
        if let Self::Pods(list) = self { Some(list) } else { None }
    }

    pub(super) fn warnings(&self) -> Option<Arc<[PodWarning]>> {
        if let Self::Warnings(warnings) = self { Some(warnings.clone()) } else { None }
    }

    pub(super) fn into_dependency(self) -> Value {
        match self {
            Self::Dependency(json) => json,
            Self::Object(_) | Self::Unreadable | Self::Pods(_) | Self::Warnings(_) => Value::Null,
        }
    }
}
