//! Decoding replies. It needs nothing of the hub's state, so it stays off the thread that decides.

use std::sync::Arc;

use serde_json::Value;

use super::Hub;
use crate::api::{Outcome, Resource};
use crate::federation::{PodList, dependency};
use crate::jobs::JobKind;
use crate::store::{self, Object};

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
}

impl Hub {
    pub fn reader(&self, resource: Resource) -> Reader {
        Reader { resource, kind: self.basis.kind_at(resource) }
    }
}

impl Reader {
    pub fn read(self, outcome: Outcome) -> Outcome<Reply> {
        outcome.map(|mut json| {
            if dependency::RESOURCES.contains(&self.resource) {
                return Reply::Dependency(json);
            }
            if self.resource == Resource::WORKER_PODS {
                return Reply::Pods(PodList::of(&json));
            }
            store::decode_as(self.resource, self.kind, &mut json)
                .map_or(Reply::Unreadable, |decoded| Reply::Object(decoded.object))
        })
    }
}

impl Reply {
    pub(super) fn into_dependency(self) -> Value {
        match self {
            Self::Dependency(json) => json,
            Self::Object(_) | Self::Unreadable | Self::Pods(_) => Value::Null,
        }
    }
}
