//! Parsing what an API server sends.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

/// Leaves out `metadata.managedFields`, which is half of a typical object and which nothing reads.
pub fn parse_object(text: &[u8]) -> serde_json::Result<Value> {
    let mut parser = serde_json::Deserializer::from_slice(text);
    let object = Level::Object.deserialize(&mut parser)?;
    parser.end().map(|()| object)
}

#[derive(Clone, Copy)]
enum Level {
    Object,
    Metadata,
}

impl<'de> DeserializeSeed<'de> for Level {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Level {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(name) = source.next_key::<String>()? {
            let value = match (self, name.as_str()) {
                (Self::Object, "metadata") => source.next_value_seed(Self::Metadata)?,
                (Self::Metadata, "managedFields") => {
                    source.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => source.next_value()?,
            };
            members.insert(name, value);
        }
        Ok(members.into())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_objects_own_managed_fields_are_left_out() {
        let inner = json!({"metadata": {"managedFields": [1]}});
        let sent = json!({"metadata": {"name": "a", "managedFields": [{"f:spec": {}}]}, "spec": inner});
        assert_eq!(
            parse_object(sent.to_string().as_bytes()).unwrap(),
            json!({"metadata": {"name": "a"}, "spec": inner})
        );
        assert!(parse_object(b"{} trailing").is_err() && parse_object(b"[]").is_err());
    }
}
