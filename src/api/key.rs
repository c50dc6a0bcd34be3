//! The identity of an object within one kind and one cluster.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use super::patch::JsonPath;

/// A namespace and a name, cheap to clone. The namespace is empty for cluster-scoped objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl Key {
    pub fn new(namespace: impl AsRef<str>, name: impl AsRef<str>) -> Self {
        Self { namespace: namespace.as_ref().into(), name: name.as_ref().into() }
    }

    pub fn of(object: &Value) -> Self {
        let part = |pointer| object.text(pointer).unwrap_or_default();
        Self::new(part("/metadata/namespace"), part("/metadata/name"))
    }

    pub fn global(name: impl AsRef<str>) -> Self {
        Self { namespace: Arc::default(), name: name.as_ref().into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            f.write_str(&self.name)
        } else {
            write!(f, "{}/{}", self.namespace, self.name)
        }
    }
}
