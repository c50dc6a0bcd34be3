//! From the JSON Schema that `schemars` derives to the structural subset that API servers accept.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// The `openAPIV3Schema` of a kind.
pub fn structural_schema<T: JsonSchema>() -> Value {
    let mut schema = SchemaSettings::draft07()
        .with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        })
        .with_transform(RecursiveTransform(remove_null))
        .into_generator()
        .into_root_schema_for::<T>();
    schema.remove("title");
    let mut schema = schema.to_value();
    schema["properties"]["apiVersion"] =
        json!({"type": "string", "description": "The API group and version."});
    schema["properties"]["kind"] = json!({"type": "string", "description": "The kind of object."});
    schema["properties"]["metadata"] = json!({"type": "object"});
    schema
}

/// An optional field is one that may be absent. The API server drops a `null` before validating.
fn remove_null(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    if let Some([Value::Object(inner), other]) =
        keywords.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && other["type"] == "null"
    {
        let mut merged = inner.clone();
        keywords.remove("anyOf");
        merged.append(keywords);
        *keywords = merged;
    }
    if let Some(Value::Array(types)) = keywords.get("type")
        && let Some(type_) = types.iter().find(|type_| *type_ != "null")
    {
        keywords.insert("type".into(), type_.clone());
    }
    if let Some(Value::Array(values)) = keywords.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
}
