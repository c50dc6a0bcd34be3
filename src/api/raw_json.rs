//! JSON kept as text, which takes a fraction of the memory of a parsed tree.

use std::borrow::Cow;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// Compact JSON with sorted keys, so equal values have equal text. Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RawJson(Arc<str>);

impl RawJson {
    pub fn to_value(&self) -> Value {
        // The text was printed from a value, so it parses.
        self.parse().unwrap_or_default()
    }

    /// A cheap test to make before parsing.
    pub fn mentions(&self, word: &str) -> bool {
        self.0.contains(word)
    }

    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(&self.0)
    }
}

impl Default for RawJson {
    fn default() -> Self {
        Self("{}".into())
    }
}

impl From<&Value> for RawJson {
    fn from(value: &Value) -> Self {
        // Faster than `Display`, and a value always has a text.
        Self(serde_json::to_string(value).unwrap_or_default().into())
    }
}

impl Serialize for RawJson {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_value().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for RawJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from(&Value::deserialize(deserializer)?))
    }
}

impl JsonSchema for RawJson {
    fn schema_name() -> Cow<'static, str> {
        "RawJson".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}
