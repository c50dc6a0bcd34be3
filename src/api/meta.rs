//! The part of an object's metadata that decisions need.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use litemap::LiteMap;
use serde::{Deserialize, Serialize};

use super::decode::or_default;
use super::{Key, Time};

/// Labels or annotations, in a fraction of a tree's memory. An empty one must be left out of JSON, as
/// it would be written as a list.
pub type Marks = LiteMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub uid: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "String::is_empty")]
    pub resource_version: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation_timestamp: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Marks::is_empty")]
    pub labels: Marks,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Marks::is_empty")]
    pub annotations: Marks,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<OwnerReference>,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
}

impl Meta {
    pub fn key(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }

    pub fn label(&self, name: &str) -> Option<&str> {
        self.labels.get(name).map(String::as_str)
    }

    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.annotations.get(name).map(String::as_str)
    }

    /// Whether the annotation is `"true"`.
    pub fn is_marked(&self, name: &str) -> bool {
        self.annotation(name) == Some("true")
    }

    /// A name that is given as an annotation or, if it is short enough, as a label.
    pub fn identifier(&self, key: &str) -> Option<&str> {
        let given = |name: &&str| !name.is_empty();
        self.annotation(key).filter(given).or_else(|| self.label(key).filter(given))
    }

    /// Changes with every edit, and not with the status alone where the kind counts generations.
    pub fn edition(&self) -> u64 {
        let version = Some(&self.resource_version).filter(|_| self.generation == 0);
        let edited = (self.generation, version, &self.labels, &self.annotations);
        BuildHasherDefault::<DefaultHasher>::default().hash_one(edited)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    pub fn controller(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller)
    }

    /// Its controller, or else its first owner.
    pub fn main_owner(&self) -> Option<&OwnerReference> {
        self.controller().or(self.owner_references.first())
    }

    pub fn is_owned_by(&self, uid: &str) -> bool {
        self.owner_references.iter().any(|owner| owner.uid == uid)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub controller: bool,
    #[serde(deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub block_owner_deletion: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
