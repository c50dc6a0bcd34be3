//! The Kubernetes vocabulary that fields use in their `schemars` attributes.

use schemars::Schema;
use serde_json::{Value, json};

// The patterns are Kubernetes' name formats, as its schemas spell them.
const DNS_LABEL: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";
const SUBDOMAIN: &str = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";
pub const KIND_NAME: &str = "^(?i)[a-z]([-a-z0-9]*[a-z0-9])?$";
pub const CONDITION_REASON: &str = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$";
pub const QUALIFIED_NAME: &str = concat!(
    r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?",
    "(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$"
);
pub const QUANTITY: &str = concat!(
    r"^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))",
    r"(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$"
);

pub fn dns_label(schema: &mut Schema) {
    schema.insert("maxLength".into(), 63.into());
    schema.insert("pattern".into(), DNS_LABEL.into());
}

pub fn subdomain(schema: &mut Schema) {
    schema.insert("maxLength".into(), 253.into());
    schema.insert("pattern".into(), SUBDOMAIN.into());
}

/// The items of a list, or the values of a map, are object names.
pub fn subdomain_elements(schema: &mut Schema) {
    for keyword in ["items", "additionalProperties"] {
        if let Some(Ok(element)) = schema.get_mut(keyword).map(<&mut Schema>::try_from) {
            subdomain(element);
        }
    }
}

/// Server-side apply replaces the list or map as a whole.
pub fn atomic(schema: &mut Schema) {
    let keyword =
        if schema.get("items").is_some() { "x-kubernetes-list-type" } else { "x-kubernetes-map-type" };
    schema.insert(keyword.into(), "atomic".into());
}

/// The list holds no duplicates, and server-side apply merges it.
pub fn set(schema: &mut Schema) {
    schema.insert("x-kubernetes-list-type".into(), "set".into());
}

/// The list's items are identified by these fields.
pub fn keyed_by(keys: &'static [&'static str]) -> impl FnMut(&mut Schema) {
    move |schema| {
        schema.insert("x-kubernetes-list-type".into(), "map".into());
        schema.insert("x-kubernetes-list-map-keys".into(), json!(keys));
    }
}

/// The field has a default when decoded here, but the API server must not store one.
pub fn no_default(schema: &mut Schema) {
    schema.remove("default");
}

/// Fields that the API server insists on, although decoding here tolerates their absence.
pub fn required(fields: &'static [&'static str]) -> impl FnMut(&mut Schema) {
    move |schema| {
        schema.insert("required".into(), json!(fields));
        let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
        for property in
            properties.into_iter().flat_map(|all| all.values_mut()).filter_map(Value::as_object_mut)
        {
            property.remove("default");
        }
    }
}
